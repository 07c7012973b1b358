"""Whether the direction of the edges may say anything about the labels. If not, its views are not worth their cost."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri

from graphssl.data.graph import Graph

MOST_NODES, MOST_LABELS, MOST_COLUMNS = 20_000, 20, 16
FEWEST_NODES = 500  # With fewer labels, the check would miss too much.
FALSE_ALARMS = 0.05


def without_direction(graph: Graph) -> Graph:
    return replace(graph, encoder=replace(graph.encoder, edges=replace(graph.encoder.edges, directed=False)))


def direction_may_help(graph: Graph) -> bool:
    """Whether a node's outgoing neighbours differ from its incoming ones in a way that goes with its label.

    They may differ in their number, their labels or their columns. If each edge's direction were a coin toss, so would
    be the sign of each node's difference, which gives the test its variance.
    """
    edges, train = graph.source.edges, graph.split.train
    if edges.declared_directed or len(train) < FEWEST_NODES:
        return True
    nodes = train[:: 1 + len(train) // MOST_NODES]
    places = np.full(edges.num_nodes, -1)
    places[nodes] = np.arange(len(nodes))
    rows, neighbours, signs = [], [], []
    for own, other, sign in ((edges.sources, edges.targets, 1.0), (edges.targets, edges.sources, -1.0)):
        chosen = np.flatnonzero(places[own] >= 0)
        rows.append(places[own[chosen]])
        neighbours.append(other[chosen])
        signs.append(np.full(len(chosen), sign))
    heard, columns = np.unique(np.concatenate(neighbours), return_inverse=True)
    signed = sp.csr_array((np.concatenate(signs), (np.concatenate(rows), columns)), (len(nodes), len(heard)))

    labels, is_labelled = _label_columns(graph, np.r_[nodes, heard])
    labels -= is_labelled[:, None] * labels[: len(nodes)].mean(0)
    own_labels, heard_labels = np.split(labels, [len(nodes)])
    traits = np.column_stack([np.ones(len(heard)), heard_labels, _feature_directions(graph, heard)])
    differences = signed @ traits / np.sqrt(abs(signed).sum(axis=1).clip(min=1))[:, None]
    scores = abs(own_labels.T @ differences) / np.sqrt(np.square(own_labels).T @ np.square(differences) + 1e-12)
    return bool(scores.max() > -ndtri(FALSE_ALARMS / 2 / scores.size))


def _label_columns(graph: Graph, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The commonest columns of the training labels, and which of the nodes have one."""
    labels = graph.target.only(graph.split.train, graph.source.labels)[nodes]
    counts = graph.target.as_counts(labels)[0].astype(float)
    return counts[:, np.argsort(-counts.sum(0), kind="stable")[:MOST_LABELS]], graph.target.is_labelled(labels)


def _feature_directions(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """The nodes' features, centred. Many are mixed at random into a few."""
    columns, random = graph.columns, np.random.default_rng(0)
    numbers = (
        columns.scaling.scaled(columns.numbers.values[nodes]) if columns.num_numbers else np.empty((len(nodes), 0))
    )
    parts = [numbers, *(block.values[nodes] for block in columns.counts)]
    mixed = [
        part
        @ (np.eye(width) if (width := part.shape[1]) <= MOST_COLUMNS else random.normal(size=(width, MOST_COLUMNS)))
        for part in parts
    ]
    features = np.hstack(mixed)
    return features - features.mean(0)
