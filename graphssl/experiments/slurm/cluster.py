"""A benchmark's work, divided among SLURM jobs and followed to its end."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import cloudpickle
from filelock import AcquireReturnProxy, FileLock, Timeout

from graphssl.data.encoding.text_model import TextModel
from graphssl.experiments.plan import Plan
from graphssl.experiments.search import Search, read_log
from graphssl.experiments.settings import TRAINER_DEFAULTS, sections
from graphssl.experiments.slurm.scheduler import CLUSTERS_FILE, MOST_REQUEUES, Slurm
from graphssl.experiments.slurm.share import (
    REQUEUE_REFUSED,
    Failures,
    Share,
    ShareJob,
    TextShare,
    answer_file,
    do_runs,
    do_searches,
)
from graphssl.experiments.workers.pool import ATTEMPTS, Job, Pool
from graphssl.experiments.workers.slots import WorkerOptions
from graphssl.experiments.workers.worker import Failure, attempt
from graphssl.runs.record import RESULT_FILE
from graphssl.training.devices import Placement
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import atomic_write, read_json
from graphssl.utils.progress import show_progress
from graphssl.utils.text import counted
from graphssl.utils.wording import say

Item = TypeVar("Item")

# The queue is read less often as the wait grows, to spare the controller.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
SECONDS_FOR_FILES = 70.0  # NFS remembers for up to a minute that a file was absent.


class Cluster:
    """Stands in for a `Pool`. Entering it waits for the folder's earlier jobs, so that no work is sent twice.

    Args:
        trainer: The user's flags, from which each job finds its devices.

    Attributes:
        placement: The kind of device, which is part of a run's identity and so is settled before any job starts.
    """

    def __init__(self, slurm: Slurm, workers: WorkerOptions, trainer: dict[str, Any], quiet: bool) -> None:
        self.slurm, self.quiet = slurm, quiet
        own = {name: sections()["trainer."][name].checked(f"--trainer.{name}", trainer[name]) for name in trainer}
        self.trainer = TRAINER_DEFAULTS | {"devices": -1} | own
        if slurm.has_gpus or self.trainer["accelerator"] == "auto":
            self.trainer["accelerator"] = "gpu" if slurm.has_gpus else "cpu"
        self.placement = Placement("cuda", [0], 1) if slurm.has_gpus else Placement.from_flags(self.trainer)
        self.workers = WorkerOptions(workers.workers, workers.jobs_per_gpu)
        self._held = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._lock())
            if earlier := self.slurm.queued(patient=False):
                self._say(f"Waiting for {counted(len(earlier), 'job')} that an earlier command sent.")
                with show_progress("job", len(earlier), self.quiet) as update:
                    for states in self._watch():
                        update(max(0, len(earlier) - len(states)), _summary(states))
            self._tidy()
            self._held = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def describe(self) -> str:
        device = (
            "the GPUs that each job is given" if self.slurm.has_gpus else "CPU (--slurm.gpus_per_node asks for GPUs)"
        )
        return f"Device: {device}, in up to {counted(self.slurm.most_jobs, 'job')} at a time."

    def run(self, function: Job, plans: Sequence[Plan]) -> Iterator[tuple[Plan, Any]]:
        """Yield each plan with its record or a `Failure`. `function` must finish the plan's run."""
        failures, waiting = Failures(), {plan.identity: plan for plan in plans}

        def is_finished(plan: Plan) -> bool:
            return (plan.folder.path / RESULT_FILE).exists()

        for _ in self._do(partial(do_runs, function), plans, lambda plan: plan, is_finished, failures):
            for plan in list(filter(is_finished, waiting.values())):
                yield waiting.pop(plan.identity), attempt(plan.folder.finished_record)
        yield from ((plan, Failure(failures[identity])) for identity, plan in waiting.items())

    def run_searches(self, searches: Sequence[Search]) -> None:
        """Each search stays within one job, since its rounds follow one another."""
        failures, total = Failures(), sum(search.size for search in searches)

        def is_finished(search: Search) -> bool:
            return search.restarted().replay(failures)

        with show_progress("trial", total, self.quiet) as update:
            for states in self._do(do_searches, searches, lambda search: search.base, is_finished, failures):
                update(min(total, sum(len(read_log(search.log)) for search in searches)), _summary(states))
        for search in searches:
            if not search.replay(failures):
                raise GraphSSLError(f"The search for {search.base.title} failed. {failures[search.base.identity]}")

    def embed(self, model: TextModel, texts: list[str]) -> None:
        """Fill the cache in a job. Planning needs the embeddings, since they are part of each run's identity."""
        with self:
            file = self._write(TextShare(model, texts, self.trainer))
            (log,) = self.slurm.submit(ShareJob(), [file])
            self._say(f"Sent a job to SLURM to embed {counted(len(texts), 'text')}. The runs are sent when it ends.")
            for _ in self._watch():
                pass
            deadline = time.monotonic() + SECONDS_FOR_FILES
            while not answer_file(file).exists() and time.monotonic() < deadline:
                time.sleep(SHORTEST_PAUSE)
            answer = read_json(answer_file(file)) if answer_file(file).exists() else {}
            self._tidy()
        if "failures" not in answer:
            why = answer.get("error", "It ended early. Run this again to go on, or raise --slurm.time or --slurm.mem.")
            raise GraphSSLError(f"The job that embeds the text failed. {why.rstrip()} The job's log is {log}")

    def _do(
        self,
        work: Callable[[Sequence[Item], Pool], Failures],
        items: Sequence[Item],
        plan_of: Callable[[Item], Plan],
        is_finished: Callable[[Item], bool],
        failures: Failures,
    ) -> Iterator[list[str]]:
        """Send what is unfinished, and yield the jobs' states until they end. What stays so is put in `failures`."""

        def left(some: Sequence[Item]) -> list[Item]:
            return [item for item in some if plan_of(item).identity not in failures and not is_finished(item)]

        setbacks = Counter[tuple[str, bool]]()
        while items := left(items):
            count = min(len(items), self.slurm.most_jobs)
            parts = [items[start::count] for start in range(count)]
            shares = [
                Share(partial(work, part), list(map(plan_of, part)), self.workers, self.trainer) for part in parts
            ]
            files = list(map(self._write, shares))
            logs = self.slurm.submit(ShareJob(), files)
            self._say(
                f"Sent {counted(count, 'job')} to SLURM, with logs in {self.slurm.folder}. They go on if this command "
                f"is stopped, and `{self.slurm.cancel_command}` ends them."
            )
            yield from self._watch()
            deadline = time.monotonic() + SECONDS_FOR_FILES
            for part, file, log in zip(parts, files, logs, strict=True):
                where = f"The job's log is {log}"
                while True:  # What a job wrote may not show here yet.
                    answer = read_json(answer_file(file)) if answer_file(file).exists() else {}
                    failures |= {key: f"{why.rstrip()} {where}" for key, why in answer.get("failures", {}).items()}
                    unfinished = [plan_of(item).identity for item in left(part)]
                    if not unfinished or answer.keys() & {"error", "stopped"} or time.monotonic() >= deadline:
                        break
                    yield ["ended, awaiting its files"]
                    time.sleep(SHORTEST_PAUSE)
                reasons = _reasons(answer, unfinished, setbacks)
                failures |= {identity: f"{why.rstrip()} {where}" for identity, why in reasons.items()}
                if len(unfinished) > len(reasons):
                    self._say(f"A job ended early, so what it left is sent again. {where}")
            self._tidy()
        yield []

    def _write(self, share: Share | TextShare) -> Path:
        path = self.slurm.folder / f"{uuid.uuid4().hex}.share"
        with atomic_write(path) as file:
            cloudpickle.dump(share, file)
        return path

    def _tidy(self) -> None:
        """Once no job is left, only the logs are of use. A share holds a copy of the data."""
        for pattern in ("*.share", "*.answer", "*_submitted.pkl", "*_result.pkl", CLUSTERS_FILE):
            for file in self.slurm.folder.glob(pattern):
                file.unlink(missing_ok=True)

    def _watch(self) -> Iterator[list[str]]:
        started, shown = time.monotonic(), ""
        while states := self.slurm.queued():
            # A job can be held for good, as by a partition's time limit, and the user must learn why.
            if all(state.startswith("pending (") for state in states) and _summary(states) != shown:
                self._say(f"Jobs: {(shown := _summary(states))}")
            yield states
            time.sleep(min(LONGEST_PAUSE, max(SHORTEST_PAUSE, (time.monotonic() - started) / 20)))

    def _lock(self) -> AcquireReturnProxy:
        lock = FileLock(self.slurm.folder / ".lock")
        try:
            self.slurm.folder.mkdir(parents=True, exist_ok=True)
            return lock.acquire(blocking=False)
        except Timeout:
            self._say("Waiting for another command that follows this folder's jobs.")
            return lock.acquire(poll_interval=SHORTEST_PAUSE)
        except OSError as error:
            raise GraphSSLError(
                f"Cannot write to {self.slurm.folder}: {error.strerror}. Choose another --out."
            ) from error

    def _say(self, line: str) -> None:
        if not self.quiet:
            say(line)


def _reasons(answer: dict[str, Any], unfinished: Sequence[str], setbacks: Counter[tuple[str, bool]]) -> Failures:
    """Why the rest of a job's work failed. That of a job that was stopped has not failed while tries remain.

    Sending it again stands in for a requeue that SLURM refused, and so has as many tries.
    """
    if answer and "stopped" not in answer:
        return dict.fromkeys(unfinished, answer.get("error", "Its job left no result."))
    was_refused = answer.get("stopped") == REQUEUE_REFUSED
    tries = 1 + MOST_REQUEUES if was_refused else ATTEMPTS
    setbacks.update((identity, was_refused) for identity in unfinished)
    remedy = "Run this again to go on, or raise --slurm.time." if answer else "If memory ran out, raise --slurm.mem."
    message = f"Its job ended early {tries} times. {remedy}"
    return {identity: message for identity in unfinished if setbacks[identity, was_refused] >= tries}


def _summary(states: Sequence[str]) -> str:
    return ", ".join(f"{count} {state}" for state, count in sorted(Counter(states).items()))
