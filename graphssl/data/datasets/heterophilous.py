"""Graphs whose neighbours often differ (Platonov et al., ICLR 2023, arXiv:2302.11640), with ten splits each."""

import io
from pathlib import Path

import numpy as np

from graphssl.data.datasets.downloads import read_verified
from graphssl.data.edges import Edges
from graphssl.data.graph import Source, Split
from graphssl.metrics import Metric

METRIC_OF: dict[str, Metric] = {
    "minesweeper": "roc_auc",
    "tolokers": "roc_auc",
    "squirrel_filtered": "accuracy",
    "chameleon_filtered": "accuracy",
    "actor": "accuracy",
    "chameleon_directed": "accuracy",
    "squirrel_directed": "accuracy",
}
DUPLICATES = "Many nodes are duplicates of others, with the same links and label, which inflates scores. {} has none"


def read_heterophilous(name: str, folder: Path) -> Source:
    arrays = np.load(io.BytesIO(read_verified(folder, f"heterophilous/{name}.npz")), allow_pickle=False)
    labels, edges = arrays["node_labels"].astype(np.int64), arrays["edges"]
    masks = zip(*(arrays[f"{part}_masks"] for part in Split._fields), strict=True)
    is_directed = name.endswith("_directed")
    return Source(
        name=name,
        node_names=np.arange(len(labels)).astype(str).astype(object),
        edges=Edges(len(labels), edges[:, 0], edges[:, 1], declared_directed=is_directed),
        attributes=arrays["node_features"].astype(np.float32),
        labels=labels,
        class_names=[str(label) for label in range(labels.max() + 1)],
        splits=tuple(Split(*map(np.flatnonzero, parts)) for parts in masks),
        notes=[DUPLICATES.format(name.replace("_directed", "_filtered"))] if is_directed else [],
        metric=METRIC_OF[name],
    )
