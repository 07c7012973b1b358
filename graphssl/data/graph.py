"""A graph as it was read (`Source`), and as it is split and encoded for training (`Graph`)."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.edges import Edges
from graphssl.data.node_table import Attributes, NodeTable
from graphssl.data.timeline import Timeline
from graphssl.digests import digest, spelt_out
from graphssl.metrics import Metric

UNLABELLED = -1

Matrix: TypeAlias = sp.csr_array | np.ndarray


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
        labels: Indices into `class_names`, or `UNLABELLED`.
        splits: The splits that came with the data, if any.
        notes: What the reader understood and changed, as lines to show before training.
        metric: The score that the data set is known by, if it has one.
        has_edge_table: False if only nodes were given, so that the empty adjacency says nothing about them.
        kinds: Each node's kind, if there are several. Each kind has ids of its own.
        timeline: The dates, if the graph is timed. Its nodes and edges are then those of all its snapshots.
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

    @property
    def adjacency(self) -> sp.csr_array:
        return self.edges.symmetric

    @cached_property
    def fingerprint(self) -> str:
        """The same for every split of one data set."""
        attributes = self.attributes
        if isinstance(attributes, NodeTable):
            attributes = pd.util.hash_pandas_object(attributes.frame[sorted(attributes.frame)], index=False).to_numpy()
        names, classes = spelt_out(self.node_names), list(map(str, self.class_names))
        return digest(names, [self.edges.symmetric_digest], attributes, self.labels, classes)


class Size(NamedTuple):
    """What the work and the memory of a step grow with. `values` counts the stored edges and features."""

    nodes: int
    values: int
    columns: int


@dataclass
class Graph:
    """A source, split and encoded.

    Attributes:
        features: Float32. Dense if every column is continuous, and otherwise sparse.
        num_continuous: This many leading columns are standardised. The rest are counts or indicators,
            which a model may rescale row by row.
        encoder: The fitted preprocessing, as JSON values.
        metric: The score that chooses weights and judges models.
    """

    source: Source
    split: Split
    features: Matrix | None
    num_continuous: int
    encoder: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    metric: Metric = "accuracy"

    @cached_property
    def fingerprint(self) -> str:
        return graph_fingerprint(self.source.fingerprint, self.features, self.split)

    @property
    def size(self) -> Size:
        values, columns = (0, 0) if self.features is None else (self.features.size, self.features.shape[1])
        return Size(len(self.source.labels), values + self.source.adjacency.nnz, columns)

    def without_test_labels(self) -> "Graph":
        """The graph that a model is fitted on. The test nodes remain, to be hidden from inductive models."""
        labels = np.full_like(self.source.labels, UNLABELLED)
        for nodes in (self.split.train, self.split.val):
            labels[nodes] = self.source.labels[nodes]
        return replace(self, source=replace(self.source, labels=labels))

    def shuffled(self, seed: int) -> "Graph":
        """A control: the same degrees and structure, with no tie left to the features or the labels."""
        # The second key keeps this order unrelated to that of a random split with the same seed.
        order = np.random.default_rng([seed, 1]).permutation(len(self.source.labels))
        edges = self.source.edges.renumbered(np.argsort(order), len(order))
        return replace(self, source=replace(self.source, edges=edges))


def graph_fingerprint(source_fingerprint: str, features: Matrix | None, split: Split) -> str:
    return digest([source_fingerprint], features, *split)
