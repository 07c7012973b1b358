"""The fields of a record that say how well a run predicted."""

import math
from typing import Any

import numpy as np

from graphssl.metrics import METRICS, Metric, score
from graphssl.runs.record import pack_bits


def scores_of(
    part: str, metric: Metric, labels: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray
) -> dict[str, Any]:
    """Every metric on the nodes of `part`, "val" or "test". The arrays hold those nodes alone."""
    scores = {name: score(name, labels, probabilities, predicted) for name in METRICS}
    named = {**scores, "score": scores[metric]}
    return {f"{part}_{name}": None if math.isnan(value) else round(value, 6) for name, value in named.items()}


def scores_on_test(
    metric: Metric,
    labels: np.ndarray,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    test: np.ndarray,
    commonest_class: int,
) -> dict[str, Any]:
    """The test scores, with what a paired comparison needs to know of each test node. The arrays hold all nodes."""
    truth = labels[test]
    return {
        **scores_of("test", metric, truth, probabilities[test], predicted[test]),
        "majority_accuracy": float(np.mean(truth == commonest_class)) if len(test) else None,
        "test_nodes": pack_bits(np.isin(np.arange(len(labels)), test)),
        "test_correct": pack_bits(predicted[test] == truth),
    }
