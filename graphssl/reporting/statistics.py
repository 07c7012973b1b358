"""Intervals for one model's score, and for the difference between two models. docs/reports.md has the method."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import exp, hypot, log, sqrt
from statistics import fmean, stdev, variance
from typing import NamedTuple, cast

import numpy as np
from scipy.special import stdtrit

from graphssl.metrics import METRICS, SCALES, TITLES, Metric, Scale, accuracy_influence
from graphssl.reporting.splits import SplitKey, by_encoding, by_split, task_of
from graphssl.runs.record import NODE_GROUPS, Record, ScoreKind, unpack_bits, unpack_fractions
from graphssl.utils.errors import GraphSSLError, unknown

TAIL = 0.025  # on each side of a 95% interval
SMALLEST_P = 1e-12


class NotComparable(GraphSSLError):
    """Two sets of runs have no paired difference."""


class Spread(NamedTuple):
    """One independent source of uncertainty."""

    standard_error: float
    degrees_of_freedom: float


@dataclass(frozen=True)
class Estimate:
    """A mean score, the half-width of its 95% interval and its runs' standard deviation. One run has only a mean."""

    mean: float
    margin: float | None
    scale: Scale
    deviation: float | None = None

    @property
    def low(self) -> float | None:
        return None if self.margin is None else self.scale.clipped(self.mean - self.margin)

    @property
    def high(self) -> float | None:
        return None if self.margin is None else self.scale.clipped(self.mean + self.margin)

    @property
    def is_clipped(self) -> bool:
        return self.margin is not None and (self.low, self.high) != (self.mean - self.margin, self.mean + self.margin)


@dataclass(frozen=True)
class Difference:
    """One model's lead over another on test, with a 95% interval. Above zero is better, whatever the metric."""

    mean: float
    low: float
    high: float
    spreads: tuple[Spread, ...] = field(default=(), repr=False)

    @property
    def p_value(self) -> float:
        """Two-sided: one minus the level of the interval that just reaches zero."""
        low, high = log(SMALLEST_P), 0.0
        for _ in range(50):
            middle = (low + high) / 2
            low, high = (low, middle) if _margin(self.spreads, exp(middle) / 2) < abs(self.mean) else (middle, high)
        return exp(high)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) adjustment of p-values for being tested together."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)].tolist()


def as_metric(name: str) -> Metric:
    if name not in METRICS:
        raise unknown("metric", str(name), METRICS)
    return cast(Metric, name)


def mean_score(runs: Iterable[Record], of: ScoreKind, metric: Metric) -> float | None:
    """The mean over the runs that have this score. Seeds that share a split count once together."""
    splits = _scored(runs, metric, of).values()
    return fmean(fmean(_scores(seeds, metric, of)) for seeds in splits) if splits else None


def estimate(runs: Sequence[Record], metric: Metric) -> Estimate | None:
    """One model's test score, if it has one.

    On one split, the interval is over seeds. On several, it allows for the nodes that the splits share.
    """
    splits = list(_scored(runs, metric).values())
    if not splits:
        return None
    scale, scores = SCALES[metric], [score for seeds in splits for score in _scores(seeds, metric)]
    if len(scores) == 1:
        return Estimate(scores[0], None, scale)
    if len(splits) == 1:
        return Estimate(fmean(scores), _margin(_over_seeds(scores)), scale, stdev(scores))
    means = [fmean(_scores(seeds, metric)) for seeds in splits]
    is_known = all(_has_influence(run, metric) for seeds in splits for run in seeds)
    influences = (_influence(seeds, metric) if is_known else np.zeros(1) for seeds in splits)
    spreads = _over_nodes(means, influences, splits, metric)
    return Estimate(fmean(means), _margin(spreads), scale, stdev(scores))


def paired_difference(runs_a: Sequence[Record], runs_b: Sequence[Record], metric: str | None = None) -> Difference:
    """How far one model is ahead of another on the splits that both were tested on.

    Args:
        runs_a: The runs of one model with one set of settings. Its controls, if they are mixed in, are left out.
        metric: By default that of the data set.
    """
    runs_a, runs_b = _one_model(runs_a), _one_model(runs_b)
    runs = [*runs_a, *runs_b]
    if len(set(map(task_of, runs))) > 1 or len(by_encoding(runs)) > 1:
        raise NotComparable("The runs are on different data, column roles or splits. Compare one data set at a time.")
    if metric is None and len({run.metric for run in runs}) > 1:
        raise NotComparable("The runs were trained for different metrics. Name the one to compare them in.")
    metric = as_metric(metric or runs[0].metric)
    splits_b = _scored(runs_b, metric)
    pairs = [(seeds, splits_b[split]) for split, seeds in _scored(runs_a, metric).items() if split in splits_b]
    if not pairs:
        raise NotComparable("The models share no test split. Run both on the same splits.")
    if not all(_has_influence(run, metric) for a, b in pairs for run in a + b):
        raise NotComparable(
            f"Runs from graphssl 0.1 keep no per-node evidence for {TITLES[metric]}, so their difference has no "
            "interval. Compare them in accuracy, or train them again."
        )

    leads = [fmean(_scores(a, metric)) - fmean(_scores(b, metric)) for a, b in pairs]
    influences = (_influence(a, metric) - _influence(b, metric) for a, b in pairs)
    spreads = _over_nodes(leads, influences, [a + b for a, b in pairs], metric)
    if len(pairs) == 1:
        spreads += _over_seeds(*(_scores(seeds, metric) for seeds in pairs[0]))
    scale, margin = SCALES[metric], _margin(spreads)
    mean, widest = scale.merit(fmean(leads)), scale.highest - scale.lowest
    return Difference(mean, max(-widest, mean - margin), min(widest, mean + margin), tuple(spreads))


def _one_model(runs: Sequence[Record]) -> Sequence[Record]:
    runs = [run for run in runs if not run.control] or runs
    if len({(run.model, run.recipe, run.trials) for run in runs}) != 1:
        raise NotComparable("Each side of a difference needs the runs of one model, all with the same settings.")
    return runs


def _scored(runs: Iterable[Record], metric: Metric, of: ScoreKind = "test") -> dict[SplitKey, list[Record]]:
    return by_split(run for run in runs if run.score(of, metric) is not None)


def _scores(runs: Sequence[Record], metric: Metric, of: ScoreKind = "test") -> list[float]:
    return [score for run in runs if (score := run.score(of, metric)) is not None]


def _has_influence(run: Record, metric: Metric) -> bool:
    return metric == "accuracy" or metric in run.test_influence


def _influence(seeds: Sequence[Record], metric: Metric) -> np.ndarray:
    """What each test node, or each group of nodes, adds to the mean score of the seeds on one split."""
    if metric == "accuracy":
        return accuracy_influence(np.mean([unpack_bits(run.test_correct) for run in seeds], axis=0))
    return np.mean([unpack_fractions(run.test_influence[metric]) for run in seeds], axis=0)


def _over_nodes(
    scores: Sequence[float], influences: Iterable[np.ndarray], splits: Sequence[Sequence[Record]], metric: Metric
) -> list[Spread]:
    """The uncertainty of the mean of one score per split, had the graph held other nodes.

    A node moves that mean in two roles: as a test node, and by training the models that other nodes test.

    Args:
        splits: The runs on each split.
    """
    count, reuse = len(scores), _reuse(tuple(runs[0].test_nodes for runs in splits))
    total, squares = np.zeros(reuse.nodes if metric == "accuracy" else NODE_GROUPS), 0.0
    for values, places in zip(influences, reuse.places, strict=True):
        total[places if metric == "accuracy" else slice(len(values))] += values
        squares += float(values @ values)
    as_test_nodes = _over_test_nodes(total / count, _one_win(splits, reuse, metric))
    if count == 1:
        return [as_test_nodes]

    # Scores vary between splits because some nodes are always hard, which is counted above, and through training.
    covariance = max(0.0, float(total @ total) - squares) / (count * (count - 1))
    from_hard_nodes = covariance * (1 - reuse.overlap) / reuse.overlap if reuse.overlap else 0.0
    from_training = max(0.0, variance(scores) - from_hard_nodes)
    # Splits share their training nodes, so more splits never average this part away (Nadeau and Bengio 2003).
    # Their correlation is taken as the share of the nodes that a split tests, or the share that trains if that is less.
    correlation = min(max(reuse.overlap, 1 / count), splits[0][0].train_share or 1.0)
    return [as_test_nodes, Spread(sqrt(from_training * (1 / count + correlation)), count - 1)]


class _Reuse(NamedTuple):
    """How some splits share their test nodes.

    Attributes:
        nodes: How many nodes any of them tests.
        places: Which of those each split tests.
        overlap: The share of one split's test nodes that another tests too.
    """

    nodes: int
    places: list[np.ndarray]
    overlap: float


@lru_cache(maxsize=2)  # every cell and difference of a column asks the same
def _reuse(test_nodes: tuple[str, ...]) -> _Reuse:
    tested = [np.flatnonzero(unpack_bits(bits)) for bits in test_nodes]
    times = np.bincount(np.concatenate(tested))
    places = np.cumsum(times > 0) - 1
    overlap = times @ (times - 1) / (max(1, len(tested) - 1) * times.sum())
    return _Reuse(int(places[-1]) + 1, [places[nodes] for nodes in tested], float(overlap))


def _one_win(splits: Sequence[Sequence[Record]], reuse: _Reuse, metric: Metric) -> float:
    """How far one more right node would move the mean score. In an F1, that is a node of the rarest class."""
    unit = SCALES[metric].unit(fmean(_scores([runs[0] for runs in splits], metric)))
    worth = fmean(max(run.test_hit_worth.get(metric, 0.0) for run in runs) for runs in splits)
    tested_per_split = fmean(map(len, reuse.places))
    return max(unit, worth * tested_per_split) / reuse.nodes


def _over_test_nodes(influence: np.ndarray, one_win: float) -> Spread:
    # One imaginary win for each side. Without them, a few nodes that happen to agree would look certain.
    squares = np.r_[influence, one_win, -one_win] ** 2
    # Satterthwaite's degrees of freedom, which are few when a handful of nodes, such as a rare class, decide the score.
    return Spread(sqrt(squares.sum()), 2 * squares.sum() ** 2 / (squares @ squares))


def _over_seeds(*samples: Sequence[float]) -> list[Spread]:
    """Welch's for a difference of means; for one sample, Student's."""
    terms = [(variance(sample) / len(sample), len(sample) - 1) for sample in samples if len(sample) > 1]
    total = sum(term for term, _ in terms)
    if total == 0:
        return []
    return [Spread(sqrt(total), 1 / sum((term / total) ** 2 / degrees for term, degrees in terms))]


def _margin(spreads: Iterable[Spread], tail: float = TAIL) -> float:
    return hypot(*(error * float(stdtrit(degrees, 1 - tail)) for error, degrees in spreads))
