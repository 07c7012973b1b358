"""The ids of a node table, and several tables joined by them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from graphssl.data.edges import Edges
from graphssl.data.graph import UNLABELLED
from graphssl.data.own.reading import Reading
from graphssl.data.own.spelling import gist, id_keys, positions
from graphssl.data.own.table import InputTable, chained, counted, first, quoted
from graphssl.errors import GraphSSLError

TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def node_names(table: InputTable, column: str, exact: bool) -> np.ndarray:
    table.refuse_repeats(table.columns)
    if len(table) == 0:
        raise GraphSSLError(f"{table.origin} has no rows of data. Check that it is the right file.")
    names = table.ids(column)
    if names.dtype == object and (blank := names == "").any():
        raise table.error(first(blank), f"'{column}' is blank. Fill it in, or delete the {table.unit}.")
    keys = pd.Index(names if exact else id_keys(names), dtype=names.dtype)
    if not keys.is_unique:
        row = first(keys.duplicated())
        earlier = first(keys == keys[row])
        where = f", first used at {table.place(earlier)}" * (table.place(earlier) != table.place(row))
        remedy = f", or tell it from {quoted(names[earlier])} with --data.exact true" * bool(
            names[earlier] != names[row]
        )
        raise table.error(
            row, f"duplicate id {quoted(names[row])} in column '{column}'{where}. Rename or delete one{remedy}."
        )
    return names


def id_column(table: InputTable, reading: Reading) -> str:
    return table.require(reading.options.id or ("id" if table.has_header else "1"), "--data.id")


def joined(left: InputTable, right: InputTable, reading: Reading) -> InputTable:
    """Every node and column of either table. Where both give a value, they must agree."""
    exact = reading.options.exact
    left_id, right_id = id_column(left, reading), id_column(right, reading)
    names, right_names = node_names(left, left_id, exact), node_names(right, right_id, exact)
    rows = positions(names, right_names, exact).copy()
    is_new = rows < 0
    rows[is_new] = len(names) + np.arange(is_new.sum())
    names = chained([names, right_names[is_new]])

    separator = ";" if ";" in (left.separator, right.separator) else left.separator
    table = InputTable(f"{left.origin} with {right.origin}", {}, names, "node", "records", separator, left.has_header)
    table.columns = {name: _placed(left, name, np.arange(len(left)), len(names)) for name in left.columns}
    table.columns[left_id] = names
    table.categorical, table.typed = left.categorical | right.categorical, left.typed | right.typed
    table.truths = {name for part in (left, right) for name, cells in part.columns.items() if cells.dtype == bool}
    table.truths |= left.truths | right.truths
    others = [name for name in right.columns if name != right_id]
    if is_new.all() and not (right.has_header and any(map(left.find, others))):
        raise GraphSSLError(f"{left.origin} and {right.origin} share no id. Name the column of ids with --data.id.")
    for name in others:
        cells = _placed(right, name, rows, len(names))
        # Columns with no name of their own are numbered on from one table to the next.
        if not right.has_header or name.startswith("unnamed_"):
            table.columns[f"{'unnamed_' * right.has_header}{len(table.columns) + 1}"] = cells
        elif twin := left.find(name):
            table.columns[other := f"{name} in {right.origin}"] = cells
            _combine(table, twin, other)
        else:
            table.columns[name] = cells
    gaps = f"it adds {counted(int(is_new.sum()), 'node')}, and lacks {len(names) - len(right):,}"
    reading.notes.append(f"Joined {right.origin} by id: {gaps}")
    return table


def _placed(table: InputTable, name: str, rows: np.ndarray, size: int) -> np.ndarray:
    """The column spread over `size` rows, blank except in `rows`."""
    cells, taken = table.columns[name], np.full(size, -1)
    taken[rows] = np.arange(len(rows))
    if len(rows) == size:
        return cells[taken]
    if cells.dtype.kind == "b" or (cells.dtype.kind in "iu" and (np.abs(cells) >= 2**53).any()):
        cells = table.text(name)
    return pd.api.extensions.take(cells, taken, allow_fill=True, fill_value="" if cells.dtype == object else None)


def _combine(table: InputTable, name: str, other: str) -> None:
    """Fill the blanks of one column from another, which is removed."""
    cells, others = table.text(name), table.text(other)
    for row in np.flatnonzero((cells != others) & (cells != "") & (others != "")).tolist():
        if gist(cells[row]) != gist(others[row]):
            problem = f"'{name}' is {quoted(cells[row])}, but {other} is {quoted(others[row])}"
            raise table.error(row, f"{problem}. Correct one, or rename a column.")
    are_numbers = {table.columns[name].dtype.kind, table.columns[other].dtype.kind} <= {*"iuf"}
    is_blank = (cells == "").reshape(-1, *[1] * (table.columns[name].ndim - 1) * are_numbers)
    table.columns[name] = np.where(
        is_blank, *((table.columns[other], table.columns[name]) if are_numbers else (others, cells))
    )
    del table.columns[other]


def refuse_totals_row(table: InputTable, name: Any, label: int, edges: Edges) -> None:
    """A spreadsheet's closing row of sums would otherwise be one more node, and skew every column's scale."""
    last = len(table) - 1
    if TOTALS.fullmatch(str(name)) and label == UNLABELLED and last not in edges.sources and last not in edges.targets:
        raise table.error(last, f"{quoted(name)} looks like a row of totals. Delete it, or rename it.")
