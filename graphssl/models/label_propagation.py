"""Label propagation (Zhu, Ghahramani and Lafferty, ICML 2003)."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from graphssl.data.datamodule import Shape
from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.models.framework.model import Need, Space
from graphssl.models.framework.node_classifier import NodeClassifier
from graphssl.training.task import Task, TrainingHistory
from graphssl.utils.arguments import Count


class LabelPropagation(NodeClassifier):
    """Labels spread along the edges.

    F <- D^-1 A F, with the training nodes clamped to their labels. Its limit is the harmonic solution.

    A step is one iteration, so validation chooses how far labels spread. Nothing is learnt by gradient.

    Args:
        iterations: The most iterations.
        class_mass: Rescale each class's total to its share of the training nodes, as in the paper's section 4.
            Numbers and lists of labels do without it.
        patience: Stop after this many epochs without a better validation score or loss.
    """

    family = "graph"
    needs_features = False
    new_nodes_need = "graph"
    reads_whole_graph = True
    reads_labels = True
    search_space: ClassVar[Space] = {"iterations": [5, 10, 30, 100, 300], "class_mass": [False, True]}
    beliefs: Tensor

    def __init__(
        self, shape: Shape, iterations: Count = 100, class_mass: bool = True, patience: Count | None = 20, **shared: Any
    ) -> None:
        super().__init__(shape, **shared)
        self.patience = patience
        self.steps, self.class_mass = iterations, class_mass
        self.kept_steps = 0
        self.register_buffer("beliefs", torch.zeros(shape["nodes"], self.selection_criterion.head.input_width))

    def forward(self, batch: Batch) -> Tensor:
        return self._logits(self.beliefs, batch.graph, batch.nodes)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {}

    def after_step(self, batch: Batch) -> None:
        _spread(self.beliefs, batch.graph)

    def configure_optimizers(self) -> None:
        return None

    def fit(self, task: Task) -> TrainingHistory:
        history = super().fit(task)
        self.kept_steps = history.best_epoch * self.training_schedule.steps_per_epoch
        return history

    def classify_own_nodes(self, task: Task) -> tuple[Tensor, Tensor]:
        graph = task.data.on_device(task.placement.device)
        # `beliefs` lacks the nodes that were hidden in training.
        return self.classify(graph) if task.graph.is_late is None else self.classify_grown(graph, None)

    def classify_grown(self, graph: DeviceGraph, places: np.ndarray | None) -> tuple[Tensor, Tensor]:
        """The labels spread afresh, as far as validation chose."""
        beliefs = torch.zeros(graph.num_nodes, graph.head.input_width, device=graph.device)
        for _ in range(self.kept_steps):
            _spread(beliefs, graph)
        logits = self._logits(beliefs, graph, torch.arange(graph.num_nodes, device=graph.device)).cpu()
        return logits, logits

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["kept_steps"] = self.kept_steps

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self.kept_steps = checkpoint.get("kept_steps", 0)

    @property
    def need(self) -> Need | None:
        """A checkpoint that does not say how far its labels spread can only repeat its beliefs."""
        return super().need if self.kept_steps or not self.steps_done else None

    def _logits(self, everyone: Tensor, graph: DeviceGraph, nodes: Tensor) -> Tensor:
        if not len(sizes := graph.class_sizes):
            return graph.head.logits_of_votes(everyone[nodes])
        if graph.whole.is_late is not None:  # The nodes are partners of separate rows, and share no class mass.
            return graph.head.logits_of_votes(everyone[nodes] + 1e-30)
        prior = (sizes.clamp(max=1) if self.class_weights else sizes).float()
        beliefs = everyone[nodes]
        if self.class_mass or self.class_weights:
            beliefs = beliefs * prior / everyone.sum(0).clamp(min=1)
        # A node that no label has reached gets the prior.
        return graph.head.logits_of_votes(beliefs + 1e-30 * prior)


def _spread(beliefs: Tensor, graph: DeviceGraph) -> None:
    known = graph.head.inputs(graph.known_labels)
    degrees = graph.cache.once("degrees", graph.adjacency.row_sums)
    beliefs[graph.known_nodes] = known
    beliefs.copy_((graph.adjacency @ beliefs).div_(degrees.clamp(min=1e-30)[:, None]))
    beliefs[graph.known_nodes] = known
