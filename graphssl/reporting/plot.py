"""Drawing a run or a benchmark into a folder."""

from collections.abc import Mapping
from pathlib import Path

from graphssl.reporting.analysis.cells import newest_runs
from graphssl.reporting.destinations import check_replaceable
from graphssl.reporting.figures import benchmark_figures, run_figures, save_figure
from graphssl.reporting.figures.style import SIGNATURE
from graphssl.reporting.records import folder_of, load_records
from graphssl.runs.finished import load_run
from graphssl.runs.record import RESULT_FILE
from graphssl.utils.errors import GraphSSLError


def plot(
    path: Path,
    *,
    out: Path | None = None,
    suffix: str = "png",
    metric: str | None = None,
    rename: Mapping[str, str] | None = None,
    newest: bool = False,
) -> list[Path]:
    """Write every figure that applies to a run's folder, or to a collection of runs, and return their paths."""
    if not (path / RESULT_FILE).is_file():
        records = load_records(path)
        figures = benchmark_figures(newest_runs(records, metric) if newest else records, metric, rename)
    elif metric or rename or newest:
        flag = "--metric" if metric else "--rename" if rename else "--newest"
        raise GraphSSLError(f"{flag} is for a benchmark's figures, but {path} is one run. Leave it out.")
    else:
        figures = run_figures(load_run(path))
    files = {(out or folder_of(path) / "figures") / f"{name}.{suffix}": figure for name, figure in figures.items()}
    for file in files:
        check_replaceable(file, SIGNATURE, "figure")
    for file, figure in files.items():
        save_figure(figure, file)
    return list(files)
