"""The figures of a single run."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphssl.metrics import SCALES, ranked_classes
from graphssl.reporting.figures.answers import lists_figure, numbers_figure
from graphssl.reporting.figures.embeddings import embedding_figure
from graphssl.reporting.figures.network import network_figure
from graphssl.reporting.figures.probabilities import precision_recall_figure, reliability_figure
from graphssl.reporting.figures.style import INK, MUTED, PALETTE, house_style, label, panel_grid, short_labels
from graphssl.runs.finished import FinishedRun
from graphssl.runs.nodes import Nodes
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import counted

MAX_COUNTED_CLASSES = 15  # beyond this the counts no longer fit their squares
MAX_NAMED_CLASSES = 120
FEWEST_NODES_FOR_CURVES = 30


def run_figures(run: FinishedRun) -> dict[str, Figure]:
    """What can be drawn of a run, by name: "network" or "embeddings", and whichever others apply to it."""
    nodes, figures = run.nodes, {}
    if nodes.edges is not None:
        figures["network"] = network_of(nodes, nodes.edges)
    else:
        panel = {f"{run.record.model} on {run.record.data}": nodes.embeddings}
        figures["embeddings"] = embedding_figure(panel, *nodes.target.strata(nodes.labels))
    if _curves(run.metrics):
        figures["curves"] = curves_figure(run.metrics, run.record.best_epoch)
    figures |= answer_figures(nodes)
    if (scored := nodes.scored()) and scored[0] != "training" and nodes.target.has_classes:
        figures |= _probability_figures(run, *scored)
    return figures


def network_of(nodes: Nodes, edges: np.ndarray) -> Figure:
    """Without classes, a colour is a range of the numbers or a node's rarest label, and no answer is drawn."""
    codes, names = nodes.target.strata(nodes.labels)
    return network_figure(nodes.names, edges, codes, nodes.predicted if nodes.target.has_classes else None, names)


def answer_figures(nodes: Nodes) -> dict[str, Figure]:
    """The one that compares the predictions with the labels, if any node has one."""
    if not (scored := nodes.scored()):
        return {}
    (split, mask), names = scored, nodes.class_names
    if nodes.target.has_classes:
        return {"confusion": confusion_figure(nodes.labels[mask], nodes.predicted[mask], names, split)}
    if nodes.intervals is None:
        return {"labels": lists_figure(nodes.labels[mask], nodes.probabilities[mask], names, split)}
    return {"errors": numbers_figure(nodes.labels[mask], nodes.predicted[mask], nodes.intervals[mask], names[0], split)}


@house_style()
def curves_figure(metrics: pd.DataFrame, best_epoch: int | None = None) -> Figure:
    """Each loss term and validation score in `metrics.csv` against the epoch."""
    curves = _curves(metrics)
    if not curves:
        raise GraphSSLError("This run logged no losses or validation scores, so it has no curves.")
    figure, panels = panel_grid(len(curves), height=2.4, sharex=True)
    for axes, (quantity, lines) in zip(panels, curves.items(), strict=True):
        for (name, values), colour in zip(lines.items(), cycle(PALETTE)):
            marker = "o" if len(values) < 20 else ""
            colour = INK if name == "validation" else colour
            axes.plot(values, color=colour, marker=marker, markersize=3, label=label(name))
        if best_epoch is not None and best_epoch >= 0:
            axes.axvline(best_epoch, color=MUTED, linestyle=":", linewidth=1, label="weights kept")
        axes.set(xlabel="Epoch", ylabel=label(quantity))
        peaks = [values.max() for values in lines.values() if values.max() > 0]
        if scales := [scale for scale in SCALES.values() if scale.title in lines and quantity != "Loss"]:
            ticks = {tick: tick / scales[0].factor for tick in axes.get_yticks()}
            axes.set_yticks([tick for tick, value in ticks.items() if any(s.clipped(value) == value for s in scales)])
        elif peaks and max(peaks) > 20 * min(peaks):  # A heavy context loss would flatten the others.
            axes.set_yscale("log")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
        axes.legend()
    return figure


@house_style()
def confusion_figure(
    true: np.ndarray, predicted: np.ndarray, class_names: Sequence[str] | np.ndarray, split: str = "test"
) -> Figure:
    """True against predicted classes. Shades are shares of a row, so that rare classes show too."""
    true, predicted = np.asarray(true), np.asarray(predicted)
    true, predicted = true[true >= 0], predicted[true >= 0]
    if not len(true):
        raise GraphSSLError("A confusion matrix needs labelled nodes, and none was given.")
    classes = len(class_names)
    counts = np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)

    side = float(np.clip(0.36 * classes, 2.0, max(5.0, min(0.09 * classes, 10.0))))
    names = short_labels(class_names, 24) if classes <= MAX_NAMED_CLASSES else []
    font_size = min(8.0, 0.85 * 72 * side / max(len(names), 1))
    longest = max(map(len, names), default=0)
    name_inches = 0.6 * longest * font_size / 72
    figure = Figure((side + name_inches + 1.2, side + name_inches + 0.6), layout="compressed")
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="nearest")
    bar = figure.colorbar(image, label="Share of the true class (%)", aspect=10 * side, pad=0.03)
    bar.ax.spines[:].set_visible(False)

    rotation = 0 if name_inches < side / classes else 45 if classes <= MAX_COUNTED_CLASSES else 90
    axes.set_xticks(range(len(names)), names, fontsize=font_size)
    for name in axes.get_xticklabels() if rotation else []:
        name.set(rotation=rotation, ha="right", va="center", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names, fontsize=font_size)
    axes.tick_params(length=0, pad=5)
    axes.spines[:].set_visible(False)
    axes.set(xlabel="Predicted", ylabel="True class")
    nodes = counted(len(true), f"{split} node")
    axes.set_title(f"{nodes}, {SCALES['accuracy'].score_text(float(np.mean(true == predicted)))} correct")
    if classes <= MAX_COUNTED_CLASSES:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 55 else INK
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    return figure


def _probability_figures(run: FinishedRun, split: str, mask: np.ndarray) -> dict[str, Figure]:
    labels, names = run.nodes.labels[mask], run.nodes.class_names
    if len(labels) < FEWEST_NODES_FOR_CURVES or run.nodes.probabilities.shape != (len(mask), len(names)):
        return {}
    probabilities = np.nan_to_num(run.nodes.probabilities[mask].astype(float))
    figures = {"reliability": reliability_figure(labels, probabilities, names, split)}
    # Among several classes, precision and recall matter when some are rare, which is when accuracy is not the metric.
    most_curves = 1 if run.record.metric == "accuracy" else len(PALETTE)
    if 1 <= len(ranked_classes(labels)) <= most_curves:
        figures["precision_recall"] = precision_recall_figure(labels, probabilities, names, split)
    return figures


def _curves(metrics: pd.DataFrame) -> dict[str, dict[str, pd.Series]]:
    """The logged values by epoch, under the title of the axis that they share."""
    if metrics.empty:
        return {}
    by_epoch = metrics.replace([np.inf, -np.inf], np.nan).groupby("epoch").mean()
    logged = {name: values.dropna() for name, values in by_epoch.items() if values.notna().any()}
    losses = {name.removeprefix("loss_"): logged[name] for name in logged if name.startswith("loss_")}
    if "val_loss" in logged:
        losses["validation"] = logged["val_loss"]
    curves = {"Loss": losses} if losses else {}
    for name, scale in SCALES.items():
        if f"val_{name}" in logged:
            axis = "Validation score (%)" if scale.in_percent else "Validation score"
            curves.setdefault(axis, {})[scale.title] = scale.factor * logged[f"val_{name}"]
    for name, values in logged.items():  # A model's own metrics, each of which has a scale of its own.
        if name.startswith("val_") and (own := name.removeprefix("val_")) not in ("loss", *SCALES):
            curves[f"Validation {own}"] = {own: values}
    return curves
