"""Graphs held as named arrays: `.npz` and `.mat` files, and PyG's `Data`, `HeteroData` and `Dataset`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.columns import Matrix
from graphssl.data.encoding import abridged
from graphssl.data.options import listed
from graphssl.data.own.conversions import pickled_array
from graphssl.data.own.edge_columns import WEIGHTS
from graphssl.data.own.given_splits import PART_WORDS
from graphssl.data.own.inputs import parsing, require_memory, unzipped_size
from graphssl.data.own.numbers import refuse_marker, without_markers
from graphssl.data.own.reading import Parts, Reading
from graphssl.data.own.table import InputTable, counted, first
from graphssl.errors import GraphSSLError

# What each array may be called, in any letter case. The first that is present counts.
EDGE_LISTS = ["edge_index", "edges"]
ADJACENCIES = ["adj", "adj_matrix", "adjacency", "adj_t", "network", "a"]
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

    def has(self, names: Sequence[str]) -> bool:
        return bool({name.lower() for name in names} & {name.lower() for name in self.left})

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
    from torch_geometric.data import Data, Dataset, HeteroData

    split: dict[str, Any] = {}
    if isinstance(data, Dataset):
        if len(data) != 1:
            raise GraphSSLError(
                f"The PyG dataset holds {len(data):,} graphs, and nodes are classified within one. "
                "Give one of them, such as dataset[0]."
            )
        if hasattr(data, "get_idx_split"):  # Where the Open Graph Benchmark keeps its split.
            split = {f"{part}_idx": nodes for part, nodes in data.get_idx_split().items()}
        data = data[0]
    if not isinstance(data, Data | HeteroData):
        raise GraphSSLError(
            f"Cannot read a {type(data).__name__} as a graph. Give a path, a networkx graph, or a PyG Data, "
            "HeteroData or Dataset."
        )
    with parsing("the PyG Data", "a graph of arrays", "Give its fields as tensors."):
        if isinstance(data, HeteroData):
            return _read_kinds(data, split, reading)
        return _read(_Store("the PyG Data", split | data.to_dict()), reading)._replace(is_pyg=True)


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
    _ignore([store], reading)
    edges, size = _edges(store, reading)
    label_names = [reading.options.label] if reading.options.label else LABELS
    if reading.training and not store.has(label_names):
        store.require(label_names, "Name the labels with --data.label.")
    nodes, label, matrix = _nodes(store, label_names, size, edges, reading)
    if edges is not None:
        _check_ends(edges, [len(nodes)] * 2, reading)
    _note_unused([store], reading)
    return Parts([nodes], [] if edges is None else [edges], label, matrix)


def _read_kinds(data: Any, split: dict[str, Any], reading: Reading) -> Parts:
    """A HeteroData. Each kind's features are a column of vectors in its table."""
    stores = {
        key: _Store(f"{key!r} of the PyG HeteroData", data[key].to_dict())
        for key in [*sorted(data.node_types), *sorted(data.edge_types)]
    }
    _ignore(list(stores.values()), reading)
    nodes, edges, named = {}, [], reading.options.label
    for kind in sorted(data.node_types):
        store = stores[kind]
        store.left |= {name: parts[kind] for name, parts in split.items() if kind in parts}
        label_names = [named.removeprefix(f"{kind}.")] if named else LABELS
        nodes[kind], label, matrix = _nodes(store, label_names, data[kind].num_nodes or 0, None, reading)
        nodes[kind].kinds = (kind,)
        if label in nodes[kind].columns and not named:
            nodes[kind].columns["y"] = nodes[kind].columns.pop(label)
        if matrix is not None:
            require_memory(store.origin, 16 * data.num_nodes * matrix.shape[1])
            nodes[kind].columns["x"] = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    for key in sorted(data.edge_types):
        if (table := _edges(stores[key], reading)[0]) is not None:
            if absent := {key[0], key[2]} - nodes.keys():
                raise GraphSSLError(f"The PyG HeteroData has edges to '{min(absent)}'. Give that kind x or num_nodes.")
            table.kinds = key
            _check_ends(table, [len(nodes[kind]) for kind in key[::2]], reading)
            edges.append(table)
    _note_unused(list(stores.values()), reading)
    return Parts(list(nodes.values()), edges, "y")


def _ignore(stores: list[_Store], reading: Reading) -> None:
    for option in ("text", "categorical"):
        if getattr(reading.options, option):
            raise GraphSSLError(f"--data.{option} is for tables, but {stores[0].origin} holds arrays. Drop it.")
    ignored = [
        store.require([name], "Correct --data.ignore.")[0]
        for name in listed(reading.options.ignore)
        for store in [store for store in stores if store.has([name])] or stores[:1]
    ]
    if ignored:
        reading.notes.append(f"Ignored: {abridged(dict.fromkeys(ignored))}")


def _note_unused(stores: list[_Store], reading: Reading) -> None:
    unused = [name + " (pickled)" * (array is PICKLED) for store in stores for name, array in store.left.items()]
    if unused:
        reading.notes.append(f"Arrays not used: {abridged(dict.fromkeys(unused), 30)}")


def _nodes(
    store: _Store, label_names: list[str], size: int, edges: InputTable | None, reading: Reading
) -> tuple[InputTable, str, Matrix | None]:
    """The table of ids, labels, splits and times, the name of its labels, and the features."""
    options = reading.options
    _, features = store.take(FEATURES)
    _, declared_size = store.take(["num_nodes"])
    label, labels = store.take(label_names)
    if label:
        labels = _labels(store, label, labels, reading)
    # The edges alone would miss isolated nodes at the end.
    sizes = [] if declared_size is None else declared_size.tolist()
    sizes += [rows.shape[0] for rows in (features, labels) if rows is not None]
    if not (size := size or int(next(iter(sizes), 0))) and edges:
        size = int(max(edges.columns["source"].max(), edges.columns["target"].max())) + 1
    names = store.require([options.id], "Correct --data.id.")[1] if options.id else store.optional("node_names")
    columns = {options.id or "id": np.arange(size) if names is None else names.ravel()}
    if label and reading.training:
        columns |= {label: labels} | _split_columns(store, size, options.split_column or "split")
    elif label and len(labels) == size:
        columns[label] = labels
    elif label:
        reading.notes.append(f"Labels not used, as '{label}' has {len(labels):,} of them for {size:,} nodes")
    time, times = store.take(reading.time_columns[:1])
    nodes = _table(store, columns | ({time: times} if time else {}), size, "node")
    nodes.keys = None if names is None else np.arange(size)
    return nodes, label, None if features is None else _features(nodes, features, reading)


def _edges(store: _Store, reading: Reading) -> tuple[InputTable | None, int]:
    """The edges, and the number of nodes if they tell it, or else 0."""
    options = reading.options
    name, array = store.take(EDGE_LISTS + ADJACENCIES)
    if array is None:
        return None, 0
    if name.lower() in ADJACENCIES:
        if array.ndim != 2 or array.shape[0] != array.shape[1] or array.dtype.kind not in "biuf":
            raise GraphSSLError(f"{store.origin}: '{name}' has shape {list(array.shape)}. Give a square matrix.")
        if options.weight:
            raise GraphSSLError(f"{store.origin}: the weights are those of the matrix '{name}'. Drop --data.weight.")
        matrix = sp.coo_array(array)
        columns = {"source": matrix.row, "target": matrix.col}
        columns |= {"weight": matrix.data} if (matrix.data != 1).any() else {}
        return _table(store, columns, matrix.nnz, "edge"), array.shape[0]
    is_pair_per_row = array.shape[-1] == 2 and (name.lower() == "edges" or len(array) != 2)
    ends = array.T if is_pair_per_row else array
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise GraphSSLError(f"{store.origin} needs '{name}' as E pairs of integers from 0.")
    node_time, edge_time = reading.time_columns
    wanted = [
        [options.weight] if options.weight else WEIGHTS,
        [options.relation or "edge_type"],
        [edge_time] if edge_time != node_time else [],
        *([name] for name in (["edge_attr"] if options.edge_features is None else reading.edge_features)),
    ]
    given = {name: values for name, values in map(store.take, wanted) if name}
    return _table(store, {"source": ends[0], "target": ends[1]} | given, ends.shape[1], "edge"), 0


def _table(store: _Store, columns: dict[str, Any], size: int, unit: str) -> InputTable:
    for name, column in columns.items():
        if column.shape[0] != size:
            raise GraphSSLError(
                f"{store.origin}: '{name}' has {column.shape[0]:,} values for {size:,} {unit}s. Give one per {unit}."
            )
        column = column.toarray() if sp.issparse(column) else column
        if column.ndim > 2:
            columns[name] = column.reshape(size, -1)
        else:
            columns[name] = column if column.ndim > 1 or column.dtype.kind in "biuf" else pd.Series(column)
    return InputTable(store.origin, {}, range(size), unit, "arrays").add(list(columns), columns.values())


def _check_ends(edges: InputTable, sizes: list[int], reading: Reading) -> None:
    sources, targets = edges.columns["source"], edges.columns["target"]
    lowest = [ends.min() for ends, size in zip((sources, targets), sizes, strict=True)] if len(edges) else [0]
    for ends, size, low in zip((sources, targets), sizes, lowest, strict=False):
        if low < 0 or (len(ends) and ends.max() >= size):
            edge = first((ends < 0) | (ends >= size))
            raise GraphSSLError(
                f"{edges.origin}: the edge {sources[edge]} to {targets[edge]} names an unknown node. "
                f"Number the nodes from 0 to {size - 1}."
            )
    if min(lowest) == 1:
        reading.notes.append(
            f"Warning: node 0 is in no edge of {edges.origin}. If the edges count from 1, subtract 1 from them"
        )


def _named_lists(store: _Store, name: str, matrix: np.ndarray) -> np.ndarray:
    """The matrix or, if its columns have names, each row's as a list."""
    if (names := store.optional("class_names")) is None or not np.isin(matrix[matrix > 0], 1).all():
        return matrix
    if len(names) != matrix.shape[1]:
        raise GraphSSLError(f"{store.origin}: '{name}' and 'class_names' differ in size. Name each column once.")
    return np.array([str(names[row > 0].astype(str).tolist()) if (row >= 0).all() else "" for row in matrix], object)


def _labels(store: _Store, name: str, labels: Matrix, reading: Reading) -> np.ndarray:
    """Labels as a column of a table. Among classes, a one-hot row of zeros is blank, and so is a negative number."""
    labels = labels if isinstance(labels, np.ndarray) else labels.toarray()
    task = reading.options.task
    if labels.ndim == 2 and min(labels.shape) > 1:
        has_several = ((labels > 0).sum(axis=1) > 1).any() and not reading.options.labels_are_classes
        if task in ("multilabel", "regression") or (has_several and not task):
            return _named_lists(store, name, labels)
        labels = np.nan_to_num(labels)
        if ((per_node := np.count_nonzero(labels, axis=1)) > 1).any():
            raise GraphSSLError(
                f"{store.origin}: '{name}' gives node {first(per_node > 1)} several classes. Keep one per node, "
                "or use --data.task multilabel."
            )
        labels = np.where(per_node, labels.argmax(axis=1), np.nan)
    labels = labels.ravel()
    if labels.dtype.kind not in "iuf" or task == "regression" or (labels[np.isfinite(labels)] % 1).any():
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
