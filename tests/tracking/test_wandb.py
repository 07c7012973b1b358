"""What the real W&B client records, read back from its offline files."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pandas as pd
import psutil
import pytest
import wandb
import yaml
from PIL import Image
from wandb_files import isolate, read_runs

import graphssl
from graphssl.cli import main
from graphssl.experiments.settings import flatten
from graphssl.runs.record import read_record
from graphssl.tracking import content
from graphssl.tracking.options import WandbOptions
from graphssl.tracking.tracker import RunDescription, Tracker, log_benchmark, log_finished

FIT = ["fit", "--model=gcn", "--data=love_island", "--threads=1", "--model.epochs=20"]
TRACKED = [*FIT, "--wandb.project=study"]


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path / "home")
    monkeypatch.chdir(tmp_path)


def after_first_row(monkeypatch, action):
    log, pending = Tracker.log, [action]

    def log_then_act(tracker, row):
        log(tracker, row)
        if pending:
            pending.pop()()

    monkeypatch.setattr(Tracker, "log", log_then_act)


def config_of(folder):
    return flatten(yaml.safe_load(Path(folder, "config.yaml").read_text()))


def test_a_run_carries_its_config_curves_scores_and_figures(monkeypatch, capfd):
    monkeypatch.setenv("SLURM_PROCID", "1")
    environment = dict(os.environ)
    assert main([*TRACKED, "--wandb.entity=lab", "--seed=3", "--out=it's a run"]) == 0

    (logged,) = read_runs("it's a run")
    record, metrics = read_record("it's a run"), pd.read_csv("it's a run/metrics.csv")
    assert (logged.run.project, logged.run.entity, logged.exit_code) == ("study", "lab", 0)
    assert logged.run.display_name == "gcn-love_island-seed3"
    assert list(logged.run.tags) == ["gcn", "joint", "love_island"]
    assert logged.config.items() >= config_of("it's a run").items()
    assert logged.config["settings"]["model"]["lr"] == logged.config["model.lr"]
    assert set(metrics) == {"epoch", "step", "loss_supervised", "val_loss", "val_accuracy"}
    for name in metrics:
        assert logged.curve(name) == pytest.approx(metrics[name].tolist(), rel=1e-5)
    assert logged.x_axes == {"loss_*": "step", "val_*": "step"}
    for name in content.FINAL_FIELDS:
        value = getattr(record, name)
        assert logged.curve(f"final/{name}") == ([] if value is None else [value])
    for name in ("figures/confusion", "figures/embeddings"):
        with Image.open(logged.media(name)) as image:
            assert len(image.getcolors(2**24)) > 100

    _, command = capfd.readouterr().err.splitlines()
    assert shlex.split(command) == ["wandb", "sync", str(logged.folder.resolve())]
    assert not list(Path("home").rglob("*wandb*")) and not Path("wandb").exists()
    assert {name for name in os.environ.keys() ^ environment.keys() if name.startswith("WANDB")} == set()


def test_seeds_are_separate_runs_of_one_group():
    for flags in (["--seed=0"], ["--seed=1"], ["--model.lr=0.2"], ["--seed=2", "--wandb.group=mine"]):
        assert main([*TRACKED, *flags]) == 0
    first, second, other, named = (logged.run for logged in read_runs("runs"))
    assert len({run.run_id for run in (first, second, other, named)}) == 4
    assert first.run_group == second.run_group != other.run_group
    assert first.run_group.startswith("gcn-love_island-")
    assert named.run_group == "mine"


def test_tracking_off_never_loads_the_client():
    code = f"import sys, graphssl.cli as cli; cli.main({FIT!r}); print('wandb' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert printed.stdout.splitlines()[-1] == "False"
    assert not list(Path().rglob("wandb"))


def test_disabled_mode_records_nothing(monkeypatch, capfd):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert main([*TRACKED, "--out=run"]) == 0
    assert not Path("run/wandb").exists() and capfd.readouterr().err == ""


@pytest.mark.parametrize("upload", [False, True])
def test_node_names_leave_only_on_request(monkeypatch, upload):
    monkeypatch.setenv("WANDB_SAVE_CODE", "true")
    after_first_row(monkeypatch, lambda: print("patient-7"))
    drawn, to_image = [], content._image

    def note_texts(figure):
        drawn.extend(text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text")))
        return to_image(figure)

    monkeypatch.setattr(content, "_image", note_texts)
    graph = nx.relabel_nodes(nx.karate_club_graph(), "patient-{}".format)
    options = {"project": "study", "upload": upload}
    graphssl.fit("label_propagation", {"graph": graph, "label": "club"}, out="run", threads=1, wandb=options)

    (logged,) = read_runs("run")
    assert "Officer" in drawn and ("patient-7" in drawn) == upload
    assert not logged.record_kinds & {"output", "output_raw"}
    assert not list(logged.folder.rglob("*.py"))
    assert not any(b"patient-" in path.read_bytes() for path in Path("run/wandb").rglob("*") if path.is_file())
    files = {entry.path for artifact in logged.artifacts for entry in artifact.manifest.contents}
    assert files >= {"predictions.csv", "best.ckpt", "run.json"} if upload else not files


def test_a_long_data_name_is_cut_to_fit_a_tag():
    nx.write_gml(nx.karate_club_graph(), f"{'k' * 90}.gml")
    flags = [f"--data.graph={'k' * 90}.gml", "--data.label=club", "--wandb.project=study", "--out=run"]
    assert main(["fit", "--model=label_propagation", "--threads=1", *flags]) == 0
    assert list(read_runs("run")[0].run.tags) == ["label_propagation", "graph", "k" * 64]


def test_a_bad_project_name_is_refused_before_training(capsys):
    assert main([*FIT, "--wandb.project=lab/study", "--out=run"]) == 1
    assert "A team goes in --wandb.entity" in capsys.readouterr().err
    assert not Path("run").exists()


def test_a_run_that_diverges_shows_as_failed():
    assert main([*TRACKED, "--model.lr=1e30", "--out=run"]) == 1
    (logged,) = read_runs("run")
    assert logged.exit_code == 1 and "final/val_accuracy" not in logged.summary


def test_a_resumed_job_continues_its_run_and_a_new_folder_does_not(monkeypatch, capfd):
    after_first_row(monkeypatch, lambda: signal.raise_signal(signal.SIGTERM))
    assert main([*TRACKED, "--out=run"]) == 143
    assert main([*TRACKED, "--out=run"]) == 0
    stopped, resumed = read_runs("run")
    assert (stopped.exit_code, resumed.exit_code) == (143, 0)
    assert stopped.run.run_id == resumed.run.run_id
    assert stopped.curve("step") + resumed.curve("step") == pd.read_csv("run/metrics.csv")["step"].tolist()
    command = shlex.split(capfd.readouterr().err.splitlines()[-1])
    assert command[2:] == [str(attempt.folder.resolve()) for attempt in (stopped, resumed)]

    shutil.rmtree("run")
    assert main([*TRACKED, "--out=run"]) == 0
    assert read_runs("run")[0].run.run_id != resumed.run.run_id


def test_training_outlives_the_clients_background_process(monkeypatch, capfd):
    earlier = set(psutil.Process().children())

    def kill_the_client():
        (client,) = set(psutil.Process().children()) - earlier
        client.kill()
        client.wait()

    after_first_row(monkeypatch, kill_the_client)
    assert main([*TRACKED, "--out=run"]) == 0
    assert pd.read_csv("run/metrics.csv")["epoch"].max() == 20 and read_record("run").test_accuracy
    assert "The results in run do not depend on it" in capfd.readouterr().err

    assert main([*TRACKED, "--out=next", "--seed=1"]) == 0
    assert read_runs("next")[0].exit_code == 0


def test_the_callers_own_run_stays_open():
    with wandb.init(project="theirs", dir="theirs") as theirs:
        assert main([*TRACKED, "--out=run"]) == 0
        theirs.log({"mine": 1})
    wandb.teardown()
    (ours,), (theirs,) = read_runs("run"), read_runs("theirs")
    assert (ours.run.project, ours.exit_code) == ("study", 0)
    assert theirs.curve("mine") == [1] and theirs.curve("step") == []


def test_a_finished_run_is_logged_from_its_folder_once(monkeypatch):
    assert main([*FIT, "--out=run"]) == 0
    record = read_record("run")
    arguments = (Path("run"), config_of("run"), record.identity, ("gcn", "joint", "love_island"))
    for _ in range(2):
        log_finished(RunDescription(WandbOptions("study"), *arguments))
    (logged,) = read_runs("run")
    assert logged.curve("val_loss") == pd.read_csv("run/metrics.csv")["val_loss"].tolist()

    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep1")
    for trial in ("trial1", "trial2"):
        monkeypatch.setenv("WANDB_RUN_ID", trial)
        log_finished(RunDescription(WandbOptions(), *arguments))
    scores = {logged.run.run_id: logged.summary["final/val_accuracy"] for logged in read_runs("run")[1:]}
    assert scores == {"trial1": record.val_accuracy, "trial2": record.val_accuracy}


def test_a_benchmark_has_one_summary_run_that_follows_its_records(capfd):
    assert main([*FIT, "--out=run"]) == 0
    records = [
        replace(read_record("run"), identity=f"run{seed}", seed=seed, test_accuracy=accuracy, test_score=accuracy)
        for seed, accuracy in enumerate([0.5, 0.7, 0.9])
    ]
    for count in (2, 2, 3):
        log_benchmark(WandbOptions("study", group="table"), Path("my table"), records[:count])

    first, extended = read_runs("my table")
    assert first.run.run_id == extended.run.run_id
    assert (first.run.run_group, first.run.job_type, first.exit_code) == ("table", "summary", 0)
    for logged, expected in [(first, ("gcn", 2, 0.6)), (extended, ("gcn", 3, 0.7))]:
        table = json.loads(logged.media("comparison/table").read_text())
        (row,) = pd.DataFrame(table["data"], columns=table["columns"]).itertuples()
        assert (row.model, row.runs, row.mean) == expected
        assert logged.media("comparison/figure").read_bytes().startswith(b"\x89PNG")
    assert not list(Path("home").rglob("*wandb*"))

    command = capfd.readouterr().err.splitlines()[-1].replace("wandb sync", "ls -d")
    found = subprocess.check_output(command, shell=True, text=True).splitlines()
    assert set(found) == {str(logged.folder.resolve()) for logged in (first, extended)}


def test_the_tasks_of_an_array_log_all_of_their_folders_seeds():
    flags = ["--models=features", "--data=love_island", "--model.epochs=5", "--workers=0", "--wandb.project=study"]
    for seeds in ("0,", "1,"):
        assert main(["benchmark", *flags, f"--seeds={seeds}", "--out=table"]) == 0
    *_, summary = (logged for logged in read_runs("table") if logged.run.job_type == "summary")
    table = json.loads(summary.media("comparison/table").read_text())
    assert table["data"][0][table["columns"].index("runs")] == 2


def test_a_search_is_one_run_with_a_row_per_trial():
    space = {"hidden": [4, 8]}
    tuning = graphssl.tune(
        {"name": "gcn", "epochs": 5},
        "love_island",
        space=space,
        trials=2,
        workers=0,
        out="tuning",
        wandb={"project": "study"},
    )
    (logged,) = read_runs("tuning")
    assert (logged.run.job_type, logged.exit_code) == ("tune", 0)
    assert (
        logged.curve("trial/val_score")
        == pd.read_json("tuning/trials.jsonl", lines=True, precise_float=True)["score"].tolist()
    )
    assert logged.curve("best/hidden") == [tuning.best["hidden"]]


def test_a_report_logs_the_table_of_several_folders():
    for seed in range(2):
        assert main([*FIT, f"--seed={seed}", f"--out=run{seed}"]) == 0
    assert main(["report", "run0", "run1", "--out=paper", "--metric=macro_f1", "--wandb.project=study"]) == 0
    (logged,) = read_runs("paper")
    table = json.loads(logged.media("comparison/table").read_text())
    (row,) = pd.DataFrame(table["data"], columns=table["columns"]).itertuples()
    assert (row.runs, row.metric) == (2, "macro_f1")
