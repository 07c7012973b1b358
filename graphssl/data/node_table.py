"""The columns of a node table, typed but not yet encoded."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp


@dataclass(frozen=True)
class NodeTable:
    """A numeric column holds numbers, and a categorical one categories. The encoder tells what other strings are.

    Attributes:
        text: The columns that the user declared to be free text.
        lists: For each column that is an element of a list of numbers, the user's column that held the list.
        dates: The numeric columns that were dates or times, and are now seconds.
        owners: The node that each row is of, where a node may have several rows.
    """

    frame: pd.DataFrame
    text: list[str] = field(default_factory=list)
    lists: dict[str, str] = field(default_factory=dict)
    dates: list[str] = field(default_factory=list)
    owners: np.ndarray | None = None

    def lists_among(self, names: list[str]) -> dict[str, str]:
        return {name: self.lists[name] for name in names if name in self.lists}


Attributes: TypeAlias = NodeTable | sp.csr_array | np.ndarray | None


def take_rows(attributes: Attributes, rows: np.ndarray) -> Attributes:
    """The attributes of these rows. Row -1 has only missing values, or no counts."""
    if isinstance(attributes, NodeTable):
        return replace(attributes, frame=attributes.frame.reindex(rows).reset_index(drop=True), owners=None)
    if isinstance(attributes, np.ndarray):
        return np.where(rows[:, None] < 0, np.nan, attributes[rows]) if (rows < 0).any() else attributes[rows]
    if attributes is None:
        return None
    return sp.vstack([attributes, sp.csr_array((1, attributes.shape[1]), dtype=attributes.dtype)], "csr")[rows]
