"""Reading back a finished run."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from graphssl.runs.folder import METRICS_FILE, NODES_FILE
from graphssl.runs.nodes import Nodes, read_nodes, unreadable
from graphssl.runs.record import RESULT_FILE, Record, read_record
from graphssl.utils.errors import GraphSSLError


@dataclass(frozen=True)
class FinishedRun:
    record: Record
    nodes: Nodes
    metrics: pd.DataFrame


def load_run(folder: str | Path) -> FinishedRun:
    folder = Path(folder)
    if not (folder / RESULT_FILE).is_file():
        inner = next(folder.rglob(RESULT_FILE), None) if folder.is_dir() else None
        remedy = f"Name one run, such as {inner.parent}." if inner else "Name the folder that a fit wrote."
        raise GraphSSLError(f"{folder} is not a finished run: it has no {RESULT_FILE}. {remedy}")
    return FinishedRun(read_record(folder), read_nodes(folder / NODES_FILE), read_metrics(folder / METRICS_FILE))


def read_metrics(path: Path) -> pd.DataFrame:
    """The training curves. A model that is fitted without a Trainer has none."""
    try:
        metrics = pd.read_csv(path, dtype=float)
        if "epoch" not in metrics:
            raise ValueError("it has no epoch column")
    except (FileNotFoundError, pd.errors.EmptyDataError):
        return pd.DataFrame()
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
    return metrics
