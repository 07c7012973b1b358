"""Graph attention network (Veličković et al., ICLR 2018, arXiv:1710.10903)."""

from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GATConv

from graphssl.data.datamodule import Shape
from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.features import Features
from graphssl.data.tensors.sparse import Pattern, SparseMatrix
from graphssl.models.framework.model import Space
from graphssl.models.framework.node_classifier import ADAM_SPACE, NodeClassifier
from graphssl.models.parts.like_pyg import drop_features, dropout_factors, edge_mask
from graphssl.utils.arguments import Count, NonNegative, Positive, Rate


class GAT(NodeClassifier):
    """A graph attention network. In its two layers, a node learns how to weigh itself and its neighbours.

    A layer computes what PyG's `GATConv` does, with that layer's weights, but as one sparse product for all heads.

    Args:
        hidden: The width of each head.
        heads: The first layer's heads, which are concatenated.
        output_heads: The second layer's heads, which are averaged.
        dropout: Dropout on each layer's inputs and on the attention weights.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty. By default 5e-4, and smaller beyond 1,000 training nodes.
        epochs: The most passes over the training nodes.
        patience: Stop after this many epochs without a better validation score or loss.
        row_norm: Scale each node's counts to unit length or unit sum.
    """

    version = 2
    new_nodes_need = "graph"
    reads_whole_graph = True
    reads_edge_weights = False
    search_space: ClassVar[Space] = {**ADAM_SPACE, "hidden": [8, 16], "heads": [4, 8], "dropout": [0.0, 0.3, 0.6]}
    prediction_batch_size = None

    def __init__(
        self,
        shape: Shape,
        hidden: Count = 8,
        heads: Count = 8,
        output_heads: Count = 1,
        dropout: Rate = 0.6,
        lr: Positive = 0.005,
        weight_decay: NonNegative | None = None,
        epochs: Count = 500,
        patience: Count | None = 100,
        row_norm: RowNorm = "length",
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay), row_norm
        self.epochs, self.patience, self.dropout = epochs, patience, dropout
        first = GATConv(shape["features"], hidden, heads)
        second = GATConv(hidden * heads, shape["classes"], output_heads, concat=False)
        self.module: Any = nn.ModuleDict({"first": first, "second": second})

    def forward(self, batch: Batch) -> Tensor:
        graph, (first, second) = batch.graph, self.module.values()
        inner, outer = batch.cache.once(self, lambda: self._receivers(batch))
        features = drop_features(graph.features(self.row_norm), self.dropout, self.training)
        hidden = F.elu(self._attend(first, features, inner, graph).flatten(1) + first.bias)
        if self.training and self.dropout:
            hidden = hidden * dropout_factors(
                (graph.num_nodes, hidden.shape[1]), self.dropout, graph.device, inner.nodes
            )
        everyone = hidden.new_zeros(graph.num_nodes, hidden.shape[1]).index_add(0, inner.nodes, hidden)
        return self._attend(second, everyone, outer, graph).mean(1) + second.bias

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.adam(self.parameters(), self.lr, self.weight_decay)

    def _receivers(self, batch: Batch) -> tuple["_Receivers", "_Receivers"]:
        """Each layer computes only the nodes that the batch's depend on."""
        first, second = self.module.values()
        outer = _Receivers.of(batch.graph, batch.nodes, second.heads)
        return _Receivers.of(batch.graph, outer.senders.unique(), first.heads), outer

    def _attend(self, layer: Any, x: Features, to: "_Receivers", graph: DeviceGraph) -> Tensor:
        """The new states [receivers, heads, width]."""
        states = (x @ layer.lin.weight.T).float().unflatten(1, (layer.heads, -1))
        sent, received = (states * layer.att_src).sum(2), (states.index_select(0, to.nodes) * layer.att_dst).sum(2)
        scores = F.leaky_relu(sent.index_select(0, to.senders) + received.index_select(0, to.rows), 0.2)
        places = to.rows[:, None].expand_as(scores)
        largest = torch.zeros_like(received).scatter_reduce(0, places, scores.detach(), "amax", include_self=False)
        weights = (scores - largest.index_select(0, to.rows)).exp()
        totals = torch.zeros_like(received).index_add(0, to.rows, weights)
        if self.training and self.dropout:
            weights = weights * edge_mask(graph, self.dropout, layer.heads, to.entries)
        sums = SparseMatrix(to.by_head, weights.flatten().index_select(0, to.order)) @ states.flatten(0, 1)
        return sums.unflatten(0, totals.shape) / totals[:, :, None]


class _Receivers(NamedTuple):
    """Some nodes, and the edges into them, self-loops included."""

    nodes: Tensor
    entries: Tensor  # Each edge's place in the whole adjacency.
    senders: Tensor
    rows: Tensor  # Each edge's receiver, as a place in `nodes`.
    by_head: Pattern  # [nodes x heads, all nodes x heads]
    order: Tensor  # Where the values of `by_head` are in [edges, heads].

    @classmethod
    def of(cls, graph: DeviceGraph, nodes: Tensor, heads: int) -> "_Receivers":
        whole = graph.normalised_adjacency.pattern
        pattern, entries = whole.of_rows(nodes)
        head, rows = torch.arange(heads, device=graph.device), pattern.rows()
        to, of = ((end[:, None] * heads + head).flatten() for end in (rows, pattern.columns))
        by_head = Pattern.of_entries(to, of, (len(nodes) * heads, graph.num_nodes * heads))
        return cls(nodes, entries, pattern.columns, rows, *by_head)
