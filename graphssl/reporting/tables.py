"""Laying cells out as tables of unescaped text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import hypot
from statistics import fmean
from typing import Literal

from graphssl.metrics import TITLES
from graphssl.reporting.cells import (
    GROUP_TITLES,
    Cell,
    Row,
    by_column,
    floor_of,
    percent,
    rows_of,
    score_title,
)
from graphssl.reporting.comparison import difference_of
from graphssl.reporting.published import BEST
from graphssl.reporting.splits import grouped
from graphssl.reporting.statistics import Estimate, NotComparable

Standing = Literal["best", "tied", "unranked", ""]

UNRANKED = "†"
UNRANKED_NOTE = f"A score marked {UNRANKED} comes from other splits than the rest of its column."


@dataclass(frozen=True)
class Entry:
    """What stands where a row meets a column. Any part may be empty.

    Attributes:
        published: The paper's figure, with our gap to it.
        standing: "tied" if it cannot be told from the column's best, and "unranked" if its splits differ.
    """

    score: str = ""
    runs: int = 0
    published: str = ""
    standing: Standing = ""

    def text(self, with_runs: bool = True) -> str:
        runs = f" ({self.runs})" if self.runs and with_runs else ""
        return f"{self.score}{runs}{UNRANKED * (self.standing == 'unranked')}"


@dataclass(frozen=True)
class Line:
    title: str
    setting: str
    entries: list[Entry]

    @property
    def scores(self) -> list[str]:
        return [entry.text() for entry in self.entries]

    @property
    def published(self) -> list[str]:
        return [entry.published for entry in self.entries]


@dataclass(frozen=True)
class Table:
    """`metrics` names each column's metric, and is empty if the title names the one that they share."""

    title: str
    columns: list[str]
    metrics: list[str]
    groups: dict[str, list[Line]]

    @property
    def headings(self) -> list[str]:
        return list(map(", ".join, zip(self.columns, self.metrics, strict=True))) if self.metrics else self.columns

    @property
    def lines(self) -> list[Line]:
        return [line for group in self.groups.values() for line in group]

    @property
    def entries(self) -> list[Entry]:
        return [entry for line in self.lines for entry in line.entries]


def build_tables(cells: Sequence[Cell]) -> list[Table]:
    """One table for each way of splitting, since an average across those would mean nothing."""
    return [_table(members) for members in grouped(cells, lambda cell: cell.column.protocol).values()]


def notes_on(cells: Sequence[Cell], tables: Sequence[Table]) -> list[str]:
    """What a reader needs to know of these tables."""
    unscored = [cell for cell in cells if _lacks_score(cell)]
    notes = {
        "A cell is the mean ± its 95% interval, with the number of runs.": True,
        "On one split, the interval is over seeds.": any(len(cell.splits) == 1 < len(cell.runs) for cell in cells),
        "On several splits, it also allows for which nodes the graph happens to hold.": any(
            len(cell.splits) > 1 for cell in cells
        ),
        "The gap is our mean minus the published one.": any(cell.gap is not None for cell in cells),
        "The best published score is a mean over all of the data set's splits.": any(
            cell.column.published() for cell in cells
        ),
        "One run has no interval.": any(len(cell.runs) == 1 for cell in cells),
        "A control is the same model, trained on the graph with its nodes shuffled.": any(
            cell.row.control for cell in cells
        ),
        "A tuned model's settings were chosen on each split's validation nodes.": any(
            cell.row.trials for cell in cells
        ),
        "Runs of one model whose settings or code differ are kept apart by version.": any(
            cell.row.version for cell in cells
        ),
        "Columns of one name differ in the data's content (version), in its column roles or given splits "
        "(setup, inputs), or in the metric that the models were trained for.": any(cell.column.mark for cell in cells),
        UNRANKED_NOTE: any(entry.standing == "unranked" for table in tables for entry in table.entries),
        "A seed that was run more than once on a split, as on a CPU and on a GPU, counts once.": any(
            cell.repeats for cell in cells
        ),
        "Where there is no score, either the test nodes cannot give it, as when they are all of one class, or the "
        "runs are from graphssl 0.1, which did not record it. Such runs can be reported in accuracy.": bool(unscored),
    }
    return [note for note, applies in notes.items() if applies]


def _table(cells: Sequence[Cell]) -> Table:
    columns = by_column(cells)
    metrics = {column.metric for column in columns}
    is_averaged = len(metrics) == 1 < len(columns) == len({column.data for column in columns})
    standings = {(row, column): standing for column in columns for row, standing in _standings(columns[column])}
    lookup = {(cell.row, cell.column): cell for cell in cells}
    groups: dict[str, list[Line]] = {}
    for row in rows_of(cells):
        found = [lookup.get((row, column)) for column in columns]
        entries = [_entry(cell, standings.get((row, cell.column), "")) if cell else Entry() for cell in found]
        if is_averaged:
            entries.append(Entry() if any(entry.standing == "unranked" for entry in entries) else _average(found))
        line = Line(row.title, "inductive" if row.inductive else "transductive", entries)
        groups.setdefault(GROUP_TITLES[row.group], []).append(line)

    references = {
        ("Floor", "majority class"): [floor_of(members) for members in columns.values()],
        ("Reference", BEST): [best.score if (best := column.published()) else None for column in columns],
    }
    for (group, title), scores in references.items():
        if any(score is not None for score in scores):
            scores += [_mean_of_all(scores)] * is_averaged
            groups[group] = [Line(title, "", [Entry("" if score is None else percent(score)) for score in scores])]

    first = cells[0].column
    titles = [column.title for column in columns] + ["Average"] * is_averaged
    if len(metrics) == 1:
        return Table(f"{score_title(first.metric)}, {first.protocol}", titles, [], groups)
    return Table(f"Test score (%), {first.protocol}", titles, [TITLES[column.metric] for column in columns], groups)


def _standings(column: Sequence[Cell]) -> Iterator[tuple[Row, Standing]]:
    """Only models that were tested on the very same splits are ranked."""
    peers = grouped((cell for cell in column if cell.test and not cell.row.control), lambda cell: cell.splits)
    if not peers:
        return
    splits = max(peers, key=lambda splits: len(splits) * len(peers[splits]))
    yield from ((cell.row, "unranked") for cell in column if cell.test and cell.splits != splits)
    means = {cell.row: round(cell.test.mean, 9) for cell in peers[splits] if cell.test}
    best = max(peers[splits], key=lambda cell: means[cell.row])
    for cell in peers[splits] if len(means) > 1 else []:
        if means[cell.row] == means[best.row]:
            yield cell.row, "best"
        elif not _is_clearly_ahead(best, cell):
            yield cell.row, "tied"


def _is_clearly_ahead(cell: Cell, rival: Cell) -> bool:
    try:
        return difference_of(cell, rival).low > 0
    except NotComparable:
        return False


def _lacks_score(cell: Cell) -> bool:
    return cell.test is None and any(run.test_accuracy is not None for run in cell.runs)


def _entry(cell: Cell, standing: Standing) -> Entry:
    if cell.test:
        figure = cell.published.score if cell.published else None
        return Entry(_interval(cell.test), len(cell.runs), _published(cell.test, figure), standing)
    validation = "" if cell.val_mean is None else f"; validation {percent(cell.val_mean)}"
    return Entry(("no score" if _lacks_score(cell) else "no test nodes") + validation, len(cell.runs))


def _interval(test: Estimate) -> str:
    return percent(test.mean) if test.margin is None else f"{percent(test.mean)} ± {percent(test.margin)}"


def _published(test: Estimate, figure: float | None) -> str:
    return "" if figure is None else f"{percent(figure)} ({percent(test.mean - figure, signed=True)})"


def _average(cells: Sequence[Cell | None]) -> Entry:
    """Data sets are independent, so their margins add in quadrature."""
    tests = [cell.test for cell in cells if cell and cell.test]
    if len(tests) < len(cells):
        return Entry()
    margins = [test.margin for test in tests if test.margin is not None]
    margin = hypot(*margins) / len(tests) if len(margins) == len(tests) else None
    average = Estimate(fmean(test.mean for test in tests), margin)
    figure = _mean_of_all([cell.published.score if cell and cell.published else None for cell in cells])
    return Entry(_interval(average), published=_published(average, figure))


def _mean_of_all(values: Sequence[float | None]) -> float | None:
    """None if any value is: a mean over fewer data sets could not be compared with its neighbours."""
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None
