"""A linear transductive SVM (Joachims, ICML 1999), trained by gradient descent as in Chapelle and Zien (2005)."""

from typing import Any, ClassVar

import torch.nn.functional as F
from torch import Tensor

from graphssl.data.datamodule import Shape
from graphssl.data.tensors.batches import Batch
from graphssl.models.features import LinearSoftmax
from graphssl.models.framework.model import Space, between
from graphssl.utils.arguments import Count, NonNegative


class TSVM(LinearSoftmax):
    """A linear transductive SVM.

    It has a multi-class margin loss on the labelled nodes, and on the others for whichever class they lean to.
    Alone, the second loss would put every node in one class. So the mean output over all nodes is held at
    the training classes' shares, which is Chapelle and Zien's class-balance constraint.

    Args:
        unlabelled_weight: The final weight of the unlabelled nodes' loss. It rises from 0 over the run.
        weight_decay: The L2 penalty, which sets the margin.
        patience: By default the whole schedule runs, since the unlabelled nodes count most at its end.
    """

    inductive = False
    needs_classes = True
    new_nodes_need = None
    reads_whole_graph = True
    search_space: ClassVar[Space] = {
        **LinearSoftmax.search_space,
        "weight_decay": between(1e-3, 0.1, log=True),
        "unlabelled_weight": between(0.1, 3.0, log=True),
    }

    def __init__(
        self,
        shape: Shape,
        unlabelled_weight: NonNegative = 1.0,
        weight_decay: NonNegative = 0.01,
        patience: Count | None = None,
        **shared: Any,
    ) -> None:
        super().__init__(shape, weight_decay=weight_decay, patience=patience, **shared)
        self.unlabelled_weight = unlabelled_weight
        self.linear.bias.requires_grad_(False)  # The constraint leaves it no freedom.

    def forward(self, batch: Batch) -> Tensor:
        return self._outputs(batch)[batch.nodes]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        outputs, graph = self._outputs(batch), batch.graph
        labelled = _margin_loss(outputs.index_select(0, batch.nodes), batch.labels)
        unlabelled = _margin_loss(outputs, outputs.argmax(1)).index_fill(0, graph.train_nodes, 0)
        weight = (self.unlabelled_weight * (batch.progress / self.training_schedule.total_steps).clamp(max=1)).float()
        return {
            "supervised": self.mean_over_targets(labelled, batch),
            "unlabelled": weight * unlabelled.sum() / max(1, graph.num_nodes - len(graph.train_nodes)),
        }

    def _outputs(self, batch: Batch) -> Tensor:
        graph = batch.graph
        outputs = self.input_dropout(graph.features(self.row_norm), batch) @ self.linear.weight
        return outputs - graph.seen_in_training(outputs).mean(0) + graph.class_sizes / len(graph.train_nodes)


def _margin_loss(outputs: Tensor, classes: Tensor) -> Tensor:
    """The squared shortfall from 1 of a class's lead over each other class, summed."""
    shortfall = F.relu(1 + outputs - outputs.gather(1, classes[:, None]))
    return shortfall.scatter(1, classes[:, None], 0).square().sum(1)
