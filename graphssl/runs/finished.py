"""Reading back what a finished run saved about its nodes and its training."""

import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from graphssl.errors import GraphSSLError
from graphssl.runs.record import RESULT_FILE, Record, read_record

NODES_FILE = "nodes.npz"
METRICS_FILE = "metrics.csv"
SPLIT_CODES = {"test": 3, "validation": 2, "training": 1}


@dataclass(frozen=True)
class Nodes:
    """The arrays of `nodes.npz`. A label of -1 means unlabelled, and only small graphs keep their edges."""

    names: np.ndarray
    class_names: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    split: np.ndarray
    embeddings: np.ndarray
    edges: np.ndarray | None = None

    def __post_init__(self) -> None:
        count, classes = len(self.names), len(self.class_names)
        if {self.labels.shape, self.predicted.shape, self.split.shape} != {(count,)}:
            raise ValueError("its arrays differ in length")
        if self.embeddings.ndim != 2 or len(self.embeddings) != count:
            raise ValueError("it lacks an embedding for each node")
        if not (_within(self.labels, -1, classes) and _within(self.predicted, 0, classes)):
            raise ValueError("it refers to unknown classes")
        if self.edges is not None and self.edges.size and not _within(self.edges, 0, count):
            raise ValueError("its edges refer to unknown nodes")

    def scored(self) -> tuple[str, np.ndarray] | None:
        """The name and mask of the fairest labelled nodes to score: test, else validation, else training."""
        masks = ((name, (self.split == code) & (self.labels >= 0)) for name, code in SPLIT_CODES.items())
        return next(((name, mask) for name, mask in masks if mask.any()), None)


@dataclass(frozen=True)
class FinishedRun:
    record: Record
    nodes: Nodes
    metrics: pd.DataFrame


def load_run(folder: str | Path) -> FinishedRun:
    folder = Path(folder)
    if not (folder / RESULT_FILE).is_file():
        inner = next(folder.rglob(RESULT_FILE), None) if folder.is_dir() else None
        remedy = f"Name one run, such as {inner.parent}." if inner else "Name the --out folder of a fit."
        raise GraphSSLError(f"{folder} is not a finished run: it has no {RESULT_FILE}. {remedy}")
    return FinishedRun(read_record(folder), read_nodes(folder / NODES_FILE), read_metrics(folder / METRICS_FILE))


def read_nodes(path: Path) -> Nodes:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            return Nodes(**{spec.name: arrays[spec.name] for spec in fields(Nodes) if spec.name in arrays})
    except (OSError, ValueError, TypeError, EOFError, BadZipFile, zlib.error) as error:
        raise _unreadable(path, error) from error


def read_metrics(path: Path) -> pd.DataFrame:
    """The training curves. A model that is solved in one step may have none."""
    try:
        metrics = pd.read_csv(path, dtype=float)
        if "epoch" not in metrics:
            raise ValueError("it has no epoch column")
    except (FileNotFoundError, pd.errors.EmptyDataError):
        return pd.DataFrame()
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from error
    return metrics


def _within(values: np.ndarray, start: int, stop: int) -> bool:
    return values.dtype.kind in "iu" and bool(((start <= values) & (values < stop)).all())


def _unreadable(path: Path, error: Exception) -> GraphSSLError:
    cause = getattr(error, "strerror", None) or str(error).strip()
    return GraphSSLError(f"Cannot read {path}: {cause}. Train this run again into a new folder.")
