"""Ranking models within a column, and summing columns up across data sets."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from math import hypot
from statistics import fmean
from typing import Literal

from graphssl.reporting.analysis.cells import Cell, Column, Row
from graphssl.reporting.analysis.comparison import difference_of
from graphssl.reporting.splits import grouped
from graphssl.reporting.statistics import Estimate, NotComparable

Standing = Literal["best", "tied", "unranked", ""]

# What parts the columns of one data set, in the order in which it is tried.
CONDITIONS: tuple[Callable[[Column], Hashable], ...] = (
    lambda column: (column.settings, column.labels_per_class),
    lambda column: column.split,
)


def separate_data_sets(columns: Sequence[Column], depth: int = 0) -> list[list[Column]]:
    """The sets of columns that may be summed up, because no data set is in one twice."""
    if len({column.data for column in columns}) == len(columns):
        return [list(columns)]
    parts = grouped(columns, CONDITIONS[depth]).values() if depth < len(CONDITIONS) else ()
    return [found for part in parts for found in separate_data_sets(part, depth + 1)]


def standings(column: Sequence[Cell]) -> Iterator[tuple[Row, Standing]]:
    """Only models that were tested on the very same splits are ranked."""
    if not (peers := _peers(column)):
        return
    yield from ((cell.row, "unranked") for cell in column if cell.test and cell.splits != peers[0].splits)
    best = max(peers, key=_merit)
    for cell in peers if len(peers) > 1 else []:
        if _merit(cell) == _merit(best):
            yield cell.row, "best"
        elif not _is_clearly_ahead(best, cell):
            yield cell.row, "tied"


def mean_ranks(columns: Sequence[Sequence[Cell]]) -> dict[Row, float]:
    """Among the rows that are ranked in every column, from 1 for the best. Equal scores share their places."""
    merits = [{cell.row: _merit(cell) for cell in _peers(column)} for column in columns]
    rows = [row for row in merits[0] if all(row in each for each in merits)]

    def place(row: Row, merit: dict[Row, float]) -> float:
        return 0.5 + sum((merit[other] > merit[row]) + (merit[other] == merit[row]) / 2 for other in rows)

    return {row: fmean(place(row, merit) for merit in merits) for row in rows}


def average(tests: Sequence[Estimate]) -> Estimate:
    """Data sets are independent, so their margins add in quadrature."""
    margins = [test.margin for test in tests if test.margin is not None]
    margin = hypot(*margins) / len(tests) if len(margins) == len(tests) else None
    return Estimate(fmean(test.mean for test in tests), margin, tests[0].scale)


def _peers(column: Sequence[Cell]) -> list[Cell]:
    peers = grouped((cell for cell in column if cell.test and not cell.row.control), lambda cell: cell.splits)
    return max(peers.values(), key=lambda cells: len(cells[0].splits) * len(cells), default=[])


def _merit(cell: Cell) -> float:
    assert cell.test is not None
    return cell.column.scale.merit(round(cell.test.mean, 9))


def _is_clearly_ahead(cell: Cell, rival: Cell) -> bool:
    try:
        return difference_of(cell, rival).low > 0
    except NotComparable:
        return False
