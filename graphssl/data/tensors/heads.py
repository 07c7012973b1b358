"""The part of a target that works on tensors. The labels here are those that `Target.encoded` gives."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor

from graphssl.targets import Lists, Numbers, Target


class Head(ABC):
    def __init__(self, target: Target, device: torch.device | None = None) -> None:
        self.target = target

    @property
    def input_width(self) -> int:
        """That of `inputs`."""
        return self.target.width + 1

    @abstractmethod
    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """One for each node."""

    def mean_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.losses(logits, labels).mean()

    def derivatives(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The loss's first and second by each logit, for boosting. Classes and absolute errors have LightGBM's own."""
        raise NotImplementedError

    @abstractmethod
    def activate(self, logits: Tensor, dim: int = 1) -> Tensor:
        """Probabilities, or the standardised number. `dim` runs over the outputs."""

    def sharpen(self, activated: Tensor, temperature: float, dim: int = 1) -> Tensor:
        """Lean further toward the likeliest class. Without classes, there is nothing to lean toward."""
        return activated

    def is_confident(self, activated: Tensor) -> Tensor:
        """Which nodes' predictions are worth learning from."""
        return torch.ones_like(activated[:, 0], dtype=torch.bool)

    def inputs(self, labels: Tensor) -> Tensor:
        """Labels as rows that can be summed over neighbours. The last column counts them."""
        return F.pad(labels.view(len(labels), self.target.width), (0, 1), value=1.0)

    def count(self, sums: Tensor) -> Tensor:
        """[nodes, 1]: how much of a label is in each sum of `inputs`."""
        return sums[:, -1:]

    def embed(self, labels: Tensor, table: Tensor) -> Tensor:
        """`inputs(labels) @ table`."""
        return self.inputs(labels) @ table

    def logits_of_votes(self, sums: Tensor) -> Tensor:
        """The mean label in each sum of `inputs`. A node that no label has reached gets the training mean."""
        return sums[:, :-1] / self.count(sums).clamp(min=1e-30)


class ClassHead(Head):
    @property
    def input_width(self) -> int:
        return self.target.width

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels, reduction="none")

    def mean_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels)

    def activate(self, logits: Tensor, dim: int = 1) -> Tensor:
        return logits.softmax(dim)

    def sharpen(self, activated: Tensor, temperature: float, dim: int = 1) -> Tensor:
        return (activated.log() / temperature).softmax(dim)

    def is_confident(self, activated: Tensor) -> Tensor:
        return activated.amax(1) > min(2 / self.target.width, 0.9)

    def inputs(self, labels: Tensor) -> Tensor:
        return torch.eye(self.target.width, device=labels.device)[labels]

    def count(self, sums: Tensor) -> Tensor:
        return sums.sum(1, keepdim=True)

    def embed(self, labels: Tensor, table: Tensor) -> Tensor:
        return F.embedding(labels, table)

    def logits_of_votes(self, sums: Tensor) -> Tensor:
        return F.normalize(sums, p=1, eps=1e-37).clamp(min=1e-12).log()


class ListHead(Head):
    def __init__(self, target: Target, device: torch.device | None = None) -> None:
        super().__init__(target, device)
        assert isinstance(target, Lists)
        self.prior = torch.tensor(target.prior, device=device)

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits + self.prior, labels, reduction="none").sum(1)

    def derivatives(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        probabilities = self.activate(logits)
        return probabilities - labels, probabilities * (1 - probabilities)

    def activate(self, logits: Tensor, dim: int = 1) -> Tensor:
        return (logits.movedim(dim, -1) + self.prior).sigmoid().movedim(-1, dim)

    def logits_of_votes(self, sums: Tensor) -> Tensor:
        """The labels' shares among the training nodes get a small vote too, since 0 of 1 is no proof."""
        shares = (sums[:, :-1] + 0.01 * self.prior.sigmoid()) / (self.count(sums) + 0.01)
        return shares.logit(1e-6) - self.prior


class NumberHead(Head):
    def __init__(self, target: Target, device: torch.device | None = None) -> None:
        super().__init__(target, device)
        assert isinstance(target, Numbers)
        self.is_absolute = target.error_power == 1

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        errors = logits[:, 0] - labels
        return errors.abs() if self.is_absolute else errors.square()

    def derivatives(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return logits - labels[:, None], torch.ones_like(logits)

    def activate(self, logits: Tensor, dim: int = 1) -> Tensor:
        return logits


HEADS: dict[str, type[Head]] = {"classification": ClassHead, "multilabel": ListHead, "regression": NumberHead}


def head_of(target: Target, device: torch.device | None = None) -> Head:
    return HEADS[target.task](target, device)
