"""The scaling of numbers for networks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import ndtri

CELLS_PER_CHUNK = 2**17
ROWS_TO_SAMPLE, QUANTILES = 10_000, 101
# A column whose standard deviation is this many times its typical one would be nearly constant once standardised.
HEAVY_TAILS = 10
FARTHEST = 50.0  # In standard deviations, so that one wild value in a new row spoils no other node's result.


@dataclass(frozen=True)
class Scaling:
    """A column is standardised or, if it has heavy tails, mapped by its quantiles onto a normal distribution.

    Attributes:
        quantiles: For each column with heavy tails, under its number: some of its values, and their normal scores.
    """

    mean: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    quantiles: dict[str, list[list[float]]] = field(default_factory=dict)
    farthest: float = FARTHEST

    @classmethod
    def fit(cls, matrix: np.ndarray, rows: np.ndarray) -> Self:
        mean, deviation = _moments(matrix, rows)
        sample = matrix[rows[:: 1 + len(rows) // ROWS_TO_SAMPLE]].astype(float)
        quantiles = {}
        for column, values in enumerate(sample.T):
            values = values[~np.isnan(values)]
            if _has_heavy_tails(values, deviation[column]):
                quantiles[str(column)] = _normal_scores(values)
        return cls(mean.tolist(), np.where(deviation > 0, deviation, 1).tolist(), quantiles)

    @classmethod
    def side_by_side(cls, scalings: Sequence["Scaling"]) -> Self:
        mean: list[float] = []
        scale: list[float] = []
        quantiles: dict[str, list[list[float]]] = {}
        for scaling in scalings:
            quantiles |= {str(len(mean) + int(column)): scores for column, scores in scaling.quantiles.items()}
            mean += scaling.mean
            scale += scaling.scale
        return cls(mean, scale, quantiles, max(scaling.farthest for scaling in scalings))

    @property
    def heavy_tailed(self) -> list[int]:
        return list(map(int, self.quantiles))

    def scaled(self, matrix: np.ndarray) -> np.ndarray:
        """In float32. A missing value becomes zero, which is the mean or the median."""
        precision = np.result_type(matrix.dtype, np.float32)
        features = np.empty(matrix.shape, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):  # Only in columns that their quantiles replace.
            np.subtract(matrix, np.array(self.mean, precision), out=features, casting="same_kind")
            features /= np.array(self.scale, np.float32)
        for column, (knots, scores) in self.quantiles.items():
            features[:, int(column)] = np.interp(matrix[:, int(column)], knots, scores)
        features[np.isnan(features)] = 0
        return features.clip(-self.farthest, self.farthest, out=features)

    def in_own_units(self, matrix: np.ndarray) -> np.ndarray:
        """In float32. A missing value becomes the mean."""
        return np.where(np.isnan(matrix), np.array(self.mean, np.float32), matrix.astype(np.float32))


def chunks(matrix: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Copies of `matrix[rows]`, small enough to stay in the processor's cache."""
    size = max(1, CELLS_PER_CHUNK // max(1, matrix.shape[1]))
    return (matrix[rows[start : start + size]] for start in range(0, len(rows), size))


def _has_heavy_tails(values: np.ndarray, deviation: float) -> bool:
    if not len(values):
        return False
    distances = np.abs(values - np.median(values))
    return bool(distances.any() and deviation > HEAVY_TAILS * np.median(distances[distances > 0]))


def _normal_scores(values: np.ndarray) -> list[list[float]]:
    knots = np.unique(np.quantile(values, np.linspace(0, 1, QUANTILES), method="nearest"))
    ranks = sum(np.searchsorted(np.sort(values), knots, side) for side in ("left", "right")) / 2
    return [knots.tolist(), ndtri(ranks / len(values)).round(4).tolist()]


def _moments(matrix: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, total, squares = np.zeros((3, matrix.shape[1]))
    origin = np.full(matrix.shape[1], np.nan)
    for chunk in chunks(matrix, rows):
        # Measuring from a value of the column itself keeps the variance exact for timestamps and the like.
        if np.isnan(origin).any():
            origin = np.where(np.isnan(origin), np.fmin.reduce(chunk, axis=0), origin)
        offsets = chunk - origin
        count += len(chunk)
        if (missing := np.isnan(offsets)).any():
            offsets[missing] = 0
            count -= missing.sum(axis=0)
        total += offsets.sum(axis=0)
        squares += np.einsum("ij,ij->j", offsets, offsets)
    count = np.maximum(count, 1)
    return np.nan_to_num(origin) + total / count, np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
