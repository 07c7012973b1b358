"""Reading numbers and lists of labels, and telling which of the three tasks a column sets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from graphssl import GraphDataModule
from graphssl.data.file_options import FileOptions
from graphssl.data.own import read_new, read_own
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
        ['{a,"b c"}', '{"b c"}', "{}", ""],
        ["[men's, women's]", "[women's]", "[]", ""],
        ["['a, z', \"b's\"]", '["b\'s"]', "[]", ""],
        ["[np.str_('a'), np.str_('b')]", "[np.str_('b')]", "[]", ""],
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


@pytest.mark.parametrize("mark", [" ", "#", "/", " + ", "::"])
def test_other_marks_divide_lists_once_the_task_is_named(read_tables, stored_encoder, mark):
    cells = [cell.replace(";", mark) for cell in ["oak", "ash", "elm", "oak;ash", "ash;elm;oak"]]
    nodes = pd.DataFrame({"id": range(5), "label": cells}).to_csv(index=False)
    with pytest.raises(GraphSSLError, match="may be a list"):
        read_tables(nodes)
    source = read_tables(nodes, task="multilabel")
    assert (source.class_names, source.labels.sum(axis=1).tolist()) == (["ash", "elm", "oak"], [1, 1, 1, 2, 3])
    encoder = replace(stored_encoder(source), target=source.target.stored)
    new = read_new(FileOptions(pd.DataFrame({"id": [9], "label": [cells[3]]})), encoder, source.class_names)[0]
    assert new.labels.tolist() == [[1, 0, 1]]


def test_many_whole_numbers_are_classes_only_if_their_type_says_so():
    numbers = torch.arange(40).repeat(6)
    assert len(GraphDataModule(Data(y=numbers)).graph.source.class_names) == 40
    assert len(read_own(FileOptions(pd.DataFrame({"label": pd.Categorical(numbers.numpy())}))).class_names) == 40
    for data in (Data(y=numbers.float()), pd.DataFrame({"label": numbers.numpy()})):
        with pytest.raises(GraphSSLError, match="may be an amount"):
            GraphDataModule(data)


def test_a_column_that_only_some_of_one_class_fill_in_is_asked_about():
    random = np.random.default_rng(0)
    labels = random.choice(["kept", "moved", "left"], 300)
    nodes = pd.DataFrame({"label": labels, "age": np.where(random.random(300) < 0.3, random.random(300), np.nan)})
    assert "age" in GraphDataModule(nodes).graph.encoder.numeric_columns
    nodes["exit fee"] = np.where((labels == "left") & (random.random(300) < 0.5), random.random(300), np.nan)
    with pytest.raises(GraphSSLError, match="'exit fee' is filled in almost only where the class is 'left'"):
        GraphDataModule(nodes)
    assert "exit fee" in GraphDataModule(nodes, keep="exit fee").graph.encoder.numeric_columns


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
        (["oak ash", "elm fir"], {"task": "multilabel"}, "no node has two labels"),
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
