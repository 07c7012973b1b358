"""What the user is told of some nodes, and what makes that out of a model's logits."""

from typing import NamedTuple, Protocol

import numpy as np

from graphssl.metrics import Metric, influence, score


class Calibration(Protocol):
    """Turns a model's logits into what the user is told. Its attributes are JSON values."""

    def estimates(self, logits: np.ndarray) -> np.ndarray:
        """[nodes, width]: probabilities, or the number in the label's units."""

    def answers(self, logits: np.ndarray) -> np.ndarray:
        """The predictions, in the form of labels."""

    def intervals(self, logits: np.ndarray) -> np.ndarray | None:
        """[nodes, 2], if the answers have any."""

    @property
    def boldness(self) -> float:
        """Of two calibrations for one model, the one that claims more certainty has more."""

    def widened(self, seen_classes: list[bool] | None) -> "Calibration":
        """For logits of only these of the target's names. The others are never answered."""


class Answers(NamedTuple):
    """What a `Calibration` makes of some nodes' logits."""

    estimates: np.ndarray
    predicted: np.ndarray
    intervals: np.ndarray | None = None

    @classmethod
    def of(cls, calibration: Calibration, logits: np.ndarray) -> "Answers":
        return cls(calibration.estimates(logits), calibration.answers(logits), calibration.intervals(logits))

    def at(self, rows: np.ndarray) -> "Answers":
        intervals = None if self.intervals is None else self.intervals[rows]
        return Answers(self.estimates[rows], self.predicted[rows], intervals)

    def with_rows(self, rows: np.ndarray, others: "Answers") -> "Answers":
        """A copy that has `others` in these rows."""
        intervals = None if self.intervals is None else self.intervals.copy()
        copy = Answers(self.estimates.copy(), self.predicted.copy(), intervals)
        for array, values in zip(copy, others, strict=True):
            if array is not None:
                array[rows] = values
        return copy

    def are_right(self, labels: np.ndarray) -> np.ndarray:
        if self.intervals is not None:
            return (self.intervals[:, 0] <= labels) & (labels <= self.intervals[:, 1])
        return (self.predicted == labels).all(axis=tuple(range(1, labels.ndim)))

    def score(self, metric: Metric, labels: np.ndarray) -> float:
        return score(metric, labels, self.estimates, self.predicted)

    def variance(self, metric: Metric, labels: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
        """That of the score over samples of nodes, or infinity if these give none. An even weight is 1."""
        if np.isnan(self.score(metric, labels)):
            return np.inf
        return float(np.square(weights * self.influence(metric, labels)).sum())

    def influence(self, metric: Metric, labels: np.ndarray) -> np.ndarray:
        return influence(metric, labels, self.estimates, self.predicted)
