"""Sorting runs into cells, so that only runs which differ in nothing but their seeds are pooled."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from statistics import fmean

from graphssl.errors import GraphSSLError
from graphssl.reporting.statistics import Estimate, by_split, mean_accuracy
from graphssl.runs.record import FAMILIES, Record

MODEL_ORDER = (
    *("features", "tsvm"),
    *("label_propagation", "deepwalk", "planetoid_g"),
    *("manireg", "semiemb", "planetoid_i", "planetoid_t", "gcn", "grand"),
)
DATA_ORDER = ("cora", "citeseer", "pubmed", "nell_0.1", "nell_0.01", "nell_0.001")
FAMILY_TITLES = {"features": "Features only", "graph": "Graph only", "joint": "Joint"}
TAG_LENGTH = 8


@dataclass(frozen=True)
class Row:
    """A model with its settings. `recipe` is set only where two recipes would otherwise share a cell."""

    model: str
    variant: str
    recipe: str
    family: str
    inductive: bool

    @property
    def title(self) -> str:
        details = ", ".join(filter(None, [self.variant, self.recipe and f"recipe {self.recipe}"]))
        return f"{self.model} ({details})" if details else self.model

    @property
    def order(self) -> tuple[int | str, ...]:
        family, model = FAMILIES.index(self.family), rank(self.model, MODEL_ORDER)
        return (family, model, self.model, self.variant, self.recipe)


@dataclass(frozen=True)
class Column:
    """A data set and how it was split. `version` is set only where two data sets share a name."""

    data: str
    version: str
    split: str
    labels_per_class: int | None

    @property
    def title(self) -> str:
        return f"{self.data} (version {self.version})" if self.version else self.data

    @property
    def protocol(self) -> str:
        split = "random splits" if self.split == "random" else f"{self.split} split"
        if self.labels_per_class is None:
            return split
        return f"{split}, {self.labels_per_class} label{'s' * (self.labels_per_class != 1)} per class"

    @property
    def order(self) -> tuple[int | str, ...]:
        return (self.split, self.labels_per_class or 0, rank(self.data, DATA_ORDER), self.data, self.version)


@dataclass(frozen=True)
class Cell:
    """The runs of one row on one column. Scores are fractions."""

    row: Row
    column: Column
    runs: tuple[Record, ...]

    @cached_property
    def test(self) -> Estimate | None:
        return mean_accuracy(self.runs)

    @property
    def val_mean(self) -> float | None:
        scores = [run.val_accuracy for run in self.runs if run.val_accuracy is not None]
        return fmean(scores) if len(scores) == len(self.runs) else None

    @property
    def published(self) -> float | None:
        if self.row.variant or self.column.labels_per_class is not None:
            return None
        return _published().get((self.row.model, self.column.data, self.column.split))

    @property
    def gap(self) -> float | None:
        return None if self.test is None or self.published is None else self.test.mean - self.published


def build_cells(records: Iterable[Record]) -> list[Cell]:
    """The cells of these runs, column by column, each in the order of the table's rows."""
    runs = {run.identity: run for run in records}.values()
    if not runs:
        raise GraphSSLError("There are no runs to report. Train some with `graphssl benchmark`.")
    versions = Counter(data for data, _ in {(run.data, run.source_fingerprint) for run in runs})
    pools: dict[tuple[Column, str, str], dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        version = run.source_fingerprint[:TAG_LENGTH] if versions[run.data] > 1 else ""
        column = Column(run.data, version, run.split, run.labels_per_class)
        pools[column, run.model, run.variant][run.recipe].append(run)

    cells = []
    for (column, model, variant), recipes in pools.items():
        for recipe, pool in recipes.items():
            tag = recipe[:TAG_LENGTH] if len(recipes) > 1 else ""
            scored = [run for run in pool if run.test_accuracy is not None]
            row = Row(model, variant, tag, pool[0].family, pool[0].inductive)
            cells.append(Cell(row, column, tuple(scored or pool)))
    return sorted(cells, key=lambda cell: (cell.column.order, cell.row.order))


def by_column(cells: Iterable[Cell]) -> dict[Column, list[Cell]]:
    columns = defaultdict(list)
    for cell in cells:
        columns[cell.column].append(cell)
    return dict(columns)


def rows_of(cells: Iterable[Cell]) -> list[Row]:
    return sorted(dict.fromkeys(cell.row for cell in cells), key=lambda row: row.order)


def majority_rate(cells: Iterable[Cell]) -> float | None:
    """The accuracy of always answering the commonest training class, with each split counted once."""
    splits = by_split([run for cell in cells for run in cell.runs if run.majority_accuracy is not None])
    return fmean(runs[0].majority_accuracy or 0.0 for runs in splits.values()) if splits else None


def rank(name: str, order: tuple[str, ...]) -> int:
    """The place of a name in an order, with unknown names last."""
    return order.index(name) if name in order else len(order)


def percent(fraction: float, signed: bool = False) -> str:
    # Means often fall on a tie such as 81.55. Rounding twice keeps the last bit from deciding it.
    value = round(round(100 * fraction, 8), 1) + 0.0
    return f"{value:+.1f}" if signed else f"{value:.1f}"


@cache
def _published() -> dict[tuple[str, str, str], float]:
    lines = files("graphssl.reporting").joinpath("published.csv").read_text("utf-8").splitlines()
    return {(row["model"], row["data"], row["split"]): float(row["accuracy"]) / 100 for row in csv.DictReader(lines)}
