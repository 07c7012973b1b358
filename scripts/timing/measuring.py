"""The time and memory of calls and commands, and the machine they were measured on. Linux only."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

from graphssl.experiments.provenance import git_revision
from graphssl.utils.files import write_text


def seconds_of(function: Callable[[], Any]) -> float:
    started = time.perf_counter()
    function()
    return round(time.perf_counter() - started, 2)


def command_seconds(words: str) -> float:
    """A whole `graphssl` command, from the start of Python to its exit."""
    return seconds_of(lambda: python_output(["-m", "graphssl", *words.split()]))


def python_output(words: list[str], checkout: Path | None = None, status: int = 0) -> str:
    """What Python prints with these arguments. It imports graphssl from the checkout, if one is named."""
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    done = subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True, check=False)
    if done.returncode != status:
        raise RuntimeError(f"python {' '.join(words)} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def in_fresh_process(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """What the function returns, with the process's `wall_seconds` and `peak_gib`, imports included."""
    started = time.perf_counter()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        measured = pool.submit(_with_peak, function, *arguments).result()
    return {**measured, "wall_seconds": round(time.perf_counter() - started, 1)}


def _with_peak(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    result = function(*arguments)
    # getrusage would report the parent's peak if that is higher.
    return {**result, "peak_gib": round(int(_proc_field("self/status", "VmHWM").split()[0]) / 2**20, 2)}


def _proc_field(file: str, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.*)", Path("/proc", file).read_text(), re.MULTILINE)
    return found[1] if found else "unknown"


def save(path: Path, measurements: dict[str, Any]) -> None:
    machine = (
        f"{torch.get_num_threads()} threads, {_proc_field('cpuinfo', 'model name')} CPU, torch {torch.__version__}"
    )
    content = {"machine": machine, "git_revision": git_revision(), **measurements}
    write_text(path, json.dumps(content, indent=1) + "\n")
