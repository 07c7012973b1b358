"""Assembling a `Source` from whichever form the user's graph has."""

import os
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from graphssl.data.encoding import READING, Encoder, abridged, feature_columns
from graphssl.data.graph import UNLABELLED, Matrix, Source
from graphssl.data.options import COMPRESSED_SUFFIXES, FileOptions
from graphssl.data.own.arrays import Arrays, read_array_file, read_pyg
from graphssl.data.own.attributes import new_attributes, training_attributes
from graphssl.data.own.edges import Edges, merged, table_edges
from graphssl.data.own.given_splits import given_splits, mask_columns
from graphssl.data.own.inputs import existing_file
from graphssl.data.own.labels import label_column, node_labels
from graphssl.data.own.networks import Network, from_networkx, read_network
from graphssl.data.own.nodes import id_column, joined, node_names, refuse_totals_row
from graphssl.data.own.numbers import number
from graphssl.data.own.reading import Reading
from graphssl.data.own.table import Table, name_key, quoted
from graphssl.data.own.table_files import read_table
from graphssl.errors import GraphSSLError

HEADER_WORDS = {"id", "node", "node id", "name", "label", "class", "source", "target", "from", "to", "weight"}


@dataclass
class _Parts:
    """What every form of input comes down to.

    Attributes:
        keys: What the edge tables call the nodes, if not by their names.
        label: What the column of classes is called, unless the user names another.
        matrix: The features, if they came as a matrix and not as columns.
    """

    nodes: Table
    id_column: str
    names: list[str]
    edges: list[Table | Edges] = field(default_factory=list)
    keys: list[str] | None = None
    label: str = "label"
    matrix: Matrix | None = None


def read_own(options: FileOptions) -> Source:
    """Read a graph to train on."""
    reading = Reading(options)
    parts = _read_parts([options.label or "label"], reading)
    table = parts.nodes
    label = label_column(table, options.label or parts.label)
    reading.notes[:0] = [f"Node ids: column '{parts.id_column}'", f"Labels: column '{label}'"]
    labels, class_names = node_labels(table, label, reading)
    splits, split_columns = given_splits(table, labels, reading)
    attributes = parts.matrix
    if attributes is None:
        attributes = training_attributes(table, {parts.id_column, label, *split_columns}, reading)
    source = _source(parts, attributes, reading)
    source.labels[: len(labels)], source.class_names, source.splits = labels, class_names, splits
    refuse_totals_row(table, parts.names, labels, source.adjacency)
    if isinstance(source.attributes, pd.DataFrame):
        source.attributes.attrs[READING]["settled"] = reading.settled
    return source


def read_new(options: FileOptions, encoder: Encoder) -> Source:
    """Read nodes for a finished run to classify. They need no labels and no edges."""
    reading = Reading(options, training=False, settled=dict(encoder.get(READING, {}).get("settled", {})))
    numeric, strings = feature_columns(encoder)
    parts = _read_parts(numeric + strings, reading)
    table, attributes = parts.nodes, parts.matrix
    if attributes is None:
        names = [parts.id_column, options.label or parts.label, options.split_column or "split", *mask_columns(table)]
        keys = {column for name in names if name and (column := table.find(name))}
        attributes = new_attributes(table, keys, encoder, reading)
    return _source(parts, attributes, reading)


def _source(parts: _Parts, attributes: pd.DataFrame | Matrix | None, reading: Reading) -> Source:
    """The graph with no labels yet. Nodes that only the edges name follow those of the table."""
    lists, added = [], list[str]()
    for edges in parts.edges:
        if isinstance(edges, Table):
            edges, strangers = table_edges(edges, parts.nodes, (parts.keys or parts.names) + added, reading)
            added += strangers
        lists.append(edges)
    names = parts.names + added
    if added and isinstance(attributes, pd.DataFrame):
        attributes = attributes.reindex(range(len(names)))
    elif added and attributes is not None:
        attributes = np.pad(attributes, [(0, len(added)), (0, 0)], constant_values=np.nan)
    adjacency, labels = merged(lists, len(names), reading), np.full(len(names), UNLABELLED)
    name, notes = _name(reading.options), list(dict.fromkeys(reading.notes))
    return Source(name, names, adjacency, attributes, labels, [], notes=notes, has_edge_table=bool(lists))


def _read_parts(wanted: list[str], reading: Reading) -> _Parts:
    options, graph = reading.options, reading.options.graph
    if graph is None:
        return _from_tables(wanted, reading)
    if options.nodes is not None or options.edges is not None:
        raise GraphSSLError("Give either --data.graph, or --data.nodes with --data.edges, but not both.")
    if isinstance(graph, nx.Graph):
        return _from_network(from_networkx("the networkx graph", graph), reading)
    if not isinstance(graph, str | os.PathLike):
        return _from_arrays(read_pyg(graph, reading), reading)
    path = existing_file(graph)
    if path.suffix.lower() in (".npz", ".mat"):
        return _from_arrays(read_array_file(path, reading), reading)
    return _from_network(read_network(path, options), reading)


def _from_tables(wanted: list[str], reading: Reading) -> _Parts:
    options = reading.options
    tables = [_table(source, [options.id or "id", *wanted], "node", reading) for source in _several(options.nodes)]
    if not tables:
        raise GraphSSLError("--data.nodes is missing. Give --data.nodes with --data.edges, or --data.graph.")
    parts = _from_node_table(reduce(lambda left, right: joined(left, right, reading), tables), reading)
    if not tables[0].has_header and len(tables[0].columns) == 2:
        parts.label = "2"
    ends = [options.source or "source", options.target or "target"]
    parts.edges = [_table(source, ends, "edge", reading) for source in _several(options.edges)]
    return parts


def _from_network(network: Network, reading: Reading) -> _Parts:
    keys = node_names(network.keys, "id", reading.options.exact)
    reading.notes += network.nodes.notes
    parts = _from_node_table(network.nodes, reading)
    parts.keys, parts.edges = keys, [network.edges]
    return parts


def _from_arrays(arrays: Arrays, reading: Reading) -> _Parts:
    names = node_names(arrays.nodes, "id", reading.options.exact)
    return _Parts(arrays.nodes, "id", names, [arrays.edges], label=arrays.label, matrix=arrays.features)


def _from_node_table(table: Table, reading: Reading) -> _Parts:
    column = id_column(table, reading)
    names = node_names(table, column, reading.options.exact)
    if ignored := reading.columns(table, "ignore"):
        reading.notes.append(f"Ignored: {abridged(ignored)}")
        table = replace(table, columns={name: cells for name, cells in table.columns.items() if name not in ignored})
    return _Parts(table, column, names)


def _table(source: Any, wanted: list[str], kind: str, reading: Reading) -> Table:
    options, option = reading.options, "edges_header" if kind == "edge" else "header"
    header = options.header if getattr(options, option) is None else getattr(options, option)
    table = read_table(source, wanted, header, options.encoding, f"the {kind} table")
    reading.notes += table.notes
    if not table.has_header and len(table) > 1 and (word := _header_word(table)):
        raise table.error(0, f"{quoted(word)} looks like part of a header. Use --data.{option} true.")
    return table


def _header_word(table: Table) -> str | None:
    """A cell of the first row that stands out from its column as a column's name would."""
    columns = [table.text(name)[:1000] for name in table.columns]
    if any(cells[0] and number(cells[0]) is not None for cells in columns):
        return None
    for top, *rest in columns:
        is_above_numbers = any(rest) and all(number(cell) is not None for cell in rest)
        if top and top not in rest and (name_key(top) in HEADER_WORDS or is_above_numbers):
            return top
    return None


def _several(sources: Any) -> list[Any]:
    return list(sources) if isinstance(sources, list | tuple) else [] if sources is None else [sources]


def _name(options: FileOptions) -> str:
    location = _several(options.nodes)[0] if options.graph is None else options.graph
    if hasattr(type(location), "processed_dir"):  # A PyG Dataset, told without importing PyG.
        name = getattr(location, "name", None)
        return name if isinstance(name, str) else type(location).__name__
    if not isinstance(location, str | os.PathLike):
        return "graph"
    path = Path(location).expanduser().resolve()
    stem = Path(path.stem).stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.stem
    return (path.parent.name or "graph") if stem.lower() == "nodes" else stem
