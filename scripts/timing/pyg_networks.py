"""Our networks as an expert would write them with PyG. Each gives the logits of some nodes, and those nodes."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, Linear, SimpleConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, degree, to_torch_csr_tensor

from graphssl import GraphDataModule
from graphssl.metrics import Metric


class Inputs(NamedTuple):
    x: Tensor
    edges: Tensor
    log_degrees: Tensor
    y: Tensor
    train: Tensor
    val: Tensor
    metric: Metric

    @classmethod
    def of(cls, data: GraphDataModule, row_norm: Any, features: str, edges: str, device: torch.device) -> "Inputs":
        graph, split = data.on_device(device), data.graph.split
        x = graph.features(row_norm).to_dense()
        y, train, val = (torch.tensor(each, device=device) for each in (data.graph.source.labels, *split[:2]))
        return cls(
            x.to_sparse_csr() if features == "sparse" else x,
            to_torch_csr_tensor(graph.edge_index, size=len(x)) if edges == "CSR" else graph.edge_index,
            degree(graph.edge_index[0], len(x)).log1p()[:, None] / 4,
            y,
            train,
            val,
            data.graph.metric,
        )


def drop_features(x: Tensor, rate: float, training: bool) -> Tensor:
    if x.layout == torch.strided or not (training and rate):
        return F.dropout(x, rate, training)
    return torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), F.dropout(x.values(), rate), x.shape)


class PyGGCN(nn.Module):
    validation_interval = 1

    def __init__(self, features: int, classes: int, options: dict[str, Any], cached: bool = True) -> None:
        super().__init__()
        self.options, hidden = options, options["hidden"]
        self.first, self.second = GCNConv(features, hidden, cached=cached), GCNConv(hidden, classes, cached=cached)

    def forward(self, inputs: Inputs, nodes: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.first(drop_features(inputs.x, self.options["input_dropout"], self.training), inputs.edges)
        return self.second(F.dropout(hidden.relu(), self.options["dropout"], self.training), inputs.edges)[nodes], nodes


class PyGBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.mean = nn.LayerNorm(width), SimpleConv("mean")
        self.own, self.neighbours = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.standardise = nn.BatchNorm1d(width, momentum=0.5, affine=False)

    def forward(self, state: Tensor, edges: Tensor) -> Tensor:
        z = self.norm(state)
        return (self.own(z) + self.neighbours(self.standardise(self.mean(z, edges)))).relu()


class PyGResGNN(nn.Module):
    validation_interval = 4

    def __init__(self, features: int, classes: int, options: dict[str, Any]) -> None:
        super().__init__()
        self.options, hidden = options, options["hidden"]
        self.features, self.degree = nn.Linear(features, hidden), nn.Linear(1, hidden)
        self.labels, self.output = nn.Embedding(classes, hidden), nn.Linear(hidden, classes)
        self.norm, self.blocks = nn.LayerNorm(hidden), nn.ModuleList(PyGBlock(hidden) for _ in range(options["layers"]))

    def forward(self, inputs: Inputs, nodes: Tensor) -> tuple[Tensor, Tensor]:
        shown = inputs.train
        if self.training:
            is_shown = torch.rand(len(nodes), device=nodes.device) < self.options["shown_labels"]
            shown, nodes = nodes[is_shown], nodes[~is_shown]
        state = self.features(drop_features(inputs.x, self.options["input_dropout"], self.training))
        state = (state + self.degree(inputs.log_degrees)).index_add(0, shown, self.labels(inputs.y[shown]))
        for block in self.blocks:
            state = state + F.dropout(block(state, inputs.edges), self.options["dropout"], self.training)
        return self.output(self.norm(state[nodes])), nodes


class PyGGAT(nn.Module):
    validation_interval = 1

    def __init__(self, features: int, classes: int, options: dict[str, Any]) -> None:
        super().__init__()
        self.options, self.edges, hidden, heads = options, None, options["hidden"], options["heads"]
        shared = {"dropout": options["dropout"], "add_self_loops": False}
        self.first = GATConv(features, hidden, heads, **shared)
        self.second = GATConv(hidden * heads, classes, options["output_heads"], concat=False, **shared)

    def forward(self, inputs: Inputs, nodes: Tensor) -> tuple[Tensor, Tensor]:
        if self.edges is None:
            self.edges, _ = add_self_loops(inputs.edges, num_nodes=len(inputs.y))
        rate = self.options["dropout"]
        hidden = F.elu(self.first(drop_features(inputs.x, rate, self.training), self.edges))
        return self.second(F.dropout(hidden, rate, self.training), self.edges)[nodes], nodes


class PyGAPPNP(nn.Module):
    validation_interval = 1

    def __init__(self, features: int, classes: int, options: dict[str, Any]) -> None:
        super().__init__()
        self.options, self.normalised, self.spread = options, None, SimpleConv("sum")
        self.first, self.second = Linear(features, options["hidden"]), Linear(options["hidden"], classes)

    def forward(self, inputs: Inputs, nodes: Tensor) -> tuple[Tensor, Tensor]:
        edges, weights = self.normalised = self.normalised or gcn_norm(inputs.edges, None, len(inputs.y))
        rate, alpha = self.options["dropout"], self.options["alpha"]
        hidden = self.first(drop_features(inputs.x, rate, self.training)).relu()
        spread = own = self.second(F.dropout(hidden, rate, self.training))
        for _ in range(self.options["order"]):
            if edges.layout == torch.strided:
                spread = self.spread(spread, edges, F.dropout(weights, rate, self.training))
            else:
                spread = self.spread(spread, drop_features(edges, rate, self.training))
            spread = (1 - alpha) * spread + alpha * own
        return spread[nodes], nodes


class PyGSAGE(nn.Module):
    """`SAGEConv` would average all the feature columns first, and compute its last layer for every node."""

    validation_interval = 1

    def __init__(self, features: int, classes: int, options: dict[str, Any]) -> None:
        super().__init__()
        self.options, self.mean, hidden = options, SimpleConv("mean"), options["hidden"]
        self.first, self.second = Linear(features, 2 * hidden), Linear(2 * hidden, hidden)
        self.output = Linear(hidden, classes)

    def forward(self, inputs: Inputs, nodes: Tensor) -> tuple[Tensor, Tensor]:
        rate = self.options["dropout"]
        own, sent = self.first(drop_features(inputs.x, rate, self.training)).chunk(2, dim=1)
        hidden = F.dropout(F.normalize((own + self.mean(sent, inputs.edges)).relu()), rate, self.training)
        joined = torch.cat([hidden[nodes], self.mean(hidden, inputs.edges)[nodes]], dim=1)
        return self.output(F.normalize(self.second(joined).relu())), nodes


NETWORKS = {"gcn": PyGGCN, "resgnn": PyGResGNN, "gat": PyGGAT, "appnp": PyGAPPNP, "graphsage": PyGSAGE}
