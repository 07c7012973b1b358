"""Graph convolutional network (Kipf and Welling, ICLR 2017, arXiv:1609.02907)."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from graphssl.data.datamodule import Shape
from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.features import Features
from graphssl.data.tensors.sparse import SparseMatrix
from graphssl.models.framework.model import Space, between
from graphssl.models.framework.node_classifier import NodeClassifier
from graphssl.models.parts.layers import Dropout, Linear
from graphssl.utils.arguments import Count, NonNegative, Positive, Rate

MOST_AVERAGED_COLUMNS = 256  # Sparse features that are wider stay sparse.


class Neighbourhood(NamedTuple):
    """The slices of X and Â that the targets' logits depend on."""

    features: Features  # [two hops, features]
    first_hop: SparseMatrix | None  # [one hop, two hops], or None if `features` holds rows of ÂX.
    second_hop: SparseMatrix  # [targets, one hop]


class GCN(NodeClassifier):
    """The two-layer graph convolutional network.

    This is equation 9 of the paper, Z = Â ReLU(Â X W0) W1 with Â = D^-1/2 (A + I) D^-1/2, plus biases.

    Only the rows that the batch's nodes depend on are computed. With a fan-out they are sampled in
    training, and evaluation stays exact. A mean over a few sampled neighbours is far noisier than the exact one, so
    ÂX is then computed once where it fits in memory, and only the second layer samples.

    Args:
        hidden: The width of the hidden layer.
        input_dropout: Dropout on the features.
        dropout: Dropout on the hidden layer.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty on the first layer. By default 5e-4 up to 1,000 training nodes and
            smaller in proportion beyond, since more labels need less of a prior.
        epochs: Passes over the training nodes.
        row_norm: Scale each node's counts to unit length or unit sum.
        one_hot_for_featureless: Give each node without features a column of its own. A graph with no
            features at all always gets this.
        patience: Stop after this many epochs without a better validation score or loss.
    """

    needs_features = False
    new_nodes_need = "graph"
    sampling_version = 2
    search_space: ClassVar[Space] = {
        "hidden": [16, 64, 128],
        "lr": between(0.005, 0.03, log=True),
        "weight_decay": between(1e-5, 1e-2, log=True),
        "input_dropout": [0.0, 0.3, 0.5, 0.7, 0.8],
        "dropout": [0.2, 0.5, 0.7],
        "row_norm": ["length", "sum"],
    }
    prediction_batch_size = None  # Layer by layer over the whole graph, memory is nodes x hidden.

    def __init__(
        self,
        shape: Shape,
        hidden: Count = 64,
        input_dropout: Rate = 0.5,
        dropout: Rate = 0.5,
        lr: Positive = 0.01,
        weight_decay: NonNegative | None = None,
        epochs: Count = 200,
        row_norm: RowNorm = "length",
        one_hot_for_featureless: bool = False,
        patience: Count | None = 50,
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        self.patience = patience
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay), row_norm
        self.epochs = epochs
        self.one_hot = shape["sparse_features"] and (one_hot_for_featureless or not shape["features"])
        self.is_tied_to_nodes = self.one_hot
        self.first = Linear(shape["features"] + self.one_hot * shape["nodes"], hidden)
        self.second = Linear(hidden, shape["classes"])
        self.input_dropout, self.dropout = Dropout(input_dropout), Dropout(dropout)

    def forward(self, batch: Batch) -> Tensor:
        around = self._neighbourhood(batch)
        hidden = self.dropout(self._hidden(around.features, around.first_hop, batch), batch)
        return around.second_hop @ (hidden @ self.second.weight) + self.second.bias

    def embed(self, batch: Batch) -> Tensor:
        whole = self._whole_graph(batch)
        return self._hidden(whole.features, whole.first_hop, batch)[batch.nodes]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        first = {"params": self.first.parameters(), "weight_decay": self.weight_decay}
        return self.adam([first, {"params": self.second.parameters()}], self.lr)

    def _hidden(self, features: Features, adjacency: SparseMatrix | None, batch: Batch) -> Tensor:
        transformed = self.input_dropout(features, batch) @ self.first.weight
        return ((transformed if adjacency is None else adjacency @ transformed) + self.first.bias).relu_()

    def _whole_graph(self, batch: Batch) -> Neighbourhood:
        graph, key = batch.graph, ("averaged", self.row_norm, self.one_hot)
        features, adjacency = graph.features(self.row_norm, self.one_hot), graph.normalised_adjacency
        fits = (
            isinstance(features, Tensor)
            or features.num_columns <= MOST_AVERAGED_COLUMNS
            or not self.shape["sparse_features"]
        )
        if not (fits and (batch.fanout or self.shape["steps_per_epoch"] > 1)):
            return Neighbourhood(features, adjacency, adjacency)
        return Neighbourhood(graph.cache.once(key, lambda: adjacency @ features.to_dense()), None, adjacency)

    def _neighbourhood(self, batch: Batch) -> Neighbourhood:
        features, first_hop, adjacency = whole = self._whole_graph(batch)

        def rows(nodes: Tensor) -> SparseMatrix:
            return adjacency.sample(nodes, batch.fanout, batch.generator) if batch.fanout else adjacency[nodes]

        def expand() -> Neighbourhood:
            if not batch.fanout and len(batch.nodes) == len(adjacency):
                return whole
            second_hop, near = rows(batch.nodes).without_empty_columns()
            if first_hop is None and isinstance(features, Tensor):
                return Neighbourhood(features.index_select(0, near), None, second_hop)
            wide = rows(near)
            narrow, far = wide.without_empty_columns()
            if len(far) > 0.8 * len(adjacency):  # Copying nearly all the features would save nothing.
                return Neighbourhood(features, wide, second_hop)
            return Neighbourhood(features[far], narrow, second_hop)

        return expand() if batch.fanout else batch.cache.once(("gcn", self.row_norm, self.one_hot), expand)
