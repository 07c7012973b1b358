"""How good the predictions for the unlabelled nodes are likely to be. Test nodes need not resemble them."""

from typing import NamedTuple

import numpy as np

from graphssl.data.graph import Graph
from graphssl.metrics import SCALES
from graphssl.prediction.resemblance import Difference, beyond_all_held_out, clear_differences, importance_weights
from graphssl.prediction.traits import Trait, bearings, distance_to_training, own_columns, traits_of, wild_test_nodes
from graphssl.runs.record import Record
from graphssl.targets import Answers

FEWEST_HELD_OUT, MOST_NODES = 20, 4000
DRAWN_LABELS, MOST_DRAWN_ESTIMATES = 40_000, 500_000
# No figure is given if more than this share of the unlabelled nodes lies beyond all held-out ones in some trait.
MOST_BEYOND_IN_A_BEARING, MOST_BEYOND_IN_A_COLUMN = 0.05, 0.15
# Nor if the weighted nodes are worth less than this many even ones, and less than this share of themselves.
FEWEST_ALIKE, LEAST_SHARE_ALIKE = 40, 0.4
MOST_NAMED = 3
CLEAR_GAIN, STANDARD_ERRORS = 0.1, 4


class Expectation(NamedTuple):
    """The fields of a `Record`."""

    expected_score: float | None = None
    unlabelled_differ_by: str = ""


def expectation(graph: Graph, record: Record, validated: Answers, final: Answers) -> Expectation:
    """The score that the final answers claim, less what such claims fell short by on held-out nodes like these.

    Args:
        graph: As it was split for the last model that had held-out nodes.
        validated: That model's answers for every row.
    """
    held_out = _some(np.setdiff1d(np.r_[graph.split.val, graph.split.test], wild_test_nodes(graph)))
    asked = _some(np.flatnonzero(graph.source.is_asked))
    if len(held_out) < FEWEST_HELD_OUT or not len(asked):
        return Expectation()
    nodes, is_asked = np.r_[held_out, asked], np.repeat([False, True], [len(held_out), len(asked)])
    placed, answers = bearings(graph, nodes, record.family), validated.at(nodes)
    columns: list[Trait] = []
    # In a timed graph, totals and ages grow, so each date lies beyond the last.
    if record.family != "graph" and graph.columns.width and not graph.past:
        placed, columns = [*placed, distance_to_training(graph, nodes)], list(own_columns(graph, nodes))
    claims = [Trait(*each) for each in graph.target.claims(answers).items()]

    gaps = [
        *beyond_all_held_out(placed, is_asked, MOST_BEYOND_IN_A_BEARING),
        *beyond_all_held_out(columns + claims, is_asked, MOST_BEYOND_IN_A_COLUMN),
    ]
    differences = [*clear_differences(placed + columns, is_asked)] or gaps or [*clear_differences(claims, is_asked)]
    weights = importance_weights(placed + claims, columns, is_asked)
    if gaps or _worth(weights) < min(FEWEST_ALIKE, LEAST_SHARE_ALIKE * len(held_out)):
        return Expectation(None, _in_words(differences) or "columns that, taken together, few held-out nodes have")
    answers = answers.with_rows(is_asked, final.at(asked))
    estimate = _estimate(graph, answers, graph.source.labels[nodes], traits_of(graph, nodes, placed), weights)
    scale = SCALES[graph.metric]
    if graph.past and record.test_score is not None:
        # Dates differ more than the rows of one date show, so it takes much to expect more than the test gave.
        error = np.sqrt(validated.at(held_out).variance(graph.metric, graph.source.labels[held_out]))
        gain = scale.merit(estimate - record.test_score)
        if 0 < gain < max(CLEAR_GAIN * scale.unit(record.test_score), STANDARD_ERRORS * error):
            estimate = record.test_score
    return Expectation(
        scale.rounded(scale.clipped(estimate)) if np.isfinite(estimate) else None, _in_words(differences)
    )


def describe_expectation(graph: Graph, record: Record) -> list[str]:
    """Lines for the end of a run."""
    lines, nodes = [], f"the {np.count_nonzero(graph.source.is_asked):,} unlabelled nodes"
    if record.expected_score is not None:
        scale, expected = SCALES[graph.metric], record.expected_score
        about = f"{expected:.0%}" if scale.in_percent else scale.score_text(expected)
        lines.append(f"  {'expected':<11} {scale.title} about {about} on {nodes}")
    elif record.unlabelled_differ_by:
        lines.append(f"  {'expected':<11} no figure, as too few held-out nodes resemble {nodes}")
    if record.unlabelled_differ_by:
        promises = "and the intervals do" if record.task == "regression" else "does"
        lines.append(
            f"  The unlabelled nodes differ from the labelled ones, so the test score {promises} not carry over to "
            f"them. They have {record.unlabelled_differ_by}."
        )
    return lines


def _estimate(graph: Graph, answers: Answers, labels: np.ndarray, traits: np.ndarray, weights: np.ndarray) -> float:
    """A doubly robust estimate (Bang and Robins, 2005). The held-out nodes come first, and have `weights`."""
    target, metric, held_out = graph.target, graph.metric, np.arange(len(weights))
    count, unlabelled = min(DRAWN_LABELS, MOST_DRAWN_ESTIMATES // target.width), np.arange(len(weights), len(labels))
    asked, even = (np.resize(nodes, max(1, count // len(nodes)) * len(nodes)) for nodes in (unlabelled, held_out))
    alike = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count)

    # Each sample gets labels by the chances that its answers state.
    rows = np.r_[held_out, asked, even, alike]
    drawn = target.drawn(answers.at(rows), target.only(held_out, labels[rows]), traits[rows], np.random.default_rng(0))
    _, *samples = np.split(drawn, np.cumsum([len(held_out), len(asked), len(even)]))
    claimed, claimed_of_even, claimed_of_alike = (
        answers.at(nodes).score(metric, sample) for nodes, sample in zip((asked, even, alike), samples, strict=True)
    )
    truth = target.tamed(labels, answers.estimates)
    correction = answers.at(even).score(metric, truth[even]) - claimed_of_even
    further = answers.at(alike).score(metric, truth[alike]) - claimed_of_alike - correction
    if not (np.isfinite(further) and further):
        return claimed + correction
    # Uneven weights add noise, so what they change is believed only as far as it exceeds that.
    noise = answers.at(held_out).variance(metric, truth[held_out]) * (len(weights) / _worth(weights) - 1)
    return claimed + correction + further * max(0, 1 - noise / further**2)


def _worth(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(1 / np.square(weights).sum())


def _in_words(differences: list[Difference]) -> str:
    return "; ".join(words for _, words in sorted(differences, reverse=True)[:MOST_NAMED])


def _some(nodes: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(nodes)[:MOST_NODES]
