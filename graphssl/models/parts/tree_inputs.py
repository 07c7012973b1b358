"""The columns that boosted trees split on: a node's features, its place in the graph, and its neighbours' labels."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.utils.extmath import randomized_svd

from graphssl.data.batches import DeviceGraph

MOST_PLAIN_COLUMNS = 128
COMPONENTS = 64
COLUMNS_AT_ONCE, MOST_THREADS = 16, 4  # These bound the memory that double precision takes.


@dataclass(frozen=True)
class FeatureColumns:
    """Trees learn little from thousands of rare words, so many sparse columns give way to their main directions.

    Attributes:
        kept: The columns that are used as they are: the continuous ones, and the commonest of the others.
        directions: [sparse columns, components], or empty if every column is kept.
    """

    kept: np.ndarray
    directions: np.ndarray

    @classmethod
    def fitted(cls, graph: DeviceGraph, seed: int) -> "FeatureColumns":
        features, continuous = graph.scipy_features("length"), graph.num_continuous
        if isinstance(features, np.ndarray) or features.shape[1] - continuous <= MOST_PLAIN_COLUMNS:
            return cls(np.arange(features.shape[1]), np.empty((0, 0), np.float32))
        counts = features[:, continuous:]
        uses = np.bincount(counts.indices, minlength=counts.shape[1])
        commonest = np.argsort(-uses, kind="stable")[: COMPONENTS // 4]
        _, _, directions = randomized_svd(counts, min(COMPONENTS, graph.num_nodes), n_iter=4, random_state=seed)
        return cls(np.r_[np.arange(continuous), continuous + np.sort(commonest)], directions.T.astype(np.float32))

    def of(self, graph: DeviceGraph) -> np.ndarray:
        plain = graph.scipy_features("none")
        if isinstance(plain, np.ndarray):
            return plain
        columns = [plain[:, self.kept].toarray()]
        if self.directions.size:
            counts, unit_rows = (each[:, graph.num_continuous :] for each in (plain, graph.scipy_features("length")))
            columns += [unit_rows @ self.directions, np.log1p(counts.sum(axis=1))[:, None]]
        return np.hstack(columns)


def hop_means(graph: DeviceGraph, columns: np.ndarray) -> list[np.ndarray]:
    """The columns' means over each node's neighbours, and those means' means."""
    walk, near, far = _Walk.of(graph), np.empty(columns.shape, np.float32), np.empty(columns.shape, np.float32)

    def fill(start: int) -> None:
        part = np.s_[:, start : start + COLUMNS_AT_ONCE]
        near[part] = means = walk @ columns[part]
        far[part] = walk @ means

    with ThreadPoolExecutor(min(torch.get_num_threads(), MOST_THREADS)) as pool:
        list(pool.map(fill, range(0, columns.shape[1], COLUMNS_AT_ONCE)))
    return [near, far]


def structure_columns(graph: DeviceGraph) -> np.ndarray:
    """A node's degree, its neighbours' degrees, and its PageRank."""
    walk = _Walk.of(graph)
    degrees = walk.degrees
    logs, inverse = np.log1p(degrees), 1 / np.maximum(degrees, 1e-6)
    near = walk @ np.column_stack([degrees, inverse, logs, logs**2])
    spread = np.sqrt(np.maximum(near[:, 3] - near[:, 2] ** 2, 0)).round(2)
    rank = np.ones_like(degrees)
    for _ in range(10):
        rank = 0.15 + 0.85 * (walk.adjacency @ (rank * inverse))
    return np.column_stack([degrees, near[:, :3], walk @ near[:, 1:3], spread, rank, rank * inverse]).astype(np.float32)


def label_columns(graph: DeviceGraph, classes: int) -> np.ndarray:
    """Each class's share of the training labels one hop and two hops away, and how much is labelled there.

    A training node's own label comes back along every walk of two hops. That term is subtracted, or the trees would
    learn to read it.
    """
    walk, nodes, labels = _Walk.of(graph), graph.train_nodes.numpy(), graph.train_labels.numpy()
    known = np.zeros((graph.num_nodes, classes))
    known[nodes, labels] = 1
    near = walk @ known
    far = walk @ near
    far[nodes, labels] -= walk.chance_of_return(nodes)
    far[far < 1e-13] = 0  # Even the rounding error of that subtraction would tell the label.
    columns = [(near * walk.degrees[:, None]).round(6)]
    for masses in (near, far):
        total = masses.sum(1, keepdims=True)
        columns += [np.divide(masses, total, out=np.full_like(masses, np.nan), where=total > 0), total]
    return np.hstack(columns, dtype=np.float32)


class _Walk:
    """D^-1 A in double precision. In single, a sum would depend on the nodes' order, and trees would split on that."""

    def __init__(self, adjacency: sp.csr_array) -> None:
        self.adjacency = sp.csr_array(
            (adjacency.data.astype(float), adjacency.indices, adjacency.indptr), adjacency.shape
        )
        self.degrees = self.adjacency.sum(axis=1)
        self.inverse = 1 / np.maximum(self.degrees, 1e-300)

    @classmethod
    def of(cls, graph: DeviceGraph) -> "_Walk":
        return graph.cache.once("walk", lambda: cls(graph.scipy_adjacency))

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        sums = self.adjacency @ columns
        return np.multiply(sums, self.inverse[:, None], out=sums)

    def chance_of_return(self, nodes: np.ndarray) -> np.ndarray:
        """The diagonal of the squared matrix, at these nodes."""
        return self.inverse[nodes] * (self.adjacency[nodes].power(2) @ self.inverse)
