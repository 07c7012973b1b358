"""Talking to SLURM: the `--slurm.*` settings, submitting through submitit, and reading the queue."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from graphssl.utils.arguments import Argument, Count, from_text
from graphssl.utils.digests import digest
from graphssl.utils.errors import GraphSSLError, unknown
from graphssl.utils.files import read_json, write_json

# Some of submitit's names have a second spelling, which its AutoExecutor uses.
ALIASES = {"timeout_min": "time", "name": "job_name", "tasks_per_node": "ntasks_per_node"}
DEFAULTS: dict[str, Any] = {"job_name": "graphssl", "time": 60, "stderr_to_stdout": True}
COLLECTIONS = ("setup", "teardown", "srun_args", "additional_parameters")
MOST_REQUEUES = 20  # After its time limit. A job resumes, so each one makes progress.
SECONDS_WITHOUT_ANSWER = 300
# sbatch would put these before the script's own options, by which the jobs are found and told apart.
OVERRIDING_VARIABLES = ("SBATCH_JOB_NAME", "SBATCH_ARRAY_INX", "SBATCH_CLUSTERS", "SLURM_CLUSTERS")
CLUSTERS_FILE = "clusters.json"


class Slurm:
    """The jobs of one folder. They are found by their name, so a later command sees those of an earlier one.

    Attributes:
        clusters: What sbatch is given as --clusters. It is empty for this machine's own.
    """

    def __init__(self, folder: Path, given: dict[str, Any], accelerator: str) -> None:
        if "jobs" not in given:
            raise GraphSSLError("Say how many jobs to send to SLURM, as in --slurm.jobs 10.")
        self.folder = folder.resolve()
        self.most_jobs: int = Argument(Count).checked("--slurm.jobs", given.pop("jobs"))
        self.settings = DEFAULTS | {"array_parallelism": self.most_jobs} | _checked(given)
        spelt = self.settings.get("additional_parameters", {})
        others = {str(name).replace("-", "_"): value for name, value in spelt.items()}
        asks_for_gpu = _asks_for_gpu(self.settings | others)
        self.has_gpus = accelerator in ("gpu", "cuda") or (accelerator == "auto" and asks_for_gpu)
        if self.has_gpus and not asks_for_gpu:
            self.settings["gpus_per_node"] = 1
        self._tag = f"-{digest([str(self.folder)])[:8]}"
        self.name = self.settings["job_name"] = f"{others.pop('job_name', self.settings['job_name'])}{self._tag}"
        self.clusters = _take_clusters(others)
        if self.clusters:
            others["clusters"] = self.clusters
        if "no_requeue" not in others:  # Some clusters refuse to requeue a job that did not ask for it.
            others["requeue"] = True
        self.settings["additional_parameters"] = others

    @property
    def cancel_command(self) -> str:
        where = ["--clusters", self.clusters] if self.clusters else []
        return shlex.join(["scancel", *where, "--name", self.name])

    def check(self) -> None:
        """Refuse now if no job could be sent."""
        if not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
            raise GraphSSLError("This machine has no SLURM. Run this on a login node, or leave out --slurm.jobs.")
        self._executor()

    def submit(self, job: Callable[[Path], None], inputs: Sequence[Path]) -> list[Path]:
        """One array, with a job for each input. Returns their logs."""
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        executor = self._executor()
        write_json(self.folder / CLUSTERS_FILE, {"clusters": self.clusters})  # A later command may name others.
        try:
            with _without_misleading_variables():
                return [each.paths.stdout for each in executor.map_array(job, inputs)]
        except (FailedJobError, FailedSubmissionError) as error:
            (self.folder / CLUSTERS_FILE).unlink()  # It may name one that does not exist.
            raise GraphSSLError(
                f"SLURM refused the jobs: {_last_line(str(error))} Change the --slurm.* settings."
            ) from error

    def queued(self, patient: bool = True) -> list[str]:
        """The state of each job that has not ended, such as "running" or "pending (Priority)"."""
        deadline, file = time.monotonic() + SECONDS_WITHOUT_ANSWER * patient, self.folder / CLUSTERS_FILE
        command = ["squeue", "--noheader", "--all", "--array", f"--user={os.getuid()}", "--format=%T|%r|%j"]
        if clusters := read_json(file)["clusters"] if file.exists() else self.clusters:
            command.append(f"--clusters={clusters}")
        # SQUEUE_PARTITION and its like would hide jobs.
        hiding = ("SQUEUE_", *OVERRIDING_VARIABLES)
        environment = {name: value for name, value in os.environ.items() if not name.startswith(hiding)}
        while (answer := subprocess.run(command, capture_output=True, text=True, env=environment)).returncode:
            if time.monotonic() >= deadline:
                raise GraphSSLError(
                    f"SLURM does not answer: {_last_line(answer.stderr)} Try again later, or leave out --slurm.jobs."
                )
            time.sleep(10)
        rows = (line.split("|", 2) for line in answer.stdout.splitlines() if line.endswith(self._tag))
        return [f"pending ({why})" if state == "PENDING" and why != "None" else state.lower() for state, why, _ in rows]

    def _executor(self) -> Any:
        try:
            import submitit
        except ImportError as error:
            raise GraphSSLError("--slurm.jobs needs submitit. Install it with `pip install submitit`.") from error
        executor = submitit.SlurmExecutor(self.folder, max_num_timeout=MOST_REQUEUES)
        known = sorted(executor._valid_parameters())
        if strangers := sorted(self.settings.keys() - set(known)):
            raise unknown("option", f"--slurm.{strangers[0]}", [f"--slurm.{name}" for name in ("jobs", *known)])
        # A job must import what this process does, the user's models included.
        paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
        setup = [*self.settings.get("setup", []), f"export PYTHONPATH={shlex.quote(paths)}"]
        executor.update_parameters(**self.settings | {"setup": setup})
        return executor


@contextmanager
def _without_misleading_variables() -> Iterator[None]:
    """Those of an allocation that this command runs in would describe the new jobs wrongly."""
    names = {name for name in OVERRIDING_VARIABLES if name in os.environ}
    if "SLURM_JOB_ID" in os.environ:
        names |= {name for name in os.environ if name.startswith("SLURM_") and name != "SLURM_CONF"}
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _take_clusters(options: dict[str, Any]) -> str:
    """Remove them from sbatch's options, which may shorten the name. Without any, the variables decide."""
    given = [options.pop(name) for name in ("clusters", "cluster") if name in options]
    named = next(filter(None, [*given, os.environ.get("SBATCH_CLUSTERS"), os.environ.get("SLURM_CLUSTERS")]), "")
    return ",".join(map(str, named)) if isinstance(named, list) else str(named)


def _asks_for_gpu(options: dict[str, Any]) -> bool:
    counts = [value for name, value in options.items() if str(name).startswith("gpus") or name == "num_gpus"]
    return any(counts) or "gpu" in str(options.get("gres"))


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    settings = {}
    for flag, text in given.items():
        name, value = ALIASES.get(flag, flag), from_text(text)
        if isinstance(value, list | dict) and name not in COLLECTIONS:
            value = text  # Brackets are sbatch's own, as in --constraint '[rack1|rack2]'.
        if name == "mem_gb":
            name, value = "mem", f"{Argument(Count).checked(f'--slurm.{flag}', value)}G"
        elif name == "time" and not (isinstance(value, int) and value > 2):
            raise GraphSSLError(f"--slurm.{flag} is in minutes, and at least 3, as in --slurm.{flag} 120.")
        elif name in ("nodes", "ntasks_per_node") and value != 1:
            raise GraphSSLError(
                f"Each job is one process on one node, so leave out --slurm.{flag}. Raise --slurm.jobs."
            )
        elif name in ("setup", "teardown", "srun_args") and isinstance(value, str):
            value = [value]
        elif name == "additional_parameters" and not isinstance(value, dict):
            raise GraphSSLError(f"--slurm.{flag} takes sbatch's options by name, as in '{{reservation: night}}'.")
        if value is not None:
            settings[name] = value
    return settings


def _last_line(text: str) -> str:
    return (text.strip().splitlines() or ["it gave no reason"])[-1].rstrip(".") + "."
