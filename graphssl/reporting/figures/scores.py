"""Figures that compare models' test scores."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphssl.reporting.analysis.cells import (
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
from graphssl.reporting.analysis.names import renamed
from graphssl.reporting.figures.style import (
    CURVE_COLOURS,
    GROUP_COLOURS,
    INK,
    MARKERS,
    MUTED,
    house_style,
    key,
    label,
    legend_below,
    panel_grid,
    short_labels,
)
from graphssl.runs.record import Record
from graphssl.utils.errors import GraphSSLError, unknown

# The settings that a curve can run over, with the name of its file and the title of its axis.
CURVES = {
    "labels_per_class": ("labels_curve", "Labels per class"),
    "edge_noise": ("edge_noise_curve", "Share of edges rewired"),
    "label_noise": ("label_noise_curve", "Share of training labels changed"),
}
Names = Mapping[str, str] | None
DASHES = {"features": "--", "graph": "-.", "joint": "-", "control": ":"}
PUBLISHED_MARK: dict[str, Any] = {"markersize": 4, "markerfacecolor": "none", "markeredgewidth": 0.7}


def benchmark_figures(records: Sequence[Record], metric: str | None = None, rename: Names = None) -> dict[str, Figure]:
    """What can be drawn of many runs, by name: "comparison", and a curve for each setting of `CURVES` that varies."""
    figures, cells = {"comparison": comparison_figure(records, metric, rename)}, _tested_cells(records, metric, None)
    for setting, (name, _) in CURVES.items():
        if _sweeps(cells, setting):
            figures[name] = study_figure(records, setting, metric, rename)
    return figures


@house_style()
def comparison_figure(
    records: Iterable[Record], metric: str | None = None, rename: Names = None, with_floor: bool = True
) -> Figure:
    """Each model's mean and 95% interval beside its published figure, with a panel per data set.

    Without the floor, which is the score of a constant prediction, the axes span only the models' scores.
    """
    cells = _tested_cells(records, metric, rename)
    columns, rows = by_column(cells), rows_of(cells)
    # Half a line of space sets the families apart.
    heights = {row: place + 0.5 * list(GROUP_TITLES).index(row.group) for place, row in enumerate(rows)}
    protocols = {column.protocol for column in columns}
    figure, panels = panel_grid(len(columns), height=0.9 + 0.19 * len(rows), sharey=True)
    for axes, (column, members) in zip(panels, columns.items(), strict=True):
        for cell in members:
            _draw_interval(axes, cell, heights[cell.row])
        if with_floor and (floor := floor_of(members)) is not None:
            axes.axvline(column.scale.factor * floor, color=MUTED, linestyle=":", linewidth=1)
        axes.set_title(_title(column, with_protocol=len(protocols) > 1))
        axes.set_xlabel(score_title(column.metric))
        axes.set_yticks(list(heights.values()), short_labels(row.title for row in rows))
        axes.set_ylim(heights[rows[-1]] + 0.7, heights[rows[0]] - 0.7)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.margins(x=0.08)
        axes.grid()

    keys: dict[str, Artist] = {GROUP_TITLES[row.group]: key(GROUP_COLOURS[row.group], linestyle="-") for row in rows}
    if any(cell.published is not None for cell in cells):
        keys["Published"] = key(INK, "D", **PUBLISHED_MARK)
    if with_floor and any(floor_of(members) is not None for members in columns.values()):
        keys[cells[0].target.constant_title.capitalize()] = key(MUTED, "", linestyle=":", linewidth=1)
    legend_below(figure, list(keys.items()))
    return figure


def labels_curve_figure(records: Iterable[Record], metric: str | None = None) -> Figure:
    return study_figure(records, "labels_per_class", metric)


@house_style()
def study_figure(records: Iterable[Record], setting: str, metric: str | None = None, rename: Names = None) -> Figure:
    """The test score against "labels_per_class", "edge_noise" or "label_noise", with a panel per data set."""
    if setting not in CURVES:
        raise unknown("setting", setting, CURVES)
    if not (sweeps := _sweeps(_tested_cells(records, metric, rename), setting)):
        raise GraphSSLError(f"These runs have no two values to draw a curve through. Give --data.{setting} a list.")
    rows = rows_of(cell for points in sweeps.values() for _, cell in points)
    figure, panels = panel_grid(len(sweeps), height=2.6)
    keys: dict[Row, Artist] = {}
    for axes, (column, points) in zip(panels, sweeps.items(), strict=True):
        for row in rows_of(cell for _, cell in points):
            keys[row] = _draw_curve(axes, [(value, cell) for value, cell in points if cell.row == row], rows.index(row))
        values = sorted({value for value, _ in points})
        axes.set_xscale("log" if setting == "labels_per_class" else "linear")
        axes.set_xticks(values, [f"{value:g}" for value in values])
        axes.minorticks_off()
        axes.set_title(_title(column, with_protocol=len({other.protocol for other in sweeps}) > 1))
        axes.set(xlabel=CURVES[setting][1], ylabel=score_title(column.metric))
        axes.grid()
    legend_below(figure, list(zip(short_labels(row.title for row in rows), map(keys.__getitem__, rows), strict=True)))
    return figure


def _sweeps(cells: Sequence[Cell], setting: str) -> dict[Column, list[tuple[float, Cell]]]:
    """Each cell with its value, under the column that it has apart from that setting, where the value varies."""
    sweeps = defaultdict(list)
    for cell in cells:
        column, others = cell.column, dict(cell.column.settings)
        if setting != "labels_per_class":
            value = others.pop(setting, 0.0)
            sweeps[replace(column, settings=tuple(others.items()))].append((value, cell))
        elif column.labels_per_class:
            sweeps[replace(column, labels_per_class=None)].append((column.labels_per_class, cell))
    return {column: points for column, points in sweeps.items() if len({value for value, _ in points}) > 1}


def _tested_cells(records: Iterable[Record], metric: str | None, rename: Names) -> list[Cell]:
    cells = [cell for cell in renamed(build_cells(records, metric), rename or {}) if cell.test is not None]
    if not cells:
        raise GraphSSLError(
            "None of these runs has a test score to draw. Use a split with test nodes, or another --metric."
        )
    return cells


def _title(column: Column, with_protocol: bool) -> str:
    lines = [
        replace(column, settings=()).title,
        *column.condition.split(", "),
        *column.protocol.split(", ") * with_protocol,
    ]
    return "\n".join(label(line, 60) for line in lines if line)


def _as_shown(cell: Cell) -> np.ndarray:
    """Mean, low and high. Matplotlib leaves out the NaN ends of a single run."""
    assert cell.test is not None
    return cell.column.scale.factor * np.array([cell.test.mean, cell.test.low, cell.test.high], dtype=float)


def _draw_interval(axes: Axes, cell: Cell, height: float) -> None:
    mean, low, high = _as_shown(cell)
    colour = GROUP_COLOURS[cell.row.group]
    # The end marks keep an interval visible when it is narrower than the dot.
    axes.plot([low, high], [height, height], "|-", color=colour, markersize=5, markeredgewidth=0.7)
    axes.plot(mean, height, "o", color=colour, markersize=3.5)
    if cell.published is not None:
        axes.plot(cell.column.scale.factor * cell.published.score, height, "D", color=INK, **PUBLISHED_MARK)


def _draw_curve(axes: Axes, points: Sequence[tuple[float, Cell]], place: int) -> Line2D:
    """Each model has a colour and a marker of its own, and the dashes tell its family."""
    values, cells = zip(*points, strict=True)
    mean, low, high = np.transpose([_as_shown(cell) for cell in cells])
    colour, group = CURVE_COLOURS[place % len(CURVE_COLOURS)], cells[0].row.group
    axes.fill_between(values, low, high, color=colour, alpha=0.15, linewidth=0)
    marker, dashes = MARKERS[place % len(MARKERS)], DASHES[group]
    return axes.plot(values, mean, color=colour, marker=marker, linestyle=dashes, markersize=3.5)[0]
