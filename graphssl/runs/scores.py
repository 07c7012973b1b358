"""The fields of a record that say how well a run predicted."""

import math
from typing import Any

import numpy as np

from graphssl.metrics import METRICS, SCALES, Metric, worth_of_a_hit
from graphssl.runs.record import NODE_GROUPS, pack_bits, pack_fractions
from graphssl.targets import Answers, Target


def scores_of(part: str, target: Target, metric: Metric, labels: np.ndarray, answers: Answers) -> dict[str, Any]:
    """Every metric on the nodes of `part`, "val" or "test". The arrays hold those nodes alone."""
    scores = _every_metric(part, target, labels, answers)
    return {**scores, f"{part}_score": scores[f"{part}_{metric}"]}


def scores_on_test(
    target: Target, metric: Metric, labels: np.ndarray, split: tuple[np.ndarray, ...], answers: Answers
) -> dict[str, Any]:
    """The test scores, with what a paired comparison needs to know of each test node.

    Args:
        labels: Those of all nodes.
        split: The training, validation and test nodes.
        answers: Those for the test nodes.
    """
    train, val, test = split
    truth = labels[test]
    scores, are_right = scores_of("test", target, metric, truth, answers), answers.are_right(truth)
    estimate, answer = target.constant_answer(labels[train], labels[val])
    constant = Answers(np.broadcast_to(estimate, answers.estimates.shape), answer.repeat(len(test), axis=0))
    # Accuracy needs no influence values, since `test_correct` gives them exactly.
    others = [name for name in target.metrics if name != "accuracy" and scores[f"test_{name}"] is not None]
    factors = target.influence_factors(truth)
    influences = {name: factors * answers.influence(name, truth) for name in others}
    worths = {name: worth_of_a_hit(name, truth, answers.predicted) for name in others}
    has_intervals = answers.intervals is not None and np.isfinite(answers.intervals).any()
    return {
        **scores,
        **_every_metric("majority", target, truth, constant),
        "test_calibration_error": _stored(target.calibration_error(answers.estimates, truth)),
        "test_coverage": _stored(float(are_right.mean())) if has_intervals else None,
        "test_nodes": pack_bits(np.bincount(test, minlength=len(labels)) > 0),
        "test_correct": pack_bits(are_right),
        "test_influence": {name: _by_group(values, test, len(labels)) for name, values in influences.items()},
        "test_hit_worth": {name: _stored(worth) for name, worth in worths.items() if worth is not None},
    }


def _every_metric(prefix: str, target: Target, labels: np.ndarray, answers: Answers) -> dict[str, float | None]:
    own = {name: _stored(answers.score(name, labels), name) for name in target.metrics}
    return {f"{prefix}_{name}": own.get(name) for name in METRICS}


def _stored(value: float, like: Metric = "accuracy") -> float | None:
    return None if math.isnan(value) else SCALES[like].rounded(value)


def _by_group(values: np.ndarray, nodes: np.ndarray, num_nodes: int) -> str:
    """A node has the same group in every run on its graph, so the sums can be paired across models and splits."""
    # NumPy freezes RandomState's stream, but not Generator's.
    groups = np.random.RandomState(0).permutation(num_nodes) % NODE_GROUPS
    return pack_fractions(np.bincount(groups[nodes], values, minlength=min(num_nodes, NODE_GROUPS)))
