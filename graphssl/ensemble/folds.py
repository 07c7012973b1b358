"""The labels on which `auto` judges its members: the validation nodes or, where those are few, each label in turn."""

from typing import NamedTuple

import numpy as np

from graphssl.data.graph import NOBODY, Graph, Split

FEW_NODES, FEW_PER_CLASS = 100, 5
FOLDS = {200_000: 5, 5_000_000: 3}  # By the most stored values. On a larger graph, each member is fitted once.


class Folds(NamedTuple):
    """Each part is a split to fit on, and the nodes that it holds out. `labels` are those of all parts' in turn."""

    parts: list[tuple[Split, np.ndarray]]
    labels: np.ndarray
    cross_validates: bool

    @classmethod
    def of(cls, graph: Graph, seed: int) -> "Folds":
        split, labels = graph.split, graph.source.labels
        known = np.random.default_rng(seed).permutation(np.r_[split.train, split.val])
        strata = graph.target.strata(graph.target.only(known, labels)).codes
        sizes, held_out = np.bincount(strata[known]), len(split.val) or len(split.train) // 4
        count = next((count for most, count in FOLDS.items() if graph.size.values <= most), 0)
        # A timed graph's later rows have the labels of earlier ones as inputs, so its validation nodes stay the last.
        if count and held_out < max(FEW_NODES, FEW_PER_CLASS * len(sizes)) and not graph.source.timeline:
            shared = known[sizes[strata[known]] > 1]  # A class's only label always trains.
            shared = shared[np.argsort(strata[shared], kind="stable")]
            count = min(count, max(3, int(np.median(sizes))))  # A fold that lacks a class is biased toward it.
            folds = [np.sort(shared[fold::count]) for fold in range(max(1, min(count, len(shared))))]
            parts = [(Split(np.setdiff1d(known, fold), NOBODY, np.union1d(split.test, fold)), fold) for fold in folds]
            return cls(parts, labels[np.concatenate(folds)], True)
        if not len(split.val):  # Every fourth training node of a class takes their place.
            val = np.sort(np.concatenate([known[strata[known] == label][3::4] for label in range(len(sizes))]))
            split = Split(np.setdiff1d(known, val), val, split.test)
        return cls([(split, split.val)], labels[split.val], False)

    @property
    def nodes(self) -> np.ndarray:
        return np.concatenate([held_out for _, held_out in self.parts])
