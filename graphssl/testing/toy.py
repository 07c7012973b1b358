"""A small graph that every model can learn."""

import numpy as np
import scipy.sparse as sp

from graphssl.data.edges import Edges
from graphssl.data.graph import Source, Split
from graphssl.targets import TaskName, make_target

NODES, CLASSES = 120, 3
LABELS = {"classification": [0, 1, 2], "multilabel": [[1, 1, 0], [0, 1, 0], [0, 0, 1]], "regression": [10, 20, 40]}


def toy_source(dense: bool = False, task: TaskName = "classification") -> Source:
    """120 nodes in 3 classes that features and edges both tell apart. The last five lack a label, and two an edge.

    For another task, each class has a number or a list of its own.
    """
    random = np.random.default_rng(0)
    classes = np.arange(NODES) % CLASSES
    chance = np.where(classes[:, None] == classes, 0.12, 0.004)
    rows, columns = np.nonzero(random.random((NODES, NODES))[:118, :118] < chance[:118, :118])
    words = random.random((NODES, 30)) < np.where(np.arange(30) % CLASSES == classes[:, None], 0.4, 0.05)
    features = (words + random.normal(0, 0.1, words.shape)).astype(np.float32)
    target = make_target(["size"] if task == "regression" else ["ant", "bee", "cat"], task)
    return Source(
        name="toy",
        node_names=np.array([f"n{node:03}" for node in range(NODES)], object),
        edges=Edges(NODES, rows, columns, random.integers(1, 4, len(rows))),
        attributes=features if dense else sp.csr_array(words.astype(np.float32)),
        labels=target.only(np.arange(115), np.array(LABELS[task])[classes]),
        class_names=target.names,
        task=task,
        splits=(Split(np.arange(40, 61), np.arange(61, 90), np.r_[0:40, 90:115]),),
    )
