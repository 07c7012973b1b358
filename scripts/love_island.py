"""The Love Island experiments: the tutorial's model beside ours, and a forecast from the first weeks."""

from dataclasses import replace
from itertools import product
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from studies.experiments import Lab
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv
from torch_geometric.transforms import RandomNodeSplit

import graphssl
from graphssl.data.datasets.love_island import CLASS_NAMES, read_love_island, read_love_island_after
from graphssl.data.edges import Edges
from graphssl.data.graph import Source, Split
from graphssl.data.node_table import NodeTable
from graphssl.runs.record import Record

MODELS = ["features", "mlp", "deepwalk", "planetoid_t", "gcn"]
FORECASTERS = ["features", "planetoid_i", "gcn"]
FORECAST_SERIES, FORECAST_WEEKS = (8, 9, 10), (1, 2, 3)
SPLITS = 100


class Tutorial(torch.nn.Module):
    """The tutorial's model: raw mention counts, 16 hidden units, nine epochs, and the last weights.

    Args:
        fixed_seed: The seed of its first weights, whatever the run's. The tutorial sets 1.
    """

    training_defaults: ClassVar[dict[str, Any]] = {"epochs": 9, "row_norm": "raw", "select_by": "last"}

    def __init__(self, in_channels: int, out_channels: int, fixed_seed: int | None = None) -> None:
        super().__init__()
        if fixed_seed is not None:
            torch.manual_seed(fixed_seed)
        self.first, self.second = GCNConv(in_channels, 16), GCNConv(16, out_channels)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        return self.second(F.dropout(self.first(x, edge_index).relu(), 0.5, self.training), edge_index)


def love_island(lab: Lab) -> list[Record]:
    """Our models and the tutorial's, on splits drawn as the tutorial draws its one."""
    source = read_love_island()
    source = replace(source, splits=tuple(tutorial_split(source, seed) for seed in range(SPLITS)))
    models = [lab.model(model) for model in (*MODELS, {"name": Tutorial, "fixed_seed": [None, 1]})]
    report = graphssl.benchmark(models, source, seeds=lab.seed_count(SPLITS), out=lab.runs, workers=lab.workers)
    assert report is not None
    return report.records


def tutorial_split(source: Source, seed: int) -> Split:
    torch.manual_seed(seed)
    data = RandomNodeSplit(num_val=0.1, num_test=0.2)(Data(y=torch.tensor(source.labels), num_nodes=len(source.labels)))
    return Split(*(np.flatnonzero(data[f"{part}_mask"]) for part in Split._fields))


def forecast(lab: Lab) -> pd.DataFrame:
    """Each islander's chance of reaching the final, from models trained on the other two series."""
    rows = []
    for week, series, model, seed in product(
        lab.some(FORECAST_WEEKS), lab.some(FORECAST_SERIES), FORECASTERS, range(lab.seed_count(5))
    ):
        tested = lab.fit(model, villas(week, series), seed).predictions.query("split == 'test'")
        rows += [
            (week, series, node.partition(":")[2], label == "finalist", model, chance)
            for node, label, chance in tested[["node", "label", "p_finalist"]].itertuples(index=False)
        ]
    keys = ["week", "series", "name", "finalist"]
    chances = pd.DataFrame(rows, columns=[*keys, "model", "chance"]).pivot_table("chance", keys, "model")
    ranked = chances[FORECASTERS].reset_index()
    return ranked.sort_values(["week", "series", "features", "name"], ascending=[True, True, False, True])


def villas(week: int, tested_series: int) -> Source:
    """The three series at the end of a week, as one graph in which one series' labels are the test."""
    parts = [read_love_island_after(series, week) for series in FORECAST_SERIES]
    series_of = np.repeat(FORECAST_SERIES, [len(part.labels) for part in parts])
    # Twitter and Reddit counts differ a hundredfold, so each is measured against its own villa's median.
    mentions = [np.log1p(part.attributes.frame["mentions"]) for part in parts if isinstance(part.attributes, NodeTable)]
    is_tested = series_of == tested_series
    names = [name for part in parts for name in part.node_names]
    return Source(
        name=f"forecast_{tested_series}_week_{week}",
        node_names=np.array([f"{series}:{name}" for series, name in zip(series_of, names, strict=True)], object),
        edges=Edges.of_matrix(sp.block_diag([part.adjacency for part in parts])),
        attributes=NodeTable(pd.DataFrame({"mentions": np.concatenate([logs - np.median(logs) for logs in mentions])})),
        labels=np.concatenate([part.labels for part in parts]),
        class_names=CLASS_NAMES,
        splits=(Split(np.flatnonzero(~is_tested), np.arange(0), np.flatnonzero(is_tested)),),
        metric="accuracy",
    )
