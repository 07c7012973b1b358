"""Cora, Citeseer, Pubmed and NELL, from the files of Yang, Cohen and Salakhutdinov (2016).

PyG's reader is not used: it makes the features dense, gives Citeseer's unlabelled nodes class 0, drops the
repeats that weight NELL's walks, and needs a file that NELL lacks.
"""

import io
import pickle
import warnings
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.data.datasets.downloads import read_verified
from graphssl.data.edges import Edges
from graphssl.data.graph import Source, Split
from graphssl.targets import UNLABELLED

CITATION_GRAPHS = ("cora", "citeseer", "pubmed")
NELL_GRAPHS = ("nell_0.1", "nell_0.01", "nell_0.001")

# The public split of a citation graph.
TRAIN_PER_CLASS, VAL_NODES, TEST_NODES = 20, 500, 1000


def read_planetoid(name: str, folder: Path) -> Source:
    is_nell = name in NELL_GRAPHS
    prefix = f"{name.split('_')[0]}/ind.{name.replace('_', '.')}"

    def load(part: str) -> Any:
        with warnings.catch_warnings(action="ignore"):  # NumPy frowns on Python 2's spelling of a dtype.
            return _Unpickler(io.BytesIO(read_verified(folder, f"{prefix}.{part}")), encoding="latin1").load()

    edges = _edges(load("graph"), count_repeats=is_nell)
    num_nodes = edges.num_nodes
    test = np.array(read_verified(folder, f"{prefix}.test.index").split(), dtype=np.int64)

    # `allx` holds the first nodes and `tx` the test nodes. Any other node has no features and no label.
    first_features, train_labels = load("allx"), load("y")
    stacked = sp.vstack([first_features, load("tx")]).tocoo()
    nodes = np.concatenate([np.arange(first_features.shape[0]), test]).astype(np.int32)
    features = sp.csr_array(
        (stacked.data.astype(np.float32), (nodes[stacked.row], stacked.col)),
        shape=(num_nodes, stacked.shape[1]),
    )

    first_labels = train_labels if is_nell else load("ally")
    one_hot = np.vstack([first_labels, load("ty")])
    classes = np.flatnonzero(one_hot.any(axis=0))
    labels = np.full(num_nodes, UNLABELLED)
    labels[np.concatenate([np.arange(len(first_labels)), test])] = one_hot[:, classes].argmax(axis=1)

    train = np.arange(len(train_labels))
    val = np.arange(0 if is_nell else VAL_NODES) + len(train)
    return Source(
        name=name,
        node_names=np.arange(num_nodes).astype(str).astype(object),
        edges=edges,
        attributes=features,
        labels=labels,
        class_names=[str(column) for column in classes],
        splits=(Split(train, val, np.sort(test)),),
        metric="accuracy",
    )


def _edges(neighbours: dict[int, list[int]], count_repeats: bool) -> Edges:
    sources = np.repeat(list(neighbours), [len(listed) for listed in neighbours.values()])
    targets = np.fromiter(chain.from_iterable(neighbours.values()), np.int64)
    repeats = sp.coo_array((np.ones(len(sources)), (sources, targets)))
    repeats.sum_duplicates()
    return Edges(max(repeats.shape), repeats.row, repeats.col, repeats.data if count_repeats else None)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # The files name a SciPy module that is due for removal.
        return sp.csr_matrix if name == "csr_matrix" else super().find_class(module, name)
