"""DeepWalk (Perozzi, Al-Rfou and Skiena, KDD 2014), which the Planetoid paper calls GraphEmb."""

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from graphssl.data.datamodule import Shape
from graphssl.data.tensors.batches import Batch
from graphssl.models.framework.model import Space, between
from graphssl.models.framework.node_classifier import NodeClassifier
from graphssl.models.parts.layers import Linear, embedding_table, table_group, unit_length
from graphssl.models.parts.walks import SKIP_GRAM_SPACE, SkipGram, default_steps, default_walks
from graphssl.training.schedule import Phase
from graphssl.utils.arguments import Count, NonNegative, Positive, Rate, Whole


class DeepWalk(NodeClassifier):
    """Skip-gram embeddings learnt from random walks without labels, frozen, then a linear softmax.

    Args:
        dimensions: The width of an embedding.
        walks: Walks per step. By default one per 40 nodes, from 256 to 32,768.
        walk_length: Nodes in a walk.
        window: Two nodes of a walk are a pair if they are less than this far apart.
        negatives: Negative contexts, shared by all of a step's nodes.
        positive_share: The weight of positive contexts against negative ones.
        pretrain_steps: Steps on the embeddings. By default 400, or more if walks are few for the graph.
        classifier_steps: Steps on the classifier.
        lr: The classifier's learning rate.
        weight_decay: The classifier's L2 penalty. By default 5e-4, and smaller beyond 1,000 training nodes.
        embedding_lr: The learning rate of the embeddings and contexts.
        embedding_decay: Their decoupled weight decay.
        patience: Stop after this many epochs without a better validation score or loss.
    """

    family = "graph"
    needs_features = False
    search_space: ClassVar[Space] = {**SKIP_GRAM_SPACE, "lr": between(0.003, 0.05, log=True)}
    validation_interval = 10

    def __init__(
        self,
        shape: Shape,
        dimensions: Count = 50,
        walks: Count | None = None,
        walk_length: Count = 10,
        window: Count = 6,
        negatives: Count = 32,
        positive_share: Rate = 0.5,
        pretrain_steps: Whole | None = None,
        classifier_steps: Count = 200,
        lr: Positive = 0.05,
        weight_decay: NonNegative | None = None,
        embedding_lr: Positive = 0.02,
        embedding_decay: NonNegative = 1.0,
        patience: Count | None = 50,
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        self.patience = patience
        nodes = shape["nodes"]
        walks = walks or default_walks(nodes)
        self.skip_gram = SkipGram(walks, walk_length, window, negatives, positive_share)
        self.pretrain_steps = default_steps(400, nodes, walks) if pretrain_steps is None else pretrain_steps
        self.classifier_steps = classifier_steps
        self.lr, self.weight_decay = lr, self.l2_penalty(weight_decay)
        self.embedding_lr, self.embedding_decay = embedding_lr, embedding_decay
        self.embeddings, self.contexts = (
            embedding_table(nodes, dimensions),
            embedding_table(nodes, dimensions),
        )
        self.classifier = Linear(dimensions, shape["classes"])

    def forward(self, batch: Batch) -> Tensor:
        return self.classifier(self.embed(batch))

    def embed(self, batch: Batch) -> Tensor:
        return unit_length(self.embeddings.detach()[batch.nodes])

    def training_phases(self) -> list[Phase]:
        return [
            Phase(self._context_losses, self.pretrain_steps, is_pretraining=True),
            Phase(self.losses, self.classifier_steps),
        ]

    def _context_losses(self, batch: Batch) -> dict[str, Tensor]:
        loss = self.skip_gram.graph_loss(partial(self.embeddings.index_select, 0), self.contexts, batch)
        return {"graph_context": loss}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        tables = table_group([self.embeddings, self.contexts], self.embedding_lr, self.embedding_decay)
        others = {"params": self.weights_except(self.embeddings, self.contexts)}
        return self.adam([others, tables], self.lr, self.weight_decay)
