"""Figures that compare models' test scores."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphssl.errors import GraphSSLError
from graphssl.reporting.cells import (
    GROUP_TITLES,
    Cell,
    Column,
    Row,
    build_cells,
    by_column,
    floor_of,
    rows_of,
    score_title,
)
from graphssl.reporting.figures.style import (
    GROUP_COLOURS,
    INK,
    MARKERS,
    MUTED,
    house_style,
    key,
    label,
    legend_below,
    panel_grid,
)
from graphssl.runs.record import Record

DASHES = ("-", "--", ":", "-.")
PUBLISHED_MARK: dict[str, Any] = {"markersize": 4, "markerfacecolor": "none", "markeredgewidth": 0.7}


def benchmark_figures(records: Sequence[Record], metric: str | None = None) -> dict[str, Figure]:
    """What can be drawn of many runs, by name: "comparison", and "labels_curve" if the number of labels varies."""
    figures = {"comparison": comparison_figure(records, metric)}
    if len({run.labels_per_class for run in records} - {None}) > 1:
        figures["labels_curve"] = labels_curve_figure(records, metric)
    return figures


@house_style()
def comparison_figure(records: Iterable[Record], metric: str | None = None) -> Figure:
    """Each model's mean and 95% interval beside its published figure, with a panel per data set."""
    cells = _tested_cells(records, metric)
    columns, rows = by_column(cells), rows_of(cells)
    # Half a line of space sets the families apart.
    heights = {row: place + 0.5 * list(GROUP_TITLES).index(row.group) for place, row in enumerate(rows)}
    protocols = {column.protocol for column in columns}
    figure, panels = panel_grid(len(columns), height=0.9 + 0.19 * len(rows), sharey=True)
    for axes, (column, members) in zip(panels, columns.items(), strict=True):
        for cell in members:
            _draw_interval(axes, cell, heights[cell.row])
        if (floor := floor_of(members)) is not None:
            axes.axvline(100 * floor, color=MUTED, linestyle=":", linewidth=1)
        axes.set_title(_title(column, with_protocol=len(protocols) > 1))
        axes.set_xlabel(score_title(column.metric))
        axes.set_yticks(list(heights.values()), [label(row.title) for row in rows])
        axes.set_ylim(heights[rows[-1]] + 0.7, heights[rows[0]] - 0.7)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.margins(x=0.08)
        axes.grid()

    keys: dict[str, Artist] = {GROUP_TITLES[row.group]: key(GROUP_COLOURS[row.group], linestyle="-") for row in rows}
    if any(cell.published is not None for cell in cells):
        keys["Published"] = key(INK, "D", **PUBLISHED_MARK)
    if any(floor_of(members) is not None for members in columns.values()):
        keys["Majority class"] = key(MUTED, "", linestyle=":", linewidth=1)
    legend_below(figure, list(keys.items()))
    return figure


@house_style()
def labels_curve_figure(records: Iterable[Record], metric: str | None = None) -> Figure:
    """The test score against labels per class, with 95% bands and a panel per data set."""
    cells = [cell for cell in _tested_cells(records, metric) if cell.column.labels_per_class is not None]
    if not cells:
        raise GraphSSLError("No run has a number of labels per class. Train with --data.labels_per_class.")
    sweeps: dict[Column, list[Cell]] = defaultdict(list)
    for cell in cells:
        sweeps[replace(cell.column, labels_per_class=None)].append(cell)
    rows = rows_of(cells)
    figure, panels = panel_grid(len(sweeps), height=2.6)
    keys: dict[Row, Artist] = {}
    for axes, (column, members) in zip(panels, sweeps.items(), strict=True):
        for row in rows_of(members):
            sibling = [other for other in rows if other.group == row.group].index(row)
            keys[row] = _draw_curve(axes, [cell for cell in members if cell.row == row], sibling)
        counts = sorted({cell.column.labels_per_class or 0 for cell in members})
        axes.set_xscale("log")
        axes.set_xticks(counts, map(str, counts))
        axes.minorticks_off()
        axes.set_title(_title(column, with_protocol=len({other.split for other in sweeps}) > 1))
        axes.set(xlabel="Labels per class", ylabel=score_title(column.metric))
        axes.grid()
    legend_below(figure, [(label(row.title), keys[row]) for row in rows])
    return figure


def _tested_cells(records: Iterable[Record], metric: str | None) -> list[Cell]:
    cells = [cell for cell in build_cells(records, metric) if cell.test is not None]
    if not cells:
        raise GraphSSLError(
            "None of these runs has a test score to draw. Use a split with test nodes, or another --metric."
        )
    return cells


def _title(column: Column, with_protocol: bool) -> str:
    return label(column.title, 60) + (f"\n{label(column.protocol)}" if with_protocol else "")


def _percentages(cell: Cell) -> np.ndarray:
    """Mean, low and high. Matplotlib leaves out the NaN ends of a single run."""
    assert cell.test is not None
    return 100 * np.array([cell.test.mean, cell.test.low, cell.test.high], dtype=float)


def _draw_interval(axes: Axes, cell: Cell, height: float) -> None:
    mean, low, high = _percentages(cell)
    colour = GROUP_COLOURS[cell.row.group]
    # The end marks keep an interval visible when it is narrower than the dot.
    axes.plot([low, high], [height, height], "|-", color=colour, markersize=5, markeredgewidth=0.7)
    axes.plot(mean, height, "o", color=colour, markersize=3.5)
    if cell.published is not None:
        axes.plot(100 * cell.published.score, height, "D", color=INK, **PUBLISHED_MARK)


def _draw_curve(axes: Axes, cells: Sequence[Cell], sibling: int) -> Line2D:
    """Colour tells the family, and marker and dashes the model within it."""
    counts = [cell.column.labels_per_class or 0 for cell in cells]
    mean, low, high = np.transpose([_percentages(cell) for cell in cells])
    colour = GROUP_COLOURS[cells[0].row.group]
    axes.fill_between(counts, low, high, color=colour, alpha=0.15, linewidth=0)
    marker, dashes = MARKERS[sibling % len(MARKERS)], DASHES[sibling % len(DASHES)]
    return axes.plot(counts, mean, color=colour, marker=marker, linestyle=dashes, markersize=3.5)[0]
