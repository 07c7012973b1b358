"""What a network trains on at each step, and for how long."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor

from graphssl.data.tensors.batches import Batch

Losses = Callable[[Batch], dict[str, Tensor]]


class Phase(NamedTuple):
    """A stretch of training.

    Attributes:
        losses: A method that gives the terms of a step's loss, or a list of them to take turns.
        length: In steps, or in epochs if the network sets `epochs`.
        is_pretraining: The classifier is still untrained, so validation chooses no weights.
    """

    losses: Losses | Sequence[Losses]
    length: int
    is_pretraining: bool = False


@dataclass(frozen=True)
class Schedule:
    """Phases that follow one another. A run that is made longer stays in the last.

    Attributes:
        steps_per_pass: The steps of one pass over the training nodes.
        counts_epochs: The phases' lengths are in such passes, and not in steps.
        validation_interval: In steps.
        patience: Training ends after this many epochs without a better validation score or loss.
        warmup: The steps over which a method raises the weight of a loss.
        last_epoch: Where training ends, if not with the last phase.
    """

    phases: tuple[Phase, ...]
    steps_per_pass: int = 1
    counts_epochs: bool = False
    validation_interval: int = 1
    patience: int | None = None
    warmup: int = 0
    last_epoch: int | None = None

    def scaled(self, factor: float) -> "Schedule":
        phases = tuple(phase._replace(length=math.ceil(factor * phase.length)) for phase in self.phases)
        return replace(self, phases=phases, warmup=math.ceil(factor * self.warmup))

    def frozen(self, epochs: int) -> "Schedule":
        """Ending where validation once chose to, with no validation to stop it sooner."""
        return replace(self, last_epoch=epochs, patience=None)

    @property
    def total_steps(self) -> int:
        return sum(map(self._steps_of, self.phases))

    @property
    def pretraining_steps(self) -> int:
        return sum(self._steps_of(phase) for phase in self.phases if phase.is_pretraining)

    @property
    def steps_per_epoch(self) -> int:
        """A schedule counted in steps cuts long epochs short, so that it is still validated and saved often."""
        return self.steps_per_pass if self.counts_epochs else min(self.steps_per_pass, self.validation_interval)

    @property
    def epochs(self) -> int:
        return self.last_epoch or math.ceil(self.total_steps / self.steps_per_epoch)

    def epochs_per_validation(self, epochs: int) -> int:
        """For a run of this length, whose last epoch is always validated."""
        interval = max(1, self.validation_interval // self.steps_per_epoch)
        return math.gcd(interval, epochs) if epochs > 0 else interval

    def losses_at(self, step: int) -> Losses:
        for phase in self.phases:
            if step < self._steps_of(phase) or phase is self.phases[-1]:
                break
            step -= self._steps_of(phase)
        return phase.losses if callable(phase.losses) else phase.losses[step % len(phase.losses)]

    def _steps_of(self, phase: Phase) -> int:
        return phase.length * (self.steps_per_pass if self.counts_epochs else 1)
