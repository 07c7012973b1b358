"""Predict, then propagate (Gasteiger, Bojchevski and Günnemann, ICLR 2019, arXiv:1810.05997)."""

from typing import Any, ClassVar

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn

from graphssl.data.datamodule import Shape
from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.batches import Batch
from graphssl.models.framework.model import Space
from graphssl.models.framework.node_classifier import ADAM_SPACE, NodeClassifier
from graphssl.models.parts.layers import Dropout
from graphssl.utils.arguments import Count, Fraction, NonNegative, Positive, Rate


class APPNP(NodeClassifier):
    """An MLP whose logits are spread by personalised PageRank.

    With logits H, each step is Z <- (1 - alpha) Â Z + alpha H. Each step drops edges afresh, where PyG's `APPNP`
    layer drops from those that its last step left, so that after ten steps almost none remain.

    Args:
        hidden: The width of the hidden layer.
        order: The paper's K, the number of propagation steps.
        alpha: The chance of returning to the start of a walk.
        dropout: Dropout on each layer's inputs and on the edges.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty. By default 5e-4, and smaller beyond 1,000 training nodes.
        epochs: The most passes over the training nodes.
        patience: Stop after this many epochs without a better validation score or loss.
        row_norm: Scale each node's counts to unit length or unit sum.
    """

    version = 3
    new_nodes_need = "graph"
    reads_whole_graph = True
    search_space: ClassVar[Space] = {**ADAM_SPACE, "alpha": [0.05, 0.1, 0.2, 0.5], "dropout": [0.0, 0.3, 0.5, 0.7]}
    prediction_batch_size = None

    def __init__(
        self,
        shape: Shape,
        hidden: Count = 64,
        order: Count = 10,
        alpha: Fraction = 0.1,
        dropout: Rate = 0.5,
        lr: Positive = 0.01,
        weight_decay: NonNegative | None = None,
        epochs: Count = 500,
        patience: Count | None = 100,
        row_norm: RowNorm = "length",
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay), row_norm
        self.epochs, self.patience, self.order, self.alpha = epochs, patience, order, alpha
        predict = nn.Sequential(
            Dropout(dropout),
            pyg.Linear(shape["features"], hidden, weight_initializer="glorot"),
            nn.ReLU(),
            Dropout(dropout),
            pyg.Linear(hidden, shape["classes"], weight_initializer="glorot"),
        )
        self.module: Any = nn.ModuleDict({"predict": predict})

    def forward(self, batch: Batch) -> Tensor:
        graph = batch.graph
        drop, first, relu, _, second = self.module["predict"]
        hidden = relu(drop(graph.features(self.row_norm), batch) @ first.weight.T + first.bias)
        spread = own = second(drop(hidden, batch))
        for _ in range(self.order):
            spread = (1 - self.alpha) * (drop(graph.normalised_adjacency, batch) @ spread) + self.alpha * own
        return spread.index_select(0, batch.nodes)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.adam(self.parameters(), self.lr, self.weight_decay)
