"""Forecasts from a log, through `fit`, `predict`, `explain` and `benchmark`."""

import numpy as np
import pandas as pd
import pytest
from logs import flipped, timed, trades
from toy import short

import graphssl
from graphssl.models import MODELS

ON_ONE_FIXED_GRAPH = {"deepwalk", "planetoid_g"}
TREES = {"name": "joint_trees", "rounds": 40, "lr": 0.2}


def logins(seed, accounts=500):
    """One row for each account. A fraudster used one of a few devices on the day before."""
    random = np.random.default_rng(seed)
    day, is_fraud = np.sort(random.integers(1, 300, accounts)), random.random(accounts) < 0.4
    rows = pd.DataFrame({"id": [f"a{n}" for n in range(accounts)], "day": day, "x": random.normal(size=accounts)})
    device = np.where(is_fraud, random.integers(4, size=accounts), random.integers(4, 8, accounts))
    log = pd.DataFrame({"source": rows["id"], "target": [f"d{n}" for n in device], "day": day - 1})
    return rows.assign(label=np.where(is_fraud, "bad", "ok")), log


def test_the_split_goes_by_date_and_later_blank_rows_are_predicted(capsys):
    rows, log = trades(0)
    rows.loc[rows["day"] == 60, "label"] = None
    result = graphssl.fit(TREES, timed(rows, log))
    table = result.predictions
    assert table[["node", "time"]].to_numpy().tolist() == rows[["id", "day"]].to_numpy().tolist()
    assert (table["predicted"] == np.where(table["node"] % 4, "ok", "bad"))[rows["day"] == 60].mean() > 0.9
    assert result.split == "dated" and "Dates: training 10 to 30; validation 40; test 50" in capsys.readouterr().out


@pytest.mark.parametrize("model", sorted(MODELS.keys() - ON_ONE_FIXED_GRAPH))
def test_no_model_reads_a_label_before_it_is_known_or_another_row(model):
    rows, log = trades(1, dates=10, people=12, edges=100)
    rows["split"] = np.select([rows["day"] > 80, rows["day"] > 60], ["test", "val"], "train")
    run = graphssl.fit(short(model), timed(rows, log), quiet=True)
    honest = run.predictions
    is_test = honest["split"] == "test"
    other = graphssl.fit(short(model), timed(flipped(rows, is_test), log), quiet=True).predictions
    cannot_know = rows["day"] <= rows["day"][is_test].min()
    assert rows["day"][is_test].nunique() > 1
    np.testing.assert_allclose(honest["p_bad"][cannot_know], other["p_bad"][cannot_know], atol=1e-6)
    alone = graphssl.predict(run.folder, rows[is_test][:3].drop(columns="label"))
    np.testing.assert_allclose(alone["p_bad"], honest["p_bad"][is_test][:3], atol=1e-4)


@pytest.mark.parametrize("model", sorted(ON_ONE_FIXED_GRAPH))
def test_a_model_that_only_embeds_nodes_is_refused(model):
    with pytest.raises(graphssl.GraphSSLError, match=r"one fixed graph.* Use graph_trees"):
        graphssl.fit(model, timed(*trades(0)), quiet=True)


@pytest.mark.parametrize("model", ["graph_trees", "label_propagation", "gcn", "resgnn", "joint_mlp"])
def test_a_partner_without_labels_passes_on_those_that_it_has_heard(model):
    assert graphssl.fit(model, timed(*logins(0), 5), quiet=True).test_accuracy > 0.95


def test_neither_features_alone_nor_the_control_read_the_edges():
    data = timed(*logins(0), 5)
    assert graphssl.fit(short("trees"), data, quiet=True).test_accuracy < 0.75
    assert graphssl.fit(TREES, data, quiet=True, shuffle_graph=True).test_accuracy < 0.75


def test_overlapping_windows_of_noise_cannot_be_foretold():
    noise = np.random.default_rng(0).normal(size=(40, 60))
    rows = pd.DataFrame([(n, t, noise[n, t : t + 8].sum()) for n in range(40) for t in range(50)])
    rows.columns = ["id", "day", "label"]
    honest, misled = (graphssl.fit(short("trees"), timed(rows, None, each), quiet=True) for each in (8, 0))
    assert honest.test_score < 0.1 and misled.test_score > 0.4


def test_a_table_with_one_column_of_ids_is_a_log_of_events_and_explain_names_its_column():
    random = np.random.default_rng(0)
    start = pd.Timestamp("2024-01-01")
    log = pd.DataFrame({"user_id": random.integers(80, size=3000), "amount": random.exponential(size=3000).round(2)})
    log["at"] = start + pd.to_timedelta(random.integers(360, size=3000), "D")
    rows = pd.DataFrame([(user, start + pd.Timedelta(days=day)) for user in range(80) for day in range(60, 360, 30)])
    rows.columns = ["user_id", "date"]
    ages = [(date - log["at"]).dt.days for date in rows["date"]]
    recent = [
        log["amount"][(log["user_id"] == u) & age.between(1, 30)].sum()
        for u, age in zip(rows["user_id"], ages, strict=True)
    ]
    data = {"nodes": rows.assign(label=np.array(recent) > 3), "edges": log, "time": "date", "horizon": "30d"}
    run = graphssl.fit(TREES, data, quiet=True)
    explanation = graphssl.explain(run.folder, data={"nodes": data["nodes"], "edges": log}, node=3, quiet=True)
    assert run.test_accuracy > 0.95 and explanation.importance["input"][0] == "amount, last 30 days"
    assert explanation.to_label.empty and "amount, last 30 days" in explanation.reasons["input"][:2].tolist()


def test_tables_are_relations_with_their_own_dates_and_an_undated_one_always_holds():
    random = np.random.default_rng(0)
    people = pd.DataFrame({"id": range(300), "wealth": random.normal(size=300)})
    family = pd.DataFrame({"source": range(200), "target": random.integers(200, 300, 200)})
    rows = pd.DataFrame({"id": range(200), "day": pd.to_datetime(19000 + np.arange(200), unit="D")})
    payments = pd.DataFrame({"source": range(200), "target": 250, "paid_on": rows["day"], "sum": np.arange(200) % 2})
    for label, is_foretold in ((people["wealth"][family["target"]].to_numpy() > 0, True), (payments["sum"], False)):
        data = timed([rows.assign(label=label), people], [family, payments], 0, kinds=False)
        assert (graphssl.fit(TREES, data, quiet=True).test_accuracy > 0.9) == is_foretold


@pytest.mark.parametrize("model", ["auto", "gcn", "trees"])
def test_new_rows_get_the_same_answers_however_much_of_the_past_comes_with_them(model):
    rows, log = trades(0, dates=8)
    old, new = rows[rows["day"] < 80], rows[rows["day"] == 80].drop(columns="label")
    run = graphssl.fit(short(model), timed(pd.concat([old, new]), log), quiet=True)
    expected = run.predictions["p_bad"][len(old) :]
    for nodes, edges in ((new, log), (new, log[log["day"] > 60]), (new, None), ([old, new], log[::-1])):
        answers = graphssl.predict(run.folder, {"nodes": nodes, "edges": edges})
        assert len(answers) == (len(new) if nodes is new else len(rows))
        np.testing.assert_allclose(answers["p_bad"][-len(new) :], expected, atol=1e-4)


def test_new_edges_join_the_runs_log_and_one_that_ends_early_is_pointed_out(caplog):
    rows, log = logins(0)
    is_old = rows["day"] < 200
    run = graphssl.fit(TREES, timed(rows[is_old], log[is_old], 5), quiet=True)
    today = rows[rows["day"] > 280]
    answers = graphssl.predict(run.folder, (today.drop(columns="label"), log[~is_old]))
    assert answers["predicted"].tolist() == today["label"].tolist() and "before the last row" not in caplog.text
    graphssl.predict(run.folder, (today.drop(columns="label"), log[is_old]))
    assert "before the last row to predict" in caplog.text


def test_a_corrected_label_replaces_the_runs_for_later_rows():
    rows, log = trades(0)
    rows.loc[rows["day"] == 60, "label"] = None
    rows["split"] = rows["day"].map({10: "train", 20: "train", 30: "train", 40: "val", 50: "test"})
    corrected = flipped(rows, rows["day"] == 50)
    model = short("features")
    one, other = (graphssl.fit(model, timed(each, log), quiet=True) for each in (rows, corrected))
    assert not np.allclose(one.predictions["p_bad"], other.predictions["p_bad"], atol=1e-3)
    assert np.allclose(graphssl.predict(one.folder, (corrected, log))["p_bad"], other.predictions["p_bad"], atol=1e-5)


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


def test_under_a_random_split_no_test_label_is_an_input(capsys):
    rows, log = trades(0)
    rows["split"] = np.random.default_rng(0).choice(["train", "val", "test"], len(rows))
    model = short("joint_trees")
    one, other = (graphssl.fit(model, timed(each, log)) for each in (rows, flipped(rows, rows["split"] == "test")))
    assert one.predictions["p_bad"].equals(other.predictions["p_bad"]) and "no forecast's" in capsys.readouterr().out


def test_a_column_that_only_names_a_node_is_left_out(capsys):
    rows, log = trades(0)
    graphssl.fit(
        short("trees"), timed([rows, pd.DataFrame({"id": range(40), "url": [f"u/{n}x" for n in range(40)]})], log)
    )
    assert "nearly unique (--data.text reads such a column as text): url" in capsys.readouterr().out.replace(
        'data["text"]', "--data.text"
    )


@pytest.mark.parametrize(("column", "first"), [("year", 2015), ("time_step", 1)])
def test_edges_that_are_dated_by_a_plain_number_raise_the_question(column, first):
    nodes = pd.DataFrame({"id": range(8), "label": ["a", "b"] * 4})
    edges = pd.DataFrame({"source": range(7), "target": range(1, 8), "years_known": range(7)})
    assert graphssl.GraphDataModule(nodes=nodes, edges=edges).shape["edges"] == 7
    with pytest.raises(graphssl.GraphSSLError, match=f"'{column}' holds dates"):
        graphssl.GraphDataModule(nodes=nodes, edges=edges.assign(**{column: range(first, first + 7)}))


@pytest.mark.parametrize("model", ["features", "gcn"])
def test_an_older_label_than_any_in_training_still_counts(model):
    months = pd.date_range("2021-01-01", periods=14, freq="MS")
    rows = pd.DataFrame([(node, month) for month in months for node in range(30)], columns=["id", "day"])
    truth = (rows["id"] % 3).astype(str)
    log = pd.DataFrame({"source": range(29), "target": range(1, 30), "day": months[0]})
    run = graphssl.fit(model, timed(rows.assign(label=truth.where(rows["day"] < months[10])), log, 0), quiet=True)
    assert (run.predictions["predicted"].astype(str) == truth)[-120:].all()
