"""Features that came as a matrix, whose columns have numbers in place of names."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphssl.data.encoding.columns import Block, Columns, Matrix
from graphssl.data.encoding.counts import MIN_COUNT_BLOCK, as_counts
from graphssl.data.encoding.role import Description, Role
from graphssl.data.encoding.scaling import ROWS_TO_SAMPLE, Scaling, chunks
from graphssl.data.node_table import Attributes, NodeTable
from graphssl.utils.errors import GraphSSLError

DENSEST_COUNTS = 0.25


@dataclass(frozen=True)
class FeatureMatrix(Role):
    """A matrix of counts alone, or one of numbers that may hold a block of counts.

    Attributes:
        scaling: That of the numbers. None if the whole matrix is counts.
        count_columns: Where the counts are among the numbers.
    """

    width: int
    scaling: Scaling | None
    count_columns: list[int]

    key = "matrix"
    position = 0

    @classmethod
    def of_matrix(cls, matrix: Matrix, rows: np.ndarray) -> Self:
        if _holds_counts(matrix, rows):
            return cls(matrix.shape[1], None, [])
        dense = _as_dense(matrix)
        counts = _count_columns(dense, rows)
        numbers = np.delete(dense, counts, axis=1) if counts else dense
        return cls(matrix.shape[1], Scaling.fit(numbers, rows), counts)

    @property
    def column_order(self) -> np.ndarray:
        """The matrix's column for each feature. The numbers come first."""
        return np.r_[np.delete(np.arange(self.width), self.count_columns), self.count_columns].astype(int)

    def transform(self, attributes: Attributes) -> Columns:
        if attributes is None or isinstance(attributes, NodeTable) or attributes.shape[1] != self.width:
            cells = attributes.frame if isinstance(attributes, NodeTable) else attributes
            raise GraphSSLError(
                f"The run was trained on a matrix of {self.width:,} features, but these nodes have "
                f"{0 if cells is None else cells.shape[1]:,}. Give the new nodes the same features."
            )
        if self.scaling is None:
            return Columns.of_counts(_block(as_counts(attributes), np.arange(self.width)))
        dense = _as_dense(attributes)
        if not self.count_columns:
            return Columns(_block(dense, np.arange(self.width)), self.scaling)
        numbers, counts = np.split(self.column_order, [self.width - len(self.count_columns)])
        return Columns(_block(dense[:, numbers], numbers), self.scaling, [_block(as_counts(dense[:, counts]), counts)])

    def describe(self) -> Description:
        if self.scaling is None:
            return {"Features": [f"{self.width:,} counts or indicators, kept sparse"]}
        line = f"{self.width - len(self.count_columns):,} numbers"
        if self.scaling.heavy_tailed:
            line += f" ({len(self.scaling.heavy_tailed):,} with heavy tails)"
        if self.count_columns:
            line += f", and {len(self.count_columns):,} counts, kept sparse"
        return {"Features": [line]}


def _block(values: Matrix, columns: np.ndarray) -> Block:
    numbers = list(map(str, columns.tolist()))
    return Block("x", values, numbers, [f"x {number}" for number in numbers])


def _as_dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _count_columns(matrix: np.ndarray, rows: np.ndarray) -> list[int]:
    """A block of words beside a few numbers, such as positional encodings."""
    sample = matrix[rows[:: 1 + len(rows) // ROWS_TO_SAMPLE]]
    columns = np.flatnonzero(np.count_nonzero(sample, axis=0) < DENSEST_COUNTS * len(sample))
    columns = columns[~(matrix[np.ix_(rows, columns)] < 0).any(axis=0)]
    return columns.tolist() if len(columns) >= MIN_COUNT_BLOCK else []


def _holds_counts(matrix: Matrix, rows: np.ndarray) -> bool:
    """Whether no value is negative, and the values are all 0 or 1, or else mostly 0."""
    positives, is_binary = 0, True
    for chunk in chunks(matrix, rows) if isinstance(matrix, np.ndarray) else [matrix[rows].data]:
        if (chunk < 0).any():
            return False
        in_chunk = int(np.count_nonzero(chunk > 0))
        positives += in_chunk
        is_binary &= in_chunk == np.count_nonzero(chunk == 1)
    width = matrix.shape[1]
    return bool(is_binary or (width >= MIN_COUNT_BLOCK and 2 * positives < len(rows) * width))
