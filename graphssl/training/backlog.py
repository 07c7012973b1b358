"""Validations that wait on a GPU while it trains on, and are then read together.

The host's time for each call decides how fast a small model trains. So tensors are joined inside the replayed step,
and a validation costs the same few calls however many weights and loss terms there are.
"""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from graphssl.training.selection import Weights
from graphssl.training.task import Scores

# A GPU runs this far ahead of the scoring, as long as the copies of the weights stay small.
MOST_UNSCORED, MOST_UNSCORED_VALUES, MOST_UNSCORED_SECONDS = 32, 2**26, 0.5


class Joined(NamedTuple):
    """Named tensors, copied into one flat tensor."""

    shapes: dict[str, torch.Size]
    values: Tensor

    @classmethod
    def of(cls, tensors: dict[str, Tensor], device: torch.device) -> "Joined":
        parts = [tensor.to(device).flatten() for tensor in tensors.values()]
        values = torch.cat(parts) if parts else torch.empty(0, device=device)
        return cls({name: tensor.shape for name, tensor in tensors.items()}, values)

    def clone(self) -> "Joined":
        return Joined(self.shapes, self.values.clone())

    def apart(self) -> dict[str, Tensor]:
        parts = self.values.split([math.prod(shape) for shape in self.shapes.values()])
        return {name: part.view(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}


class Validation(NamedTuple):
    """One that may still be on its way through the device."""

    epoch: int
    step: int
    losses: Joined
    logits: Tensor | None
    weights: Callable[[], Weights]


class Backlog:
    """The validations that are not scored yet."""

    def __init__(self) -> None:
        self.waiting: list[Validation] = []
        self.read_at = time.perf_counter()

    def is_due(self, room: int) -> bool:
        return len(self.waiting) >= room or time.perf_counter() - self.read_at > MOST_UNSCORED_SECONDS

    def read(self) -> Iterator[tuple[Validation, Scores, Tensor | None]]:
        """Each with its losses and its logits on the CPU. It waits for the device twice in all."""
        waiting, self.waiting = self.waiting, []
        losses = iter(torch.cat([each.losses.values for each in waiting]).tolist() if waiting else [])
        on_device = [each.logits for each in waiting if each.logits is not None]
        logits = iter(torch.stack(on_device).cpu().unbind() if on_device else list[Tensor]())
        for each in waiting:
            terms = {name: next(losses) for name in each.losses.shapes}
            yield each, terms, None if each.logits is None else next(logits)
        self.read_at = time.perf_counter()


def room_for(weights: Weights, logit_count: int) -> int:
    """How many validations may wait, each with a copy of these weights and of its logits."""
    if any(tensor.layout != torch.strided or torch.nn.parameter.is_lazy(tensor) for tensor in weights.values()):
        return 1
    values = logit_count + sum(tensor.numel() for tensor in weights.values())
    return max(1, min(MOST_UNSCORED, MOST_UNSCORED_VALUES // values))


def joined_by_type(weights: Weights, device: torch.device) -> list[Joined]:
    """Joining two types would round one of them."""
    types = dict.fromkeys(tensor.dtype for tensor in weights.values())
    return [Joined.of({name: each for name, each in weights.items() if each.dtype == kind}, device) for kind in types]


def taken_apart(groups: list[Joined]) -> Weights:
    return {name: tensor for group in groups for name, tensor in group.apart().items()}
