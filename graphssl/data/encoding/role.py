"""What every role of a column has in common, and the columns that are still waiting for one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from graphssl.data.encoding.columns import Columns
from graphssl.data.node_table import Attributes, NodeTable
from graphssl.utils.json_form import from_json, to_json
from graphssl.utils.text import natural_order

Description = dict[str, list[str]]  # Column names, under the heading that the summary gives them.


@dataclass
class Unassigned:
    """The columns of a node table that have no role yet.

    Attributes:
        rows: Those that the roles may be fitted on.
        left_out: The columns that get no role, each with the reason.
    """

    table: NodeTable
    rows: np.ndarray
    left_out: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.frame = self.table.frame.iloc[self.rows]
        self._names = dict.fromkeys(natural_order(set(self.frame.columns) - set(self.left_out)))
        self._value_counts: dict[str, pd.Series] = {}

    @property
    def numeric(self) -> list[str]:
        return [name for name in self._names if self._is_numeric(name)]

    @property
    def strings(self) -> list[str]:
        return [name for name in self._names if not self._is_numeric(name)]

    def is_declared_text(self, name: str) -> bool:
        return name in self.table.text

    def is_declared_categorical(self, name: str) -> bool:
        return isinstance(self.frame[name].dtype, pd.CategoricalDtype)

    def value_counts(self, name: str) -> pd.Series:
        """How often each value of a column of strings occurs, in the values' order. Blanks are not counted."""
        if name not in self._value_counts:
            counts = strings_of(self.frame[name]).value_counts().sort_index()
            self._value_counts[name] = counts.drop("", errors="ignore")
        return self._value_counts[name]

    def num_givers(self, name: str) -> int:
        """How often a column of strings is filled in. A node that repeats its value at several dates counts once."""
        if self.table.owners is None:
            return int(self.value_counts(name).sum())
        given = pd.DataFrame({"owner": self.table.owners[self.rows], "value": strings_of(self.frame[name]).to_numpy()})
        return len(given[given.value != ""].drop_duplicates())

    def take(self, *names: str) -> None:
        for name in names:
            del self._names[name]

    def leave_out(self, name: str, reason: str) -> None:
        self.take(name)
        self.left_out[name] = reason

    def _is_numeric(self, name: str) -> bool:
        return not self.is_declared_text(name) and pd.api.types.is_numeric_dtype(self.frame[name])


@dataclass(frozen=True)
class Role(ABC):
    """One way to turn columns into features, once it is fitted. Its fields are what a run stores.

    To add a role, write a subclass in a file of this folder, and list it in `ROLES` in `encoder.py`, before the
    roles that would otherwise take its columns.

    Attributes:
        key: What `run.json` calls the role.
        position: Its features follow those of the roles with a lower position.
    """

    key: ClassVar[str]
    position: ClassVar[int]

    @classmethod
    def fit(cls, unassigned: Unassigned) -> list[Self]:
        """Take the columns that suit this role. A role that the user must ask for takes none."""
        return []

    @abstractmethod
    def transform(self, attributes: Attributes) -> Columns:
        """The features of every row."""

    @abstractmethod
    def describe(self) -> Description: ...

    @property
    def numeric_columns(self) -> list[str]:
        """Those that `transform` reads as numbers."""
        return []

    @property
    def string_columns(self) -> list[str]:
        """Those that `transform` reads as strings."""
        return []

    def to_json(self) -> dict[str, Any]:
        return {"role": self.key, **to_json(self)}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return from_json(cls, values)


def numbers_in(attributes: Attributes, names: list[str]) -> np.ndarray:
    assert isinstance(attributes, NodeTable)
    return attributes.frame[names].to_numpy(np.float64, na_value=np.nan)


def strings_in(attributes: Attributes, name: str) -> pd.Series:
    assert isinstance(attributes, NodeTable)
    return strings_of(attributes.frame[name])


def strings_of(column: pd.Series) -> pd.Series:
    return column.astype("string").fillna("")
