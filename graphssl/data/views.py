"""What the symmetric graph leaves out. A view is one kind of edge, such as one relation, in one direction."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.edges import Edges
from graphssl.data.encoding.columns import Block
from graphssl.data.encoding.edge_encoder import EdgeEncoder

Way = Literal["out", "in", "both"]

MOST_DIVIDING_COLUMNS = 4


def count_views(encoder: EdgeEncoder) -> tuple[int, int]:
    """The number of views, and that of the columns that sum up each node's edges."""
    nothing = Views(Edges.none(1), encoder)
    return len(nothing.matrices), sum(block.values.shape[1] for block in nothing.summaries())


class Messages(NamedTuple):
    """The edges that reach each node, in the layout of a CSR matrix."""

    starts: np.ndarray
    senders: np.ndarray
    rows: np.ndarray  # Of the edge table.

    @classmethod
    def of(cls, edges: Edges, way: Way) -> "Messages":
        """With "out", a node hears from those that it points at."""
        ties = np.flatnonzero(edges.is_tie)
        sources, targets = edges.sources[ties], edges.targets[ties]
        if way == "both":
            sources, targets, ties = np.r_[sources, targets], np.r_[targets, sources], np.r_[ties, ties]
        receivers, senders = (targets, sources) if way == "in" else (sources, targets)
        count = len(receivers)
        reach = sp.csr_array((np.ones(count, bool), (receivers, np.arange(count))), (edges.num_nodes, count))
        reach = edges.as_heard(reach)
        return cls(reach.indptr, senders[reach.indices], ties[reach.indices])

    def matrix(self, is_kept: np.ndarray) -> sp.csr_array:
        """A one for each pair that a kept row of the edge table joins."""
        size, kept = len(self.starts) - 1, is_kept[self.rows]
        starts = np.r_[0, kept.cumsum()][self.starts]
        matrix = sp.csr_array((np.ones(starts[-1], np.float32), self.senders[kept], starts), (size, size))
        matrix.sum_duplicates()
        return matrix.sign()

    def summary(self, values: np.ndarray) -> np.ndarray:
        """Each node's mean, least, greatest and sum of a column of the edge table. NaN stands for none."""
        summary = np.full((len(self.starts) - 1, 4), np.nan, np.float32)
        values, nodes = values[self.rows].astype(float), np.flatnonzero(np.diff(self.starts))
        if len(nodes):
            firsts = self.starts[nodes]
            total, known = (
                np.add.reduceat(each, firsts, dtype=float) for each in (np.nan_to_num(values), values == values)
            )
            extremes = (extreme.reduceat(values, firsts) for extreme in (np.fmin, np.fmax))
            summary[nodes] = np.column_stack([total / np.where(known, known, np.nan), *extremes, total])
        return summary


class View(NamedTuple):
    """`matrix` has a row for each node that hears. `back` is the same kind of edge in the other direction."""

    name: str
    matrix: sp.csr_array
    back: sp.csr_array


@dataclass(frozen=True)
class Views:
    """The views that an encoder names, of these edges. New data may lack a relation or a column."""

    edges: Edges
    encoder: EdgeEncoder

    @cached_property
    def matrices(self) -> list[View]:
        views = []
        for kind, is_kept in self._kinds():
            ways = {way: messages.matrix(is_kept) for way, messages in self._messages.items()}
            backs = reversed(ways.values())
            views += [View(f"{kind} {way}", ways[way], back) for way, back in zip(ways, backs, strict=True)]
        return views

    def summaries(self, in_typical_units: bool = False) -> Iterator[Block]:
        """What each node's edges hold in each column, and how old they are."""
        columns = {name: (self._column(name), fitted.unit) for name, fitted in self.encoder.columns.items()}
        if self.encoder.recent:
            columns["age"] = self._ages, self.encoder.recent[0]
        for name, (values, unit) in columns.items():
            for way, messages in self._messages.items():
                summary = messages.summary(values) / (unit if in_typical_units else 1)
                yield Block(f"{name} {way}", summary, ("mean", "least", "greatest", "sum"))

    @cached_property
    def _messages(self) -> dict[Way, Messages]:
        ways: tuple[Way, ...] = ("out", "in") if self.encoder.directed else ("both",)
        return {way: Messages.of(self.edges, way) for way in ways}

    def _kinds(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each kind of edge that has views, with its rows."""
        encoder, count = self.encoder, len(self.edges)
        if names := encoder.relations:
            given = pd.Categorical([None] * count) if self.edges.relations is None else self.edges.relations
            codes = np.r_[pd.Index(names).get_indexer(given.categories.astype(str)), -1][given.codes]
            yield from ((name, codes == code) for code, name in enumerate(names))
            if encoder.pooled:
                yield "other relations", codes < 0
        elif encoder.directed:
            yield "edges", np.ones(count, bool)
        for name, fitted in list(encoder.columns.items())[:MOST_DIVIDING_COLUMNS]:
            yield f"low {name}", self._column(name) < fitted.middle
            yield f"high {name}", self._column(name) >= fitted.middle
        for word, oldest in zip(("latest", "recent"), encoder.recent, strict=False):
            yield word, self._ages <= oldest

    @property
    def _ages(self) -> np.ndarray:
        return np.full(len(self.edges), np.nan) if self.edges.times is None else self.edges.times

    def _column(self, name: str) -> np.ndarray:
        return self.edges.columns.get(name, np.full(len(self.edges), np.nan))
