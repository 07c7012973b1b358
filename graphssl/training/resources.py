"""How the C library reuses memory while a model trains."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# From glibc's malloc.h, with the values that its own tuning settles on.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
USUAL_MALLOC = {M_TRIM_THRESHOLD: 64 * 2**20, M_MMAP_THRESHOLD: 32 * 2**20, M_MMAP_MAX: 65_536}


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
