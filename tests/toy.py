"""A small graph whose features and edges both tell its classes apart, and short schedules for it."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.graph import UNLABELLED, Source, Split, undirected

PLANETOID = {"label_steps": 5, "pretrain_steps": 45, "joint_steps": 30, "walks": 64, "lr": 0.03}
SHORT = {
    "label_propagation": {"iterations": 10},
    "deepwalk": {"pretrain_steps": 50, "classifier_steps": 30, "walks": 64},
    **dict.fromkeys(("planetoid_t", "planetoid_i", "planetoid_g"), PLANETOID),
}


def short(model, **options):
    return {"name": model, **SHORT.get(model, {"epochs": 30}), **options}


def short_flags(model, **options):
    return [f"--model{'' if key == 'name' else '.' + key}={value}" for key, value in short(model, **options).items()]


def toy_source(dense=False):
    """120 nodes in 3 classes. The last five have no label, and the last two no edge."""
    random = np.random.default_rng(0)
    classes = np.arange(120) % 3
    chance = np.where(classes[:, None] == classes, 0.12, 0.004)
    rows, columns = np.nonzero(random.random((120, 120))[:118, :118] < chance[:118, :118])
    words = random.random((120, 30)) < np.where(np.arange(30) % 3 == classes[:, None], 0.4, 0.05)
    features = (words + random.normal(0, 0.1, words.shape)).astype(np.float32)
    return Source(
        name="toy",
        node_names=[f"n{node:03}" for node in range(120)],
        adjacency=undirected(rows, columns, 120, random.integers(1, 4, len(rows))),
        attributes=features if dense else sp.csr_array(words.astype(np.float32)),
        labels=np.where(np.arange(120) < 115, classes, UNLABELLED),
        class_names=["ant", "bee", "cat"],
        splits=(Split(np.arange(40, 61), np.arange(61, 90), np.r_[0:40, 90:115]),),
    )


def tables(source):
    nodes = pd.DataFrame(source.attributes.toarray().astype(int)).add_prefix("w")
    nodes.insert(0, "id", source.node_names)
    nodes["label"] = np.array([*source.class_names, ""])[source.labels]
    nodes["split"] = ""
    for name, members in source.splits[0]._asdict().items():
        nodes.loc[members, "split"] = name
    upper, names = sp.triu(source.adjacency).tocoo(), np.array(source.node_names)
    return nodes, pd.DataFrame({"source": names[upper.row], "target": names[upper.col], "weight": upper.data})


def write_tables(source, folder):
    paths = folder / "toy.csv", folder / "edges.csv"
    for table, path in zip(tables(source), paths, strict=True):
        table.to_csv(path, index=False)
    return paths
