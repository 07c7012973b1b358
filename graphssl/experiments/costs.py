"""What a run costs: the size of its model, and the memory that it takes."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch

SECONDS_BETWEEN_READINGS = 0.05


def count_parameters(model: Any) -> int | None:
    """A network's weights, the leaves of boosted trees, a lasso's terms, or the sum over an ensemble's members."""
    if isinstance(model, torch.nn.Module):
        return sum(each.numel() for each in model.parameters() if not torch.nn.parameter.is_lazy(each))
    if hasattr(model, "booster"):
        return sum(map(int, re.findall(r"\nnum_leaves=(\d+)", model.booster.model_to_string())))
    if hasattr(model, "line"):
        return int((model.line.slopes != 0).sum()) + 1
    if hasattr(model, "members"):
        return sum(count_parameters(member.model) or 0 for member in model.members.values())
    return None


@contextmanager
def watching_memory(device: torch.device) -> Iterator[Callable[[], int]]:
    """Yields a function that gives the most bytes in use so far: by tensors on a GPU, or else by the process."""
    if device.type == "cuda":
        torch.cuda.init()
        torch.cuda.reset_peak_memory_stats(device)
        yield lambda: torch.cuda.max_memory_allocated(device)
        return
    # The system's own peak would include a worker's earlier runs.
    process, has_ended, peak = psutil.Process(), threading.Event(), 0

    def read() -> int:
        nonlocal peak
        peak = max(process.memory_info().rss, peak)
        return peak

    def watch() -> None:
        while not has_ended.wait(SECONDS_BETWEEN_READINGS):
            read()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield read
    finally:
        has_ended.set()
