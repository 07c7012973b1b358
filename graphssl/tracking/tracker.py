"""Mirroring runs to Weights & Biases. The client is slow to import, so it loads only once tracking is on."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphssl.data.graph import digest
from graphssl.errors import GraphSSLError
from graphssl.runs.finished import load_run
from graphssl.runs.record import Record

if TYPE_CHECKING:
    from graphssl.tracking.session import Session

LONGEST_PROJECT, LONGEST_TAG = 128, 64
NOT_IN_PROJECT = "/\\#?%:"
# Runs that differ only in these settings repeat one experiment.
REPETITION_KEYS = ("seed", "data.split_seed", "threads", "trainer.devices")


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


class Tracker:
    """Takes a run's curves and its result. Without a session it does nothing."""

    def __init__(self, session: "Session | None" = None) -> None:
        self._session = session

    def log(self, row: dict[str, float]) -> None:
        if self._session:
            self._session.send(lambda run: run.log(dict(row)))

    def log_result(self, record: Record) -> None:
        """Call it once the run folder is complete."""
        if session := self._session:
            from graphssl.tracking.content import log_figures, log_scores, upload_files

            session.send(log_scores, record)
            session.send(log_figures, session.folder, session.options.upload)
            if session.options.upload:
                session.send(upload_files, session.folder)
            session.mark_complete(record.identity)


@contextmanager
def track(
    options: WandbOptions,
    folder: Path,
    config: dict[str, Any],
    identity: str,
    tags: tuple[str, str, str],
    quiet: bool = False,
) -> Iterator[Tracker]:
    """One attempt at a run. An exception that leaves the block shows the run as failed.

    Args:
        config: The run's settings, flat. A sweep locks its keys under these dotted names.
        tags: The model, its family and the data set.
        quiet: Print only what went wrong.
    """
    if not options.is_on:
        yield Tracker()
        return
    from graphssl.tracking.content import define_curves
    from graphssl.tracking.session import Session

    model, family, data = (tag[:LONGEST_TAG] for tag in tags)
    with Session(options, folder, identity, quiet).opened(
        job_type="fit",
        name=f"{model}-{data}-seed{config['seed']}",
        group=f"{model}-{data}-{_experiment(config)}",
        tags=(model, family, data),
        config={**config, "family": family, "data_set": data},
    ) as session:
        session.send(define_curves)
        yield Tracker(session)


def log_finished(
    options: WandbOptions,
    folder: Path,
    config: dict[str, Any],
    identity: str,
    tags: tuple[str, str, str],
    quiet: bool = False,
) -> None:
    """Log a finished run from its folder: once, or again for each trial of a sweep, which awaits a score."""
    if not options.is_on:
        return
    from graphssl.tracking.session import Session

    if in_sweep() or not Session(options, folder, identity).is_complete(identity):
        finished = load_run(folder)
        with track(options, folder, config, identity, tags, quiet) as tracker:
            for _, row in finished.metrics.iterrows():
                tracker.log(row.dropna().to_dict())
            tracker.log_result(finished.record)


def log_benchmark(options: WandbOptions, folder: Path, records: Sequence[Record]) -> None:
    """A benchmark's one summary run, brought up to date if `records` have changed."""
    if not (options.is_on and records):
        return
    from graphssl.tracking.content import log_comparison
    from graphssl.tracking.session import Session, print_sync_of_tree

    session = Session(options, folder, "benchmark", quiet=True)
    content = digest(sorted(record.identity for record in records))
    if not session.is_complete(content):
        name = folder.resolve().name[:LONGEST_TAG]
        with session.opened(job_type="summary", name=f"{name}-summary", group=name, tags=("summary",), config={}):
            session.send(log_comparison, records)
            session.mark_complete(content)
        session.print_link()
    print_sync_of_tree(folder)


def _experiment(config: dict[str, Any]) -> str:
    shared = {key: config[key] for key in config if not (key in REPETITION_KEYS or key.startswith("wandb."))}
    return digest([json.dumps(shared, sort_keys=True, default=str)])[:6]
