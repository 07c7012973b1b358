"""The built-in data sets and their splits."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.io import read_planetoid_data
from torch_geometric.utils import to_scipy_sparse_matrix
from toy import tables, toy_source

from graphssl import GraphDataModule, GraphSSLError
from graphssl.data.datasets import love_island
from graphssl.data.options import DataOptions
from graphssl.data.splits import random_split
from graphssl.targets import UNLABELLED


@pytest.mark.parametrize(("series", "nodes", "edges"), [(5, 30, 29), (8, 28, 31), (9, 25, 27), (10, 26, 29)])
def test_love_island_series(series, nodes, edges):
    source = GraphDataModule("love_island", series=series).graph.source
    assert (len(source.node_names), source.adjacency.nnz // 2, source.labels.sum()) == (nodes, edges, 8)


def test_unmeasured_mentions_get_the_median():
    source = love_island.read_love_island()
    mentions = dict(zip(source.node_names.tolist(), source.attributes.frame["mentions"], strict=True))
    assert (mentions["Davide"], mentions["Adam"]) == (68094, 26607)


@pytest.mark.parametrize("week", [1, 2, 3])
def test_a_forecast_reads_nothing_from_after_its_week(week, monkeypatch):
    before, read_table = love_island.read_love_island_after(9, week), love_island.read_table

    def another_future(name, series):
        table = read_table(name, series)
        if name == "islanders":
            stayed = table["day_left"] > 7 * week
            table = table.assign(mentions=1, winner=0, day_left=table["day_left"].mask(stayed, 99))
            return table[table["day_entered"] <= 7 * week]
        return table[table["day"] <= 7 * week] if name == "couples" else table[table["week"] <= week]

    monkeypatch.setattr(love_island, "read_table", another_future)
    assert love_island.read_love_island_after(9, week).fingerprint == before.fingerprint
    assert "Sanam" not in before.node_names  # She won, but arrived on day 29.


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(UNLABELLED, 2), min_size=1, max_size=60), st.integers(0, 9))
def test_a_random_split_divides_exactly_the_labelled_nodes(labels, seed):
    labels = np.array(labels)
    split = random_split(replace(toy_source(), labels=labels), seed)
    assert sorted(np.concatenate(split)) == np.flatnonzero(labels != UNLABELLED).tolist()
    for label in range(3):
        size = (labels == label).sum()
        train, val, test = ((labels[part] == label).sum() for part in split)
        assert (train > 0, test > 0, val > 0) == (size >= 1, size >= 2, size >= 3)
        assert max(abs(val - size / 5), abs(test - size / 5)) < 1


def test_a_copy_of_the_label_is_no_feature_unless_asked_for():
    nodes, edges = tables(toy_source())
    nodes["Code"] = nodes["label"].map({"ant": 7, "bee": 8, "cat": 9})
    guarded = GraphDataModule((nodes, edges)).graph
    assert guarded.columns.width == 30
    assert "Left out, a copy of the label (--data.keep keeps it): Code" in guarded.notes
    assert GraphDataModule((nodes, edges), categorical="code").graph.columns.width == 33


def test_amounts_are_standardised_even_among_flags_or_stored_sparsely():
    nodes, edges = tables(toy_source())
    nodes = nodes.assign(
        spend=np.arange(120) % 3 // 2 * np.arange(120) * 40.5, answer=["yes", "no", "maybe", "no"] * 30
    )
    encoder = GraphDataModule((nodes, edges)).graph.encoder
    assert (encoder.roles[0].names, len(encoder.roles[1].names)) == (["spend"], 30)
    assert encoder.categories == {"answer": ["maybe", "no", "yes"]}
    amounts = np.column_stack([np.arange(120) + 20, np.arange(120) * 500]).astype(np.float32)
    dense, sparse = (
        GraphDataModule(replace(toy_source(), attributes=form(amounts))) for form in (np.array, sp.csr_array)
    )
    assert np.array_equal(dense.graph.columns.scaled_numbers, sparse.graph.columns.scaled_numbers)


@pytest.mark.parametrize(
    ("option", "hint"), [({"split": "Random"}, "or 'random'"), ({"split_sed": 1}, "mean split_seed")]
)
def test_the_datamodule_checks_its_options(option, hint):
    with pytest.raises(GraphSSLError, match=hint):
        GraphDataModule("love_island", **option)


@pytest.mark.parametrize(("split", "available"), [(None, 7), ("random", 23)])
def test_labels_per_class_changes_only_the_training_nodes(split, available):
    few, more = (GraphDataModule(toy_source(), split=split, labels_per_class=count).graph.split for count in (2, 5))
    assert (len(few.train), len(more.train)) == (6, 15)
    assert set(few.train) < set(more.train)
    assert np.array_equal(few.test, more.test)
    with pytest.raises(GraphSSLError, match=f"Class 'ant' has {available} labelled nodes left"):
        GraphDataModule(toy_source(), split=split, labels_per_class=30)


def test_an_own_split_is_thinned_and_the_notes_say_what_became_of_it():
    given = toy_source().splits[0]
    thinned = GraphDataModule(tables(toy_source()), labels_per_class=3).graph
    assert set(thinned.split.train) < set(given.train)
    assert np.array_equal(thinned.split.test, given.test)
    assert thinned.notes[-1] == "Used: the split that came with the data, with 3 of its training nodes per class"
    replaced = GraphDataModule(tables(toy_source()), split_seed=4).graph
    assert replaced.notes[-1] == "Not used: the split that came with the data. A random one (seed 4) replaces it"
    assert DataOptions(graph=toy_source()).with_split_resolved(toy_source()).split == "given"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "edges", "unlabelled"), [("cora", 5278, 0), ("citeseer", 4552, 15), ("pubmed", 44324, 0)]
)
def test_citation_graphs_equal_pygs(real_data, name, edges, unlabelled):
    graph, reference = GraphDataModule(name).graph, read_planetoid_data(str(real_data / name), name)
    labels = graph.source.labels
    assert (graph.source.adjacency.nnz // 2, (labels == UNLABELLED).sum()) == (edges, unlabelled)
    assert (graph.source.adjacency != to_scipy_sparse_matrix(reference.edge_index, num_nodes=len(labels))).nnz == 0
    assert np.array_equal(graph.columns.joined_counts().toarray(), reference.x)
    assert np.array_equal(labels.clip(0), reference.y)
    for part, nodes in graph.split._asdict().items():
        assert np.array_equal(nodes, np.flatnonzero(reference[f"{part}_mask"]))


def test_random_citation_splits_have_the_public_sizes(real_data):
    first, again, other = (GraphDataModule("citeseer", split_seed=seed).graph for seed in (1, 1, 2))
    assert [len(part) for part in first.split] == [120, 500, 1000]
    assert np.bincount(first.source.labels[first.split.train]).tolist() == [20] * 6
    assert first.source.labels[np.concatenate(first.split)].min() == 0
    assert first.fingerprint == again.fingerprint != other.fingerprint


@pytest.mark.parametrize(("rate", "train", "test"), [("0.1", 1054, 848), ("0.01", 161, 987), ("0.001", 105, 969)])
def test_nell(real_data, rate, train, test):
    if not (real_data / "nell").is_dir():
        pytest.skip("GRAPHSSL_DATA holds no nell folder")
    graph = GraphDataModule(f"nell_{rate}").graph
    assert [len(part) for part in graph.split] == [train, 0, test]
    assert (graph.columns.joined_counts().shape, len(graph.source.class_names)) == ((65755, 5414), 105)
    assert np.count_nonzero(np.diff(graph.columns.joined_counts().indptr)) == 9891
    assert (graph.source.adjacency.nnz // 2, graph.source.adjacency.max() > 1) == (125775, True)


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "metric"),
    [
        ("minesweeper", 10_000, 39_402, "roc_auc"),
        ("tolokers", 11_758, 519_000, "roc_auc"),
        ("squirrel_filtered", 2_223, 46_998, "accuracy"),
        ("chameleon_filtered", 890, 8_854, "accuracy"),
        ("actor", 7_600, 26_659, "accuracy"),
    ],
)
def test_heterophilous_graphs_have_their_ten_splits_and_their_metric(real_data, name, nodes, edges, metric):
    data = GraphDataModule(name, split_index=7)
    assert (data.shape["nodes"], data.shape["edges"], data.shape["metric"]) == (nodes, edges, metric)
    masks = np.load(real_data / "heterophilous" / f"{name}.npz")["test_masks"]
    assert len(data.graph.source.splits) == 10
    assert data.graph.split.test.tolist() == np.flatnonzero(masks[7]).tolist()
