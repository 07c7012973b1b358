"""A report as one HTML page, and a run as a short summary. The templates escape all text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, floor, log10

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from graphssl.families import FAMILIES
from graphssl.metrics import METRICS, SCALES
from graphssl.reporting.analysis.cells import GROUP_TITLES, Cell, Column, by_column, floor_of, score_title
from graphssl.reporting.analysis.comparison import Comparison
from graphssl.reporting.analysis.verdict import SMALL_GAIN, Verdict
from graphssl.reporting.render.tables import Table
from graphssl.reporting.splits import grouped
from graphssl.runs.record import Record
from graphssl.targets import TARGETS
from graphssl.utils.escape import terminal_text
from graphssl.utils.text import counted

TICK_STEPS = (0.1, 0.2, 0.25, 0.5, 1, 2, 2.5, 5)  # times a power of ten
MOST_STEPS = 5


@dataclass(frozen=True)
class Panel:
    """One data set's part of the comparison figure.

    The template draws it, since matplotlib would take longer than the rest of the report and could not follow
    the width of the window.
    """

    column: Column
    cells: list[Cell]
    floor: float | None
    ticks: list[float]

    def tick_text(self, tick: float) -> str:
        return f"{round(self.column.scale.factor * tick, 12) + 0.0:g}"

    def x(self, score: float) -> str:
        return f"{100 * (score - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]):.2f}%"


def report_content(
    cells: Sequence[Cell],
    verdicts: Sequence[Verdict],
    comparisons: Sequence[Comparison],
    tables: Sequence[Table],
    notes: Sequence[str],
) -> str:
    """The report with its styles, fit to stand inside another page."""
    return render(
        "report.html",
        verdicts=verdicts,
        comparisons=comparisons,
        tables=tables,
        notes=notes,
        panels=[_panel(members) for members in by_column(cell for cell in cells if cell.test).values()],
        groups={cell.row.group: GROUP_TITLES[cell.row.group] for cell in cells},
        small_gain=SMALL_GAIN,
        provenance=_provenance([run for cell in cells for run in cell.runs]),
        sources=_sources(cells),
    )


def whole_page(content: str, verdicts: Sequence[Verdict]) -> str:
    """A document around the result of `report_content`."""
    names = ", ".join(dict.fromkeys(verdict.data for verdict in verdicts))
    return render("page.html", title=f"Does the graph help? {names}", content=Markup(content))


def run_summary(record: Record) -> str:
    """One run's scores, and how it was made, as HTML for a notebook."""
    scores = {metric: [record.score(of, metric) for of in ("val", "test", "majority")] for metric in METRICS}
    return render(
        "run.html",
        run=record,
        target=TARGETS[record.task],
        scale=SCALES[record.metric],
        scales=SCALES,
        kind=FAMILIES[record.family].adjective,
        scores={metric: values for metric, values in scores.items() if values[:2] != [None, None]},
        provenance=_provenance([record]),
    )


def _panel(cells: list[Cell]) -> Panel:
    majority = floor_of(cells)
    marks = [majority, *(cell.published and cell.published.score for cell in cells)]
    marks += [end for cell in cells if cell.test for end in (cell.test.low, cell.test.mean, cell.test.high)]
    low, high = (extreme(mark for mark in marks if mark is not None) for extreme in (min, max))
    scale = cells[0].column.scale
    power = 10.0 ** floor(log10(max(high - low, 0.01 * scale.unit(high))))
    steps = (power * factor for factor in TICK_STEPS)
    step = next(step for step in steps if ceil(high / step) - floor(low / step) <= MOST_STEPS)
    first = floor(low / step) - (low >= scale.highest)
    ticks = [step * index for index in range(first, max(ceil(high / step), first + 1) + 1)]
    return Panel(cells[0].column, cells, majority, ticks)


def _provenance(runs: Sequence[Record]) -> dict[str, str]:
    seconds = sum(run.train_seconds for run in runs)
    duration = f"{seconds:.1f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
    facts = {
        "Training": [f"{counted(len(runs), 'run')} in {duration}"],
        "Hardware": [run.hardware for run in runs],
        "Software": [f"{name} {version}" for run in runs for name, version in run.versions.items()],
        "Git revision": [run.git_revision or "" for run in runs],
    }
    return {name: ", ".join(filter(None, dict.fromkeys(values))) for name, values in facts.items() if any(values)}


def _sources(cells: Sequence[Cell]) -> dict[str, str]:
    """Each source of published figures, and what is quoted from it."""
    quoted = [(cell.published.source, cell.row.model) for cell in cells if cell.published]
    quoted += [(best.source, column.data) for column in by_column(cells) if (best := column.published())]
    by_source = grouped(dict.fromkeys(quoted), lambda pair: pair[0])
    return {source: ", ".join(name for _, name in pairs) for source, pairs in by_source.items()}


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("graphssl.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: terminal_text(value) if type(value) is str else value,
    )
    environment.filters.update(score_title=score_title)
    return environment
