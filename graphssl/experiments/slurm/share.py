"""What one SLURM job does: its share of a benchmark, on the workers of the machine that it lands on."""

import pickle
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from graphssl.data.encoding.text_model import TextModel, embedding_on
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
REQUEUE_REFUSED, TOO_MANY_REQUEUES = "SLURM refused", "it has reached its time limit too often"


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


class TextShare(NamedTuple):
    """Texts to put into the cache of embeddings, which the login node and the jobs share."""

    model: TextModel
    texts: list[str]
    trainer: dict[str, Any]

    def do(self) -> Failures:
        with embedding_on(Placement.from_flags(self.trainer).device, quiet=False):
            self.model.embed(self.texts)
        return {}


class NotRequeued(SystemExit):
    """The job must end, and SLURM will not start it again. As an exit, it passes every handler of a run's errors."""


class ShareJob:
    """Does the share in a file, and writes its answer beside that. A job that is killed or requeued leaves no answer.

    The answer has `failures` if the work was done, an `error` if it could not be, or else why the job `stopped`.
    """

    def __call__(self, file: Path) -> None:
        answer: dict[str, Any]
        try:
            with exit_on_signals(), _exit_if_not_requeued(), as_command():
                outcome = attempt(lambda: pickle.loads(file.read_bytes()).do())
        except NotRequeued as stop:
            answer = {"stopped": stop.code}
            say(f"The job stops, and is not requeued: {stop.code}.")
        else:
            answer = {"error": outcome.message} if isinstance(outcome, Failure) else {"failures": outcome}
            if isinstance(outcome, Failure):
                say(*f"error: {outcome.message}".splitlines())
        write_json(answer_file(file), answer)

    def checkpoint(self, file: Path) -> Any:
        """submitit calls this before a time limit. The runs keep their own state, so the job only starts again."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, file)


@contextmanager
def _exit_if_not_requeued() -> Iterator[None]:
    """submitit's signal handler raises if it cannot requeue, which would pass for an error of the work itself."""
    from submitit import JobEnvironment
    from submitit.core.utils import UncompletedJobError

    number = signal.Signals[f"SIG{JobEnvironment.USR_SIG}"]
    requeue: Any = signal.getsignal(number)

    def requeue_or_exit(*details: Any) -> None:
        try:
            requeue(*details)
        except UncompletedJobError as error:
            raise NotRequeued(TOO_MANY_REQUEUES) from error
        except (subprocess.SubprocessError, OSError) as error:
            raise NotRequeued(REQUEUE_REFUSED) from error

    signal.signal(number, requeue_or_exit)
    try:
        yield
    finally:
        signal.signal(number, requeue)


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
