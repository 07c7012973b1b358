"""Paying for the import of PyTorch and Lightning, which takes seconds, as little as possible."""

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.process import BaseProcess
from types import ModuleType
from typing import Any

# Lightning loads torchmetrics, which loads these if they are installed, for plots and for scores of audio and text.
TORCHMETRICS_EXTRAS = ("matplotlib", "scipy", "transformers")


def import_quickly(name: str) -> ModuleType:
    """An import makes no garbage, and looking for some takes a third of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return import_module(name)
    finally:
        if was_enabled:
            gc.enable()


def import_for_command(name: str) -> ModuleType:
    """Later collections, and the exit, skip all that was imported. That suits only a short-lived process."""
    is_first_use, module = name not in sys.modules, import_quickly(name)
    if is_first_use:
        gc.freeze()
    return module


def import_bare_torchmetrics() -> None:
    """Load torchmetrics as if its extras were not installed. Only for a process that runs none of the user's code."""
    from unittest.mock import patch

    from lightning_utilities.core import imports

    is_met, is_installed = imports.RequirementCache.__bool__, imports.package_available

    def is_met_and_needed(wanted: imports.RequirementCache) -> bool:
        return not (wanted.requirement or "").startswith(TORCHMETRICS_EXTRAS) and is_met(wanted)

    with (
        patch.object(imports.RequirementCache, "__bool__", is_met_and_needed),
        patch.object(imports, "package_available", lambda name: name not in TORCHMETRICS_EXTRAS and is_installed(name)),
    ):
        import_quickly("torchmetrics")


def start_fork_server() -> None:
    """Returns at once, while the server imports. It lasts as long as this process.

    Workers are forked from a process that has only imported, because neither CUDA nor OpenMP survives a fork once used.
    """
    if sys.platform != "linux":
        return
    from multiprocessing import forkserver, resource_tracker
    from unittest.mock import patch  # Slow to load, and most commands start no worker.

    forkserver.set_forkserver_preload(["graphssl.experiments.workers.preload"])
    # It must import what this process does, and not a file of the same name in the working folder.
    with patch.dict(os.environ, PYTHONSAFEPATH="1", PYTHONPATH=os.pathsep.join(map(str, sys.path))), suppress(OSError):
        resource_tracker.ensure_running()  # First, since it unblocks signals.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # Or Ctrl-C would print its traceback.
        try:
            forkserver.ensure_running()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def start_process(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    """A fork of the server, or else a fresh interpreter, as when the server's socket does not fit in TMPDIR."""

    def start(method: str) -> BaseProcess:
        context: Any = multiprocessing.get_context(method)
        process = context.Process(target=target, args=arguments, daemon=True)
        process.start()
        return process

    start_fork_server()
    # multiprocessing would run the user's script again in the new process.
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        if sys.platform == "linux":
            with suppress(OSError, EOFError):
                return start("forkserver")
        return start("spawn")
    finally:
        sys.modules["__main__"] = script
