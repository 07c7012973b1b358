import json
import signal
import subprocess
import sys
from pathlib import Path

import networkx as nx
import psutil
import pytest
import torch
from processes import GRAPHSSL, finish, started, wait_until
from torch_geometric.data import Data, InMemoryDataset
from toy import short, tables, toy_source

import graphssl
from graphssl.cli import main
from graphssl.reporting.records import load_records
from graphssl.runs.record import unpack_bits

CPU = "--trainer.accelerator=cpu"
GRID = [
    "benchmark",
    "--models=features,gcn",
    "--data=love_island",
    "--model.epochs=10",
    "--seeds=2",
    CPU,
    "--out=table",
]
LONG = [
    *GRAPHSSL,
    "benchmark",
    "--models=gcn",
    "--data=love_island",
    "--model.epochs=600",
    "--seeds=3",
    CPU,
    "--workers=1",
]


def results(folder="table"):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("result.json")}


def predictions(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("predictions.csv")}


def test_a_grid_equals_its_fits_and_is_trained_only_once(capsys):
    assert main([*GRID, "--workers=2"]) == 0
    assert "Does the graph help?" in capsys.readouterr().out
    records, finished = load_records("table"), results()
    splits = {(record.model, record.seed): record.test_nodes for record in records}
    assert sorted((record.model, record.seed) for record in records if record.control) == [("gcn", 0), ("gcn", 1)]
    assert splits["gcn", 0] == splits["features", 0] != splits["gcn", 1] == splits["features", 1]

    fit = "fit --model=gcn --data=love_island --model.epochs=10 --seed=1 --data.split_seed=1 --threads=1 --out=fit"
    assert main([*fit.split(), CPU]) == 0
    (job,) = Path("table/love_island/gcn").glob(f"seed1-{load_records('fit')[0].identity[:8]}")
    assert (job / "predictions.csv").read_bytes() == Path("fit/predictions.csv").read_bytes()
    assert json.loads((job / "result.json").read_text())["identity"] == load_records("fit")[0].identity

    assert main(GRID) == 0
    assert results() == finished
    assert main(["report", "table"]) == main(["report", "table"]) == 0
    Path("report.md").write_text("Mine")
    assert main(["report", "table", "--out=."]) == 1
    assert Path("report.md").read_text() == "Mine"
    capsys.readouterr()
    # Only gcn has a hidden layer, and another series is other data.
    for change, reused in (("--model.hidden=8", 2), ("--data.series=9", 0), ("--data.split_seed=0", 2)):
        assert main([*GRID, change, "--dry_run"]) == 0
        shown = capsys.readouterr().out
        assert (shown.count("finished  "), shown.count("to train  ")) == (reused, 4 - reused)
    assert results() == finished


def test_a_failed_job_does_not_stop_the_others(capsys):
    assert main([*GRID, "--models=semiemb,gcn", "--model.smoothness=1e300", "--workers=0"]) == 1
    failure = "semiemb (smoothness=1e+300, epochs=10) on love_island, seed 1 failed: Training diverged"
    assert failure in capsys.readouterr().err
    assert [record.model for record in load_records("table")] == ["gcn", "gcn"]


def test_models_that_need_features_are_skipped_without_them(capsys):
    Path("nodes.csv").write_text("id,label\n" + "".join(f"{node},{'ab'[node % 2]}\n" for node in range(12)))
    Path("edges.csv").write_text("source,target\n0,2\n1,3\n")
    assert main(["benchmark", "--data.nodes=nodes.csv", "--data.edges=edges.csv", "--seeds=4-5", "--dry_run"]) == 0
    shown = capsys.readouterr().out
    assert "Skipping joint_trees" in shown and "has no features" in shown
    assert shown.count("to train  ") == 4 * 2


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--models=gcn,featurs", "Did you mean features?"),
        ("--model=gcn", "takes --models"),
        ("--worker=2", "Did you mean --workers?"),
        ("--model.hiden=3", "Did you mean --model.hidden?"),
        ("--model.lr=0", "greater than 0"),
        ("--workers=-1", "greater than or equal to 0"),
        ("--seeds=1000000000", "a count of up to 10,000"),
        ("--space.lr=[0.1]", "Add --tune"),
        ("--seeds=many", "--seeds cannot be 'many'"),
        ("--model.window=3", "--model.window"),
        ("--trainer.devices=2", "--workers"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_trained(flag, message, capsys):
    assert main([*GRID, flag]) == 1
    assert message in capsys.readouterr().err
    assert not Path("table").exists()


def test_python_takes_settings_per_model_and_a_list_makes_an_ablation():
    models = ["features", {"name": "gcn", "hidden": [4, 8]}, short("planetoid_t", alternate=[1, 1])]
    report = graphssl.benchmark(
        models, toy_source(), model={"epochs": 10}, seeds=2, out="table", workers=0, control=False
    )
    variants = report.cells.groupby("model")["variant"].agg(list)
    assert variants["features"] == ["epochs=10"]
    assert variants["gcn"] == ["hidden=4, epochs=10", "hidden=8, epochs=10"]
    assert len(variants["planetoid_t"]) == 1
    assert report.cells.equals(graphssl.report("table").cells)


def test_seed_n_takes_split_n_of_a_pyg_dataset_under_a_chosen_name():
    part = (torch.arange(60)[:, None] // 2 + torch.arange(3)) % 3
    masks = {f"{name}_mask": part == index for index, name in enumerate(["train", "val", "test"])}
    dataset = InMemoryDataset()
    dataset.data = Data(x=torch.randn(60, 4), y=torch.arange(60) % 2, edge_index=torch.randint(60, (2, 99)), **masks)
    graphssl.benchmark([short("features")], {"graph": dataset, "name": "mine"}, seeds=4, out="table", workers=0)
    runs = sorted(load_records("table"), key=lambda run: run.seed)
    assert [(run.data, run.split, run.split_index) for run in runs] == [
        ("mine", "given", index) for index in (0, 1, 2, 0)
    ]
    for run in runs:
        assert unpack_bits(run.test_nodes).tolist() == masks["test_mask"][:, run.split_index].tolist()
    assert graphssl.fit(short("features"), dataset, seed=5).split_index == 2


def test_runs_with_other_column_roles_or_an_edited_split_are_kept_apart():
    nodes, edges = tables(toy_source())
    nodes["bio"] = [f"likes {label} {index}" for index, label in enumerate(nodes["label"])]
    edited = nodes.assign(split=nodes["split"].replace({"val": "test", "test": "val"}))
    for table, options in [(nodes, {}), (nodes, {"text": "bio"}), (edited, {})]:
        graphssl.benchmark(
            [short("features")], {"nodes": table, "edges": edges, **options}, seeds=2, out="table", workers=0
        )
    cells = graphssl.report("table").cells
    assert cells["runs"].tolist() == [2, 2, 2]
    assert cells["column"].nunique() == 3


def test_data_sets_are_listed_by_name_or_file_in_flags_or_a_config(capsys):
    nx.write_graphml(nx.karate_club_graph(), "club.graphml")
    Path("club.graphml").write_text(Path("club.graphml").read_text().replace('"club"', '"label"'))
    Path("mine.yaml").write_text("data: [love_island, club.graphml]\nmodels: [{name: gcn, hidden: [4, 8]}]")
    for flags in (["--config=mine.yaml"], ["--data=love_island,club.graphml", "--models=gcn,deepwalk"]):
        assert main(["benchmark", *flags, "--seeds=1", "--dry_run"]) == 0
        shown = capsys.readouterr().out
        assert shown.count(" on club, seed") == shown.count(" on love_island, seed") == 2


def test_a_finished_run_that_lost_a_file_is_refused(capsys):
    command = [*GRID, "--models=features", "--workers=0"]
    assert main(command) == 0
    next(Path("table").rglob("best.ckpt")).unlink()
    assert main(command) == 1
    assert "best.ckpt is missing" in capsys.readouterr().err


def workers(process):
    return [worker for fork_server in process.children() for worker in fork_server.children()]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_benchmark_survives_signals_and_a_workers_death():
    for seed, (number, status) in enumerate([(signal.SIGTERM, 143), (signal.SIGKILL, -9)]):
        with started([*LONG, "--out=broken"]) as process:
            wait_until(lambda seed=seed: list(Path("broken").glob(f"*/*/seed{seed}-*/config.yaml")))
            children = process.children(recursive=True)
            process.send_signal(number)
            assert finish(process)[0] == status
        wait_until(lambda children=children: all(map(is_gone, children)))
    with started([*LONG, "--out=broken"]) as process:
        wait_until(lambda: list(Path("broken").glob("*/*/seed2-*/config.yaml")))
        workers(process)[0].kill()
        assert finish(process)[::2] == (0, "")
    assert main([*LONG[len(GRAPHSSL) :], "--out=unbroken"]) == 0
    assert len(predictions("broken")) == 3
    assert predictions("broken") == predictions("unbroken")


LINGERING = """
import pathlib, time, torch

class Lingering(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def forward(self, x):
        pathlib.Path("training").touch()
        time.sleep(0.2)
        return super().forward(x)
"""


def test_a_run_saves_its_state_when_every_process_is_signalled_as_slurm_does():
    Path("own.py").write_text(LINGERING)
    with started([*GRAPHSSL, *GRID, "--models=own.py:Lingering", "--model.epochs=1000", "--workers=1"]) as process:
        wait_until(Path("training").exists)
        for member in [*process.children(recursive=True), process]:
            member.terminate()
        assert finish(process)[0] == 143
    assert len(list(Path("table").rglob("last.ckpt"))) == 1


def test_workers_neither_run_the_users_script_nor_import_from_the_working_folder():
    Path("lightning.py").write_text("open('shadowed', 'w')")
    Path("code").mkdir()
    Path("code/script.py").write_text(
        "import graphssl\n"
        "print('started')\n"
        "graphssl.benchmark('features', 'love_island', seeds=2, workers=2, out='table', quiet=True)\n"
    )
    assert subprocess.check_output([sys.executable, "code/script.py"], text=True) == "started\n"
    assert len(predictions("table")) == 2 and not Path("shadowed").exists()


def test_workers_start_without_the_fork_server(monkeypatch):
    def refuse(*_):
        raise OSError("AF_UNIX path too long")

    monkeypatch.setattr("multiprocessing.forkserver.ensure_running", refuse)
    monkeypatch.setattr("multiprocessing.forkserver.connect_to_new_process", refuse)
    assert main([*GRID, "--models=features", "--seeds=1", "--workers=1"]) == 0
    assert len(predictions("table")) == 1
