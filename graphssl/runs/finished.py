"""Reading back a finished run."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from graphssl.runs.config import CONFIG_FILE, read_config
from graphssl.runs.folder import METRICS_FILE, NODES_FILE, RunFolder
from graphssl.runs.manifest import Manifest
from graphssl.runs.migrations import could_be_weights_of
from graphssl.runs.nodes import Nodes, read_nodes, unreadable
from graphssl.runs.record import RESULT_FILE, Record, read_record
from graphssl.utils.errors import GraphSSLError


@dataclass(frozen=True)
class FinishedRun:
    """What a run folder holds. `prediction.TrainedRun` brings its models and its graph back too."""

    path: Path
    record: Record
    nodes: Nodes
    metrics: pd.DataFrame

    @cached_property
    def manifest(self) -> Manifest:
        return RunFolder(self.path, self.record.identity).verified_manifest()

    @cached_property
    def config(self) -> dict[str, Any]:
        config = read_config(self.path / CONFIG_FILE)
        if not all(isinstance(config.get(section), dict) for section in ("data", "model")):
            raise GraphSSLError(
                f"{self.path / CONFIG_FILE} is damaged, so how to read the data is not known. "
                "Train the run again into a new folder."
            )
        return config

    def check_weights(self, model: Any) -> None:
        """Refuse a loaded model that is another run's, where no checksum has shown that it is this one's."""
        if None in self.manifest.checksums.values() and not could_be_weights_of(
            self.record, self.nodes.probabilities.shape, self.config["model"], model
        ):
            raise GraphSSLError(
                "The weights in this folder belong to another run. Train the run again into a new folder."
            )


def load_run(folder: str | Path) -> FinishedRun:
    folder = Path(folder)
    if not (folder / RESULT_FILE).is_file():
        inner = next(folder.rglob(RESULT_FILE), None) if folder.is_dir() else None
        remedy = f"Name one run, such as {inner.parent}." if inner else "Name the folder that a fit wrote."
        raise GraphSSLError(f"{folder} is not a finished run: it has no {RESULT_FILE}. {remedy}")
    return FinishedRun(
        folder, read_record(folder), read_nodes(folder / NODES_FILE), read_metrics(folder / METRICS_FILE)
    )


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
