"""Direction, relations and edge columns: who learns from them, and what a plain module gets."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GCNConv
from torch_geometric.transforms import GDC
from toy import short, tables, toy_source

import graphssl
from graphssl.data.tensors.sparse import SparseMatrix
from graphssl.models.parts import peers

CPU = torch.device("cpu")


def telling(clue, seed=0, nodes=500):
    """Half the edges join one class and half join two, and only the `clue` tells which."""
    random, labels = np.random.default_rng(seed), np.arange(nodes) % 2
    sources, is_alike = random.integers(nodes, size=8 * nodes), random.random(8 * nodes) < 0.5
    targets = 2 * random.integers(nodes // 2, size=8 * nodes) + (labels[sources] ^ ~is_alike)
    edges, options = pd.DataFrame({"source": sources, "target": targets}), {"directed": False}
    if clue == "direction":  # The three classes point at one another in a ring, and each also at itself.
        labels = np.arange(nodes) % 3
        edges["target"] = (
            3 * random.integers(nodes // 3, size=len(edges))
            + (labels[sources] + (random.random(len(edges)) < 2 / 3)) % 3
        )
        options = {}
    elif clue == "relation":
        edges["relation"] = np.where(is_alike, "friend", "foe")
    else:
        edges["amount"] = random.uniform(1, 9, len(edges)) * np.where(is_alike, 1, -1 if clue == "sign" else 10)
        options["edge_features"] = "amount"
    return {"nodes": pd.DataFrame({"id": range(nodes), "label": labels}), "edges": edges, **options}


@pytest.mark.parametrize(
    "model", [short("graph_trees"), short("resgnn", epochs=60), short("auto", effort=0.1)], ids=str
)
@pytest.mark.parametrize("clue", ["direction", "relation", "sign", "size"])
def test_a_clue_that_the_symmetric_graph_lacks_is_learnt(model, clue):
    data = telling(clue)
    flat = data | {"directed": False, "relation": "none", "edge_features": None}
    with_views, without = (graphssl.fit(model, each, quiet=True) for each in (data, flat))
    assert with_views.test_accuracy > 0.8 > 0.65 > without.test_accuracy
    again = graphssl.predict(with_views.folder, {"nodes": data["nodes"][::-1], "edges": data["edges"][::-1]})
    assert (again["predicted"] == data["nodes"]["label"].to_numpy()[::-1]).mean() > 0.8


def test_the_trees_find_the_few_nodes_that_point_at_nearly_the_same_ones():
    """Each family has a random class, and points at its own few of 60 popular nodes, which all classes point at."""
    random, families = np.random.default_rng(0), np.arange(600) // 4
    favourites = np.argsort(random.random((150, 60)))[:, :8]
    edges = pd.DataFrame({"source": np.arange(600).repeat(8), "target": 600 + favourites[families].ravel()})
    labels = pd.Series(random.integers(3, size=150)[families], dtype="Int64").reindex(range(660))
    data = {
        "nodes": pd.DataFrame({"id": range(660), "label": labels}),
        "edges": edges.sample(frac=0.95, random_state=0),
    }
    assert graphssl.fit(short("graph_trees"), data | {"directed": True}, quiet=True).test_accuracy > 0.85


def test_peers_votes_equal_those_of_dense_matrices(monkeypatch):
    monkeypatch.setattr(peers, "PAIRS_AT_ONCE", 50)
    random = np.random.default_rng(0)
    links, ballots, voters = (random.random((40, 40)) < 0.1) * 1.0, random.random((20, 3)), np.arange(0, 40, 2)
    groups = np.where(np.arange(40) % 2, -1, np.arange(40) % 5)
    closest, votes = peers.peer_votes(sp.csr_array(links), links.sum(0), voters, ballots, groups)
    likeness = cosine_similarity(links / np.log(2 + links.sum(0)))[:, voters] * (groups[:, None] != groups[voters])
    np.testing.assert_allclose(closest, likeness.max(1))
    np.testing.assert_allclose(votes["close"], (likeness / closest.clip(1e-30)[:, None]) ** 8 @ ballots)


def test_the_control_shuffles_all_views_together():
    assert graphssl.fit(short("graph_trees"), telling("sign"), shuffle_graph=True, quiet=True).test_accuracy < 0.65


def test_the_papers_models_keep_the_symmetric_graph_and_say_what_they_ignore(capsys):
    data = telling("sign")
    first, second = (
        graphssl.fit(short("gcn"), each) for each in (data | {"directed": True}, data | {"edge_features": None})
    )
    assert first.predictions.equals(second.predictions)
    assert capsys.readouterr().out.count("gcn ignores the edges' columns.") == 1


def test_rare_relations_are_pooled(capsys):
    data = telling("relation")
    data["edges"].loc[:999, "relation"] = [f"r{number}" for number in range(1000)]
    assert graphssl.GraphDataModule(data).shape["views"] == 3
    graphssl.fit(short("graph_trees"), data)
    assert "and 1,000 rarer ones pooled" in capsys.readouterr().out


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), edges=st.integers(2, 80), is_timed=st.booleans())
def test_products_and_gradients_of_every_view_equal_those_of_dense_matrices(seed, edges, is_timed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(12, size=(edges, 2)), columns=["source", "target"])
    table = table.assign(
        relation=["a", "b", *random.choice(["a", "b"], edges - 2)], day=random.integers(30, size=edges)
    )
    nodes = pd.DataFrame({"id": np.arange(60) % 12, "day": np.arange(60) + 30, "label": np.arange(60) % 2})
    options = (
        {"nodes": nodes, "time": "day", "horizon": 0}
        if is_timed
        else {"nodes": nodes[:12].drop(columns="day"), "time": "none"}
    )
    graph = graphssl.GraphDataModule(edges=table, directed=True, **options).on_device(CPU)
    views = {view.name: SparseMatrix.from_scipy(view.matrix, CPU).row_means() for view in graph.views.matrices}
    if not is_timed:
        expected = np.zeros((12, 12))
        expected[tuple(table.query("relation == 'b' and source != target")[["source", "target"]].to_numpy().T)] = 1
        assert np.array_equal(views["b out"].to_dense() > 0, expected)
        assert np.array_equal(views["b in"].to_dense() > 0, expected.T)
    stacked = SparseMatrix.interleaved(list(views.values()))
    for matrix in (*views.values(), stacked, graph.mean_adjacency, graph.normalised_adjacency):
        x = torch.randn(graph.num_nodes, 3, requires_grad=True)
        ours, dense = matrix @ x, matrix.to_dense() @ x
        direction = torch.randn_like(ours)
        torch.testing.assert_close(ours, dense)
        torch.testing.assert_close(*(torch.autograd.grad(each, x, direction) for each in (ours, dense)))


class Spy(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index, edge_weight, edge_attr=None):
        torch.save([x + 0, edge_index, edge_weight, edge_attr], "seen.pt")
        return self.linear(x)


@pytest.mark.parametrize("encodings", [0, 8])
def test_a_pyg_data_reaches_a_plain_module_as_it_was_given(encodings, capsys):
    torch.manual_seed(0)
    x = torch.cat([(torch.rand(60, 40) < 0.1).float(), 100 * torch.randn(60, encodings)], dim=1)
    edges = {
        "edge_index": torch.randint(60, (2, 300)),
        "edge_weight": torch.rand(300) / 50,
        "edge_attr": torch.randn(300, 3),
    }
    data = Data(x=x, y=torch.arange(60) % 3, **edges)
    result = graphssl.fit({"name": Spy, "epochs": 2}, data)
    assert all(map(torch.equal, torch.load("seen.pt"), [x, *edges.values()]))
    assert "Spy ignores the edges' weights and columns" in capsys.readouterr().out
    assert result.predictions["node"].tolist() == list(range(60))
    assert graphssl.GraphDataModule(data).graph.columns.num_counts == 40
    data.edge_index = data.edge_index.flip(1)
    assert graphssl.fit({"name": Spy, "epochs": 2}, data, quiet=True).identity != result.identity


class SpyOnWeights(Spy):
    def forward(self, x, edge_index, edge_weight=None):
        return super().forward(x, edge_index, edge_weight)


def test_weights_that_gdc_leaves_in_edge_attr_reach_a_module_that_takes_edge_weight():
    torch.manual_seed(0)
    data = GDC()(Data(x=torch.rand(60, 4), y=torch.arange(60) % 3, edge_index=torch.randint(60, (2, 300))))
    graphssl.fit({"name": SpyOnWeights, "epochs": 2}, data, quiet=True)
    assert torch.equal(torch.load("seen.pt")[2], data.edge_attr)


class ByAttribute(torch.nn.Module):
    def __init__(self, in_channels, out_channels, cached=False):
        super().__init__()
        self.conv = GCNConv(in_channels, out_channels, cached=cached)

    def forward(self, x, edge_index, edge_attr=None):
        return self.conv(x, edge_index, edge_attr)


class Inductive(ByAttribute):
    inductive = True


class Lazy(ByAttribute):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        self.conv = GATConv(in_channels, out_channels, edge_dim=-1)


def test_weights_reach_a_module_that_takes_only_edge_attr(capsys):
    nodes, edges = tables(toy_source())
    weighted, plain = (
        graphssl.fit({"name": ByAttribute, "epochs": 5}, (nodes, each)) for each in (edges, edges.iloc[:, :2])
    )
    assert not weighted.predictions.equals(plain.predictions)
    assert "ignores" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("model", "message"),
    [({"name": Inductive, "cached": True}, "cached=True"), ({"name": Lazy}, "lin_edge.* was never used")],
)
def test_a_layer_that_cannot_work_is_named(model, message):
    nodes, edges = tables(toy_source())
    with pytest.raises(graphssl.GraphSSLError, match=message):
        graphssl.fit(model | {"epochs": 2}, (nodes, edges.iloc[:, :2]), quiet=True)


def test_a_model_of_the_graph_is_refused_where_there_is_no_edge():
    nodes, edges = tables(toy_source())
    with pytest.raises(graphssl.GraphSSLError, match="the data has no edges"):
        graphssl.fit("label_propagation", (nodes, edges[:0]))


@pytest.mark.parametrize("useless", [{}, {"country": "UK"}])
def test_kinds_of_node_without_features_make_a_featureless_graph(useless):
    random = np.random.default_rng(0)
    taste, viewer = random.integers(2, size=200), np.arange(200).repeat(3)
    users = pd.DataFrame({"user_id": range(200), "label": taste})
    films = pd.DataFrame({"film_id": range(30), **useless})
    views = pd.DataFrame({"user_id": viewer, "film_id": random.integers(15, size=600) + 15 * taste[viewer]})
    run = graphssl.fit("gcn", {"nodes": [users, films], "edges": views}, quiet=True)
    assert run.test_score > 0.95 and not run.has_features
