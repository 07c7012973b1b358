"""A long-lived process that does one job after another."""

import os
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle

from graphssl.training.replay import FailedCapture
from graphssl.utils.errors import GraphSSLError, OutOfGPUMemory
from graphssl.utils.interrupts import exit_on_signals


class Failure(NamedTuple):
    """A job that gave no result. After a CUDA error, the process can do no other."""

    message: str
    broke_gpu: bool = False
    filled_gpu: bool = False
    spoilt_worker: bool = False  # The GPU is sound, but this process cannot use it again.


def attempt(job: Callable[[], Any]) -> Any:
    """The job's result, or a `Failure`."""
    try:
        return job()
    except GraphSSLError as error:
        return Failure(
            error.message, filled_gpu=isinstance(error, OutOfGPUMemory), spoilt_worker=isinstance(error, FailedCapture)
        )
    except Exception as error:
        if type(error).__name__ == "AcceleratorError":
            return Failure(f"The GPU failed: {str(error).partition(chr(10))[0]}", broke_gpu=True)
        return Failure(traceback.format_exc())


def serve(connection: Connection, lifeline: Connection, environment: dict[str, str]) -> None:
    """Receive (function, plan, data) and answer with `function(plan)`, until the connection closes.

    The data is None when it is the same as the last one.
    """
    os.environ.clear()  # The fork server's variables may be out of date.
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent passes Ctrl-C on, as SIGTERM.
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()
    with exit_on_signals(), suppress(EOFError):
        data = None
        while True:
            job, new_data = connection.recv()
            data = new_data or data
            connection.send(attempt(partial(_do, job, data)))


def _do(job: bytes, data: Any) -> Any:
    function, plan = cloudpickle.loads(job)  # This loads the user's model, which can fail.
    return function(replace(plan, data=data))


def _exit_with_parent(lifeline: Connection) -> None:
    """A parent killed by SIGKILL cannot stop its workers, but its end of this pipe closes."""
    with suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(1)
