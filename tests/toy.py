"""Short schedules for the toy graph, and its tables."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.models import MODELS, NodeClassifier, model_class
from graphssl.testing import toy_source  # noqa: F401

NETWORKS = [model for model in MODELS if issubclass(model_class(model), NodeClassifier)]
PLANETOID = {"label_steps": 5, "pretrain_steps": 45, "joint_steps": 30, "walks": 64, "lr": 0.03}
SHORT = {
    "label_propagation": {"iterations": 10},
    "deepwalk": {"pretrain_steps": 50, "classifier_steps": 30, "walks": 64},
    **dict.fromkeys(("planetoid_t", "planetoid_i", "planetoid_g"), PLANETOID),
    **dict.fromkeys(("trees", "graph_trees", "joint_trees"), {"rounds": 30, "lr": 0.2}),  # noqa: RUF024
    "nearest": {},
    "gat": {"epochs": 30, "lr": 0.03},
    "graphsage": {"epochs": 30, "hidden": 16},
    "appnp": {"epochs": 30, "order": 3, "lr": 0.03},
    "grand_plus": {"steps": 40, "warmup": 40, "lr": 0.05},
    "auto": {"effort": 0.05},
}


def short(model, **options):
    return {"name": model, **SHORT.get(model, {"epochs": 30}), **options}


def short_flags(model, **options):
    return [f"--model{'' if key == 'name' else '.' + key}={value}" for key, value in short(model, **options).items()]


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
