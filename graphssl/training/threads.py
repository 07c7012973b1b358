"""CPU threads: as many as the work can use, and none that spin against other jobs."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import torch
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from graphssl.data.graph import GraphSize

# A step's work, in stored values that it reads. With less than this for each thread, waking them costs what they save.
VALUES_PER_THREAD, VALUES_PER_NODE = 150_000, 30
SECONDS_BETWEEN_LOOKS, MOST_PREEMPTIONS = 0.05, 8


def usable_cores() -> int:
    """Not every cluster hides the cores that a job was not given."""
    return min(cpu_count(), int(os.environ.get("SLURM_CPUS_ON_NODE", sys.maxsize)))


def work_of(size: GraphSize, is_dense: bool = False) -> int:
    return size.values + size.nodes * (VALUES_PER_NODE + is_dense * size.columns)


def threads_for(size: GraphSize, is_dense: bool) -> int:
    """It depends on no passing load, since the last bits of a result depend on it.

    Args:
        is_dense: The model may make sparse features dense, as one of the user's can.
    """
    return max(1, min(work_of(size, is_dense) // VALUES_PER_THREAD, torch.get_num_threads(), cpu_count()))


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """For PyTorch and the trees. NumPy's BLAS has little to do, and its idle threads spin, so it gets one."""
    before, has_ended = torch.get_num_threads(), threading.Event()
    if count > 1 and sys.platform == "linux":
        threading.Thread(target=_stop_spinning_when_crowded, args=(has_ended,), daemon=True).start()
    try:
        with _blas().limit(limits=1):
            torch.set_num_threads(count)
            yield
    finally:
        has_ended.set()
        torch.set_num_threads(before)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


def _stop_spinning_when_crowded(has_ended: threading.Event) -> None:
    """OpenMP's idle threads spin, which is fastest on free cores and dozens of times slower on shared ones.

    Its setting for that is read when torch is imported, which a Python caller has often done first. But libgomp also
    stops spinning while it manages more threads than there are cores. So once other jobs take our cores, this thread
    starts a team of that size, which sleeps until this thread ends.
    """
    from resource import RUSAGE_SELF, getrusage  # Windows has no such module.

    seen = getrusage(RUSAGE_SELF).ru_nivcsw
    while not has_ended.wait(SECONDS_BETWEEN_LOOKS):
        earlier, seen = seen, getrusage(RUSAGE_SELF).ru_nivcsw
        if seen - earlier > MOST_PREEMPTIONS:
            with suppress(OSError):  # This build of torch has another OpenMP.
                do_nothing = ctypes.CDLL(None).getpid
                ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD).GOMP_parallel(
                    do_nothing, None, (os.cpu_count() or 1) + 1, 0
                )
            has_ended.wait()
