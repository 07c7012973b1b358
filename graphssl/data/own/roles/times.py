"""The columns that say when a row's prediction is made, and when an edge arose."""

import re

import numpy as np
import pandas as pd

from graphssl.data.own.cells.dates import as_dates, holds_dates
from graphssl.data.own.cells.numbers import as_numbers, holds_numbers, number
from graphssl.data.own.cells.spelling import spaced
from graphssl.data.own.reading import Reading
from graphssl.data.own.roles.ends import named_ends
from graphssl.data.own.table import InputTable, first, quoted
from graphssl.utils.errors import GraphSSLError

TWO_NAMES = "--data.time, or both as --data.time NODE_COLUMN,EDGE_COLUMN"
_CLOCK = re.compile(r"-?\d+(:|\s?[ap]m| days?)", re.IGNORECASE)
# By the column's name: days written as one number or seconds since 1970, years, and the steps of a log.
_NUMBERS_AS_DATES = {
    "time|date|^ts$|_at$": (19000101, np.inf),
    "year": (1800, 2200),
    "^time[ _]?(stamp|step)$": (0, np.inf),
}


def times_of(table: InputTable, column: str, reading: Reading) -> np.ndarray:
    """Dates as seconds, or plain numbers as they are."""
    are_numbers, remedy = holds_numbers(table.columns[column]), "Correct it, or name another column with --data.time."
    times = (as_numbers if are_numbers else as_dates)(table, [column], reading, remedy)[column].ravel()
    if len(times) != len(table):
        raise GraphSSLError(f"{table.origin}: column '{column}' holds lists. Give each {table.unit} one time.")
    if (blank := np.isnan(times)).any():
        raise table.error(
            first(blank), f"the time in column '{column}' is missing. Fill it in, or delete the {table.unit}."
        )
    unit = "numbers" if are_numbers else "dates"
    if len(times) and reading.settled.setdefault("time", unit) != unit:
        raise GraphSSLError(
            f"{table.origin}: column '{column}' holds {unit}, but the other times are {reading.settled['time']}. "
            "Write them alike."
        )
    return times


def edge_time_column(table: InputTable, reading: Reading) -> str | None:
    """That which --data.time names, or else the table's only column of dates. A table with neither always holds."""
    if named := next(filter(None, map(table.find, reversed(reading.time_names))), None):
        return named
    ends = named_ends(table, reading) or ()
    dated = [column for column in table.columns if column not in ends and _a_date(table, column)]
    if len(dated) > 1:
        raise GraphSSLError(
            f"{table.origin}: which of the columns {' and '.join(map(quoted, dated))} says when an edge arose? "
            f"Add it to the option, as in --data.time '{','.join([*reading.time_names, dated[0]])}'."
        )
    return next(iter(dated), None)


def refuse_dated_edges(table: InputTable, reading: Reading) -> None:
    """Only the user knows whether the labels lie in the edges' future."""
    for column in table.columns:
        if (date := _a_date(table, column)) and column not in (named_ends(table, reading) or ()):
            raise GraphSSLError(
                f"{table.origin}: column '{column}' holds dates, such as {quoted(date)}, and later edges can "
                f"give earlier labels away. To forecast, give each node row its date and use --data.time '{column}' "
                "with --data.horizon. If the labels do not lie in the future, use --data.time none."
            )


def _a_date(table: InputTable, column: str) -> str | None:
    """One of the column's values, if they are dates or time stamps, and not mere times of day or durations."""
    cells = spaced(table.columns[column])
    if cells.ndim > 1 or not len(cells := cells[pd.notna(cells) & (cells != "")]):
        return None
    example = str(cells[0])
    if holds_dates(cells) and not _CLOCK.match(example):
        return example
    for name, (least, most) in _NUMBERS_AS_DATES.items():
        if re.search(name, column, re.IGNORECASE) and all(least <= (number(str(cell)) or 0) <= most for cell in cells):
            return example
    return None
