"""Columns of numbers, dates and times. Trees get them as they are, and networks get them scaled."""

import re
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from graphssl.data.encoding.columns import Block, Columns
from graphssl.data.encoding.role import Description, Role, Unassigned, numbers_in
from graphssl.data.encoding.scaling import Scaling
from graphssl.data.node_table import Attributes

MIN_ROWS_TO_SPOT_NUMBERING = 10
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index)$|^unnamed)|[a-z]I[dD]$")


@dataclass(frozen=True)
class NumberColumns(Role):
    """`lists` gives, for each element of a list of numbers, the user's column that held the list."""

    names: list[str]
    scaling: Scaling
    lists: dict[str, str] = field(default_factory=dict)

    key = "numbers"
    position = 0

    @classmethod
    def fit(cls, unassigned: Unassigned) -> list[Self]:
        for name in unassigned.numeric:
            values = unassigned.frame[name].to_numpy(np.float64, na_value=np.nan)
            values = values[~np.isnan(values)]
            if len(values) == 0 or values.min() == values.max():
                unassigned.leave_out(name, "constant")
            elif _numbers_the_nodes(name, values, len(unassigned.table.frame)):
                unassigned.leave_out(name, "like an id")
        if not (names := unassigned.numeric):
            return []
        unassigned.take(*names)
        numbers = unassigned.frame[names].to_numpy(np.float64, na_value=np.nan)
        return [cls(names, Scaling.fit(numbers, np.arange(len(numbers))), unassigned.table.lists_among(names))]

    def transform(self, attributes: Attributes) -> Columns:
        origins = [self.lists.get(name, name) for name in self.names]
        return Columns(Block("", numbers_in(attributes, self.names), self.names, origins), self.scaling)

    def describe(self) -> Description:
        heavy_tailed = [self.names[column] for column in self.scaling.heavy_tailed]
        others = [name for name in self.names if name not in heavy_tailed]
        return {"Numbers": others, "Numbers with heavy tails": heavy_tailed}

    @property
    def numeric_columns(self) -> list[str]:
        return self.names


def _numbers_the_nodes(name: str, values: np.ndarray, num_nodes: int) -> bool:
    """Files are often sorted by class, so a row number would give the label away."""
    is_consecutive = len(values) >= MIN_ROWS_TO_SPOT_NUMBERING and np.ptp(values) < num_nodes
    if not (is_consecutive or ID_NAME.search(name)):
        return False
    return bool((values % 1 == 0).all() and len(np.unique(values)) == len(values))
