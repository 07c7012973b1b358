"""Indicators, and blocks of counts that are mostly zero. They stay sparse, and are never centred."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Self

import numpy as np
import scipy.sparse as sp

from graphssl.data.encoding.columns import Block, Columns, Matrix
from graphssl.data.encoding.role import Description, Role, Unassigned, numbers_in
from graphssl.data.node_table import Attributes

# Fewer mostly-zero columns than this are separate measurements, which rescaling by row would destroy.
MIN_COUNT_BLOCK = 10
MAX_COUNT_RATIO = 10


@dataclass(frozen=True)
class CountColumns(Role):
    """`lists` gives, for each element of a list of numbers, the user's column that held the list."""

    names: list[str]
    lists: dict[str, str] = field(default_factory=dict)

    key = "counts"
    position = 2

    @classmethod
    def fit(cls, unassigned: Unassigned) -> list[Self]:
        numbers = unassigned.frame[unassigned.numeric].to_numpy(np.float64, na_value=np.nan)
        if not (names := list(compress(unassigned.numeric, _are_counts(numbers)))):
            return []
        unassigned.take(*names)
        return [cls(names, unassigned.table.lists_among(names))]

    def transform(self, attributes: Attributes) -> Columns:
        origins = [self.lists.get(name, name) for name in self.names]
        return Columns.of_counts(Block("", as_counts(numbers_in(attributes, self.names)), self.names, origins))

    def describe(self) -> Description:
        return {"Counts or indicators, kept sparse": self.names}

    @property
    def numeric_columns(self) -> list[str]:
        return self.names


def as_counts(matrix: Matrix) -> sp.csr_array:
    """A missing or negative count, which only rows unseen in fitting can hold, becomes zero."""
    counts = sp.csr_array(matrix, dtype=np.float32)
    if not (counts.has_canonical_format and counts.data.min(initial=0) >= 0):
        counts = counts.copy()
        counts.sum_duplicates()
        np.fmax(counts.data, 0, out=counts.data)
        counts.eliminate_zeros()
    return counts


def _are_counts(numbers: np.ndarray) -> np.ndarray:
    """Which columns are indicators that vary, or belong to a block of many mostly-zero columns."""
    is_non_negative = ~(numbers < 0).any(axis=0)
    positives, zeros = (numbers > 0).sum(axis=0), (numbers == 0).sum(axis=0)
    is_binary = is_non_negative & (positives == (numbers == 1).sum(axis=0))
    is_varying_indicator = is_binary & (positives > 0) & (zeros > 0)
    is_mostly_zero = is_non_negative & (positives < zeros)
    if is_mostly_zero.sum() < MIN_COUNT_BLOCK:
        return is_varying_indicator

    # An amount of money among flags or counts would drown them when the row is rescaled.
    typical = np.nansum(numbers, axis=0) / np.maximum(positives, 1)
    typical_counts = typical[is_mostly_zero & (positives > 0)]
    has_flags = (is_binary & (positives > 0)).any()
    unit = 1 if has_flags or not len(typical_counts) else np.median(typical_counts)
    return is_varying_indicator | (is_mostly_zero & (typical <= MAX_COUNT_RATIO * unit))
