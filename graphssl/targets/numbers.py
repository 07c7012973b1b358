"""One number per node."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from graphssl.metrics import Metric
from graphssl.targets.answers import Answers, Calibration
from graphssl.targets.error_sizes import error_sizes
from graphssl.targets.target import UNLABELLED, Strata, Target
from graphssl.utils.text import short_number

COVERAGE = 0.9
MOST_STRATA, FEWEST_PER_STRATUM = 5, 20
FENCE = 3.0  # A value is extreme this many times the range of the middle 98% beyond that range.
CHANCE_STRENGTH = 4.0  # A correction's Wald statistic counts beyond this. By chance alone, its mean is 2.
FEWEST_TO_CALIBRATE = 8
CLEAR_STEP = 3.0  # In standard errors.
REWEIGHTINGS = 10  # Least squares that are weighted by the inverse errors approach the least absolute errors.


@dataclass(frozen=True)
class NumberCalibration:
    """The number is scale * logit + bias, and its interval reaches `margin` to either side, but not below `floor`."""

    scale: float
    bias: float
    margin: float | None = None
    floor: float | None = None

    def estimates(self, logits: np.ndarray) -> np.ndarray:
        return self._floored(self.scale * logits.astype(np.float64) + self.bias)

    def answers(self, logits: np.ndarray) -> np.ndarray:
        return self.estimates(logits)[:, 0]

    def widened(self, seen_classes: list[bool] | None) -> "NumberCalibration":
        return self

    def intervals(self, logits: np.ndarray) -> np.ndarray:
        margin = np.nan if self.margin is None else self.margin
        return self._floored(self.estimates(logits) + np.array([-margin, margin]))

    @property
    def boldness(self) -> float:
        return -(self.margin or 0)

    def _floored(self, numbers: np.ndarray) -> np.ndarray:
        return numbers if self.floor is None else np.maximum(numbers, self.floor)


@dataclass(frozen=True)
class Numbers(Target):
    """A label is a float, or NaN. Models learn it standardised.

    Attributes:
        fences: A label beyond these is extreme, and is learnt as the nearer of `ends`.
        ends: The least and the greatest training label that are not extreme.
        floor: Zero, if no training label is negative.
        error_power: The loss is the absolute error to this power.
    """

    centre: float = 0.0
    spread: float = 1.0
    fences: Sequence[float] | None = None
    ends: Sequence[float] = (0.0, 0.0)
    floor: float | None = None
    error_power: int = 2

    task = "regression"
    metrics = ("r2", "mae", "rmse")
    contents = "numbers"
    constant_title = "training mean"
    constant_phrase = "always predicting the training mean"
    version = 2

    def blank(self, count: int) -> np.ndarray:
        return np.full(count, np.nan)

    def is_labelled(self, labels: np.ndarray) -> np.ndarray:
        return ~np.isnan(labels)

    def holds(self, labels: np.ndarray) -> bool:
        return labels.ndim == 1 and labels.dtype.kind == "f"

    def strata(self, labels: np.ndarray) -> Strata:
        """Ranges of about equal size."""
        codes, known = np.full(len(labels), UNLABELLED), self.is_labelled(labels)
        values = np.sort(labels[known])
        count = min(MOST_STRATA, len(values) // FEWEST_PER_STRATUM) or 1
        cuts = values[np.arange(1, count) * len(values) // count]
        codes[known] = np.unique(np.searchsorted(cuts, labels[known], "right"), return_inverse=True)[1]
        groups = (labels[codes == code] for code in range(codes.max(initial=-1) + 1))
        return Strata(codes, [f"{short_number(group.min())} to {short_number(group.max())}" for group in groups])

    def describe(self, labels: np.ndarray) -> str:
        least, median, greatest = map(short_number, np.quantile(labels, [0, 0.5, 1]))
        line = f"Label values: {least} to {greatest}, median {median}"
        if extreme := np.count_nonzero(self.tamed(labels) != labels):
            low, high = map(short_number, self.ends)
            line += f". Extreme, so kept within {low} to {high} in training but scored as given: {extreme:,}"
        return line

    def written(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def as_counts(self, labels: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        """Two shares that sum to 1, so that scaling a row of counts keeps their meaning."""
        high = (1 + np.tanh(self.encoded(labels) / 3)) / 2
        return np.nan_to_num(np.column_stack([1 - high, high])), ["low", "high"]

    def constant_answer(self, train: np.ndarray, val: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.array([[self.centre]]), np.array([self.centre])

    def fitted(self, labels: np.ndarray) -> Self:
        # Among the distinct values, so that a column of mostly zeros keeps its others. Rounding inward leaves out the
        # greatest and the least, however few the labels.
        values = np.unique(labels)
        outer = math.ceil(0.01 * len(values))
        low, high, target = float(values[min(outer, len(values) - 1)]), float(values[-1 - outer]), self
        if len(values) >= 10:
            fences = [low - FENCE * (high - low), high + FENCE * (high - low)]
            usual = values[(fences[0] <= values) & (values <= fences[1])]
            target = replace(self, fences=fences, ends=[float(usual[0]), float(usual[-1])])
        tamed = target.tamed(labels)
        floor = 0.0 if values[0] >= 0 else None
        return replace(target, centre=float(tamed.mean()), spread=float(tamed.std()) or 1.0, floor=floor)

    def trained_for(self, metric: Metric) -> Self:
        return replace(self, error_power=1 if metric == "mae" else 2)

    def tamed(self, labels: np.ndarray, estimates: np.ndarray | None = None) -> np.ndarray:
        """An extreme label may be anything from the nearest usual value to itself, so no such estimate is wrong."""
        if self.fences is None:
            return labels
        is_extreme = (labels < self.fences[0]) | (labels > self.fences[1])
        usual = np.where(is_extreme, labels.clip(self.ends[0], self.ends[1]), labels)
        if estimates is None:
            return usual
        return estimates[:, 0].clip(np.minimum(usual, labels), np.maximum(usual, labels))

    def encoded(self, labels: np.ndarray) -> np.ndarray:
        return self.logits_of(self.tamed(labels)).astype(np.float32)

    def validation_scores(self, metrics: Sequence[Metric], logits: np.ndarray, encoded: np.ndarray) -> dict[str, float]:
        return super().validation_scores(metrics, logits, self.estimates(encoded))

    def estimates(self, logits: np.ndarray) -> np.ndarray:
        return self.spread * logits.astype(np.float64) + self.centre

    def logits_of(self, estimates: np.ndarray) -> np.ndarray:
        return (estimates - self.centre) / self.spread

    def calibration(self, logits: np.ndarray, labels: np.ndarray, with_bias: bool) -> NumberCalibration:
        """A line through the errors, which undoes the shrinking that dropout and early stopping leave."""
        inputs = np.column_stack([logits[:, 0], np.full(len(logits), float(with_bias))])
        slope, shift = self._line_through(inputs, -self.agreement(self.estimates(logits), labels))
        return NumberCalibration(float(self.spread * max(0, 1 + slope)), float(self.centre + self.spread * shift))

    def final_calibration(
        self, logits: np.ndarray, labels: np.ndarray, metric: Metric, is_reweighted: bool
    ) -> NumberCalibration:
        """With a split conformal interval (Lei et al., JASA 2018), which takes at least nine nodes."""
        floor = None if (labels < 0).any() else self.floor
        calibration = replace(self.calibration(logits, labels, with_bias=True), floor=floor)
        errors, rank = np.sort(abs(labels - calibration.answers(logits))), math.ceil(COVERAGE * (len(labels) + 1))
        return replace(calibration, margin=float(errors[rank - 1]) if rank <= len(errors) else None)

    def relevelled(self, calibration: Calibration, logits: np.ndarray, labels: np.ndarray) -> NumberCalibration:
        """Rows that were learnt overstate the slope, so it can only fall. The level is that since the last step."""
        assert isinstance(calibration, NumberCalibration)
        scale = min(calibration.scale, self.calibration(logits, labels, with_bias=True).scale)
        errors = _since_last_step(-self.agreement(NumberCalibration(scale, self.centre).estimates(logits), labels))
        shift = self._line_through(np.ones((len(errors), 1)), errors)[0]
        return replace(calibration, scale=scale, bias=float(self.centre + self.spread * shift))

    def stored_calibration(self, values: dict[str, Any]) -> NumberCalibration:
        return NumberCalibration(**values)

    def agreement(self, estimates: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The standardised error."""
        return (estimates[:, 0] - self.tamed(labels, estimates)) / self.spread

    def log_likelihoods(self, agreements: np.ndarray, least: float = 1e-300) -> np.ndarray:
        """Those of normal errors, or of Laplace's under the absolute error, with whatever size they have."""
        mean_loss = (abs(agreements) ** self.error_power).mean(-1)
        return -agreements.shape[-1] / self.error_power * np.log(np.maximum(mean_loss, least))

    def loss(self, calibration: Calibration, logits: np.ndarray, labels: np.ndarray) -> float:
        errors = abs(self.agreement(calibration.estimates(logits), labels))
        return float((errors**self.error_power).sum() / max(1, len(labels)))

    def calibration_error(self, estimates: np.ndarray, labels: np.ndarray) -> float:
        return np.nan

    def estimate_table(self, estimates: np.ndarray, intervals: np.ndarray | None) -> pd.DataFrame:
        return pd.DataFrame(intervals, columns=["low", "high"])

    def answers_from(self, estimates: np.ndarray, labels: np.ndarray) -> Answers:
        """Not a conformal interval, which among a few labels would always reach the worst one."""
        margin = float(np.quantile(abs(labels - estimates[:, 0]), COVERAGE))
        return Answers.of(NumberCalibration(1.0, 0.0, margin, None if (labels < 0).any() else self.floor), estimates)

    def surprise(self, answers: Answers, labels: np.ndarray) -> np.ndarray:
        """The size of the error."""
        return abs(labels - answers.predicted)

    def uncertainty(self, answers: Answers, labels: np.ndarray, traits: np.ndarray) -> np.ndarray:
        """The mean absolute error of such nodes. An interval cannot tell, since all have one width."""
        standard = self.logits_of(answers.predicted)
        errors = self.tamed(labels, answers.estimates) - answers.predicted
        return error_sizes(errors, np.column_stack([standard, abs(standard), traits]))

    def drawn(
        self, answers: Answers, labels: np.ndarray, traits: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """With another node's error, rescaled to this node's uncertainty."""
        sizes = self.uncertainty(answers, labels, traits)
        errors = (self.tamed(labels, answers.estimates) - answers.predicted) / np.where(sizes > 0, sizes, 1)
        return answers.predicted + sizes * random.choice(errors[self.is_labelled(labels)], len(sizes))

    def claims(self, answers: Answers) -> dict[str, np.ndarray]:
        return {"prediction": answers.predicted}

    def outputs_behind(self, estimates: np.ndarray, answer: np.ndarray) -> list[int]:
        return [0]

    def answer_columns(self, answers: Answers) -> dict[str, Any]:
        return super().answer_columns(answers) | dict(self.estimate_table(answers.estimates, answers.intervals))

    def _line_through(self, inputs: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """The coefficients of the inputs that give the least loss, shrunk the more, the less certain they are."""
        if len(errors) < FEWEST_TO_CALIBRATE or not errors.any():
            return np.zeros(inputs.shape[1])
        weights = np.ones(len(errors))
        for _ in range(REWEIGHTINGS if self.error_power == 1 else 0):
            left = abs(errors - inputs @ (_least_squares(inputs, weights) @ errors)) + 1e-12
            weights = 1 / np.maximum(left, 0.1 * left.mean())
        solver = _least_squares(inputs, weights)
        line, leverages = solver @ errors, (inputs * solver.T).sum(1)
        # How far leaving out each node would move the line. One giant can then correct nothing by itself.
        moves = solver * (errors - inputs @ line) / np.maximum(1 - leverages, 1e-6)
        covariance = moves @ moves.T
        strength = line @ np.linalg.solve(covariance + (1e-9 * covariance.trace() + 1e-30) * np.eye(len(line)), line)
        return line * (1 - CHANCE_STRENGTH / max(strength, CHANCE_STRENGTH))


def _since_last_step(errors: np.ndarray) -> np.ndarray:
    """The later half, again and again, for as long as its mean is clearly not the earlier half's."""
    while len(errors) >= 4 * FEWEST_TO_CALIBRATE:
        earlier, later = np.array_split(errors, 2)
        if (later.mean() - earlier.mean()) ** 2 <= CLEAR_STEP**2 * (later.var() + earlier.var()) / len(later):
            break
        errors = later
    return errors


def _least_squares(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[coefficients, nodes]: what turns the nodes' values into the coefficients of their weighted fit."""
    roots = np.sqrt(weights)
    return np.linalg.pinv(inputs * roots[:, None], rcond=1e-6) * roots
