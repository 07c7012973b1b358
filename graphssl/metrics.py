"""The scores that weights are chosen by and runs are judged by."""

from typing import Literal, get_args

import numpy as np

Metric = Literal["accuracy", "macro_f1", "roc_auc", "average_precision"]

METRICS: tuple[Metric, ...] = get_args(Metric)
TITLES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}


def score(metric: Metric, labels: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray | None = None) -> float:
    """One score of `probabilities` [nodes, classes], or NaN if these nodes cannot give it.

    ROC AUC and average precision rank the rarer of two classes. With more, they are the mean over the classes
    present, each against the rest.

    Args:
        predicted: The classes answered, if they are not the likeliest ones.
    """
    if metric in ("roc_auc", "average_precision"):
        rank_score = _roc_auc if metric == "roc_auc" else _average_precision
        scores = [rank_score(labels == label, probabilities[:, label]) for label in ranked_classes(labels)]
        return float(np.mean(scores)) if scores else np.nan
    if not len(labels):
        return np.nan
    predicted = probabilities.argmax(1) if predicted is None else predicted
    return float(np.mean(predicted == labels)) if metric == "accuracy" else _macro_f1(labels, predicted)


def ranked_classes(labels: np.ndarray) -> list[int]:
    """The classes that a ranking metric averages over."""
    present, sizes = np.unique(labels, return_counts=True)
    if len(present) == 2:
        return [int(present[int(sizes[1] <= sizes[0])])]
    return present.tolist() if len(present) > 2 else []


def _macro_f1(labels: np.ndarray, predicted: np.ndarray) -> float:
    mentions = np.bincount(np.r_[labels, predicted])
    hits = np.bincount(labels[labels == predicted], minlength=len(mentions))
    return float(np.mean(2 * hits[mentions > 0] / mentions[mentions > 0]))


def _counts_by_value(is_member: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many members and how many others have each distinct value, from the highest down."""
    _, place, sizes = np.unique(-values, return_inverse=True, return_counts=True)
    members = np.bincount(place[is_member], minlength=len(sizes))
    return members, sizes - members


def _roc_auc(is_member: np.ndarray, values: np.ndarray) -> float:
    members, others = _counts_by_value(is_member, values)
    return others @ (members.cumsum() - members / 2) / (members.sum() * others.sum())


def _average_precision(is_member: np.ndarray, values: np.ndarray) -> float:
    members, others = _counts_by_value(is_member, values)
    return members @ (members.cumsum() / (members + others).cumsum()) / members.sum()
