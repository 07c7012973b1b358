"""How many jobs run at once, and on which GPUs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field

from graphssl.experiments.plan import Plan
from graphssl.training.devices import Placement
from graphssl.training.threads import usable_cores
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.memory import free_memory

MOST_WORKERS = 1024
MOST_JOBS_PER_GPU = 8  # With more, starting the workers takes longer than they save.
# What a worker needs before its data, on the host and on the GPU, and then for each stored value and each node.
BYTES_PER_WORKER, BYTES_PER_VALUE, BYTES_PER_NODE = 2 * 2**30, 64, 8192


@dataclass(frozen=True)
class WorkerOptions:
    """How many jobs run at once.

    Args:
        workers: Parallel jobs. By default one per core, or jobs_per_gpu for each GPU. With 0, the jobs run one after
            another in this process, where a debugger can reach them.
        jobs_per_gpu: Jobs that share each GPU of trainer.devices. By default up to 8, as cores and memory allow.
    """

    workers: Annotated[int, Field(ge=0, le=MOST_WORKERS)] | None = None
    jobs_per_gpu: Annotated[int, Field(gt=0, le=MOST_WORKERS)] | None = None

    def slots(self, placement: Placement, plans: Sequence[Plan]) -> list[int | None]:
        """Each worker's GPU, or None on a CPU."""
        if placement.num_nodes > 1:
            raise GraphSSLError(
                "The jobs run on one machine. Use --slurm.jobs, or give each machine its own --seeds, such as 0-4."
            )
        gpus: list[Any] = placement.devices if placement.accelerator == "cuda" else [None]
        if len(placement.devices) > len(gpus):
            raise GraphSSLError("Each job takes one device. On a CPU, set the number of jobs with --workers.")
        count = max(1, usable_cores() // plans[0].threads)
        if placement.accelerator == "cuda":
            count = len(gpus) * (self.jobs_per_gpu or _jobs_that_fit(gpus, count, plans))
        return [gpus[slot % len(gpus)] for slot in range(count if self.workers is None else self.workers)]


def _jobs_that_fit(gpus: list[int], by_cores: int, plans: Sequence[Plan]) -> int:
    """On each GPU. The memory is a rough guess, since a job that runs out of it is tried again alone."""
    largest = max(BYTES_PER_VALUE * plan.data.size.values + BYTES_PER_NODE * plan.data.size.nodes for plan in plans)
    smallest_gpu = min(torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus)
    by_memory = min(smallest_gpu, free_memory() // len(gpus)) // (BYTES_PER_WORKER + largest)
    return max(1, min(MOST_JOBS_PER_GPU, by_cores // len(gpus), by_memory))
