"""What may make a node hard to predict, beside its own estimates."""

import numpy as np

from graphssl.data.graph import Graph


def traits_of(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """[nodes, 3]: the edges, the neighbours in the training set, and how unusual the numbers are, as logarithms."""
    source = graph.source
    ties = source.adjacency[nodes].sign()
    is_taught = np.bincount(graph.split.train, minlength=len(source.labels))
    oddness = np.square(graph.columns.scaled_numbers[nodes]).sum(1)
    return np.log1p(np.column_stack([np.diff(ties.indptr), ties @ is_taught, oddness]))
