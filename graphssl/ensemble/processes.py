"""Doing the fits of an ensemble side by side, on several cores or GPUs."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Generic, Self, TypeVar

import cloudpickle
import torch

from graphssl.utils.errors import GraphSSLError
from graphssl.utils.interrupts import exit_on_signals
from graphssl.utils.startup import start_process

Job = TypeVar("Job")
Result = TypeVar("Result")

SECONDS_BETWEEN_SIGNS_OF_LIFE, SECONDS_TO_STOP = 15.0, 20.0


def can_start_processes() -> bool:
    """A benchmark's worker may have no children, and only Linux forks safely."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


class Processes(Generic[Job, Result]):
    """Workers with one thread each, which start when they are first needed and last until the block ends.

    Args:
        work: Does a job on a GPU, or with None on the CPU.
        slots: Each worker's GPU, or None. With a single slot, the jobs are done in this process.
    """

    def __init__(self, work: Callable[[Job, int | None], Result], slots: Sequence[int | None]) -> None:
        self.work, self.slots = work, slots
        self._workers: dict[Connection, BaseProcess] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._workers.values():
            process.terminate()  # A network saves its state first.
        for connection, process in self._workers.items():
            connection.close()
            process.join(SECONDS_TO_STOP)
            process.kill()

    def run(self, jobs: deque[Job], while_waiting: Callable[[], None]) -> Iterator[tuple[Job, Result]]:
        """Start the jobs in their order, and yield each with its result as it ends. The caller may change `jobs`."""
        while jobs and len(self.slots) == 1:
            job = jobs.popleft()
            yield job, self.work(job, self.slots[0])
        busy: dict[Connection, Job] = {}
        while jobs or busy:
            while len(self._workers) < min(len(self.slots), len(busy) + len(jobs)):
                self._start(self.slots[len(self._workers)])
            for connection in [each for each in self._workers if each not in busy][: len(jobs)]:
                busy[connection] = jobs.popleft()
                with suppress(OSError):  # A dead worker is noticed when its answer is read.
                    connection.send_bytes(cloudpickle.dumps(busy[connection]))
            ready = wait(list(busy), SECONDS_BETWEEN_SIGNS_OF_LIFE)
            for connection in [each for each in busy if each in ready]:
                yield busy.pop(connection), _answer(connection)
            while_waiting()

    def _start(self, gpu: int | None) -> None:
        ours, theirs = multiprocessing.Pipe()
        process: BaseProcess
        if gpu is None:
            # A fork shares the graph and starts at once. OpenMP survives it as long as the child keeps to one thread.
            process = multiprocessing.get_context("fork").Process(
                target=_serve, args=(theirs, self.work, gpu, [ours, *self._workers]), daemon=True
            )
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                process.start()
        else:  # CUDA does not survive a fork.
            process = start_process(_serve, theirs, cloudpickle.dumps(self.work), gpu, [])
        theirs.close()
        self._workers[ours] = process


def _answer(connection: Connection) -> Any:
    try:
        answer = cloudpickle.loads(connection.recv_bytes())
    except (EOFError, OSError):
        raise GraphSSLError("A process that trained a member died. If memory ran out, lower --threads.") from None
    if isinstance(answer, BaseException):
        raise answer
    return answer


def _serve(connection: Connection, work: Any, gpu: int | None, inherited: list[Connection]) -> None:
    for other in inherited:
        other.close()
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent passes Ctrl-C on, as SIGTERM.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    work = cloudpickle.loads(work) if isinstance(work, bytes) else work
    with exit_on_signals(), suppress(EOFError, OSError):
        while True:
            job = cloudpickle.loads(connection.recv_bytes())
            try:
                answer = work(job, gpu)
            except Exception as error:
                error.add_note(traceback.format_exc())
                answer = error
            connection.send_bytes(cloudpickle.dumps(answer))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
