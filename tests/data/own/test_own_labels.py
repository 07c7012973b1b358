"""Reading numbers and lists of labels, and telling which of the three tasks a column sets."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from graphssl import GraphDataModule
from graphssl.utils.errors import GraphSSLError

AMOUNTS = [f"{value:.2f}" for value in np.linspace(-3.3, 8.1, 30)]


def read(labels, **options):
    """The labels, six times over so that they can be split."""
    nodes = pd.DataFrame({"label": list(labels) * 6}).assign(
        id=lambda table: table.index, x=np.sin(range(6 * len(labels)))
    )
    return GraphDataModule(nodes, **options).graph.source


@pytest.mark.parametrize(
    "cells",
    [
        ["a;b", "b", "[]", ""],
        ["a | b", "B", "[]", ""],
        ["['a', 'b']", "['b']", "[]", ""],
        ["['a' 'b']", "['b']", "[]", ""],
        ['c("a", "b")', "b", "c()", ""],
        [["a", "b"], ["b"], [], None],
        [{"a", "b"}, {"b"}, set(), None],
        [("a", "b"), ("b",), (), None],
        [[3, 7], [7], [], None],
        [[1, 1], [0, 1], [0, 0], None],
        ["[1, 1]", "[0, 1]", "[0, 0]", ""],
    ],
)
def test_every_spelling_of_a_list(cells):
    source = read(cells)
    assert source.task == "multilabel"
    assert source.labels[:4].tolist() == [[1, 1], [0, 1], [0, 0], [-1, -1]]


def test_numbers_keep_their_values_and_markers_are_unlabelled():
    source = read([*AMOUNTS, "", "n/a", "?"], unlabelled="?")
    assert source.task == "regression"
    np.testing.assert_array_equal(source.labels[:33], [*map(float, AMOUNTS), np.nan, np.nan, np.nan])
    assert read([f"${value}.50" for value in range(30)]).labels[2] == 2.5


def test_arrays_hold_negative_numbers_and_matrices():
    x, numbers = torch.randn(60, 2), torch.linspace(-2, 2, 60)
    np.testing.assert_array_equal(GraphDataModule(Data(x=x, y=numbers[:, None])).graph.source.labels, numbers)
    matrix = torch.tensor([[1, 1, 0], [0, 0, 0], [0, 0, 1], [-1, -1, -1]]).repeat(15, 1)
    np.testing.assert_array_equal(GraphDataModule(Data(x=x, y=matrix)).graph.source.labels, matrix)
    named = GraphDataModule(Data(x=x, y=matrix, class_names=["a", "b", "c"])).graph.source
    assert named.class_names == ["a", "b", "c"] and (named.labels == matrix.numpy()).all()


@pytest.mark.parametrize(
    ("cells", "task"),
    [(["0.5", "2", "7.25"], "regression"), (range(18, 60), "regression"), (["a, b", "b", "c"], "multilabel")],
)
def test_a_doubt_names_the_flag_that_settles_it(cells, task):
    with pytest.raises(GraphSSLError, match=f"task.*{task}"):
        read(cells)
    assert read(cells, task=task).task == task
    assert len(read(cells, task="classification").class_names) == len(cells)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([*AMOUNTS, "tall"], {}, "'tall' in column 'label'.*unlabelled"),
        ([*AMOUNTS, "-999"], {}, "-999 in column 'label' stands apart"),
        ([*AMOUNTS, "inf"], {}, "infinite"),
        (["3", "3"], {"task": "regression"}, "no two different labels"),
        ([[0.5, 1.5], [2.5, 1.0]], {"task": "regression"}, "several numbers per node"),
        ([[0.5, 1.5], [2.5, 1.0]], {"task": "multilabel"}, "as 0 or 1"),
        ([[1, 1], [0, np.nan]], {}, "only some labels"),
        (["a;b", "b", "none"], {}, r"Write \[\] where none applies"),
        (AMOUNTS, {"metric": "accuracy"}, "r2, mae, rmse"),
        (["a", "b"], {"metric": "r2"}, "has classes"),
        (AMOUNTS, {"labels_per_class": 3}, "needs classes"),
        (AMOUNTS, {"task": "regression", "labels_are_classes": True}, "contradicts"),
    ],
)
def test_bad_labels_and_settings_get_a_message(cells, options, message):
    with pytest.raises(GraphSSLError, match=message):
        read(cells, **options)


def test_a_column_that_is_the_number_in_other_units_is_left_out():
    price = np.random.default_rng(0).lognormal(size=80)
    nodes = pd.DataFrame({"id": range(80), "label": price, "log_price": np.log(price), "guess": price.round()})
    assert list(GraphDataModule(nodes).graph.encoder.left_out) == ["log_price"]
