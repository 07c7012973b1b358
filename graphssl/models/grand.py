"""Graph random neural network (Feng et al., NeurIPS 2020, arXiv:2005.11079)."""

from copy import deepcopy
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphssl.data.datamodule import Shape
from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.sparse import SparseMatrix
from graphssl.models.framework.model import Space, between
from graphssl.models.framework.node_classifier import NodeClassifier
from graphssl.models.parts.layers import Dropout, Linear, update_average
from graphssl.utils.arguments import Count, NonNegative, Positive, Rate, Whole

# Propagated features are made a few columns at a time, which then stay in a CPU's cache.
CPU_BLOCK = 32


class GRAND(NodeClassifier):
    """An MLP on randomly propagated features, trained so that S random copies agree on every node.

    Each copy drops whole nodes and averages Â^k X over k = 0..K. The first layer is linear, so it is applied
    before propagating, to `hidden` columns instead of thousands. By default input dropout moves ahead with it.

    Args:
        hidden: The width of the hidden layer.
        order: The paper's K.
        copies: The paper's S.
        consistency: The paper's lambda.
        warmup: Steps over which lambda rises from 0, so that early training follows the labels alone.
        temperature: The paper's T, which sharpens the copies' mean prediction.
        node_dropout: The share of nodes that a copy drops.
        input_dropout: Dropout on the features.
        dropout: Dropout on the hidden layer.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty. By default 5e-4, and smaller beyond 1,000 training nodes.
        averaging: The decay of a running average of the weights, which then predicts. With 0, there is none.
        epochs: Passes over the training nodes.
        row_norm: Scale each node's counts to unit length or unit sum.
        patience: Stop after this many epochs without a better validation score or loss.
        as_published: Start from the paper's larger weights, do not rescale the nodes that a copy keeps, and validate
            every epoch. Input dropout then follows the propagation, which is far slower unless its rate is 0.
        batch_norm: Batch-normalise the propagated features and the hidden layer. It is far slower.
    """

    new_nodes_need = "graph"
    reads_whole_graph = True
    search_space: ClassVar[Space] = {
        "order": between(2, 8),
        "consistency": [0.7, 1.0, 1.5, 2.0],
        "temperature": [0.1, 0.2, 0.3, 0.5],
        "warmup": [0, 100, 300],
        "input_dropout": [0.0, 0.3, 0.5, 0.7],
        "dropout": [0.2, 0.5, 0.7],
        "lr": between(0.01, 0.05, log=True),
        "weight_decay": between(2e-4, 5e-3, log=True),
        "row_norm": ["length", "sum"],
        "averaging": [0.0, 0.99],
    }
    prediction_batch_size = None
    validation_interval = 5

    def __init__(
        self,
        shape: Shape,
        hidden: Count = 32,
        order: Whole = 4,
        copies: Count = 2,
        consistency: NonNegative = 1.0,
        warmup: Whole = 100,
        temperature: Positive = 0.5,
        node_dropout: Rate = 0.5,
        input_dropout: Rate = 0.5,
        dropout: Rate = 0.5,
        lr: Positive = 0.01,
        weight_decay: NonNegative | None = None,
        epochs: Count = 500,
        row_norm: RowNorm = "length",
        averaging: Rate = 0.0,
        patience: Count | None = 150,
        as_published: bool = False,
        batch_norm: bool = False,
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        self.patience = patience
        self.order, self.copies, self.temperature = order, copies, temperature
        self.consistency, self.schedule_warmup = consistency, warmup
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay), row_norm
        self.epochs, self.averaging = epochs, averaging
        self.first, self.second = Linear(shape["features"], hidden), Linear(hidden, shape["classes"])
        self.norms = nn.ModuleList(map(nn.BatchNorm1d, (shape["features"], hidden) if batch_norm else ()))
        self.propagates_first = batch_norm or (as_published and input_dropout > 0)
        self.feature_scale = 1 - node_dropout if as_published else 1
        if as_published:
            self.validation_interval = 1
            for weights in (*self.first.parameters(), *self.second.parameters()):
                bound = weights.shape[-1] ** -0.5
                nn.init.uniform_(weights, -bound, bound)
        self.average = deepcopy(nn.ModuleList(self._latest if averaging else ())).requires_grad_(False)
        self.node_dropout, self.input_dropout, self.dropout = map(Dropout, (node_dropout, input_dropout, dropout))

    def forward(self, batch: Batch) -> Tensor:
        return self._layers[1](self.embed(batch))

    def embed(self, batch: Batch) -> Tensor:
        return self._hidden(batch)[batch.nodes]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits = [self.second(self.dropout(self._hidden(batch), batch)) for _ in range(self.copies)]
        supervised = torch.stack([self.supervised_loss(copy.index_select(0, batch.nodes), batch) for copy in logits])
        # [copies, classes, nodes]: a softmax over a short last dimension is slow on a CPU.
        predictions = batch.graph.head.activate(torch.stack([copy.T for copy in logits]))
        sharpened = batch.graph.head.sharpen(predictions.detach().mean(0), self.temperature, dim=0)
        disagreement = (predictions - sharpened).square().sum(1).mean()
        weight = self.consistency * ((batch.progress + 1) / (self.training_schedule.warmup + 1)).clamp(max=1)
        return {"supervised": supervised.mean(), "consistency": weight.float() * disagreement}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.adam(self.weights_except(*self.average.parameters()), self.lr, self.weight_decay)

    def after_step(self, batch: Batch) -> None:
        for average, latest in zip(self.average, self._latest, strict=False):
            update_average(average, latest, self.averaging, batch.progress + 1)

    @property
    def _latest(self) -> tuple[nn.Module, ...]:
        return self.first, self.second, self.norms

    @property
    def _layers(self) -> Any:
        return self.average if self.averaging and not self.training else self._latest

    def _hidden(self, batch: Batch) -> Tensor:
        first_layer = self._propagate_then_transform if self.training and self.propagates_first else self._transform
        hidden, norms = first_layer(batch).relu_(), self._layers[2]
        return norms[1](hidden) if norms else hidden

    def _transform(self, batch: Batch) -> Tensor:
        """The first layer, ahead of the propagation."""
        first, _, norms = self._layers
        weight, bias = first.weight, first.bias
        if norms:  # In evaluation it is a fixed scale and shift.
            scale = norms[0].weight * (norms[0].running_var + norms[0].eps).rsqrt()
            weight, bias = scale[:, None] * weight, bias + (norms[0].bias - scale * norms[0].running_mean) @ weight
        transformed = self.input_dropout(batch.graph.features(self.row_norm), batch) @ weight
        return self._propagate(self._kept_nodes(batch) * transformed, batch) + bias

    def _propagate_then_transform(self, batch: Batch) -> Tensor:
        graph, kept, start, norms = batch.graph, self._kept_nodes(batch), 0, self._layers[2]
        total: Tensor = self.first.bias
        for block in graph.cache.once(("dense_blocks", self.row_norm), lambda: _dense_blocks(graph, self.row_norm)):
            columns = slice(start, start := start + block.shape[1])
            x = self._propagate(kept * block, batch)
            if norms:
                parts = {name: getattr(norms[0], name) for name in ("running_mean", "running_var", "weight", "bias")}
                x = F.batch_norm(x, training=True, **{name: part[columns] for name, part in parts.items()})
            total = torch.addmm(total, self.input_dropout(x, batch), self.first.weight[columns])
        return total

    def _kept_nodes(self, batch: Batch) -> Tensor:
        return self.node_dropout(self.first.bias.new_full((batch.graph.num_nodes, 1), self.feature_scale), batch)

    def _propagate(self, x: Tensor, batch: Batch) -> Tensor:
        return _MeanOfPowers.apply(batch.graph.normalised_adjacency, x, self.order)


def _dense_blocks(graph: DeviceGraph, row_norm: RowNorm) -> list[Tensor]:
    features = graph.features(row_norm)
    x = features if isinstance(features, Tensor) else features.to_dense()
    return [x] if x.is_cuda else [block.contiguous() for block in x.split(CPU_BLOCK, 1)]


class _MeanOfPowers(torch.autograd.Function):
    """The mean of Â^k X over k = 0..K. The backward pass is the same map, with Â transposed."""

    @staticmethod
    def forward(ctx: Any, adjacency: SparseMatrix, x: Tensor, order: int) -> Tensor:
        ctx.adjacency, ctx.order = adjacency, order
        total = x = x / (order + 1)
        for _ in range(order):
            total = (adjacency @ total).add_(x)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, None]:
        return None, _MeanOfPowers.apply(ctx.adjacency.T, gradients[0], ctx.order), None
