"""Training the members of `auto` side by side, and resuming with the fits that had finished."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import torch

from graphssl.data.graph import Split
from graphssl.ensemble.folds import Folds
from graphssl.ensemble.members import Entrant
from graphssl.ensemble.mixing import calibrated_loss
from graphssl.ensemble.processes import Processes, can_start_processes
from graphssl.ensemble.trial import Rivals
from graphssl.fitting import fit_model
from graphssl.models.framework.built_in import built_in_class
from graphssl.models.framework.model import Model
from graphssl.models.outside.resolver import FoundModel
from graphssl.training.devices import Placement
from graphssl.training.task import Task, Trial
from graphssl.training.threads import cpu_threads, threads_for, work_of
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import atomic_write
from graphssl.utils.memory import free_memory
from graphssl.utils.progress import show_progress
from graphssl.utils.wording import say

OUTPUTS_FILE = "outputs.npz"
# In a step's work. Below this, processes cost more than they save. Above it, one member keeps many threads busy.
LEAST_WORK_FOR_PROCESSES, MOST_WORK_FOR_ONE_THREAD = 20_000, 20_000_000
BYTES_PER_PROCESS, BYTES_PER_WORK = 2**28, 200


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


class Lesson(NamedTuple):
    """One fit to make.

    Attributes:
        fold: Its place among the folds, or None for a member's final fit.
        epochs: If they are given, it trains for just so long.
    """

    entrant: Entrant
    seed: int
    split: Split
    fold: int | None = None
    epochs: int | None = None
    rivals: Rivals | None = None


@dataclass
class Coach:
    """Fits members to one task. No result depends on how many are fitted at once.

    Attributes:
        shared: The settings that the user gave for every member.
        earlier_seconds: The time of the fits that earlier attempts finished.
    """

    task: Task
    shared: dict[str, Any]
    earlier_seconds: float = 0.0
    _known_rivals: dict[tuple[str, ...], Rivals] = field(default_factory=dict)

    def try_all(self, entrants: list[Entrant], folds: Folds, time_limit: float | None) -> dict[str, Tryout]:
        """Each entrant starts once those that it waits for are done. The result has them in their order."""
        places = {each.name: place for place, each in enumerate(entrants)}
        seeds = {name: (self.task.seed + 1_000_003 * place) % 2**32 for name, place in places.items()}
        awaited = {name for each in entrants for name in each.after}
        waiting, lessons, started = list(entrants), deque[Lesson](), time.perf_counter()
        fits, tryouts, skipped = dict[str, dict[int, Fit]](), dict[str, Tryout](), set[str]()
        losses: dict[str, float] = {}

        def release() -> None:
            while ready := [each for each in waiting if set(each.after) <= tryouts.keys() | skipped]:
                for entrant in ready:
                    waiting.remove(entrant)
                    finished = [name for name in entrant.after if name in tryouts]
                    if entrant.is_promising and not entrant.is_promising({name: losses[name] for name in finished}):
                        skipped.add(entrant.name)
                        continue
                    rivals = self._rivals(finished, tryouts, folds) if entrant.trial and finished else None
                    own = [
                        Lesson(
                            entrant, seeds[entrant.name], split, fold if folds.cross_validates else None, None, rivals
                        )
                        for fold, (split, _) in enumerate(folds.parts)
                    ]
                    lessons.extend(own)
            if not time_limit:
                # First what others wait for. Then the slowest, so that none is left to run alone at the end.
                in_order = sorted(
                    lessons, key=lambda each: (each.entrant.name not in awaited, -places[each.entrant.name])
                )
                lessons.clear()
                lessons.extend(in_order)

        release()
        with self._teaching(entrants, len(entrants) * len(folds.parts)) as teach:
            for lesson, fit in teach(lessons, lambda: len(skipped) * len(folds.parts)):
                name, parts = lesson.entrant.name, fits.setdefault(lesson.entrant.name, {})
                parts[lesson.fold or 0] = fit
                if len(parts) < len(folds.parts):
                    continue
                logits = np.concatenate([parts[fold].logits[nodes] for fold, (_, nodes) in enumerate(folds.parts)])
                seconds = sum(each.seconds for each in fits.pop(name).values())
                tryouts[name] = Tryout(lesson.entrant, lesson.seed, logits, parts[len(parts) - 1], seconds)
                losses[name] = calibrated_loss(self.task.graph.target, logits, folds.labels)
                if time_limit and self.earlier_seconds + time.perf_counter() - started >= time_limit:
                    self._give_up(lessons, waiting)
                release()
        return {each.name: tryouts[each.name] for each in entrants if each.name in tryouts}

    def fit_finally(self, tryouts: list[Tryout], split: Split, keeps_length: bool) -> dict[str, Fit]:
        """With `keeps_length`, each member trains for just as long as validation chose in its tryout."""
        lessons = deque(
            Lesson(each.entrant, each.seed, split, epochs=each.last.epochs if keeps_length else None)
            for each in sorted(tryouts, key=lambda each: -each.seconds)
        )
        with self._teaching([each.entrant for each in tryouts], len(lessons)) as teach:
            fits = {lesson.entrant.name: fit for lesson, fit in teach(lessons, int)}
        return {each.entrant.name: fits[each.entrant.name] for each in tryouts}

    @contextmanager
    def _teaching(self, entrants: list[Entrant], total: int) -> Iterator[Callable[..., Iterator[tuple[Lesson, Fit]]]]:
        """Yields a function that makes the fits of a queue, and shows how far all of them are."""
        for entrant in entrants:
            built_in_class(entrant.built_in)  # Imported once here, and not in each process.
        slots, done, status = self._slots(), 0, ""

        def fit(lesson: Lesson, gpu: int | None) -> tuple[Fit, bool]:
            return self._fit(lesson, gpu, show if len(slots) == 1 else _do_nothing)

        def show() -> None:
            update(done, status)

        def teach(lessons: deque[Lesson], count_skipped: Callable[[], int]) -> Iterator[tuple[Lesson, Fit]]:
            nonlocal done, status
            for made, (lesson, (result, is_earlier)) in enumerate(processes.run(lessons, show), start=1):
                self.earlier_seconds += is_earlier * result.seconds / len(slots)
                yield lesson, result
                done, status = made + count_skipped(), f"finished {lesson.entrant.name}"
                show()

        work = fit if len(slots) == 1 else partial(self._fit, on_progress=_do_nothing)
        with show_progress("members' fits", total, self.task.quiet) as update, Processes(work, slots) as processes:
            yield teach

    def _slots(self) -> list[int | None]:
        """One for each process, with its GPU. The threads that this process was given are all that they may use."""
        placement, work = self.task.placement, work_of(self.task.graph.size)
        if placement.accelerator == "cuda":
            return [*placement.for_members] if placement.for_members and can_start_processes() else [None]
        if not (LEAST_WORK_FOR_PROCESSES <= work <= MOST_WORK_FOR_ONE_THREAD and can_start_processes()):
            return [None]
        by_memory = free_memory() // (BYTES_PER_PROCESS + BYTES_PER_WORK * work)
        return [None] * max(1, min(torch.get_num_threads(), by_memory))

    def _fit(self, lesson: Lesson, gpu: int | None, on_progress: Callable[[], None]) -> tuple[Fit, bool]:
        """Also whether an earlier attempt had made it."""
        whole, entrant = self.task, lesson.entrant
        suffix = "" if lesson.fold is None else f"-fold{lesson.fold}"
        task = replace(
            whole,
            graph=replace(whole.graph, split=lesson.split),
            placement=whole.placement if gpu is None else Placement("cuda", [gpu], 1),
            effort=whole.effort if entrant.takes_effort else 1.0,
            frozen_epochs=lesson.epochs,
            trial=Trial(entrant.trial, lesson.rivals.may_gain_from) if entrant.trial and lesson.rivals else None,
            batch_size=whole.batch_size or entrant.batch_size,
            seed=lesson.seed,
            state=whole.state and whole.state / f"{entrant.name}{suffix}",
            quiet=True,
            on_scores=lambda scores: on_progress(),
        )
        if earlier := _finished(entrant, task):
            return earlier, True
        is_alone = work_of(whole.graph.size) > MOST_WORK_FOR_ONE_THREAD or whole.placement.accelerator == "cuda"
        with cpu_threads(threads_for(whole.graph.size, is_dense=False) if is_alone and gpu is None else 1):
            return _train(entrant, self.shared, task), False

    def _rivals(self, names: list[str], tryouts: dict[str, Tryout], folds: Folds) -> Rivals:
        if tuple(names) not in self._known_rivals:
            logits = {name: tryouts[name].logits for name in names}
            self._known_rivals[tuple(names)] = Rivals.of(self.task.graph.target, logits, folds.labels)
        return self._known_rivals[tuple(names)]

    def _give_up(self, lessons: deque[Lesson], waiting: list[Entrant]) -> None:
        names = dict.fromkeys([*(lesson.entrant.name for lesson in lessons), *(each.name for each in waiting)])
        lessons.clear()
        waiting.clear()
        if names and not self.task.quiet:
            say(f"--model.time_limit is spent, so these members were not trained: {', '.join(names)}.")


def _do_nothing() -> None:
    pass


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
