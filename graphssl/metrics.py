"""The scores that weights are chosen by and runs are judged by."""

from dataclasses import dataclass, replace
from math import floor, inf, isfinite, log10
from typing import Literal, NamedTuple, get_args

import numpy as np

Metric = Literal["accuracy", "macro_f1", "roc_auc", "average_precision", "micro_f1", "r2", "mae", "rmse"]

RELIABILITY_BINS = 10
METRICS: tuple[Metric, ...] = get_args(Metric)
RANKING_METRICS = ("roc_auc", "average_precision")
ERROR_METRICS = ("r2", "mae", "rmse")


@dataclass(frozen=True)
class Scale:
    """How a metric's values are judged and written.

    Attributes:
        in_percent: Scores are stored as fractions and shown in percent. Otherwise they are in the label's own units.
    """

    title: str
    higher_is_better: bool = True
    lowest: float = 0.0
    highest: float = 1.0
    in_percent: bool = True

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

    def rounded(self, value: float) -> float:
        """As it is stored. The label's units may be tiny."""
        return round(value, 6) if self.in_percent else float(f"{value:.7g}")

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


_OF_ERRORS = Scale("", higher_is_better=False, highest=inf, in_percent=False)
SCALES = {
    "accuracy": Scale("accuracy"),
    "macro_f1": Scale("macro-F1"),
    "roc_auc": Scale("ROC AUC"),
    "average_precision": Scale("average precision"),
    "micro_f1": Scale("micro-F1"),
    "r2": Scale("R²", lowest=-inf),
    "mae": replace(_OF_ERRORS, title="MAE"),
    "rmse": replace(_OF_ERRORS, title="RMSE"),
}
TITLES = {name: scale.title for name, scale in SCALES.items()}


def score(metric: Metric, labels: np.ndarray, estimates: np.ndarray, predicted: np.ndarray | None = None) -> float:
    """One score of `estimates` [nodes, outputs], or NaN if these nodes cannot give it.

    ROC AUC and average precision rank the rarer of two classes. With more, they are the mean over the classes
    present, each against the rest. With lists, they are the mean over the labels that some nodes have and some lack.

    Args:
        labels: Classes, numbers, or for lists a matrix of 0 and 1.
        predicted: The answers, if they are not the likeliest classes or the labels that pass `f1_thresholds`.
    """
    if not len(labels):
        return np.nan
    if metric in ERROR_METRICS:
        return _error_score(metric, labels, estimates[:, 0])[0]
    if metric in RANKING_METRICS:
        rank_score = _roc_auc if metric == "roc_auc" else _average_precision
        scores = [rank_score(*ranking) for ranking in rankings(labels, estimates).values()]
        return float(np.mean(scores)) if scores else np.nan
    if labels.ndim == 2:
        answered = estimates >= f1_thresholds(estimates, metric) if predicted is None else predicted > 0
        return _f1_of_lists(metric, labels > 0, answered)[0]
    predicted = estimates.argmax(1) if predicted is None else predicted
    if metric == "accuracy":
        return int(np.count_nonzero(predicted == labels)) / len(labels)
    if metric == "macro_f1":
        return _macro_f1(labels, predicted)
    raise NotImplementedError(f"`score` has no formula for {metric} on classes.")


def influence(metric: Metric, labels: np.ndarray, estimates: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The derivative of a score by each node's weight, for nodes that give that score.

    The values sum to zero, and their squares sum to the score's variance over samples of nodes. For ROC AUC they
    are the centred placements of DeLong et al. (1988).
    """
    if metric in ERROR_METRICS:
        return _error_score(metric, labels, estimates[:, 0])[1]
    if metric in RANKING_METRICS:
        of_class = _roc_auc_influence if metric == "roc_auc" else _average_precision_influence
        ranked = rankings(labels, estimates).values()
        return sum((of_class(*ranking) for ranking in ranked), np.zeros(len(labels))) / len(ranked)
    if labels.ndim == 2:
        return _f1_of_lists(metric, labels > 0, predicted > 0)[1]
    if metric == "accuracy":
        return accuracy_influence(predicted == labels)
    if metric != "macro_f1":
        raise NotImplementedError(f"`influence` has no formula for {metric} on classes.")
    f1, mentions = _f1_by_class(labels, predicted)
    gain = (2 * (labels == predicted) - f1[labels]) / mentions[labels] - f1[predicted] / mentions[predicted]
    return gain / np.count_nonzero(mentions)


def worth_of_a_hit(metric: Metric, labels: np.ndarray, predicted: np.ndarray) -> float | None:
    """The most that an F1 would rise if one missed class or label had been answered. None for other metrics.

    A class that is never hit has no `influence`, although a single hit would move the score far.
    """
    if metric not in ("macro_f1", "micro_f1"):
        return None
    if labels.ndim == 2:
        hits, mentions = (counts.sum(0) for counts in _hits_and_mentions(metric, labels > 0, predicted > 0))
        f1 = 2 * hits / mentions.clip(min=1)
    else:
        f1, mentions = _f1_by_class(labels, predicted)
    f1, mentions = f1[mentions > 0], mentions[mentions > 0]
    gains = np.minimum((2 - f1) / (mentions + 1), 1 - f1)
    return float(gains.max() / len(gains))


def rankings(labels: np.ndarray, estimates: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For each class or label that a ranking metric averages over: which nodes have it, and its estimates."""
    if labels.ndim == 1:
        return {label: (labels == label, estimates[:, label]) for label in ranked_classes(labels)}
    has = labels.T > 0
    return {label: (row, estimates[:, label]) for label, row in enumerate(has) if row.any() and not row.all()}


def f1_thresholds(probabilities: np.ndarray, metric: Metric) -> np.ndarray:
    """Each label's threshold for the best F1, if the probabilities are calibrated (Lipton et al. 2014).

    Micro-F1 is best with one threshold for all. A label's own stays above half of that one, since F1 would otherwise
    give a label that cannot be predicted to every node.
    """

    def best(columns: np.ndarray) -> np.ndarray:
        hits = np.sort(columns, axis=0)[::-1].cumsum(0)
        return (hits / (np.arange(1, len(hits) + 1)[:, None] + hits[-1])).max(0)  # Half of the best expected F1.

    if not len(probabilities):
        return np.full(probabilities.shape[1], 0.5)
    shared = best(probabilities.reshape(-1, 1)).repeat(probabilities.shape[1])
    return shared if metric == "micro_f1" else np.maximum(best(probabilities), shared / 2)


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


def _error_score(metric: Metric, labels: np.ndarray, predicted: np.ndarray) -> tuple[float, np.ndarray]:
    """The score, and each node's influence on it."""
    errors = abs(predicted - labels.astype(np.float64))
    if metric == "mae":
        return float(errors.mean()), (errors - errors.mean()) / len(errors)
    squares = np.square(errors)
    if metric == "rmse":
        root = float(np.sqrt(squares.mean()))
        return root, (squares - squares.mean()) / (2 * len(errors) * (root or 1))
    if metric != "r2":
        raise NotImplementedError(f"There is no formula for {metric} on numbers.")
    if not np.ptp(labels):
        return np.nan, errors * np.nan
    deviations = np.square(labels - labels.mean(dtype=np.float64))
    unexplained = float(squares.sum() / deviations.sum())
    return 1 - unexplained, (unexplained * deviations - squares) / deviations.sum()


def _hits_and_mentions(metric: Metric, has: np.ndarray, answered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both as [nodes, labels]. Micro-F1 counts all labels as one."""
    if metric not in ("macro_f1", "micro_f1"):
        raise NotImplementedError(f"There is no formula for {metric} on lists of labels.")
    hits, mentions = (has & answered).astype(int), has.astype(int) + answered
    if metric == "micro_f1":
        return hits.sum(1, keepdims=True), mentions.sum(1, keepdims=True)
    return hits, mentions


def _f1_of_lists(metric: Metric, has: np.ndarray, answered: np.ndarray) -> tuple[float, np.ndarray]:
    """The score, and each node's influence on it."""
    hits, mentions = _hits_and_mentions(metric, has, answered)
    if not (is_mentioned := mentions.any(0)).any():
        return np.nan, np.full(len(has), np.nan)
    hits, mentions = hits[:, is_mentioned], mentions[:, is_mentioned]
    f1 = 2 * hits.sum(0) / mentions.sum(0)
    return float(f1.mean()), ((2 * hits - f1 * mentions) / mentions.sum(0)).mean(1)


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
        """For every label of the lists, for the rarer of two classes, or else for each node's likeliest class."""
        if labels.ndim == 2:
            stated, came_true = probabilities.ravel(), labels.ravel() > 0
        elif len(classes := ranked_classes(labels)) == 1:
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
