"""The features alone, which the Planetoid paper calls Feat."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from graphssl.data.datamodule import Shape
from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.batches import Batch
from graphssl.models.framework.model import Space, between
from graphssl.models.framework.node_classifier import NodeClassifier
from graphssl.models.parts.layers import Dropout, Linear
from graphssl.utils.arguments import Count, NonNegative, Positive, Rate


class LinearSoftmax(NodeClassifier):
    """A linear softmax on the features, which the Planetoid paper calls Feat.

    Args:
        input_dropout: Dropout on the features.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty. By default 5e-4, and smaller beyond 1,000 training nodes.
        epochs: Passes over the training nodes.
        row_norm: Scale each node's counts to unit length or unit sum.
        patience: Stop after this many epochs without a better validation score or loss.
    """

    family = "features"
    inductive = True
    is_linear = True
    new_nodes_need: ClassVar[str | None] = "features"
    search_space: ClassVar[Space] = {
        "lr": between(0.01, 0.1, log=True),
        "weight_decay": between(1e-6, 1e-2, log=True),
        "input_dropout": [0.0, 0.2, 0.5],
        "row_norm": ["length", "sum"],
    }
    validation_interval = 5

    def __init__(
        self,
        shape: Shape,
        input_dropout: Rate = 0.0,
        lr: Positive = 0.05,
        weight_decay: NonNegative | None = None,
        epochs: Count = 200,
        row_norm: RowNorm = "length",
        patience: Count | None = 50,
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        self.patience = patience
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay), row_norm
        self.epochs = epochs
        self.input_dropout = Dropout(input_dropout)
        self.linear = Linear(shape["features"], shape["classes"])
        torch.nn.init.zeros_(self.linear.weight)  # The problem is convex: a random start would only add noise.

    def forward(self, batch: Batch) -> Tensor:
        return self.linear(self.input_dropout(batch.features(self.row_norm), batch))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.adam(self.parameters(), self.lr, self.weight_decay)
