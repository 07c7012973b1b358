"""A small graph that every model can learn."""

import numpy as np
import scipy.sparse as sp

from graphssl.data.edges import Edges
from graphssl.data.graph import UNLABELLED, Source, Split

NODES, CLASSES = 120, 3


def toy_source(dense: bool = False) -> Source:
    """120 nodes in 3 classes that features and edges both tell apart. The last five lack a label, and two an edge."""
    random = np.random.default_rng(0)
    classes = np.arange(NODES) % CLASSES
    chance = np.where(classes[:, None] == classes, 0.12, 0.004)
    rows, columns = np.nonzero(random.random((NODES, NODES))[:118, :118] < chance[:118, :118])
    words = random.random((NODES, 30)) < np.where(np.arange(30) % CLASSES == classes[:, None], 0.4, 0.05)
    features = (words + random.normal(0, 0.1, words.shape)).astype(np.float32)
    return Source(
        name="toy",
        node_names=np.array([f"n{node:03}" for node in range(NODES)], object),
        edges=Edges(NODES, rows, columns, random.integers(1, 4, len(rows))),
        attributes=features if dense else sp.csr_array(words.astype(np.float32)),
        labels=np.where(np.arange(NODES) < 115, classes, UNLABELLED),
        class_names=["ant", "bee", "cat"],
        splits=(Split(np.arange(40, 61), np.arange(61, 90), np.r_[0:40, 90:115]),),
    )
