"""The fields of a record that say how well a run predicted."""

import math
from typing import Any

import numpy as np

from graphssl.metrics import METRICS, Metric, Reliability, influence, score
from graphssl.runs.record import NODE_GROUPS, pack_bits, pack_fractions


def scores_of(
    part: str, metric: Metric, labels: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray
) -> dict[str, Any]:
    """Every metric on the nodes of `part`, "val" or "test". The arrays hold those nodes alone."""
    scores = {f"{part}_{name}": _stored(score(name, labels, probabilities, predicted)) for name in METRICS}
    return {**scores, f"{part}_score": scores[f"{part}_{metric}"]}


def scores_on_test(
    metric: Metric,
    labels: np.ndarray,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    test: np.ndarray,
    commonest_class: int,
) -> dict[str, Any]:
    """The test scores, with what a paired comparison needs to know of each test node. The arrays hold all nodes."""
    truth, answers = labels[test], (probabilities[test], predicted[test])
    scores = scores_of("test", metric, truth, *answers)
    constant = np.broadcast_to(0.0, answers[0].shape), np.full(len(test), commonest_class)
    # Accuracy needs no influence values, since `test_correct` gives them exactly.
    others = [name for name in METRICS if name != "accuracy" and scores[f"test_{name}"] is not None]
    # Leaving a node out moves a score by this much more than the derivative says, which matters for a rare class.
    class_sizes = np.bincount(truth)[truth]
    scale = class_sizes / (class_sizes - 1).clip(min=1)
    influences = {name: scale * influence(name, truth, *answers) for name in others}
    return {
        **scores,
        **{f"majority_{name}": _stored(score(name, truth, *constant)) for name in METRICS},
        "test_calibration_error": _stored(Reliability.of(truth, answers[0]).error) if len(test) else None,
        "test_nodes": pack_bits(np.bincount(test, minlength=len(labels)) > 0),
        "test_correct": pack_bits(predicted[test] == truth),
        "test_influence": {name: _by_group(values, test, len(labels)) for name, values in influences.items()},
    }


def _stored(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 6)


def _by_group(values: np.ndarray, nodes: np.ndarray, num_nodes: int) -> str:
    """A node has the same group in every run on its graph, so the sums can be paired across models and splits."""
    # NumPy freezes RandomState's stream, but not Generator's.
    groups = np.random.RandomState(0).permutation(num_nodes) % NODE_GROUPS
    return pack_fractions(np.bincount(groups[nodes], values, minlength=min(num_nodes, NODE_GROUPS)))
