"""The benchmarks behind `results/records/`. Each function runs one and returns its records."""

from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from demo import COMPARISONS

import graphssl
from graphssl.api import Result
from graphssl.data.datasets.heterophilous import METRIC_OF
from graphssl.data.datasets.planetoid import CITATION_GRAPHS, NELL_GRAPHS
from graphssl.data.loading import read_source
from graphssl.data.options import DataOptions
from graphssl.experiments.benchmark import run_benchmark
from graphssl.experiments.settings import flatten
from graphssl.models import MODELS, model_class
from graphssl.runs.record import Record
from graphssl.utils.files import write_text

NELL_MODELS = [
    *("features", "label_propagation", "deepwalk", "planetoid_g"),
    *("manireg", "semiemb", "planetoid_i", "planetoid_t", "gcn"),
]
PAPER_MODELS = [*NELL_MODELS, "tsvm"]
TREES = ["trees", "graph_trees", "joint_trees"]
CITATION_MODELS = [name for name in MODELS if name != "auto"]
HETEROPHILOUS_MODELS = ["features", "mlp", "label_propagation", "gcn", "resgnn", *TREES]
CURVE_MODELS = ["features", "deepwalk", "planetoid_t", "gcn"]
LABELS_PER_CLASS = (1, 2, 5, 10, 20, 40)
ABLATIONS: dict[str, dict[str, Any]] = {
    "no label context": {"label_steps": 0, "graph_share": 1.0},
    "no graph context": {"graph_share": 0.0},
    "frozen after pretraining": {"freeze": True},
    "the paper's r1, q and d": {"positive_share": 5 / 6, "walk_length": 10, "window": 3},
}
# The paper gives no r2, T1 or T2, so `graph_share` and `alternate` stand in for them.
PAPER_SETTINGS = {
    "positive_share": 5 / 6, "walk_length": 10, "window": 3, "walks": 200, "label_steps": 0, "graph_share": 0.9,
    "alternate": (1, 1),
}  # fmt: skip
PAPER_BATCH_SIZE = 200
TINY_SCHEDULE = {
    "epochs": 2, "iterations": 2, "label_steps": 1, "pretrain_steps": 1, "joint_steps": 2, "classifier_steps": 2,
    "steps": 2, "rounds": 2, "effort": 0.001,
}  # fmt: skip


@dataclass(frozen=True)
class Lab:
    """Where runs are kept, and whether they are real or a few steps long to check the scripts.

    Attributes:
        known: Records that stand in for their runs, which are then not trained.
        files: The folder of the data sets that graphssl does not download.
        seeds: For a trial, the number that replaces each experiment's own.
    """

    runs: Path
    workers: int | None = None
    tiny: bool = False
    known: Sequence[Record] = field(default_factory=list)
    files: Path = Path()
    seeds: int | None = None

    def seed_count(self, usual: int) -> int:
        return self.seeds or (1 if self.tiny else usual)

    def some(self, values: Sequence[Any], keep: int = 1) -> Sequence[Any]:
        return values[:keep] if self.tiny else values

    def model(self, model: Any) -> dict[str, Any]:
        """The model with its settings, and in a tiny run with a short schedule."""
        given = model if isinstance(model, dict) else {"name": model}
        arguments = model_class(given["name"]).arguments()
        return {name: value for name, value in TINY_SCHEDULE.items() if self.tiny and name in arguments} | given

    def fit(self, model: str, data: Any, seed: int = 0) -> Result:
        """One run, for an experiment that needs more than its record."""
        self.runs.mkdir(parents=True, exist_ok=True)
        with chdir(self.runs):  # Its folder is named after its identity, under the working folder.
            result = graphssl.fit(self.model(model), data, seed=seed, threads=1, quiet=True)
            return replace(result, folder=result.folder.resolve())

    def table(self, models: Sequence[Any], data: Sequence[Any], seeds: int, control: bool = True) -> list[Record]:
        own = {"models": list(map(self.model, models)), "seeds": self.seed_count(seeds), "control": control}
        outcome, _ = run_benchmark(
            flatten(own) | {"out": self.runs, "workers": self.workers}, self.some(data), self.known
        )
        outcome.require_success()
        return outcome.records


def citation(lab: Lab) -> list[Record]:
    return lab.table(CITATION_MODELS, CITATION_GRAPHS, 10)


def heterophilous(lab: Lab) -> list[Record]:
    return lab.table(HETEROPHILOUS_MODELS, [name for name in METRIC_OF if not name.endswith("_directed")], 10)


def auto(lab: Lab) -> list[Record]:
    return lab.table(["auto"], [*CITATION_GRAPHS, *METRIC_OF], 10)


def random_splits(lab: Lab) -> list[Record]:
    return lab.table(PAPER_MODELS, [{"name": name, "split": "random"} for name in CITATION_GRAPHS], 10)


def nell(lab: Lab) -> list[Record]:
    return lab.table(NELL_MODELS, NELL_GRAPHS, 3)


def ablations(lab: Lab) -> list[Record]:
    """The records' variants are renamed, since the same ablation differs from each preset in its own way."""
    return [
        replace(record, variant=name)
        for name, changes in ABLATIONS.items()
        for record in lab.table([{"name": "planetoid_t", **changes}], CITATION_GRAPHS, 10)
    ]


def paper_settings(lab: Lab) -> list[Record]:
    """Planetoid-T with the paper's sampling, batches and alternation, in place of those that the presets chose."""
    data = [{"name": name, "batch_size": PAPER_BATCH_SIZE} for name in CITATION_GRAPHS]
    return lab.table([{"name": "planetoid_t", **PAPER_SETTINGS}], data, 10, control=False)


def labels_per_class(lab: Lab) -> list[Record]:
    sizes = [{"name": "cora", "labels_per_class": count} for count in lab.some(LABELS_PER_CLASS, 2)]
    return [record for data in sizes for record in lab.table(CURVE_MODELS, [data], 5)]


def sampled(lab: Lab) -> list[Record]:
    return lab.table(["gcn"], [{"name": "pubmed", "batch_size": 20, "fanout": 10}], 10)


def demo(lab: Lab) -> list[Record]:
    """The demo's comparison on Cora, which the README shows."""
    models, seeds = COMPARISONS["cora"]
    return lab.table(models.split(","), ["cora"], seeds)


def cora_csv(lab: Lab) -> list[Record]:
    """Cora as a user would bring it: two CSV files, and so no preset."""
    (nodes, edges), folder = cora_tables(), lab.runs / "cora_csv_files"
    write_text(folder / "cora_csv.csv", nodes.to_csv(index=False))
    write_text(folder / "edges.csv", edges.to_csv(index=False))
    tables = (folder / "cora_csv.csv", folder / "edges.csv")
    return lab.table(["gcn"], [tables], 10) + lab.table(["auto"], [tables], 3)


def cora_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    cora = read_source(DataOptions(name="cora"))
    assert isinstance(cora.attributes, sp.csr_array)
    split = np.full(len(cora.labels), "", object)
    for part, members in cora.splits[0]._asdict().items():
        split[members] = part
    keys = pd.DataFrame({"id": cora.node_names, "label": cora.labels, "split": split})
    words = pd.DataFrame(cora.attributes.toarray().astype(int)).add_prefix("word")
    edges = pd.DataFrame(dict(zip(("source", "target"), sp.triu(cora.adjacency).nonzero(), strict=True)))
    return keys.join(words), edges
