"""`graphssl tune`, and tuning within a benchmark."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from processes import GRAPHSSL, finish, started, wait_until
from toy import toy_source

import graphssl
from graphssl.cli import main
from graphssl.data.graph import Split
from graphssl.experiments.spaces import search_space
from graphssl.models import MODELS, NodeClassifier
from graphssl.models.outside.resolver import find_model
from graphssl.reporting.records import load_records

QUICK = {"name": "gcn", "epochs": 5}


def tune(model=QUICK, data=None, **settings):
    return graphssl.tune(model, data or toy_source(), **{"workers": 0, "trials": 3, "quiet": True, **settings})


def log(folder):
    return sorted(Path(folder, "trials.jsonl").read_text().splitlines())


def test_the_winner_is_written_for_fit_and_no_preset_mixes_in(real_data, capsys):
    space = ["--space.lr=[1e-7, 0.05]", "--space.hidden={low: 8, high: 12}"]
    assert (
        main(
            ["tune", "--model=gcn", "--model.epochs=10", "--data=cora", *space, "--trials=4", "--workers=0", "--out=t"]
        )
        == 0
    )
    assert "trial 13/13" in capsys.readouterr().out
    assert main(["fit", "--config=t/best.yaml", "--out=run"]) == 0
    used = yaml.safe_load(Path("run/config.yaml").read_text())["model"]
    assert (used["lr"], used["epochs"], used["dropout"]) == (0.05, 10, 0.5)
    assert 8 <= used["hidden"] <= 12


def test_test_labels_change_no_trial():
    source = toy_source()
    labels = source.labels.copy()
    labels[source.splits[0].test] = 0
    assert tune(data=source).candidates.equals(tune(data=replace(source, labels=labels)).candidates)


def test_a_killed_search_resumes_to_the_same_end_with_any_number_of_workers(toy_flags):
    command = ["tune", "--model=gcn", "--model.epochs=30", *toy_flags, "--trials=10", "--trainer.accelerator=cpu"]
    with started([*GRAPHSSL, *command, "--workers=2", "--out=killed"]) as process:
        wait_until(Path("killed/trials.jsonl").exists)
        process.kill()
        finish(process)
    # A trial that was trained again would lose this mark.
    kept, file = len(log("killed")), Path("killed/trials.jsonl")
    file.write_text(file.read_text().replace('"seed": ', '"seed": -'))
    assert main([*command, "--workers=0", "--out=killed"]) == 0
    assert 0 < file.read_text().count('"seed": -') == kept < len(log("killed")) == 19
    file.write_text(file.read_text().replace('"seed": -', '"seed": '))
    assert main([*command, "--workers=0", "--out=unbroken"]) == 0
    assert log("killed") == log("unbroken")
    assert Path("killed/best.yaml").read_text() == Path("unbroken/best.yaml").read_text()


class Guesser(NodeClassifier):
    """Right on 40% of the nodes and wrong on the rest, or with `noisy`, a new guess in every epoch."""

    def __init__(self, shape, noisy: bool = False, **shared):
        super().__init__(shape, **shared)
        self.epochs, self.noisy, self.weight = 100, noisy, torch.nn.Parameter(torch.zeros(1))

    def forward(self, batch):
        steady = torch.eye(3, device=batch.nodes.device)[(batch.nodes + (batch.nodes % 5 > 1)) % 3]
        return self.weight + (torch.randn(steady.shape).to(steady) if self.noisy else steady)

    def configure_optimizers(self):
        return self.adam(self.parameters(), 0.01)


def test_noise_does_not_win():
    steady, noisy = (
        graphssl.fit({"name": Guesser, "noisy": noisy}, toy_source(), quiet=True) for noisy in (False, True)
    )
    best_epochs = [
        np.genfromtxt(run.folder / "metrics.csv", delimiter=",", names=True)["val_accuracy"].max()
        for run in (steady, noisy)
    ]
    assert best_epochs[1] > best_epochs[0] + 0.1
    tuning = tune(Guesser, space={"noisy": [False, True]}, trials=4)
    assert tuning.best == {"noisy": False}
    assert len(tuning.candidates) == 2


def test_a_failing_candidate_is_passed_over(capsys):
    assert tune(space={"lr": [1e30, 0.01]}, trials=4, quiet=False).best == {"lr": 0.01}
    assert "of the trials failed. The first: Training diverged" in capsys.readouterr().out
    with pytest.raises(graphssl.GraphSSLError, match="Every trial of gcn failed"):
        tune(space={"lr": [1e30]}, out="hopeless")


def test_a_space_can_supply_a_required_setting():
    tuning = tune(
        {"name": "torch_geometric.nn.GIN", "num_layers": 1, "epochs": 3}, space={"hidden_channels": [4]}, trials=1
    )
    assert tuning.best == {"hidden_channels": 4}


@pytest.mark.parametrize("model", [model for model in MODELS if model != "auto"])
def test_every_models_own_space_is_valid(model):
    assert search_space(find_model(model), {}, None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space": {"hiden": [1]}}, r'Did you mean space\["hidden"\]'),
        ({"space": {"hidden": [0]}}, "greater than 0"),
        ({"space": {"lr": 0.1}}, "Give a list of values"),
        ({"space": {"dropout": {"low": 0, "high": 0.5, "log": True}}}, "starts above 0"),
        ({"space": {"epochs": [1, 2]}}, "fixes a setting"),
        ({"trials": 0}, "trials= cannot be"),
        ({"model": "auto"}, "no settings left to search"),
        ({"data": replace(toy_source(), splits=(Split(np.arange(9), np.arange(0), np.arange(0)),))}, "no validation"),
    ],
)
def test_a_mistake_is_named_in_pythons_terms(settings, message):
    with pytest.raises(graphssl.GraphSSLError, match=message):
        tune(**settings)


def test_another_search_or_a_users_file_is_not_overwritten():
    written = tune(out="first", trials=1).config.read_text()
    with pytest.raises(graphssl.GraphSSLError, match="another model"):
        tune("features", out="first")
    with pytest.raises(graphssl.GraphSSLError, match="or space"):
        tune(out="first", space={"hidden": [4]})
    assert Path("first/best.yaml").read_text() == written
    Path("best.yaml").write_text("mine")
    with pytest.raises(graphssl.GraphSSLError, match="no search wrote"):
        tune(out=".")


def test_a_benchmarks_space_reaches_what_a_model_passes_on():
    gat = {"name": "torch_geometric.nn.GAT", "hidden_channels": 4, "num_layers": 1, "epochs": 2}
    graphssl.benchmark(gat, "love_island", seeds=1, tune=1, space={"heads": [2]}, workers=0, out="table", quiet=True)
    assert yaml.safe_load(next(Path("table").rglob("config.yaml")).read_text())["model"]["heads"] == 2


def test_a_benchmark_tunes_every_model_alike_on_each_split_and_says_so():
    models = [{"name": "features", "epochs": 5}, QUICK]
    settings = {"seeds": 2, "tune": 2, "workers": 0, "out": "table", "control": False, "quiet": True}
    report = graphssl.benchmark(models, {"graph": toy_source(), "split": "random"}, **settings)
    assert report.cells[["model", "variant", "runs", "trials"]].to_numpy().tolist() == [
        ["features", "epochs=5", 2, 2],
        ["gcn", "epochs=5", 2, 2],
    ]
    assert "2 trials" in report.latex()
    logs = [
        [json.loads(line) for line in path.read_text().splitlines()] for path in Path("table").rglob("search-*.jsonl")
    ]
    assert [len(entries) for entries in logs] == [2 + 2 * 3] * 4

    before = load_records("table")
    graphssl.benchmark(models, {"graph": toy_source(), "split": "random"}, **settings)
    assert load_records("table") == before
