"""The graph as a model reads it, on the device that it trains on."""

from collections.abc import Callable, Hashable
from copy import copy
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from graphssl.data.encoding.columns import Columns, Matrix, RowNorm
from graphssl.data.graph import Graph
from graphssl.data.tensors.features import Features, on_device
from graphssl.data.tensors.heads import head_of
from graphssl.data.tensors.sparse import SparseMatrix
from graphssl.data.views import Views

T = TypeVar("T")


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

    Attributes:
        known_nodes: Those whose `known_labels` may be inputs. By default they are the training nodes.
        knows_own_labels: The known labels are the training labels, so a node must be kept from reading its own.
        head: The loss, and whatever else depends on the task.
        class_sizes: The training nodes of each class. It is empty if the labels are no classes.
        kept: The nodes of the whole graph that are in this one.
        asked: If set, only these nodes' outputs are read, so a model may leave the others at zero.
    """

    def __init__(self, graph: Graph, device: torch.device, hide_held_out: bool = False) -> None:
        self.whole, self.device, self.cache = graph.without_held_out_labels(), device, Cache()
        source, nodes = graph.source, len(graph.source.labels)
        self.kept = graph.split.not_held_out(nodes) if hide_held_out else np.arange(nodes)
        self.num_nodes = len(self.kept)
        self.asked: np.ndarray | None = None
        self.train_nodes = self.known_nodes = self.renumber(graph.split.train)
        self.head = head_of(target := graph.target, device)
        self.train_labels = self.known_labels = self.encoded(source.labels[graph.split.train])
        sizes = np.bincount(source.labels[graph.split.train], minlength=target.width) if target.has_classes else ()
        self.class_sizes = torch.tensor(sizes, device=device)
        self.knows_own_labels = graph.known_labels is None
        if graph.known_labels is not None:
            labels = graph.known_labels[self.kept]
            known = np.flatnonzero(target.is_labelled(labels))
            self.known_nodes, self.known_labels = torch.tensor(known, device=device), self.encoded(labels[known])

    def as_read(self, read: Callable[[Graph], Graph]) -> "DeviceGraph":
        if (graph := read(self.whole)) is self.whole:
            return self
        on_device = DeviceGraph(graph, self.device)
        on_device.asked = self.asked
        return on_device

    def encoded(self, labels: np.ndarray) -> Tensor:
        return torch.tensor(self.head.target.encoded(labels), device=self.device)

    def renumber(self, nodes: np.ndarray) -> Tensor:
        return torch.tensor(np.searchsorted(self.kept, nodes), device=self.device)

    def rows_of(self, matrix: Matrix) -> Matrix:
        """This graph's part of a matrix with a row for each node of the whole graph."""
        return matrix if self.num_nodes == matrix.shape[0] else matrix[self.kept]

    def seen_in_training(self, values: Tensor) -> Tensor:
        """The rows of the nodes that a model may see while it learns. A mean over all nodes must be over these."""
        if (is_late := self.whole.is_late) is None:
            return values
        early = self.cache.once("early", lambda: torch.tensor(np.flatnonzero(~is_late[self.kept]), device=self.device))
        return values.index_select(0, early)

    @property
    def columns(self) -> Columns:
        """Those of the whole graph."""
        return self.whole.columns

    @property
    def x(self) -> Tensor:
        """The features as PyG's layers take them: dense [nodes, features], with counts left unscaled."""
        features = self.features("none")
        return features if isinstance(features, Tensor) else self.cache.once("x", features.to_dense)

    def features(self, row_norm: RowNorm, one_hot_for_featureless: bool = False) -> Features:
        """The features, with each row's counts scaled to unit length or sum. Numbers are scaled by column.

        Args:
            row_norm: With "none", counts stay as they are. With "raw", numbers keep their units too.
            one_hot_for_featureless: Append a column per node, set for the nodes that have no sparse features.
        """

        def build() -> Features:
            *others, last = self.host_features(row_norm)
            if one_hot_for_featureless and not isinstance(last, np.ndarray):
                featureless = sp.diags_array((np.diff(last.indptr) == 0).astype(np.float32))
                last = sp.hstack([last, featureless.tocsr()], format="csr")
            return on_device([*others, last], self.device)

        return self.cache.once(("features", row_norm, one_hot_for_featureless), build)

    def host_features(self, row_norm: RowNorm) -> list[Matrix]:
        return list(map(self.rows_of, self.columns.for_networks(row_norm)))

    @cached_property
    def scipy_adjacency(self) -> sp.csr_array:
        """A row for each node that hears."""
        matrix = self.whole.source.edges.as_heard(self.whole.source.adjacency)
        if self.num_nodes < matrix.shape[0]:
            matrix = matrix[self.kept][:, self.kept]
        # A self-loop weighs 1, so the weights' unit must not matter: a typical edge weighs 1 too.
        unit = self.whole.encoder.edges.weight_unit
        if (unit or (matrix.data != 1).any()) and (typical := unit or np.median(matrix.data.astype(float))) != 1:
            return (matrix / typical).astype(np.float32)
        return matrix

    def without_weights(self) -> "DeviceGraph":
        if self.edge_weight is None:
            return self
        plain = copy(self)
        plain.cache, plain.scipy_adjacency = Cache(), self.scipy_adjacency.sign()
        return plain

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
        return self.cache.once("adjacency", lambda: self._on_device(self.scipy_adjacency))

    @property
    def normalised_adjacency(self) -> SparseMatrix:
        """D^-1/2 (A + I) D^-1/2, where D holds the row sums of A + I."""

        def normalise() -> SparseMatrix:
            looped = self.scipy_adjacency + sp.eye_array(self.num_nodes, dtype=np.float32, format="csr")
            scale = looped.sum(axis=1) ** -0.5
            looped.data *= np.repeat(scale, np.diff(looped.indptr)) * scale[looped.indices]
            return self._on_device(looped)

        return self.cache.once("normalised_adjacency", normalise)

    @property
    def mean_adjacency(self) -> SparseMatrix:
        """D^-1 A, which averages over a node's neighbours. An isolated node's row is empty."""
        return self.cache.once("mean_adjacency", self.adjacency.row_means)

    @property
    def views(self) -> Views:
        """Those of the whole graph."""
        source = self.whole.source
        return self.cache.once("views", lambda: Views(source.edges, self.whole.encoder.edges))

    def _on_device(self, matrix: sp.csr_array) -> SparseMatrix:
        is_symmetric = self.whole.source.edges.is_heard_both_ways
        return (SparseMatrix.from_symmetric if is_symmetric else SparseMatrix.from_scipy)(matrix, self.device)
