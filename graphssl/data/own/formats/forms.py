"""Opening a user's graph, in whichever form it has, as node tables and edge tables."""

import os
from itertools import chain
from typing import Any

import networkx as nx

from graphssl.data.file_options import listed
from graphssl.data.own.cells.numbers import number
from graphssl.data.own.formats.arrays import read_arrays
from graphssl.data.own.formats.named_arrays import load_arrays
from graphssl.data.own.formats.networks import from_networkx, read_network
from graphssl.data.own.formats.pyg import read_pyg
from graphssl.data.own.formats.table_files import read_table
from graphssl.data.own.inputs import existing_file, name_of, parsing
from graphssl.data.own.reading import Parts, Reading
from graphssl.data.own.roles.ends import USUAL_ENDS, find_given_ends
from graphssl.data.own.table import InputTable, quoted
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import name_key

HEADER_WORDS = {"id", "node", "node id", "name", "label", "class", "source", "target", "from", "to", "weight"}


def read_parts(wanted: list[str], reading: Reading) -> Parts:
    parts = _opened(wanted, reading)
    find_given_ends([table for table in parts.edges if table.form != "arrays"], reading)
    return parts


def _opened(wanted: list[str], reading: Reading) -> Parts:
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
    if path.suffix.lower() not in (".npz", ".mat"):
        return read_network(path, reading)._replace(name=name_of(path))
    with parsing(path, "a graph of arrays"):
        return read_arrays(load_arrays(path), reading)._replace(name=name_of(path))


def _read_tables(wanted: list[str], reading: Reading) -> Parts:
    options = reading.options
    nodes = _tables(options.nodes, [options.id or "id", *listed(options.id), *wanted], "node", reading)
    if not nodes:
        raise GraphSSLError("--data.nodes is missing. Give --data.nodes with --data.edges, or --data.graph.")
    ends = [options.source or "source", options.target or "target", *listed(options.source), *listed(options.target)]
    edges = _tables(options.edges, ends, "edge", reading)
    label = "2" if not nodes[0].has_header and len(nodes[0].columns) == 2 else "label"
    return Parts(nodes, edges, label, name=nodes[0].name)


def _tables(given: Any, wanted: list[str], what: str, reading: Reading) -> list[InputTable]:
    sources = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    called = [f"{what} table {place + 1}" for place in range(len(sources))] if sources[1:] else [f"the {what} table"]
    return [_table(source, wanted, what, name, reading) for source, name in zip(sources, called, strict=False)]


def _table(source: Any, wanted: list[str], what: str, called: str, reading: Reading) -> InputTable:
    options, option = reading.options, "edges_header" if what == "edge" else "header"
    header = options.header if getattr(options, option) is None else getattr(options, option)
    aliases = list(chain(*USUAL_ENDS)) if what == "edge" else []
    table = read_table(source, wanted, header, options.encoding, called, aliases, options.separator)
    table.name = name_of(source)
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
