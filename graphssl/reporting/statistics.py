"""Intervals for one model's accuracy, and for the difference between two models."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt
from statistics import fmean, variance

import numpy as np
from scipy.special import stdtrit

from graphssl.errors import GraphSSLError
from graphssl.runs.record import Record, unpack_bits

TAIL = 0.025  # on each side of a 95% interval
RESAMPLES = 4000
RESAMPLES_AT_ONCE = 20  # bounds memory when there are many test nodes

Split = tuple[int, str]


@dataclass(frozen=True)
class Estimate:
    """A mean accuracy and the half-width of its 95% interval, which a single run does not have."""

    mean: float
    margin: float | None

    @property
    def low(self) -> float | None:
        return None if self.margin is None else max(0.0, self.mean - self.margin)

    @property
    def high(self) -> float | None:
        return None if self.margin is None else min(1.0, self.mean + self.margin)


@dataclass(frozen=True)
class Difference:
    """One model's test accuracy minus another's, with a 95% interval. All three are fractions."""

    mean: float
    low: float
    high: float


def mean_accuracy(runs: Sequence[Record]) -> Estimate | None:
    """Student's interval over seeds, or over splits if there are several. None without test scores."""
    splits = [_accuracies(seeds) for seeds in by_split(runs).values()]
    if not splits:
        return None
    # Seeds that share a split are not independent, so together they count once.
    scores = splits[0] if len(splits) == 1 else [fmean(seeds) for seeds in splits]
    return Estimate(fmean(scores), _margin(scores) if len(scores) > 1 else None)


def paired_difference(runs_a: Sequence[Record], runs_b: Sequence[Record]) -> Difference:
    """How far A is ahead of B on the splits that both were tested on.

    The interval joins two sources of chance in quadrature: which nodes were tested (a paired bootstrap)
    and which seeds or splits were drawn (Student's t).
    """
    if len({run.source_fingerprint for run in (*runs_a, *runs_b)}) > 1:
        raise GraphSSLError("These runs are on different data. Compare one data set at a time.")
    pairs = paired_splits(runs_a, runs_b)
    if not pairs:
        raise GraphSSLError("These runs share no test split. Run both models on the same splits.")
    leads = [fmean(_accuracies(a)) - fmean(_accuracies(b)) for a, b in pairs]
    mean = fmean(leads)
    run_margin = _margin(leads) if len(pairs) > 1 else _margin(*map(_accuracies, pairs[0]))
    node_low, node_high = _bootstrap(*_node_leads(pairs))
    return Difference(
        mean,
        low=max(-1.0, mean - hypot(max(0.0, mean - node_low), run_margin)),
        high=min(1.0, mean + hypot(max(0.0, node_high - mean), run_margin)),
    )


def by_split(runs: Sequence[Record]) -> dict[Split, list[Record]]:
    """The runs that have test scores, grouped by split, in an order that does not depend on the caller's."""
    splits = defaultdict(list)
    for run in runs:
        if run.test_accuracy is not None:
            splits[run.split_seed or 0, run.test_nodes].append(run)
    return dict(sorted(splits.items()))


def paired_splits(runs_a: Sequence[Record], runs_b: Sequence[Record]) -> list[tuple[list[Record], list[Record]]]:
    splits_b = by_split(runs_b)
    return [(runs, splits_b[split]) for split, runs in by_split(runs_a).items() if split in splits_b]


def _accuracies(runs: Sequence[Record]) -> list[float]:
    return [run.test_accuracy for run in runs if run.test_accuracy is not None]


def _margin(*samples: Sequence[float]) -> float:
    """Welch's half-width for a sum or difference of means; for one sample, Student's."""
    terms = [(variance(sample) / len(sample), len(sample) - 1) for sample in samples if len(sample) > 1]
    total = sum(term for term, _ in terms)
    if total == 0:
        return 0.0
    freedom = 1 / sum((term / total) ** 2 / degrees for term, degrees in terms)
    return float(stdtrit(freedom, 1 - TAIL)) * sqrt(total)


def _node_leads(pairs: Sequence[tuple[list[Record], list[Record]]]) -> tuple[np.ndarray, np.ndarray]:
    """For each node that was ever tested, A's summed lead on it and its weight in the overall mean."""
    leads, weights = np.zeros((2, len(unpack_bits(pairs[0][0][0].test_nodes))))
    for runs_a, runs_b in pairs:
        tested = unpack_bits(runs_a[0].test_nodes)
        leads[tested] += (_share_correct(runs_a) - _share_correct(runs_b)) / tested.sum()
        weights[tested] += 1 / tested.sum()
    return leads[weights > 0], weights[weights > 0]


def _share_correct(runs: Sequence[Record]) -> np.ndarray:
    return np.mean([unpack_bits(run.test_correct) for run in runs], axis=0)


def _bootstrap(leads: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Percentiles of the mean lead when nodes are redrawn, each bringing all the splits that tested it."""
    # One imaginary win for each side. Without them, a few nodes that happen to agree would look certain.
    typical = fmean(weights)
    nodes = np.vstack([np.column_stack([leads, weights]), [typical, typical], [-typical, typical]])
    # Nodes with the same outcome are interchangeable, so only how many of each kind are drawn matters.
    kinds, counts = np.unique((nodes / typical).round(9), axis=0, return_counts=True)
    # NumPy freezes RandomState's stream, but not Generator's, so tables survive an upgrade.
    random = np.random.RandomState(0)
    totals = np.vstack(
        [
            random.multinomial(len(nodes), counts / len(nodes), size=RESAMPLES_AT_ONCE) @ kinds
            for _ in range(RESAMPLES // RESAMPLES_AT_ONCE)
        ]
    )
    low, high = np.quantile(totals[:, 0] / totals[:, 1], [TAIL, 1 - TAIL])
    return float(low), float(high)
