"""The difference between two cells, as numbers and in words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from graphssl.errors import GraphSSLError, unknown
from graphssl.reporting.cells import Cell, by_column, percent
from graphssl.reporting.statistics import Difference, NotComparable, paired_difference

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


@dataclass(frozen=True)
class Comparison:
    """Two models on one data set. `difference` is None if they cannot be paired, and `evidence` then says why."""

    data: str
    title: str
    difference: Difference | None
    evidence: str

    def __str__(self) -> str:
        return f"On {self.title}: {self.evidence}"


def difference_of(cell: Cell, rival: Cell) -> Difference:
    return paired_difference(cell.runs, rival.runs, cell.column.metric)


def describe(difference: Difference, rival: str) -> str:
    """What follows "The model is". A lead that its interval does not bear out is not called one."""
    interval = f"95% interval {percent(difference.low, signed=True)} to {percent(difference.high, signed=True)}"
    if difference.low <= 0 <= difference.high:
        return f"not clearly apart from {rival} ({percent(difference.mean, signed=True)} points, {interval})"
    side = "ahead of" if difference.mean > 0 else "behind"
    return f"{percent(abs(difference.mean))} points {side} {rival} ({interval})"


def compare_models(cells: Sequence[Cell], models: str | Sequence[str]) -> list[Comparison]:
    """The first model against the second, on each data set that has both.

    Args:
        models: Two names, or one text that holds both as "a,b". A name is a model's, or a row's title.
    """
    given = _COMMA_OUTSIDE_BRACKETS.split(models) if isinstance(models, str) else models
    names = [str(name).strip() for name in given]
    if len(set(names)) != 2 or len(names) != 2:
        raise GraphSSLError("--compare takes two different models, such as gcn,gat.")
    for name in names:
        if not any(name in (cell.row.title, cell.row.model) for cell in cells):
            raise unknown("model", name, dict.fromkeys(cell.row.title for cell in cells))
    pairs = ([_named(name, column) for name in names] for column in by_column(cells).values())
    comparisons = [_comparison(cell, rival) for cell, rival in pairs if cell and rival]
    if not comparisons:
        raise GraphSSLError(f"{' and '.join(names)} were not run on the same data. Train both in one benchmark.")
    return comparisons


def _named(name: str, cells: Sequence[Cell]) -> Cell | None:
    found = [cell for cell in cells if cell.row.title == name] or [
        cell for cell in cells if cell.row.model == name and not cell.row.control
    ]
    if len(found) > 1:
        titles = " or ".join(f"'{cell.row.title}'" for cell in found)
        raise GraphSSLError(f"{name} has several rows. Give --compare the whole title of one: {titles}.")
    return found[0] if found else None


def _comparison(cell: Cell, rival: Cell) -> Comparison:
    data, title = cell.column.data, cell.column.full_title
    try:
        difference = difference_of(cell, rival)
    except NotComparable as error:
        return Comparison(data, title, None, error.message)
    return Comparison(data, title, difference, f"{cell.row.title} is {describe(difference, rival.row.title)}.")
