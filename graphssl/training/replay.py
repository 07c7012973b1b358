"""Replaying a step as one CUDA graph, so that a small model costs one launch and not hundreds."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Generic, TypeVar

import torch

from graphssl.utils.errors import GraphSSLError
from graphssl.utils.wording import say

T = TypeVar("T")

EAGER_CALLS = 3  # The first ones build caches, workspaces and the optimiser's state.
FIRST_TORCH_THAT_FINDS_GENERATORS = "2.14.dev0"  # It warns of each one that is registered.


class FailedCapture(GraphSSLError):
    """PyTorch may have left its generators and its allocator in the middle of the capture, so the process is spoilt."""


@contextmanager
def own_stream(device: torch.device) -> Iterator[None]:
    """The default stream cannot be captured, so the whole fit runs on another. Drop its graphs before leaving."""
    if device.type != "cuda":
        yield
        return
    # For good, as Lightning does. Going back to device 0 after the stream would open a context there too.
    torch.cuda.set_device(device)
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
            self.graph = self._capture_if_it_fits()
        (self.graph.replay if self.graph else self._run)()
        return self.result

    def _run(self) -> None:
        self.result = self.step()

    def _capture_if_it_fits(self) -> torch.cuda.CUDAGraph | None:
        """A lack of memory lets the capture end cleanly. If ending it fails too, that error is the one caught here."""
        try:
            return self._capture()
        except torch.OutOfMemoryError:
            say(
                "The GPU has too little memory to replay a step, so it runs more slowly without.",
                to_stderr=True,
            )
        except RuntimeError as error:
            cause = str(error.__context__ or error).partition("\n")[0].rstrip(".")
            raise FailedCapture(
                f"A step could not be captured for replay: {cause}. "
                "Run this again in a new process, with --replay false."
            ) from error
        torch.cuda.empty_cache()  # The abandoned graph's memory.
        return None

    def _capture(self) -> torch.cuda.CUDAGraph:
        """Capturing runs no kernel."""
        torch.cuda.empty_cache()  # A graph has a pool of its own, and cannot release cached memory once it has begun.
        graph = torch.cuda.CUDAGraph()
        if torch.__version__ < FIRST_TORCH_THAT_FINDS_GENERATORS:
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
