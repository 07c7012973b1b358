import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from toy import short, short_flags, tables, toy_source

import graphssl
from graphssl.cli import main
from graphssl.models import MODELS, model_class


def needing(what):
    return pytest.mark.parametrize(
        "model", [name for name in MODELS if model_class(name).new_nodes_need == what and name != "auto"]
    )


def trained(model):
    """A run on counts, a number and a category, in a folder that has since moved."""
    nodes, edges = tables(toy_source())
    nodes = nodes.assign(age=np.arange(120) % 7 + 20.5, town=["York", "Bath"] * 60)
    graphssl.fit(short(model), (nodes, edges), out="run", quiet=True)
    shutil.move("run", "moved")
    return nodes.drop(columns=["label", "split"]), edges, pd.read_csv("moved/predictions.csv")


def assert_same(predicted, expected):
    assert predicted["predicted"].tolist() == expected["predicted"].tolist()
    assert np.allclose(predicted.filter(like="p_"), expected.filter(like="p_"), atol=1e-5)


@needing("features")
def test_new_rows_need_only_their_features_in_any_order(model):
    nodes, _, expected = trained(model)
    nodes.iloc[[7, 2], ::-1].assign(id=["007", "NA"]).to_csv("new.csv", index=False)
    assert main(["predict", "moved", "--data.nodes", "new.csv", "--out", "out.csv"]) == 0
    predicted = pd.read_csv("out.csv", dtype={"node": str}, keep_default_na=False)
    assert predicted["node"].tolist() == ["007", "NA"]
    assert_same(predicted, expected.iloc[[7, 2]])


@needing("graph")
def test_a_grown_graph_is_classified_through_its_edges(model):
    nodes, edges, expected = trained(model)
    assert_same(graphssl.predict("moved", (nodes[::-1], edges)), expected[::-1])
    blank = nodes.iloc[[0, 0]].assign(id=["x", "y"], **dict.fromkeys(nodes.filter(regex=r"^w\d"), 0))
    first = 40 if model == "joint_mlp" else 1  # It hears only from training nodes, which start at 40.
    ties = pd.DataFrame({"source": [*"xxxyyy"], "target": [f"n{first + step:03}" for step in (0, 3, 6, 1, 4, 7)]})
    grown = pd.concat([nodes, blank], ignore_index=True), pd.concat([edges, ties.assign(weight=9)], ignore_index=True)
    assert graphssl.predict("moved", grown)["predicted"].tail(2).tolist() == ["bee", "cat"]
    with pytest.raises(graphssl.GraphSSLError, match=r'data\["edges"\]'):
        graphssl.predict("moved", blank)


@needing(None)
def test_transductive_models_serve_known_nodes_and_refuse_others(model):
    _, _, expected = trained(model)
    assert_same(graphssl.predict("moved", pd.DataFrame({"id": ["n119", "n003"]})), expected.iloc[[119, 3]])
    with pytest.raises(graphssl.GraphSSLError, match=r"'Zoë' is not one of them.*planetoid_i.*gcn"):
        graphssl.predict("moved", pd.DataFrame({"id": ["n003", "Zoë"]}))


def test_embeddings_are_exported_by_name_and_nothing_is_overwritten(capsys):
    trained("planetoid_t")
    command = ["predict", "moved", "--embeddings", "vectors.csv"]
    assert main(command) == 0
    vectors = pd.read_csv("vectors.csv", index_col="node")
    learnt = torch.load("moved/best.ckpt", weights_only=True)["state_dict"]["embeddings"][5]
    assert np.allclose(vectors.loc["n005"], learnt / learnt.norm(), atol=1e-6)
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_predict_says_what_it_filled_in_and_spares_its_inputs(capsys):
    nodes, _, _ = trained("features")
    nodes.head(1).assign(town="Hull").to_csv("new.csv", index=False)
    command = ["predict", "moved", "--data.nodes=new.csv", "--overwrite", "--out"]
    assert main([*command, "out.csv"]) == 0
    assert "read as blank in 'town': Hull" in capsys.readouterr().out
    assert main([*command, "new.csv"]) == main([*command, "moved/predictions.csv"]) == 1


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_checkpoint_that_holds_code_is_refused():
    nodes, _, _ = trained("features")
    torch.save({"state_dict": Payload()}, "moved/best.ckpt")
    manifest = json.loads(Path("moved/run.json").read_text())
    Path("moved/run.json").write_text(json.dumps(manifest | {"checksums": {}}))
    with pytest.raises(graphssl.GraphSSLError, match="missing or damaged"):
        graphssl.predict("moved", nodes)
    assert not Path("ran").exists()


def test_names_stay_text_from_the_table_to_the_figures():
    nodes, edges = tables(toy_source())
    odd = {"n000": "=1+1", "n001": "-1", "n002": "@amy", "n003": "$x_{", "ant": "=SUM(A1)", "bee": r"$\bee"}
    nodes.replace(odd).to_csv("nodes.csv", index=False)
    edges.replace(odd).to_csv("edges.csv", index=False)
    assert main(["fit", *short_flags("gcn"), "--data.nodes=nodes.csv", "--data.edges=edges.csv", "--out=run"]) == 0
    saved = pd.read_csv("run/predictions.csv", dtype=str)
    assert saved["node"].head(4).tolist() == ["'=1+1", "-1", "@amy", "$x_{"]
    assert saved["label"][0] == "'=SUM(A1)"
    assert graphssl.predict("run").loc[0, ["node", "label"]].tolist() == ["=1+1", "=SUM(A1)"]
    assert main(["plot", "run"]) == 0
    assert len(list(Path("run/figures").glob("*.png"))) == 4


def test_a_transductive_run_says_that_it_ignores_new_edges(capsys):
    nodes, edges, _ = trained("deepwalk")
    nodes.to_csv("nodes.csv", index=False)
    edges[:5].to_csv("edges.csv", index=False)
    assert main(["predict", "moved", "--data.nodes=nodes.csv", "--data.edges=edges.csv", "--out=out.csv"]) == 0
    assert "these are its stored predictions" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("model", "file"), [("gcn", "best.ckpt"), ("gcn", "run.json"), ("joint_trees", "best/trees.txt")]
)
def test_files_that_are_damaged_or_of_another_run_are_refused(model, file):
    nodes, edges, _ = trained(model)
    other = graphssl.fit(short(model), (nodes.assign(label=np.arange(120) % 3), edges), seed=1, quiet=True).folder
    original = Path("moved", file).read_bytes()
    for content in (Path(other, file).read_bytes(), original[:-40] + bytes(40)):
        Path("moved", file).write_bytes(content)
        with pytest.raises(graphssl.GraphSSLError, match="damaged"):
            graphssl.predict("moved", (nodes, edges))


def test_training_labels_are_not_lent_to_another_graph_with_the_same_ids():
    nodes, edges, _ = trained("joint_trees")
    rewired = edges.assign(target=np.random.default_rng(0).permutation(edges["target"]))
    with pytest.raises(graphssl.GraphSSLError, match="not the graph that holds them"):
        graphssl.predict("moved", (nodes, rewired))


def test_one_file_under_two_names_is_refused(capsys):
    trained("features")
    assert main(["predict", "moved", "--out=a.csv", "--embeddings=moved/../a.csv"]) == 1
    assert not Path("a.csv").exists()


def test_one_long_id_does_not_swell_the_folder():
    source = toy_source()
    names = ["x" * 20_000, *source.node_names[1:]]
    result = graphssl.fit(short("features"), replace(source, node_names=np.array(names, object)), quiet=True)
    assert result.predictions["node"].tolist() == names
    assert (result.folder / "nodes.npz").stat().st_size < 100_000


def test_a_result_has_its_predictions_after_its_folder_has_moved():
    result = graphssl.fit(short("features"), toy_source(), quiet=True)
    stored = graphssl.predict(result)
    shutil.move(result.folder, "moved")
    assert result.predictions.equals(stored)


def test_the_columns_do_not_depend_on_which_nodes_are_asked_about():
    stored = Path(__file__).parents[1] / "runs/released/format_2"
    nodes, edges = (pd.read_csv(stored / f"{name}.csv") for name in ("nodes", "edges"))
    whole, *others = (graphssl.predict(stored / "auto", data) for data in ((nodes, edges), (nodes, edges[1:]), nodes))
    assert [list(table) for table in others] == [list(whole)] * 2
    trained("deepwalk")
    tied = graphssl.predict("moved", pd.DataFrame({"id": ["n003"]}))
    assert list(tied) == ["node", "predicted", "p_ant", "p_bee", "p_cat"]


def stars(labels):
    """Node i has the label, and node i + 30 has no other neighbour."""
    nodes = pd.DataFrame({"id": range(60), "label": [*labels, *[None] * 30]})
    return nodes, pd.DataFrame({"source": range(30), "target": range(30, 60)})


@pytest.mark.parametrize("pair", [("ant", "bee"), ("ant", "ant;bee"), (-4.5, 7.25)])
def test_a_corrected_label_is_an_input_in_place_of_the_old_one(pair, caplog):
    labels = [pair[0], pair[1]] * 14 + [pair[0], "bee" if pair[0] == "ant" else pair[1]]
    nodes, edges = stars(labels)
    options = {"split_column": "part", "task": "regression" if pair[0] == -4.5 else None}
    data = {"nodes": nodes.assign(part=["train"] * 30 + [""] * 30), "edges": edges} | options
    folder = graphssl.fit(short("label_propagation"), data, quiet=True).folder
    before = graphssl.predict(folder, (nodes, edges))["predicted"]
    assert "did not have" not in caplog.text
    after = graphssl.predict(folder, stars([pair[1], *labels[1:]]))["predicted"]
    assert before[30] != before[31] == after[30] and after[31:].equals(before[31:])
    assert "Used as inputs for the other rows: 1 label" in caplog.text


def test_a_label_corrected_in_an_array_is_an_input_too(caplog):
    y, edges = torch.tensor([0, 1] * 15 + [-1] * 30), torch.arange(60).view(2, 30)
    folder = graphssl.fit(short("label_propagation"), Data(y=y, edge_index=edges), quiet=True).folder
    flipped = Data(y=torch.where(y < 0, y, 1 - y), edge_index=edges)
    assert graphssl.predict(folder, flipped)["predicted"][30:].tolist() == [1, 0] * 15
    assert len(graphssl.predict(folder, Data(y=y, edge_index=edges, num_nodes=61))) == 61
    assert "Labels not used, as 'y' has 60 of them for 61 nodes" in caplog.text


def test_labels_that_are_not_used_are_named(caplog):
    nodes, edges = stars(["ant", "bee", "later"] * 10)
    data = {"nodes": nodes.assign(x=np.sin(np.arange(60))), "edges": edges, "unlabelled": "later"}
    folder = graphssl.fit(short("gcn"), data, quiet=True).folder
    nodes = data["nodes"].copy()
    nodes.loc[[0, 1, 40, 41], "label"] = "bee", "Zebra", "ANT", "NA"
    assert graphssl.predict(folder, (nodes, edges)).equals(graphssl.predict(folder, (data["nodes"], edges)))
    assert "Labels not used, as the run did not learn them: 'Zebra'\n" in caplog.text
    assert "Not used, as these predictions take no labels as inputs: 2 labels" in caplog.text
