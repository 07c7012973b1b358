"""Mirroring runs to Weights & Biases. The client is slow to import, so it loads only once tracking is on."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from filelock import FileLock

from graphssl.reporting.records import each_once, load_records
from graphssl.runs.finished import load_run
from graphssl.runs.record import Record
from graphssl.tracking.options import WandbOptions, in_sweep
from graphssl.utils.errors import GraphSSLError

if TYPE_CHECKING:
    from graphssl.tracking.session import Session

LONGEST_TAG = 64
# Runs that differ only in these settings repeat one experiment.
REPETITION_KEYS = ("seed", "data.split_seed", "data.split_index", "threads", "trainer.devices")


class RunDescription(NamedTuple):
    """What W&B is told about a run.

    Attributes:
        config: The run's settings, flat. A sweep locks its keys under these dotted names.
        tags: The model, its family and the data set.
    """

    options: WandbOptions
    folder: Path
    config: dict[str, Any]
    identity: str
    tags: tuple[str, str, str]


class Tracker:
    """Takes a run's curves and its result. Without a session it does nothing."""

    def __init__(self, session: "Session | None" = None) -> None:
        self._session = session

    def log(self, row: dict[str, Any]) -> None:
        if self._session:
            self._session.send(lambda run: run.log(dict(row)))

    def log_result(self, record: Record) -> None:
        """Call it once the run folder is complete."""
        if session := self._session:
            from graphssl.tracking.content import log_figures, log_scores, upload_files

            session.send(log_scores, record)
            session.send(log_figures, session.folder, session.options.upload)
            if session.options.upload:
                session.send(upload_files, session.folder, record)
            session.mark_complete(record.identity)


@contextmanager
def track(run: RunDescription, quiet: bool = False, job_type: str = "fit") -> Iterator[Tracker]:
    """One attempt at a run or a search. An exception that leaves the block shows it as failed."""
    if not run.options.is_on:
        yield Tracker()
        return
    from graphssl.tracking.content import define_curves
    from graphssl.tracking.session import Session

    model, family, data = (tag[:LONGEST_TAG] for tag in run.tags)
    # A control must not be averaged with the real runs of its model.
    control = ["shuffled"] if run.config.get("shuffle_graph") else []
    with Session(run.options, run.folder, run.identity, quiet).opened(
        job_type=job_type,
        name="-".join([model, *control, data, f"seed{run.config['seed']}" if job_type == "fit" else job_type]),
        group=f"{model}-{data}-{_experiment(run.config)}",
        tags=(model, family, data, *control),
        config={**run.config, "family": family, "data_set": data, "settings": _nested(run.config)},
    ) as session:
        session.send(define_curves)
        yield Tracker(session)


def log_finished(run: RunDescription, quiet: bool = False) -> None:
    """Log a finished run from its folder: once, or again for each trial of a sweep, which awaits a score."""
    if not run.options.is_on:
        return
    from graphssl.tracking.session import Session

    if in_sweep() or not Session(run.options, run.folder, run.identity).is_complete(run.identity):
        finished = load_run(run.folder)
        with track(run, quiet) as tracker:
            for _, row in finished.metrics.iterrows():
                tracker.log(row.dropna().to_dict())
            tracker.log_result(finished.record)


def log_folder(options: WandbOptions, folder: Path, records: Sequence[Record]) -> None:
    """The tasks of an array share a folder and its summary run. They take turns, and each logs all that is there."""
    if options.is_on and records:
        with FileLock(folder / ".summary.lock"):
            with suppress(GraphSSLError):  # Another run's damaged record is no reason to log none.
                records = each_once([*records, *load_records(folder)])
            log_benchmark(options, folder, records)


def log_benchmark(options: WandbOptions, folder: Path, records: Sequence[Record], metric: str | None = None) -> None:
    """A benchmark's one summary run, brought up to date if `records` have changed."""
    if not (options.is_on and records):
        return
    from graphssl.tracking.content import log_comparison
    from graphssl.tracking.session import Session, print_sync_of_tree

    session = Session(options, folder, "benchmark", quiet=True)
    content = _digest([metric, sorted(record.identity for record in records)])
    if not session.is_complete(content):
        name = folder.resolve().name[:LONGEST_TAG]
        with session.opened(job_type="summary", name=f"{name}-summary", group=name, tags=("summary",), config={}):
            session.send(log_comparison, records, metric)
            session.mark_complete(content)
        session.print_link()
    print_sync_of_tree(folder)


def _nested(config: dict[str, Any]) -> dict[str, Any]:
    """The filters of W&B's API cannot match a key that holds a dot."""
    sections: dict[str, dict[str, Any]] = {}
    for key, value in config.items():
        if "." in key:
            section, name = key.split(".", 1)
            sections.setdefault(section, {})[name] = value
    return sections


def _experiment(config: dict[str, Any]) -> str:
    return _digest({key: config[key] for key in config if not (key in REPETITION_KEYS or key.startswith("wandb."))})[:6]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
