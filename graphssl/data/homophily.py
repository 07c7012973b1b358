"""How often an edge joins two nodes of one class."""

from typing import NamedTuple

import numpy as np

from graphssl.data.graph import UNLABELLED, Graph


class Homophily(NamedTuple):
    """The share of `edges` that join one class, and the share if their ends were joined at random."""

    share: float
    chance: float
    edges: int

    @property
    def adjusted(self) -> float:
        """0 at chance, and 1 if every edge joins one class."""
        return (self.share - self.chance) / max(1 - self.chance, 1e-9)


def edge_homophily(graph: Graph) -> Homophily | None:
    """Over the edges between labelled nodes outside the test set, if there are any."""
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
