"""Assembling a `Source` from whichever form the user's graph has."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from graphssl.data.encoding import Encoder, abridged, feature_columns
from graphssl.data.graph import UNLABELLED, Matrix, Source
from graphssl.data.options import FileOptions
from graphssl.data.own.arrays import Arrays, read_npz, read_pyg
from graphssl.data.own.attributes import listed_columns, new_attributes, training_attributes
from graphssl.data.own.edges import NO_EDGES, Edges, merged, table_edges
from graphssl.data.own.inputs import existing_file
from graphssl.data.own.networks import network_edges, network_nodes, read_network
from graphssl.data.own.nodes import MASKS, given_splits, node_labels, node_names, refuse_totals_row
from graphssl.data.own.table import Table
from graphssl.data.own.table_files import read_table
from graphssl.errors import GraphSSLError


@dataclass
class _Parts:
    """What every form of input comes down to.

    Attributes:
        label: What the column of classes is called, unless the user names another.
        added: Nodes that only the edges name. They follow those of the table.
        matrix: The features, if they came as a matrix and not as columns.
    """

    nodes: Table
    id_column: str
    names: list[str]
    edges: Edges
    label: str = "label"
    added: list[str] = field(default_factory=list)
    matrix: Matrix | None = None


def read_own(options: FileOptions) -> Source:
    """Read a graph to train on."""
    edge_notes: list[str] = []
    parts = _read_parts(options, [options.label or "label"], True, edge_notes)
    table = parts.nodes
    label = table.require(options.label or parts.label, "--data.label")
    ignored = listed_columns(table, options.ignore, "--data.ignore")
    notes = [f"Node ids: column '{parts.id_column}'", f"Labels: column '{label}'"]
    labels, class_names = node_labels(table, label, notes)
    split_column = table.find("split")
    if options.split_column:
        split_column = table.require(options.split_column, "--data.split_column")
    keys = _key_columns(parts, options) | {label, *ignored}
    if ignored:
        notes.append(f"Ignored: {abridged(ignored)}")
        table.columns = {name: table.columns[name] for name in table.columns if name not in ignored}
    splits = given_splits(table, None if split_column in ignored else split_column, labels, notes)

    attributes = training_attributes(table, keys, options, notes) if parts.matrix is None else parts.matrix
    names = parts.names + parts.added
    adjacency = merged(parts.edges, len(names), edge_notes)
    refuse_totals_row(table, names, labels, adjacency)
    labels = np.pad(labels, (0, len(parts.added)), constant_values=UNLABELLED)
    attributes = _with_blank_rows(attributes, len(parts.added))
    source = Source(_name(options), names, adjacency, attributes, labels, class_names, splits, notes + edge_notes)
    source.has_edge_table = options.edges is not None or options.graph is not None
    return source


def read_new(options: FileOptions, encoder: Encoder) -> Source:
    """Read nodes for a finished run to classify. They need no labels and no edges."""
    notes: list[str] = []
    numeric, strings = feature_columns(encoder)
    parts = _read_parts(options, numeric + strings, False, notes)
    attributes = parts.matrix
    if attributes is None:
        attributes = new_attributes(parts.nodes, _key_columns(parts, options), encoder, options.decimal, notes)
    names = parts.names + parts.added
    adjacency = merged(parts.edges, len(names), notes)
    attributes = _with_blank_rows(attributes, len(parts.added))
    return Source(_name(options), names, adjacency, attributes, np.full(len(names), UNLABELLED), [], (), notes)


def _read_parts(options: FileOptions, wanted: list[str], training: bool, notes: list[str]) -> _Parts:
    graph = options.graph
    if graph is None:
        return _from_tables(options, wanted, training, notes)
    if options.nodes is not None or options.edges is not None:
        raise GraphSSLError("Give either --data.graph, or --data.nodes with --data.edges, but not both.")
    if isinstance(graph, nx.Graph):
        return _from_network("the networkx graph", graph, options, notes)
    if not isinstance(graph, str | os.PathLike):
        return _from_arrays(read_pyg(graph, options, training, notes), "y")
    path = existing_file(graph)
    if path.suffix.lower() == ".npz":
        return _from_arrays(read_npz(path, options, training, notes), "labels")
    return _from_network(str(path), read_network(path, options), options, notes)


def _from_tables(options: FileOptions, wanted: list[str], training: bool, notes: list[str]) -> _Parts:
    if options.nodes is None:
        raise GraphSSLError("--data.nodes is missing. Give --data.nodes with --data.edges, or --data.graph.")
    nodes = read_table(options.nodes, [options.id or "id", *wanted], options.header, "the node table")
    id_column = nodes.require(options.id or ("id" if nodes.has_header else "1"), "--data.id")
    parts = _Parts(nodes, id_column, node_names(nodes, id_column), NO_EDGES)
    if not nodes.has_header and len(nodes.columns) == 2:
        parts.label = "2"
    if options.edges is not None:
        header = options.header if options.edges_header is None else options.edges_header
        ends = [options.source or "source", options.target or "target"]
        edges = read_table(options.edges, ends, header, "the edge table")
        parts.edges, parts.added = table_edges(edges, parts.names, options, notes)
    return parts


def _from_network(origin: str, graph: nx.Graph, options: FileOptions, notes: list[str]) -> _Parts:
    nodes = network_nodes(origin, graph)
    id_column = nodes.require(options.id or "id", "--data.id")
    names = node_names(nodes, id_column)
    return _Parts(nodes, id_column, names, network_edges(origin, graph, options, notes))


def _from_arrays(arrays: Arrays, label: str) -> _Parts:
    return _Parts(arrays.nodes, "id", node_names(arrays.nodes, "id"), arrays.edges, label, [], arrays.features)


def _key_columns(parts: _Parts, options: FileOptions) -> set[str]:
    """The columns that are never features. `id` and `split` stay out even when others play their parts."""
    names = [parts.id_column, options.label or parts.label, options.split_column, "id", "split", *MASKS]
    return {column for name in names if name and (column := parts.nodes.find(name))}


def _with_blank_rows(attributes: pd.DataFrame | Matrix | None, count: int) -> pd.DataFrame | Matrix | None:
    if count == 0 or attributes is None:
        return attributes
    if isinstance(attributes, pd.DataFrame):
        return attributes.reindex(range(len(attributes) + count))
    return np.pad(attributes, [(0, count), (0, 0)], constant_values=np.nan)


def _name(options: FileOptions) -> str:
    location = options.nodes if options.graph is None else options.graph
    if not isinstance(location, str | os.PathLike):
        if not hasattr(type(location), "processed_dir"):
            return "graph"
        name = getattr(location, "name", None)  # Of a PyG Dataset.
        return name if isinstance(name, str) else type(location).__name__
    path = Path(location).expanduser().resolve()
    return (path.parent.name or "graph") if path.stem.lower() == "nodes" else path.stem
