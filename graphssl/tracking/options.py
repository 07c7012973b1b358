"""The `--wandb.*` settings."""

import os
from dataclasses import dataclass

from graphssl.utils.errors import GraphSSLError

LONGEST_PROJECT = 128
NOT_IN_PROJECT = "/\\#?%:"


@dataclass(frozen=True)
class WandbOptions:
    """Logging to Weights & Biases.

    Args:
        project: The project to log to. Without it, or a sweep agent, nothing leaves the machine.
        entity: The team or user that owns the project.
        group: The experiment that the run belongs to. By default, runs that differ only in seed share one.
        upload: Also upload node names, predictions and the best weights.
    """

    project: str | None = None
    entity: str | None = None
    group: str | None = None
    upload: bool = False

    def __post_init__(self) -> None:
        if self.project and (len(self.project) > LONGEST_PROJECT or set(self.project) & set(NOT_IN_PROJECT)):
            raise GraphSSLError(
                f"--wandb.project takes up to {LONGEST_PROJECT} characters and none of "
                f"{' '.join(NOT_IN_PROJECT)}, so not '{self.project}'. A team goes in --wandb.entity."
            )

    @property
    def is_on(self) -> bool:
        return (bool(self.project) or in_sweep()) and os.environ.get("WANDB_MODE") != "disabled"


def in_sweep() -> bool:
    return bool(os.environ.get("WANDB_SWEEP_ID"))
