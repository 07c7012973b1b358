"""Several processes under DDP, on the CPU and on loopback."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from processes import GRAPHSSL, finish, started, wait_until
from toy import short_flags
from wandb_files import isolate, read_runs

from graphssl.cli import main
from graphssl.training.devices import Placement

PROBE = str(Path(__file__).with_name("ddp_probe.py"))
TWO = ["--trainer.accelerator=cpu", "--trainer.devices=2"]
ONE_BY_TRAINER = ["--trainer.accelerator=cpu", "--trainer.log_every_n_steps=1"]
NO_DROPOUT = short_flags("gcn", dropout=0, input_dropout=0)


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


def succeed(command, **options):
    with started(command, **options) as process:
        status, out, err = finish(process)
    assert status == 0, err
    assert PROBE in command or not err  # The probe imports torch before the command can quieten it.
    return out


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def ranks_with_equal_weights():
    first, second = (torch.load(f"rank{rank}of2.pt") for rank in range(2))
    assert all(torch.equal(weight, second["weights"][name]) for name, weight in first["weights"].items())
    return first, second


def test_two_ranks_divide_a_gcn_step_and_count_each_node_once(toy_flags):
    succeed([sys.executable, PROBE, "fit", *NO_DROPOUT, *toy_flags, *ONE_BY_TRAINER, "--out=one"])
    out = succeed([sys.executable, PROBE, "fit", *NO_DROPOUT, *toy_flags, *TWO, "--out=two"])
    alone, (first, second) = torch.load("rank0of1.pt"), ranks_with_equal_weights()
    assert (len(first["targets"]), len(second["targets"])) == (11, 10)
    assert sorted(first["targets"] + second["targets"]) == alone["targets"]
    torch.testing.assert_close(first["gradients"], alone["gradients"])
    # 29 validation nodes, so a padded share would show.
    pd.testing.assert_frame_equal(pd.read_csv("two/metrics.csv"), pd.read_csv("one/metrics.csv"), atol=1e-4)
    assert out.count("saved in two") == 1
    assert {path.name for path in Path("two").iterdir()} == {path.name for path in Path("one").iterdir()}


COUNTING_MODEL = """
from torchmetrics import SumMetric
from graphssl.models import GCN

class Nodes(SumMetric):
    def update(self, probabilities, labels):
        super().update(len(labels))

class Counting(GCN):
    def configure_metrics(self):
        return {"nodes": Nodes()}
"""


def test_a_models_own_metric_counts_each_node_once_and_reaches_wandb(toy_flags, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path / "home")
    Path("counting.py").write_text(COUNTING_MODEL)
    flags = ["--model=counting.py:Counting", "--model.epochs=3", "--wandb.project=test", "--out=run"]
    succeed([sys.executable, PROBE, "fit", *flags, *toy_flags, *TWO])
    assert json.loads(Path("run/result.json").read_text())["own_scores"] == {"val_nodes": 29, "test_nodes": 65}
    (logged,) = read_runs("run")
    assert (logged.curve("val_nodes"), logged.curve("final/test_nodes")) == ([29] * 3, [65])


@pytest.mark.parametrize(("model", "floor"), [("gcn", 0.79), ("planetoid_t", 0.73), ("planetoid_i", 0.63)])
@pytest.mark.long
def test_accuracy_on_cora_holds(real_data, model, floor):
    succeed([sys.executable, PROBE, "fit", "--model", model, "--data=cora", *TWO, "--out=run"])
    ranks_with_equal_weights()
    assert json.loads(Path("run/result.json").read_text())["val_accuracy"] > floor


def test_two_torchrun_nodes_write_one_folder_and_one_wandb_run(toy_flags, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path / "home")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    launcher += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={free_port()}"]
    fit = [PROBE, "fit", *short_flags("deepwalk"), *toy_flags, "--trainer.accelerator=cpu", "--trainer.num_nodes=2"]
    fit += ["--wandb.project=test", "--out=run"]
    with started([*launcher, "--node-rank=0", *fit]) as first, started([*launcher, "--node-rank=1", *fit]) as second:
        (first_status, first_out, _), (second_status, second_out, _) = finish(first), finish(second)
    assert (first_status, second_status, second_out) == (0, 0, "")
    assert "saved in run" in first_out
    ranks_with_equal_weights()
    assert [run.exit_code for run in read_runs(Path("run"))] == [0]


def test_two_srun_tasks_join_one_run(toy_flags):
    slurm = {"NTASKS": "2", "NTASKS_PER_NODE": "2", "NODEID": "0", "STEP_ID": "0", "JOB_ID": "1", "JOB_NAME": "fit"}
    shared = {**os.environ, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    tasks = [
        shared | {f"SLURM_{name}": value for name, value in {**slurm, "PROCID": rank, "LOCALID": rank}.items()}
        for rank in "01"
    ]
    command = [sys.executable, PROBE, "fit", *short_flags("features"), *toy_flags, *TWO, "--data.batch_size=1"]
    with started(command, env=tasks[0]) as first, started(command, env=tasks[1]) as second:
        assert (finish(first)[0], finish(second)[0]) == (0, 0)
    ranks_with_equal_weights()
    assert len(list(Path("runs").glob("*/result.json"))) == 1


def test_a_launcher_that_disagrees_with_the_flags_is_refused(toy_flags, monkeypatch, capsys):
    for name, value in {"SLURM_NTASKS": "3", "SLURM_STEP_ID": "0"}.items():
        monkeypatch.setenv(name, value)
    assert main(["fit", "--model=gcn", *toy_flags, *TWO]) == 1
    assert "srun started 3 processes" in capsys.readouterr().err


def test_sigterm_to_one_rank_stops_both_and_the_run_resumes_exactly(toy_flags):
    command = [*GRAPHSSL, "fit", *short_flags("planetoid_t", pretrain_steps=595), *toy_flags, *TWO]
    with started([*command, "--out=broken"]) as process:
        wait_until(lambda: process.stdout.readline().startswith("epoch"))
        (other_rank,) = process.children()
        process.terminate()
        assert finish(process)[0] in (128 + signal.SIGTERM, -signal.SIGKILL)
    wait_until(lambda: not other_rank.is_running() or other_rank.status() == "zombie")
    assert "Resuming" in succeed([*command, "--out=broken"])
    succeed([*command, "--out=unbroken"])
    assert Path("broken/predictions.csv").read_bytes() == Path("unbroken/predictions.csv").read_bytes()


@pytest.mark.parametrize("shell", [{"STEP_ID": "4294967290"}, {"JOB_NAME": "bash"}, {"PTY_PORT": "4000"}])
def test_an_interactive_slurm_shell_waits_for_no_other_task(shell, monkeypatch):
    def environment(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"SLURM_{name}", value)
        return type(Placement("cpu", [0, 1], 1).trainer_arguments()["plugins"][0]).__name__

    assert environment(NTASKS="2", NTASKS_PER_NODE="2", STEP_ID="0", JOB_NAME="fit") == "SLURMEnvironment"
    assert environment(**shell) == "LightningEnvironment"


def test_a_run_names_its_device_and_what_to_install_for_an_unusable_gpu(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    command = ["fit", *short_flags("features"), "--data=love_island"]
    assert main(command) == 0
    assert "Device: CPU, threads: 1, processes: 1.\n" in capsys.readouterr().out
    (tmp_path / "nvidia-smi").touch(0o755)
    assert main([*command, "--seed=1"]) == 0
    assert "cu126 serves older drivers" in capsys.readouterr().out
