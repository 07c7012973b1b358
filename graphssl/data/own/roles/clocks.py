"""Putting another table's times on the clock of the rows to predict. What may be later than a row counts as later."""

import numpy as np
import pandas as pd

from graphssl.data.layout import Clock
from graphssl.data.own.cells.date_formats import fields_of, in_iso_form
from graphssl.data.own.cells.spelling import spaced
from graphssl.data.own.reading import Reading
from graphssl.data.own.roles.ids import NodeRows
from graphssl.data.own.roles.times import edge_time_column, range_of, times_of
from graphssl.data.own.table import InputTable, each
from graphssl.data.time.horizon import DAY, UNIX_SECONDS
from graphssl.data.time.log import Events
from graphssl.utils.errors import GraphSSLError

HOUR = 3600
STEPS = (DAY, HOUR, 60, 1)
HOURS_AHEAD, HOURS_BEHIND = 14, 12  # Of UTC, in the farthest zones.
MOST_AT_MIDNIGHT = 0.1  # If more times are midnight, they are days that a program gave a clock.


def set_clock(rows: list[NodeRows], reading: Reading) -> None:
    """Find out how the rows to train on are dated."""
    times = np.concatenate([np.asarray(part.times) for part in rows])
    second = 1.0 if reading.settled["time"] == "dates" else _unix_second(times)
    zones = {zone for part in rows for zone in _zones(part.table, str(part.time))}
    step = _step(times / second) if second else 0
    described = range_of(rows[0].table, str(rows[0].time), np.asarray(rows[0].times))
    reading.clock = Clock(described, float(times.min()), float(times.max()), second, step, sorted(zones))


def new_row_times(part: NodeRows, reading: Reading) -> np.ndarray:
    """A run whose edges are dated by the day predicts from the start of a row's day."""
    clock, times = reading.clock, np.asarray(part.times)
    assert clock
    _refuse_other_unit(part.table, str(part.time), times, reading)
    if not _zones(part.table, str(part.time)) <= {*clock.has_zone}:
        raise GraphSSLError(
            f"{part.table.origin}: the times in column '{part.time}' {'lack' if all(clock.has_zone) else 'have'} a "
            f"time zone, unlike those of the run's rows: {clock.described}. Write them alike."
        )
    return times - times % (clock.grid * clock.second) if clock.grid and clock.second else times


def latest_times(table: InputTable, column: str, times: np.ndarray, reading: Reading) -> np.ndarray:
    """The times, each moved to the last instant that it may stand for wherever a row could fall in between."""
    clock = reading.clock
    if clock is None or not len(times):
        return times
    _refuse_other_unit(table, column, times, reading)
    if not clock.second:
        return times
    spans, hours = _spans(table, column, times / clock.second, reading), _hours_in_doubt(table, column, clock)
    # No row falls within a span if both are on one grid, as whole days are. The days of other zones are not.
    is_on_grid = (times / clock.second) % np.maximum(spans, 1) == 0
    is_vague = (spans > (clock.step if reading.training else clock.grid)) | ((spans > 0) & ~is_on_grid) | (hours > 0)
    if reading.training:
        clock.grid = max(clock.grid, float(spans[~is_vague].max(initial=0)))
    if hours:
        reading.notes.append(
            f"Only one of {table.origin} and the rows to predict names a time zone, so its times count as {hours} "
            "hours later, as they may be. Give both a zone, or neither, to avoid this"
        )
    if spans[is_vague].max(initial=0) >= DAY:
        reading.notes.append(f"In {table.origin}, a date with no time counts as the end of its day, month or quarter")
    ends = np.nextafter(times + (spans + hours * HOUR) * clock.second, -np.inf)
    return np.where(is_vague, np.maximum(times, ends), times)


def refuse_later_edges(tables: list[InputTable], log: list[Events], reading: Reading) -> None:
    """Stop if a relation starts only after the last row."""
    clock = reading.clock
    if clock is None or not any(len(events) and events.times.min() >= clock.last for events in log):
        return
    dated = [(table, column) for table in tables if len(table) and (column := edge_time_column(table, reading))]
    table, column = max(dated, key=lambda pair: times_of(pair[0], pair[1], reading).min())
    described = range_of(table, column, times_of(table, column, reading))
    raise GraphSSLError(
        f"No edge of {table.origin} is earlier than any row: {described}, and {clock.described}. Give earlier edges, "
        "or date each row when its prediction is made."
    )


def _refuse_other_unit(table: InputTable, column: str, times: np.ndarray, reading: Reading) -> None:
    """Plain numbers may count seconds in one table and milliseconds, days or years in another. A clock is no date."""
    clock = reading.clock
    assert clock
    first, last = float(times.min()), float(times.max())
    if reading.settled["time"] == "dates":
        are_durations = table.columns[column].dtype.kind == "m" or 0 <= first <= last <= DAY
        differs = are_durations and clock.first > UNIX_SECONDS[0]
    elif clock.second:
        differs = not clock.second / 100 < np.median(times) / UNIX_SECONDS[0] < clock.second * 100
        differs |= last > 100 * clock.last
    else:
        lower, upper = sorted([(first, last), (clock.first, clock.last)])
        spread = (last - first) + (clock.last - clock.first)
        differs = upper[0] > max(1000, 2 * lower[1], lower[1] + 10 * spread)
    if differs:
        raise GraphSSLError(
            f"The times seem to be in different units: {range_of(table, column, times)}, and {clock.described}. So it "
            "is not known whether any edge is earlier than any row. Write both in one unit, or as dates."
        )


def _unix_second(times: np.ndarray) -> float | None:
    fitting = (unit for unit in (1.0, 1e3, 1e6, 1e9) if UNIX_SECONDS[0] < times.min() / unit)
    return next((unit for unit in fitting if times.max() / unit < UNIX_SECONDS[1]), None)


def _step(seconds: np.ndarray) -> float:
    """The longest of a day, an hour, a minute and a second of which all are multiples."""
    return next((step for step in STEPS if not (seconds % step).any()), 0)


def _zones(table: InputTable, column: str) -> set[bool]:
    """True if some cells name a zone, and False if some do not."""
    cells = spaced(table.columns[column])
    if cells.dtype != object:
        return {getattr(cells.dtype, "tz", None) is not None}
    return {bool({"sign", "zone"} & (fields_of(cell) or {}).keys()) for cell in cells}


def _hours_in_doubt(table: InputTable, column: str, clock: Clock) -> int:
    """A time with no zone may be in any. It is taken to be in that of the other times with none."""
    zones = _zones(table, column)
    if True in zones and False in clock.has_zone:
        return HOURS_AHEAD
    return HOURS_BEHIND if False in zones and True in clock.has_zone else 0


def _spans(table: InputTable, column: str, seconds: np.ndarray, reading: Reading) -> np.ndarray:
    """How many seconds each cell stands for, such as those of a whole day."""
    cells = table.columns[column].ravel()
    spans = np.full(len(seconds), float(_step(_on_local_clocks(spaced(cells), spaced(seconds)))))
    is_midnight = seconds % DAY == 0
    if is_midnight.mean() > MOST_AT_MIDNIGHT:
        spans[is_midnight] = DAY
    if cells.dtype == object and reading.settled["time"] == "dates":
        spans[is_midnight] = np.maximum(spans[is_midnight], each(_span_as_written, cells[is_midnight], float))
    return spans


def _on_local_clocks(cells: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The seconds as if each zone were UTC, so that its days start at multiples of a day."""
    if getattr(cells.dtype, "tz", None):
        return (pd.DatetimeIndex(cells).tz_localize(None) - pd.Timestamp(0)).total_seconds().to_numpy()
    stated = [fields_of(cell) for cell in cells] if cells.dtype == object else [None]
    clocks = [in_iso_form(fields, True).partition("T")[2][:-6] for fields in stated if fields]
    return pd.to_timedelta(clocks).total_seconds().to_numpy() if all(stated) else seconds


def _span_as_written(cell: str) -> float:
    fields = fields_of(cell) or {"hour": "0"}
    if "hour" in fields or "day" in fields or "left" in fields:
        return 0 if "hour" in fields else DAY
    start = pd.Timestamp(in_iso_form(fields, True))
    return (start + pd.DateOffset(months=3 if "quarter" in fields else 1) - start).total_seconds()
