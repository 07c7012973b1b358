"""Bringing a grid to completion: finished runs are kept, and the rest go to the workers."""

import sys
from contextlib import closing
from typing import NamedTuple

from joblib import cpu_count

from graphssl.errors import GraphSSLError
from graphssl.escape import terminal_text
from graphssl.experiments.grid import Grid
from graphssl.experiments.plan import Plan
from graphssl.experiments.pool import run_plans
from graphssl.experiments.progress import show_progress
from graphssl.runs.record import Record
from graphssl.tracking.tracker import log_finished


class Outcome(NamedTuple):
    records: list[Record]
    failures: int


def worker_slots(gpus: list[int], workers: int | None, jobs_per_gpu: int, threads: int) -> list[int | None]:
    """Each worker's GPU, or None on a CPU, where by default there are as many as fill the allotted cores."""
    if not gpus:
        return [None] * (workers or max(1, cpu_count() // threads))
    return [gpus[slot % len(gpus)] for slot in range(workers or len(gpus) * jobs_per_gpu)]


def finished_record(plan: Plan) -> Record | None:
    try:
        return plan.folder.finished_record()
    except GraphSSLError:  # Its job will fail with this message, and the others go on.
        return None


def run_grid(grid: Grid, workers: int | None = None, jobs_per_gpu: int = 1, quiet: bool = False) -> Outcome:
    records = {plan.identity: record for plan in grid.plans if (record := finished_record(plan))}
    pending = list({plan.identity: plan for plan in grid.plans if plan.identity not in records}.values())
    if not quiet:
        print(f"Runs: {len(records)} finished, {len(pending)} to train in {grid.out}", flush=True)
    for plan in grid.plans:
        if plan.identity in records:
            log_finished(*plan.tracking, quiet=True)
    threads = max((plan.settings.run.threads or 1 for plan in pending), default=1)
    failures = 0
    with (
        show_progress("run", len(pending), quiet) as update,
        closing(run_plans(pending, worker_slots(grid.gpus, workers, jobs_per_gpu, threads))) as answers,
    ):
        for done, (plan, answer) in enumerate(answers, start=1):
            if isinstance(answer, Record):
                records[plan.identity] = answer
            else:
                failures += 1
                print(f"error: {title(plan)} failed: {answer}", file=sys.stderr, flush=True)
            update(done, title(plan))
    return Outcome([records[plan.identity] for plan in grid.plans if plan.identity in records], failures)


def title(plan: Plan) -> str:
    return terminal_text(f"{plan.settings.model} on {plan.graph.source.name}, seed {plan.settings.run.seed}")
