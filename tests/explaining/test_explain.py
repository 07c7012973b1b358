"""`explain` finds what was planted in generated graphs, for any model, and never from a label that was trained on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy import short, tables, toy_source

import graphssl
from graphssl import GraphSSLError
from graphssl.cli import main
from graphssl.models import MODELS

COUNT = 600
TREES = {"name": "joint_trees", "rounds": 40, "lr": 0.2}
RELEASED = Path(__file__).parent.parent / "runs" / "released"


def planted(deciding, seed=0):
    """Only the column or the relation called `deciding` tells the label. The last 50 nodes have none."""
    random = np.random.default_rng(seed)
    nodes = pd.DataFrame({"id": [f"n{node}" for node in range(COUNT)]})
    nodes["age"], nodes["income"] = random.normal(size=(2, COUNT))
    nodes["town"] = random.choice(["Ayr", "Bath", "Cork", "Deal"], COUNT)
    nodes["notes"] = [" ".join(random.choice([f"word{word}" for word in range(12)], 5)) for _ in range(COUNT)]
    rules = {"income": nodes["income"] > 0, "town": nodes["town"] < "C", "notes": nodes["notes"].str.contains("word3")}
    is_yes = np.asarray(rules.get(deciding, random.random(COUNT) < 0.5))
    nodes["label"] = np.where(np.arange(COUNT) >= COUNT - 50, "", np.where(is_yes, "yes", "no"))
    edges = []
    for relation in ("calls", "pays"):
        sources, targets = random.integers(COUNT, size=(2, 6 * COUNT))
        is_kept = is_yes[sources] == is_yes[targets] if relation == deciding else random.random(6 * COUNT) < 0.5
        ends = {"source": nodes["id"].values[sources], "target": nodes["id"].values[targets]}
        edges.append(pd.DataFrame(ends | {"relation": relation})[is_kept])
    return nodes, pd.concat(edges)


def explained(model, data, /, **how):
    return graphssl.explain(graphssl.fit(model, data, quiet=True), **{"suspects": False, "quiet": True} | how)


def as_files(nodes, edges):
    nodes.to_csv("nodes.csv", index=False), edges.to_csv("edges.csv", index=False)
    return {"nodes": "nodes.csv", "edges": "edges.csv"}


@pytest.mark.parametrize("deciding", ["income", "town", "notes", "pays"])
def test_the_deciding_input_ranks_first_and_noise_near_zero(deciding):
    losses = explained(TREES, planted(deciding)).importance.set_index("input")
    totals, losses = losses[-2:], losses[:-2]
    assert set(losses.index) == {"age", "income", "town", "notes", "calls", "pays"}
    assert (totals["low"] > 0.3).to_dict() == dict.fromkeys(["all edges", "neighbours' labels"], deciding == "pays")
    assert losses.index[0] == deciding and losses["low"].iloc[0] > 0.3
    assert losses["loss"].iloc[1:].abs().max() < 0.03


def test_one_column_is_found_among_hundreds_and_a_list_counts_as_one():
    random = np.random.default_rng(0)
    nodes = pd.DataFrame(random.normal(size=(400, 200))).add_prefix("c")
    nodes["vector"], nodes["label"] = random.normal(size=(400, 5)).tolist(), np.where(nodes["c137"] > 0, "a", "b")
    losses = explained(short("trees", rounds=10), nodes, data=nodes).importance
    assert losses["input"][0] == "c137" and len(losses) < 48
    few = nodes[["c137", "vector", "label"]]
    assert explained(short("trees"), few, data=few).importance["input"].tolist() == ["c137", "vector"]


def test_a_nodes_reasons_are_its_deciding_column_or_its_neighbours():
    nodes, edges = planted("income")
    node = nodes["id"][nodes["income"][-50:].idxmax()]
    first, second = explained(TREES, as_files(nodes, edges), node=node).reasons.head(2).itertuples()
    assert (first.node, first.input) == (node, "income") and first.effect > 0.3 > 0.05 > abs(second.effect)
    assert float(first.value) == pytest.approx(nodes["income"][-50:].max())

    nodes, edges = planted("pays")
    run = graphssl.fit("label_propagation", (nodes, edges), quiet=True)
    (story,) = graphssl.explain(run, node="n599", suspects=False, quiet=True).stories
    stored, ties = run.predictions.set_index("node"), story.reasons.query("input_kind == 'neighbour'")
    assert story.about["probability"] == pytest.approx(stored.loc["n599", f"p_{story.about['predicted']}"], abs=1e-5)
    around = {*edges["target"][edges["source"] == "n599"], *edges["source"][edges["target"] == "n599"]}
    assert set(ties["input"]) == around
    ties = ties[ties["value"] != ""]
    assert set(ties["input"]) == {node for node in around if stored["label"][node]} != set()
    assert ((ties["effect"] > 0) == (ties["value"] == story.about["predicted"])).all()


@pytest.mark.parametrize("films_each", [1, 3])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_neighbours_without_labels_are_reasons_too(task, films_each):
    random = np.random.default_rng(0)
    quality, seen = random.normal(size=30), random.integers(30, size=(300, films_each))
    seen[299] = np.argsort(quality)[-films_each:]
    liking = pd.Series(quality[seen].mean(1) - np.median(quality))
    label = liking if task == "regression" else (liking > 0).map({True: "premium", False: "basic"})
    users = pd.DataFrame(
        {"user_id": range(300), "age": random.normal(size=300), "label": label.where(label.index < 280)}
    )
    films = pd.DataFrame({"film_id": range(30), "quality": quality})
    views = pd.DataFrame({"user_id": np.arange(300).repeat(films_each), "film_id": seen.ravel()})
    explanation = explained(TREES | {"refit": False}, {"nodes": [users, films], "edges": views, "task": task}, node=299)
    effects = explanation.reasons.set_index("input")["effect"]
    assert set(effects.index) == {"user.age", "all edges", *(f"film {film}" for film in seen[299])}
    assert effects["all edges"] > 0.3 > 0.1 > abs(effects["user.age"])
    assert "neighbour labelled" not in explanation._repr_html_()


def test_changed_labels_are_suspected_and_the_least_certain_nodes_come_first():
    nodes, edges = planted("town")
    changed = np.arange(0, 500, 25)
    nodes.loc[changed, "label"] = np.where(nodes["label"][changed] == "yes", "no", "yes")
    # These trees learn every training label by heart, so they could not tell a wrong one themselves.
    run = graphssl.fit({**TREES, "smallest_leaf": 1, "select_by": "last"}, (nodes, edges), quiet=True)
    explanation = graphssl.explain(run, quiet=True)
    assert explanation.suspects["node"].head(20).isin(nodes["id"][changed]).sum() >= 19
    certainty = run.predictions.query("label == ''").set_index("node")[["p_no", "p_yes"]].max(axis=1)
    assert certainty[explanation.to_label["node"]].tolist() == sorted(certainty)


def test_no_score_comes_from_a_refitted_model():
    nodes, edges = planted("nothing")
    run = graphssl.fit({"name": "auto", "effort": 0.05}, (nodes, edges), quiet=True)
    manifest = json.loads((run.folder / "run.json").read_text())
    assert "test" in manifest["learnt_from"]
    explanation = graphssl.explain(run, node=["n599", "n0"], suspects=False, quiet=True)
    unseen = run.predictions.query("split in ('val', 'test')")
    assert explanation.held_out == len(unseen) and abs(explanation.score - 0.5) < 0.1
    row = run.predictions.iloc[-1]
    assert explanation.stories[0].about["probability"] == pytest.approx(row[f"p_{row['predicted']}"], abs=1e-4)

    del manifest["scored_learnt_from"]  # A run that kept only its final model.
    (run.folder / "run.json").write_text(json.dumps(manifest))
    assert graphssl.explain(run, suspects=False, quiet=True).importance.empty


@pytest.mark.parametrize("model", [model for model in MODELS if model != "auto"])
def test_every_model_is_explained_from_its_own_answers(model):
    nodes, edges = tables(toy_source())
    nodes = nodes.drop(columns=nodes.columns[5:-2])
    run = graphssl.fit(short(model), as_files(nodes, edges), quiet=True)
    explanation, held_out = graphssl.explain(run, suspects=False), run.predictions.query("split in ('val', 'test')")
    assert explanation.score == pytest.approx((held_out["label"] == held_out["predicted"]).mean())
    if run.family == "graph":
        assert explanation.importance.set_index("input")["loss"]["all edges"] > 0.1


def test_a_timed_graph_is_explained_at_a_nodes_latest_date():
    random = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": np.tile(np.arange(80), 5), "day": np.repeat(np.arange(1, 6) * 10, 80)})
    nodes["noise"], nodes["label"] = random.normal(size=400), np.tile(random.choice(["a", "b"], 80), 5)
    edges = pd.DataFrame(random.integers([80, 80, 50, 9], size=(400, 4)), columns=["source", "target", "day", "sum"])
    data = as_files(nodes, edges) | {"time": "day", "horizon": 10}
    explanation = explained(TREES, data, node=7, suspects=True)
    assert explanation.importance["input"][0] == "own earlier labels"
    assert explanation.reasons.loc[0, ["time", "input"]].astype(str).tolist() == ["50", "own earlier labels"]
    assert explanation.suspects.empty and "look wrong" not in (explanation.folder / "explanation.html").read_text()


def test_the_folder_stands_in_for_files_that_have_changed():
    nodes, edges = planted("income")
    run = graphssl.fit(TREES, as_files(nodes, edges), quiet=True)
    before = graphssl.explain(run, suspects=False, quiet=True).importance
    as_files(nodes.assign(income=0.5), edges)
    pd.testing.assert_frame_equal(graphssl.explain(run, suspects=False, quiet=True).importance, before)
    with pytest.raises(GraphSSLError, match="differs from the run's"):
        graphssl.explain(run, {"nodes": "nodes.csv"})
    with pytest.raises(GraphSSLError, match="came from Python objects"):
        graphssl.explain(graphssl.fit(short("trees"), nodes, quiet=True))


@pytest.mark.parametrize("release", ["format_1", "format_2"])
def test_a_released_run_is_explained(release):
    shutil.copytree(RELEASED / release, "old")
    data = {"nodes": "old/nodes.csv", "edges": "old/edges.csv"}
    explanation = graphssl.explain("old/gcn", data, suspects=False, quiet=True)
    held_out = graphssl.predict("old/gcn").query("split in ('val', 'test')")
    assert explanation.score == pytest.approx((held_out["label"] == held_out["predicted"]).mean())


def test_the_command_keeps_names_as_text_and_overwrites_only_its_own_files(capsys):
    nodes, edges = planted("income")
    names = {"n599": "<img src=x>", "yes": "=1+1"}
    as_files(nodes.replace(names).rename(columns={"income": "<b>income"}), edges.replace(names))
    graphssl.fit(TREES, {"nodes": "nodes.csv", "edges": "edges.csv"}, out="run", quiet=True)
    command = ["explain", "run", "--node", "<img src=x>", "--suspects", "false"]
    assert main(command) == main(command) == 0
    page = Path("run/explanation/explanation.html").read_text()
    assert "&lt;img src=x&gt;" in page and "&lt;b&gt;income" in page and "<img" not in page and "<b>" not in page
    assert set(pd.read_csv("run/explanation/to_label.csv")["predicted"]) == {"'=1+1", "no"}

    Path("run/explanation/suspects.csv").write_text("my own notes")
    for arguments, message in [(command, "not an earlier explanation"), ([*command, "--node", "nobody"], "no node")]:
        assert main(arguments) == 1 and message in capsys.readouterr().err
    assert Path("run/explanation/suspects.csv").read_text() == "my own notes"
