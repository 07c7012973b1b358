"""Label propagation (Zhu, Ghahramani and Lafferty, ICML 2003)."""

from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from graphssl.arguments import Count
from graphssl.data.batches import Batch
from graphssl.data.datamodule import Shape
from graphssl.models.base import NodeClassifier
from graphssl.models.model import Space


class LabelPropagation(NodeClassifier):
    """Labels spread along the edges.

    F <- D^-1 A F, with the training nodes clamped to their labels. Its limit is the harmonic solution.

    A step is one iteration, so validation chooses how far labels spread. Nothing is learnt by gradient.

    Args:
        iterations: The most iterations.
        class_mass: Rescale each class's total to its share of the training nodes, as in the paper's section 4.
        patience: Stop after this many epochs without a better validation score or loss.
    """

    family = "graph"
    needs_features = False
    reads_whole_graph = True
    search_space: ClassVar[Space] = {"iterations": [5, 10, 30, 100, 300], "class_mass": [False, True]}
    beliefs: Tensor

    def __init__(
        self, shape: Shape, iterations: Count = 100, class_mass: bool = True, patience: Count | None = 20, **shared: Any
    ) -> None:
        super().__init__(shape, **shared)
        self.patience = patience
        self.steps, self.class_mass = iterations, class_mass
        self.register_buffer("beliefs", torch.zeros(shape["nodes"], shape["classes"]))

    def forward(self, batch: Batch) -> Tensor:
        sizes = batch.graph.class_sizes
        prior = (sizes.clamp(max=1) if self.class_weights else sizes).float()
        beliefs = self.beliefs[batch.nodes]
        if self.class_mass or self.class_weights:
            beliefs = beliefs * prior / self.beliefs.sum(0).clamp(min=1)
        # A node that no label has reached gets the prior.
        return F.normalize(beliefs + 1e-30 * prior, p=1, eps=1e-37).clamp(min=1e-12).log()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {}

    def after_step(self, batch: Batch) -> None:
        graph = batch.graph
        known = torch.eye(self.shape["classes"], device=graph.device)[graph.known_labels]
        degrees = graph.cache.once("degrees", graph.adjacency.row_sums)
        self.beliefs[graph.known_nodes] = known
        self.beliefs.copy_((graph.adjacency @ self.beliefs).div_(degrees.clamp(min=1e-30)[:, None]))
        self.beliefs[graph.known_nodes] = known

    def configure_optimizers(self) -> None:
        return None
