"""`nodes.npz`: what a run knows and predicts of each node, under the user's exact names."""

import json
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from graphssl.targets import TARGETS, Answers, Target, make_target
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import atomic_write

SPLIT_CODES = {"test": 3, "validation": 2, "training": 1}
MOST_NODES_DRAWN = 500
SAMPLED_EDGES = 200


@dataclass(frozen=True)
class Nodes:
    """`labels` and `predicted` have the form that `target` states.

    Attributes:
        probabilities: The calibrated estimates. For numbers, their one column is the prediction.
        intervals: For numbers, the two ends of each one's 90% interval.
        edges: All of a small graph's edges, to draw it.
        some_edges: A sample of them, by which `predict` tells this graph, grown, from another with the same ids.
        dates: In a timed graph, each row's date as it was written, and in `times` as a number.
    """

    names: np.ndarray
    class_names: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    split: np.ndarray
    embeddings: np.ndarray
    edges: np.ndarray | None = None
    some_edges: np.ndarray | None = None
    kinds: np.ndarray | None = None
    dates: np.ndarray | None = None
    times: np.ndarray | None = None
    intervals: np.ndarray | None = None
    task: str = "classification"

    @property
    def target(self) -> Target:
        return make_target(self.class_names.tolist(), self.task)

    @property
    def is_labelled(self) -> np.ndarray:
        return self.target.is_labelled(self.labels)

    @property
    def answers(self) -> Answers:
        return Answers(self.probabilities, self.predicted, self.intervals)

    @property
    def parts(self) -> list[np.ndarray]:
        """The training, validation and test nodes."""
        return [np.flatnonzero(self.split == code) for code in sorted(SPLIT_CODES.values())]

    @property
    def keys(self) -> dict[str, np.ndarray]:
        return node_keys(self.names, self.kinds, self.dates)

    def __post_init__(self) -> None:
        count = len(self.names)
        if self.task not in TARGETS:
            raise ValueError("its task is unknown")
        if {self.labels.shape[:1], self.predicted.shape[:1], self.split.shape} != {(count,)}:
            raise ValueError("its arrays differ in length")
        if self.embeddings.ndim != 2 or len(self.embeddings) != count:
            raise ValueError("it lacks an embedding for each node")
        if not (
            all(map(self.target.holds, (self.labels, self.predicted))) and self.target.is_labelled(self.predicted).all()
        ):
            raise ValueError("it refers to unknown classes")
        if self.edges is not None and self.edges.size and not _within(self.edges, 0, count):
            raise ValueError("its edges refer to unknown nodes")

    def scored(self) -> tuple[str, np.ndarray] | None:
        """The name and mask of the fairest labelled nodes to score: test, else validation, else training."""
        masks = ((name, (self.split == code) & self.is_labelled) for name, code in SPLIT_CODES.items())
        return next(((name, mask) for name, mask in masks if mask.any()), None)

    def write(self, path: Path) -> None:
        arrays = {name: array for name, array in vars(self).items() if array is not None}
        if self.dates is not None and self.dates.dtype == object:
            arrays["dates"] = self.dates.astype(str)
        if self.names.dtype == object:
            # An array of text gives every name the room of the longest, so names of very unequal length go as JSON.
            lengths = pc.utf8_length(pa.array(self.names)).to_numpy()
            is_even = int(lengths.max()) * len(lengths) <= 8 * lengths.sum()
            arrays["names"] = self.names.astype(str) if is_even else np.array(json.dumps(self.names.tolist()).encode())
        with atomic_write(path) as file:
            np.savez(file, allow_pickle=False, **arrays)


def node_keys(names: np.ndarray, kinds: np.ndarray | None, dates: np.ndarray | None) -> dict[str, np.ndarray]:
    """The columns that say which node a row of a table is about."""
    columns = {"node": names, "kind": kinds, "time": dates}
    return {title: column for title, column in columns.items() if column is not None}


def edges_to_keep(adjacency: sp.csr_array) -> dict[str, Any]:
    """`Nodes.edges` and `Nodes.some_edges`."""
    entries = np.arange(0, adjacency.nnz, 1 + adjacency.nnz // SAMPLED_EDGES)
    some = np.column_stack([np.searchsorted(adjacency.indptr, entries, "right") - 1, adjacency.indices[entries]])
    is_small = adjacency.shape[0] <= MOST_NODES_DRAWN
    return {"edges": np.column_stack(sp.triu(adjacency).nonzero()) if is_small else None, "some_edges": some}


def read_nodes(path: Path) -> Nodes:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            arrays: dict[str, Any] = {spec.name: stored[spec.name] for spec in fields(Nodes) if spec.name in stored}
        if (names := arrays["names"]).dtype.kind in "US":
            arrays["names"] = np.array(names if names.ndim else json.loads(names.item()), object)
        arrays["task"] = str(arrays.get("task", Nodes.task))
        return Nodes(**arrays)
    except (OSError, ValueError, TypeError, KeyError, EOFError, BadZipFile, zlib.error) as error:
        raise unreadable(path, error) from error


def unreadable(path: Path, error: Exception) -> GraphSSLError:
    cause = getattr(error, "strerror", None) or str(error).strip()
    return GraphSSLError(f"Cannot read {path}: {cause}. Train this run again into a new folder.")


def _within(values: np.ndarray, start: int, stop: int) -> bool:
    return values.dtype.kind in "iu" and bool(((start <= values) & (values < stop)).all())
