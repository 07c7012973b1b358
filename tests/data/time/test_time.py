"""A row of a timed graph sees only its past."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from toy import short

import graphssl
from graphssl.data.loading import encoded
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.time.forecast import Known
from graphssl.models import MODELS, model_class
from graphssl.models.parts.tree_inputs import FeatureColumns, LabelColumns

CPU = torch.device("cpu")


def trades(seed, dates=6, people=40, edges=600):
    """A row is `bad` if its node is one of the crooks, whom the others tend to rate below zero."""
    random = np.random.default_rng(seed)
    is_crook, ends = np.arange(people) % 4 == 0, random.integers(people, size=(edges, 2))
    log = pd.DataFrame(ends, columns=["source", "target"]).assign(
        day=random.integers(10 * dates + 10, size=edges),
        rating=random.normal(1 - 2 * is_crook[ends[:, 1]]).round(1),
        weight=random.integers(1, 9, edges),
        relation=random.choice(["sale", "loan"], edges),
    )
    rows = pd.DataFrame(
        [(node, 10 * date) for date in range(1, dates + 1) for node in range(people)], columns=["id", "day"]
    )
    rows = rows.sample(frac=0.8, random_state=seed, ignore_index=True)
    return rows.assign(label=np.where(is_crook[rows["id"]], "bad", "ok"), size=random.normal(size=len(rows))), log


def timed(rows, log):
    return {"nodes": rows, "edges": log, "time": "day", "edge_features": "rating", "directed": True}


def inputs(graph, rows):
    """The trees' columns, and the outputs of three untrained networks, which depend on all that those read."""
    shape, on_device = graphssl.GraphDataModule(graph).shape, DeviceGraph(graph, CPU)
    trees = model_class("joint_trees")(shape)
    trees.features, trees.reads_weights = FeatureColumns.fitted(on_device, 0), True
    parts = [block.values[rows] for block in trees.blocks(on_device, LabelColumns(on_device))]
    for name in ("resgnn", "gcn", "gat"):
        torch.manual_seed(0)
        parts.append(model_class(name)(shape).classify(on_device)[0].numpy()[rows])
    return np.hstack(parts)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(seed=st.integers(0, 99), dates=st.sampled_from([6, 40]), cut=st.floats(0, 1))
def test_no_edge_or_label_from_a_rows_date_onward_changes_its_inputs(seed, dates, cut):
    (rows, log), (_, other_log) = trades(seed, dates, people=12), trades(seed + 100, dates, people=15)
    day = 10 * (1 + int(cut * (dates - 1)))
    changed_log = pd.concat([log[log["day"] < day], other_log[other_log["day"] >= day]])
    changed_rows = rows.assign(
        label=rows["label"].where(rows["day"] < day, rows["label"].map({"ok": "bad", "bad": "ok"}))
    )
    before, after = (
        graphssl.GraphDataModule(timed(*each)).graph for each in ((rows, log), (changed_rows, changed_log))
    )
    if day <= rows["day"][before.split.train].max():  # The scales and the choice of views are fitted to training rows.
        timeline, known = after.source.timeline, np.r_[after.split.train, after.split.val]
        known = Known(timeline.entities[known], timeline.times[known], after.source.labels[known])
        after = encoded(after.source, after.split, before.encoder, known)
    past, future = np.flatnonzero(rows["day"] <= day), np.flatnonzero(rows["day"] > day + 30)
    np.testing.assert_allclose(inputs(before, past), inputs(after, past), rtol=1e-4, atol=1e-4)
    assert not len(future) or not np.allclose(inputs(before, future), inputs(after, future), equal_nan=True)


def test_the_split_goes_by_date_and_later_blank_rows_are_predicted(capsys):
    rows, log = trades(0)
    rows.loc[rows["day"] == 60, "label"] = None
    result = graphssl.fit(short("joint_trees"), timed(rows, log))
    table = result.predictions
    assert table.groupby("split")["time"].unique().map(set).to_dict() == {
        "train": {10, 20, 30}, "val": {40}, "test": {50}, "": {60},
    }  # fmt: skip
    assert table[["node", "time"]].to_numpy().tolist() == rows[["id", "day"]].to_numpy().tolist()
    assert (table["predicted"] == np.where(table["node"] % 4, "ok", "bad")).mean() > 0.9
    assert (result.split, "Dates: training 10 to 30; validation 40; test 50" in capsys.readouterr().out) == (
        "dated",
        True,
    )
    again = graphssl.predict(result.folder, {"nodes": rows[rows["day"] == 60], "edges": log})
    assert again["predicted"].tolist() == table.loc[rows["day"] == 60, "predicted"].tolist()


def test_many_dates_are_rounded_down_and_the_summary_says_so(capsys):
    graphssl.fit(short("features"), timed(*trades(0, dates=60, people=10)))
    assert "Time: 60 dates, rounded down to 24 snapshots" in capsys.readouterr().out


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("dates", [5, 30])
def test_every_model_works_and_none_reads_a_test_label(model, dates):
    rows, log = trades(1, dates, people=20, edges=200)
    honest = graphssl.fit(short(model, **{"refit": False} if model == "auto" else {}), timed(rows, log), quiet=True)
    is_test = (honest.predictions["split"] == "test").to_numpy()
    flipped = rows.assign(label=rows["label"].where(~is_test, rows["label"].map({"ok": "bad", "bad": "ok"})))
    other = graphssl.fit(short(model, **{"refit": False} if model == "auto" else {}), timed(flipped, log), quiet=True)
    assert np.array_equal(honest.predictions.filter(like="p_"), other.predictions.filter(like="p_"))


def test_the_control_shuffles_within_each_snapshot():
    graph = graphssl.GraphDataModule(timed(*trades(0, dates=30))).graph
    before, after, snapshots = graph.source.edges, graph.shuffled(0).source.edges, graph.source.timeline.snapshots
    assert np.array_equal(snapshots[after.sources], snapshots[before.sources])
    assert np.array_equal(snapshots[after.targets], snapshots[before.sources])
    assert (after.sources != before.sources).mean() > 0.8
    assert np.isin(after.sources, graph.source.stand_ins).all()


def test_a_growing_log_does_not_discredit_the_test_score(capsys):
    rows, log = trades(0, dates=12, people=80, edges=900)
    rows.loc[rows["day"] == 120, "label"] = None
    graphssl.fit(short("features"), timed(rows, log))
    assert "does not hold" not in capsys.readouterr().out


def test_new_rows_need_the_whole_log_and_the_remedy_works(caplog):
    rows, log = trades(0)
    (old, new), (early, late) = (
        [part for _, part in each.groupby(each["day"] >= day)] for each, day in ((rows, 60), (log, 50))
    )
    folder = graphssl.fit(short("gcn"), timed(old, early), quiet=True).folder
    whole = graphssl.predict(folder, (pd.concat([old, new]), log))
    assert "Give the" not in caplog.text
    for part in (late, log[log["day"] >= 28], pd.concat([early[::3], late])):
        with pytest.raises(graphssl.GraphSSLError, match=r"of the \d+ earlier edges .* Give the whole log"):
            graphssl.predict(folder, (new, part))
    mended = graphssl.predict(folder, ([old, new], [early, late]))
    assert np.allclose(mended["p_bad"], whole["p_bad"], atol=1e-5)
    graphssl.predict(folder, (new, log[log["day"] >= 5]))
    assert "Give the whole log" in caplog.text and "Give the earlier rows too" in caplog.text
    elsewhere = new.assign(id=new["id"] + 100), late.assign(source=late["source"] + 100, target=late["target"] + 100)
    assert len(graphssl.predict(folder, elsewhere)) == len(new)


def test_a_corrected_label_replaces_the_runs_for_later_rows():
    rows, log = trades(0)
    rows.loc[rows["day"] == 60, "label"] = None
    flipped = rows.assign(label=rows["label"].where(rows["day"] != 50, rows["label"].map({"ok": "bad", "bad": "ok"})))
    one, other = (graphssl.fit(short("features"), timed(each, log), quiet=True) for each in (rows, flipped))
    assert np.allclose(graphssl.predict(one.folder, (flipped, log))["p_bad"], other.predictions["p_bad"], atol=1e-5)


@pytest.mark.parametrize("model", ["features", "joint_trees"])
def test_labels_of_the_test_date_are_inputs_for_later_rows(model):
    rows, log = trades(0)
    rows.loc[rows["day"] == 60, "label"] = None
    flipped = rows.assign(label=rows["label"].where(rows["day"] != 50, rows["label"].map({"ok": "bad", "bad": "ok"})))
    one, other = (graphssl.fit(short(model), timed(each, log.assign(rating=0)), quiet=True) for each in (rows, flipped))
    moved = (one.predictions["p_bad"] - other.predictions["p_bad"]).abs().groupby(rows["day"]).max()
    assert moved[:-1].max() == 0 < moved[60]
    again = graphssl.predict(one.folder, {"nodes": rows.drop(columns="label"), "edges": log.assign(rating=0)})
    assert np.allclose(again["p_bad"], one.predictions["p_bad"], atol=1e-4)


def test_a_later_edge_has_no_say_in_whether_direction_counts():
    rows, log = trades(0)
    log = log[log["source"] < log["target"]]
    answer = log[:1].rename(columns={"source": "target", "target": "source"}).assign(day=55)
    data = {"nodes": rows, "edges": pd.concat([log, answer]), "time": "day"}
    assert not graphssl.GraphDataModule(data).graph.encoder.edges.directed


@pytest.mark.parametrize(("model", "usual", "odd"), [("gcn", "bad", "a new class"), ("graph_trees", "bad;ok", "new")])
def test_a_class_that_only_the_test_date_has_changes_no_earlier_prediction(model, usual, odd):
    rows, log = trades(0)
    rows["label"] = rows["label"].replace("bad", usual).mask(rows["day"] == 60)
    changed = rows.assign(label=rows["label"].mask((rows["day"] == 50) & (rows["id"] < 3), odd))
    split = {"split": rows["day"].map({10: "train", 20: "train", 30: "train", 40: "val", 50: "test"})}
    one, other = (graphssl.fit(short(model), timed(each.assign(**split), log), quiet=True) for each in (rows, changed))
    shown = ["predicted", "p_bad", "p_ok"]
    assert one.predictions[shown][rows["day"] < 60].equals(other.predictions[shown][rows["day"] < 60])
    assert np.allclose(graphssl.predict(other.folder, (changed, log))["p_bad"], other.predictions["p_bad"], atol=1e-4)


def test_a_kind_with_no_dates_keeps_its_columns(capsys):
    users = pd.DataFrame({"user_id": range(120), "label": ["a", "b"] * 60})
    users["day"] = pd.to_datetime((2001 + users.user_id // 30).astype(str), format="%Y")
    films = pd.DataFrame({"film_id": range(120), "genre": ["war", "noir"] * 60})
    seen = pd.DataFrame({"user_id": range(120), "film_id": range(120), "day": users.day - pd.Timedelta(days=9)})
    result = graphssl.fit(short("gcn"), {"nodes": [users, films], "edges": seen, "time": "day"})
    summary = capsys.readouterr().out
    assert result.test_accuracy == 1 and "film.genre (2 values)" in summary
    assert "Dates: training 2001-01-01 to 2002-01-01; validation 2003-01-01;" in summary


@pytest.mark.parametrize(("column", "first"), [("year", 2015), ("time_step", 1)])
def test_edges_that_are_dated_by_a_plain_number_raise_the_question(column, first):
    nodes = pd.DataFrame({"id": range(8), "label": ["a", "b"] * 4})
    edges = pd.DataFrame({"source": range(7), "target": range(1, 8), "years_known": range(7)})
    assert graphssl.GraphDataModule(nodes=nodes, edges=edges).shape["edges"] == 7
    with pytest.raises(graphssl.GraphSSLError, match=f"'{column}' holds dates"):
        graphssl.GraphDataModule(nodes=nodes, edges=edges.assign(**{column: range(first, first + 7)}))
