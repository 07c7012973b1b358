"""Sampled contexts follow the distribution that the docs state."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from toy import toy_source

from graphssl import GraphDataModule
from graphssl.data.edges import Edges
from graphssl.data.graph import Split
from graphssl.data.tensors.batches import Batch
from graphssl.models import PlanetoidT
from graphssl.models.parts import walks as contexts
from graphssl.models.parts.walks import LabelPairs, SkipGram, Walker

LABELS = np.array([1, 0, 1, 2, 0, 1, 0])
TRAIN = np.arange(6)


def small_graph(weights):
    """Seven nodes, of which 0, 3 and 6 are isolated."""
    source = replace(
        toy_source(),
        node_names=np.arange(7),
        edges=Edges(7, np.array([1, 1, 2, 4]), np.array([2, 4, 4, 5]), np.array(weights)),
        attributes=None,
        labels=LABELS,
        splits=(Split(TRAIN, np.arange(0), np.arange(0)),),
    )
    return GraphDataModule(source).on_device(torch.device("cpu"))


def start_and_transition(graph):
    adjacency = graph.scipy_adjacency.toarray()
    degrees = adjacency.sum(1)
    return (degrees > 0) / 4, adjacency / np.maximum(degrees, 1e-9)[:, None]


def frequencies(first, second):
    return np.bincount(7 * first + second, minlength=49).reshape(7, 7) / len(first)


weightings = pytest.mark.parametrize("weights", [[1, 1, 1, 1], [5, 1, 0.25, 2]])


@weightings
def test_walks_start_uniformly_at_connected_nodes_and_follow_the_weights(weights):
    graph = small_graph(weights)
    walks = Walker(graph).walk(100_000, 4, torch.Generator().manual_seed(0)).numpy()
    at, transition = start_and_transition(graph)
    for step in range(3):
        observed, expected = frequencies(walks[:, step], walks[:, step + 1]), at[:, None] * transition
        assert np.array_equal(observed > 0, expected > 0)
        assert np.allclose(observed, expected, atol=0.005)
        at = at @ transition


def test_label_pairs_are_uniform_within_and_across_classes():
    anchor, same, other = LabelPairs(small_graph([1] * 4)).draw(100_000, torch.Generator().manual_seed(0))
    alike = LABELS[TRAIN, None] == LABELS[TRAIN]
    for partner, allowed in ((same, alike), (other, ~alike)):
        expected = np.pad(allowed / allowed.sum(1, keepdims=True) / 6, (0, 1))
        observed = frequencies(anchor.numpy(), partner.numpy())
        assert np.array_equal(observed > 0, expected > 0)
        assert np.allclose(observed, expected, atol=0.005)


@weightings
def test_the_batched_loss_is_the_expected_loss_of_the_papers_triples(weights):
    graph, length, window, positive_share = small_graph(weights), 5, 3, 5 / 6
    start, transition = start_and_transition(graph)
    power = np.linalg.matrix_power
    pairs = np.zeros((7, 7))
    for first in range(length):
        for distance in range(1, min(window, length - first)):
            forwards = (start @ power(transition, first))[:, None] * power(transition, distance)
            pairs += forwards + forwards.T
    pairs /= pairs.sum()

    embeddings, contexts = torch.randn(2, 7, 4, generator=torch.Generator().manual_seed(0))
    scores = embeddings @ contexts.T
    expected = -positive_share * (pairs * F.logsigmoid(scores).numpy()).sum()
    expected -= (1 - positive_share) * pairs.sum(1) @ F.logsigmoid(-scores).mean(1).numpy()
    skip_gram, nodes = SkipGram(2000, length, window, 200, positive_share), torch.arange(0)
    losses = [
        skip_gram.graph_loss(embeddings.__getitem__, contexts, Batch(graph, nodes, nodes, step)) for step in range(20)
    ]
    assert np.mean(losses) == pytest.approx(expected, rel=0.01)


def test_each_seed_step_and_rank_has_its_own_walks():
    graph, nodes = small_graph([1] * 4), torch.arange(0)

    def walks(**keys):
        return str(Walker(graph).walk(8, 8, Batch(graph, nodes, nodes, **keys).generator).tolist())

    assert walks() == walks()
    assert len({walks(), walks(seed=1), walks(step=1), walks(rank=1)}) == 4


def test_a_larger_graph_gets_as_many_visits_per_node():
    def walks_per_node(nodes):
        with torch.device("meta"):
            model = PlanetoidT({**GraphDataModule(toy_source()).shape, "nodes": nodes})
        return model.skip_gram.walks * model.pretrain_steps / nodes

    assert [walks_per_node(10**power) for power in (5, 6, 7)] == pytest.approx([7.5] * 3, rel=0.1)


def test_a_tiny_graph_gets_the_same_loss_and_gradient_by_counting_its_pairs(monkeypatch):
    tables = torch.randn(2, 7, 4, generator=torch.Generator().manual_seed(0)).requires_grad_()
    batch = partial(Batch, small_graph([1] * 4), torch.arange(0), torch.arange(0))

    def loss_and_gradient():
        loss = SkipGram(50, 5, 3, 8, 0.6).graph_loss(tables[0].__getitem__, tables[1], batch())
        return loss, *torch.autograd.grad(loss, tables)

    counted = loss_and_gradient()
    monkeypatch.setattr(contexts, "MOST_NODES_TO_COUNT", 0)
    torch.testing.assert_close(counted, loss_and_gradient())
