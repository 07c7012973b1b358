"""Columns of every kind reach the models, and come back in the caller's types."""

import numpy as np
import pandas as pd
import pytest
import torch
from toy import NETWORKS, short

import graphssl
from graphssl.data.tensors.features import MixedMatrix

GENRES = np.array(["Action", "Comedy", "Film Noir", "Drama", "War", "Sci-Fi", "Musical", "Crime"])


def table(labels, **columns):
    return pd.DataFrame({"id": range(len(labels)), "label": labels, **columns})


@pytest.mark.parametrize("spelt", ["|".join, ", ".join, ";".join, list], ids=["bar", "comma", "semicolon", "list"])
def test_a_list_is_read_as_tags(spelt, capsys):
    chosen = np.random.default_rng(0).random((300, 8)) < 0.4
    films = table(chosen[:, 2].astype(int), genres=[spelt(GENRES[row].tolist()) for row in chosen])
    result = graphssl.fit("features", films)
    assert "Lists of tags: genres (8 tags)" in capsys.readouterr().out
    assert result.test_accuracy == 1
    new = table([None, None], genres=[spelt(["War", "film noir", "Unheard"]), spelt(["War"])])
    assert graphssl.predict(result.folder, new)["predicted"].tolist() == [1, 0]


def test_phrases_are_text_without_a_flag_and_their_letters_match_unseen_words(capsys):
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    stems = ["".join(random.choice(list("bcdfgaeiou"), 6)) for _ in labels]
    names = [f"the {stem}{['ology', 'burger'][label]} club" for stem, label in zip(stems, labels, strict=True)]
    towns = random.choice(["New York", "San Jose", "St Albans"], 200)
    assert graphssl.fit("features", table(labels, name=names, town=towns, code=stems)).test_accuracy == 1
    shown = capsys.readouterr().out
    assert (
        "Text, TF-IDF: name" in shown
        and "Categories, one-hot: town" in shown
        and "such a column as text): code" in shown
    )


@pytest.mark.parametrize("model", ["trees", "mlp", "features"])
def test_small_amounts_stay_apart_beside_huge_ones(model):
    random = np.random.default_rng(0)
    amounts = np.where(random.random(900) < 0.1, 1e14 * random.random(900), random.lognormal(1, 0.5, 900))
    assert graphssl.fit(model, table((amounts > 3).astype(int), amount=amounts), quiet=True).test_accuracy > 0.95


def test_trees_get_missing_values_as_missing_and_name_their_columns():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=400)
    columns = {
        "age, in years": np.where(labels, np.nan, random.integers(39, 42, 400)),
        "town": random.choice(["Ely", "Rye"], 400),
    }
    # Only one class fills the column in, so by default it is left out as a copy of the label.
    result = graphssl.fit("trees", {"nodes": table(labels, **columns), "keep": ["age, in years"]}, quiet=True)
    assert result.test_accuracy == 1
    assert "feature_names=age_in_years town_Ely town_Rye\n" in (result.folder / "best" / "trees.txt").read_text()


@pytest.mark.parametrize("model", [*NETWORKS, "joint_trees", "torch_geometric.nn.GraphSAGE"])
def test_an_embedding_stays_dense_beside_a_category(model):
    random, labels = np.random.default_rng(0), np.arange(150) % 3
    vectors = pd.DataFrame(random.normal(size=(150, 120)) + np.tile(np.eye(3), 40)[labels]).add_prefix("e")
    nodes = table(labels, town=random.choice(["Ely", "Rye"], 150), **vectors)
    edges = pd.DataFrame(
        {"source": np.arange(450) % 150, "target": 3 * random.integers(50, size=450) + np.arange(450) % 3}
    )
    data = graphssl.GraphDataModule((nodes, edges))
    assert isinstance(data.on_device(torch.device("cpu")).features("length"), MixedMatrix)
    assert not data.shape["sparse_features"]
    stock = {"hidden_channels": 8, "num_layers": 1} if "." in model else {}
    assert graphssl.fit(short(model, **stock), (nodes, edges), quiet=True).test_accuracy > 0.7


@pytest.mark.parametrize("classes", [[3, 10], [False, True], [0.5, 1.5], ["1", "02"]])
def test_ids_and_labels_come_back_in_their_own_types(classes):
    labels = np.array(classes, object)[np.arange(40) % 2]
    nodes = pd.DataFrame(
        {"id": 7 * np.arange(40), "label": [None, *labels[1:]], "x": np.arange(40) % 2 + np.linspace(0, 0.1, 40)}
    )
    result = graphssl.fit("features", nodes, quiet=True)
    for predictions in (result.predictions, graphssl.predict(result.folder, nodes)):
        joined = nodes.merge(predictions, left_on="id", right_on="node")
        assert joined["predicted"].tolist() == labels.tolist()
        assert type(joined["predicted"].tolist()[0]) is type(classes[0])


def test_two_kinds_of_node_keep_their_ids_apart_from_fit_to_predict():
    random = np.random.default_rng(0)
    users = pd.DataFrame({"user_id": range(200), "label": np.arange(200) % 2, "age": random.normal(size=200)})
    films = pd.DataFrame({"film_id": range(40), "genre": np.array(["war", "love"])[np.arange(40) % 2]})
    views = pd.DataFrame(
        {"user_id": np.arange(800) % 200, "film_id": 2 * random.integers(20, size=800) + np.arange(800) % 2}
    )
    result = graphssl.fit(short("joint_trees"), {"nodes": [users, films], "edges": views}, quiet=True)
    assert result.test_accuracy == 1
    assert result.predictions.groupby("kind")["node"].max().to_dict() == {"film": 39, "user": 199}
    new = {
        "nodes": pd.DataFrame({"user_id": [900, 901], "age": 0.0}),
        "edges": pd.DataFrame({"user_id": [900, 901] * 2, "film_id": [3, 4, 5, 6]}),
    }
    assert graphssl.predict(result.folder, new)[["node", "kind", "predicted"]].to_numpy().tolist() == [
        [900, "user", 1],
        [901, "user", 0],
    ]
