"""Training the members of `auto`, each in turn, and resuming at the fit that had been reached."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from graphssl.data.graph import Split
from graphssl.ensemble.folds import Folds
from graphssl.ensemble.members import Entrant
from graphssl.ensemble.mixing import calibrated_loss
from graphssl.fitting import fit_model
from graphssl.models.framework.built_in import built_in_class
from graphssl.models.framework.model import Model
from graphssl.models.outside.resolver import FoundModel
from graphssl.training.task import Task
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import atomic_write
from graphssl.utils.wording import say

OUTPUTS_FILE = "outputs.npz"
FEWEST_EDGES_FOR_PROGRESS = 2_000_000  # Below this a member takes seconds, and a line for each is enough.


class Fit(NamedTuple):
    """One fit of one member, with the logits of every node."""

    model: Model
    logits: np.ndarray
    epochs: int
    seconds: float


class Tryout(NamedTuple):
    """A member's logits for the held-out nodes, and its last fit."""

    entrant: Entrant
    seed: int
    logits: np.ndarray
    last: Fit
    seconds: float


@dataclass
class Coach:
    """Fits members to one task.

    Attributes:
        shared: The settings that the user gave for every member.
        seconds: The time of all fits, those of earlier attempts included.
    """

    task: Task
    shared: dict[str, Any]
    seconds: float = 0.0
    losses: dict[str, float] = field(default_factory=dict)

    def try_all(self, entrants: Iterator[Entrant], folds: Folds, time_limit: float | None) -> dict[str, Tryout]:
        """`entrants` may look at `losses` to choose the next."""
        trials = {}
        for number, entrant in enumerate(entrants):
            if time_limit and self.seconds >= time_limit:
                self._say(f"--model.time_limit is spent, so {entrant.name} and any later members were not trained.")
                break
            self._say(f"member {number + 1}  {entrant.name}")
            seed, before, logits = (self.task.seed + 1_000_003 * number) % 2**32, self.seconds, []
            for fold, (split, held_out) in enumerate(folds.parts):
                fit = self.fit(entrant, seed, split, f"-fold{fold}" if folds.cross_validates else "")
                logits.append(fit.logits[held_out])
            trials[entrant.name] = Tryout(entrant, seed, np.concatenate(logits), fit, self.seconds - before)
            self.losses[entrant.name] = calibrated_loss(
                self.task.graph.target, trials[entrant.name].logits, folds.labels
            )
        return trials

    def fit(self, entrant: Entrant, seed: int, split: Split, suffix: str, epochs: int | None = None) -> Fit:
        """With `epochs`, it trains for just so long."""
        whole = self.task
        task = replace(
            whole,
            graph=replace(whole.graph, split=split),
            effort=whole.effort if entrant.takes_effort else 1.0,
            frozen_epochs=epochs,
            batch_size=whole.batch_size or entrant.batch_size,
            seed=seed,
            state=whole.state and whole.state / f"{entrant.name}{suffix}",
            quiet=whole.quiet or whole.graph.source.adjacency.nnz < FEWEST_EDGES_FOR_PROGRESS,
            on_scores=lambda scores: None,
        )
        fit = _finished(entrant, task) or _train(entrant, self.shared, task)
        self.seconds += fit.seconds
        return fit

    def _say(self, line: str) -> None:
        if not self.task.quiet:
            say(line)


def _train(entrant: Entrant, shared: dict[str, Any], task: Task) -> Fit:
    started = time.perf_counter()
    found = FoundModel(entrant.built_in, entrant.built_in, built_in_class(entrant.built_in))
    fitted = fit_model(found, entrant.options | shared, task)
    seconds = time.perf_counter() - started + fitted.history.earlier_seconds
    if task.state:
        fitted.model.save(task.state / "best")
        with atomic_write(task.state / OUTPUTS_FILE) as file:  # Last, so that it marks the fit as finished.
            np.savez(file, logits=fitted.logits, epochs=fitted.history.best_epoch, seconds=seconds)
    return Fit(fitted.model, fitted.logits, fitted.history.best_epoch, seconds)


def _finished(entrant: Entrant, task: Task) -> Fit | None:
    if not (task.state and (task.state / OUTPUTS_FILE).exists()):
        return None
    try:
        with np.load(task.state / OUTPUTS_FILE) as stored:
            model = built_in_class(entrant.built_in).load(task.state / "best")
            return Fit(model, stored["logits"], int(stored["epochs"]), float(stored["seconds"]))
    except (OSError, ValueError, KeyError, BadZipFile, GraphSSLError):
        return None  # Training it again gives the same member.
