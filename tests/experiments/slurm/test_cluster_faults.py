"""Faults planted in stand-ins for SLURM's commands. submitit is real, and runs each job in this process."""

import os
import signal
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from submitit.core.submission import process_job

from graphssl import GraphSSLError
from graphssl.cli import main
from graphssl.data.encoding import text_model
from graphssl.experiments.plan import Plan
from graphssl.experiments.slurm import cluster, scheduler
from graphssl.experiments.slurm.scheduler import Slurm
from graphssl.reporting.records import load_records

BENCHMARK = ["benchmark", "--models=features", "--data=love_island", "--model.epochs=3", "--seeds=2", "--workers=0"]
BENCHMARK += ["--trainer.accelerator=cpu", "--slurm.jobs=1", "--out=table"]
# As in SLURM, a variable beats the script. `queue` has a line for each job, with its cluster before its name.
COMMANDS = {
    "sbatch": r"""
        cp "$1" script
        name=${SBATCH_JOB_NAME:-$(sed -n 's/^#SBATCH --job-name=//p' script)}
        where=${SBATCH_CLUSTERS:-${SLURM_CLUSTERS:-$(sed -n 's/^#SBATCH --clusters=//p' script)}}
        echo "${where:-local} $name" >> queue
        echo sent >> submissions
        echo "Submitted batch job $(wc -l < submissions)"
    """,
    "squeue": r"""
        where=${SLURM_CLUSTERS:-local}
        for word; do case $word in --clusters=*) where=${word#*=} ;; esac; done
        touch queue
        sed -n "s/^$where /RUNNING|None|/p" queue
    """,
    "scontrol": "echo 'Requested operation is presently disabled' >&2; exit 1",
    "srun": "exit 1",
}


@pytest.fixture(autouse=True)
def commands(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name, script in COMMANDS.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(cluster, "SHORTEST_PAUSE", 0.01)


@pytest.fixture
def running_jobs(monkeypatch):
    def submit(slurm, job, inputs, usual=Slurm.submit):
        logs = usual(slurm, job, inputs)
        handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGCONT, signal.SIGUSR2)}
        variables = {"SLURM_JOB_ID": str(submissions()), "SUBMITIT_EXECUTOR": "slurm", "SUBMITIT_FOLDER": ""}
        try:
            with monkeypatch.context() as patches:
                for name, value in variables.items():
                    patches.setenv(name, value)
                patches.setattr("submitit.core.submission.get_logger", lambda: Mock())
                patches.setattr("submitit.core.logger.get_logger", lambda: Mock())
                process_job(slurm.folder)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        Path("queue").unlink()
        return logs

    monkeypatch.setattr(Slurm, "submit", submit)


def submissions():
    return len(Path("submissions").read_text().splitlines())


def reach_the_time_limit(monkeypatch, times):
    signals = iter(range(times))

    def fit(plan, usual=Plan.fit, **how):
        if next(signals, None) is not None:
            signal.raise_signal(signal.SIGUSR2)
        return usual(plan, **how)

    monkeypatch.setattr(Plan, "fit", fit)


@pytest.mark.parametrize("late", [["result.json"], ["result.json", ".answer"]], ids=["results", "all"])
def test_files_that_nfs_shows_late_are_waited_for(late, running_jobs, monkeypatch):
    pauses = []

    def exists(path, usual=Path.exists):
        is_hidden = path.name.endswith(tuple(late)) and len(pauses) < 3 and "SLURM_JOB_ID" not in os.environ
        return usual(path) and not is_hidden

    monkeypatch.setattr(Path, "exists", exists)
    monkeypatch.setattr(cluster, "time", Mock(monotonic=lambda: 20 * len(pauses), sleep=pauses.append))
    assert main(BENCHMARK) == 0
    assert (submissions(), len(pauses), len(load_records("table"))) == (1, 3, 2)


def test_the_wait_for_a_killed_jobs_files_ends(monkeypatch, capsys):
    monkeypatch.setattr(Slurm, "queued", lambda *_, **__: [])
    monkeypatch.setattr(cluster, "SECONDS_FOR_FILES", 0.05)
    assert main(BENCHMARK) == 1
    assert submissions() == 2
    assert "ended early 2 times. If memory ran out" in capsys.readouterr().err


def test_work_whose_requeue_is_refused_is_sent_again(running_jobs, monkeypatch):
    reach_the_time_limit(monkeypatch, times=3)
    assert main(BENCHMARK) == 0
    assert (submissions(), len(load_records("table"))) == (4, 2)
    assert "#SBATCH --requeue\n" in Path("script").read_text()


def test_a_job_that_never_finishes_is_not_sent_for_ever(running_jobs, monkeypatch, capsys):
    monkeypatch.setattr(cluster, "MOST_REQUEUES", 2)
    reach_the_time_limit(monkeypatch, times=100)
    assert main(BENCHMARK) == 1
    assert submissions() == 3
    assert "raise --slurm.time" in capsys.readouterr().err


def test_work_is_sent_again_after_submitits_last_requeue(running_jobs, monkeypatch):
    monkeypatch.setattr(scheduler, "MOST_REQUEUES", 0)
    reach_the_time_limit(monkeypatch, times=1)
    assert main([*BENCHMARK, "--slurm.time=5"]) == 0  # submitit takes any signal in so short a job for a timeout.
    assert (submissions(), len(load_records("table"))) == (2, 2)


@pytest.mark.parametrize(
    ("variables", "options", "where"),
    [
        ({"SBATCH_JOB_NAME": "mine"}, {}, "local"),
        ({}, {"job-name": "mine"}, "local"),
        ({}, {"clusters": "far"}, "far"),
        ({"SBATCH_CLUSTERS": "far"}, {}, "far"),
        ({"SLURM_CLUSTERS": "far", "SLURM_JOB_ID": "7"}, {}, "far"),
    ],
)
def test_live_jobs_are_found_by_this_command_and_by_a_later_one(variables, options, where, monkeypatch):
    with monkeypatch.context() as patches:
        for name, value in variables.items():
            patches.setenv(name, value)
        first = Slurm(Path("slurm"), {"jobs": 1, "additional_parameters": options}, "cpu")
        first.submit(print, [Path("share")])
        assert first.queued() == ["running"]
    assert Path("queue").read_text().split()[0] == where
    assert ("--clusters far" in first.cancel_command) == (where == "far")
    assert Slurm(Path("slurm"), {"jobs": 1}, "cpu").queued() == ["running"]


def test_more_than_256_jobs_may_run_at_once():
    Slurm(Path("slurm"), {"jobs": 300}, "cpu").submit(print, [Path("share")] * 300)
    assert "#SBATCH --array=0-299%300\n" in Path("script").read_text()


@pytest.mark.parametrize("fails", [False, True])
def test_a_job_embeds_the_text_and_not_the_login_node(fails, running_jobs, monkeypatch, capsys):
    jobs = []

    def encode(texts, **_):
        jobs.append(os.environ.get("SLURM_JOB_ID"))
        if fails:
            raise GraphSSLError("No memory.")
        return np.array([[len(text), text.count("1")] for text in texts], np.float32)

    monkeypatch.setenv("GRAPHSSL_TEXT_CACHE", "cache")
    monkeypatch.setattr(text_model, "_require_extra", lambda: None)
    monkeypatch.setattr(text_model, "_load", lambda *_, **__: Mock(encode=encode))
    Path("model").mkdir()
    Path("nodes.csv").write_text("id,note,label\n" + "".join(f"{n},note {n},{'ab'[n % 2]}\n" for n in range(600)))
    flags = [flag for flag in BENCHMARK if flag != "--data=love_island"]
    assert main([*flags, "--data.nodes=nodes.csv", "--data.text=note", "--data.text_model=model"]) == fails
    assert set(jobs) == {"1"} and submissions() == (1 if fails else 2)
    assert ("embeds the text failed. No memory." in capsys.readouterr().err) == fails
