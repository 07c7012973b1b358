"""GraphSAGE with the mean aggregator (Hamilton, Ying and Leskovec, NeurIPS 2017, arXiv:1706.02216)."""

from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import Linear

from graphssl.data.datamodule import Shape
from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.features import Features
from graphssl.data.tensors.sparse import SparseMatrix
from graphssl.models.framework.model import Space
from graphssl.models.framework.node_classifier import ADAM_SPACE, NodeClassifier
from graphssl.models.parts.like_pyg import drop_features
from graphssl.utils.arguments import Count, NonNegative, Positive, Rate


class GraphSAGE(NodeClassifier):
    """Two layers that join a node's state to the mean of its neighbours', then a linear softmax.

    A layer is h <- ReLU(W [h, the mean of the neighbours' h]), scaled to unit length. All neighbours are read, where
    the paper samples 25 and 10, but only the rows that the batch's nodes depend on are computed.

    Args:
        hidden: The width of each layer.
        dropout: Dropout on each layer's inputs.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty. By default 5e-4, and smaller beyond 1,000 training nodes.
        epochs: The most passes over the training nodes.
        patience: Stop after this many epochs without a better validation score or loss.
        row_norm: Scale each node's counts to unit length or unit sum.
    """

    new_nodes_need = "graph"
    reads_whole_graph = True
    reads_edge_weights = False
    search_space: ClassVar[Space] = {**ADAM_SPACE, "hidden": [64, 256], "dropout": [0.0, 0.3, 0.5]}
    prediction_batch_size = None

    def __init__(
        self,
        shape: Shape,
        hidden: Count = 256,
        dropout: Rate = 0.0,
        lr: Positive = 0.01,
        weight_decay: NonNegative | None = None,
        epochs: Count = 200,
        patience: Count | None = 50,
        row_norm: RowNorm = "none",
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay), row_norm
        self.epochs, self.patience, self.dropout = epochs, patience, dropout
        layers = nn.ModuleList([Linear(shape["features"], 2 * hidden), Linear(hidden, 2 * hidden)])
        self.module: Any = nn.ModuleDict({"layers": layers, "output": Linear(hidden, shape["classes"])})

    def forward(self, batch: Batch) -> Tensor:
        x, hops = batch.cache.once(self, lambda: self._inputs(batch))
        for layer, hop in zip(self.module["layers"], hops, strict=True):
            x = drop_features(x, self.dropout, self.training)
            (own_weight, sent_weight), (own_bias, sent_bias) = layer.weight.chunk(2), layer.bias.chunk(2)
            if isinstance(x, Tensor):
                own, mean = x.index_select(0, hop.own) @ own_weight.T, (hop.mean @ x) @ sent_weight.T
            else:  # A mean of sparse rows would be dense, so the linear map goes first.
                own, mean = (x @ own_weight.T).index_select(0, hop.own), hop.mean @ (x @ sent_weight.T)
            x = F.normalize((own + own_bias + torch.addcmul(mean, hop.has_neighbours, sent_bias)).relu())
        return self.module["output"](x)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.adam(self.parameters(), self.lr, self.weight_decay)

    def _inputs(self, batch: Batch) -> tuple[Features, list["_Hop"]]:
        # Dropout is drawn for every node's inputs, as in a model that computes them all.
        reads_all = self.training and self.dropout > 0
        second, near = _Hop.of(batch.graph, batch.nodes, reads_all)
        first, far = _Hop.of(batch.graph, near, reads_all)
        return batch.graph.features(self.row_norm)[far], [first, second]


class _Hop(NamedTuple):
    """From the states that a layer reads to those that it gives."""

    own: Tensor
    mean: SparseMatrix
    has_neighbours: Tensor

    @classmethod
    def of(cls, graph: DeviceGraph, nodes: Tensor, reads_all: bool) -> tuple["_Hop", Tensor]:
        """The hop that gives the states of `nodes`, and the nodes that it reads."""
        pattern, _ = graph.adjacency.pattern.of_rows(nodes)
        sizes, also_read = pattern.row_sizes, torch.arange(graph.num_nodes, device=graph.device) if reads_all else nodes
        mean, read = SparseMatrix(pattern, 1 / sizes[pattern.rows()]).without_empty_columns(also_read)
        return cls(torch.searchsorted(read, nodes.contiguous()), mean, (sizes > 0).float()[:, None]), read
