"""A graph on which a few sampled neighbours say little."""

import runpy
from pathlib import Path

import pytest
import torch

import graphssl
from graphssl.data.homophily import Homophily
from graphssl.ensemble import members


@pytest.fixture(scope="module")
def graph():
    graph = runpy.run_path(Path(__file__).parents[2] / "scripts" / "hard_graph.py")["generate"](6000)
    part = torch.randperm(6000) % 3
    graph.train_mask, graph.val_mask, graph.test_mask = part == 0, part == 1, part == 2
    return graph


def test_gcn_in_batches_is_as_accurate_as_in_one(graph):
    whole, sampled = (
        graphssl.fit({"name": "gcn", "epochs": 100}, {"graph": graph, "batch_size": size}, quiet=True)
        for size in (None, 1024)
    )
    assert sampled.test_accuracy > whole.test_accuracy - 0.02 > 0.55
    again = graphssl.predict(sampled.folder, graph)
    assert (again["predicted"] == sampled.predictions["predicted"]).mean() > 0.999


@pytest.mark.parametrize("columns", [100, 12])
def test_grand_plus_beats_weak_features_and_keeps_every_class(graph, columns):
    data = graph.clone()
    data.x = data.x[:, :columns]
    features, ours = (graphssl.fit(model, data, quiet=True) for model in ("features", "grand_plus"))
    assert ours.test_accuracy > features.test_accuracy + 0.01
    assert ours.predictions["predicted"].value_counts(normalize=True).max() < 0.2


def test_resgnn_finds_what_only_many_neighbours_tell(graph):
    assert graphssl.fit({"name": "resgnn", "epochs": 60, "shown_labels": 0.0}, graph, quiet=True).test_accuracy > 0.45


def test_on_a_huge_graph_auto_trains_each_light_member_once(graph, monkeypatch, capsys):
    monkeypatch.setattr(members, "LARGE_GRAPH", 0)
    monkeypatch.setattr(members, "MOST_STATES", 0)
    assert graphssl.fit({"name": "auto", "effort": 0.02}, graph).test_accuracy > 0.6
    board = capsys.readouterr().out.partition("weight  seconds\n")[2].partition("auto on")[0]
    trained = {line.split()[0] for line in board.splitlines()}
    assert trained == {"features", "mlp", "trees", "graph_trees", "joint_trees", "label_propagation", "gcn"}


def test_a_huge_graph_without_features_still_gets_a_member():
    shape = {"nodes": 2_000_000, "edges": 5_000_000, "features": 0, "train_nodes": 200_000, "classes": 10}
    assert [each.name for each in members.entrants(shape, Homophily(0.1, 0.1, 1000))] == ["graph_trees"]
