"""Graphs held as named arrays: `.npz` and `.mat` files, and PyG's `Data` and `Dataset`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.edges import Edges
from graphssl.data.encoding import abridged
from graphssl.data.graph import Matrix
from graphssl.data.options import listed
from graphssl.data.own.conversions import pickled_array
from graphssl.data.own.given_splits import PART_WORDS
from graphssl.data.own.inputs import parsing, require_memory, unzipped_size
from graphssl.data.own.numbers import refuse_marker, without_markers
from graphssl.data.own.reading import Parts, Reading
from graphssl.data.own.table import InputTable, counted, first
from graphssl.errors import GraphSSLError

# What each array may be called, in any letter case. The first that is present counts.
EDGE_LISTS = ["edge_index", "edges"]
ADJACENCIES = ["adj", "adj_matrix", "adjacency", "adj_t", "network", "a"]
WEIGHTS = ["edge_weight", "edge_weights"]
FEATURES = ["x", "attr", "attr_matrix", "node_features", "node_attr", "node_feat", "features", "feat", "attributes"]
LABELS = ["y", "labels", "node_labels", "node_label", "label", "group"]
SPLIT_PARTS = ["{}_mask", "{}_masks", "{}_idx", "{}_index", "{}_indices", "idx_{}"]

CSR_PART = re.compile(r"(.+[_.])(data|indices|indptr|shape)")
MEMORY_PER_ARRAY_BYTE = 4
PICKLED = object()


class _Store:
    """Named arrays, of which those that nothing takes are reported."""

    def __init__(self, origin: str, arrays: Mapping[str, Any]) -> None:
        self.origin, self.left, self.listing = origin, dict(arrays), abridged(arrays, 30) or "nothing"

    def take(self, names: Sequence[str]) -> tuple[str, Any]:
        by_lower = {name.lower(): name for name in self.left}
        for wanted in names:
            if name := wanted if wanted in self.left else by_lower.get(wanted.lower()):
                if self.left[name] is PICKLED:
                    raise pickled_array(self.origin, name)
                return name, _as_array(self.left.pop(name))
        return "", None

    def require(self, names: Sequence[str], remedy: str) -> tuple[str, Any]:
        name, array = self.take(names)
        if not name:
            raise GraphSSLError(f"{self.origin} has no '{names[0]}'. It has: {self.listing}. {remedy}")
        return name, array

    def optional(self, name: str) -> Any:
        """What a graph can do without, even if it is pickled."""
        return None if self.left.get(name) is PICKLED else self.take([name])[1]


def read_array_file(path: Path, reading: Reading) -> Parts:
    with parsing(path, "a graph of arrays"):
        arrays = _load_npz(path) if path.suffix.lower() == ".npz" else _load_mat(path)
        return _read(_Store(str(path), _with_csr_parts_joined(arrays)), reading)


def read_pyg(data: Any, reading: Reading) -> Parts:
    from torch_geometric.data import Data, Dataset

    split = {}
    if isinstance(data, Dataset):
        if len(data) != 1:
            raise GraphSSLError(
                f"The PyG dataset holds {len(data):,} graphs, and nodes are classified within one. "
                "Give one of them, such as dataset[0]."
            )
        if hasattr(data, "get_idx_split"):  # Where the Open Graph Benchmark keeps its split.
            split = {f"{part}_idx": nodes for part, nodes in data.get_idx_split().items()}
        data = data[0]
    if not isinstance(data, Data):
        raise GraphSSLError(
            f"Cannot read a {type(data).__name__} as a graph. Give a path, a networkx graph, or one "
            "homogeneous PyG Data or Dataset."
        )
    with parsing("the PyG Data", "a graph of arrays", "Give its fields as tensors."):
        return _read(_Store("the PyG Data", split | data.to_dict()), reading)


def _load_npz(path: Path) -> dict[str, Any]:
    require_memory(path, MEMORY_PER_ARRAY_BYTE * unzipped_size(path))
    arrays: dict[str, Any] = {}
    with np.load(path, allow_pickle=False) as archive:
        for name in archive:
            try:
                arrays[name] = archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                arrays[name] = PICKLED
    return arrays


def _load_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    require_memory(path, MEMORY_PER_ARRAY_BYTE * path.stat().st_size)
    arrays = loadmat(path, squeeze_me=True, mat_dtype=True)
    return {name: array for name, array in arrays.items() if not name.startswith("__")}


def _with_csr_parts_joined(arrays: dict[str, Any]) -> dict[str, Any]:
    prefixes = Counter(part[1] for name in arrays if (part := CSR_PART.fullmatch(name)))
    for prefix in (prefix for prefix, count in prefixes.items() if count > 1):
        names = [prefix + part for part in ("data", "indices", "indptr", "shape")]
        if absent := [name for name in names if name not in arrays]:
            raise ValueError(f"it lacks {', '.join(absent)}")
        data, indices, indptr, shape = map(arrays.pop, names)
        arrays[prefix[:-1]] = matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
        matrix.check_format(full_check=True)
    return arrays


def _as_array(value: Any) -> Matrix:
    if sp.issparse(value):
        return sp.csr_array(value)
    if not hasattr(value, "detach"):
        return np.atleast_1d(value)
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return np.atleast_1d(tensor.numpy())
    tensor = tensor.to_sparse_coo().coalesce()
    return sp.csr_array((tensor.values().numpy(), tuple(tensor.indices().numpy())), shape=tuple(tensor.shape))


def _read(store: _Store, reading: Reading) -> Parts:
    options = reading.options
    for option in ("text", "categorical"):
        if getattr(options, option):
            raise GraphSSLError(f"--data.{option} is for tables, but {store.origin} holds arrays. Drop it.")
    if ignored := [store.require([name], "Correct --data.ignore.")[0] for name in listed(options.ignore)]:
        reading.notes.append(f"Ignored: {abridged(ignored)}")
    _, features = store.take(FEATURES)
    _, declared_size = store.take(["num_nodes"])
    edges, num_nodes = _edges(store, reading)
    label_names = [options.label] if options.label else LABELS
    if reading.training:
        label, labels = store.require(label_names, "Name the labels with --data.label.")
        labels = _classes(store, label, labels, reading)
    else:
        label, labels = store.take(label_names)
    # The edges alone would miss isolated nodes at the end.
    sizes = [] if declared_size is None else declared_size.tolist()
    sizes += [rows.shape[0] for rows in (features, labels) if rows is not None]
    if not (num_nodes := num_nodes or int(next(iter(sizes), 0))) and edges:
        num_nodes = int(max(edges.sources.max(), edges.targets.max())) + 1

    names = store.require([options.id], "Correct --data.id.")[1] if options.id else store.optional("node_names")
    columns = {options.id or "id": np.arange(num_nodes) if names is None else names.ravel()}
    if reading.training:
        columns |= {label: labels} | _split_columns(store, num_nodes, options.split_column or "split")
    for name, column in columns.items():
        if len(column) != num_nodes:
            raise GraphSSLError(
                f"{store.origin}: '{name}' has {len(column):,} values for {num_nodes:,} nodes. Give one per node."
            )
    nodes = InputTable(store.origin, {}, range(num_nodes), "node", "arrays")
    nodes.add(list(columns), (column if column.ndim > 1 else pd.Series(column) for column in columns.values()))
    if unused := [name + " (pickled)" * (array is PICKLED) for name, array in store.left.items()]:
        reading.notes.append(f"Arrays not used: {abridged(unused, 30)}")
    if edges is not None:
        _check_edges(store.origin, edges, num_nodes)
    matrix = None if features is None else _features(nodes, features, reading)
    return Parts(nodes, [] if edges is None else [edges], label=label, matrix=matrix)


def _edges(store: _Store, reading: Reading) -> tuple[Edges | None, int]:
    """The edges, and the number of nodes if they tell it, or else 0."""
    named = reading.options.weight
    name, array = store.take(EDGE_LISTS + ADJACENCIES)
    if array is None:
        return None, 0
    if name.lower() in ADJACENCIES:
        if array.ndim != 2 or array.shape[0] != array.shape[1] or array.dtype.kind not in "biuf":
            raise GraphSSLError(f"{store.origin}: '{name}' has shape {list(array.shape)}. Give a square matrix.")
        if named:
            raise GraphSSLError(f"{store.origin}: the weights are those of the matrix '{name}'. Drop --data.weight.")
        matrix = sp.coo_array(array)
        return Edges.of_matrix(matrix), array.shape[0]
    is_pair_per_row = array.shape[-1] == 2 and (name.lower() == "edges" or len(array) != 2)
    ends = array.T if is_pair_per_row else array
    weight, weights = store.require([named], "Correct --data.weight.") if named else store.take(WEIGHTS)
    weights = np.ravel(weights) if weight else np.broadcast_to(1, ends.shape[-1])
    if ends.shape != (2, len(weights)) or ends.dtype.kind not in "iu" or weights.dtype.kind not in "biuf":
        raise GraphSSLError(f"{store.origin} needs '{name}' as E pairs of integers from 0, and E weights or none.")
    reading.notes.append(f"Edge weights: {weight or 'none, so each edge weighs 1'}")
    return Edges(0, ends[0], ends[1], weights if weight else None), 0


def _check_edges(origin: str, edges: Edges, size: int) -> None:
    sources, targets, weights = edges.sources, edges.targets, np.ones(1) if edges.weights is None else edges.weights
    is_within = all(ends.min(initial=0) >= 0 and ends.max(initial=0) < size for ends in (sources, targets))
    outside = (
        np.zeros(1, bool) if is_within else (np.minimum(sources, targets) < 0) | (np.maximum(sources, targets) >= size)
    )
    for wrong, problem in [
        (outside, f"names an unknown node. Number the nodes from 0 to {size - 1}"),
        (~np.isfinite(weights) | (weights < 0), "has a negative, infinite or NaN weight. Correct it"),
    ]:
        if wrong.any():
            edge = first(wrong)
            raise GraphSSLError(f"{origin}: the edge {sources[edge]} to {targets[edge]} {problem}.")


def _classes(store: _Store, name: str, labels: Matrix, reading: Reading) -> np.ndarray:
    """Labels as a column of a table. A one-hot row of zeros is blank, and by convention so is a negative number."""
    labels = labels if isinstance(labels, np.ndarray) else labels.toarray()
    if labels.ndim == 2 and min(labels.shape) > 1:
        if ((per_node := np.count_nonzero(labels, axis=1)) > 1).any():
            raise GraphSSLError(
                f"{store.origin}: '{name}' gives node {first(per_node > 1)} several classes. Keep one per node."
            )
        labels = np.where(per_node, labels.argmax(axis=1), np.nan)
    labels = labels.ravel()
    if labels.dtype.kind not in "iuf":
        return labels
    known, negative = labels >= 0, labels < 0
    if (class_names := store.optional("class_names")) is not None:
        if labels[known].max(initial=0) >= len(class_names):
            raise GraphSSLError(f"{store.origin}: 'class_names' is too short for '{name}'. Number the classes from 0.")
        return np.where(known, class_names.astype(str)[np.where(known, labels, 0).astype(int)], "")
    is_explained = reading.options.unlabelled or reading.options.labels_are_classes
    if is_explained or not negative.any() or len(pd.unique(labels[known])) < 2:
        return labels
    reading.notes.append(
        f"Taken as unlabelled: {counted(int(negative.sum()), 'negative label')} "
        "(--data.labels_are_classes true keeps them)"
    )
    return np.where(known, labels, np.nan)


def _split_columns(store: _Store, num_nodes: int, split_column: str) -> dict[str, np.ndarray]:
    """The splits as a table would hold them."""
    name, words = store.take([split_column])
    columns = {name: words} if name else {}
    for spellings in PART_WORDS:
        name, part = store.take([form.format(word) for form in SPLIT_PARTS for word in spellings])
        if name:
            columns[f"{spellings[0]}_mask"] = _mask(store.origin, name, part, num_nodes)
    return columns


def _mask(origin: str, name: str, part: np.ndarray, num_nodes: int) -> np.ndarray:
    """One part of the splits, with a row per node."""
    if "mask" not in name.lower() and part.dtype != bool:
        # MATLAB's indices are floats, and count from 1.
        if part.ndim != 1 or (part.size and part.dtype.kind == "f") or not np.isin(part, np.arange(num_nodes)).all():
            raise GraphSSLError(f"{origin}: '{name}' must list nodes as integers from 0 to {num_nodes - 1}.")
        return np.isin(np.arange(num_nodes), part)
    if part.dtype != bool and not np.isin(part, [0, 1]).all():
        raise GraphSSLError(f"{origin}: '{name}' must hold true or false. Give indices under a name like train_idx.")
    has_a_row_per_split = part.shape[-1] == num_nodes and (name.endswith("masks") or len(part) != num_nodes)
    return part.T if has_a_row_per_split else part


def _features(nodes: InputTable, matrix: Matrix, reading: Reading) -> Matrix:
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
        counts.data = without_markers(counts.data, reading)
        if np.isfinite(counts.data).all() and (counts.data >= 0).all():
            return counts
        # These are not counts, and standardising them fills in the zeros.
        require_memory(f"the features of {nodes.origin}", 8 * matrix.shape[0] * matrix.shape[1])
        matrix = counts.toarray()
    matrix = without_markers(matrix, reading)
    lowest, highest = (extreme.reduce(matrix, axis=None, initial=0) for extreme in (np.fmin, np.fmax))
    if np.isinf([lowest, highest]).any():
        raise nodes.error(first(np.isinf(matrix)), "a feature is infinite. Correct it, or make it NaN if unknown.")
    if reading.training:
        refuse_marker(nodes, "the features", matrix, reading, lowest)
    return matrix
