"""`graphssl.fit`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from graphssl.data.loading import as_options
from graphssl.experiments.plan import Plan
from graphssl.experiments.prediction import predict
from graphssl.experiments.run import train
from graphssl.experiments.settings import read_config, resolve
from graphssl.runs.record import Record


@dataclass(frozen=True)
class Result(Record):
    """A run's record, with the folder that holds the run."""

    folder: Path = Path()

    @property
    def predictions(self) -> pd.DataFrame:
        return predict(self.folder)

    def __repr__(self) -> str:
        shown = ("model", "data", "seed", "val_accuracy", "test_accuracy", "train_seconds", "folder")
        return f"Result({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


def fit(
    model: str | dict[str, Any] | None = None,
    data: Any = None,
    *,
    config: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Result:
    """Train one model and write its run folder, as `graphssl fit` does.

    Args:
        model: A model's name, or a dict of its `name` and settings.
        data: A data set's name, a PyG `Data`, a networkx graph, a node and an edge table as a pair, or a dict
            of `--data.*` settings such as `{"graph": graph, "label": "club"}`.
        config: A YAML file of settings, which the other arguments override.
        settings: `seed`, `out`, `threads`, `quiet`, and dicts for `trainer` and `wandb`.
    """
    given = {"data": as_options(data), **settings, **({} if model is None else {"model": model})}
    plan = Plan.of(resolve(read_config(config) if config else {}, given))
    return Result(**vars(train(plan)), folder=plan.folder.path)
