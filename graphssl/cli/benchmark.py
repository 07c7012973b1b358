"""`graphssl benchmark`."""

import re
from pathlib import Path
from typing import Any

from graphssl.cli.flags import DATA_HELP, read_flags, with_config
from graphssl.data.summary import describe
from graphssl.errors import GraphSSLError, unknown
from graphssl.escape import terminal_text
from graphssl.experiments.grid import Grid
from graphssl.experiments.runner import finished_record, run_grid, title
from graphssl.experiments.settings import known_keys, merge
from graphssl.models.catalogue import MODELS
from graphssl.reporting.report import build_report
from graphssl.tracking.tracker import in_sweep, log_benchmark

HELP = f"""\
usage: graphssl benchmark --data NAME,NAME [--models NAME,NAME] [--seeds N] [--out FOLDER] [OPTIONS]

Train models x data sets x seeds in parallel, then print the table and the verdict.
The same command again skips the runs that have finished and resumes the others.

  --models NAMES        By default all: {", ".join(MODELS)}
{DATA_HELP}
  --seeds N             Seeds 0 to N-1 (default 10), a range such as 10-19, or a list such as 3,7
  --out FOLDER          By default runs/benchmark
  --workers N           Parallel jobs. By default one per core, or --jobs_per_gpu for each GPU
  --jobs_per_gpu N      Jobs that share each GPU of --trainer.devices (default 1)
  --threads N           CPU threads per job (default 1)
  --dry_run             List the runs and their state, and train nothing
  --quiet               Print only errors

The --data.*, --model.*, --trainer.* and --wandb.* options of `graphssl fit --help` apply to every job.
With --data.split random, each seed also seeds a split, which all models share."""

DEFAULTS = {
    "models": ",".join(MODELS),
    "seeds": 10,
    "out": "runs/benchmark",
    "workers": None,
    "jobs_per_gpu": 1,
    "dry_run": False,
    "quiet": False,
}


def main(argv: list[str]) -> int:
    flags = read_flags(argv)
    if "help" in flags:
        print(HELP)
        return 0
    if in_sweep():
        raise GraphSSLError("A sweep's trial is one W&B run, so it must call `graphssl fit`, not `benchmark`.")
    settings = merge(*with_config(flags))
    own = {name: settings.pop(name, default) for name, default in DEFAULTS.items()}
    for key in settings:
        if "." not in key and key not in known_keys("gcn"):
            raise unknown("option", f"--{key}", [f"--{name}" for name in (*DEFAULTS, "data", "threads", "config")])
    workers, jobs_per_gpu = _count("workers", own["workers"]), _count("jobs_per_gpu", own["jobs_per_gpu"])
    quiet = _is_on(own["quiet"])

    grid = Grid(Path(str(own["out"])))
    for data in _names(settings.get("data")) or [""]:
        planned = len(grid.plans)
        grid.add(_names(own["models"]) or list(MODELS), _seeds(own["seeds"]), {**settings, "data": data or None})
        if not quiet and len(grid.plans) > planned:
            print(*map(terminal_text, describe(grid.plans[planned].graph)), sep="\n")
    if not grid.plans:
        raise GraphSSLError(f"{grid.notes[0]} No run is left: add gcn or a graph-only model to --models.")
    for note in [] if quiet else grid.notes:
        print(terminal_text(note))
    if _is_on(own["dry_run"]):
        for plan in grid.plans:
            print(f"{'finished' if finished_record(plan) else 'to train'}  {title(plan)}  {plan.folder.path}")
        return 0

    records, failures = run_grid(grid, workers, jobs_per_gpu or 1, quiet)
    if records and not quiet:
        print(f"\n{build_report(records).text()}")
    if records:
        log_benchmark(grid.plans[0].settings.wandb, grid.out, records)
    if failures:
        raise GraphSSLError(f"{failures} of {len(grid.plans)} runs failed. The same command tries only those again.")
    return 0


def _names(value: Any) -> list[str]:
    names = value if isinstance(value, list) else str(value or "").split(",")
    return list(dict.fromkeys(filter(None, (str(name).strip() for name in names))))


def _seeds(value: Any) -> list[int]:
    text, seeds = ",".join(_names(value)), []
    if text.isdecimal() and not isinstance(value, list) and "," not in str(value):
        seeds = list(range(int(text)))
    elif span := re.fullmatch(r"(\d+)-(\d+)", text):
        seeds = list(range(int(span[1]), int(span[2]) + 1))
    elif re.fullmatch(r"\d+(,\d+)*", text):
        seeds = [int(seed) for seed in text.split(",")]
    if not seeds:
        raise GraphSSLError(f"--seeds cannot be '{value}'. Give a count, a range such as 10-19, or a list.")
    return seeds


def _count(name: str, value: Any) -> int | None:
    if value is not None and not (str(value).isdecimal() and int(value) > 0):
        raise GraphSSLError(f"--{name} must be a whole number above 0, not '{value}'.")
    return None if value is None else int(value)


def _is_on(value: Any) -> bool:
    return str(value).lower() not in ("false", "none", "0", "no")
