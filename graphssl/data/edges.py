"""The edge table as it was listed, and the symmetric graph that the papers' models read."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.api.types import union_categoricals

from graphssl.utils.digests import digest, sparse_digest

FORWARD, BACKWARD = 1, 2  # Bits that say whether a pair is listed from its lower node, or from its higher one.
NO_RELATION = "(blank)"
FEWEST_SORTED, MOST_UNSORTED = 30, 0.02


class Pairs(NamedTuple):
    """Each distinct pair of nodes once, as the upper triangle of the adjacency, with the `ways` it is listed."""

    upper: sp.csr_array
    ways: np.ndarray


@dataclass(frozen=True, eq=False)
class Edges:
    """A row per edge, between node indices. Self-loops and edges of weight zero are in no derived matrix.

    Attributes:
        weights: None if each edge weighs 1.
        declared_directed: Whether direction counts, unless that is left to be inferred from the pairs.
        relations: Each edge's type.
        columns: Numbers to learn from, with a row per edge, and NaN where one is not known.
        times: How long before its row's date each edge arose, in a timed graph.
        sums_repeats: A pair that is listed several times weighs the sum of its weights, and not the largest.
        is_pyg: They are a PyG `Data`'s, which a plain module gets as they are.
        declared_why: The reason for `declared_directed`, for the summary.
    """

    num_nodes: int
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None
    declared_directed: bool | None = False
    relations: pd.Categorical | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    times: np.ndarray | None = None
    sums_repeats: bool = False
    is_pyg: bool = False
    declared_why: str = "as declared"

    is_heard_both_ways: ClassVar[bool] = True  # `as_heard` keeps a symmetric matrix symmetric.

    @classmethod
    def of_matrix(cls, matrix: sp.sparray) -> "Edges":
        """The undirected edges of an adjacency matrix."""
        entries = sp.coo_array(matrix)
        return cls(entries.shape[0], entries.row, entries.col, entries.data)

    @classmethod
    def none(cls, num_nodes: int) -> "Edges":
        return cls(num_nodes, np.arange(0), np.arange(0))

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: np.ndarray) -> "Edges":
        optional = {name: getattr(self, name) for name in ("sources", "targets", "weights", "relations", "times")}
        return replace(
            self,
            **{name: column[rows] for name, column in optional.items() if column is not None},
            columns={name: column[rows] for name, column in self.columns.items()},
        )

    def renumbered(self, numbers: np.ndarray, num_nodes: int) -> "Edges":
        """Node i becomes `numbers[i]`. A node whose number is negative goes, with its edges."""
        sources, targets = numbers[self.sources], numbers[self.targets]
        moved = replace(self, num_nodes=num_nodes, sources=sources, targets=targets).directed_like(self)
        return moved if numbers.min(initial=0) >= 0 else moved[(sources >= 0) & (targets >= 0)]

    def directed_like(self, other: "Edges", called: str = "pairs") -> "Edges":
        """With the direction of `other`, whatever these edges' own pairs suggest."""
        return replace(self, declared_directed=other.is_directed, declared_why=other.direction_reason(called))

    def direction_reason(self, called: str = "pairs") -> str:
        if self.declared_directed is not None:
            return self.declared_why
        others = ", and the others in the order of the nodes" if self.reciprocal_pairs and self._is_sorted else ""
        return f"{self.reciprocal_pairs:,} of {self.pairs.upper.nnz:,} {called} are listed both ways{others}"

    def as_heard(self, matrix: sp.csr_array) -> sp.csr_array:
        """A matrix with a row for each node's edges, as one with a row for what each node hears. Here they agree."""
        return matrix

    def stand_in(self, node: int) -> int:
        """The node whose edges this one hears."""
        return node

    @property
    def is_tie(self) -> np.ndarray:
        """Which rows join two nodes with a weight above zero."""
        joins_two = self.sources != self.targets
        return joins_two if self.weights is None else joins_two & (self.weights.astype(np.float32) > 0)

    @cached_property
    def pairs(self) -> Pairs:
        """However often a pair is listed, and in whichever direction, it becomes one edge."""
        is_tie = self.is_tie
        keys = np.minimum(self.sources, self.targets).astype(np.int64, copy=False)
        keys <<= 31
        keys |= np.maximum(self.sources, self.targets).astype(np.int64, copy=False)
        keys <<= 1
        keys |= self.sources > self.targets
        keys = keys if is_tie.all() else keys[is_tie]
        weights = np.ones(len(keys), np.float32) if self.weights is None else self.weights[is_tie].astype(np.float32)
        if (weights != weights[:1]).any():
            weights = weights[np.argsort(keys)]
        keys.sort()
        ways = (keys.astype(np.uint8) & 1) + FORWARD
        keys >>= 1
        is_first = np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
        # Rows that repeat a pair are folded into its first, which is quick where they are few.
        repeats = np.flatnonzero(~is_first)
        owners = repeats - np.arange(1, len(repeats) + 1)
        keys, merged_ways, merged_weights = keys[is_first], ways[is_first], weights[is_first]
        merged_ways[owners[ways[repeats] == BACKWARD]] |= BACKWARD
        (np.add if self.sums_repeats else np.maximum).at(merged_weights, owners, weights[repeats])
        starts = np.searchsorted(keys, np.arange(self.num_nodes + 1) << 31).astype(sp.get_index_dtype(maxval=len(keys)))
        parts = merged_weights, keys.astype(np.int32) & (2**31 - 1), starts
        return Pairs(sp.csr_array(parts, shape=(self.num_nodes, self.num_nodes)), merged_ways)

    @cached_property
    def symmetric(self) -> sp.csr_array:
        """Float32 weights, with sorted indices and an empty diagonal."""
        return (self.pairs.upper + self.pairs.upper.T).tocsr()

    @cached_property
    def reciprocal_pairs(self) -> int:
        return int(np.count_nonzero(self.pairs.ways == FORWARD | BACKWARD))

    @property
    def is_directed(self) -> bool:
        """An undirected list names each pair once, often in an order that tells the class, or else both ways."""
        if self.declared_directed is not None:
            return self.declared_directed
        return 0 < self.reciprocal_pairs < self.pairs.upper.nnz and not self._is_sorted

    @cached_property
    def _is_sorted(self) -> bool:
        """Whether the pairs that are listed one way follow the nodes' order. The others are then mere repeats."""
        fewer, more = sorted(int(np.count_nonzero(self.pairs.ways == way)) for way in (FORWARD, BACKWARD))
        return more >= FEWEST_SORTED and fewer <= MOST_UNSORTED * more

    @cached_property
    def symmetric_digest(self) -> str:
        return sparse_digest(self.symmetric)

    @cached_property
    def listing_digest(self) -> str:
        """A hash of the rows in their order, self-loops included."""
        return digest(self.sources, self.targets, self.weights, *self.columns.values())

    @cached_property
    def details_digest(self) -> str:
        """A hash of all that `symmetric` leaves out, whatever the order of the rows. Empty if there is nothing."""
        has_relations = self.relations is not None and len(self.relations.categories) > 1
        details = {
            "relation": self.relations if has_relations else None,
            "time": self.times,
            **{f"column {k}": v for k, v in self.columns.items()},
        }
        details = {name: column for name, column in details.items() if column is not None}
        if not details and self.weights is None:
            return digest(self.pairs.ways) if self.is_directed else ""
        if not (details or self.is_directed):
            return ""
        ends = np.array([self.sources, self.targets], np.int64)
        rows = pd.DataFrame((ends if self.is_directed else np.sort(ends, axis=0)).T)
        rows = rows.assign(weight=1.0 if self.weights is None else self.weights.astype(float), **details)
        hashes = pd.util.hash_pandas_object(rows[self.is_tie], index=False).to_numpy()
        return digest([str(self.is_directed), *details], np.sort(hashes))


def end_to_end(lists: list[Edges]) -> Edges:
    """The first list, with the rows of the others. What only some of them have is filled in for the rest."""
    if len(lists) == 1:
        return lists[0]

    def whole(columns: list[Any], filler: Any, join: Any = np.concatenate) -> Any:
        if all(column is None for column in columns):
            return None
        pairs = zip(columns, lists, strict=True)
        return join([np.repeat(filler, len(part)) if column is None else column for column, part in pairs])

    names = dict.fromkeys(name for part in lists for name in part.columns)
    return replace(
        lists[0],
        sources=np.concatenate([part.sources for part in lists]),
        targets=np.concatenate([part.targets for part in lists]),
        weights=whole([part.weights for part in lists], 1.0),
        declared_directed=max({part.declared_directed for part in lists} - {None}, key=bool, default=None),
        relations=whole([part.relations for part in lists], pd.Categorical([NO_RELATION]), _joined_relations),
        columns={name: whole([p.columns.get(name) for p in lists], 0.0 if "=" in name else np.nan) for name in names},
        times=whole([part.times for part in lists], np.nan),
    )


def _joined_relations(lists: list[pd.Categorical]) -> pd.Categorical:
    return union_categoricals([each for each in lists if len(each)] or lists[:1])
