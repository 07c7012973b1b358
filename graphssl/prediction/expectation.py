"""How good the predictions for the unlabelled nodes are likely to be. Test nodes need not resemble them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from graphssl.data.graph import Graph
from graphssl.metrics import SCALES, score
from graphssl.prediction.trained_run import TrainedRun
from graphssl.prediction.traits import traits_of
from graphssl.runs.nodes import SPLIT_CODES, Nodes
from graphssl.runs.record import Record

FEWEST_HELD_OUT, FEWEST_COMPARED = 20, 20
MOST_NODES, DRAWN_LABELS, MOST_DRAWN_ESTIMATES = 20_000, 100_000, 2_000_000
# Two sets differ in a column if it tells them apart with this ROC AUC, and by this many standard errors.
CLEAR_DIFFERENCE, STANDARD_ERRORS = 0.65, 5.0
MOST_COLUMNS_COMPARED, MOST_NAMED = 200, 3
CLEARLY_MORE_EDGES = 2


def expected_score(run: TrainedRun) -> float | None:
    """The worse of two estimates."""
    graph, nodes = run.graph, run.stored.nodes
    if not graph.source.is_asked.any() or np.count_nonzero(nodes.split >= SPLIT_CODES["validation"]) < FEWEST_HELD_OUT:
        return None
    scale, estimates = SCALES[graph.metric], [_with_as_few_edges(run)]
    # Average precision follows each label's share, which a model that has only met hubs misjudges for the others.
    if graph.metric != "average_precision" or np.isnan(estimates[0]):
        estimates.append(_by_confidence(graph, nodes))
    return min((scale.rounded(each) for each in estimates if np.isfinite(each)), key=scale.merit, default=None)


def _by_confidence(graph: Graph, nodes: Nodes) -> float:
    """The score if the unlabelled nodes' labels followed their answers, which held-out labels calibrated."""
    asked, held_out = _some(graph.source.is_asked), _some(nodes.split >= SPLIT_CODES["validation"])
    if graph.metric == "accuracy":  # Its mean over all draws is known.
        return float(nodes.probabilities[asked, nodes.predicted[asked]].mean())
    repeats = math.ceil(min(DRAWN_LABELS, MOST_DRAWN_ESTIMATES / graph.target.width) / len(asked))
    distinct = np.r_[asked, held_out]
    rows = np.r_[np.tile(np.arange(len(asked)), repeats), len(asked) : len(distinct)]
    answers, traits = nodes.answers.at(distinct[rows]), traits_of(graph, distinct)[rows]
    labels = graph.target.drawn(answers, nodes.labels[distinct[rows]], traits, np.random.default_rng(0))
    return answers.at(rows < len(asked)).score(graph.metric, labels[rows < len(asked)])


def _with_as_few_edges(run: TrainedRun) -> float:
    """The test score once the test nodes have as few edges as the unlabelled ones, or NaN if they have no more.

    A model that has only met hubs trusts a single neighbour as it would trust twenty, and shows no doubt.
    """
    graph = run.graph
    source, test, random = graph.source, graph.split.test, np.random.default_rng(0)
    degrees = np.diff(source.adjacency.indptr)
    ours, theirs = degrees[test], degrees[_some(source.is_asked)]
    if (
        source.timeline
        or len(test) < FEWEST_HELD_OUT
        or np.median(ours) < CLEARLY_MORE_EDGES * (np.median(theirs) + 0.5)
    ):
        return np.nan
    if run.scored.model.family == "features" or not (predictor := run.scored.untied()):
        return np.nan
    ranks = (np.argsort(np.argsort(ours)) + 0.5) / len(test)
    chances = np.ones(len(degrees))
    chances[test] = np.quantile(theirs, ranks) / ours.clip(1)
    edges, draws = source.edges, random.random(len(degrees))
    # Both listings of a pair draw the same number.
    is_kept = (draws[edges.sources] + draws[edges.targets]) % 1 < np.minimum(
        chances[edges.sources], chances[edges.targets]
    )
    thinned = replace(predictor.graph, source=replace(predictor.graph.source, edges=edges[is_kept]))
    return predictor.answers(test, thinned).score(graph.metric, graph.target.tamed(source.labels[test]))


def describe_expectation(graph: Graph, record: Record) -> list[str]:
    """Lines for the end of a run."""
    lines, asked = [], np.count_nonzero(graph.source.is_asked)
    if record.expected_score is not None:
        scale, expected = SCALES[graph.metric], record.expected_score
        about = f"{expected:.0%}" if scale.in_percent else scale.score_text(expected)
        lines.append(f"  {'expected':<11} {scale.title} about {about} on the {asked:,} unlabelled nodes")
    if differences := sorted(_differences(graph), reverse=True)[:MOST_NAMED]:
        lines.append(
            "  The unlabelled nodes differ from the labelled ones, so the test score does not hold for them. "
            f"They have {', '.join(words for _, words in differences)}."
        )
    return lines


def _differences(graph: Graph) -> Iterator[tuple[float, str]]:
    """For each column that tells the two sets apart: how well it does, and how they differ."""
    source = graph.source
    is_labelled = source.is_labelled[: source.num_rows]
    # A log grows, so the first dates always have fewer edges. They say nothing of whether the test score holds.
    is_compared = np.isin(np.arange(source.num_rows), graph.split.test) if source.timeline else is_labelled
    labelled, asked = _some(is_compared), _some(source.is_asked)
    if min(len(labelled), len(asked)) < FEWEST_COMPARED:
        return
    least = max(CLEAR_DIFFERENCE - 0.5, STANDARD_ERRORS * np.sqrt((1 / len(labelled) + 1 / len(asked)) / 12))
    is_asked = np.repeat([0, 1], [len(labelled), len(asked)])
    for name, values in _columns(graph, np.r_[labelled, asked]):
        filled = np.nan_to_num(values, nan=-np.inf)
        if (strength := abs(score("roc_auc", is_asked, np.c_[filled, filled]) - 0.5)) > least:
            yield strength, _contrast(name, values[len(labelled) :], values[: len(labelled)])


def _columns(graph: Graph, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The degrees, the first numbers, and the commonest of the sparse columns."""
    source, columns = graph.source, graph.columns
    if source.adjacency.nnz:
        degrees = np.diff(source.adjacency.indptr).astype(float)
        yield "edges", degrees[rows]
    numbers = columns.numbers.values[rows, :MOST_COLUMNS_COMPARED].astype(float)
    yield from zip((f"'{name}'" for name in columns.numbers.column_names), numbers.T, strict=False)
    for block in columns.counts:
        values, names = sp.csc_array(block.values[rows]), block.column_names
        for column in np.argsort(-np.diff(values.indptr), kind="stable")[: MOST_COLUMNS_COMPARED // 10]:
            yield f"'{names[column]}'", (values[:, [column]].toarray().ravel() > 0).astype(float)


def _contrast(name: str, asked: np.ndarray, labelled: np.ndarray) -> str:
    if abs(np.isnan(asked).mean() - np.isnan(labelled).mean()) > CLEAR_DIFFERENCE - 0.5:
        return f"no {name} in {np.isnan(asked).mean():.0%} of cases against {np.isnan(labelled).mean():.0%}"
    if np.isin(np.r_[asked, labelled], (0, 1)).all():
        return f"{name} in {asked.mean():.0%} of cases against {labelled.mean():.0%}"
    ours, theirs = np.nanmedian(asked), np.nanmedian(labelled)
    return (
        f"a median of {ours:,.4g} edges against {theirs:,.4g}"
        if name == "edges"
        else f"a median {name} of {ours:,.4g} against {theirs:,.4g}"
    )


def _some(mask: np.ndarray) -> np.ndarray:
    nodes = np.flatnonzero(mask)
    return nodes if len(nodes) <= MOST_NODES else np.random.default_rng(0).choice(nodes, MOST_NODES, replace=False)
