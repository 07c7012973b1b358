"""Choosing an ensemble's weights on validation labels."""

from collections import Counter

import numpy as np

from graphssl.models.parts.calibration import Calibration

ROUNDS = 25
FOLDS = 5

Outputs = dict[str, np.ndarray]  # Each member's logits or probabilities [nodes, classes].
Mixture = dict[str, float]


def mix(mixture: Mixture, probabilities: Outputs) -> np.ndarray:
    """The ensemble's logits, from its members' calibrated probabilities."""
    mean = sum(weight * probabilities[name] for name, weight in mixture.items())
    return np.log(np.maximum(mean, 1e-30)).astype(np.float32)


def calibrate(logits: Outputs, labels: np.ndarray) -> dict[str, Calibration]:
    return {name: Calibration.fitted(each, labels, with_bias=True) for name, each in logits.items()}


def calibrated(logits: Outputs, calibrations: dict[str, Calibration]) -> Outputs:
    return {name: calibrations[name].probabilities(each) for name, each in logits.items()}


def calibrated_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    logs = Calibration.fitted(logits, labels, with_bias=True).log_probabilities(logits)
    return float(-logs[np.arange(len(labels)), labels].sum() / max(1, len(labels)))


def greedy_mixture(probabilities: Outputs, labels: np.ndarray) -> Mixture:
    """Add whichever member lowers the log loss most, again and again (Caruana et al., ICML 2004)."""
    if not (probabilities and len(labels)):
        return {name: 1 / len(probabilities) for name in probabilities}
    names = list(probabilities)
    of_truth = np.stack([each[np.arange(len(labels)), labels] for each in probabilities.values()])
    total, picks = np.full(len(labels), 1e-30), Counter[str]()
    for _ in range(ROUNDS):
        best = int(np.log(total + of_truth).sum(1).argmax())
        total += of_truth[best]
        picks[names[best]] += 1
    return {name: count / ROUNDS for name, count in picks.most_common()}


def out_of_fold(logits: Outputs, labels: np.ndarray) -> np.ndarray:
    """The ensemble's logits for each node, from calibrations and weights that never saw that node's label."""
    fold = np.argsort(np.argsort(labels, kind="stable")) % FOLDS
    mixed = np.zeros_like(next(iter(logits.values())))
    for is_held in (fold == index for index in np.unique(fold)):
        seen, held = ({name: each[mask] for name, each in logits.items()} for mask in (~is_held, is_held))
        calibrations = calibrate(seen, labels[~is_held])
        mixture = greedy_mixture(calibrated(seen, calibrations), labels[~is_held])
        mixed[is_held] = mix(mixture, calibrated(held, calibrations))
    return mixed
