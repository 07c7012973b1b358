"""Graphs whose nodes carry named attributes, as two tables: GraphML, GEXF, GML, node-link JSON and networkx."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from graphssl.data.file_options import GRAPH_SUFFIXES, FileOptions, format_suffix
from graphssl.data.own.conversions import refuse_other_formats
from graphssl.data.own.formats.graph_xml import CHANGING, Fields, read_xml
from graphssl.data.own.inputs import parsing, read_bytes, read_text
from graphssl.data.own.reading import Parts, Reading
from graphssl.data.own.table import InputTable, first, from_records, texts
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import abridged, name_key

# networkx reads igraph's 1e-05 as 1, and refuses its NaN and Inf. Strings are matched to be left alone.
_GML_WHOLE_MANTISSA = re.compile(r'"[^"]*"|(?<=\s)([+-]?\d+)(?=[eE][+-]?\d)')
_GML_NOT_FINITE = re.compile(r'"[^"]*"|(?<=\s)([+-]?[Ii]nf|NaN|nan)\b')


def read_network(path: Path, reading: Reading) -> Parts:
    options = reading.options
    refuse_other_formats(path)
    suffix = format_suffix(path)
    if suffix not in (*GRAPH_SUFFIXES, ".xml"):
        raise GraphSSLError(
            f"{path} is none of {', '.join(GRAPH_SUFFIXES)}. Give tables as --data.nodes and --data.edges."
        )
    with parsing(path, "a graph"):
        if suffix == ".json":
            return _read_node_link(str(path), json.loads(read_text(path, options.encoding)), reading)
        data = read_bytes(path)
        if suffix == ".gml" and not data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
            return from_networkx(str(path), _read_gml(read_text(path, options.encoding), options))
        nodes, edges, unused, directed = read_xml(read_text(path, options.encoding) if options.encoding else data)
        parts = _parts(str(path), nodes, edge_table(str(path), edges), unused, directed)
        _refuse_changing_attributes(parts.nodes[0], reading)
        return parts


def _refuse_changing_attributes(nodes: InputTable, reading: Reading) -> None:
    """A node has one row, and any one of its values may be from after its label."""
    ignored = reading.columns(nodes, "ignore")
    for name in list(nodes.columns):
        if name in ignored or not (is_changing := nodes.columns[name] == CHANGING).any():
            continue
        if not reading.training:
            del nodes.columns[name]
            continue
        remedy = "Export the nodes as a table with a row for each date, and name the dates with --data.time."
        if name != nodes.find(reading.options.label or "label"):
            remedy += f" Or use {reading.adding('ignore', name)} to leave it out."
        raise nodes.error(first(is_changing), f"the attribute '{name}' changes with time. {remedy}")


def from_networkx(origin: str, graph: nx.Graph) -> Parts:
    node_default, edge_default = (graph.graph.get(f"{kind}_default") for kind in ("node", "edge"))
    edge_default = edge_default if isinstance(edge_default, dict) else {}  # GEXF's says "directed" or "undirected".
    nodes = [(node, (node_default or {}) | attributes) for node, attributes in graph.nodes(data=True)]
    edges = [(source, target, edge_default | attributes) for source, target, attributes in graph.edges(data=True)]
    return _parts(origin, nodes, edge_table(origin, edges), list(map(str, graph.graph)), graph.is_directed())


def edge_table(origin: str, edges: Collection[tuple[Any, Any, Fields]]) -> InputTable:
    ends = {"source": _keys([edge[0] for edge in edges]), "target": _keys([edge[1] for edge in edges])}
    places = [f"{source} to {target}" for source, target in zip(*ends.values(), strict=True)]
    table = from_records(origin, [edge[2] for edge in edges], "edge", places)
    attributes = {f"{name} (attribute)" if name in ends else name: cells for name, cells in table.columns.items()}
    table.columns = ends | attributes
    return table


def _read_gml(text: str, options: FileOptions) -> nx.Graph:
    text = _GML_WHOLE_MANTISSA.sub(lambda match: f"{match[1]}.0" if match[1] else match[0], text)
    text = _GML_NOT_FINITE.sub(lambda match: match[0].upper() if match[1] else match[0], text)
    # networkx refuses a repeated edge unless the file declares a multigraph, which few do.
    graph = nx.parse_gml(re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1), label=None)
    # GML numbers its nodes and keeps their names in `label`, unless the user has another use for that.
    label_is_free = options.id is None and name_key(options.label or "label") != "label"
    if label_is_free and _are_names(texts(name for _, name in graph.nodes(data="label"))):
        for attributes in graph.nodes.values():
            attributes["id"] = attributes.pop("label")
    return graph


def _read_node_link(origin: str, whole: Any, reading: Reading) -> Parts:
    options = reading.options
    graph = whole.get("elements", whole) if isinstance(whole, dict) else whole  # Cytoscape's.
    lists = [name for name in ("links", "edges") if isinstance(graph, dict) and "nodes" in graph and name in graph]
    if not lists:
        raise GraphSSLError(
            f"{origin} is not node-link JSON, an object with 'nodes' and 'links' or 'edges'. "
            "Give lists of records as --data.nodes and --data.edges."
        )
    nodes, edges = graph["nodes"], [edge for name in lists for edge in graph[name]]
    if reading.stored.rules.unwraps_json:
        nodes, edges = [_unwrapped(node, is_node=True) for node in nodes], list(map(_unwrapped, edges))
    has_ids = any("id" in node for node in nodes)
    if not has_ids and all(isinstance(edge.get("source"), int) for edge in edges):
        keys = list(range(len(nodes)))  # D3 refers to such nodes by their position.
    else:
        key = "id" if has_ids else from_records(origin, nodes, "node").require(options.id or "id", "--data.id")
        keys = [node.get(key) for node in nodes]
    table = from_records(origin, edges, "record") if edges else edge_table(origin, [])
    own = whole["graph"] if isinstance(whole.get("graph"), dict) else {}
    settings = whole["options"] if isinstance(whole.get("options"), dict) else {}
    directed = whole.get("directed", {"directed": True, "undirected": False}.get(settings.get("type", "")))
    return _parts(
        origin, list(zip(keys, nodes, strict=True)), table, list(own), directed if isinstance(directed, bool) else None
    )


def _unwrapped(record: Fields, is_node: bool = False) -> Fields:
    """Cytoscape keeps all that is no drawing under "data", and graphology all but the key under "attributes"."""
    if isinstance(data := record.get("data"), dict) and not {"id", "key", "source"} & record.keys():
        return data
    ends = {"id": "key"} if is_node else {"source": "source", "target": "target"}
    if set(ends.values()) <= record.keys() <= {"key", "attributes", "source", "target", "undirected"}:
        return record.get("attributes", {}) | {name: record[key] for name, key in ends.items()}
    return record


def _parts(
    origin: str, nodes: list[tuple[Any, Fields]], edges: InputTable, unused: list[str], directed: bool | None
) -> Parts:
    """Edges refer to the nodes' keys. The nodes are named by their attribute `id`, or else by those keys."""
    keys = _keys([key for key, _ in nodes])
    table = from_records(origin, [attributes for _, attributes in nodes], "node", keys.tolist())
    table.form, table.keys = "graph", keys
    if unused := [name for name in unused if name not in ("name", "mode", "node_default", "edge_default")]:
        table.notes.append(f"Attributes of the graph not used: {abridged(unused)}")
    if (declared := table.find("id")) and not _are_names(table.text(declared)):
        del table.columns[declared]
        table.notes.append(f"Left out, as it cannot name every node: {declared}")
    if not table.find("id"):
        table.columns["id"] = keys
    return Parts([table], [edges], directed=directed)


def _keys(keys: list[Any]) -> np.ndarray:
    with suppress(OverflowError):
        if pd.api.types.infer_dtype(keys, skipna=False) == "integer":
            return np.array(keys, np.int64)
    return texts(keys)


def _are_names(cells: np.ndarray) -> bool:
    return len(set(cells) - {""}) == len(cells)
