"""A batch is a set of target nodes on a graph that already lives on the training device."""

import math
from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from graphssl.data.encoding import encode, without_scaling
from graphssl.data.graph import Graph, Matrix
from graphssl.data.sparse import SparseMatrix

T = TypeVar("T")
Features = SparseMatrix | Tensor
RowNorm = Literal["length", "sum", "none", "raw"]


class Cache(dict[Hashable, Any]):
    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self:
            # A tensor made in validation's inference mode could not join a later backward pass.
            with torch.inference_mode(False), torch.no_grad():
                self[key] = compute()
        return self[key]


class DeviceGraph:
    """What a model may read: the edges, the features and the training labels, and no other label.

    Args:
        hide_held_out: Remove the validation and test nodes and their edges, and renumber the rest.
    """

    def __init__(self, graph: Graph, device: torch.device, hide_held_out: bool = False) -> None:
        self.device = device
        self.cache = Cache()
        self._graph, self.num_continuous = graph, graph.num_continuous
        nodes = len(graph.source.labels)
        self._kept = graph.split.not_held_out(nodes) if hide_held_out else np.arange(nodes)
        self.num_nodes = len(self._kept)
        self.train_nodes = self.renumber(graph.split.train)
        self.train_labels = torch.tensor(graph.source.labels[graph.split.train], device=device)
        self.class_sizes = torch.bincount(self.train_labels, minlength=len(graph.source.class_names))

    @cached_property
    def scipy_adjacency(self) -> sp.csr_array:
        matrix = self._graph.source.adjacency
        if self.num_nodes < matrix.shape[0]:
            matrix = matrix[self._kept][:, self._kept]
        # A self-loop weighs 1, so the weights' unit must not matter: a typical edge weighs 1 too.
        if (matrix.data != 1).any() and (typical := np.median(matrix.data.astype(float))) != 1:
            return (matrix / typical).astype(np.float32)
        return matrix

    def without_weights(self) -> "DeviceGraph":
        if self.edge_weight is None:
            return self
        plain = copy(self)
        plain.cache, plain.scipy_adjacency = Cache(), self.scipy_adjacency.sign()
        return plain

    def renumber(self, nodes: np.ndarray) -> Tensor:
        return torch.tensor(np.searchsorted(self._kept, nodes), device=self.device)

    @property
    def x(self) -> Tensor:
        """The features as PyG's layers take them: dense [nodes, features], with counts left unscaled."""
        features = self.features("none")
        return features if isinstance(features, Tensor) else self.cache.once("x", features.to_dense)

    @property
    def edge_index(self) -> Tensor:
        """Every edge in both directions, as [2, edges], sorted by its second node."""
        pattern = self.adjacency.pattern
        return self.cache.once("edge_index", lambda: torch.stack([pattern.columns, pattern.rows()]))

    @property
    def edge_weight(self) -> Tensor | None:
        """The weights of `edge_index`, or None if they are all alike."""
        is_weighted = self.cache.once("is_weighted", lambda: (self.scipy_adjacency.data != 1).any())
        return self.adjacency.values if is_weighted else None

    @property
    def adjacency(self) -> SparseMatrix:
        return self.cache.once("adjacency", lambda: SparseMatrix.from_symmetric(self.scipy_adjacency, self.device))

    @property
    def normalised_adjacency(self) -> SparseMatrix:
        """D^-1/2 (A + I) D^-1/2, where D holds the row sums of A + I."""

        def normalise() -> SparseMatrix:
            looped = self.scipy_adjacency + sp.eye_array(self.num_nodes, dtype=np.float32, format="csr")
            scale = looped.sum(axis=1) ** -0.5
            looped.data *= np.repeat(scale, np.diff(looped.indptr)) * scale[looped.indices]
            return SparseMatrix.from_symmetric(looped, self.device)

        return self.cache.once("normalised_adjacency", normalise)

    @property
    def mean_adjacency(self) -> SparseMatrix:
        """D^-1 A, which averages over a node's neighbours. An isolated node's row is empty."""

        def normalise() -> SparseMatrix:
            pattern, weights, sums = self.adjacency.pattern, self.adjacency.values, self.adjacency.row_sums()
            return SparseMatrix(pattern, weights / sums[pattern.rows()], mirrored=weights / sums[pattern.columns])

        return self.cache.once("mean_adjacency", normalise)

    def features(self, row_norm: RowNorm, one_hot_for_featureless: bool = False) -> Features:
        """The features, with each row's counts scaled to unit length or sum. Continuous columns are standardised.

        Args:
            row_norm: With "none", counts stay as they are. With "raw", continuous columns keep their units too.
            one_hot_for_featureless: Append a column per node, set for the nodes that have no features.
        """

        def build() -> Features:
            matrix = self.scipy_features(row_norm)
            if isinstance(matrix, np.ndarray):
                return torch.as_tensor(matrix, device=self.device)
            if one_hot_for_featureless:
                featureless = sp.diags_array((np.diff(matrix.indptr) == 0).astype(np.float32))
                matrix = sp.hstack([matrix, featureless.tocsr()], format="csr")
            return SparseMatrix.from_scipy(matrix, self.device)

        return self.cache.once(("features", row_norm, one_hot_for_featureless), build)

    def scipy_features(self, row_norm: RowNorm) -> Matrix:
        graph = self._graph
        matrix = graph.features
        if row_norm == "raw":
            matrix, _ = encode(graph.source.attributes, without_scaling(graph.encoder))
        if matrix is None:
            return sp.csr_array((self.num_nodes, 0), dtype=np.float32)
        matrix = matrix if self.num_nodes == matrix.shape[0] else matrix[self._kept]
        return matrix if isinstance(matrix, np.ndarray) else _scale_rows(matrix, self.num_continuous, row_norm)


def _scale_rows(matrix: sp.csr_array, first_column: int, row_norm: RowNorm) -> sp.csr_array:
    if row_norm in ("none", "raw"):
        return matrix
    power = 2 if row_norm == "length" else 1
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    is_count = (matrix.indices >= first_column) & (matrix.data != 0)
    norms = np.bincount(rows, is_count * np.abs(matrix.data) ** power) ** (1 / power)
    scaled = matrix.copy()
    scaled.data[is_count] /= norms[rows[is_count]]
    return scaled


@dataclass
class Batch:
    """One step's target nodes, of which each rank takes its own share.

    Attributes:
        all_nodes: The targets of all ranks together.
        all_labels: Their classes. Empty for prediction.
        fanout: The most neighbours of a node to read, if they are sampled.
        cache: Slices of the graph that depend only on the targets. Steps with the same targets share it.
    """

    graph: DeviceGraph
    all_nodes: Tensor
    all_labels: Tensor
    step: int = 0
    seed: int = 0
    rank: int = 0
    world_size: int = 1
    fanout: int | None = None
    cache: Cache = field(default_factory=Cache)

    @property
    def share(self) -> slice:
        return slice(self.rank, None, self.world_size)

    @property
    def nodes(self) -> Tensor:
        return self.all_nodes[self.share]

    @property
    def labels(self) -> Tensor:
        return self.all_labels[self.share]

    @cached_property
    def generator(self) -> torch.Generator:
        """The source of all of this step's randomness, so that a resumed run needs no saved random state."""
        return seeded_generator(self.graph.device, self.seed, self.step, self.rank + 1)

    @cached_property
    def progress(self) -> Tensor:
        """`step` as a tensor. A replay would freeze a Python number, so whatever changes with the step reads this."""
        return torch.full((), self.step, dtype=torch.float64, device=self.graph.device)

    def move_to(self, step: int) -> "Batch":
        """Become the batch of another step in place, since a replay keeps the generator and the tensors that it saw."""
        self.step = step
        self.generator.manual_seed(derived_seed(self.seed, step, self.rank + 1))
        self.progress.fill_(step)
        return self

    def features(self, row_norm: RowNorm) -> Features:
        """The feature rows of this rank's targets."""
        return self.cache.once(("features", row_norm), lambda: self.graph.features(row_norm)[self.nodes])


def derived_seed(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


def seeded_generator(device: torch.device, *keys: int) -> torch.Generator:
    return torch.Generator(device).manual_seed(derived_seed(*keys))


@dataclass
class TrainingBatches:
    """An epoch: one pass over the training nodes, shuffled alike on all ranks.

    Attributes:
        whole: The full batch, from which each step's batch is derived.
        first_step: For a Trainer: the number of steps before the epoch that is starting.
    """

    whole: Batch
    batch_size: int | None
    first_step: Callable[[], int] = int

    @property
    def is_one_exact_batch(self) -> bool:
        return len(self) == 1 and not self.whole.fanout

    def __len__(self) -> int:
        return steps_per_epoch(len(self.whole.all_nodes), self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        yield from self.epoch(self.first_step(), len(self))

    def epoch(self, first_step: int, steps: int) -> Iterator[Batch]:
        """The first batches of the pass that starts at this step."""
        whole, device = self.whole, self.whole.graph.device
        if len(self) == 1:
            yield whole.move_to(first_step)
            return
        generator = seeded_generator(device, whole.seed, first_step, 0)
        order = torch.randperm(len(whole.all_nodes), generator=generator, device=device)
        # Equal parts: a last batch of a few nodes would take as long a step as the others.
        for step, part in enumerate(order.tensor_split(len(self))[:steps], start=first_step):
            nodes, labels = whole.all_nodes[part], whole.all_labels[part]
            yield replace(whole, all_nodes=nodes, all_labels=labels, step=step, cache=Cache())


def steps_per_epoch(num_train: int, batch_size: int | None) -> int:
    return math.ceil(num_train / (batch_size or num_train))


def every_node(graph: DeviceGraph, batch_size: int | None = None) -> list[Batch]:
    """Unlabelled batches that cover the graph in order."""
    nodes = torch.arange(graph.num_nodes, device=graph.device)
    return [Batch(graph, part, part[:0]) for part in nodes.split(batch_size or len(nodes))]
