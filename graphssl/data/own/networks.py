"""Graphs whose nodes carry named attributes, as two tables: GraphML, GEXF, GML, node-link JSON and networkx."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from graphssl.data.encoding import abridged
from graphssl.data.options import GRAPH_SUFFIXES, FileOptions, format_suffix
from graphssl.data.own.conversions import refuse_other_formats
from graphssl.data.own.graph_xml import Record, read_xml
from graphssl.data.own.inputs import parsing, read_bytes, read_text
from graphssl.data.own.table import Table, cell_text, from_records, name_key
from graphssl.errors import GraphSSLError

# networkx reads igraph's 1e-05 as 1, and refuses its NaN and Inf. Strings are matched to be left alone.
_GML_WHOLE_MANTISSA = re.compile(r'"[^"]*"|(?<=\s)([+-]?\d+)(?=[eE][+-]?\d)')
_GML_NOT_FINITE = re.compile(r'"[^"]*"|(?<=\s)([+-]?[Ii]nf|NaN|nan)\b')


class Network(NamedTuple):
    """Edges refer to `keys`. The column `id` names the nodes: it is their attribute of that name, or else the keys."""

    nodes: Table
    keys: Table
    edges: Table


def read_network(path: Path, options: FileOptions) -> Network:
    refuse_other_formats(path)
    suffix = format_suffix(path)
    if suffix not in (*GRAPH_SUFFIXES, ".xml"):
        raise GraphSSLError(
            f"{path} is none of {', '.join(GRAPH_SUFFIXES)}. Give tables as --data.nodes and --data.edges."
        )
    with parsing(path, "a graph"):
        if suffix == ".json":
            return _read_node_link(str(path), json.loads(read_text(path, options.encoding)), options)
        data = read_bytes(path)
        if suffix == ".gml" and not data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
            return from_networkx(str(path), _read_gml(read_text(path, options.encoding), options))
        return _network(str(path), *read_xml(read_text(path, options.encoding) if options.encoding else data))


def from_networkx(origin: str, graph: nx.Graph) -> Network:
    node_default, edge_default = (graph.graph.get(f"{kind}_default") for kind in ("node", "edge"))
    edge_default = edge_default if isinstance(edge_default, dict) else {}  # GEXF's says "directed" or "undirected".
    nodes = [(node, (node_default or {}) | attributes) for node, attributes in graph.nodes(data=True)]
    edges = [(source, target, edge_default | attributes) for source, target, attributes in graph.edges(data=True)]
    unused = [str(name) for name in graph.graph if name not in ("name", "mode", "node_default", "edge_default")]
    return _network(origin, nodes, edges, [f"Attributes of the graph not used: {abridged(unused)}"] * bool(unused))


def _read_gml(text: str, options: FileOptions) -> nx.Graph:
    text = _GML_WHOLE_MANTISSA.sub(lambda match: f"{match[1]}.0" if match[1] else match[0], text)
    text = _GML_NOT_FINITE.sub(lambda match: match[0].upper() if match[1] else match[0], text)
    # networkx refuses a repeated edge unless the file declares a multigraph, which few do.
    graph = nx.parse_gml(re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1), label=None)
    # GML numbers its nodes and keeps their names in `label`, unless the user has another use for that.
    label_is_free = options.id is None and name_key(options.label or "label") != "label"
    if label_is_free and _are_names([cell_text(name) for _, name in graph.nodes(data="label")]):
        for attributes in graph.nodes.values():
            attributes["id"] = attributes.pop("label")
    return graph


def _read_node_link(origin: str, graph: Any, options: FileOptions) -> Network:
    lists = [name for name in ("links", "edges") if isinstance(graph, dict) and "nodes" in graph and name in graph]
    if not lists:
        raise GraphSSLError(
            f"{origin} is not node-link JSON, an object with 'nodes' and 'links' or 'edges'. "
            "Give lists of records as --data.nodes and --data.edges."
        )
    nodes, edges = graph["nodes"], [edge for name in lists for edge in graph[name]]
    keys = [node.get("id", node.get(options.id)) for node in nodes]
    if not any("id" in node for node in nodes) and all(isinstance(edge.get("source"), int) for edge in edges):
        keys = list(range(len(nodes)))  # D3 refers to such nodes by their position.
    network = _network(origin, list(zip(keys, nodes, strict=True)), [], [])
    return network._replace(edges=from_records(origin, edges, "record")) if edges else network


def _network(
    origin: str, nodes: list[tuple[Any, Record]], edges: list[tuple[Any, Any, Record]], notes: list[str]
) -> Network:
    keys = [cell_text(key) for key, _ in nodes]
    node_table = from_records(origin, [attributes for _, attributes in nodes], "node", keys)
    node_table.form, node_table.notes = "graph", notes
    if not (declared := node_table.find("id")) or not _are_names(node_table.text(declared)):
        if declared:
            del node_table.columns[declared]
            notes.append(f"Left out, as it cannot name every node: {declared}")
        node_table.columns["id"] = _cells(keys)
    sources, targets = (_cells(cell_text(edge[end]) for edge in edges) for end in (0, 1))
    places = [f"{source} to {target}" for source, target in zip(sources, targets, strict=True)]
    attributes = from_records(origin, [edge[2] for edge in edges], "edge", places).columns
    edge_table = Table(origin, {"source": sources, "target": targets}, places, "edge")
    edge_table.columns |= {
        name + " (attribute)" * (name in edge_table.columns): attributes[name] for name in attributes
    }
    return Network(node_table, Table(origin, {"id": _cells(keys)}, keys, "node"), edge_table)


def _are_names(cells: list[str] | np.ndarray) -> bool:
    return len(set(cells) - {""}) == len(cells)


def _cells(texts: Iterable[str]) -> np.ndarray:
    return np.array(list(texts), dtype=object)
