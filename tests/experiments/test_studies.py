"""Lists of data settings, noise, and what a benchmark's records say of their runs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from toy import short, toy_source

import graphssl
from graphssl.cli import main
from graphssl.data.loading import prepare
from graphssl.data.options import DataOptions
from graphssl.reporting.records import load_records

HERE = {"workers": 0, "quiet": True, "trainer": {"accelerator": "cpu"}}
OWN_MODELS = """
import torch
from graphssl.models import NodeClassifier

class Blind(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.linear(x)

class Constant(NodeClassifier):
    def __init__(self, shape, epochs: int = 2, **shared):
        super().__init__(shape, **shared)
        self.epochs, self.bias = epochs, torch.nn.Parameter(torch.zeros(shape["classes"]))

    def forward(self, batch):
        return self.bias.expand(len(batch.nodes), -1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.get("lr", 0.1))

class Fragile(Blind):
    search_space = {"size": [2]}

    def __init__(self, in_channels, out_channels, size=1):
        super().__init__(in_channels, out_channels)
        if size > 1:
            raise ValueError("too large")

class WithRate(Constant):
    def __init__(self, shape, lr: float = 0.1, **shared):
        super().__init__(shape, **shared)
"""


def test_noise_changes_its_share_and_nothing_else():
    source = toy_source()
    clean = DataOptions(graph=source)
    plain, noisy = prepare(source, clean), prepare(source, replace(clean, edge_noise=0.3, label_noise=0.5))
    changed = np.flatnonzero(noisy.source.labels != source.labels)
    assert len(changed) == round(0.5 * len(plain.split.train))
    assert set(changed) <= set(plain.split.train)
    before, after = source.adjacency > 0, noisy.source.adjacency > 0
    assert before.multiply(after).sum() / before.sum() == pytest.approx(0.7, abs=0.04)
    assert after.sum() / before.sum() == pytest.approx(1, abs=0.04)
    again, other = (prepare(source, replace(clean, edge_noise=0.3, label_noise=0.5, noise_seed=n)) for n in (0, 1))
    assert noisy.fingerprint == again.fingerprint != other.fingerprint


def test_a_list_gives_a_column_and_a_curve_for_each_value(toy_flags, capsys):
    grid = ["benchmark", "--models=label_propagation", *toy_flags, "--seeds=2", "--workers=0", "--out=study"]
    assert main(grid) == 0
    assert main([*grid, "--data.label_noise=[0, 0.5]"]) == 0
    assert "Runs: 2 finished, 2 to train" in capsys.readouterr().out
    cells = graphssl.report("study").cells
    assert cells[["column", "runs"]].to_numpy().tolist() == [["toy", 2], ["toy (label_noise=0.5)", 2]]
    assert cells["mean"][0] > cells["mean"][1]
    assert "Average" not in Path("study/report.md").read_text("utf-8")
    assert main(["plot", "study"]) == 0
    assert Path("study/figures/label_noise_curve.png").exists()

    noisy = next(path for path in Path("study").rglob("config.yaml") if "noise_seed: 1" in path.read_text())
    assert graphssl.fit(config=noisy, quiet=True).identity == load_records(noisy.parent)[0].identity
    assert main([*grid, "--data.edge_noise=20"]) == 1
    assert "less than or equal to 1" in capsys.readouterr().err


def test_any_data_setting_can_be_listed(toy_flags):
    data = {"nodes": toy_flags[1], "edges": toy_flags[3], "directed": [False, True], "ignore": ["w0", "w1"]}
    report = graphssl.benchmark("label_propagation", data, seeds=1, **HERE)
    assert report.cells["column"].tolist() == ["toy (directed=False)", "toy (directed=True)"]


def test_the_control_passes_from_a_model_that_ignores_the_edges_to_the_next():
    Path("own.py").write_text(OWN_MODELS)
    models = [short("features"), {"name": "own.py:Blind", "epochs": 60, "lr": 0.05}, short("gcn", epochs=1, lr=1e-6)]
    report = graphssl.benchmark(models, {"graph": toy_source()}, seeds=1, **HERE)
    assert {run.model for run in report.records if run.control} == {"Blind", "gcn"}
    assert report.verdicts[0].representatives["joint"].startswith("gcn")


def test_a_record_has_its_costs():
    source = toy_source()
    linear, trees = (graphssl.fit(short(name), {"graph": source}, quiet=True) for name in ("features", "trees"))
    assert linear.parameters == (source.attributes.shape[1] + 1) * len(source.class_names)
    assert trees.parameters > 0
    assert linear.peak_memory > 2**20
    assert "optuna" in linear.versions


def test_a_model_without_a_search_space_is_tuned_or_is_said_not_to_be(capsys):
    Path("own.py").write_text(OWN_MODELS)
    models, settings = ["own.py:Constant", "own.py:WithRate"], HERE | {"quiet": False}
    report = graphssl.benchmark(models, {"graph": toy_source()}, seeds=1, tune=1, **settings)
    assert {run.model: run.trials for run in report.records} == {"Constant": 0, "WithRate": 1}
    assert "Constant has no setting left to search, so it is not tuned. Give" in capsys.readouterr().out


def test_trials_that_fail_are_reported(capsys):
    Path("own.py").write_text(OWN_MODELS)
    graphssl.benchmark({"name": "own.py:Fragile", "epochs": 1}, {"graph": toy_source()}, seeds=1, tune=2, **HERE)
    assert "Fragile failed in 1 trial. The first: Fragile raised ValueError" in capsys.readouterr().err


def test_commas_make_a_list_and_a_dry_run_tells_its_runs_and_their_states_apart(toy_flags, capsys):
    grid = ["benchmark", "--models=gcn", *toy_flags, "--seeds=1", "--workers=0", "--tune=1", "--model.epochs=1"]
    assert main([*grid, "--data.labels_per_class=2", "--quiet"]) == 0
    assert main([*grid, "--data.labels_per_class=2,3", "--model.epochs=1,2", "--dry_run"]) == 0
    assert [line.split(", seed")[0] for line in capsys.readouterr().out.splitlines()[-4:]] == [
        "finished  gcn (epochs=1) on toy with labels_per_class=2",
        "to tune   gcn (epochs=2) on toy with labels_per_class=2",
        "to tune   gcn (epochs=1) on toy with labels_per_class=3",
        "to tune   gcn (epochs=2) on toy with labels_per_class=3",
    ]
