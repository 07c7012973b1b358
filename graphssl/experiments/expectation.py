"""How good the predictions for the unlabelled nodes are likely to be. Test nodes need not resemble them."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from graphssl.data.graph import Graph
from graphssl.metrics import TITLES, score
from graphssl.runs.nodes import SPLIT_CODES, Nodes
from graphssl.runs.record import Record

FEWEST_HELD_OUT, FEWEST_COMPARED = 20, 20
MOST_NODES, DRAWN_LABELS = 20_000, 100_000
# Two sets differ in a column if it tells them apart with this ROC AUC, and by this many standard errors.
CLEAR_DIFFERENCE, STANDARD_ERRORS = 0.65, 5.0
MOST_COLUMNS_COMPARED, MOST_NAMED = 200, 3


def expected_score(graph: Graph, nodes: Nodes) -> float | None:
    """The score if the unlabelled nodes' classes followed their probabilities, which held-out labels calibrated."""
    if not graph.target.has_classes:
        return None
    asked = _some(graph.source.is_asked)
    if np.count_nonzero(nodes.split >= SPLIT_CODES["validation"]) < FEWEST_HELD_OUT or not len(asked):
        return None
    if graph.metric == "accuracy":
        return round(float(nodes.probabilities[asked, nodes.predicted[asked]].mean()), 6)
    rows = np.tile(asked, -(-DRAWN_LABELS // len(asked)))
    probabilities = nodes.probabilities[rows]
    labels = (np.log(probabilities + 1e-12) + np.random.default_rng(0).gumbel(size=probabilities.shape)).argmax(1)
    expected = score(graph.metric, labels, probabilities, nodes.predicted[rows])
    return None if np.isnan(expected) else round(expected, 6)


def describe_expectation(graph: Graph, record: Record) -> list[str]:
    """Lines for the end of a run."""
    lines, asked = [], np.count_nonzero(graph.source.is_asked)
    if record.expected_score is not None:
        estimate = f"{TITLES[graph.metric]} about {record.expected_score:.0%}"
        lines.append(f"  {'expected':<11} {estimate} on the {asked:,} unlabelled nodes")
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
        yield "edges", degrees[rows if source.stand_ins is None else source.stand_ins[rows]]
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
