"""All that happened to the nodes of a timed graph, as it was read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from graphssl.utils.digests import digest

ALWAYS = -np.inf  # The time of what has no date, and so always holds.


@dataclass(frozen=True, eq=False)
class Events:
    """One table of the log, with a row for each edge or event.

    Attributes:
        targets: None for events that concern one node alone, such as logins.
        columns: Each holds floats or categories.
        is_directed: Whether the two ends play different parts.
    """

    sources: np.ndarray
    targets: np.ndarray | None
    times: np.ndarray
    columns: pd.DataFrame
    is_directed: bool = True

    @classmethod
    def none(cls) -> "Events":
        return cls(np.arange(0), None, np.empty(0), pd.DataFrame())

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: np.ndarray) -> "Events":
        return replace(
            self,
            sources=self.sources[rows],
            targets=None if self.targets is None else self.targets[rows],
            times=self.times[rows],
            columns=self.columns.iloc[rows].reset_index(drop=True),
        )

    def at(self, nodes: np.ndarray, times: np.ndarray) -> "Events":
        """The rows that are of one of these nodes at its time."""
        is_wanted = pd.MultiIndex.from_arrays([self.sources, self.times]).isin(
            pd.MultiIndex.from_arrays([nodes, times])
        )
        return self[np.flatnonzero(is_wanted)]

    def renumbered(self, numbers: np.ndarray) -> "Events":
        targets = None if self.targets is None else numbers[self.targets]
        return replace(self, sources=numbers[self.sources], targets=targets)

    def followed_by(self, other: "Events") -> "Events":
        columns = pd.concat([self.columns, other.columns], ignore_index=True)
        categorical = {name: "category" for name in columns if not pd.api.types.is_float_dtype(columns[name])}
        return replace(
            self,
            sources=np.r_[self.sources, other.sources],
            targets=None if self.targets is None else np.r_[self.targets, other.targets],
            times=np.r_[self.times, other.times],
            columns=columns.astype(categorical),
        )

    def updated_by(self, other: "Events") -> "Events":
        """With the rows of `other`, which replace any of these that have the same ends and time."""
        return self[np.flatnonzero(~pd.Index(self._keys).isin(other._keys))].followed_by(other)

    @property
    def _keys(self) -> np.ndarray:
        ends = np.array([self.sources, self.sources if self.targets is None else self.targets], np.int64)
        ends = ends if self.is_directed else np.sort(ends, axis=0)
        return pd.util.hash_pandas_object(pd.DataFrame(ends.T).assign(time=self.times), index=False).to_numpy()


@dataclass(frozen=True, eq=False)
class Log:
    """Nodes are numbered as in `names`.

    Attributes:
        kinds: Each node's kind, or "" if there is only one kind.
        tables: The edge tables, by name.
        records: What the node tables say of nodes, and since when. The rows to predict are not among them.
    """

    names: np.ndarray
    kinds: np.ndarray
    tables: dict[str, Events]
    records: Events

    @property
    def num_edges(self) -> int:
        return sum(map(len, self.tables.values()))

    @cached_property
    def node_hashes(self) -> np.ndarray:
        """A number for each node that depends on its id and its kind, and not on its place in any file."""
        ids = pd.DataFrame({"name": self.names.astype(str), "kind": self.kinds})
        return pd.util.hash_pandas_object(ids, index=False).to_numpy()

    @cached_property
    def fingerprint(self) -> str:
        """The same in whatever order the tables list their rows."""
        parts: list[np.ndarray | list[str]] = []
        for table in (*self.tables.values(), self.records):
            ends = [self.node_hashes[nodes] for nodes in (table.sources, table.targets) if nodes is not None]
            rows = pd.concat([pd.DataFrame(np.column_stack(ends)), pd.Series(table.times), table.columns], axis=1)
            parts += [[str(table.is_directed), *table.columns]]
            parts += [np.sort(pd.util.hash_pandas_object(rows, index=False).to_numpy())]
        return digest(*parts)

    def rewired(self, share: float, random: np.random.Generator) -> "Log":
        """A share of the edges lead to the target of another edge of their table."""
        tables = dict(self.tables)
        for name, table in self.tables.items():
            if table.targets is not None:
                is_chosen = random.permutation(len(table)) < round(share * len(table))
                targets = np.where(is_chosen, random.permutation(table.targets), table.targets)
                tables[name] = replace(table, targets=targets)
        return replace(self, tables=tables)
