"""What one SLURM job does: its share of a benchmark, on the workers of the machine that it lands on."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from graphssl.experiments.plan import Plan
from graphssl.experiments.search import Search, run_searches
from graphssl.experiments.workers.pool import Job, Pool
from graphssl.experiments.workers.slots import WorkerOptions
from graphssl.experiments.workers.worker import Failure, attempt
from graphssl.training.devices import Placement
from graphssl.utils.files import write_json
from graphssl.utils.interrupts import exit_on_signals
from graphssl.utils.wording import as_command, say

Failures = dict[str, str]  # A message for each plan that failed, by its identity.


class Share(NamedTuple):
    """`plans` says how large the work is, and which devices it wants."""

    work: Callable[[Pool], Failures]
    plans: Sequence[Plan]
    workers: WorkerOptions
    trainer: dict[str, Any]

    def do(self) -> Failures:
        devices = Placement.from_flags(self.trainer)
        slots = self.workers.slots(devices, self.plans)
        say(devices.describe(jobs=len(slots)))
        with Pool(slots) as pool:
            return self.work(pool)


class ShareJob:
    """Does the share in a file, and writes its answer beside that. A job that is stopped leaves no answer."""

    def __call__(self, file: Path) -> None:
        with exit_on_signals(), as_command():
            answer = attempt(lambda: pickle.loads(file.read_bytes()).do())
        if isinstance(answer, Failure):
            say(*f"error: {answer.message}".splitlines())
        write_json(
            answer_file(file), {"error": answer.message} if isinstance(answer, Failure) else {"failures": answer}
        )

    def checkpoint(self, file: Path) -> Any:
        """submitit calls this before a time limit. The runs keep their own state, so the job only starts again."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, file)


def answer_file(share: Path) -> Path:
    return share.with_suffix(".answer")


def do_runs(function: Job, plans: Sequence[Plan], pool: Pool) -> Failures:
    failures = {}
    for plan, answer in pool.run(function, plans):
        if isinstance(answer, Failure):
            failures[plan.identity] = answer.message
        say(*f"{plan.title}: {failures.get(plan.identity, 'finished')}".splitlines())
    return failures


def do_searches(searches: Sequence[Search], pool: Pool) -> Failures:
    searches = [search.restarted() for search in searches]  # An earlier attempt may have added to their logs.
    run_searches(searches, pool, quiet=False)
    return {identity: message for search in searches for identity, message in search.failures.items()}
