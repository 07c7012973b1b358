"""From edge tables to an adjacency matrix, with notes on what was merged or dropped."""

import re

import numpy as np
import pandas as pd

from graphssl.data.edges import Edges
from graphssl.data.encoding import abridged
from graphssl.data.own.conversions import matrix_as_edges
from graphssl.data.own.numbers import as_numbers, number
from graphssl.data.own.reading import Reading
from graphssl.data.own.spelling import gist, id_key, id_keys, positions
from graphssl.data.own.table import InputTable, as_text, chained, counted, first, quoted
from graphssl.errors import GraphSSLError

USUAL_ENDS = [("source", "target"), ("from", "to"), ("src", "dst"), (":start_id", ":end_id")]


def table_edges(table: InputTable, nodes: InputTable, ids: np.ndarray, reading: Reading) -> tuple[Edges, np.ndarray]:
    """The edges between the nodes that `ids` names, and the ids of any nodes that they add."""
    options, notes = reading.options, reading.notes
    source, target = _end_columns(table, ids, reading)
    weights = _weights(table, [source, target], reading)
    columns = [table.ids(source), table.ids(target)]
    sources, targets = (positions(ids, column, exact=True) for column in columns)
    if min(sources.min(initial=0), targets.min(initial=0)) >= 0:
        return Edges(0, sources, targets, weights), ids[:0]
    ends = chained(columns).reshape(2, -1).T.ravel()
    if ends.dtype == object and (blank := ends == "").any():
        raise table.error(first(blank) // 2, "the edge lacks one of its ends. Fill it in, or delete it.")
    indices = np.column_stack([sources, targets]).ravel()
    if not options.exact and (inexact := indices < 0).any():
        indices[inexact] = positions(ids, ends[inexact])
        if (matched := inexact & (indices >= 0)).any():
            pair = f"{quoted(ends[first(matched)])} as {quoted(ids[indices[first(matched)]])}"
            notes.append(f"Merged spellings of ids in the edges (--data.exact true keeps them apart), such as {pair}")
    if not (unknown := indices < 0).any():
        return Edges(0, indices[::2], indices[1::2], weights), ids[:0]

    codes, strangers = pd.factorize(ends[unknown] if options.exact else id_keys(ends[unknown]))
    keep = ~(unknown[::2] | unknown[1::2])
    # Neither remedy may part the table's nodes from the graph.
    reached = np.count_nonzero(np.bincount(indices[~unknown]))
    is_safe = {"drop": keep.mean() >= 0.5, "add": reached > min(len(ids), len(strangers)) / 4}
    if not is_safe.get(options.unknown_nodes):
        remedy = _other_spelling(nodes, *map(as_text, (ids, ends, strangers)))
        offers = "".join(f", or use --data.unknown_nodes {way}" for way, safe in is_safe.items() if safe)
        if len(table.columns) > 2 and not keep.any():
            offers = f", or name the two ends with --data.source and --data.target{offers}"
        refusal = f", too many to {options.unknown_nodes}" * (options.unknown_nodes in is_safe)
        raise table.error(
            first(unknown) // 2,
            f"unknown node {quoted(ends[first(unknown)])}. Unknown nodes are in "
            f"{(~keep).sum():,} of the {counted(len(keep), 'edge')}{refusal}. {remedy or f'Correct the ids{offers}.'}",
        )
    if options.unknown_nodes == "add":
        indices[unknown] = len(ids) + codes
        notes.append(f"Added {counted(len(strangers), 'node')} that only edges name: {abridged(as_text(strangers), 5)}")
        return Edges(0, indices[::2], indices[1::2], weights), strangers
    notes.append(f"Dropped {counted(int((~keep).sum()), 'edge')} to unknown nodes: {abridged(as_text(strangers), 5)}")
    return Edges(0, indices[::2], indices[1::2], weights)[keep], ids[:0]


def _other_spelling(nodes: InputTable, ids: np.ndarray, ends: np.ndarray, strangers: np.ndarray) -> str | None:
    """The remedy, if the edges seem to mean the table's nodes but call them something else."""
    named = set(map(id_key, set(ends)))
    for column in nodes.columns:
        if len(named - set(map(id_key, nodes.text(column)))) < len(strangers) / 2:
            return f"The edges use the values of column '{column}': give --data.id '{column}'."
    by_gist = {gist(name): name for name in ids}
    if twin := by_gist.get(gist(strangers[0])):
        return f"There is a node {quoted(twin)}, but ids are exact. Write them alike."
    if len(items := re.findall(r"[^\s,;|\[\]']+", strangers[0])) > 1 and set(items) <= set(ids):
        return "It is a list of nodes. Write one pair per row."
    extremes = {"0", str(len(ids))}
    if set(strangers) < extremes and extremes - set(strangers) <= set(ids) - named:
        return "One table seems to count from 0, and the other from 1. Number them alike."
    return None


def _end_columns(table: InputTable, ids: np.ndarray, reading: Reading) -> tuple[str, str]:
    options = reading.options
    usual = next((ends for ends in USUAL_ENDS if all(map(table.find, ends))), None)
    if not usual and not (options.source and options.target):
        ids = as_text(ids)
        _refuse_other_layouts(table, ids)
        others = [name for name in table.columns if name != table.find(options.weight or "weight")]
        if len(others) == 3 and others[0] == "unnamed_1":  # The row numbers that pandas and R write.
            del others[0]
        if table.form == "grid" and table.has_header and options.edges_header is None:
            _refuse_edge_as_header(table, others[:2], ids)
        if len(others) == 2 or (len(others) > 2 and not table.has_header):
            usual = others[0], others[1]
    usual = usual or USUAL_ENDS[0]
    source = table.require(options.source or usual[0], "--data.source")
    target = table.require(options.target or usual[1], "--data.target")
    if source == target:
        raise GraphSSLError(f"--data.source and --data.target both name '{source}'. Name two columns.")
    reading.notes.append(f"Edge ends: columns '{source}' and '{target}'")
    return source, target


def _refuse_other_layouts(table: InputTable, ids: np.ndarray) -> None:
    """A matrix, or a row of neighbours per node, would be read as the edges between its first two columns."""
    width = len(table.columns)
    if width < 3 or not len(table) or table.find("weight"):
        return
    names, *columns = map(table.text, table.columns)
    extra_rows = len(table) + table.has_header - width
    is_square = abs(extra_rows) <= 1 and width > min(4, len(ids) - 1)
    is_binary = width > 4 and set(map(id_key, {*columns[0], *columns[1]})) <= {"0", "1"}
    if (is_square or is_binary) and all(number(cells[-1]) is not None for cells in columns):
        corner = next(iter(table.columns)) if table.has_header else names[0]
        raise matrix_as_edges(table, extra_rows, is_named=not corner or number(corner) is None)
    if width > 3 and len(set(names)) == len(table) and set(names).union(*columns) <= {"", *ids}:
        raise GraphSSLError(
            f"{table.origin} names nodes in all its {width:,} columns, but an edge table has a row per edge. "
            "Write one pair per row, or name the two ends with --data.source and --data.target."
        )


def _refuse_edge_as_header(table: InputTable, header: list[str], ids: np.ndarray) -> None:
    cells = set(ids).union(*map(table.text, header))
    if any(id_key(name) in cells or name.isdigit() for name in header):
        raise GraphSSLError(
            f"{table.origin}: the first row, {' to '.join(map(quoted, header))}, looks like an edge. Use "
            "--data.edges_header false, or --data.edges_header true if it is a header."
        )


def _weights(table: InputTable, ends: list[str], reading: Reading) -> np.ndarray | None:
    named, notes = reading.options.weight, reading.notes
    by_position = not table.has_header and len(table.columns) == 3 and "3" not in ends
    column = table.require(named, "--data.weight") if named else table.find("3" if by_position else "weight")
    if len(table.columns) > 2 + bool(column):
        table.refuse_repeats([*ends, column])
        unused = [name for name in table.columns if name not in {*ends, column}]
        notes.append(f"Edge columns not used: {abridged(unused)}")
    if column is None:
        notes.append("Edge weights: none, so each edge weighs 1")
        return None
    weights = as_numbers(table, [column], reading, "Correct it, or name another with --data.weight.")[column]
    if weights.size != len(table):
        raise GraphSSLError(f"{table.origin}: column '{column}' holds lists. Give each edge one weight.")
    if (negative := weights < 0).any():
        raise table.error(
            first(negative),
            f"negative weight {weights.flat[first(negative)]:g} in column '{column}'. "
            "A weight is the strength of a tie: make it positive, or delete the edge.",
        )
    blanks = int(np.isnan(weights).sum())
    notes.append(f"Edge weights: column '{column}'" + (f", with 1 for {counted(blanks, 'blank')}" * bool(blanks)))
    return np.nan_to_num(weights.ravel(), nan=1)


def merged(lists: list[Edges], num_nodes: int, reading: Reading) -> Edges:
    if not lists:
        return Edges.none(num_nodes)
    sources, targets = chained([part.sources for part in lists]), chained([part.targets for part in lists])
    weights = None
    if any(part.weights is not None for part in lists):
        weights = chained([np.ones(len(part)) if part.weights is None else part.weights for part in lists])
    is_summed = reading.options.repeated_edges == "sum"
    edges = Edges(num_nodes, sources, targets, weights, sums_repeats=is_summed)
    loops = int(np.count_nonzero(sources == targets))
    weightless = 0 if weights is None else len(edges) - loops - int(np.count_nonzero(edges.is_tie))
    if duplicates := len(edges) - loops - weightless - edges.pairs.upper.nnz:
        how = (
            "adding their weights" if is_summed else "keeping the largest weight (--data.repeated_edges sum adds them)"
        )
        reading.notes.append(f"Merged {counted(duplicates, 'duplicate or reciprocal edge')}, {how}")
    if loops:
        reading.notes.append(f"Dropped {counted(loops, 'self-loop')}")
    if weightless:
        reading.notes.append(f"Dropped {counted(weightless, 'edge')} of weight zero")
    return edges
