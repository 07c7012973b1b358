"""Replaying a step as one CUDA graph, so that a small model costs one launch and not hundreds."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Generic, TypeVar

import torch

T = TypeVar("T")

EAGER_CALLS = 3  # The first ones build caches, workspaces and the optimiser's state.


@contextmanager
def own_stream(device: torch.device) -> Iterator[None]:
    """The default stream cannot be captured, so the whole fit runs on another. Drop its graphs before leaving."""
    if device.type != "cuda":
        yield
        return
    stream, before = _stream(device), torch.cuda.current_stream(device)
    stream.wait_stream(before)
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        before.wait_stream(stream)
        torch.cuda.empty_cache()  # No later run can use a dead graph's memory, and other jobs share the GPU.


class Replayed(Generic[T]):
    """Calls `step`, and replays it once it is known not to wait for the device. Use it inside `own_stream`.

    A replay runs no Python. So `step` must keep what changes in tensors that it updates in place, and must draw from
    `generator` or the device's default one. Either may be seeded between calls. Each replay overwrites the tensors
    that the step returned.
    """

    result: T

    def __init__(self, step: Callable[[], T], generator: torch.Generator) -> None:
        self.step, self.generator, self.calls = step, generator, 0
        self.graph: torch.cuda.CUDAGraph | None = None
        self.waits = False

    def __call__(self) -> T:
        self.calls += 1
        if self.calls == EAGER_CALLS:
            self.waits = waits_for_device(self._run)
            return self.result
        if self.calls == EAGER_CALLS + 1 and not self.waits:
            with suppress(RuntimeError):  # Such as too little memory for the graph's own pool. The step stays eager.
                self.graph = self._capture()
        (self.graph.replay if self.graph else self._run)()
        return self.result

    def _run(self) -> None:
        self.result = self.step()

    def _capture(self) -> torch.cuda.CUDAGraph:
        """Capturing runs no kernel. `torch.cuda.graph` would also wait for the device and empty its cache."""
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self.generator)
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            self._run()
        finally:
            graph.capture_end()
        return graph


def can_capture(device: torch.device) -> bool:
    return device.type == "cuda"


def waits_for_device(step: Callable[[], None]) -> bool:
    """Run `step`, and say whether it read from the device, which would break a capture."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return any("called a synchronizing" in str(each.message) for each in caught)


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """One per device, since each stream gets a cuBLAS workspace and cached memory of its own."""
    return torch.cuda.Stream(device)
