"""Where a run trains. Requests that Lightning would bend silently are honoured or refused with a reason."""

import os
import shutil
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy

from graphssl.utils.errors import GraphSSLError, unknown

HARDWARE_FLAGS = ("accelerator", "devices", "num_nodes", "strategy")
INTERACTIVE_STEP = "4294967290"  # SLURM's number for the shell that salloc opens.
STRATEGIES = ("auto", "ddp", "ddp_find_unused_parameters_true")


@dataclass(frozen=True)
class Placement:
    """Where a run trains.

    Attributes:
        devices: GPU indices, or on the CPU one entry per process.
        for_members: The GPUs that an ensemble spreads its members over, if they are several.
    """

    accelerator: str
    devices: list[int]
    num_nodes: int
    for_members: tuple[int, ...] = ()

    @classmethod
    def from_flags(cls, flags: dict[str, Any]) -> "Placement":
        accelerator = _accelerator(str(flags["accelerator"]))
        _check_precision(str(flags["precision"]), accelerator)
        if flags.get("strategy", "auto") not in STRATEGIES:
            raise GraphSSLError(
                f"--trainer.strategy {flags['strategy']} is not supported: these models are too small to shard, "
                "and a run keeps its state in the process that started it. Use ddp."
            )
        if flags["num_nodes"] < 1:
            raise GraphSSLError("--trainer.num_nodes must be at least 1.")
        return cls(accelerator, _devices(flags["devices"], accelerator), flags["num_nodes"])

    def shared_by_members(self) -> "Placement":
        """One process leads on the first GPU, and each member takes one of them."""
        is_shared = self.accelerator == "cuda" and self.num_nodes == 1 and len(self.devices) > 1
        return Placement("cuda", self.devices[:1], 1, tuple(self.devices)) if is_shared else self

    @property
    def world_size(self) -> int:
        return len(self.devices) * self.num_nodes

    @property
    def device(self) -> torch.device:
        """This process's own."""
        if self.accelerator == "cpu":
            return torch.device("cpu")
        return torch.device("cuda", self.devices[self._environment().local_rank() if self.world_size > 1 else 0])

    @property
    def is_first_rank(self) -> bool:
        """Whether this process is the one that prints, logs and writes."""
        environment = self._environment()
        return self.world_size == 1 or environment.node_rank() == environment.local_rank() == 0

    def describe(self, threads: int = 1, jobs: int | None = None) -> str:
        """The hardware of one run, or of this many jobs at once."""
        name = "CPU"
        if self.accelerator == "cuda":
            gpus = ", ".join(map(str, self.for_members or self.devices))
            name = f"{torch.cuda.get_device_name(self.devices[0])} (GPU {gpus})"
        use = f"threads: {threads}, processes: {self.world_size}" if jobs is None else f"workers: {jobs}"
        return f"Device: {name}, {use}. {unusable_gpu()}".rstrip()

    def trainer_arguments(self) -> dict[str, Any]:
        # Pretraining leaves the classifier unused, and freezing leaves the tables unused.
        strategy = DDPStrategy(find_unused_parameters=True) if self.world_size > 1 else "auto"
        return {
            "accelerator": self.accelerator,
            "devices": self.devices if self.accelerator == "cuda" else len(self.devices),
            "num_nodes": self.num_nodes,
            "strategy": strategy,
            "plugins": [self._environment()],
        }

    def _environment(self) -> ClusterEnvironment:
        """Who starts the processes. A run on one device ignores SLURM, whose tasks are then separate jobs."""
        if TorchElasticEnvironment.detect():
            self._require_processes(int(os.environ["WORLD_SIZE"]), "torchrun")
            return TorchElasticEnvironment()
        tasks = int(os.environ.get("SLURM_NTASKS", 1))
        if self.world_size > 1 and tasks > 1 and _is_slurm_task():
            self._require_processes(tasks, "srun")
            try:
                return SLURMEnvironment(auto_requeue=False)
            except RuntimeError as error:
                raise GraphSSLError(
                    "Give SLURM `--ntasks-per-node`, one per device, in place of `--ntasks`."
                ) from error
        if self.num_nodes > 1 and "MASTER_ADDR" not in os.environ:
            raise GraphSSLError("Several nodes need a launcher. Start the command with torchrun or srun.")
        return LightningEnvironment()

    def _require_processes(self, started: int, launcher: str) -> None:
        if started != self.world_size:
            raise GraphSSLError(
                f"{launcher} started {started} processes, but --trainer.devices times --trainer.num_nodes "
                f"is {self.world_size}. Make them agree."
            )


ONE_CPU = Placement("cpu", [0], 1)


def _is_slurm_task() -> bool:
    """An interactive shell has SLURM's variables too, but nobody starts the other ranks for it."""
    is_shell = "SLURM_PTY_PORT" in os.environ or os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive")
    return os.environ.get("SLURM_STEP_ID", INTERACTIVE_STEP) != INTERACTIVE_STEP and not is_shell


def unusable_gpu() -> str:
    """What to install if the machine has NVIDIA's driver but this PyTorch cannot use it, and else nothing."""
    if (
        torch.cuda.is_available()
        or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        or not shutil.which("nvidia-smi")
    ):
        return ""
    build = f"is built for CUDA {torch.version.cuda}" if torch.version.cuda else "has no CUDA"
    return (
        f"NVIDIA's driver is installed, but this PyTorch {build} and sees no GPU. If `nvidia-smi` shows one, install "
        "a build for its driver from pytorch.org: CUDA 13 needs driver 580, and cu126 serves older drivers and V100s."
    )


def _accelerator(name: str) -> str:
    if name not in (known := ("auto", "cpu", "gpu", "cuda")):
        raise unknown("accelerator", name, known)
    if name in ("gpu", "cuda") and not torch.cuda.is_available():
        remedy = unusable_gpu() or "Use --trainer.accelerator cpu."
        raise GraphSSLError(f"A GPU was asked for, but PyTorch sees none. {remedy}")
    return "cuda" if name != "cpu" and torch.cuda.is_available() else "cpu"


def _devices(asked: int | str | list[int], accelerator: str) -> list[int]:
    """From a count, a list of indices such as "0,2", or -1 or "auto" for every GPU."""
    gpus = torch.cuda.device_count() if accelerator == "cuda" else 0
    if str(asked) in ("auto", "-1"):
        return list(range(gpus or 1))
    is_list = isinstance(asked, list) or "," in str(asked)
    try:
        numbers = asked if isinstance(asked, list) else [int(part) for part in str(asked).split(",") if part]
    except ValueError:
        numbers = []
    devices = numbers if is_list else list(range(sum(numbers)))
    if not devices or min(devices) < 0 or len(set(devices)) < len(devices):
        raise GraphSSLError(
            f"--trainer.devices cannot be {asked}. Give a count, GPU indices such as 0,2, or -1 for all."
        )
    if (is_list or gpus) and max(devices) >= gpus:
        remedy = (
            "Ask SLURM for gpus-per-node, not gpus-per-task."
            if "SLURM_GPUS_PER_TASK" in os.environ
            else "Ask for fewer."
        )
        raise GraphSSLError(f"--trainer.devices {asked} needs GPU {max(devices)}, but the run sees {gpus}. {remedy}")
    return devices


def _check_precision(precision: str, accelerator: str) -> None:
    if precision in ("16", "16-mixed") and accelerator == "cpu":
        raise GraphSSLError("--trainer.precision 16-mixed needs a GPU. On a CPU, use bf16-mixed.")
    if precision not in ("32", "32-true", "16", "16-mixed", "bf16", "bf16-mixed"):
        raise GraphSSLError(
            f"--trainer.precision {precision} is not supported, since the graph and its sparse products are "
            "32-bit. Use 32-true, bf16-mixed or 16-mixed."
        )
