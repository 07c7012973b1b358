"""How alike the labels at an edge's two ends are."""

from typing import NamedTuple

import numpy as np

from graphssl.data.graph import Graph
from graphssl.targets import UNLABELLED


class Homophily(NamedTuple):
    """The share of `edges` that join one class, and the share if their ends were joined at random.

    Without classes, `share` is the correlation of the two ends' labels, and `chance` is 0.
    """

    share: float
    chance: float
    edges: int

    @property
    def adjusted(self) -> float:
        """0 at chance, and 1 if every edge joins one class."""
        return (self.share - self.chance) / max(1 - self.chance, 1e-9)


def edge_homophily(graph: Graph) -> Homophily | None:
    """Over the edges between labelled nodes outside the test set, if there are any."""
    if not graph.target.has_classes:
        return _correlation(graph)
    labels, upper = graph.source.labels, graph.source.edges.pairs.upper
    labels = labels.astype(np.min_scalar_type(-len(graph.source.class_names)))  # They then fit a CPU's cache.
    labels[graph.split.test] = UNLABELLED
    first, second = np.repeat(labels, np.diff(upper.indptr)), labels[upper.indices]
    is_known = (first != UNLABELLED) & (second != UNLABELLED)
    first, second = first[is_known], second[is_known]
    if not len(first):
        return None
    ends = sum(np.bincount(end, minlength=len(graph.source.class_names)) for end in (first, second))
    chance = np.square(ends / (2 * len(first))).sum()
    return Homophily(np.count_nonzero(first == second) / len(first), float(chance), len(first))


def _correlation(graph: Graph) -> Homophily | None:
    source = graph.source
    nodes = np.setdiff1d(np.flatnonzero(source.is_labelled), graph.split.test)
    upper = source.edges.pairs.upper[nodes][:, nodes].sign().astype(float)
    if not upper.nnz:
        return None
    values = graph.target.encoded(source.labels[nodes]).reshape(len(nodes), -1).astype(float)
    ends = (upper.sum(0) + upper.sum(1)) / (2 * upper.nnz)
    values -= ends @ values
    covariance, variance = (values * (upper @ values)).sum() / upper.nnz, (ends @ np.square(values)).sum()
    return Homophily(float(covariance / max(variance, 1e-12)), 0.0, upper.nnz)
