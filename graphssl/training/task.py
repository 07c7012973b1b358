"""What is to be fitted, and what fitting gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.data.graph import Graph
from graphssl.models.calibration import Calibration
from graphssl.models.model import Model, Row
from graphssl.models.resolver import FoundModel
from graphssl.training.devices import ONE_CPU, Placement


@dataclass(frozen=True)
class Task:
    """One model, with its settings, on one split of a graph.

    Attributes:
        trainer: The user's arguments for Lightning's `Trainer`.
        callbacks: The user's own, as are `loggers`.
        cross_fit: Work out `Course.fair_score` too.
        state: Where to keep what a stopped fit resumes from, as a path without a suffix. With None, nothing is written.
        on_row: Called with the losses and scores of each validation.
    """

    model: FoundModel
    options: dict[str, Any]
    graph: Graph
    seed: int = 0
    batch_size: int | None = None
    fanout: int | None = None
    placement: Placement = ONE_CPU
    trainer: dict[str, Any] = field(default_factory=dict)
    callbacks: Sequence[Any] = ()
    loggers: Sequence[Any] = ()
    cross_fit: bool = False
    state: Path | None = None
    quiet: bool = True
    on_row: Callable[[Row], None] = lambda row: None


@dataclass(frozen=True)
class Course:
    """How training went.

    Attributes:
        earlier_seconds: The time spent on the attempts that this one continued.
        fair_score: The data's metric on validation, free of the luck of the best epoch, if that was asked for.
        val_logits: Out-of-fold logits of the validation nodes, from a model that was fitted to their labels.
    """

    history: list[Row] = field(default_factory=list)
    best_epoch: int = 0
    earlier_seconds: float = 0.0
    fair_score: float | None = None
    val_logits: np.ndarray | None = None


@dataclass(frozen=True)
class Fitted:
    """A trained model, and its outputs for every node."""

    model: Model
    logits: np.ndarray
    embeddings: np.ndarray
    calibration: Calibration
    course: Course
