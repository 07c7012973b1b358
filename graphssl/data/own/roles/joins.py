"""Several node tables made into one: joined by id, or put end to end."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from graphssl.data.own.cells.spelling import gist, positions
from graphssl.data.own.reading import Reading
from graphssl.data.own.roles.clocks import latest_times, new_row_times
from graphssl.data.own.roles.ids import NodeRows
from graphssl.data.own.table import InputTable, chained, quoted
from graphssl.data.time.log import ALWAYS
from graphssl.data.time.stream import Stream
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import counted, name_key

MOSTLY = 0.9


def all_joined(tables: list[NodeRows], label: str, reading: Reading) -> NodeRows:
    """One table of all the columns. In a forecast, the tables that only describe nodes also follow it as records."""
    if not (any(part.time for part in tables) and reading.stored.rules.joins_earlier_rows):
        return reduce(lambda first, second: joined(first, second, reading), tables)
    has_rows = (
        any(part.find(label) for part in tables) if reading.training else tables[0].kind in reading.labelled_kinds
    )
    whole, *others = sorted(
        tables, key=lambda part: (not part.time, not part.find(label), _only_describes(part, reading))
    )
    records = [part for part in others if not part.find(label) and not _has_rows_of(whole, part, reading)]
    for part in others:
        if not any(part is record for record in records):
            whole = joined(whole, part, reading)
    if not has_rows:
        whole = _on_the_rows_clock(whole, reading)
    records = [_on_the_rows_clock(part, reading) for part in records]
    for part in records:
        whole = joined(whole, _as_of(part, whole, reading) if part.time else part, reading)
    if has_rows and reading.clock and not reading.training:
        whole = replace(whole, times=new_row_times(whole, reading))
    return reduce(_with_records, records, whole)


def _on_the_rows_clock(part: NodeRows, reading: Reading) -> NodeRows:
    if part.times is None:
        return part
    return replace(part, times=latest_times(part.table, str(part.time), part.times, reading))


def _own_columns(part: NodeRows) -> set[str]:
    return {name_key(name) for name in part.table.columns if name not in (part.id, part.time)}


def _only_describes(part: NodeRows, reading: Reading) -> bool:
    """Whether it has columns, and the run took them all from tables with dates of their own."""
    columns = _own_columns(part)
    return bool(columns) and columns <= set(reading.stored.record_columns)


def _has_rows_of(whole: NodeRows, part: NodeRows, reading: Reading) -> bool:
    """Whether a dated table holds more of the rows to predict, or more of their columns at the same dates."""
    if not part.time or _own_columns(part) <= _own_columns(whole):
        return bool(part.time)
    if not reading.training:
        return not _own_columns(part) & set(reading.stored.record_columns)
    return bool(np.mean(_same_rows(whole, part, reading) >= 0) >= MOSTLY)


def _same_rows(first: NodeRows, second: NodeRows, reading: Reading) -> np.ndarray:
    """For each row of the first table, the second's with its id and, if both have them, its time. Otherwise -1."""
    rows = positions(second.ids, first.names, reading.options.exact)
    if not (first.time and second.time):
        return rows
    keys = pd.MultiIndex.from_arrays([pd.factorize(second.names)[0], second.times])
    return keys.get_indexer(pd.MultiIndex.from_arrays([rows, first.times]))


def _as_of(part: NodeRows, whole: NodeRows, reading: Reading) -> NodeRows:
    """The table's latest values for each row of `whole`, up to and including that row's time."""
    assert part.times is not None and whole.times is not None
    stream, nodes = (
        Stream(pd.factorize(part.names)[0], part.times),
        positions(part.ids, whole.names, reading.options.exact),
    )
    rows = stream.before(nodes, np.nextafter(whole.times, np.inf)).take(stream.closing_events, -1)
    rows[nodes < 0] = -1
    if reading.training and (rows < 0).all():
        raise GraphSSLError(
            f"No row of {whole.table.origin} has an earlier row with its id in {part.table.origin}. Check the dates "
            "of both, or name the column of ids with --data.id."
        )
    reading.record_columns += sorted(_own_columns(part))
    reading.notes.append(f"Each row has the latest values of {part.table.origin} up to its own date")
    columns = {name: _placed(part.table, name, rows) for name in part.table.columns}
    table = replace(part.table, columns=columns, places=whole.names, unit="node")
    return replace(part, table=table, names=whole.names, times=whole.times)


def _with_records(whole: NodeRows, part: NodeRows) -> NodeRows:
    """The rows of `part` follow, as what any row may know of these nodes when they are its partners."""
    assert whole.times is not None
    rows, names = np.r_[: len(whole.table), np.full(len(part.table), -1)], chained([whole.names, part.names])
    columns = {}
    for name, cells in whole.table.columns.items():
        given = part.table.find(name) if name not in (whole.id, whole.time) and part.table.has_header else None
        columns[name] = chained([cells, part.table.columns[given]]) if given else _placed(whole.table, name, rows)
    columns[whole.id] = names
    columns[str(whole.time)] = whole.table.columns[str(whole.time)][rows]  # Only the rows' own are ever shown.
    times = np.r_[whole.times, np.full(len(part.table), ALWAYS) if part.times is None else part.times]
    table = replace(whole.table, columns=columns, places=names)
    return replace(whole, table=table, names=names, times=times, num_records=whole.num_records + len(part.table))


def joined(first: NodeRows, second: NodeRows, reading: Reading) -> NodeRows:
    """Every row and column of either table. Where both give a value, they must agree.

    A table with no times gives its columns to all of a node's rows in a table with times.
    """
    if second.time and not first.time:
        first, second = second, first
    left, right = first.table, second.table
    rows = _same_rows(first, second, reading)
    unmatched = np.setdiff1d(np.arange(len(right)), rows)
    new = unmatched if bool(first.time) == bool(second.time) else unmatched[:0]
    others = [name for name in right.columns if name not in (second.id, second.time)]
    if len(unmatched) == len(right) and not (right.has_header and any(map(left.find, others))):
        raise GraphSSLError(
            f"{left.origin} and {right.origin} share no id. Name the column of ids with --data.id, or use "
            "--data.kinds true if they hold different kinds of node."
        )
    rows, names = np.r_[rows, new], chained([first.names, second.names[new]])
    separator = ";" if ";" in (left.separator, right.separator) else left.separator
    table = InputTable(f"{left.origin} with {right.origin}", {}, names, "node", "records", separator, left.has_header)
    table.columns = {name: _placed(left, name, np.r_[: len(left), np.full(len(new), -1)]) for name in left.columns}
    table.columns[first.id], times = names, first.times
    if first.time and second.time and len(new):
        table.columns[first.time] = chained([left.columns[first.time], right.columns[second.time][new]])
        times = np.r_[first.times, np.asarray(second.times)[new]]
    table.types = right.types | left.types
    for name in others:
        cells = _placed(right, name, rows)
        # Columns with no name of their own are numbered on from one table to the next.
        if not right.has_header or name.startswith("unnamed_"):
            prefix = "unnamed_" if right.has_header else ""
            table.columns[f"{prefix}{len(table.columns) + 1}"] = cells
        elif twin := left.find(name):
            table.columns[other := f"{name} in {right.origin}"] = cells
            _combine(table, twin, other, first.id)
        else:
            table.columns[name] = cells
    gaps = f"it adds {counted(len(new), 'node')}, and lacks {np.count_nonzero(rows < 0):,}"
    reading.notes.append(f"Joined {right.origin} by id: {gaps}")
    return replace(first, table=table, names=names, times=times)


def stacked(parts: list[NodeRows], columns: list[str]) -> InputTable:
    """These columns of all the tables, end to end. A lone table stays whole."""
    if len(parts) == 1:
        return parts[0].table
    tables = [part.table for part in parts]
    whole = InputTable(
        " and ".join(table.origin for table in tables), {}, chained([part.names for part in parts]), "node"
    )
    for name in columns:
        found = [table.find(name) for table in tables]
        pieces = [t.columns[c] if c else np.full(len(t), "", object) for t, c in zip(tables, found, strict=True)]
        if len({piece.shape[1:] for piece in pieces}) > 1:
            raise GraphSSLError(f"{whole.origin} differ in the shape of '{name}'. Make them alike.")
        whole.columns[name] = chained(pieces)
    whole.types = {name: held for table in tables for name, held in table.types.items()}
    return whole


def _placed(table: InputTable, name: str, rows: np.ndarray) -> np.ndarray:
    """These rows of the column. Row -1 is blank."""
    cells = table.columns[name]
    if rows.min() >= 0:
        return cells[rows]
    if cells.dtype.kind in "biu":  # A float would round a long id.
        cells = cells.astype(float) if cells.dtype != bool and (np.abs(cells) < 2**53).all() else table.text(name)
    return pd.api.extensions.take(cells, rows, allow_fill=True, fill_value="" if cells.dtype == object else None)


def _combine(table: InputTable, name: str, other: str, id_column: str) -> None:
    """Fill the blanks of one column from another, which is removed."""
    cells, others = table.text(name), table.text(other)
    for row in np.flatnonzero((cells != others) & (cells != "") & (others != "")).tolist():
        if gist(cells[row]) != gist(others[row]):
            problem = f"'{name}' is {quoted(cells[row])}, but {other} is {quoted(others[row])}"
            remedy = "Correct one, rename a column, or use --data.kinds true if these are two kinds of node."
            raise table.error(row, f"{problem}, where the tables are joined by '{id_column}'. {remedy}")
    own, given = table.columns[name], table.columns.pop(other)
    if own.ndim == given.ndim == 1 and own.dtype.kind in "iuf" and given.dtype.kind in "iuf":
        cells, others = own, given
    table.columns[name] = np.where(pd.isna(cells) | (cells == ""), others, cells)
