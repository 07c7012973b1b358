"""A graph as it was read (`Source`), and as it is split and encoded for training (`Graph`)."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.edges import Edges
from graphssl.data.encoding.columns import Columns
from graphssl.data.encoding.encoder import Encoder
from graphssl.data.layout import Layout
from graphssl.data.node_table import Attributes, NodeTable
from graphssl.data.time.past import Past
from graphssl.data.time.timeline import Timeline
from graphssl.metrics import Metric
from graphssl.targets import Target, TaskName, make_target
from graphssl.utils.digests import digest, spelt_out

NOBODY = np.arange(0)  # An empty part of a split.


class Split(NamedTuple):
    """Sorted indices of labelled nodes. `val` and `test` may be empty."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    def not_held_out(self, num_nodes: int) -> np.ndarray:
        """The nodes that an inductive model trains on: all but the validation and test nodes."""
        return np.delete(np.arange(num_nodes), np.r_[self.val, self.test])


@dataclass
class Source:
    """What a reader returns.

    Attributes:
        node_names: The ids, as integers or as objects, in the type that they were given in. So are `class_names`.
        attributes: The features before any fitted preprocessing, a row per node.
        labels: In the form that `target` states. For classes, they are indices into `class_names`, or -1.
        class_names: The classes, the labels that a list may hold, or the name of the column of numbers.
        splits: The splits that came with the data, if any.
        notes: What the reader understood and changed, as lines to show before training.
        metric: The score that the data set is known by, if it has one.
        has_edge_table: False if only nodes were given, so that the empty adjacency says nothing about them.
        kinds: Each node's kind, if there are several. Each kind has ids of its own.
        timeline: The dates, if the graph is timed. Its nodes are then rows, and its edges are in the timeline's log.
        layout: How a user's files were read.
    """

    name: str
    node_names: np.ndarray
    edges: Edges
    attributes: Attributes
    labels: np.ndarray
    class_names: list[Any]
    splits: tuple[Split, ...] = ()
    notes: list[str] = field(default_factory=list)
    metric: Metric | None = None
    has_edge_table: bool = True
    kinds: pd.Categorical | None = None
    timeline: Timeline | None = None
    task: TaskName = "classification"
    layout: Layout = field(default_factory=Layout)

    @property
    def target(self) -> Target:
        """Before it is fitted to any training labels."""
        return make_target(self.class_names, self.task)

    @property
    def is_labelled(self) -> np.ndarray:
        return self.target.is_labelled(self.labels)

    @property
    def adjacency(self) -> sp.csr_array:
        return self.edges.symmetric

    @property
    def num_rows(self) -> int:
        """The nodes that the user asked about. Any others only pass messages."""
        return self.timeline.num_rows if self.timeline else len(self.labels)

    @property
    def is_asked(self) -> np.ndarray:
        """Which rows lack a label and could have one. A kind of node with no label at all is only context."""
        is_blank = ~self.is_labelled[: self.num_rows]
        kinds = np.zeros(self.num_rows) if self.kinds is None else self.kinds.codes[: self.num_rows]
        return is_blank & np.isin(kinds, kinds[~is_blank])

    @property
    def num_edges(self) -> int:
        return self.adjacency.nnz // 2 + (self.timeline.log.num_edges if self.timeline else 0)

    @property
    def peer_groups(self) -> np.ndarray:
        """A number that the nodes of one kind and period share, since they could have had each other's edges."""
        groups = np.zeros(len(self.labels), int) if self.kinds is None else self.kinds.codes.astype(int)
        return groups * (self.timeline.periods.max() + 1) + self.timeline.periods if self.timeline else groups

    @cached_property
    def fingerprint(self) -> str:
        """The same for every split of one data set."""
        attributes = self.attributes
        if isinstance(attributes, NodeTable):
            attributes = pd.util.hash_pandas_object(attributes.frame[sorted(attributes.frame)], index=False).to_numpy()
        names, classes = spelt_out(self.node_names), list(map(str, self.class_names))
        details: list[Any] = [[self.edges.details_digest]] if self.edges.details_digest else []
        details += self.timeline.fingerprint_parts if self.timeline else []
        return digest(names, [self.edges.symmetric_digest], attributes, self.labels, classes, *details)


class GraphSize(NamedTuple):
    """What the work and the memory of a step grow with. `values` counts the stored edges and features."""

    nodes: int
    values: int
    columns: int


@dataclass
class Graph:
    """A source, split and encoded.

    Attributes:
        metric: The score that chooses weights and judges models.
        past: What the rows of a timed graph may read. `data/readings.py` makes an ordinary graph of it.
        history_width: How many of the last numbers sum up the edges, and stand in for them.
        known_labels: The labels that are inputs, if those are not the training labels.
        is_late: The nodes that a model may not see until it has been trained.
    """

    source: Source
    split: Split
    columns: Columns
    encoder: Encoder
    notes: list[str] = field(default_factory=list)
    metric: Metric = "accuracy"
    past: Past | None = None
    history_width: int = 0
    known_labels: np.ndarray | None = None
    is_late: np.ndarray | None = None

    @property
    def target(self) -> Target:
        return make_target(self.source.class_names, **self.encoder.target).trained_for(self.metric)

    @cached_property
    def fingerprint(self) -> str:
        return graph_fingerprint(self.source.fingerprint, self.columns, self.split)

    @property
    def size(self) -> GraphSize:
        return GraphSize(
            len(self.source.labels), self.columns.stored_values + self.source.adjacency.nnz, self.columns.width
        )

    def without_test_labels(self) -> "Graph":
        """The graph that a model is fitted on. The test nodes remain, to be hidden from inductive models."""
        return self._with_labels_of(np.r_[self.split.train, self.split.val])

    def without_held_out_labels(self) -> "Graph":
        return self._with_labels_of(self.split.train)

    @property
    def seen_classes(self) -> list[bool] | None:
        """Which classes or labels the training or validation nodes have. None if all."""
        is_seen = self.target.occur(self.source.labels[np.r_[self.split.train, self.split.val]])
        return None if is_seen.all() else is_seen.tolist()

    def with_classes(self, is_kept: list[bool] | None) -> "Graph":
        """Nodes of the other classes lose their labels. Test nodes stay, to be hidden from inductive models."""
        if is_kept is None:
            return self
        wide, kept = self.target, np.array(is_kept)
        labels, target = wide.among(self.source.labels, kept), wide.narrowed(kept)
        split = self.split._replace(train=self.split.train[target.is_labelled(labels[self.split.train])])
        source = replace(self.source, labels=labels, class_names=target.names)
        known = None if self.known_labels is None else wide.among(self.known_labels, kept)
        encoder = replace(self.encoder, target=target.stored)
        return replace(self, source=source, split=split, encoder=encoder, known_labels=known)

    @property
    def has_edges(self) -> bool:
        return bool(self.history_width or self.source.num_edges)

    def shuffled(self, seed: int) -> "Graph":
        """A control: the same degrees and structure in every view, with no tie left to the features or the labels.

        A node takes the edges of another of its kind and period.
        """
        # The second key keeps this order unrelated to that of a random split with the same seed.
        peers, edges = self.random_peers(np.random.default_rng([seed, 1])), self.source.edges
        if self.past:
            return self.with_history_from(peers)
        return replace(self, source=replace(self.source, edges=edges.renumbered(peers, len(peers))))

    def with_history_from(self, donors: np.ndarray) -> "Graph":
        """The timed graph in which row i has the edges of row `donors[i]`, and keeps its own columns and labels."""
        assert self.past
        timeline, numbers = self.past.timeline, self.columns.numbers
        timeline = replace(timeline, donors=donors if timeline.donors is None else timeline.donors[donors])
        own, of_edges = np.hsplit(numbers.values, [self.columns.num_numbers - self.history_width])
        return replace(
            self,
            source=replace(self.source, timeline=timeline),
            columns=replace(self.columns, numbers=numbers._replace(values=np.hstack([own, of_edges[donors]]))),
            past=replace(self.past, timeline=timeline),
        )

    def random_peers(self, random: np.random.Generator) -> np.ndarray:
        """A permutation of the nodes that keeps each among its peers."""
        groups = self.source.peer_groups
        if self.past:  # A late row's history holds labels that no training row may read.
            groups = 2 * groups + self.past.timeline.late_rows(self.split)
        order, peers = random.permutation(len(groups)), np.empty(len(groups), int)
        peers[order[np.argsort(groups[order], kind="stable")]] = np.argsort(groups, kind="stable")
        return peers

    def _with_labels_of(self, nodes: np.ndarray) -> "Graph":
        labels = self.source.target.only(nodes, self.source.labels)
        return replace(self, source=replace(self.source, labels=labels))


def graph_fingerprint(source_fingerprint: str, columns: Columns, split: Split) -> str:
    return digest([source_fingerprint], *(columns.for_networks() if columns.width else [None]), *split)
