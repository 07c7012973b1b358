"""Calibrating an ensemble's members and choosing their weights, on held-out labels."""

import numpy as np
from scipy.special import softmax

from graphssl.models.parts.calibration import Calibration

ROUNDS = 25
FOLDS = 5
LABELS_TO_TRUST = 300  # With this many, the greedy weights count as much as the even ones.
# Even weights favour the members that do best from a handful of labels, and each label moves them only a little.
PRIORS, EVIDENCE = {"gcn": 4.0, "grand": 4.0, "deepwalk": 4.0}, 0.25
CLEARLY_COMMONER, LIFT_DAMPING = 1.5, 0.2

Outputs = dict[str, np.ndarray]  # Each member's logits or probabilities [nodes, classes].
Mixture = dict[str, float]


def mix(mixture: Mixture, probabilities: Outputs) -> np.ndarray:
    """The ensemble's logits, from its members' calibrated probabilities."""
    mean = sum(weight * probabilities[name] for name, weight in mixture.items())
    return np.log(np.maximum(mean, 1e-30)).astype(np.float32)


def calibrate(logits: Outputs, labels: np.ndarray, is_few: bool) -> dict[str, Calibration]:
    """A few labels can give a temperature, but not a bias for each class."""
    return {name: Calibration.fitted(each, labels, with_bias=not is_few) for name, each in logits.items()}


def calibrated(logits: Outputs, calibrations: dict[str, Calibration]) -> Outputs:
    return {name: calibrations[name].probabilities(each) for name, each in logits.items()}


def calibrated_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    logs = Calibration.fitted(logits, labels, with_bias=True).log_probabilities(logits)
    return float(-logs[np.arange(len(labels)), labels].sum() / max(1, len(labels)))


def choose_mixture(probabilities: Outputs, labels: np.ndarray, is_few: bool) -> Mixture:
    """The greedy weights. With few labels they are shrunk toward even ones."""
    if not (probabilities and len(labels)):
        return {name: 1 / len(probabilities) for name in probabilities}
    of_truth = np.stack([each[np.arange(len(labels)), labels] for each in probabilities.values()])
    names, weights = list(probabilities), _greedy_weights(of_truth)
    if is_few:
        trust = len(labels) / (len(labels) + LABELS_TO_TRUST)
        weights = trust * weights + (1 - trust) * _even_weights(of_truth, names)
    return {names[member]: float(weights[member]) for member in np.argsort(-weights, kind="stable") if weights[member]}


def out_of_fold(logits: Outputs, labels: np.ndarray, is_few: bool) -> np.ndarray:
    """The ensemble's logits for each node, from calibrations and weights that never saw that node's label."""
    fold = np.argsort(np.argsort(labels, kind="stable")) % FOLDS
    mixed = np.zeros_like(next(iter(logits.values())))
    for is_held in (fold == index for index in np.unique(fold)):
        seen, held = ({name: each[mask] for name, each in logits.items()} for mask in (~is_held, is_held))
        calibrations = calibrate(seen, labels[~is_held], is_few)
        mixture = choose_mixture(calibrated(seen, calibrations), labels[~is_held], is_few)
        mixed[is_held] = mix(mixture, calibrated(held, calibrations))
    return mixed


def class_lift(sizes: np.ndarray, held_out: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """What to add to the logits of classes that are clearly commoner among the unlabelled nodes than their labels say.

    Their shares are estimated from the probabilities by expectation maximisation (Saerens et al., 2002). That runs
    away on vague probabilities, so no class is lifted beyond the one with the most labels.
    """
    lifts, shares = np.ones(len(sizes)), sizes.clip(1) / sizes.sum()
    if len(held_out) and len(unlabelled):
        is_commoner = unlabelled.mean(0) > CLEARLY_COMMONER * np.maximum(shares, held_out.mean(0))
        for _ in range(50):
            found = lifts * (unlabelled.T @ (1 / (unlabelled @ lifts))) / len(unlabelled) / shares + LIFT_DAMPING
            lifts = np.where(is_commoner, (found / found[sizes.argmax()]).clip(1, shares.max() / shares), 1)
    return np.log(lifts)


def _greedy_weights(of_truth: np.ndarray) -> np.ndarray:
    """Add whichever member lowers the log loss most, again and again (Caruana et al., ICML 2004)."""
    total, weights = np.full(of_truth.shape[1], 1e-30), np.zeros(len(of_truth))
    for _ in range(ROUNDS):
        best = int(np.log(total + of_truth).sum(1).argmax())
        total += of_truth[best]
        weights[best] += 1
    return weights / ROUNDS


def _even_weights(of_truth: np.ndarray, names: list[str]) -> np.ndarray:
    """A tempered posterior over the members. Those with next to no weight are not worth training again."""
    evidence = EVIDENCE * np.log(np.maximum(of_truth, 1e-6)).sum(1)
    weights = softmax(evidence + np.log([PRIORS.get(name, 1.0) for name in names]))
    weights[weights < weights.max() / ROUNDS] = 0
    return weights / weights.sum()
