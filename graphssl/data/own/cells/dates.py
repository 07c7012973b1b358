"""Reading dates and times as numbers: seconds since 1970, or since midnight."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from graphssl.data.own.cells.spelling import MISSING, mostly, sample
from graphssl.data.own.reading import Reading
from graphssl.data.own.table import InputCell, InputTable, first

LAST_TWO_DIGIT_YEAR = 2039
EPOCH = pd.Timestamp(0, unit="s", tz="UTC")

_FLAGS = re.IGNORECASE | re.VERBOSE
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?"
_MONTH = r"""(jan(uary)? | feb(ruary)? | mar(ch)? | apr(il)? | may | june? | july? | aug(ust)? | sept?(ember)?
    | oct(ober)? | nov(ember)? | dec(ember)?) \.?"""
# What pandas would misread or refuse, each with a spelling that it reads.
_REWRITES = {
    re.compile(r"^\d\d? (:\d\d(:\d\d(\.\d+)?)? (\s?[ap]m|z|\+\d\d:\d\d)? | \s?[ap]m)$", _FLAGS): r"1970-01-01 \g<0>",
    re.compile(rf"^{_MONTH} -\d\d$", _FLAGS): r"1-\g<0>",  # Excel's Jan-24
    re.compile(r"^(\d{4})(?:年|년 |\. )(\d\d?)(?:月|월 |\. )(\d\d?)[日일.]?"): r"\1-\2-\3",
}
# pandas finds a date in nearly anything, such as "May" or "3-4", so a cell must first have one of these shapes.
_DAY_AND_MONTH = re.compile(
    rf"""{_WEEKDAY} (?! \d\.\d+\.\d\d\b | \d+\.\d\.\d\d\b )      # 1.2.10 is a version
    (?P<left>\d\d?) ([-/.])\ ? (?P<right>\d\d?) \2\ ? (?P<year>\d{{4}}|\d\d) \b(?![./-])""",
    _FLAGS,
)
_OTHER_DATE = re.compile(
    rf"""\d{{4}}([-/.])\d\d?\1\d\d?(?![\d.]) | \d{{8}}T\d{{4}}               # 2024-01-31, 20240131T0900
    | \d{{4}}[-/](0[1-9]|1[0-2])$ | \d\d?/(19|20)\d\d$ | \d{{4}}-?Q[1-4]$    # 2024-01, 1/2024, 2024Q1
    | {_WEEKDAY} \d\d?(st|nd|rd|th|\.)?(\ of)?[ /-]? {_MONTH} ,?[ /-]?\d\d   # 31 January 2024, 31-Jan-24
    | {_WEEKDAY} {_MONTH} [ /-] ((\d.*\b)? \d{{4}} | \d\d?,\ \d\d)\b         # January 31, 2024""",
    _FLAGS,
)
_DURATION = re.compile(r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d|(2[4-9]|[3-9]\d|\d{3,}):\d\d:\d\d")
_MINUTES = re.compile(r"(\d+):([0-5]\d(\.\d+)?)$")


def holds_dates(cells: np.ndarray) -> bool:
    shapes = _DAY_AND_MONTH, _OTHER_DATE, _DURATION, _MINUTES
    is_typed = cells.dtype.kind in "mM"
    return is_typed or mostly(sample(cells), lambda cell: any(shape.match(_rewritten(cell)) for shape in shapes))


def holds_minutes(cells: np.ndarray) -> bool:
    """Beside 29:27, 12:10 is no time of day."""
    matches = map(_MINUTES.match, pd.unique(cells) if cells.dtype == object else ())
    return any(match and (int(match[1]) >= 24 or match[3]) for match in matches)


def as_dates(
    table: InputTable, names: list[str], reading: Reading, remedy: str = "", minutes: Sequence[str] = ()
) -> dict[str, np.ndarray]:
    """The columns in seconds, with NaN where a value is missing. Those in `minutes` write 12:10 for 730 seconds."""
    dates = {name: seconds for name in names if (seconds := _without_doubt(table.columns[name])) is not None}
    names = [name for name in names if name not in dates]
    is_day_first = _date_order(table, names, reading) == "day_first"
    for name in names:
        codes, cells = pd.factorize(table.text(name))
        seconds = _seconds(pd.Series(map(_rewritten, cells), dtype=object), is_day_first)
        if name in minutes:
            spans = [int(match[1]) * 60 + float(match[2]) if match else np.nan for match in map(_MINUTES.match, cells)]
            seconds = np.where(np.isnan(spans), seconds, spans)
        is_missing = np.array([cell.lower() in MISSING or cell == "NaT" for cell in cells], bool)
        if (wrong := np.isnan(seconds) & ~is_missing).any():
            raise reading.misfit(InputCell(table, name, cells[first(wrong)]), "a date or time", remedy)
        dates[name] = seconds[codes]
    return dates


def _without_doubt(cells: np.ndarray) -> np.ndarray | None:
    """The fast path, for pandas' own dates and for those that programs write."""
    column = pd.Series(cells)
    if cells.dtype == object and column.str.match(r"\d{4}-\d\d-\d\d|$").all():
        with suppress(ValueError):
            column = pd.to_datetime(column, format="ISO8601", utc=True)
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - EPOCH
    return column.dt.total_seconds().to_numpy() if column.dtype.kind == "m" else None


def _rewritten(cell: str) -> str:
    if _OTHER_DATE.match(cell) or _DURATION.match(cell):
        return cell.partition("[")[0]  # Neo4j names the time zone after its offset.
    for pattern, spelling in _REWRITES.items():
        cell = pattern.sub(spelling, cell)
    return cell


def _date_order(table: InputTable, names: list[str], reading: Reading) -> str | None:
    proofs: dict[str, InputCell] = {}
    doubt = None
    for name in names:
        dates = list(filter(None, map(_DAY_AND_MONTH.match, pd.unique(table.text(name)))))
        lefts, years = ({int(date[part]) for date in dates} for part in ("left", "year"))
        # Days vary more than years, so 24-01-31 is told from 31-01-24 by its column.
        if reading.training and not reading.options.date_order and len(years) > 2 * len(lefts) and max(years) <= 31:
            raise InputCell(table, name, dates[0].string).error(
                "may start with the year. If so, write years in four digits. If not, give --data.date_order."
            )
        late = [date for date in dates if 0 <= LAST_TWO_DIGIT_YEAR % 100 - int(date["year"]) < 10]
        # The years run on past the cut between the centuries, as those of birth can.
        if reading.training and late and any(0 < year - LAST_TWO_DIGIT_YEAR % 100 <= 10 for year in years):
            raise InputCell(table, name, late[0].string).error("may be of either century. Write years in four digits.")
        for date in dates:
            cell, left, right = InputCell(table, name, date.string), int(date["left"]), int(date["right"])
            if max(left, right) > 12:
                proofs.setdefault("day_first" if left > 12 else "month_first", cell)
            elif left != right:
                doubt = doubt or cell
    if order := reading.convention("date_order", proofs, doubt is not None, reading.settled.get("/")):
        reading.settled["/"] = order
    elif doubt:
        raise doubt.error(
            "could start with the day or the month. Use --data.date_order day_first or --data.date_order "
            "month_first, or --data.categorical if these are not dates."
        )
    return order


def _seconds(cells: pd.Series, is_day_first: bool) -> np.ndarray:
    seconds = pd.Series(np.nan, cells.index)
    durations = cells[cells.map(_DURATION.match).notna()]
    seconds[durations.index] = pd.to_timedelta(durations, errors="coerce").dt.total_seconds()
    # With dayfirst, pandas would also read 2024-01-02 as the first of February.
    for shape, dayfirst in [(_OTHER_DATE, False), (_DAY_AND_MONTH, is_day_first)]:
        texts = cells[cells.map(shape.match).notna()]
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(texts, format="mixed", dayfirst=dayfirst, utc=True, errors="coerce")
        # pandas puts a year of two digits within 50 years of today, so that people are born in 2065.
        dates[(dates.dt.year > LAST_TWO_DIGIT_YEAR) & ~texts.str.contains(r"\d{4}")] -= pd.DateOffset(years=100)
        seconds[texts.index] = (dates - EPOCH).dt.total_seconds()
    return seconds.to_numpy()
