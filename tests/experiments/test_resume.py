"""A run that is stopped at any moment continues to the same bits."""

import os
import resource
import signal
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from lightning.pytorch.loggers import CSVLogger
from processes import finish, started, wait_until
from toy import NETWORKS, short, short_flags, toy_source

import graphssl
from graphssl.cli import main
from graphssl.testing.replay import imitated_replay
from graphssl.training import resuming
from graphssl.training.schedule import Schedule
from graphssl.utils.interrupts import Interrupted


def signal_after(monkeypatch, epochs, number=signal.SIGTERM):
    """A signal arrives during the first step of each of these epochs, in either loop."""

    def at(schedule, step, usual=Schedule.losses_at):
        if step / schedule.steps_per_epoch + 1 in epochs:
            os.kill(os.getpid(), number)
        return usual(schedule, step)

    monkeypatch.setattr(Schedule, "losses_at", at)


def assert_same_run(first, second):
    for name in ("predictions.csv", "metrics.csv"):
        assert Path(first, name).read_bytes() == Path(second, name).read_bytes()
    ours, theirs = (torch.load(Path(run, "best.ckpt"), weights_only=True)["state_dict"] for run in (first, second))
    assert all(torch.equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize("model", NETWORKS)
@pytest.mark.parametrize("batching", [[], ["--data.batch_size=11", "--data.fanout=3"]], ids=["full", "sampled"])
def test_a_run_stopped_again_and_again_equals_an_unbroken_one(model, batching, toy_flags, monkeypatch, capsys):
    command = ["fit", *short_flags(model), *toy_flags, *batching, "--trainer.accelerator=cpu", "--out"]
    assert main([*command, "unbroken"]) == 0
    last = int(Path("unbroken/metrics.csv").read_text().splitlines()[-1].split(",")[0])
    stops = {1, 4, 5, last * 3 // 4, last - 1, last}
    signal_after(monkeypatch, stops)
    for _ in stops:
        assert main([*command, "broken"]) == 128 + signal.SIGTERM
        assert not Path("broken/result.json").exists()
    capsys.readouterr()
    assert main([*command, "broken"]) == 0
    assert "Resuming" in capsys.readouterr().out
    assert_same_run("unbroken", "broken")


@pytest.mark.parametrize("model", ["gcn", "planetoid_t", "label_propagation"])
def test_each_loop_resumes_what_another_began(model, monkeypatch):
    def fit(out, **how):
        return graphssl.fit(short(model), toy_source(), out=out, trainer={"accelerator": "cpu"}, quiet=True, **how)

    fit("unbroken")
    signal_after(monkeypatch, {2, 3, 9})
    for logger in ((), CSVLogger("log")):
        with pytest.raises(Interrupted):
            fit("broken", logger=logger)
    with imitated_replay(), pytest.raises(Interrupted):
        fit("broken")
    fit("broken", logger=CSVLogger("log"))
    assert_same_run("unbroken", "broken")


def test_ctrl_c_saves_too_and_the_state_is_kept_from_other_settings(toy_flags, monkeypatch, capsys):
    command = ["fit", *short_flags("gcn"), *toy_flags, "--out=run"]
    signal_after(monkeypatch, {9}, signal.SIGINT)
    assert main(command) == 128 + signal.SIGINT
    saved = Path("run/last.ckpt").read_bytes()
    assert main([*command, "--seed=1"]) == 1
    assert "holds an unfinished run" in capsys.readouterr().err
    assert Path("run/last.ckpt").read_bytes() == saved


def test_a_run_killed_while_it_saves_every_epoch_resumes(toy_flags, monkeypatch):
    command = ["fit", *short_flags("planetoid_t", pretrain_steps=395), *toy_flags, "--trainer.accelerator=cpu", "--out"]
    always_saving = (
        "import sys, graphssl.cli, graphssl.training.resuming as c;"
        "c.SECONDS_BETWEEN_SAVES, c.MOST_TIME_SAVING = 0, 1e9; graphssl.cli.main(sys.argv[1:])"
    )
    with started([sys.executable, "-c", always_saving, *command, "killed"]) as process:
        wait_until(Path("killed/last.ckpt").exists)
        process.kill()
        assert finish(process)[0] == -signal.SIGKILL
    saved_step, steps = torch.load("killed/last.ckpt")["steps_done"], []
    usual = Schedule.losses_at
    monkeypatch.setattr(Schedule, "losses_at", lambda schedule, step: steps.append(step + 1) or usual(schedule, step))
    assert main([*command, "killed"]) == 0
    assert saved_step > 0
    assert steps == list(range(saved_step + 1, 431))
    assert main([*command, "unbroken"]) == 0
    assert_same_run("unbroken", "killed")
    assert not list(Path("killed").glob(".*.partial"))


def test_a_second_job_leaves_a_busy_folder_alone(toy_flags, capsys):
    Path("run").mkdir()
    with FileLock("run/.lock"):
        assert main(["fit", *short_flags("gcn"), *toy_flags, "--out=run"]) == 1
        assert [path.name for path in Path("run").iterdir()] == [".lock"]
    assert "Another job is running in run" in capsys.readouterr().err


def test_a_full_disk_keeps_the_last_state(toy_flags, monkeypatch, capsys):
    command = ["fit", *short_flags("gcn"), *toy_flags, "--trainer.accelerator=cpu", "--out"]
    assert main([*command, "unbroken"]) == 0
    signal_after(monkeypatch, {9})
    main([*command, "run"])
    saved = Path("run/last.ckpt").read_bytes()

    monkeypatch.setattr(resuming, "SECONDS_BETWEEN_SAVES", 0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
    try:
        status = main([*command, "run"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert "Cannot write run/last.ckpt: File too large" in capsys.readouterr().err
    assert Path("run/last.ckpt").read_bytes() == saved
    assert main([*command, "run"]) == 0
    assert_same_run("unbroken", "run")
