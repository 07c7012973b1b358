"""`report`: the tables and verdicts of finished runs, on disk and in W&B. It loads no torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from graphssl.reporting.analysis.cells import newest_runs
from graphssl.reporting.records import Paths, as_paths, folder_of, load_records
from graphssl.reporting.report import Report, build_report
from graphssl.tracking.options import WandbOptions
from graphssl.tracking.tracker import log_benchmark
from graphssl.utils.errors import unknown

WANDB_KEYS = ("project", "entity", "group")


def report(
    paths: Paths,
    *,
    metric: str | None = None,
    out: str | Path | None = None,
    compare: str | Sequence[str] | None = None,
    spread: str = "interval",
    ranks: bool = False,
    against: str | None = None,
    rename: Mapping[str, str] | None = None,
    costs: str | Sequence[str] = (),
    newest: bool = False,
    wandb: dict[str, Any] | None = None,
) -> Report:
    """Read finished runs, write their report as HTML, Markdown, LaTeX and CSV, and return it.

    Args:
        paths: Run folders, folders of runs, `result.json` files or `.jsonl` files of records.
        metric: Any that suits the task, such as "macro_f1" or "mae". By default, each data set's own.
        out: The folder to write to. By default, that of the first path.
        compare: Two models to compare on each data set, such as ("gcn", "gat") or "gcn,gat".
        spread: What follows a mean: its 95% "interval", or "std" for the standard deviation over the runs.
        ranks: Add each model's mean rank over the data sets.
        against: A model to test every other against, with Holm's correction.
        rename: New names for models, or for the whole titles of rows, such as {"gcn": "GCN"}.
        costs: Any of "parameters", "time" and "peak_memory". Each gets a table.
        newest: Leave out the runs of a model's earlier versions.
        wandb: The `project`, and optionally the `entity` and `group`, to log the table and its figure to.

    Example:
        >>> run = graphssl.fit({"name": "gcn", "epochs": 20}, "love_island", quiet=True)
        >>> graphssl.report(run.folder).cells["model"].tolist()
        ['gcn']
    """
    if strangers := sorted((wandb or {}).keys() - set(WANDB_KEYS)):
        raise unknown("option", f"--wandb.{strangers[0]}", [f"--wandb.{known}" for known in WANDB_KEYS])
    options, paths = WandbOptions(**wandb or {}), as_paths(paths)
    records, folder = load_records(paths), Path(out or folder_of(paths[0]))
    records = newest_runs(records, metric) if newest else records
    made = build_report(
        records, metric=metric, compare=compare, rename=rename, spread=spread, ranks=ranks, against=against, costs=costs
    )
    made.write(folder)
    if options.project:
        log_benchmark(options, folder, records, metric)
    return made
