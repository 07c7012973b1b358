"""Planetoid's contexts (Algorithm 1 of the paper) and their skip-gram loss, drawn on the training device.

The paper draws triples (i, c, gamma) one at a time, positive with probability r1. Here every pair of a walk
is scored in one product, and r1 weights the positive and negative means. The expected loss is the same.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.sparse import uniform_below
from graphssl.models.framework.model import Space, between
from graphssl.utils.errors import GraphSSLError

NODES_PER_WALK = 40
FEWEST_WALKS, MOST_WALKS = 256, 32_768
MOST_NODES_TO_COUNT = 200  # Up to here, there are fewer pairs of nodes than pairs in a step's walks.
SKIP_GRAM_SPACE: Space = {
    "window": between(3, 10),
    "positive_share": [0.2, 0.35, 0.5, 0.65],
    "embedding_lr": between(0.01, 0.04, log=True),
    "embedding_decay": between(0.3, 4.0, log=True),
    "weight_decay": between(1e-4, 1e-2, log=True),
}

Lookup = Callable[[Tensor], Tensor]


def default_walks(num_nodes: int) -> int:
    """Walks per step. Weight decay acts on every row in every step, so each row must be visited often."""
    return min(max(FEWEST_WALKS, num_nodes // NODES_PER_WALK), MOST_WALKS)


def default_steps(steps: int, num_nodes: int, walks: int) -> int:
    """`steps`, or more where so few walks would visit each node too seldom."""
    return steps * max(1, round(num_nodes / NODES_PER_WALK / walks))


class Walker:
    """Random walks that start at a uniform node with an edge, and follow edges in proportion to their weight."""

    def __init__(self, graph: DeviceGraph) -> None:
        self.pattern, weights = graph.adjacency.pattern, graph.adjacency.values
        self.connected = self.pattern.row_sizes.nonzero().squeeze(1)
        self.thresholds: Tensor | None = None
        if (weights != weights[:1]).any():
            # Node i's edges divide an interval of length 1, so one sorted search serves all nodes.
            rows, weights = self.pattern.rows(), weights.double()
            totals = weights.new_zeros(graph.num_nodes).index_add_(0, rows, weights)
            self.thresholds = (weights / totals[rows]).cumsum(0)
            self.floors = F.pad(self.thresholds, (1, 0))[self.pattern.row_starts[:-1]]

    def walk(self, count: int, length: int, generator: torch.Generator) -> Tensor:
        """Nodes [count, length]."""
        device, pattern = self.connected.device, self.pattern
        draws = torch.rand(length, count, dtype=torch.float64, generator=generator, device=device)
        walks = [self.connected[(draws[0] * len(self.connected)).long()]]
        for draw in draws[1:]:
            first, size = (
                pattern.row_starts.index_select(0, walks[-1]),
                pattern.row_sizes.index_select(0, walks[-1]),
            )
            if self.thresholds is None:
                edge = first + (draw * size).long()
            else:
                edge = torch.searchsorted(self.thresholds, self.floors[walks[-1]] + draw, right=True)
                edge = edge.clamp(first, first + size - 1)
            walks.append(pattern.columns.index_select(0, edge))
        return torch.stack(walks, dim=1)


class LabelPairs:
    """A uniform training node, with a uniform one of its class and a uniform one of any other class."""

    def __init__(self, graph: DeviceGraph) -> None:
        labels, order = graph.train_labels.sort(stable=True)
        self.nodes = graph.train_nodes[order]
        self.class_size = graph.class_sizes[labels]
        self.class_start = (graph.class_sizes.cumsum(0) - graph.class_sizes)[labels]

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        total = len(self.nodes)
        anchor = torch.randint(total, (count,), generator=generator, device=self.nodes.device)
        start, size = self.class_start[anchor], self.class_size[anchor]
        same = start + uniform_below(size, generator)
        other = (start + size + uniform_below(total - size, generator)) % total
        return self.nodes[anchor], self.nodes[same], self.nodes[other]


class ContextSampler(Protocol):
    """Draws a step's contexts. `PlanetoidT` documents the methods, and `SkipGram` has the usual ones."""

    def sample_contexts(self, batch: Batch, count: int) -> Tensor: ...

    def sample_negatives(self, batch: Batch, count: int) -> Tensor: ...

    def sample_label_contexts(self, batch: Batch, count: int) -> tuple[Tensor, Tensor, Tensor]: ...


@dataclass(frozen=True)
class SkipGram:
    """L_u = -E log sigmoid(gamma w_c . e_i), for embeddings e and a context table w.

    Attributes:
        walks: Walks, or label triples, in a step of all ranks together.
        walk_length: q.
        window: d. Two nodes of a walk are a pair if they are less than this far apart.
        negatives: Uniform nodes that serve as negative contexts for the whole step.
        positive_share: r1.
    """

    walks: int
    walk_length: int
    window: int
    negatives: int
    positive_share: float

    def __post_init__(self) -> None:
        if min(self.walk_length, self.window) < 2:
            raise GraphSSLError("--model.walk_length and --model.window must be at least 2, or walks hold no pairs.")
        if not 0 < self.positive_share < 1:
            raise GraphSSLError(f"--model.positive_share must lie between 0 and 1, not {self.positive_share}.")

    def sample_contexts(self, batch: Batch, count: int) -> Tensor:
        walker = batch.graph.cache.once(Walker, lambda: Walker(batch.graph))
        return walker.walk(count, self.walk_length, batch.generator)

    def sample_negatives(self, batch: Batch, count: int) -> Tensor:
        return torch.randint(batch.graph.num_nodes, (count,), generator=batch.generator, device=batch.graph.device)

    def sample_label_contexts(self, batch: Batch, count: int) -> tuple[Tensor, Tensor, Tensor]:
        return batch.graph.cache.once(LabelPairs, lambda: LabelPairs(batch.graph)).draw(count, batch.generator)

    def pair_weights(self, device: torch.device, length: int | None = None) -> Tensor:
        """[length, length]: the uniform distribution over the ordered pairs of positions in a walk."""
        position = torch.arange(length or self.walk_length, device=device)
        distance = (position - position[:, None]).abs()
        is_pair = (distance > 0) & (distance < self.window)
        return is_pair / is_pair.sum()

    def graph_loss(self, embed: Lookup, table: Tensor, batch: Batch, sampler: ContextSampler | None = None) -> Tensor:
        graph, sampler = batch.graph, sampler or self
        if not graph.scipy_adjacency.nnz:
            return table[:0].sum()
        walks = _checked_contexts(sampler.sample_contexts(batch, self._per_rank(batch)))
        noise, length = sampler.sample_negatives(batch, self.negatives), walks.shape[1]
        pairs = graph.cache.once((self, length), lambda: self.pair_weights(graph.device, length))
        if graph.num_nodes <= MOST_NODES_TO_COUNT:
            return self._mix(*_by_distinct_pairs(embed, table, walks, noise, pairs, graph.num_nodes))

        # One lookup per table: the backward pass of each fills a gradient as large as the table.
        embeddings = embed(walks.flatten()).unflatten(0, walks.shape)
        contexts, noise_contexts = table.index_select(0, torch.cat([walks.flatten(), noise])).split(
            [walks.numel(), len(noise)]
        )
        positive = F.softplus(-(embeddings @ contexts.unflatten(0, walks.shape).mT)).mean(0)
        negative = F.softplus(embeddings @ noise_contexts.T).mean(2).mean(0)
        # A negative replaces the second node of a pair, so a position counts as often as it has pairs.
        return self._mix((positive * pairs).sum(), (negative * pairs.sum(1)).sum())

    def label_loss(self, embed: Lookup, table: Tensor, batch: Batch, sampler: ContextSampler | None = None) -> Tensor:
        anchors, same, other = (sampler or self).sample_label_contexts(batch, self._per_rank(batch))
        contexts = table.index_select(0, torch.cat([same, other])).unflatten(0, (2, -1))
        positive, negative = (embed(anchors) * contexts).sum(2)
        return self._mix(F.softplus(-positive).mean(), F.softplus(negative).mean())

    def _mix(self, positive: Tensor, negative: Tensor) -> Tensor:
        return self.positive_share * positive + (1 - self.positive_share) * negative

    def _per_rank(self, batch: Batch) -> int:
        return -(-self.walks // batch.world_size)


def _checked_contexts(walks: object) -> Tensor:
    if not isinstance(walks, Tensor):
        found = f"a {type(walks).__name__}"
    elif walks.dtype != torch.int64 or walks.ndim != 2 or len(walks) < 1 or walks.shape[1] < 2:
        found = f"{walks.dtype} of shape {list(walks.shape)}"
    else:
        return walks
    raise GraphSSLError(
        f"sample_contexts returned {found}. Return nodes as a torch.int64 tensor of shape [count, length], with a "
        "length of at least 2."
    )


def _by_distinct_pairs(
    embed: Lookup, table: Tensor, walks: Tensor, noise: Tensor, pairs: Tensor, nodes: int
) -> tuple[Tensor, Tensor]:
    """The same two means on a tiny graph, whose walks repeat every pair: each is scored once, and counted."""
    scores = embed(torch.arange(nodes, device=walks.device)) @ table[:nodes].T
    places = (walks[:, :, None] * nodes + walks[:, None]).flatten()
    shares = pairs.new_zeros(nodes**2).scatter_add_(0, places, (pairs / len(walks)).repeat(len(walks), 1).flatten())
    shares = shares.view(nodes, nodes)
    negative = F.softplus(scores.index_select(1, noise)).mean(1)
    return (F.softplus(-scores) * shares).sum(), negative @ shares.sum(1)
