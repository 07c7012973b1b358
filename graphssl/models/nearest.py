"""Nearest neighbours in the features (Cover and Hart, 1967)."""

import math
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits
from torch import Tensor

from graphssl.data.datamodule import Shape
from graphssl.data.encoding.columns import Matrix
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.models.framework.model import Model, Space
from graphssl.training.selection import Selection
from graphssl.training.task import Task, TrainingHistory
from graphssl.utils.arguments import Count, NonNegative
from graphssl.utils.files import atomic_write, read_json, write_json

SETTINGS_FILE, VOTERS_FILE, BALLOTS_FILE = "settings.json", "voters.npz", "ballots.npy"
# With few columns, a tree finds the nearest. With more, each node meets every voter, so their number is bounded.
MOST_COLUMNS_FOR_TREE, MOST_VOTERS = 6, 5000
NODES_AT_ONCE = 100_000
PRIOR_VOTE = 0.1  # The training nodes' mean label gets this much of a vote, since a few that agree are no proof.


class Nearest(Model):
    """A vote of the training nodes with the nearest features.

    Edges that only join nodes with like features add nothing to it, although they can beat the other baselines.
    An epoch adds one voter, so validation chooses their number.

    Args:
        neighbours: The most voters for a node.
        falloff: A vote is divided by its distance to this power.
    """

    family = "features"
    inductive = True
    new_nodes_need = "features"
    runs_on_cpu = True
    search_space: ClassVar[Space] = {"neighbours": [5, 10, 25, 50], "falloff": [0.0, 1.0, 2.0, 4.0]}
    voters: sp.csr_array
    ballots: Tensor

    def __init__(self, shape: Shape, neighbours: Count = 25, falloff: NonNegative = 2.0, **shared: Any) -> None:
        super().__init__(shape, **shared)
        self.neighbours, self.falloff = neighbours, falloff
        self.has_tree = shape["features"] <= MOST_COLUMNS_FOR_TREE

    def fit(self, task: Task) -> TrainingHistory:
        validation = task.data.batch_of(task.graph.split.val, task.placement.device)
        graph, features = validation.graph, _features(validation.graph)
        order = np.random.default_rng(task.seed).permutation(len(graph.train_nodes))
        kept = order if self.has_tree else order[:MOST_VOTERS]
        self.voters = sp.csr_array(features[graph.train_nodes.numpy()[kept]])
        self.ballots = graph.head.inputs(graph.train_labels[kept])
        if self.class_weights:
            self.ballots /= self.ballots.mean(0).clamp(min=1e-30) * self.shape["classes"]
        self.neighbours = min(len(kept), task.frozen_epochs or math.ceil(task.effort * self.neighbours))
        with task.reporting("neighbour", self.neighbours) as report:
            selection = Selection(self.selection_criterion, validation.labels, None, report)
            if len(validation.nodes):
                voters, weights = self._nearest(features[validation.nodes.numpy()])
                for count in range(1, self.neighbours + 1):
                    selection.add(count, count, {}, self._logits(voters[:, :count], weights[:, :count]))
        history = selection.outcome(self.neighbours)
        self.neighbours = history.best_epoch
        return history

    def classify(self, graph: DeviceGraph) -> tuple[Tensor, Tensor]:
        features, starts = _features(graph), range(0, graph.num_nodes, NODES_AT_ONCE)
        logits = torch.cat([self._logits(*self._nearest(features[at : at + NODES_AT_ONCE])) for at in starts])
        return logits, logits

    def save(self, stem: Path) -> None:
        write_json(stem / SETTINGS_FILE, {"shape": self.shape, "neighbours": self.neighbours, "falloff": self.falloff})
        with atomic_write(stem / VOTERS_FILE) as file:
            sp.save_npz(file, self.voters)
        with atomic_write(stem / BALLOTS_FILE) as file:
            np.save(file, self.ballots.numpy())

    @classmethod
    def load(cls, stem: Path) -> Self:
        model = cls(**read_json(stem / SETTINGS_FILE))
        model.voters, model.ballots = sp.load_npz(stem / VOTERS_FILE), torch.tensor(np.load(stem / BALLOTS_FILE))
        return model

    def _nearest(self, features: Matrix) -> tuple[Tensor, Tensor]:
        """Each row's voters, the nearest first, and the weights of their votes."""
        is_dense = isinstance(features, np.ndarray)
        search = NearestNeighbors(algorithm="kd_tree" if self.has_tree and is_dense else "brute")
        with threadpool_limits(torch.get_num_threads(), "openmp"):
            search.fit(self.voters.toarray() if is_dense else self.voters)
            distances, voters = search.kneighbors(features, self.neighbours)
        distances = torch.tensor(distances).float().clamp(min=1e-3)
        return torch.tensor(voters), (distances[:, :1] / distances) ** self.falloff

    def _logits(self, voters: Tensor, weights: Tensor) -> Tensor:
        sums = torch.nn.functional.embedding_bag(voters, self.ballots, mode="sum", per_sample_weights=weights)
        return self.selection_criterion.head.logits_of_votes(sums + PRIOR_VOTE * self.ballots.mean(0))


def _features(graph: DeviceGraph) -> Matrix:
    first, *others = graph.host_features("length")
    return sp.hstack([sp.csr_array(first), *others], format="csr") if others else first
