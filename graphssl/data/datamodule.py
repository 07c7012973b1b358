"""The one DataModule that serves every model."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NotRequired, TypedDict

import numpy as np
import torch
from lightning import LightningDataModule, Trainer

from graphssl.data.graph import Graph
from graphssl.data.loading import prepare, read_source
from graphssl.data.options import DataOptions, as_options
from graphssl.data.readings import as_read_by, before_the_test
from graphssl.data.tensors.batches import Batch, TrainingBatches, every_node, steps_per_epoch
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.views import count_views
from graphssl.metrics import Metric
from graphssl.targets import Target, make_target

DEFAULT_FANOUT = 10


class Shape(TypedDict):
    """The sizes that a model needs to build its layers and its schedule. `classes` is the number of outputs."""

    nodes: int
    train_nodes: int
    features: int
    sparse_features: bool
    classes: int
    steps_per_epoch: int
    edges: int
    metric: Metric
    views: NotRequired[int]  # Both are left out where the symmetric graph says everything.
    edge_columns: NotRequired[int]
    history: NotRequired[int]  # How many of the features sum up the edges, and stand in for them.
    target: NotRequired[dict[str, Any]]  # Left out for classes.


def target_of(shape: Shape) -> Target:
    """The fitted target, with numbers for names."""
    return make_target(range(shape["classes"]), **shape.get("target", {}))


class GraphDataModule(LightningDataModule):
    """A graph with its split. It moves to the training device once, and every batch refers to it.

    An inductive model trains on the graph without its validation and test nodes. Both are then new to it, so
    its validation score says how it will do on test.

    Args:
        data: A data set's name, a PyG `Data` or `Dataset`, a networkx graph, or a node and an edge table as a pair.
        options: The `--data.*` settings, such as `split_seed=3` or `nodes="nodes.csv"`.

    Example:
        >>> data = graphssl.GraphDataModule("love_island", split_seed=3)
        >>> data.shape["nodes"], data.shape["classes"]
        (28, 2)
    """

    def __init__(self, data: Any = None, **options: Any) -> None:
        super().__init__()
        self.options = DataOptions.of(as_options(data) | options)
        if isinstance(self.options.graph, Graph):
            self.graph = self.options.graph
        else:
            self.graph = as_read_by(prepare(read_source(self.options), self.options), "joint")
        self._on_device: dict[tuple[torch.device, bool], DeviceGraph] = {}

    @property
    def shape(self) -> Shape:
        graph = self.graph
        views, edge_columns = count_views(graph.encoder.edges)
        shape = Shape(
            nodes=len(graph.source.labels),
            train_nodes=len(graph.split.train),
            features=graph.columns.width,
            sparse_features=graph.columns.is_mostly_sparse,
            classes=len(graph.source.class_names),
            steps_per_epoch=steps_per_epoch(len(graph.split.train), self.options.batch_size),
            edges=graph.source.adjacency.nnz // 2,
            metric=graph.metric,
        )
        if views:
            shape["views"], shape["edge_columns"] = views, edge_columns
        if graph.history_width:
            shape["history"] = graph.history_width
        if stored := graph.target.stored:
            shape["target"] = stored
        return shape

    def on_device(self, device: torch.device, hide_held_out: bool = False) -> DeviceGraph:
        if (device, hide_held_out) not in self._on_device:
            with torch.inference_mode(False):
                self._on_device[device, hide_held_out] = DeviceGraph(self.graph, device, hide_held_out)
        return self._on_device[device, hide_held_out]

    def batch_of(self, nodes: np.ndarray, device: torch.device, hide_held_out: bool = False) -> Batch:
        graph = self.on_device(device, hide_held_out)
        return Batch(graph, graph.renumber(nodes), graph.encoded(self.graph.source.labels[nodes]))

    def training_batch(self, device: torch.device, inductive: bool) -> Batch:
        """All training nodes, on a graph that lacks whatever a model may not see while it learns."""
        return self._for_training.batch_of(self.graph.split.train, device, inductive)

    @cached_property
    def _for_training(self) -> "GraphDataModule":
        graph = before_the_test(self.graph)
        return self if graph is self.graph else GraphDataModule(graph)

    def release_devices(self) -> None:
        """Free the graph's tensors now. A Trainer keeps its last batch, and is itself only freed by the collector."""
        for graph in self._on_device.values():
            graph.cache.clear()
        self._on_device.clear()
        if (other := vars(self).pop("_for_training", self)) is not self:
            other.release_devices()

    def training_batches(self, device: torch.device, seed: int, inductive: bool) -> TrainingBatches:
        batch_size = self.options.batch_size
        fanout = self.options.fanout or (DEFAULT_FANOUT if batch_size else None)
        whole = replace(self.training_batch(device, inductive), seed=seed, fanout=fanout)
        return TrainingBatches(whole, batch_size)

    def train_dataloader(self) -> TrainingBatches:
        trainer, module = self._trainer, self._trainer.lightning_module
        seed = trainer.strategy.broadcast(getattr(module, "seed", torch.initial_seed()))
        batches = self.training_batches(trainer.strategy.root_device, seed, getattr(module, "inductive", False))
        batches.whole = self._shared_among_ranks(batches.whole)
        batches.first_step = lambda: trainer.current_epoch * int(trainer.num_training_batches)
        return batches

    def val_dataloader(self) -> "_Batches":
        return self._evaluation(self.graph.split.val)

    def test_dataloader(self) -> "_Batches":
        return self._evaluation(self.graph.split.test)

    def predict_dataloader(self) -> "_Batches":
        return _Batches(every_node(self.on_device(self._trainer.strategy.root_device)))

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch

    @property
    def _trainer(self) -> Trainer:
        if self.trainer is None:
            raise RuntimeError("Batches are built on a Trainer's device: pass this DataModule as `datamodule=`.")
        return self.trainer

    def _evaluation(self, nodes: np.ndarray) -> "_Batches":
        batch = self._shared_among_ranks(self.batch_of(nodes, self._trainer.strategy.root_device))
        return _Batches([batch] if len(nodes) else [])

    def _shared_among_ranks(self, batch: Batch) -> Batch:
        return replace(batch, rank=self._trainer.global_rank, world_size=self._trainer.world_size)


class _Batches:
    """Lightning would take a plain list for a list of data loaders."""

    def __init__(self, batches: list[Batch]) -> None:
        self.batches = batches

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Any:
        return iter(self.batches)
