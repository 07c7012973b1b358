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
    known = np.setdiff1d(np.flatnonzero(graph.source.labels != UNLABELLED), graph.split.test)
    edges, labels = graph.source.adjacency[known][:, known].tocoo(), graph.source.labels[known]
    if not edges.nnz:
        return None
    chance = np.square(np.bincount(labels[edges.row]) / edges.nnz).sum()
    return Homophily(float(np.mean(labels[edges.row] == labels[edges.col])), float(chance), edges.nnz // 2)
