"""Every node of a graph by its id: those of the tables, and then those that only edges name."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphssl.data.own.cells.spelling import id_keys, positions
from graphssl.data.own.reading import Reading
from graphssl.data.own.roles.ids import NodeRows, checked_ids
from graphssl.data.own.table import chained


class Roster:
    """A node with rows at several times is here once.

    Attributes:
        kinds: The kinds of node, if there are several. Each has ids of its own.
        codes: Each node's kind, as an index into them, or -1.
        keys: What the edges call the nodes, which in a graph file need not be their `names`.
        of_rows: The node of each row, for all tables end to end.
    """

    def __init__(self, parts: list[NodeRows], kinds: list[str], reading: Reading) -> None:
        self.parts, self.kinds = parts, kinds
        names: list[np.ndarray] = []
        keys, of_rows = [], []
        for part in parts:
            nodes, own = np.arange(len(part.names)), part.names
            if part.time and part.table.keys is None:
                nodes = pd.factorize(own if reading.options.exact else id_keys(own))[0]
                own = own[np.unique(nodes, return_index=True)[1]]
            of_rows.append(nodes + sum(map(len, names)))
            names.append(own)
            keys.append(own if part.table.keys is None else part.table.keys)
            if part.table.keys is not None:
                checked_ids(replace(part.table, repeated=set()), "id", part.table.keys, reading.options.exact)
        self.names, self.keys, self.of_rows = chained(names), chained(keys), chained(of_rows)
        self.codes = np.repeat([self._code(part.kind) for part in parts], list(map(len, names)))

    def __len__(self) -> int:
        return len(self.names)

    def ids(self, kind: str = "") -> np.ndarray:
        """The keys of one kind, or of all."""
        return self.keys[self.codes == self._code(kind)] if kind else self.keys

    def find(self, wanted: np.ndarray, kind: str, exact: bool | None) -> np.ndarray:
        found = positions(self.ids(kind), wanted, exact)
        return np.r_[np.flatnonzero(self.codes == self._code(kind)), -1][found] if kind else found

    def add(self, ids: np.ndarray, kind: str) -> None:
        self.names, self.keys = chained([self.names, ids]), chained([self.keys, ids])
        self.codes = np.r_[self.codes, np.full(len(ids), self._code(kind))]

    def _code(self, kind: str) -> int:
        return self.kinds.index(kind) if kind else -1
