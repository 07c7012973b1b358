"""Spoiling a share of the edges or of the training labels, to study how a model copes."""

from dataclasses import replace

import numpy as np

from graphssl.data.edges import Edges
from graphssl.data.graph import Source, Split


def with_noise(source: Source, split: Split, edge_share: float, label_share: float, seed: int) -> Source:
    """Under one seed, a larger share spoils all that a smaller one does."""
    # The second keys keep these draws unrelated to a random split's and a control's with the same seed.
    if edge_share and source.timeline:
        log = source.timeline.log.rewired(edge_share, np.random.default_rng([seed, 2]))
        source = replace(source, timeline=replace(source.timeline, log=log))
    elif edge_share:
        source = replace(source, edges=_rewired(source, edge_share, np.random.default_rng([seed, 2])))
    if label_share:
        source = replace(source, labels=_mislabelled(source, split, label_share, np.random.default_rng([seed, 3])))
    return source


def _chosen(count: int, share: float, random: np.random.Generator) -> np.ndarray:
    return random.permutation(count) < round(share * count)


def _mislabelled(source: Source, split: Split, share: float, random: np.random.Generator) -> np.ndarray:
    labels, train = source.labels.copy(), split.train
    is_chosen = _chosen(len(train), share, random)
    labels[train[is_chosen]] = source.target.changed(labels[train], random)[is_chosen]
    return labels


def _rewired(source: Source, share: float, random: np.random.Generator) -> Edges:
    """One end of a pair moves to a random node. All rows of the pair move together, in whichever direction they are."""
    edges = source.edges
    ends = np.array([edges.sources, edges.targets], np.int64)
    keys, pair_of_row = np.unique(ends.min(0) * edges.num_nodes + ends.max(0), return_inverse=True)
    low, high = np.divmod(keys, edges.num_nodes)
    is_chosen = _chosen(len(keys), share, random) & (low != high)
    moved = np.where(random.random(len(keys)) < 0.5, low, high)
    new = _random_peers(source, moved, random)
    is_chosen &= new != low + high - moved  # It would become a self-loop.
    sources, targets = np.where(is_chosen[pair_of_row] & (ends == moved[pair_of_row]), new[pair_of_row], ends)
    return replace(edges, sources=sources, targets=targets).directed_like(edges)


def _random_peers(source: Source, nodes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each node, any of those that could have had its edges."""
    groups = source.peer_groups
    order = np.argsort(groups, kind="stable")
    first, end = np.searchsorted(groups[order], [groups[nodes], groups[nodes] + 1])
    return order[random.integers(first, end)]
