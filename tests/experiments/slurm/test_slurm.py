"""Benchmarks and the sbatch files on a real SLURM, whose nodes must see the tests' temporary folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from processes import PATIENCE, started, wait_until

from graphssl.cli import main
from graphssl.reporting.records import load_records

SCRIPTS = Path(__file__).parents[3] / "scripts" / "slurm"
CPU = "--trainer.accelerator=cpu"
GRID = ["benchmark", "--data=love_island", "--model.epochs=10", "--seeds=2", CPU]
# The command, without its wait for the files that a killed job never wrote.
IMPATIENT = [
    sys.executable,
    "-c",
    "import sys, graphssl.cli, graphssl.experiments.slurm.cluster as cluster;"
    "cluster.SECONDS_FOR_FILES = 0; sys.exit(graphssl.cli.main())",
]
# While the file `hold` exists, a run of this model waits at its start. With `fail`, it raises.
HELD_MODEL = """
import os, pathlib, time, torch

class Held(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        if job := os.environ.get("SLURM_JOB_ID"):
            pathlib.Path(f"started-{job}").touch()
            while pathlib.Path("hold").exists():
                time.sleep(0.05)
            if pathlib.Path("fail").exists():
                raise ValueError("as asked")

    def forward(self, x, edge_index):
        return super().forward(x)
"""

# A real cluster is never used unasked.
needs_slurm = pytest.mark.skipif(
    not os.environ.get("GRAPHSSL_TEST_SLURM"), reason="needs SLURM: set GRAPHSSL_TEST_SLURM"
)


def shell(*command):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, timeout=PATIENCE).stdout


def outcomes(folder):
    return {
        run.identity: (run.variant, run.val_score, run.test_correct, run.test_roc_auc) for run in load_records(folder)
    }


def jobs_started():
    return {path.name.partition("-")[2] for path in Path().glob("started-*")}


def next_job(command, earlier):
    wait_until(lambda: jobs_started() - earlier or command.poll() is not None)
    assert command.poll() is None, command.stderr.read()
    [job] = jobs_started() - earlier
    return job


@needs_slurm
def test_a_tuned_benchmark_equals_a_local_one_and_is_sent_only_once(capsys):
    grid = [*GRID, "--models=features,gcn", "--tune=2", "--workers=0"]
    assert main([*grid, "--slurm.jobs=2", "--out=the cluster"]) == 0
    shown = capsys.readouterr().out
    assert shown.count("Sent 2 jobs") == 3  # The searches, the runs and the controls.
    assert "Does the graph help?" in shown
    assert main([*grid, "--out=local"]) == 0
    assert outcomes("the cluster") == outcomes("local")
    assert len(outcomes("local")) == 6
    assert main([*grid, "--slurm.jobs=3", "--out=the cluster"]) == 0
    assert "Sent" not in capsys.readouterr().out


@needs_slurm
def test_a_second_command_adds_no_job_and_a_killed_job_is_resumed():
    Path("held.py").write_text(HELD_MODEL)
    Path("hold").touch()
    command = [*IMPATIENT, *GRID, "--models=held.py:Held", "--slurm.jobs=1", "--out=table"]
    with started(command) as first:
        job = next_job(first, set())
    with started(command) as second:
        assert any("Waiting for 1 job that an earlier command sent" in line for line in second.stdout)
        assert jobs_started() == {job}
        shell("scancel", job)
        successor = next_job(second, {job})
        shell("scancel", "--signal=KILL", f"{successor}.0")
        next_job(second, {job, successor})
        Path("hold").unlink()
        assert "A job ended early, so what it left is sent again" in second.stdout.read()
        assert second.wait(PATIENCE) == 0
    assert len(load_records("table")) == 2


@needs_slurm
def test_a_failure_names_its_log(capsys):
    Path("held.py").write_text(HELD_MODEL)
    Path("fail").touch()
    command = [*GRID, "--models=held.py:Held", "--slurm.jobs=1", "--workers=0"]
    assert main([*command, "--slurm.partition=absent"]) == 1
    assert "SLURM refused the jobs" in capsys.readouterr().err
    assert main([*command, "--slurm.comment=[a|b]"]) == 1
    assert any("--comment='[a|b]'" in script.read_text() for script in Path().rglob("*_submission.sh"))
    log = re.search(r"The job's log is (.*)", capsys.readouterr().err)[1]
    assert "as asked" in Path(log).read_text()
    assert len(jobs_started()) == 1


@needs_slurm
@pytest.mark.parametrize(
    ("name", "size", "flags", "expected"),
    [
        ("array", ["--array=1"], ["--models=features", "--workers=0"], set(range(10, 20))),
        ("ddp", ["--ntasks-per-node=1"], ["--model=features", "--out=runs/ddp"], {0}),
    ],
)
def test_the_sbatch_files_run(name, size, flags, expected):
    Path(".venv/bin").mkdir(parents=True)
    Path(".venv/bin/activate").write_text(f'PATH="{Path(sys.executable).parent}:$PATH"')
    Path("job").write_text(re.sub(r"#SBATCH --gpus.*\n", "", (SCRIPTS / f"{name}.sbatch").read_text()))
    flags = [*flags, "--data=love_island", "--model.epochs=3", CPU]
    job = shell("sbatch", "--parsable", "--cpus-per-task=1", "--output=log", *size, "job", *flags).strip()
    wait_until(lambda: job not in shell("squeue", "--noheader", "--format=%F").split())
    assert list(Path().rglob("result.json")), Path("log").read_text()
    records = load_records("runs")
    assert {run.seed for run in records} == expected
    assert records[0].hardware.startswith("2 x") == (name == "ddp")


def test_without_slurm_there_is_one_line(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert main([*GRID, "--slurm.jobs=2"]) == 1
    assert capsys.readouterr() == (
        "",
        "error: This machine has no SLURM. Run this on a login node, or leave out --slurm.jobs.\n",
    )


def test_gpu_jobs_are_planned_without_a_gpu(capsys):
    grid = ["benchmark", "--models=gcn", "--data=love_island", "--seeds=1", "--dry_run"]
    folders = []
    other = "--slurm.additional_parameters="
    on_gpus = ["--slurm.gpus_per_node=1", "--slurm.gres=gpu:a100:1", "--trainer.accelerator=gpu", other + "{gpus: 1}"]
    for flag in (*on_gpus, "--slurm.mem=1G", other + "{constraint: nogpu}"):
        assert main([*grid, "--slurm.jobs=2", flag]) == 0
        folders.append(capsys.readouterr().out.split()[-1])
    assert [folder == folders[0] for folder in folders] == 4 * [True] + 2 * [False]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--slurm.partition=gpu"], "--slurm.jobs 10"),
        (["--slurm.jobs=0"], "greater than 0"),
        (["--slurm.jobs=1", "--slurm.time=1:00:00"], "in minutes"),
        (["--slurm.jobs=1", "--slurm.nodes=2"], "one node"),
    ],
)
def test_a_bad_setting_gets_a_message(capsys, flags, message):
    assert main([*GRID, *flags]) == 1
    assert message in capsys.readouterr().err
