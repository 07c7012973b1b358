"""An answer for every labelled node from models that never saw its label: a few quick ones, cross-validated."""

from dataclasses import replace

import numpy as np

from graphssl.data.graph import Graph, Split
from graphssl.data.loading import with_training_nodes
from graphssl.ensemble.members import MANY_CLASSES
from graphssl.ensemble.mixing import out_of_fold
from graphssl.fitting import fit_model
from graphssl.models.outside.resolver import find_model
from graphssl.targets import Answers
from graphssl.training.task import Task
from graphssl.utils.progress import show_progress

FOLDS, FOLDS_IF_LARGE, MOST_VALUES_FOR_ALL_FOLDS = 5, 3, 2_000_000
FEWEST_LABELS, FEW_LABELS = 10, 500
TREES = {"rounds": 25, "lr": 0.25, "leaves": 8, "column_share": 0.2}
SETTINGS: dict[str, dict[str, float]] = {
    "features": {"epochs": 60},
    "mlp": {"epochs": 60},
    "label_propagation": {"iterations": 10},
    "resgnn": {"epochs": 40, "hidden": 32, "lr": 0.02},
    **dict.fromkeys(("trees", "graph_trees", "joint_trees"), TREES),
}


def jurors(graph: Graph) -> list[str]:
    has_features, has_edges = graph.columns.width > 0, graph.source.adjacency.nnz > 0
    names = ["features"] if has_features else []
    names += ["label_propagation", "resgnn"] if has_edges else ["mlp"]
    trees = "trees" if not has_edges else "joint_trees" if has_features else "graph_trees"
    return [*names, trees] if len(graph.source.class_names) <= MANY_CLASSES else names


def cross_validated(graph: Graph, nodes: np.ndarray, seed: int, quiet: bool) -> Answers:
    """The jurors' mixed answers for `nodes`. Their calibrations and weights are cross-validated too."""
    count = FOLDS if graph.size.values <= MOST_VALUES_FOR_ALL_FOLDS else FOLDS_IF_LARGE
    folds, labels = np.random.default_rng([seed, 5]).permutation(len(nodes)) % count, graph.source.labels[nodes]
    logits: dict[str, list[np.ndarray]] = {name: [] for name in jurors(graph)}
    with show_progress("Checking the labels, fold", count, quiet) as update:
        for fold in range(count):
            train, held_out = nodes[folds != fold], nodes[folds == fold]
            task = Task(replace(with_training_nodes(graph, train), split=Split(train, nodes[:0], held_out)), seed)
            for name, parts in logits.items():
                parts.append(fit_model(find_model(name), SETTINGS[name], task).logits[held_out])
            update(fold + 1, "")
    in_order = np.argsort(np.argsort(folds, kind="stable"))
    by_juror = {name: np.concatenate(parts)[in_order] for name, parts in logits.items()}
    mixed = out_of_fold(graph.target, by_juror, labels, len(nodes) < FEW_LABELS)
    return graph.target.answers_from(graph.target.estimates(mixed), labels)
