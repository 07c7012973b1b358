"""`auto` beside AutoGluon's default, which gets the columns that `joint_trees` builds. Each has one thread.

AutoGluon's runs are long and do not change with our code, so they have a record of their own, which is resumed.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

import graphssl
from graphssl.metrics import score
from graphssl.models import JointTrees
from graphssl.models.parts.tree_inputs import FeatureColumns, LabelColumns
from graphssl.utils.digests import digest
from timing.autogluon_fit import cpu_seconds
from timing.graphs import own_tables
from timing.measuring import save

FIT = Path(__file__).with_name("autogluon_fit.py")


def graphs(files: Path | None, tiny: bool) -> list[dict[str, Any]]:
    if tiny:
        return [{"name": "love_island"}]
    own = [own_tables(files, "pages", "page_type")] if files else []
    return [{"name": "chameleon_filtered"}, {"name": "cora"}, *own]


def autogluon(tiny: bool, python: Path, files: Path | None, record: Path) -> dict[str, Any]:
    """The runs in the record, and those that it lacks. Each is saved as it ends."""
    runs = json.loads(record.read_text())["runs"] if record.exists() else {}
    for options in graphs(files, tiny):
        data = graphssl.GraphDataModule(options)
        if runs.get(options["name"], {}).get("split") != _split_digest(data):
            runs[options["name"]] = _run_autogluon(python, data)
            save(record, {"runs": runs})
    return {"runs": runs}


def beside_autogluon(tiny: bool, files: Path | None) -> dict[str, Any]:
    """The runs of `auto` on the same splits, from the files to the written folder."""
    runs = {}
    for options in graphs(files, tiny):
        started, cpu_started = time.perf_counter(), cpu_seconds()
        result = graphssl.fit("features" if tiny else "auto", options, threads=1, trainer={"accelerator": "cpu"})
        runs[options["name"]] = {
            "cpu_seconds": round(cpu_seconds() - cpu_started, 2),
            "wall_seconds": round(time.perf_counter() - started, 1),
            "score": result.test_score,
            "split": _split_digest(graphssl.GraphDataModule(options)),
        }
    return {"runs": runs}


def _run_autogluon(python: Path, data: graphssl.GraphDataModule) -> dict[str, Any]:
    """It never sees the test labels."""
    graph, columns = data.graph, _tree_columns(data)
    (train, val, test), labels = graph.split, graph.source.labels
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(
            folder / "columns.npz",
            train=columns[train],
            val=columns[val],
            test=columns[test],
            train_labels=labels[train],
            val_labels=labels[val],
            metric=graph.metric,
            classes=data.shape["classes"],
        )
        subprocess.run([python, "-P", FIT, folder], check=True, env=environment | {"OMP_NUM_THREADS": "1"})
        run, probabilities = json.loads((folder / "run.json").read_text()), np.load(folder / "probabilities.npy")
    test_score = round(score(graph.metric, labels[test], probabilities), 6)
    return run | {"score": test_score, "columns": columns.shape[1], "split": _split_digest(data)}


def _tree_columns(data: graphssl.GraphDataModule) -> np.ndarray:
    """Those of every node. A training node's do not tell its own label."""
    blind = graphssl.GraphDataModule(data.graph.without_test_labels())
    graph, trees = blind.on_device(torch.device("cpu")), JointTrees(blind.shape)
    trees.features, trees.reads_weights = FeatureColumns.fitted(graph, seed=0), graph.edge_weight is not None
    return np.hstack([block.values for block in trees.blocks(graph, LabelColumns.to_train_on(graph, seed=0))])


def _split_digest(data: graphssl.GraphDataModule) -> str:
    return digest(data.graph.source.labels, *data.graph.split)
