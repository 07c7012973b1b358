"""Loss terms against their papers' formulas, written out with dense NumPy."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.special import softmax
from toy import toy_source

from graphssl import GraphDataModule
from graphssl.models import GRAND, TSVM, GRANDPlus
from graphssl.models.parts.pagerank import PageRank

CPU = torch.device("cpu")


@pytest.fixture
def data():
    torch.manual_seed(0)
    return GraphDataModule(toy_source())


def training_batch(data, step):
    batch = data.batch_of(data.graph.split.train, CPU)
    batch.step = step
    return batch


def array(tensor):
    return tensor.detach().double().numpy()


@pytest.mark.parametrize("batch_norm", [False, True])
def test_grand_as_published_propagates_halved_features_and_then_applies_its_mlp(data, batch_norm, monkeypatch):
    monkeypatch.setattr("graphssl.models.grand.CPU_BLOCK", 7)
    model = GRAND(data.shape, order=2, copies=1, input_dropout=0, dropout=0, as_published=True, batch_norm=batch_norm)
    batch, masks = training_batch(data, step=0), []
    model.node_dropout.register_forward_hook(lambda module, inputs, kept: masks.append(kept))
    for parameter in model.norms.parameters():
        torch.nn.init.uniform_(parameter, 0.5, 1.5)
    plain = deepcopy(model)
    before, after = plain.norms or 2 * [torch.nn.Identity()]
    adjacency, x = batch.graph.normalised_adjacency.to_dense(), batch.graph.features("length").to_dense()
    for is_training, scales in {True: [0, 1], False: [0.5]}.items():
        logits = model.train(is_training)(batch)
        assert masks[-1].unique().tolist() == scales
        propagated = sum(adjacency.matrix_power(power) for power in range(3)) / 3 @ (masks[-1] * x)
        expected = plain.train(is_training).second(after(plain.first(before(propagated)).relu()))
        torch.testing.assert_close(logits, expected[batch.nodes], atol=1e-4, rtol=1e-4)


def test_grands_consistency_is_the_mean_squared_distance_to_the_sharpened_mean(data):
    """Equations 2 and 3 of Feng et al. (2020)."""
    options = {"order": 3, "copies": 3, "temperature": 0.4, "consistency": 1.5, "warmup": 9}
    model = GRAND(data.shape, **options, input_dropout=0, dropout=0, row_norm="none")
    masks = []
    model.node_dropout.register_forward_hook(lambda module, inputs, kept: masks.append(array(kept)))
    loss = model.losses(training_batch(data, step=4))["consistency"]

    weights = data.graph.source.adjacency.toarray()
    looped = weights / np.median(weights[weights > 0]) + np.eye(120)
    normalised = looped / np.sqrt(np.outer(looped.sum(1), looped.sum(1)))
    mixed = sum(np.linalg.matrix_power(normalised, power) for power in range(4)) / 4
    hidden = [
        mixed @ (mask * data.graph.columns.joined_counts().toarray()) @ array(model.first.weight) for mask in masks
    ]
    copies = np.stack([softmax(each.clip(min=0) @ array(model.second.weight), axis=1) for each in hidden])
    sharpened = copies.mean(0) ** (1 / 0.4)
    sharpened /= sharpened.sum(1, keepdims=True)
    assert len({mask.tobytes() for mask in masks}) == 3
    assert loss.item() == pytest.approx(1.5 * 0.5 * np.square(copies - sharpened).sum(2).mean(), rel=1e-4)


def test_tsvms_unlabelled_term_is_the_margin_loss_for_the_class_each_node_leans_to(data):
    """With the class-balance constraint of Chapelle and Zien (2005)."""
    model = TSVM(data.shape, unlabelled_weight=2.0, epochs=10, row_norm="none")
    torch.nn.init.normal_(model.linear.weight, std=0.3)
    loss = model.losses(training_batch(data, step=5))["unlabelled"]

    outputs = data.graph.columns.joined_counts().toarray() @ array(model.linear.weight)
    outputs += 1 / 3 - outputs.mean(0)
    *others, leaning = np.sort(np.delete(outputs, data.graph.split.train, axis=0), axis=1).T
    shortfalls = sum(np.square((1 - (leaning - other)).clip(min=0)) for other in others)
    assert loss.item() == pytest.approx(2.0 * 0.5 * shortfalls.mean(), rel=1e-4)


def test_the_kept_pagerank_weights_are_the_largest_exact_ones(data):
    pagerank, graph = PageRank(order=5, alpha=0.3), data.on_device(CPU)
    looped = graph.scipy_adjacency.toarray() + np.eye(120)
    walk = looped / looped.sum(1, keepdims=True)
    exact = sum(0.7**hop * np.linalg.matrix_power(walk, hop) for hop in range(6)) / sum(0.7**hop for hop in range(6))
    assert np.allclose(pagerank.propagate(graph, torch.eye(120)), exact, atol=1e-6)
    columns, values = pagerank.largest(graph, np.arange(120), 4)
    assert np.allclose(np.sort(values), np.sort(exact)[:, -4:], atol=1e-3)
    assert np.allclose(values[:118], np.take_along_axis(exact, columns, 1)[:118], atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"batch_norm": True}, {"batch_norm": True, "hidden": 0}])
def test_grand_plus_predicts_with_the_network_on_exactly_propagated_features(data, options):
    model, graph = GRANDPlus(data.shape, **options).eval(), data.on_device(CPU)
    for tensor in filter(torch.is_floating_point, model.average.state_dict().values()):
        tensor.uniform_(0.1, 1)
    propagated = model.pagerank.propagate(graph, graph.features(model.row_norm).to_dense())
    torch.testing.assert_close(model.classify(graph)[0], model.average(propagated, None), rtol=1e-4, atol=1e-4)
