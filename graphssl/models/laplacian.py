"""Two baselines that pull neighbours' representations together with a graph Laplacian penalty."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from graphssl.data.datamodule import Shape
from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.sparse import SparseMatrix
from graphssl.models.features import LinearSoftmax
from graphssl.models.framework.model import Space, between
from graphssl.models.framework.node_classifier import NodeClassifier
from graphssl.models.parts.layers import Dropout, Linear
from graphssl.utils.arguments import Count, NonNegative, Positive, Rate


class Laplacian:
    """The penalty tr(V' (D - A) V): the weighted mean over edges of |v_i - v_j|^2.

    A node without features, such as a relation in NELL, has no v of its own. It takes the one that minimises
    the penalty, the mean of its neighbours', and so ties those neighbours together.

    Attributes:
        features: The rows of the nodes that have features, in the order in which the penalty takes V.
    """

    def __init__(self, graph: DeviceGraph, row_norm: RowNorm) -> None:
        features = graph.features(row_norm)
        has_features = np.ones(graph.num_nodes, bool)
        if isinstance(features, SparseMatrix):
            has_features = (features.pattern.row_sizes > 0).cpu().numpy()
            features = features[torch.tensor(np.flatnonzero(has_features), device=graph.device)]
        self.features = features
        to_featured = graph.scipy_adjacency[:, has_features]
        direct, bridges = to_featured[has_features], to_featured[~has_features]
        bridges = bridges[np.diff(bridges.indptr) > 1]
        self.degrees = torch.tensor(direct.sum(axis=0) + bridges.sum(axis=0), device=graph.device)
        self.direct = SparseMatrix.from_scipy(direct, graph.device)
        self.bridges = SparseMatrix.from_scipy((bridges * bridges.sum(axis=1)[:, None] ** -0.5).tocsr(), graph.device)

    @classmethod
    def of(cls, graph: DeviceGraph, row_norm: RowNorm) -> "Laplacian":
        return graph.cache.once(("laplacian", row_norm), lambda: cls(graph, row_norm))

    def penalty(self, values: Tensor) -> Tensor:
        trace = (values * (self.degrees[:, None] * values - self.direct @ values)).sum()
        return 2 * (trace - (self.bridges @ values).square().sum()) / self.degrees.sum().clamp(min=1e-12)


class ManiReg(LinearSoftmax):
    """Manifold regularisation (Belkin, Niyogi and Sindhwani, JMLR 2006): neighbours' linear outputs should agree.

    Args:
        smoothness: The weight of the penalty.
    """

    family = "joint"
    reads_whole_graph = True
    search_space: ClassVar[Space] = {**LinearSoftmax.search_space, "smoothness": between(0.03, 10.0, log=True)}

    def __init__(self, shape: Shape, smoothness: NonNegative = 1.0, **shared: Any) -> None:
        super().__init__(shape, **shared)
        self.smoothness = smoothness

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        laplacian = Laplacian.of(batch.graph, self.row_norm)
        penalty = laplacian.penalty(batch.graph.head.activate(self.linear(laplacian.features)))
        return {**super().losses(batch), "laplacian": self.smoothness * penalty}


class SemiEmb(NodeClassifier):
    """Semi-supervised embedding (Weston, Ratle and Collobert, ICML 2008): neighbours' hidden layers should agree.

    Args:
        hidden: The width of the hidden layer.
        smoothness: The weight of the penalty.
        margin: The distance to which random pairs of nodes are pushed apart, so that the layer cannot collapse.
        input_dropout: Dropout on the features.
        dropout: Dropout on the hidden layer.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty. By default 5e-4, and smaller beyond 1,000 training nodes.
        epochs: Passes over the training nodes.
        row_norm: Scale each node's counts to unit length or unit sum.
        patience: Stop after this many epochs without a better validation score or loss.
    """

    inductive = True
    new_nodes_need = "features"
    reads_whole_graph = True
    search_space: ClassVar[Space] = {
        **LinearSoftmax.search_space,
        "lr": between(0.003, 0.03, log=True),
        "smoothness": between(0.01, 3.0, log=True),
        "margin": [0.0, 0.5, 1.0, 2.0],
        "dropout": [0.0, 0.3, 0.5],
    }
    validation_interval = 5

    def __init__(
        self,
        shape: Shape,
        hidden: Count = 64,
        smoothness: NonNegative = 0.1,
        margin: NonNegative = 1.0,
        input_dropout: Rate = 0.2,
        dropout: Rate = 0.5,
        lr: Positive = 0.01,
        weight_decay: NonNegative | None = None,
        epochs: Count = 200,
        row_norm: RowNorm = "length",
        patience: Count | None = 50,
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        self.patience = patience
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay), row_norm
        self.smoothness, self.margin = smoothness, margin
        self.epochs = epochs
        self.first, self.second = Linear(shape["features"], hidden), Linear(hidden, shape["classes"])
        self.input_dropout, self.dropout = Dropout(input_dropout), Dropout(dropout)

    def forward(self, batch: Batch) -> Tensor:
        return self.second(self.dropout(self.embed(batch), batch))

    def embed(self, batch: Batch) -> Tensor:
        return self.first(self.input_dropout(batch.features(self.row_norm), batch)).relu()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        laplacian = Laplacian.of(batch.graph, self.row_norm)
        hidden = self.first(laplacian.features).relu()
        penalty = laplacian.penalty(hidden)
        if self.margin and len(hidden):
            strangers = torch.randperm(len(hidden), generator=batch.generator, device=hidden.device)
            distances = (hidden - hidden.index_select(0, strangers)).norm(dim=1)
            penalty = penalty + (self.margin - distances).relu().square().mean()
        return {**super().losses(batch), "laplacian": self.smoothness * penalty}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.adam(self.parameters(), self.lr, self.weight_decay)
