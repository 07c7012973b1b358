"""PyG's `Data`, `HeteroData` and `Dataset`."""

from typing import Any

import numpy as np

from graphssl.data.own.formats.arrays import edge_table_of, node_table_of, note_unused, read_arrays, remove_ignored
from graphssl.data.own.formats.named_arrays import NamedArrays
from graphssl.data.own.inputs import parsing, require_memory
from graphssl.data.own.reading import Parts, Reading
from graphssl.utils.errors import GraphSSLError


def read_pyg(data: Any, reading: Reading) -> Parts:
    from torch_geometric.data import Data, Dataset, HeteroData

    split: dict[str, Any] = {}
    name = ""
    if isinstance(data, Dataset):
        if len(data) != 1:
            raise GraphSSLError(
                f"The PyG dataset holds {len(data):,} graphs, and nodes are classified within one. "
                "Give one of them, such as dataset[0]."
            )
        if hasattr(data, "get_idx_split"):  # Where the Open Graph Benchmark keeps its split.
            split = {f"{part}_idx": nodes for part, nodes in data.get_idx_split().items()}
        name = data.name if isinstance(getattr(data, "name", None), str) else type(data).__name__
        data = data[0]
    if not isinstance(data, Data | HeteroData):
        raise GraphSSLError(
            f"Cannot read a {type(data).__name__} as a graph. Give a path, a networkx graph, or a PyG Data, "
            "HeteroData or Dataset."
        )
    with parsing("the PyG Data", "a graph of arrays", "Give its fields as tensors."):
        if isinstance(data, HeteroData):
            return _read_kinds(data, split, reading)._replace(name=name)
        arrays = NamedArrays("the PyG Data", split | data.to_dict())
        return read_arrays(arrays, reading)._replace(name=name, is_pyg=True)


def _read_kinds(data: Any, split: dict[str, Any], reading: Reading) -> Parts:
    """A HeteroData. Each kind's features are a column of vectors in its table."""
    stores = {
        key: NamedArrays(f"{key!r} of the PyG HeteroData", data[key].to_dict())
        for key in [*sorted(data.node_types), *sorted(data.edge_types)]
    }
    remove_ignored(list(stores.values()), reading)
    nodes, edges = [], []
    for kind in sorted(data.node_types):
        stores[kind].left |= {name: parts[kind] for name, parts in split.items() if kind in parts}
        table, label, matrix = node_table_of(stores[kind], data[kind].num_nodes or 0, None, reading, kind)
        if label in table.columns and not reading.options.label:
            table.columns["y"] = table.columns.pop(label)
            table.types = {"y" if name == label else name: held for name, held in table.types.items()}
        if matrix is not None:
            require_memory(table.origin, 16 * data.num_nodes * matrix.shape[1])
            table.columns["x"] = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        table.kinds = (kind,)
        nodes.append(table)
    for key in sorted(data.edge_types):
        if (ties := edge_table_of(stores[key], reading)[0]) is not None:
            if absent := {key[0], key[2]} - {*data.node_types}:
                raise GraphSSLError(f"The PyG HeteroData has edges to '{min(absent)}'. Give that kind x or num_nodes.")
            ties.kinds = key
            edges.append(ties)
    note_unused(list(stores.values()), reading)
    return Parts(nodes, edges, "y")
