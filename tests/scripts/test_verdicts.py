"""A small, seeded part of scripts/verdicts.py."""

import runpy
from pathlib import Path

from graphssl.experiments.grid import DEFAULT_MODELS

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "verdicts.py"))


def test_the_verdict_says_yes_exactly_where_the_edges_matter():
    kinds = [
        ("uniform", "non-linear", "balanced"),
        ("hubs", "non-linear", "rare"),
        ("uniform", "linear", "rare"),
        ("nearest neighbours", "linear", "balanced"),
        ("branches", "linear", "balanced"),
        ("like", "non-linear", "rare"),
        ("unlike", "linear", "balanced"),
    ]
    cases = [SCRIPT["Case"](*kind, seed) for seed, kind in enumerate(kinds)]
    found = SCRIPT["answers"](cases, Path("runs"), 1000, 5, ["trees", "graph_trees", "joint_trees"], workers=0)
    assert [answer == "yes" for answer in found] == [False] * 4 + [True] * 3


def test_edges_between_nodes_with_like_features_earn_the_graph_no_credit():
    case, models = SCRIPT["Case"]("nearest neighbours", "linear", "balanced", 63), ["trees", "label_propagation"]
    assert {"nearest", *models} <= set(DEFAULT_MODELS)
    assert SCRIPT["answers"]([case], Path("runs"), 1000, 5, ["nearest", *models], workers=0) != ["yes"]


def test_a_graph_model_that_reads_the_features_badly_does_not_make_the_answer_no():
    case = SCRIPT["Case"]("like", "non-linear", "balanced", 1044)
    models = ["mlp", "joint_mlp", "joint_trees"]
    assert set(models) <= set(DEFAULT_MODELS)
    assert SCRIPT["answers"]([case], Path("runs"), 1000, 5, models, workers=0, task="regression") == ["yes"]


def test_a_hidden_layer_earns_the_graph_no_credit():
    case = SCRIPT["Case"]("uniform", "non-linear", "balanced", 0)
    assert SCRIPT["answers"]([case], Path("runs"), 1000, 3, ["features", "joint_trees"], workers=0) != ["yes"]
    cells = SCRIPT["graphssl"].report("runs").cells.query("control == ''").set_index("model")
    assert cells["mean"]["joint_trees"] > cells["mean"]["features"] + 0.1
