"""GRAND+ (Feng et al., WWW 2022, arXiv:2203.06389)."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphssl.data.datamodule import Shape, target_of
from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.sparse import SparseMatrix
from graphssl.models.framework.model import Space, between
from graphssl.models.framework.node_classifier import NodeClassifier
from graphssl.models.parts.layers import Dropout, update_average
from graphssl.models.parts.pagerank import PageRank
from graphssl.training import replay
from graphssl.training.selection import SelectBy
from graphssl.utils.arguments import Count, NonNegative, Positive, Rate, Whole

COPIES = 2
MOST_UNLABELLED = 10_000  # The unlabelled nodes of every step come from a sample of this size.
COLUMNS_AT_ONCE = 256
MOST_DENSE_VALUES = 2**27
FEWEST_COLUMNS_TO_NORMALISE = 10  # Of a shorter row of numbers, unit length would erase too much.
FEWEST_LABELS_TO_ALIGN = 50  # Per class. Fewer say little of the classes' shares, and are often drawn evenly.


class Neighbourhoods(NamedTuple):
    """The largest PageRank weights of the training nodes, and after them of the sampled others."""

    nodes: Tensor  # [rows, neighbours]
    weights: Tensor  # [rows, neighbours]


class GRANDPlus(NodeClassifier):
    """An MLP on a random mean of each node's PageRank neighbourhood, trained so that two such copies agree.

    A step reads only the largest weights of a few nodes, so its cost does not depend on the graph's size. Prediction
    propagates exactly, and uses a running average of the weights.

    Args:
        hidden: The width of the hidden layer. With 0, the classifier is linear.
        order: The longest walk.
        alpha: PageRank's chance of returning to the start.
        neighbours: The paper's k: how many of a node's largest weights are kept.
        consistency: The paper's lambda, the weight of the copies' disagreement on unlabelled nodes.
        warmup: Steps over which lambda rises from 0.
        temperature: Sharpens the copies' mean prediction.
        node_dropout: The share of a node's weights that a copy drops.
        input_dropout: Dropout on the propagated features. By default 0.5 on a bag of words with few labels, else 0.
        dropout: Dropout on the hidden layer.
        batch_norm: Scale each propagated row to unit length, and then batch-normalise it. By default on for classes
            with ten or more features that are mostly numbers, since a mean of many signed numbers is close to zero.
        labelled: Training nodes per step.
        unlabelled: Other nodes per step. They are drawn from all nodes.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty. By default 1e-3, and smaller beyond 1,000 training nodes.
        clip: The greatest norm of a step's gradient.
        averaging: The decay of the running average of the weights.
        steps: The length of training.
        row_norm: Scale each node's counts to unit length or unit sum.
        select_by: By default the averaged last weights are kept, since the best of many validations is partly luck.
        align: Give the unlabelled nodes' targets the training nodes' class shares (Berthelot et al. 2020). Otherwise,
            where the features say little, the copies agree best by giving every node one class. By default on if the
            features are mostly numbers, and there are 50 labels per class. It applies only to classes.
    """

    version = 2
    dense_version = 2
    new_nodes_need = "graph"
    search_space: ClassVar[Space] = {
        "hidden": [0, 64],
        "order": [4, 6, 10, 20],
        "alpha": [0.1, 0.2, 0.4, 0.5],
        "consistency": [0.5, 1.0, 1.5],
        "input_dropout": [0.0, 0.2, 0.5],
        "dropout": [0.0, 0.3, 0.7],
        "batch_norm": [False, True],
        "labelled": [5, 20, 50],
        "weight_decay": between(1e-4, 1e-2, log=True),
    }
    prediction_batch_size = None
    validation_interval = 100

    def __init__(
        self,
        shape: Shape,
        hidden: Whole = 64,
        order: Count = 10,
        alpha: Rate = 0.2,
        neighbours: Count = 32,
        consistency: NonNegative = 1.0,
        warmup: Whole = 500,
        temperature: Positive = 0.1,
        node_dropout: Rate = 0.5,
        input_dropout: Rate | None = None,
        dropout: Rate = 0.5,
        batch_norm: bool | None = None,
        labelled: Count = 50,
        unlabelled: Count = 100,
        lr: Positive = 0.01,
        weight_decay: NonNegative | None = None,
        clip: Positive | None = None,
        averaging: Rate = 0.99,
        steps: Count = 1000,
        row_norm: RowNorm = "length",
        select_by: SelectBy | None = "last",
        align: bool | None = None,
        **shared: Any,
    ) -> None:
        super().__init__(shape, select_by=select_by, **shared)
        self.pagerank, self.neighbours, self.node_dropout = PageRank(order, alpha), neighbours, node_dropout
        self.consistency, self.schedule_warmup, self.temperature = consistency, warmup, temperature
        self.labelled, self.unlabelled, self.steps = labelled, unlabelled, steps
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay, 1e-3), row_norm
        self.clip, self.averaging = clip, averaging
        has_classes, is_dense = target_of(shape).has_classes, not shape["sparse_features"]
        if align is None:
            align = is_dense and shape["train_nodes"] >= FEWEST_LABELS_TO_ALIGN * shape["classes"]
        if batch_norm is None:
            batch_norm = has_classes and is_dense and shape["features"] >= FEWEST_COLUMNS_TO_NORMALISE
        self.aligns = align and has_classes
        self.network = _Network(shape, hidden, batch_norm, self.feature_dropout(input_dropout), dropout)
        self.average = deepcopy(self.network).requires_grad_(False)

    def forward(self, batch: Batch) -> Tensor:
        return self.average.output(self.embed(batch)) if self.average.output else self.embed(batch)

    def embed(self, batch: Batch) -> Tensor:
        # The first layer is linear, so it can go before the propagation, which then moves far fewer columns.
        graph, (weight, bias) = batch.graph, self.average.first_layer()
        propagated = self.pagerank.propagate(graph, (graph.features(self.row_norm) @ weight).float())[batch.nodes]
        if self.average.norm:
            lengths = graph.cache.once((self.pagerank, self.row_norm), lambda: self._lengths(graph))
            propagated = propagated / lengths[batch.nodes]
        return (propagated + bias).relu() if self.average.output else propagated + bias

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        graph, generator = batch.graph, batch.generator
        around = graph.cache.once((self.pagerank, self.neighbours, batch.seed), lambda: self._neighbourhoods(batch))
        train, labelled, unlabelled = (
            len(graph.train_nodes),
            *(-(-size // batch.world_size) for size in (self.labelled, self.unlabelled)),
        )
        chosen = torch.randperm(train, generator=generator, device=graph.device)[:labelled]
        others = torch.randint(train, len(around.nodes), (unlabelled,), generator=generator, device=graph.device)
        rows = torch.cat([chosen, others]).repeat(COPIES)
        logits = self.network(self._random_means(around.nodes[rows], around.weights[rows], batch), batch)
        of_chosen, of_others = logits.float().unflatten(0, (COPIES, -1)).split([len(chosen), unlabelled], dim=1)

        targets = replace(
            batch,
            all_nodes=chosen.repeat(COPIES),
            all_labels=graph.train_labels[chosen.repeat(COPIES)],
            rank=0,
            world_size=1,
        )
        predictions = graph.head.activate(of_others, dim=2)
        mean = predictions.detach().mean(0)
        if self.aligns:
            # Under class weights, the model is taught that all classes are equally common.
            shares = graph.class_sizes.sign() if self.class_weights else graph.class_sizes
            mean = F.normalize(mean * shares / mean.mean(0).clamp(min=1e-12), p=1)
        is_confident = graph.head.is_confident(mean)
        distances = (predictions - graph.head.sharpen(mean, self.temperature)).square().sum(2).mean(0)
        weight = (self.consistency * (batch.progress / max(1, self.training_schedule.warmup)).clamp(max=1)).float()
        return {
            "supervised": self.supervised_loss(of_chosen.flatten(0, 1), targets),
            "consistency": weight * (distances * is_confident).sum() / is_confident.sum().clamp(min=1),
        }

    def configure_optimizers(self) -> torch.optim.Optimizer:
        weights = self.weights_except(*self.average.parameters())
        return self.adam(weights, self.lr, self.weight_decay, clips=bool(self.clip))

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.clip)

    def after_step(self, batch: Batch) -> None:
        update_average(self.average, self.network, self.averaging, batch.progress + 1)

    def _neighbourhoods(self, batch: Batch) -> Neighbourhoods:
        graph = batch.graph
        others = np.random.default_rng(batch.seed).permutation(graph.num_nodes)[:MOST_UNLABELLED]
        largest = self.pagerank.largest(graph, np.r_[graph.train_nodes.cpu().numpy(), others], self.neighbours)
        return Neighbourhoods(*(torch.tensor(part, device=graph.device) for part in largest))

    def _random_means(self, nodes: Tensor, weights: Tensor, batch: Batch) -> Tensor:
        """Each row's mean of the features of `nodes`, by those of its `weights` that survive dropout."""
        kept = torch.rand(weights.shape, generator=batch.generator, device=weights.device) >= self.node_dropout
        graph, shares = batch.graph, F.normalize(weights * kept, p=1)
        features = graph.features(self.row_norm)
        if not isinstance(features, Tensor):
            if graph.num_nodes * self.shape["features"] > MOST_DENSE_VALUES:
                return features.combine_rows(SparseMatrix.from_padded(nodes, shares, graph.num_nodes))
            features = graph.cache.once(("dense", self.row_norm), features.to_dense)
        if replay.can_capture(graph.device):  # The same sums with the zeros left in, as a replay needs fixed shapes.
            return F.embedding_bag(nodes, features, mode="sum", per_sample_weights=shares)
        return SparseMatrix.from_padded(nodes, shares, graph.num_nodes) @ features

    def _lengths(self, graph: DeviceGraph) -> Tensor:
        """The length of each row of the propagated features, which are too large to hold at once."""
        squares = torch.zeros(graph.num_nodes, device=graph.device)
        for features in graph.host_features(self.row_norm):
            for start in range(0, features.shape[1], COLUMNS_AT_ONCE):
                part = features[:, start : start + COLUMNS_AT_ONCE]
                dense = torch.tensor(part if isinstance(part, np.ndarray) else part.toarray(), device=graph.device)
                squares += self.pagerank.propagate(graph, dense).square_().sum(1)
        return squares.sqrt().clamp(min=1e-12)[:, None]


class _Network(nn.Module):
    def __init__(self, shape: Shape, hidden: int, batch_norm: bool, input_dropout: float, dropout: float) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(shape["features"]) if batch_norm else None
        self.first = nn.Linear(shape["features"], hidden or shape["classes"])
        self.output = nn.Linear(hidden, shape["classes"]) if hidden else None
        self.input_dropout, self.dropout = Dropout(input_dropout), Dropout(dropout)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        x = self.first(self.input_dropout(self.norm(F.normalize(x)) if self.norm else x, batch))
        return self.output(self.dropout(x.relu(), batch)) if self.output else x

    def first_layer(self) -> tuple[Tensor, Tensor]:
        """Its weight [features, outputs] and bias, with the batch normalisation of evaluation folded in."""
        if not self.norm:
            return self.first.weight.T, self.first.bias
        mean, variance = self.norm.get_buffer("running_mean"), self.norm.get_buffer("running_var")
        scale = self.norm.weight * (variance + self.norm.eps).rsqrt()
        return (self.first.weight * scale).T, self.first(self.norm.bias - mean * scale)
