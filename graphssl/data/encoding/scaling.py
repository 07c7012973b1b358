"""The scaling of numbers for networks. It is fitted once, and stored as JSON values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

Scaling = dict[str, Any]

CELLS_PER_CHUNK = 2**17
ROWS_TO_SAMPLE, QUANTILES = 10_000, 101
# A column whose standard deviation is this many times its typical one would be nearly constant once standardised.
HEAVY_TAILS = 10
FARTHEST = 50.0  # In standard deviations, so that one wild value in a new row spoils no other node's result.


def fit_scaling(matrix: np.ndarray, rows: np.ndarray) -> Scaling:
    """A column is standardised or, if it has heavy tails, mapped by its quantiles onto a normal distribution."""
    mean, deviation = _moments(matrix, rows)
    quantiles = {}
    for column, values in enumerate(matrix[rows[:: 1 + len(rows) // ROWS_TO_SAMPLE]].T.astype(float)):
        values = values[~np.isnan(values)]
        distances = np.abs(values - np.median(values)) if len(values) else values
        if distances.any() and deviation[column] > HEAVY_TAILS * np.median(distances[distances > 0]):
            knots = np.unique(np.quantile(values, np.linspace(0, 1, QUANTILES), method="nearest"))
            ranks = sum(np.searchsorted(np.sort(values), knots, side) for side in ("left", "right")) / 2
            quantiles[str(column)] = [knots.tolist(), ndtri(ranks / len(values)).round(4).tolist()]
    scale = np.where(deviation > 0, deviation, 1)
    return {"mean": mean.tolist(), "scale": scale.tolist(), "quantiles": quantiles, "farthest": FARTHEST}


def scaled(matrix: np.ndarray, scaling: Scaling) -> np.ndarray:
    """In float32. A missing value becomes zero, which is the mean or the median."""
    precision = np.result_type(matrix.dtype, np.float32)
    features = np.empty(matrix.shape, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # Only in columns that their quantiles replace.
        np.subtract(matrix, np.array(scaling["mean"], precision), out=features, casting="same_kind")
        features /= np.array(scaling["scale"], np.float32)
    for column, (knots, scores) in scaling["quantiles"].items():
        features[:, int(column)] = np.interp(matrix[:, int(column)], knots, scores)
    features[np.isnan(features)] = 0
    return features.clip(-scaling["farthest"], scaling["farthest"], out=features)


def in_own_units(matrix: np.ndarray, scaling: Scaling) -> np.ndarray:
    """In float32. A missing value becomes the mean."""
    return np.where(np.isnan(matrix), np.array(scaling["mean"], np.float32), matrix.astype(np.float32))


def chunks(matrix: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Copies of `matrix[rows]`, small enough to stay in the processor's cache."""
    size = max(1, CELLS_PER_CHUNK // max(1, matrix.shape[1]))
    return (matrix[rows[start : start + size]] for start in range(0, len(rows), size))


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
