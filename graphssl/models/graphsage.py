"""GraphSAGE with the mean aggregator (Hamilton, Ying and Leskovec, NeurIPS 2017, arXiv:1706.02216)."""

from typing import Any, ClassVar

import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import Linear, SimpleConv

from graphssl.arguments import Count, Rate
from graphssl.models.model import Space


class GraphSAGE(nn.Module):
    """Two layers that join a node's state to the mean of its neighbours', then a linear softmax.

    A layer is h <- ReLU(W [h, the mean of the neighbours' h]), scaled to unit length.
    All neighbours are read, where the paper samples 25 and 10.

    Args:
        hidden: The width of each layer.
        dropout: Dropout on each layer's inputs.
    """

    training_defaults: ClassVar[dict[str, Any]] = {"patience": 50}
    search_space: ClassVar[Space] = {"hidden": [64, 256], "dropout": [0.0, 0.3, 0.5]}

    def __init__(self, in_channels: int, out_channels: int, hidden: Count = 256, dropout: Rate = 0.0) -> None:
        super().__init__()
        self.dropout, self.mean = nn.Dropout(dropout), SimpleConv("mean")
        self.layers = nn.ModuleList([Linear(in_channels, 2 * hidden), Linear(hidden, 2 * hidden)])
        self.output = Linear(hidden, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for layer in self.layers:
            # SAGEConv would average thousands of feature columns first. The map is linear, so the order is free.
            own, sent = layer(self.dropout(x)).chunk(2, dim=1)
            x = F.normalize((own + self.mean(sent, edge_index)).relu())
        return self.output(x)
