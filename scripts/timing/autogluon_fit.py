"""AutoGluon's default fit on one thread. It runs in an environment of its own, so it imports nothing of ours.

Its one argument is a folder with `columns.npz`, into which it writes `probabilities.npy` and `run.json`.
"""

import json
import os
import sys
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd


def cpu_seconds() -> float:
    """Those of this process and of the children that have ended."""
    return sum(os.times()[:4])


def main(folder: Path) -> None:
    given = np.load(folder / "columns.npz")
    train, val, test = (pd.DataFrame(given[part]).add_prefix("x") for part in ("train", "val", "test"))
    train["label"], val["label"] = given["train_labels"], given["val_labels"]
    predictor = import_module("autogluon.tabular").TabularPredictor(
        "label", eval_metric=str(given["metric"]), path=str(folder / "models")
    )
    started, cpu_started = time.perf_counter(), cpu_seconds()
    predictor.fit(train, tuning_data=val, num_cpus=1, num_gpus=0)
    answers = predictor.predict_proba(test)
    run = {
        "cpu_seconds": round(cpu_seconds() - cpu_started, 1),
        "wall_seconds": round(time.perf_counter() - started, 1),
        "version": version("autogluon.tabular"),
        "models": predictor.model_names(),
    }
    np.save(folder / "probabilities.npy", answers.reindex(columns=range(given["classes"]), fill_value=0).to_numpy())
    (folder / "run.json").write_text(json.dumps(run))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
