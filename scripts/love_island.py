"""The Love Island experiments: the tutorial's recipe beside our models, and a forecast from the first weeks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from experiments import Lab
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv
from torch_geometric.transforms import RandomNodeSplit
from torch_geometric.utils import from_scipy_sparse_matrix

from graphssl import predict
from graphssl.data.datasets.love_island import CLASS_NAMES, read_love_island, read_love_island_after
from graphssl.data.graph import Source, Split
from graphssl.runs.record import Record, pack_bits

MODELS = ["features", "deepwalk", "planetoid_t", "gcn"]
FORECASTERS = ["features", "planetoid_i", "gcn"]
FORECAST_SERIES, FORECAST_WEEKS = (8, 9, 10), (1, 2, 3)


def love_island(lab: Lab) -> list[Record]:
    """Our models and the tutorial's, on 100 splits drawn as the tutorial draws its one."""
    source, grid = read_love_island(), lab.grid()
    splits = {seed: tutorial_split(source, seed) for seed in lab.seeds(100)}
    for seed, split in splits.items():
        lab.add(grid, MODELS, [seed], {"data.graph": replace(source, splits=(split,))})
    ours = [replace(record, split="random", split_seed=record.seed) for record in lab.finish(grid)]
    return ours + [
        tutorial_record(like, replace(source, split=splits[like.seed]), variant, seed)
        for like in ours
        if like.model == "gcn"
        for variant, seed in {"its fixed seed": 1, "a fresh seed": 1000 + like.seed}.items()
    ]


def tutorial_split(source: Source, seed: int) -> Split:
    torch.manual_seed(seed)
    data = RandomNodeSplit(num_val=0.1, num_test=0.2)(Data(y=torch.tensor(source.labels), num_nodes=len(source.labels)))
    return Split(*(np.flatnonzero(data[f"{part}_mask"]) for part in Split._fields))


def tutorial_predictions(source: Source, seed: int) -> np.ndarray:
    """The tutorial's recipe: raw mention counts, 16 hidden units, nine epochs, and the last weights."""
    assert source.split is not None
    x, y = torch.tensor(np.asarray(source.attributes), dtype=torch.float32), torch.tensor(source.labels)
    edge_index, _ = from_scipy_sparse_matrix(source.adjacency)
    torch.manual_seed(seed)
    first, second = GCNConv(1, 16), GCNConv(16, 2)
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.01, weight_decay=5e-4)

    def logits(training: bool) -> torch.Tensor:
        return second(F.dropout(first(x, edge_index).relu(), 0.5, training), edge_index)

    for _ in range(9):
        optimizer.zero_grad()
        F.cross_entropy(logits(True)[source.splits[0].train], y[source.splits[0].train]).backward()
        optimizer.step()
    return logits(False).argmax(1).numpy()


def tutorial_record(like: Record, source: Source, variant: str, seed: int) -> Record:
    """A record of the tutorial's recipe on the split of the run `like`."""
    assert source.split is not None
    correct = tutorial_predictions(source, seed) == source.labels
    return replace(
        like,
        identity=f"tutorial-{like.seed}-{seed}",
        model="tutorial",
        variant=variant,
        recipe=variant,
        seed=seed,
        val_accuracy=round(correct[source.splits[0].val].mean().item(), 6),
        test_accuracy=round(correct[source.splits[0].test].mean().item(), 6),
        test_correct=pack_bits(correct[source.splits[0].test]),
        val_macro_f1=None,
        test_macro_f1=None,
        val_roc_auc=None,
        test_roc_auc=None,
        train_seconds=0.0,
        best_epoch=9,
    )


def forecast(lab: Lab) -> pd.DataFrame:
    """Each islander's chance of reaching the final, from models trained on the other two series."""
    grid, rows = lab.grid(), []
    cases = {
        (week, series): villas(week, series)
        for week in lab.some(FORECAST_WEEKS)
        for series in lab.some(FORECAST_SERIES)
    }
    for source in cases.values():
        lab.add(grid, FORECASTERS, lab.seeds(5), {"data.graph": source})
    lab.finish(grid)
    for (week, series), source in cases.items():
        for plan in (plan for plan in grid.plans if plan.graph.source is source):
            tested = predict(plan.folder.path).query("split == 'test'")
            rows += [
                (week, series, node.partition(":")[2], label == "finalist", plan.settings.model, chance)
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
    mentions = [np.log1p(np.asarray(part.attributes)[:, 0]) for part in parts]
    is_tested = series_of == tested_series
    names = [name for part in parts for name in part.node_names]
    return Source(
        name=f"forecast_{tested_series}_week_{week}",
        node_names=[f"{series}:{name}" for series, name in zip(series_of, names, strict=True)],
        adjacency=sp.block_diag([part.adjacency for part in parts], format="csr"),
        attributes=pd.DataFrame({"mentions": np.concatenate([logs - np.median(logs) for logs in mentions])}),
        labels=np.concatenate([part.labels for part in parts]),
        class_names=CLASS_NAMES,
        splits=(Split(np.flatnonzero(~is_tested), np.arange(0), np.flatnonzero(is_tested)),),
    )
