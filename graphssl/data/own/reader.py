"""Assembling a `Source` from whichever form the user's graph has."""

import os
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from graphssl.data.encoding import READING, Encoder, abridged, feature_columns
from graphssl.data.graph import UNLABELLED, Source
from graphssl.data.node_table import Attributes, NodeTable, take_rows
from graphssl.data.options import COMPRESSED_SUFFIXES, FileOptions
from graphssl.data.own.arrays import read_array_file, read_pyg
from graphssl.data.own.attributes import new_attributes, training_attributes
from graphssl.data.own.edges import merged, table_edges
from graphssl.data.own.given_splits import given_splits, mask_columns
from graphssl.data.own.inputs import existing_file
from graphssl.data.own.labels import label_column, node_labels
from graphssl.data.own.networks import from_networkx, read_network
from graphssl.data.own.nodes import id_column, joined, node_names, refuse_totals_row
from graphssl.data.own.numbers import number
from graphssl.data.own.reading import Parts, Reading
from graphssl.data.own.table import InputTable, chained, name_key, quoted
from graphssl.data.own.table_files import read_table
from graphssl.errors import GraphSSLError

HEADER_WORDS = {"id", "node", "node id", "name", "label", "class", "source", "target", "from", "to", "weight"}


def read_own(options: FileOptions) -> Source:
    """Read a graph to train on."""
    reading = Reading(options)
    parts = _read_parts([options.label or "label"], reading)
    table = parts.nodes
    ids, names = _identify(table, reading)
    label = label_column(table, options.label or parts.label)
    reading.notes[:0] = [f"Node ids: column '{ids}'", f"Labels: column '{label}'"]
    labels, class_names = node_labels(table, label, reading)
    splits, split_columns = given_splits(table, labels, reading)
    attributes: Attributes = parts.matrix
    if attributes is None:
        attributes = training_attributes(table, {ids, label, *split_columns}, reading)
    source = _source(parts, names, attributes, reading)
    source.labels[: len(labels)], source.class_names, source.splits = labels, class_names, splits
    refuse_totals_row(table, names[-1], labels[-1], source.edges)
    if isinstance(source.attributes, NodeTable):
        source.attributes.reading["settled"] = reading.settled
    return source


def read_new(options: FileOptions, encoder: Encoder) -> Source:
    """Read nodes for a finished run to classify. They need no labels and no edges."""
    reading = Reading(options, training=False, settled=dict(encoder.get(READING, {}).get("settled", {})))
    if encoder["kind"] == "table" and READING not in encoder:
        reading = replace(reading, options=replace(options, exact=True), is_format_1=True)
    numeric, strings = feature_columns(encoder)
    parts = _read_parts(numeric + strings, reading)
    table = parts.nodes
    attributes: Attributes = parts.matrix
    ids, names = _identify(table, reading)
    if attributes is None:
        keys = [ids, options.label or parts.label, options.split_column or "split", *mask_columns(table)]
        found = {column for key in keys if key and (column := table.find(key))}
        attributes = new_attributes(table, found, encoder, reading)
    return _source(parts, names, attributes, reading)


def _identify(table: InputTable, reading: Reading) -> tuple[str, np.ndarray]:
    """The column of ids, and the nodes' names. The columns that the user ignores are removed."""
    column = id_column(table, reading)
    names = node_names(table, column, reading.options.exact)
    if table.form != "arrays" and (ignored := reading.columns(table, "ignore")):
        reading.notes.append(f"Ignored: {abridged(ignored)}")
        table.columns = {name: cells for name, cells in table.columns.items() if name not in ignored}
    return column, names


def _source(parts: Parts, names: np.ndarray, attributes: Attributes, reading: Reading) -> Source:
    """The graph with no labels yet. Nodes that only the edges name follow those of the table."""
    keys = names if parts.keys is None else node_names(parts.keys, "id", reading.options.exact)
    lists, added = [], names[:0]
    for edges in parts.edges:
        if isinstance(edges, InputTable):
            edges, strangers = table_edges(edges, parts.nodes, chained([keys, added]), reading)
            added = chained([added, strangers])
        lists.append(edges)
    names = chained([names, added])
    if len(added):
        attributes = take_rows(attributes, np.r_[: len(names) - len(added), np.full(len(added), -1)])
    graph, labels = merged(lists, len(names), reading), np.full(len(names), UNLABELLED)
    name, notes = _name(reading.options), list(dict.fromkeys(reading.notes + parts.nodes.notes))
    return Source(name, names, graph, attributes, labels, [], notes=notes, has_edge_table=bool(lists))


def _read_parts(wanted: list[str], reading: Reading) -> Parts:
    options, graph = reading.options, reading.options.graph
    if graph is None:
        return _read_tables(wanted, reading)
    if options.nodes is not None or options.edges is not None:
        raise GraphSSLError("Give either --data.graph, or --data.nodes with --data.edges, but not both.")
    if isinstance(graph, nx.Graph):
        return from_networkx("the networkx graph", graph)
    if not isinstance(graph, str | os.PathLike):
        return read_pyg(graph, reading)
    path = existing_file(graph)
    return read_array_file(path, reading) if path.suffix.lower() in (".npz", ".mat") else read_network(path, options)


def _read_tables(wanted: list[str], reading: Reading) -> Parts:
    options = reading.options
    tables = [_table(source, [options.id or "id", *wanted], "node", reading) for source in _several(options.nodes)]
    if not tables:
        raise GraphSSLError("--data.nodes is missing. Give --data.nodes with --data.edges, or --data.graph.")
    nodes = reduce(lambda left, right: joined(left, right, reading), tables)
    ends = [options.source or "source", options.target or "target"]
    label = "2" if not nodes.has_header and len(tables[0].columns) == 2 else "label"
    return Parts(nodes, [_table(source, ends, "edge", reading) for source in _several(options.edges)], label=label)


def _table(source: Any, wanted: list[str], kind: str, reading: Reading) -> InputTable:
    options, option = reading.options, "edges_header" if kind == "edge" else "header"
    header = options.header if getattr(options, option) is None else getattr(options, option)
    table = read_table(source, wanted, header, options.encoding, f"the {kind} table")
    reading.notes += table.notes
    if not table.has_header and len(table) > 1 and (word := _header_word(table)):
        raise table.error(0, f"{quoted(word)} looks like part of a header. Use --data.{option} true.")
    return table


def _header_word(table: InputTable) -> str | None:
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
