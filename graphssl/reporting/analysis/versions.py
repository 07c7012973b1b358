"""Telling which runs come from a model that has since been changed."""

from collections.abc import Sequence

from graphssl.reporting.splits import grouped
from graphssl.runs.record import Record


def outdated(runs: Sequence[Record]) -> set[tuple[str, str]]:
    """The model and the recipe of each run whose code a later run has replaced."""
    found = set()
    for model, own in grouped(runs, lambda run: run.model).items():
        versions = grouped(own, lambda run: (run.code, run.model_version, run.model_file))
        latest = [max(each, key=_age) for each in versions.values()]
        for run, same in zip(latest, versions.values(), strict=True):
            if any(_replaces(other, run) for other in latest):
                found |= {(model, each.recipe) for each in same}
    return found


def newest(runs: Sequence[Record]) -> tuple[int, str]:
    """A key that is larger for the runs of a later version."""
    return max(map(_age, runs))


def _age(run: Record) -> tuple[int, str]:
    return run.model_version, max(run.finished_at, run.reused_at)


def _replaces(later: Record, run: Record) -> bool:
    if not (later.code and run.code):
        return later.model_version > run.model_version > 0
    # Classes of one name in two files are two models.
    return later.code != run.code and run.model_file in ("", later.model_file) and _age(later) > _age(run)
