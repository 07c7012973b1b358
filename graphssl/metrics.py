"""The scores that weights are chosen by and runs are judged by."""

from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import Literal, NamedTuple, get_args

import numpy as np

Metric = Literal["accuracy", "macro_f1", "roc_auc", "average_precision"]

RELIABILITY_BINS = 10
METRICS: tuple[Metric, ...] = get_args(Metric)
RANKING_METRICS = ("roc_auc", "average_precision")


@dataclass(frozen=True)
class Scale:
    """How a metric's values are judged and written.

    Attributes:
        in_percent: Scores are stored as fractions and shown in percent. Otherwise they are in the label's own units.
        floor: What a model that learnt nothing does, as it follows "no better than".
        floor_title: The same, as the name of a row.
    """

    title: str
    higher_is_better: bool = True
    lowest: float = 0.0
    highest: float = 1.0
    in_percent: bool = True
    floor: str = "always answering the commonest class"
    floor_title: str = "majority class"

    @property
    def perfect(self) -> float:
        return self.highest if self.higher_is_better else self.lowest

    @property
    def factor(self) -> int:
        """From a stored value to a shown one."""
        return 100 if self.in_percent else 1

    @property
    def heading(self) -> str:
        return f"{self.title} (%)" if self.in_percent else self.title

    def merit(self, value: float) -> float:
        """A score or a difference, with its sign chosen so that more is better."""
        return value if self.higher_is_better else -value

    def clipped(self, value: float) -> float:
        return min(max(value, self.lowest), self.highest)

    def unit(self, typical_score: float) -> float:
        """What a gain is large or small against. In the label's units, only the score itself can say."""
        return 1.0 if self.in_percent else abs(typical_score) or 1.0

    def number(self, value: float, signed: bool = False) -> str:
        """One decimal of a percentage, or else at least three significant digits."""
        is_sized = not self.in_percent and value and isfinite(value)
        decimals = max(0, 2 - floor(log10(abs(value)))) if is_sized else 1
        # Means often fall on a tie such as 81.55. Rounding twice keeps the last bit from deciding it.
        shown = round(round(self.factor * value, decimals + 7), decimals) + 0.0
        return f"{shown:{'+' if signed else ''}.{decimals}f}"

    def score_text(self, value: float) -> str:
        return self.number(value) + ("%" if self.in_percent else "")

    def gain_text(self, value: float, signed: bool = False) -> str:
        return self.number(value, signed) + (" points" if self.in_percent else "")


SCALES = {
    "accuracy": Scale("accuracy"),
    "macro_f1": Scale("macro-F1"),
    "roc_auc": Scale("ROC AUC"),
    "average_precision": Scale("average precision"),
}
TITLES = {name: scale.title for name, scale in SCALES.items()}


def score(metric: Metric, labels: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray | None = None) -> float:
    """One score of `probabilities` [nodes, classes], or NaN if these nodes cannot give it.

    ROC AUC and average precision rank the rarer of two classes. With more, they are the mean over the classes
    present, each against the rest.

    Args:
        predicted: The classes answered, if they are not the likeliest ones.
    """
    if metric in RANKING_METRICS:
        rank_score = _roc_auc if metric == "roc_auc" else _average_precision
        scores = [rank_score(labels == label, probabilities[:, label]) for label in ranked_classes(labels)]
        return float(np.mean(scores)) if scores else np.nan
    if not len(labels):
        return np.nan
    predicted = probabilities.argmax(1) if predicted is None else predicted
    if metric == "accuracy":
        return int(np.count_nonzero(predicted == labels)) / len(labels)
    return _macro_f1(labels, predicted)


def influence(metric: Metric, labels: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The derivative of a score by each node's weight, for nodes that give that score.

    The values sum to zero, and their squares sum to the score's variance over samples of nodes. For ROC AUC they
    are the centred placements of DeLong et al. (1988).
    """
    if metric == "accuracy":
        return accuracy_influence(predicted == labels)
    if metric == "macro_f1":
        f1, mentions = _f1_by_class(labels, predicted)
        gain = (2 * (labels == predicted) - f1[labels]) / mentions[labels] - f1[predicted] / mentions[predicted]
        return gain / np.count_nonzero(mentions)
    of_class = _roc_auc_influence if metric == "roc_auc" else _average_precision_influence
    classes = ranked_classes(labels)
    by_class = (of_class(labels == label, probabilities[:, label]) for label in classes)
    return sum(by_class, np.zeros(len(labels))) / len(classes)


def accuracy_influence(correct: np.ndarray) -> np.ndarray:
    return (correct - correct.mean()) / len(correct)


def ranked_classes(labels: np.ndarray) -> list[int]:
    """The classes that a ranking metric averages over."""
    present, sizes = np.unique(labels, return_counts=True)
    if len(present) == 2:
        return [int(present[int(sizes[1] <= sizes[0])])]
    return present.tolist() if len(present) > 2 else []


def precision_and_recall(is_member: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both, for a threshold at each distinct value from the highest down."""
    members, others, _ = _counts_by_value(is_member, values)
    return members.cumsum() / (members + others).cumsum(), members.cumsum() / members.sum()


def _macro_f1(labels: np.ndarray, predicted: np.ndarray) -> float:
    f1, mentions = _f1_by_class(labels, predicted)
    return float(np.mean(f1[mentions > 0]))


def _f1_by_class(labels: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's F1, and how often the labels and the answers name that class."""
    mentions = np.bincount(np.r_[labels, predicted])
    hits = np.bincount(labels[labels == predicted], minlength=len(mentions))
    return 2 * hits / mentions.clip(min=1), mentions


def _counts_by_value(is_member: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many members and others have each distinct value, from the highest down, and each node's place there."""
    _, place, sizes = np.unique(-values, return_inverse=True, return_counts=True)
    members = np.bincount(place[is_member], minlength=len(sizes))
    return members, sizes - members, place


def _share_above(counts: np.ndarray) -> np.ndarray:
    """The share of the counted nodes that outrank each value. A tie counts half."""
    return (counts.cumsum() - counts / 2) / counts.sum()


def _roc_auc(is_member: np.ndarray, values: np.ndarray) -> float:
    members, others, _ = _counts_by_value(is_member, values)
    return others @ _share_above(members) / others.sum()


def _roc_auc_influence(is_member: np.ndarray, values: np.ndarray) -> np.ndarray:
    members, others, place = _counts_by_value(is_member, values)
    placements = np.where(is_member, 1 - _share_above(others)[place], _share_above(members)[place])
    return (placements - placements[is_member].mean()) / np.where(is_member, members.sum(), others.sum())


def _average_precision(is_member: np.ndarray, values: np.ndarray) -> float:
    precision, recall = precision_and_recall(is_member, values)
    return precision @ np.diff(recall, prepend=0)


def _average_precision_influence(is_member: np.ndarray, values: np.ndarray) -> np.ndarray:
    members, others, place = _counts_by_value(is_member, values)
    reached = (members + others).cumsum()
    precision = members.cumsum() / reached
    # A node enters the precision of every member that it ties with or outranks.
    as_hit, as_answer = (np.cumsum((members * part / reached)[::-1])[::-1] for part in (1, precision))
    own = precision - members @ precision / members.sum()
    return (is_member * (own + as_hit)[place] - as_answer[place]) / members.sum()


class Reliability(NamedTuple):
    """Stated probabilities against how often they came true, in each of the `bins` that holds a node."""

    bins: np.ndarray
    sizes: np.ndarray
    expected: np.ndarray
    observed: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, probabilities: np.ndarray) -> "Reliability":
        """For the rarer of two classes, or else for each node's likeliest class."""
        if len(classes := ranked_classes(labels)) == 1:
            stated, came_true = probabilities[:, classes[0]], labels == classes[0]
        else:
            stated, came_true = probabilities.max(1), labels == probabilities.argmax(1)
        tenths = (RELIABILITY_BINS * stated).astype(int).clip(0, RELIABILITY_BINS - 1)
        bins, place, sizes = np.unique(tenths, return_inverse=True, return_counts=True)
        return cls(bins, sizes, np.bincount(place, stated) / sizes, np.bincount(place, came_true) / sizes)

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(self.sizes @ abs(self.expected - self.observed) / self.sizes.sum())
