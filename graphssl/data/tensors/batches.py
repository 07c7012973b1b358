"""A batch is a set of target nodes on a graph that already lives on the training device."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphssl.data.encoding.columns import RowNorm
from graphssl.data.tensors.device_graph import Cache, DeviceGraph
from graphssl.data.tensors.features import Features


@dataclass
class Batch:
    """One step's target nodes, together with the graph that they lie in.

    On several devices, each rank takes its own share of the targets.

    Attributes:
        graph: The whole graph on the training device. It has `num_nodes`, `x`, `edge_index`, `edge_weight`,
            `train_nodes`, `train_labels` and a `cache`.
        all_nodes: The targets of all ranks together.
        all_labels: Their labels, as the target encodes them. Empty for prediction.
        step: The number of training steps before this one.
        fanout: The most neighbours of a node to read, if they are sampled.
        cache: Slices of the graph that depend only on the targets. Steps with the same targets share it.

    Example:
        >>> import torch
        >>> data = graphssl.GraphDataModule("love_island")
        >>> batch = data.training_batch(torch.device("cpu"), inductive=False)
        >>> len(batch.nodes), batch.graph.num_nodes
        (16, 28)
    """

    graph: DeviceGraph
    all_nodes: Tensor
    all_labels: Tensor
    step: int = 0
    seed: int = 0
    rank: int = 0
    world_size: int = 1
    fanout: int | None = None
    cache: Cache = field(default_factory=Cache)

    @property
    def share(self) -> slice:
        return slice(self.rank, None, self.world_size)

    @property
    def nodes(self) -> Tensor:
        """The targets of this rank, which `forward` classifies."""
        return self.all_nodes[self.share]

    @property
    def labels(self) -> Tensor:
        """The labels of `nodes`."""
        return self.all_labels[self.share]

    @cached_property
    def generator(self) -> torch.Generator:
        """The source of all of this step's randomness, so that a resumed run needs no saved random state."""
        return seeded_generator(self.graph.device, self.seed, self.step, self.rank + 1)

    @cached_property
    def progress(self) -> Tensor:
        """`step` as a tensor. A replay would freeze a Python number, so whatever changes with the step reads this."""
        return torch.full((), self.step, dtype=torch.float64, device=self.graph.device)

    def move_to(self, step: int) -> "Batch":
        """Become the batch of another step in place, since a replay keeps the generator and the tensors that it saw."""
        self.step = step
        self.generator.manual_seed(derived_seed(self.seed, step, self.rank + 1))
        self.progress.fill_(step)
        return self

    def features(self, row_norm: RowNorm) -> Features:
        """The feature rows of this rank's targets."""
        return self.cache.once(("features", row_norm), lambda: self.graph.features(row_norm)[self.nodes])


def derived_seed(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


def seeded_generator(device: torch.device, *keys: int) -> torch.Generator:
    return torch.Generator(device).manual_seed(derived_seed(*keys))


@dataclass
class TrainingBatches:
    """An epoch: one pass over the training nodes, shuffled alike on all ranks.

    Attributes:
        whole: The full batch, from which each step's batch is derived.
        first_step: For a Trainer: the number of steps before the epoch that is starting.
    """

    whole: Batch
    batch_size: int | None
    first_step: Callable[[], int] = int

    @property
    def is_one_exact_batch(self) -> bool:
        return len(self) == 1 and not self.whole.fanout

    def __len__(self) -> int:
        return steps_per_epoch(len(self.whole.all_nodes), self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        yield from self.epoch(self.first_step(), len(self))

    def epoch(self, first_step: int, steps: int) -> Iterator[Batch]:
        """The first batches of the pass that starts at this step."""
        whole, device = self.whole, self.whole.graph.device
        if len(self) == 1:
            yield whole.move_to(first_step)
            return
        generator = seeded_generator(device, whole.seed, first_step, 0)
        order = torch.randperm(len(whole.all_nodes), generator=generator, device=device)
        # Equal parts: a last batch of a few nodes would take as long a step as the others.
        for step, part in enumerate(order.tensor_split(len(self))[:steps], start=first_step):
            nodes, labels = whole.all_nodes[part], whole.all_labels[part]
            yield replace(whole, all_nodes=nodes, all_labels=labels, step=step, cache=Cache())


def steps_per_epoch(num_train: int, batch_size: int | None) -> int:
    return math.ceil(num_train / (batch_size or num_train))


def every_node(graph: DeviceGraph, batch_size: int | None = None) -> list[Batch]:
    """Unlabelled batches that cover the graph in order."""
    nodes = torch.arange(graph.num_nodes, device=graph.device)
    return [Batch(graph, part, part[:0]) for part in nodes.split(batch_size or len(nodes))]
