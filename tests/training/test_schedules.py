"""When a run validates and stops, and what it keeps."""

import pandas as pd
from toy import short, toy_source

import graphssl
from graphssl.experiments.settings import resolve
from graphssl.fitting import fit_model
from graphssl.models.outside.resolver import find_model
from graphssl.training.task import Task


def curves(result):
    return pd.read_csv(result.folder / "metrics.csv")


def test_effort_scales_every_phase():
    task = Task(graphssl.GraphDataModule(toy_source()).graph, effort=0.1)
    rows = fit_model(find_model("planetoid_t"), {"patience": None}, task).history.validations
    assert rows[-1]["step"] == 5 + 30 + 20
    assert next(row["step"] for row in rows if "val_loss" in row) == 40


def test_a_model_stops_once_validation_has_stalled_unless_told_not_to():
    noise = toy_source()
    noise.labels[noise.splits[0].val] = (noise.labels[noise.splits[0].val] + 1) % 3
    stopped, whole = (graphssl.fit(model, noise, quiet=True) for model in ("gcn", {"name": "gcn", "patience": None}))
    assert len(curves(stopped)) < 100 and len(curves(whole)) == 200
    assert stopped.identity != whole.identity


def test_a_papers_preset_runs_its_whole_schedule():
    assert resolve({"model": "gcn", "data": "cora"}).model_options["patience"] is None


def test_grand_predicts_with_the_average_of_its_weights():
    last, averaged = (
        curves(graphssl.fit(short("grand", averaging=decay), toy_source(), quiet=True)) for decay in (0.0, 0.99)
    )
    pd.testing.assert_series_equal(last["loss_supervised"], averaged["loss_supervised"])
    assert (averaged["val_loss"] > last["val_loss"]).all()  # While the loss falls, an average lags behind.
