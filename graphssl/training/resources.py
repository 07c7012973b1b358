"""Process-wide settings that a run changes, and puts back when it ends."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# From glibc's malloc.h, with the values that its own tuning settles on.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
USUAL_MALLOC = {M_TRIM_THRESHOLD: 64 * 2**20, M_MMAP_THRESHOLD: 32 * 2**20, M_MMAP_MAX: 65_536}


@contextmanager
def cpu_threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def restoring_torch_flags() -> Iterator[None]:
    """A Trainer sets these for the whole process."""
    is_strict, only_warns = (
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
    )
    benchmarks = torch.backends.cudnn.benchmark
    try:
        yield
    finally:
        if is_strict != torch.are_deterministic_algorithms_enabled():  # The call imports much of the compiler.
            torch.use_deterministic_algorithms(is_strict, warn_only=only_warns)
        torch.backends.cudnn.benchmark = benchmarks


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Keep freed blocks for the next step, as PyTorch does on a GPU.

    glibc hands every block above 32 MiB back to the kernel. On a million nodes, faulting those pages in
    again takes longer than the step's arithmetic.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        for option, value in USUAL_MALLOC.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)
