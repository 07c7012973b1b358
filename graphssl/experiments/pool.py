"""Running plans in parallel. `concurrent.futures` would fail every job when one worker dies."""

import multiprocessing
import time
from collections import Counter, deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import wait
from typing import Any

from graphssl.data.graph import Graph
from graphssl.experiments.plan import Plan
from graphssl.experiments.worker import serve
from graphssl.runs.record import Record

ATTEMPTS = 2  # A job whose worker dies is resumed once, in case the job was not the cause.
SECONDS_TO_STOP = 20.0


class Worker:
    def __init__(self, gpu: int | None) -> None:
        # Spawned, because neither CUDA nor OpenMP survives a fork.
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()
        self.gpu = gpu
        self.graph: Graph | None = None

    def start(self, plan: Plan) -> None:
        light: Any = None  # The graph travels beside the plan, and only when it changes.
        job = replace(on_gpu(plan, self.gpu), graph=light)
        with suppress(OSError):  # A dead worker is noticed when its answer is read.
            self.connection.send((job, None if plan.graph is self.graph else plan.graph))
        self.graph = plan.graph

    def answer(self) -> Record | str | None:
        """The record, an error message, or None if the worker died."""
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            self.process.join()
            return None


def on_gpu(plan: Plan, gpu: int | None) -> Plan:
    return plan if gpu is None else replace(plan, placement=replace(plan.placement, devices=[gpu]))


def run_plans(plans: Sequence[Plan], slots: Sequence[int | None]) -> Generator[tuple[Plan, Record | str], None, None]:
    """Yield each plan with its record or error message as it ends. A slot is a worker's GPU, or None."""
    waiting, deaths = deque(plans), Counter[str]()
    workers = [Worker(gpu) for gpu in slots[: len(plans)]]
    busy: dict[Worker, Plan] = {}
    try:
        while waiting or busy:
            for worker in workers:
                if waiting and worker not in busy:
                    busy[worker] = waiting.popleft()
                    worker.start(busy[worker])
            ready = wait([worker.connection for worker in busy])
            for worker in [worker for worker in busy if worker.connection in ready]:
                plan, answer = busy.pop(worker), worker.answer()
                if answer is not None:
                    yield plan, answer
                    continue
                workers[workers.index(worker)] = Worker(worker.gpu)
                deaths[plan.identity] += 1
                if deaths[plan.identity] < ATTEMPTS:
                    waiting.appendleft(plan)
                else:
                    yield (
                        plan,
                        (
                            f"Its worker died {ATTEMPTS} times (status {worker.process.exitcode}). "
                            "If memory ran out, lower --workers."
                        ),
                    )
    finally:
        _stop(workers)


def _stop(workers: list[Worker]) -> None:
    """SIGTERM lets a running job save its state first."""
    for worker in workers:
        worker.process.terminate()
    deadline = time.monotonic() + SECONDS_TO_STOP
    for worker in workers:
        worker.process.join(max(0, deadline - time.monotonic()))
        worker.process.kill()
        worker.process.join()
        worker.connection.close()
