"""The sweep files and the dashboard name only what a run accepts or logs."""

import runpy
import sys
from pathlib import Path

import pytest
import yaml
from wandb_files import isolate, read_runs

from graphssl.cli import main
from graphssl.experiments.settings import flatten, resolve
from graphssl.reporting.records import load_records
from graphssl.runs.record import read_record
from graphssl.tracking.options import WandbOptions
from graphssl.tracking.tracker import log_benchmark

SCRIPTS = Path(__file__).parents[2] / "scripts"
DASHBOARD = str(SCRIPTS / "wandb_dashboard.py")
SHORT_PLANETOID = {"model.pretrain_steps": 10, "model.label_steps": 10, "model.joint_steps": 10}


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path / "home")
    monkeypatch.chdir(tmp_path)


def short_run(model):
    limit = SHORT_PLANETOID if model == "planetoid_t" else {"trainer.max_epochs": 10}
    return {"model": model, "data": "love_island", "threads": 1, **limit}


def as_flags(settings):
    return [f"--{key}={value}" for key, value in settings.items()]


def choices(parameter):
    return parameter.get("values") or [parameter[key] for key in ("value", "min", "max") if key in parameter]


@pytest.mark.parametrize("model", ["gcn", "grand", "planetoid_t"])
def test_a_sweeps_trial_logs_the_metric_under_the_agents_run(model, monkeypatch, capfd):
    sweep = yaml.safe_load((SCRIPTS / "sweeps" / f"{model}.yaml").read_text())
    assert sweep["command"] == ["${env}", "graphssl", "fit", "${args}"]
    for key, parameter in sweep["parameters"].items():
        for value in choices(parameter):
            settings = resolve({"model": model, "data": "cora", key: str(value)})
            assert flatten(settings.config())[key] == value

    # What `wandb agent` does to start a trial.
    trial = {key: choices(parameter)[-1] for key, parameter in sweep["parameters"].items()} | short_run(model)
    Path("trial.yaml").write_text(yaml.safe_dump({key: {"value": value} for key, value in trial.items()}))
    agent = {"SWEEP_ID": "sweep1", "RUN_ID": "trial1", "PROJECT": "study", "SWEEP_PARAM_PATH": "trial.yaml"}
    for name, value in agent.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    assert main(["fit", *as_flags(trial)]) == 0

    (logged,), (folder,) = read_runs("runs"), Path("runs").iterdir()
    assert (logged.run.project, logged.run.sweep_id, logged.run.run_id) == ("study", "sweep1", "trial1")
    assert logged.config.items() >= trial.items()
    assert sweep["metric"]["goal"] == "maximize"
    assert logged.curve(sweep["metric"]["name"]) == [read_record(folder).val_accuracy]
    assert "wandb:" not in capfd.readouterr().err


@pytest.mark.filterwarnings("ignore::DeprecationWarning:wandb_workspaces")
def test_every_key_of_the_dashboard_is_logged_and_every_loss_has_a_panel():
    pytest.importorskip("wandb_workspaces")
    for model in ("planetoid_t", "grand", "manireg", "tsvm"):
        assert main(["fit", *as_flags(short_run(model)), "--wandb.project=study"]) == 0
    log_benchmark(WandbOptions("study"), Path("runs"), load_records("runs"))
    *fits, summary = read_runs("runs")
    logged = {key for run in (*fits, summary) for key in run.summary}

    workspace = runpy.run_path(DASHBOARD)["build_workspace"]("lab", "study", "my table")
    shown = {workspace.settings.x_axis}
    for panel in (panel for section in workspace.sections for panel in section.panels):
        named = [getattr(panel, name, None) for name in ("x", "y", "metrics", "media_keys", "table_name")]
        keys = {key for part in named if part for key in ([part] if isinstance(part, str) else part)}
        assert keys
        shown |= keys
    assert {key for key in logged if key.startswith("loss_")} <= shown <= logged
    assert all(key.name in fit.config for key in workspace.runset_settings.groupby for fit in fits)
    assert "my table" in workspace._to_model().spec.section.run_sets[0].model_dump_json()


def test_the_dashboard_says_how_to_install_its_extra(monkeypatch):
    for name in ["wandb_workspaces", *(name for name in sys.modules if name.startswith("wandb_workspaces."))]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(SystemExit, match=r'pip install "\.\[dashboard\]"'):
        runpy.run_path(DASHBOARD)
