"""Which edge tables are pieces of one table of the log, such as a file for each year, and what that is called."""

from functools import cache

import numpy as np

from graphssl.data.own.reading import Reading
from graphssl.data.own.roles.times import edge_time_column, times_of
from graphssl.data.own.table import InputTable
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import name_key


def pieces_by_name(tables: list[InputTable], reading: Reading) -> dict[str, list[InputTable]]:
    """In training, pieces have the same columns and cover different times. New tables continue those of the run."""
    places: dict[str, list[int]] = {}

    @cache
    def period(place: int) -> np.ndarray:
        """The first and the last time, if the table has any."""
        column = edge_time_column(tables[place], reading)
        times = times_of(tables[place], column, reading) if column else np.empty(0)
        return np.array([times.min(), times.max()]) if len(times) else times

    def continues(place: int, other: int) -> bool:
        if _header(tables[place]) != _header(tables[other]) or tables[place].kinds != tables[other].kinds:
            return False
        return len(period(place)) > 0 and len(period(other)) > 0 and are_apart(period(place), period(other))

    for place, table in enumerate(tables):
        if not reading.training:
            name = _trained_name(table, place, len(tables), reading)
        elif continued := [name for name in places if all(continues(place, other) for other in places[name])]:
            name = continued[0]
        else:
            name = _own_name(table) if _own_name(table) not in ("", *places) else f"table {place + 1}"
        places.setdefault(name, []).append(place)
    return {name: [tables[place] for place in places[name]] for name in places}


def are_apart(times: np.ndarray, others: np.ndarray) -> bool:
    """Whether one lot ends by the time that the other starts. What always holds never ends."""
    return bool(np.isfinite(times.min()) and (times.min() >= others.max() or others.min() >= times.max()))


def _header(table: InputTable) -> set[str]:
    return set(map(name_key, table.columns))


def _own_name(table: InputTable) -> str:
    return " ".join(table.kinds) or table.name


def _trained_name(table: InputTable, place: int, num_tables: int, reading: Reading) -> str:
    """The run's table that has this one's name, or else that is most like it."""
    logs, columns = reading.stored.logs, _header(table)
    if not logs:
        raise GraphSSLError("This run was trained without edges. Drop --data.edges, or train again with them.")
    if _own_name(table) in logs:
        return _own_name(table)
    likeness = {name: len(columns & {*log.header}) / len(columns | {*log.header}) for name, log in logs.items()}
    best = [name for name in logs if likeness[name] == max(likeness.values())]
    if len(best) == 1:
        return best[0]
    if num_tables == len(logs) and list(logs)[place] in best:
        return list(logs)[place]
    raise GraphSSLError(
        f"{table.origin} could continue the run's {' or '.join(best)}. Name the file after one of them, or give all "
        f"{len(logs)} edge tables in their order."
    )
