"""Classes that no training or validation node has."""

import numpy as np
import pandas as pd
import pytest
from toy import short, tables, toy_source

import graphssl


def test_a_class_that_is_in_no_part_of_the_split_means_unknown():
    nodes, edges = tables(toy_source())
    nodes.loc[nodes.index[nodes.split == "test"][:9], ["label", "split"]] = "2", ""
    read, kept = (graphssl.GraphDataModule((nodes, edges), labels_are_classes=on).graph.source for on in (False, True))
    assert ["2", *read.class_names] == kept.class_names
    assert np.array_equal(read.labels, np.maximum(kept.labels - 1, -1))
    assert "Taken as unlabelled, being in no part of the split: '2'" in "".join(read.notes)


@pytest.mark.parametrize(
    "model", [short("gcn"), short("planetoid_i"), short("joint_trees"), short("auto", refit=True)], ids=str
)
def test_a_class_that_only_test_nodes_have_changes_no_prediction(model):
    nodes, edges = tables(toy_source())
    changed, strangers = nodes.copy(), nodes.index[nodes.split == "test"][:3]
    changed.loc[strangers, "label"] = "a first class"
    runs = [graphssl.fit(model, (table, edges), quiet=True) for table in (nodes, changed)]
    usual, widened = (graphssl.predict(run.folder)[nodes.split == "test"] for run in runs)
    columns = usual.columns.drop("label", errors="ignore")
    assert usual[columns].equals(widened[columns])
    assert (widened["p_a first class"] == 0).all()
    assert runs[1].test_accuracy == pytest.approx(np.mean(widened.predicted == changed.label[widened.index]), abs=1e-6)

    grown = changed.assign(w0=1 - changed.w0.clip(upper=1))
    anew = graphssl.predict(runs[1].folder, (grown, edges))
    assert np.mean(anew.predicted[widened.index] == widened.predicted) > 0.8


def test_a_class_that_only_test_nodes_have_changes_no_metric():
    rows = np.arange(200)
    nodes = pd.DataFrame({"id": rows, "label": np.where(rows % 7, "usual", "rare"), "x": np.sin(rows) + (rows % 7 > 0)})
    nodes["split"] = np.array(["train", "train", "train", "val", "test"])[rows % 5]
    changed = nodes.assign(label=nodes.label.mask(rows == 4, "odd"))
    usual, widened = (graphssl.fit(short("features"), table, quiet=True) for table in (nodes, changed))
    assert (usual.metric, widened.metric, widened.val_score) == ("roc_auc", "roc_auc", usual.val_score)
