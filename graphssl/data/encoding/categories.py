"""A column of categories, as an indicator for each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.encoding.columns import Block, Columns
from graphssl.data.encoding.role import Description, Role, Unassigned, strings_in
from graphssl.data.node_table import Attributes
from graphssl.utils.text import natural_order

MAX_CATEGORIES = 10_000
NEARLY_UNIQUE = 0.8


@dataclass(frozen=True)
class CategoryColumn(Role):
    name: str
    categories: list[str]

    key = "categories"
    position = 3

    @classmethod
    def fit(cls, unassigned: Unassigned) -> list[Self]:
        fitted = []
        for name in unassigned.strings:
            counts = unassigned.value_counts(name)
            has_blanks = counts.sum() < len(unassigned.frame)
            is_nearly_unique = len(counts) > max(2, NEARLY_UNIQUE * unassigned.num_givers(name))
            if counts.empty or (len(counts) == 1 and not has_blanks):
                unassigned.leave_out(name, "constant")
            elif is_nearly_unique and not unassigned.is_declared_categorical(name):
                unassigned.leave_out(name, "nearly unique (--data.text reads such a column as text)")
            else:
                unassigned.take(name)
                fitted.append(cls(name, natural_order(counts.nlargest(MAX_CATEGORIES).index)))
        return fitted

    def transform(self, attributes: Attributes) -> Columns:
        """A blank or unseen category is a row of zeros."""
        codes = pd.Index(self.categories).get_indexer(strings_in(attributes, self.name)).astype(np.int32)
        rows = np.flatnonzero(codes >= 0).astype(np.int32)
        ones = np.ones(len(rows), np.float32)
        one_hot = sp.csr_array((ones, (rows, codes[rows])), shape=(len(codes), len(self.categories)))
        return Columns.of_counts(Block(self.name, one_hot, self.categories))

    def describe(self) -> Description:
        return {"Categories, one-hot": [f"{self.name} ({len(self.categories):,} values)"]}

    @property
    def string_columns(self) -> list[str]:
        return [self.name]
