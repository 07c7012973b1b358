"""The benchmark grids behind `results/records/`. Each function plans one and returns its records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.datasets.planetoid import CITATION_GRAPHS, NELL_GRAPHS
from graphssl.data.loading import DataOptions, read_source
from graphssl.errors import GraphSSLError
from graphssl.experiments.grid import Grid
from graphssl.experiments.runner import run_grid
from graphssl.experiments.settings import known_keys
from graphssl.files import write_text
from graphssl.models import MODELS
from graphssl.runs.record import Record

NELL_MODELS = [model for model in MODELS if model not in ("tsvm", "grand")]
CURVE_MODELS = ["features", "deepwalk", "planetoid_t", "gcn"]
LABELS_PER_CLASS = (1, 2, 5, 10, 20, 40)
ABLATIONS: dict[str, dict[str, Any]] = {
    "no label context": {"label_steps": 0, "graph_share": 1.0},
    "no graph context": {"graph_share": 0.0},
    "frozen after pretraining": {"freeze": True},
    "the paper's r1, q and d": {"positive_share": 5 / 6, "walk_length": 10, "window": 3},
}
TINY_SCHEDULE = {
    "epochs": 2, "iterations": 2, "label_steps": 1, "pretrain_steps": 1, "joint_steps": 2, "classifier_steps": 2
}  # fmt: skip


@dataclass(frozen=True)
class Lab:
    """Where runs are kept, and whether they are real or a few steps long to check the scripts."""

    runs: Path
    workers: int | None = None
    tiny: bool = False

    def grid(self) -> Grid:
        return Grid(self.runs)

    def some(self, values: Sequence[Any], keep: int = 1) -> Sequence[Any]:
        return values[:keep] if self.tiny else values

    def seeds(self, count: int) -> Sequence[int]:
        return self.some(range(count))

    def add(self, grid: Grid, models: Sequence[str], seeds: Sequence[int], settings: dict[str, Any]) -> None:
        known = {key for model in models for key in known_keys(model)}
        short = {f"model.{name}": value for name, value in TINY_SCHEDULE.items() if f"model.{name}" in known}
        grid.add(models, seeds, {**(short if self.tiny else {}), **settings})

    def finish(self, grid: Grid) -> list[Record]:
        records, failures = run_grid(grid, self.workers)
        if failures:
            raise GraphSSLError(f"{failures} runs failed, so no record was written.")
        return records

    def table(self, models: Sequence[str], data: Sequence[str], seeds: int, *variants: dict[str, Any]) -> list[Record]:
        grid = self.grid()
        for name in self.some(data):
            for settings in variants or [{}]:
                self.add(grid, models, self.seeds(seeds), {"data": name, **settings})
        return self.finish(grid)


def citation(lab: Lab) -> list[Record]:
    return lab.table(list(MODELS), CITATION_GRAPHS, 10)


def random_splits(lab: Lab) -> list[Record]:
    return lab.table(list(MODELS), CITATION_GRAPHS, 10, {"data.split": "random"})


def nell(lab: Lab) -> list[Record]:
    return lab.table(NELL_MODELS, NELL_GRAPHS, 3)


def ablations(lab: Lab) -> list[Record]:
    """The records' variants are renamed, since the same ablation differs from each preset in its own way."""
    return [
        replace(record, variant=name)
        for name, changes in ABLATIONS.items()
        for record in lab.table(
            ["planetoid_t"], CITATION_GRAPHS, 10, {f"model.{key}": value for key, value in changes.items()}
        )
    ]


def labels_per_class(lab: Lab) -> list[Record]:
    sizes = ({"data.labels_per_class": count} for count in lab.some(LABELS_PER_CLASS, 2))
    return lab.table(CURVE_MODELS, ["cora"], 5, *sizes)


def sampled(lab: Lab) -> list[Record]:
    return lab.table(["gcn"], ["pubmed"], 10, {"data.batch_size": 20, "data.fanout": 10})


def cora_csv(lab: Lab) -> list[Record]:
    """Cora as a user would bring it: two CSV files, and so no preset."""
    cora, folder = read_source(DataOptions(name="cora")), lab.runs / "cora_csv_files"
    assert cora.split is not None and isinstance(cora.attributes, sp.csr_array)
    split = np.full(len(cora.labels), "", object)
    for part, members in cora.split._asdict().items():
        split[members] = part
    keys = pd.DataFrame({"id": cora.node_names, "label": cora.labels, "split": split})
    words = pd.DataFrame(cora.attributes.toarray().astype(int)).add_prefix("word")
    edges = pd.DataFrame(dict(zip(("source", "target"), sp.triu(cora.adjacency).nonzero(), strict=True)))
    write_text(folder / "cora_csv.csv", keys.join(words).to_csv(index=False))
    write_text(folder / "edges.csv", edges.to_csv(index=False))
    grid = lab.grid()
    lab.add(grid, ["gcn"], lab.seeds(10), {"data.nodes": folder / "cora_csv.csv", "data.edges": folder / "edges.csv"})
    return lab.finish(grid)
