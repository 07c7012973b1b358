"""The graph as PyG's models take it. It holds no labels."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from graphssl.data.edges import Edges
from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.features import Features
from graphssl.data.views import Messages
from graphssl.models.framework.sparse_input import SparseInput
from graphssl.models.framework.transforms import Transform, quiet_sparse_tensors, transformed


class EdgeInputs(NamedTuple):
    edge_index: Tensor
    edge_weight: Tensor | None
    edge_attr: Tensor | None


def graph_inputs(
    graph: DeviceGraph, row_norm: RowNorm, transform: Transform | None, wants_columns: bool = True
) -> dict[str, Any]:
    """The attributes of a `Data`. Each call gives an `x` of its own, since a module may change it in place."""

    def build() -> dict[str, Any]:
        features, edges = node_inputs(graph, row_norm), edge_inputs(graph, wants_columns)
        inputs = {name: each for name, each in {"x": features, **edges._asdict()}.items() if each is not None}
        if transform:
            dense = features if isinstance(features, Tensor) else features.to_dense()
            inputs = transformed(transform, inputs | {"x": dense})
            inputs |= {"x": features} if torch.equal(inputs["x"], dense) else {}
        return inputs | {"num_nodes": graph.num_nodes}

    wants_columns |= transform is not None
    inputs = graph.cache.once(("inputs", row_norm, id(transform), wants_columns), build)
    return inputs | {"x": x.clone() if isinstance(x := inputs["x"], Tensor) else SparseInput(x)}


def transposed_adjacency(inputs: dict[str, Any]) -> Tensor:
    """PyG's `adj_t`: a sparse CSR tensor with a row for each node that receives."""
    ends, weights = inputs["edge_index"].flip(0), inputs.get("edge_weight")
    weights = torch.ones(ends.shape[1], device=ends.device) if weights is None else weights
    with quiet_sparse_tensors():
        return torch.sparse_coo_tensor(ends, weights, 2 * [inputs["num_nodes"]]).coalesce().to_sparse_csr()


def node_inputs(graph: DeviceGraph, row_norm: RowNorm) -> Features:
    """The `x` of a PyG `Data` keeps its values and the order of its columns, unless its rows are to be scaled."""
    encoder = graph.whole.encoder
    matrix = encoder.matrix
    if not (encoder.rules.is_pyg and matrix and matrix.scaling and row_norm in ("none", "raw")):
        return graph.features(row_norm)

    def as_given() -> Tensor:
        x = np.hstack(
            [sp.csr_array(part).toarray() if sp.issparse(part) else part for part in graph.host_features("raw")]
        )
        return torch.tensor(x[:, np.argsort(matrix.column_order)], device=graph.device).contiguous()

    return graph.cache.once("given_x", as_given)


def edge_inputs(graph: DeviceGraph, wants_columns: bool) -> EdgeInputs:
    """The edges of a PyG `Data` as they were given, and any others in both directions."""
    source, encoder = graph.whole.source, graph.whole.encoder
    edges = source.edges
    if encoder.rules.is_pyg and edges.is_pyg:
        return _on_device(edges, graph, list(edges.columns))
    if not (wants_columns and (names := list(encoder.edges.columns))):
        return EdgeInputs(graph.edge_index, graph.edge_weight, None)
    starts, senders, rows = Messages.of(edges, "both")
    listed, receivers = edges[rows], np.repeat(np.arange(edges.num_nodes), np.diff(starts))
    columns = {name: listed.columns.get(name, np.zeros(len(rows))) for name in names}
    return _on_device(Edges(edges.num_nodes, senders, receivers, listed.weights, columns=columns), graph, names)


def _on_device(edges: Edges, graph: DeviceGraph, names: list[str]) -> EdgeInputs:
    def tensor(values: np.ndarray) -> Tensor:
        return torch.tensor(np.nan_to_num(values), device=graph.device).to(
            torch.float32 if values.dtype.kind == "f" else None
        )

    if graph.num_nodes < edges.num_nodes:
        numbers = np.full(edges.num_nodes, -1)
        numbers[graph.kept] = np.arange(graph.num_nodes)
        edges = edges.renumbered(numbers, graph.num_nodes)
    columns = np.column_stack([edges.columns[name] for name in names]) if names else None
    return EdgeInputs(
        tensor(np.array([edges.sources, edges.targets], np.int64)),
        None if edges.weights is None else tensor(edges.weights).float(),
        None if columns is None else tensor(columns[:, 0] if names == ["edge_attr"] else columns),
    )
