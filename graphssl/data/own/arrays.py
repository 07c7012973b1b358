"""Graphs held as arrays: the field's `.npz` layout, and PyG's `Data`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.graph import Matrix
from graphssl.data.options import FileOptions
from graphssl.data.own.edges import Edges
from graphssl.data.own.inputs import reading, require_memory, unzipped_size
from graphssl.data.own.nodes import MASKS
from graphssl.data.own.table import Table, first, typed_column
from graphssl.errors import GraphSSLError

CSR_PARTS = ["data", "indices", "indptr", "shape"]
MEMORY_PER_ARRAY_BYTE = 4


class Arrays(NamedTuple):
    """`nodes` has the column `id`, and any labels and masks."""

    nodes: Table
    features: Matrix | None
    edges: Edges


def read_npz(path: Path, options: FileOptions, training: bool, notes: list[str]) -> Arrays:
    origin = str(path)
    with reading(path, "an .npz graph"):
        require_memory(path, MEMORY_PER_ARRAY_BYTE * unzipped_size(path))
        with np.load(path, allow_pickle=False) as archive:
            arrays = _plain_arrays(archive, notes)
            needed = ("adj", "attr_matrix", "attr_data", *([options.label or "labels"] if training else []))
            if pickled := [key for key in archive if key not in arrays and key.startswith(needed)]:
                raise GraphSSLError(
                    f"{path}: '{pickled[0]}' is a pickled object, which could run code and is never loaded. "
                    "Save it as an array of numbers or strings."
                )
        if "edges" in arrays and "node_features" in arrays:
            arrays["attr"], num_nodes = arrays["node_features"], len(arrays["node_features"])
            ends = arrays["edges"].T
            edges = _edges(origin, ends[0], ends[1], np.ones(ends.shape[1]), num_nodes)
            arrays |= {mask: arrays[f"{mask}s"].T for mask in MASKS if f"{mask}s" in arrays}
            arrays |= {"labels": arrays["node_labels"]} if "node_labels" in arrays else {}
        else:
            adjacency = _stored_matrix(arrays, "adj")
            if adjacency is None or adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
                raise GraphSSLError(
                    f"{path} has no square adjacency matrix. Save it as adj_data, adj_indices, adj_indptr and "
                    f"adj_shape. Its arrays are: {', '.join(arrays) or 'none'}."
                )
            num_nodes, listed = adjacency.shape[0], sp.coo_array(adjacency)
            edges = _edges(origin, listed.row, listed.col, listed.data, num_nodes)
        columns = {"id": arrays.get("node_names", np.arange(num_nodes))}
        if training:
            name = options.label or "labels"
            columns[name] = _classes(origin, name, _stored_matrix(arrays, name), arrays.get("class_names"))
            columns |= _masks(arrays)
        nodes = _node_table(origin, columns, num_nodes)
        features = _features(nodes, _stored_matrix(arrays, "attr"))
        return Arrays(nodes, features, edges)


def read_pyg(data: Any, options: FileOptions, training: bool, notes: list[str]) -> Arrays:
    from torch_geometric.data import Data, Dataset

    origin, label, weight = "the PyG Data", options.label or "y", options.weight or "edge_weight"
    if isinstance(data, Dataset):
        if len(data) != 1:
            raise GraphSSLError(
                f"The PyG dataset holds {len(data):,} graphs, and nodes are classified within one. "
                "Give one of them, such as dataset[0]."
            )
        data = data[0]
    if not isinstance(data, Data):
        raise GraphSSLError(
            f"Cannot read a {type(data).__name__} as a graph. Give a path, a networkx graph, or one "
            "homogeneous PyG Data, such as dataset[0]."
        )
    keys = ["x", "edge_index", label, weight, *MASKS]
    arrays = {key: _from_tensor(data[key]) for key in keys if key in data}
    if training and (absent := [key for key in ("edge_index", options.weight) if key and key not in arrays]):
        raise GraphSSLError(f"{origin} has no '{absent[0]}'. It has: {', '.join(sorted(data.keys()))}.")
    # Without x, PyG guesses the size from the edges, and so misses isolated nodes at the end.
    num_nodes = len(arrays[label]) if label in arrays and "x" not in arrays else data.num_nodes or 0
    columns = {"id": np.arange(num_nodes)}
    if training:
        columns |= {label: _classes(origin, label, arrays.get(label), None), **_masks(arrays)}
    nodes = _node_table(origin, columns, num_nodes)
    ends = arrays.get("edge_index", np.empty((2, 0), np.int64))
    weights = np.ravel(arrays.get(weight, np.ones(ends.shape[-1], np.float32)))
    if ends.shape != (2, len(weights)) or ends.dtype.kind not in "iu":
        raise GraphSSLError(f"{origin} needs edge_index as integers of shape [2, E], and E weights or none.")
    notes.append(f"Edge weights: {weight if weight in arrays else 'none, so each edge weighs 1'}")
    edges = _edges(origin, ends[0], ends[1], weights, num_nodes)
    return Arrays(nodes, _features(nodes, arrays.get("x")), edges)


def _plain_arrays(archive: Mapping[str, np.ndarray], notes: list[str]) -> dict[str, np.ndarray]:
    arrays = {}
    for key in archive:
        try:
            arrays[key] = archive[key]
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            notes.append(f"Not loaded, because it is pickled: {key}")
    return arrays


def _stored_matrix(arrays: dict[str, np.ndarray], name: str) -> Matrix | None:
    for prefix in (f"{name}_", f"{name}_matrix."):
        if any(prefix + part in arrays for part in CSR_PARTS):
            if absent := [prefix + part for part in CSR_PARTS if prefix + part not in arrays]:
                raise ValueError(f"it lacks {', '.join(absent)}")
            data, indices, indptr, shape = (arrays[prefix + part] for part in CSR_PARTS)
            matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
            matrix.check_format(full_check=True)
            return matrix
    return arrays.get(f"{name}_matrix", arrays.get(name))


def _from_tensor(value: Any) -> Matrix:
    import torch

    if not isinstance(value, torch.Tensor):
        return value if sp.issparse(value) else np.asarray(value)
    tensor = value.detach().cpu()
    if tensor.dtype in (torch.bfloat16, torch.float16):
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy()
    tensor = tensor.to_sparse_coo().coalesce()
    return sp.csr_array((tensor.values().numpy(), tuple(tensor.indices().numpy())), shape=tuple(tensor.shape))


def _classes(origin: str, name: str, labels: Matrix | None, class_names: np.ndarray | None) -> np.ndarray:
    """Labels as a column of a table: blank where they were negative, NaN or a one-hot row of zeros."""
    if labels is None:
        raise GraphSSLError(f"{origin} has no labels called '{name}'. Add them, or use --data.label.")
    labels = labels if isinstance(labels, np.ndarray) else labels.toarray()
    if labels.ndim == 2 and labels.shape[1] > 1:
        if ((per_node := np.count_nonzero(labels, axis=1)) > 1).any():
            raise GraphSSLError(
                f"{origin}: '{name}' gives node {first(per_node > 1)} several classes. Keep one per node."
            )
        labels = np.where(per_node, labels.argmax(axis=1), -1)
    labels = labels.ravel()
    if labels.dtype.kind not in "iuf":
        return labels
    known = labels >= 0
    if class_names is None:
        return np.where(known, labels, np.nan)
    return np.where(known, class_names.astype(str)[np.where(known, labels, 0).astype(int)], "")


def _masks(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: arrays[name] for name in MASKS if name in arrays}


def _node_table(origin: str, columns: dict[str, np.ndarray], num_nodes: int) -> Table:
    for name, column in columns.items():
        if len(column) != num_nodes:
            raise GraphSSLError(
                f"{origin}: '{name}' has {len(column):,} values for {num_nodes:,} nodes. Give one per node."
            )
    typed = {name: column if column.ndim > 1 else typed_column(pd.Series(column)) for name, column in columns.items()}
    return Table(origin, typed, range(num_nodes), "node")


def _features(nodes: Table, matrix: Matrix | None) -> Matrix | None:
    if matrix is None:
        return None
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    if matrix.ndim != 2 or matrix.shape[0] != len(nodes) or matrix.dtype.kind not in "biuf":
        raise GraphSSLError(
            f"{nodes.origin}: the features are {matrix.dtype} of shape {list(matrix.shape)}. "
            f"Give a row of numbers for each of the {len(nodes):,} nodes."
        )
    if not isinstance(matrix, np.ndarray):
        counts = sp.csr_array(matrix, dtype=np.float32, copy=True)
        counts.sum_duplicates()
        if np.isfinite(counts.data).all() and (counts.data >= 0).all():
            return counts
        # These are not counts, and standardising them fills in the zeros.
        require_memory(f"the features of {nodes.origin}", 8 * matrix.shape[0] * matrix.shape[1])
        matrix = counts.toarray()
    if (infinite := np.isinf(matrix)).any():
        row = first(infinite) // matrix.shape[1]
        raise nodes.error(row, "a feature is infinite. Correct it, or make it NaN if unknown.")
    return matrix


def _edges(origin: str, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, size: int) -> Edges:
    outside = (np.minimum(sources, targets) < 0) | (np.maximum(sources, targets) >= size)
    for wrong, problem in [
        (outside, f"names an unknown node. Number the nodes from 0 to {size - 1}"),
        (~np.isfinite(weights) | (weights < 0), "has a negative, infinite or NaN weight. Correct it"),
    ]:
        if wrong.any():
            edge = first(wrong)
            raise GraphSSLError(f"{origin}: the edge {sources[edge]} to {targets[edge]} {problem}.")
    return Edges(sources, targets, weights)
