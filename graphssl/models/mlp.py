"""The features alone, through hidden layers."""

from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphssl.arguments import Count, NonNegative, Positive, Rate
from graphssl.data.batches import Batch
from graphssl.data.columns import RowNorm
from graphssl.data.datamodule import Shape
from graphssl.models.base import NodeClassifier
from graphssl.models.model import Space, between
from graphssl.models.parts.layers import Dropout, Linear


class MLP(NodeClassifier):
    """A multi-layer perceptron.

    A non-linear baseline, which separates the gain from hidden layers from the gain from the graph.

    Args:
        hidden: The width of each hidden layer.
        layers: The number of hidden layers.
        input_dropout: Dropout on the features. By default 0.5 on a bag of words with few labels, else 0.
        dropout: Dropout on the hidden layers.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty. By default 5e-4, and smaller beyond 1,000 training nodes.
        epochs: The most passes over the training nodes.
        patience: Stop after this many epochs without a better validation score or loss.
        row_norm: Scale each node's counts to unit length or unit sum.
    """

    family = "features"
    inductive = True
    new_nodes_need = "features"
    search_space: ClassVar[Space] = {
        "hidden": [64, 128, 256],
        "layers": [1, 2],
        "input_dropout": [0.0, 0.2, 0.5],
        "dropout": [0.0, 0.3, 0.5, 0.7],
        "lr": between(0.003, 0.03, log=True),
        "weight_decay": between(1e-5, 1e-2, log=True),
    }
    validation_interval = 2

    def __init__(
        self,
        shape: Shape,
        hidden: Count = 64,
        layers: Count = 1,
        input_dropout: Rate | None = None,
        dropout: Rate = 0.3,
        lr: Positive = 0.02,
        weight_decay: NonNegative | None = None,
        epochs: Count = 400,
        patience: Count | None = 50,
        row_norm: RowNorm = "length",
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay), row_norm
        self.epochs, self.patience = epochs, patience
        self.layers = nn.ModuleList(Linear(*sizes) for sizes in pairwise([shape["features"], *[hidden] * layers]))
        self.output = Linear(hidden, shape["classes"])
        self.input_dropout, self.dropout = Dropout(self.feature_dropout(input_dropout)), Dropout(dropout)

    def forward(self, batch: Batch) -> Tensor:
        return self.output(self.dropout(self.embed(batch), batch))

    def embed(self, batch: Batch) -> Tensor:
        first, *others = self.layers
        hidden = first(self.input_dropout(batch.features(self.row_norm), batch)).relu()
        for layer in others:
            hidden = layer(self.dropout(hidden, batch)).relu()
        return hidden

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.adam(self.parameters(), self.lr, self.weight_decay)
