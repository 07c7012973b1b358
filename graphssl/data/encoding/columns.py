"""The features, as named blocks of columns. Each model scales them as it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from graphssl.data.encoding.scaling import Scaling

Matrix: TypeAlias = sp.csr_array | np.ndarray
RowNorm = Literal["length", "sum", "none", "raw"]

MOST_JOINED = 16  # For a network, this few dense columns join the sparse ones, since one product beats two.


class Block(NamedTuple):
    """Features that belong together, with a row per node.

    Attributes:
        parts: What tells the features apart. Without them, they are numbered.
        origin: The user's column that the features came from, or one for each feature. By default `name`.
    """

    name: str
    values: Matrix
    parts: Sequence[str] = ()
    origin: str | Sequence[str] = ""

    @property
    def origins(self) -> list[str]:
        if isinstance(self.origin, str):
            return [self.origin or self.name] * self.values.shape[1]
        return list(self.origin)

    @property
    def column_names(self) -> list[str]:
        width = self.values.shape[1]
        parts = self.parts or ([""] if width == 1 else map(str, range(width)))
        return [f"{self.name} {part}".strip() for part in parts]


@dataclass(frozen=True, eq=False)
class Columns:
    """A network's columns are the numbers, and then each sparse block in turn.

    Attributes:
        numbers: The dense columns as they were given, with NaN where a value is missing.
        counts: The sparse blocks: indicators, categories, tags and words, none of them negative.
    """

    numbers: Block
    scaling: Scaling
    counts: list[Block] = field(default_factory=list)
    most_joined: float = MOST_JOINED

    @classmethod
    def none(cls, nodes: int) -> "Columns":
        return cls(Block("", np.empty((nodes, 0), np.float32)), Scaling())

    @classmethod
    def of_counts(cls, *blocks: Block) -> "Columns":
        return replace(cls.none(blocks[0].values.shape[0]), counts=list(blocks))

    @classmethod
    def side_by_side(cls, parts: Sequence["Columns"]) -> "Columns":
        """The numbers of all parts, and then their sparse blocks."""
        counts = [block for part in parts for block in part.counts]
        dense = [part for part in parts if part.num_numbers] or parts[:1]
        if len(dense) == 1:
            return replace(dense[0], counts=counts)
        blocks = [part.numbers for part in dense]
        numbers = Block(
            "",
            np.hstack([block.values for block in blocks]),
            [name for block in blocks for name in block.column_names],
            [origin for block in blocks for origin in block.origins],
        )
        return cls(numbers, Scaling.side_by_side([part.scaling for part in dense]), counts)

    @property
    def origins(self) -> list[str]:
        """For each feature, the numbers first, the user's column that it came from."""
        return [origin for block in (self.numbers, *self.counts) for origin in block.origins]

    @property
    def num_numbers(self) -> int:
        return self.numbers.values.shape[1]

    @property
    def num_counts(self) -> int:
        return sum(block.values.shape[1] for block in self.counts)

    @property
    def width(self) -> int:
        return self.num_numbers + self.num_counts

    @property
    def stored_values(self) -> int:
        return sum(block.values.size for block in (self.numbers, *self.counts))

    @property
    def is_mostly_sparse(self) -> bool:
        return self.is_one_sparse_matrix or self.num_counts > self.num_numbers

    @property
    def is_one_sparse_matrix(self) -> bool:
        return not self.num_numbers or (bool(self.counts) and self.num_numbers <= self.most_joined)

    @cached_property
    def scaled_numbers(self) -> np.ndarray:
        return self.scaling.scaled(self.numbers.values) if self.num_numbers else self.numbers.values.astype(np.float32)

    def joined_counts(self, row_norm: RowNorm = "none") -> sp.csr_array:
        """All sparse blocks as one matrix, with each row scaled to unit length or unit sum."""
        first, *others = [block.values for block in self.counts] or [sp.csr_array(self.scaled_numbers[:, :0])]
        matrix: sp.csr_array = (
            sp.hstack([first, *others], format="csr", dtype=np.float32).sorted_indices() if others else first
        )
        if row_norm in ("none", "raw"):
            return matrix
        power = 2 if row_norm == "length" else 1
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        norms = np.bincount(rows, np.abs(matrix.data) ** power) ** (1 / power)
        values = (matrix.data / np.where(norms > 0, norms, 1)[rows]).astype(np.float32)
        return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)

    def for_networks(self, row_norm: RowNorm = "none") -> list[Matrix]:
        """In float32: a dense matrix, a sparse one, or both. With "raw", the numbers keep their units."""
        keeps_units = row_norm == "raw" and self.num_numbers
        numbers = self.scaling.in_own_units(self.numbers.values) if keeps_units else self.scaled_numbers
        if not self.is_one_sparse_matrix:
            return [numbers, self.joined_counts(row_norm)] if self.counts else [numbers]
        counts = self.joined_counts(row_norm)
        return [sp.hstack([sp.csr_array(numbers), counts], "csr").sorted_indices() if self.num_numbers else counts]
