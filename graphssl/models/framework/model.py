"""What graphssl knows of any model, be it a network, boosted trees or an ensemble."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self, cast, get_args

import numpy as np
from torch import Tensor

from graphssl.data.datamodule import Shape, target_of
from graphssl.data.graph import Graph, Source
from graphssl.data.readings import as_read_by
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.heads import head_of
from graphssl.training.selection import Criterion, SelectBy
from graphssl.training.task import Task, TrainingHistory
from graphssl.utils.arguments import Arguments, arguments_of
from graphssl.utils.errors import GraphSSLError

Space = dict[str, Any]
# What can be known of new nodes. Each includes those before it: "labels" is the training graph, grown.
Need = Literal["features", "graph", "labels"]
NEEDS: tuple[Need, ...] = get_args(Need)


def between(low: float, high: float, log: bool = False) -> dict[str, Any]:
    """A range of a search space. With two whole numbers, it holds whole numbers."""
    return {"low": low, "high": high, "log": log}


class Traits:
    """The facts about a method that tables, tuning and prediction go by. A plain module may declare them too.

    Attributes:
        family: What it learns from: "features", "graph" or, for both, "joint".
        inductive: It trains without the validation and test nodes and their edges.
        is_linear: It is linear in the features.
        needs_features: It cannot train on a graph that has none.
        needs_classes: It cannot learn numbers or lists of labels.
        needs_edges: Unless it is features-only, it cannot train without an edge table.
        new_nodes_need: What it takes to classify a node that training never saw. None if nothing will do.
        reads_whole_graph: It does so in every step, so more devices would only repeat the work.
        replayable: A GPU may replay its steps, as they run the same operations each time. It is not inherited.
        pre_transform: For a network, a PyG transform that is computed once for each graph.
        search_space: What `tune` tries: for each setting a list of values, or a range from `between`.
        version: Raise it when a change alters a built-in model's results, so that older runs are not reused.
    """

    family: ClassVar[str] = "joint"
    inductive: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False
    needs_features: ClassVar[bool] = True
    needs_classes: ClassVar[bool] = False
    needs_edges: ClassVar[bool] = True
    new_nodes_need: ClassVar[str | None] = None
    reads_whole_graph: ClassVar[bool] = False
    replayable: ClassVar[bool] = False
    pre_transform: ClassVar[Any] = None
    search_space: ClassVar[Space] = {}
    version: ClassVar[int] = 1


class Model(Traits):
    """A model takes a DataModule's `shape`, then its settings. The constructor's arguments become flags.

    Args:
        select_by: The validation score that chooses the weights to keep, or "last" for the final ones. By default
            the data's metric.
        class_weights: Weight each class's loss by the inverse of its share of the training nodes.
        refit: Once the scores are taken, train again on every label. By default `fit` does so for a built-in model,
            where it has split your own data itself.
    """

    sampling_version: ClassVar[int] = 1  # Like `version`, for a change to runs with a batch size or a fan-out alone.
    dense_version: ClassVar[int] = 1  # Likewise, for a change to runs on features that are mostly numbers.
    runs_on_cpu: ClassVar[bool] = False  # Even where there is a GPU.
    has_trainer: ClassVar[bool] = False  # It is one network, and so can take callbacks, loggers and several devices.
    has_members: ClassVar[bool] = False  # It trains other models, and spreads them over its threads and GPUs.
    fits_validation: ClassVar[bool] = False  # It is fitted to the validation labels by design.
    reads_edge_weights: ClassVar[bool] = True
    reads_edge_columns: ClassVar[bool] = False
    reads_table: ClassVar[bool] = False  # It passes no messages, so columns that sum up a log serve it as edges.
    is_tied_to_nodes: bool = False  # Set by a model that could otherwise classify new nodes.
    learnt_from: tuple[str, ...] = ("training",)  # The parts of the split whose labels it was trained on.
    reads_labels: bool = False  # Set by a model whose inputs include the training labels.

    def __init__(
        self, shape: Shape, select_by: SelectBy | None = None, class_weights: bool = False, refit: bool | None = None
    ) -> None:
        super().__init__()
        if self.needs_features and not shape["features"]:
            raise GraphSSLError(
                "This model needs node features, and the data has none. "
                "Use auto, gcn, graph_trees, planetoid_g, deepwalk or label_propagation."
            )
        target = target_of(shape)
        if self.needs_classes and not target.has_classes:
            raise GraphSSLError(
                f"This model needs classes, and the data has {target.contents}. Use another, such as auto."
            )
        if class_weights and not target.has_classes:
            raise GraphSSLError(f"--model.class_weights needs classes, and the data has {target.contents}. Drop it.")
        if select_by not in (None, "loss", "last", *target.metrics):
            raise GraphSSLError(
                f"The data has {target.contents}, which {select_by} cannot score. "
                f"Set --model.select_by to one of: {', '.join(target.metrics)}, loss, last."
            )
        self.shape, self.class_weights = shape, class_weights
        metric = shape.get("metric", "accuracy")
        self.selection_criterion = Criterion(metric, select_by or metric, head_of(target))

    @classmethod
    def arguments(cls) -> Arguments:
        return arguments_of(cls, skip=("shape",))

    @classmethod
    def full_version(cls) -> Any:
        """Its own, with those of any models that it is made of."""
        return cls.version

    @classmethod
    def written_class(cls) -> type:
        """The class as its author wrote it."""
        return cls

    @classmethod
    def claims_replay(cls) -> bool:
        return bool(vars(cls.written_class()).get("replayable"))

    @classmethod
    def read(cls, graph: Graph) -> Graph:
        """The graph in the form that the model is given. It may have further nodes, after the graph's own."""
        return as_read_by(graph, cls.family, cls.reads_table)

    @classmethod
    def shape_for(cls, task: Task, options: dict[str, Any]) -> Shape:
        """What the constructor is told of the data."""
        return task.data.shape

    @classmethod
    def input_digests(cls, source: Source) -> list[str]:
        """Hashes of whatever the model reads that the data's fingerprint leaves out."""
        return []

    @property
    def need(self) -> Need | None:
        """The least with which this model classifies new nodes."""
        if self.is_tied_to_nodes or self.new_nodes_need is None:
            return None
        return "labels" if self.reads_labels else cast(Need, self.new_nodes_need)

    def for_new_nodes(self, available: Need) -> tuple["Model | None", list[str]]:
        """The model, or the part of it, that can classify new nodes with what is available, and notes for the user."""
        return self if self.need and NEEDS.index(self.need) <= NEEDS.index(available) else None, []

    def fit(self, task: Task) -> TrainingHistory:
        """Learn, or resume learning, from a graph that has no test labels."""
        raise NotImplementedError

    def fit_again(self, task: Task, validated: Self) -> None:
        """Learn from a task that has no validation nodes, with what validation chose for an earlier model."""
        self.fit(task)

    def classify_own_nodes(self, task: Task) -> tuple[Tensor, Tensor]:
        """`classify`, on the graph that it has just been fitted to."""
        return self.classify(task.data.on_device(task.placement.device))

    def classify(self, graph: DeviceGraph) -> tuple[Tensor, Tensor]:
        """The logits and the embedding of every node, on the CPU."""
        raise NotImplementedError

    def classify_grown(self, graph: DeviceGraph, places: np.ndarray | None) -> tuple[Tensor, Tensor]:
        """`classify`, on a graph that has node i of the training graph at `places[i]`, or nowhere if that is -1."""
        return self.classify(graph)

    def outputs(self, graph: DeviceGraph, places: np.ndarray | None = None) -> tuple[Tensor, Tensor]:
        """`classify_grown`, on a graph that the model has yet to `read`."""
        logits, embeddings = self.classify_grown(graph.as_read(self.read), places)
        return logits[: graph.num_nodes], embeddings[: graph.num_nodes]

    def save(self, stem: Path) -> None:
        """Write a network to STEM.ckpt, and any other model into the folder STEM."""
        raise NotImplementedError

    @classmethod
    def load(cls, stem: Path) -> Self:
        """The model that `save` wrote. No code is unpickled."""
        raise NotImplementedError
