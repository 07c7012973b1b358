"""Sorting runs into cells, so that only runs which differ in nothing but their seeds and splits are pooled."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from graphssl.families import FAMILIES
from graphssl.metrics import SCALES, TITLES, Metric, Scale
from graphssl.reporting.analysis.versions import newest, outdated
from graphssl.reporting.published import BEST, Published, find_published
from graphssl.reporting.records import each_once
from graphssl.reporting.splits import NOISES, SplitKey, by_encoding, by_split, grouped, split_of, task_of
from graphssl.reporting.statistics import Estimate, as_metric, estimate, mean_score
from graphssl.runs.migrations import with_setups
from graphssl.runs.record import Record
from graphssl.targets import TARGETS, Target
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import counted

# The order of the Planetoid paper's tables. All other models and data sets follow by name.
MODEL_ORDER = (
    *("features", "tsvm"),
    *("label_propagation", "deepwalk", "planetoid_g"),
    *("manireg", "semiemb", "planetoid_i", "planetoid_t", "gcn", "grand"),
)
DATA_ORDER = ("cora", "citeseer", "pubmed", "nell_0.1", "nell_0.01", "nell_0.001")
GROUP_TITLES = {name: family.title for name, family in FAMILIES.items()} | {"control": "Control"}
TAG_LENGTH = 8


@dataclass(frozen=True)
class Row:
    """A model with its settings.

    Attributes:
        version: Set only where two unlike rows would otherwise share a title.
        shares_trials: Every row had as many, so the table says it once and the title does not.
        name: What the user calls the model.
        caption: What the user calls the model together with its settings.
    """

    model: str
    variant: str
    version: str
    trials: int
    control: str | None
    family: str
    inductive: bool
    shares_trials: bool = False
    name: str = ""
    caption: str = ""

    @property
    def tuning(self) -> str:
        return f"tuned in {counted(self.trials, 'trial')}" if self.trials else ""

    @property
    def title(self) -> str:
        details = [
            self.variant,
            "" if self.shares_trials else self.tuning,
            self.version and f"version {self.version}",
        ]
        control = self.control and f"{self.control} graph"
        return _with_details(
            self.caption or self.name or self.model, [control] if self.caption else [*details, control]
        )

    @property
    def group(self) -> str:
        """A control belongs to no family."""
        return "control" if self.control else self.family

    @property
    def order(self) -> tuple[int | str, ...]:
        group = (bool(self.control), list(FAMILIES).index(self.family))
        return (*group, rank(self.model, MODEL_ORDER), self.model, self.variant, self.trials, self.version)


@dataclass(frozen=True)
class Column:
    """A data set, how it was split, and the metric that it is shown in.

    Attributes:
        mark: What tells it from other columns of the same name, if there are any.
        has_fixed_splits: Whether the data came with several splits.
        settings: Its noise, and the `--data.*` settings that differ between the columns of this name.
    """

    data: str
    mark: str
    split: str
    has_fixed_splits: bool
    labels_per_class: int | None
    metric: Metric
    settings: tuple[tuple[str, Any], ...] = ()

    @property
    def scale(self) -> Scale:
        return SCALES[self.metric]

    @property
    def condition(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.settings)

    @property
    def title(self) -> str:
        return _with_details(self.data, [self.condition, self.mark])

    @property
    def protocol(self) -> str:
        has_several = self.split == "random" or self.has_fixed_splits
        split = f"{self.split} splits" if has_several else f"{self.split} split"
        if self.labels_per_class is None:
            return split
        return f"{split}, {counted(self.labels_per_class, 'label')} per class"

    @property
    def full_title(self) -> str:
        return f"{self.title}, {self.protocol}, in {self.scale.title}"

    @property
    def order(self) -> tuple[float | str, ...]:
        noise = (dict(self.settings).get(name, 0) for name in NOISES[::-1])
        protocol = (self.labels_per_class or 0, self.split, self.has_fixed_splits)
        return (*noise, self.condition, *protocol, rank(self.data, DATA_ORDER), self.data, self.mark)

    def published(self, model: str = BEST) -> Published | None:
        if self.labels_per_class is not None or self.settings:
            return None
        return find_published(model, self.data, self.split, self.metric)


@dataclass(frozen=True)
class Cell:
    """The runs of one row on one column.

    Attributes:
        repeats: How many runs were left out because they repeat a seed on its split.
        is_outdated: Other runs come from a later version of the model.
    """

    row: Row
    column: Column
    runs: tuple[Record, ...]
    repeats: int = 0
    is_outdated: bool = False

    @cached_property
    def test(self) -> Estimate | None:
        return estimate(self.runs, self.column.metric)

    @property
    def target(self) -> type[Target]:
        return TARGETS[self.runs[0].task]

    @property
    def val_mean(self) -> float | None:
        return mean_score(self.runs, "val", self.column.metric)

    @cached_property
    def splits(self) -> frozenset[SplitKey]:
        """The splits on which it has a test score."""
        return frozenset(split_of(run) for run in self.runs if run.score("test", self.column.metric) is not None)

    @property
    def published(self) -> Published | None:
        is_the_papers_model = not (self.row.variant or self.row.trials or self.row.control or self.runs[0].code)
        return self.column.published(self.row.model) if is_the_papers_model else None

    @property
    def gap(self) -> float | None:
        return None if self.test is None or self.published is None else self.test.mean - self.published.score

    def on(self, splits: Container[SplitKey]) -> "Cell":
        return replace(self, runs=tuple(run for run in self.runs if split_of(run) in splits))


def build_cells(records: Iterable[Record], metric: str | None = None) -> list[Cell]:
    """The cells of these runs, column by column, each in the order of the table's rows.

    Args:
        metric: By default, each data set's own.
    """
    runs = with_setups(each_once(records))
    if not runs:
        raise GraphSSLError("There are no runs to report. Train some with `graphssl benchmark`.")
    codes = Counter(model for model, _ in {(run.model, run.code) for run in runs})
    edited = {model for model, count in codes.items() if count > 1}
    replaced = outdated(runs)
    cells = [cell for column, own in _columns(runs, metric) for cell in _cells(column, own, edited, replaced)]
    if len({run.trials for run in runs}) == 1:
        cells = [replace(cell, row=replace(cell.row, shares_trials=True)) for cell in cells]
    return sorted(cells, key=lambda cell: (cell.column.order, cell.row.order))


def newest_runs(records: Iterable[Record], metric: str | None = None) -> list[Record]:
    """Without those of a model's earlier versions."""
    return [run for cell in build_cells(records, metric) if not cell.is_outdated for run in cell.runs]


def by_column(cells: Iterable[Cell]) -> dict[Column, list[Cell]]:
    return grouped(cells, lambda cell: cell.column)


def rows_of(cells: Iterable[Cell]) -> list[Row]:
    return sorted(dict.fromkeys(cell.row for cell in cells), key=lambda row: row.order)


def floor_of(cells: Sequence[Cell]) -> float | None:
    """The score, in one column, of giving every node the same labels."""
    return mean_score((run for cell in cells for run in cell.runs), "majority", cells[0].column.metric)


def rank(name: str, order: tuple[str, ...]) -> int:
    """The place of a name in an order, with unknown names last."""
    return order.index(name) if name in order else len(order)


def score_title(metric: Metric) -> str:
    return f"Test {SCALES[metric].heading}"


def _with_details(name: str, details: Iterable[str | None]) -> str:
    listed = ", ".join(filter(None, details))
    return f"{name} ({listed})" if listed else name


def _columns(runs: Sequence[Record], metric: str | None) -> Iterator[tuple[Column, list[Record]]]:
    for namesakes in grouped(runs, lambda run: run.data).values():
        groups = list(grouped(namesakes, lambda run: (task_of(run), run.metric)).values())
        told_apart = list(zip(groups, _telling_settings(groups), strict=True))
        for tasks, settings in told_apart:
            first, parts = tasks[0], by_encoding(tasks)
            peers = [run for group, theirs in told_apart if theirs == settings for run in group]
            alike = [run for run in peers if run.source_fingerprint == first.source_fingerprint]
            # A given split is part of a setup, so setups are told apart only within one kind of split.
            setups = {run.setup for run in alike if run.split == first.split}
            for number, part in enumerate(parts, start=1):
                marks = {
                    f"version {first.source_fingerprint[:TAG_LENGTH]}": len(alike) < len(peers),
                    f"setup {first.setup[:TAG_LENGTH] or 'default'}": len(setups) > 1,
                    f"inputs {number}": len(parts) > 1,
                    f"trained for {TITLES[first.metric]}": any(run.metric != first.metric for run in alike),
                }
                mark = ", ".join(text for text, is_needed in marks.items() if is_needed)
                protocol = (first.split, first.split_index is not None, first.labels_per_class)
                yield Column(first.data, mark, *protocol, as_metric(metric or first.metric), settings), part


def _telling_settings(tasks: Sequence[Sequence[Record]]) -> list[tuple[tuple[str, Any], ...]]:
    """For each task's runs, their noise and whichever other settings the tasks do not share."""
    options = [max((run.data_options for run in runs), key=len) for runs in tasks]
    # A record that does not say when it finished names no settings either, although its run may have had some.
    known = [each for each, runs in zip(options, tasks, strict=True) if any(run.finished_at for run in runs)]
    names = sorted({name for each in options for name in each} - {"noise_seed"})
    telling = [name for name in names if name in NOISES or len({str(each.get(name)) for each in known}) > 1]
    return [tuple((name, each[name]) for name in telling if name in each) for each in options]


def _cells(
    column: Column, runs: Sequence[Record], edited_models: Container[str], replaced: Container[tuple[str, str]]
) -> Iterator[Cell]:
    # Tuning may choose other settings on each split, which must not part a tuned row.
    versions = grouped(runs, lambda run: (run.model, run.trials, run.recipe, "" if run.trials else run.variant))
    names = {key: (*key[:2], _common_settings(pool)) for key, pool in versions.items()}
    uses = Counter(names.values())
    for key, pool in versions.items():
        (model, trials, variant), first = names[key], pool[0]
        version = first.recipe[:TAG_LENGTH] if uses[names[key]] > 1 or model in edited_models else ""
        # With the same name and settings, only a change to a built-in model, its preset or a file that a setting names
        # gives the same code another recipe.
        twins = [
            other
            for name, other in versions.items()
            if names[name] == names[key] and not trials and other[0].code == first.code
        ]
        is_outdated = (model, first.recipe) in replaced or any(newest(twin) > newest(pool) for twin in twins)
        for control, own in grouped(pool, lambda run: run.control).items():
            scored = [run for run in own if run.score("test", column.metric) is not None] or own
            distinct = tuple(run for seeds in by_split(scored).values() for run in seeds)
            row = Row(model, variant, version, trials, control, first.family, all(run.inductive for run in own))
            yield Cell(row, column, distinct, len(scored) - len(distinct), is_outdated)


def _common_settings(runs: Sequence[Record]) -> str:
    variants = {run.variant for run in runs}
    return variants.pop() if len(variants) == 1 else ""
