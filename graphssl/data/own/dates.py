"""Reading dates and times as numbers: seconds since 1970, or since midnight."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphssl.data.own.reading import Cell, Column, Reading
from graphssl.data.own.spelling import MARKERS, MISSING
from graphssl.data.own.table import first

LAST_TWO_DIGIT_YEAR = 2039

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?"
_MONTH = r"""(jan(uary)? | feb(ruary)? | mar(ch)? | apr(il)? | may | june? | july? | aug(ust)? | sept?(ember)?
    | oct(ober)? | nov(ember)? | dec(ember)?) \.?"""
# pandas finds a date in nearly anything, such as "May" or "3-4", so a cell must first have one of these shapes.
_DAY_AND_MONTH = re.compile(
    rf"""{_WEEKDAY} (?! \d\.\d+\.\d\d\b | \d+\.\d\.\d\d\b )      # 1.2.10 is a version
    (?P<left>\d\d?) ([-/.])\ ? (?P<right>\d\d?) \2\ ? (?P<year>\d{{4}}|\d\d) \b(?![./-])""",
    re.IGNORECASE | re.VERBOSE,
)
_OTHER_DATE = re.compile(
    rf"""\d{{4}}([-/.])\d\d?\1\d\d?(?![\d.]) | \d{{8}}T\d{{4}}         # 2024-01-31, 20240131T0900
    | \d{{4}}[-/](0[1-9]|1[0-2])$ | \d\d?/\d{{4}}$                     # 2024-01, 1/2024
    | {_WEEKDAY} \d\d?(st|nd|rd|th|\.)?(\ of)?[ /-]? {_MONTH} ,?[ /-]?\d\d    # 31 January 2024, 31-Jan-24
    | {_WEEKDAY} {_MONTH} [ /-] (\d.*\b)? \d{{4}}\b                    # January 31, 2024""",
    re.IGNORECASE | re.VERBOSE,
)
_MONTH_OF_YEAR = re.compile(rf"{_MONTH} -\d\d$", re.IGNORECASE | re.VERBOSE)  # Excel's Jan-24
_TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?(\s?[ap]m)?$", re.IGNORECASE)
_DURATION = re.compile(r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d|(2[4-9]|[3-9]\d|\d{3,}):\d\d:\d\d")


def holds_dates(column: Column) -> bool:
    filled = {cell: rows for cell, rows in column.sample.items() if cell.lower() not in MARKERS}
    dates = {cell: rows for cell, rows in filled.items() if _looks_like_date(cell)}
    return 2 * sum(dates.values()) > sum(filled.values()) or 4 * len(dates) > 3 * len(filled)


def as_dates(columns: Sequence[Column], reading: Reading, remedy: str) -> dict[str, np.ndarray]:
    """The columns in seconds, with NaN where a value is missing. `remedy` ends the message about other text."""
    is_day_first = _date_order(columns, reading) == "day_first"
    dates = {}
    for column in columns:
        cells = pd.Series(column.cells, dtype=object)
        seconds = _seconds(cells, is_day_first)
        if (wrong := np.isnan(seconds) & ~cells.str.lower().isin(MISSING).to_numpy()).any():
            raise reading.misfit(Cell(column, first(wrong)), "a date or time", remedy)
        dates[column.name] = seconds[column.codes]
    return dates


def _looks_like_date(cell: str) -> bool:
    return any(shape.match(cell) for shape in (_OTHER_DATE, _DAY_AND_MONTH, _MONTH_OF_YEAR, _TIME, _DURATION))


def _date_order(columns: Sequence[Column], reading: Reading) -> str | None:
    proofs: dict[str, Cell] = {}
    doubt = None
    for column in columns:
        dates = {position: date for position, cell in enumerate(column.cells) if (date := _DAY_AND_MONTH.match(cell))}
        lefts, years = ({int(date[part]) for date in dates.values()} for part in ("left", "year"))
        # Days vary more than years, so 24-01-31 is told from 31-01-24 by its column.
        if reading.training and not reading.options.date_order and len(years) > 2 * len(lefts) and max(years) <= 31:
            raise Cell(column, min(dates)).error(
                "may start with the year. Write years in four digits, or else give --data.date_order."
            )
        for position, date in dates.items():
            left, right = int(date["left"]), int(date["right"])
            if max(left, right) > 12:
                proofs.setdefault("day_first" if left > 12 else "month_first", Cell(column, position))
            elif left != right:
                doubt = doubt or Cell(column, position)
    order = reading.convention("date_order", proofs, doubt is not None, reading.settled.get("/"))
    if doubt and not order:
        raise doubt.error(
            "could start with the day or the month. Use --data.date_order day_first or --data.date_order "
            "month_first, or --data.categorical if these are not dates."
        )
    if order:
        reading.settled["/"] = order
    return order


def _seconds(cells: pd.Series, is_day_first: bool) -> np.ndarray:
    is_duration, is_day_and_month = (cells.map(shape.match).notna() for shape in (_DURATION, _DAY_AND_MONTH))
    is_other = cells.map(_looks_like_date) & ~is_duration & ~is_day_and_month
    dated = cells.mask(cells.map(_TIME.match).notna(), "1970-01-01 " + cells)
    dated = dated.mask(cells.map(_MONTH_OF_YEAR.match).notna(), "1-" + cells)
    seconds = pd.Series(np.nan, cells.index)
    seconds[is_duration] = pd.to_timedelta(cells[is_duration], errors="coerce").dt.total_seconds()
    # With dayfirst, pandas would also read 2024-01-02 as the first of February.
    for rows, dayfirst in [(is_day_and_month, is_day_first), (is_other, False)]:
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(dated[rows], format="mixed", dayfirst=dayfirst, utc=True, errors="coerce")
        # pandas puts a year of two digits within 50 years of today, so that people are born in 2065.
        is_too_late = (dates.dt.year > LAST_TWO_DIGIT_YEAR) & ~dated[rows].str.contains(r"\d{4}")
        dates[is_too_late] -= pd.DateOffset(years=100)
        seconds[rows] = (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
    return seconds.to_numpy()
