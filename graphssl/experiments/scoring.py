"""A run's record. This is the only place where a run reads test labels to judge a model."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphssl.data.graph import Graph
from graphssl.experiments.plan import Plan
from graphssl.experiments.provenance import git_revision, hardware, versions
from graphssl.models.scores import Metric, score
from graphssl.runs.migrations import FORMAT
from graphssl.runs.record import Record, pack_bits

METRICS: tuple[Metric, ...] = ("accuracy", "macro_f1", "roc_auc")


def make_record(plan: Plan, logits: Tensor, device: torch.device, best_epoch: int, seconds: float) -> Record:
    settings, graph = plan.settings, plan.graph
    labels, test = graph.source.labels, graph.split.test
    return Record(
        format=FORMAT,
        identity=plan.identity,
        model=settings.model,
        family=plan.entry.family,
        inductive=plan.entry.inductive,
        variant=plan.variant,
        recipe=plan.recipe,
        data=graph.source.name,
        source_fingerprint=graph.source.fingerprint,
        fingerprint=graph.fingerprint,
        split=str(settings.data.split),
        split_seed=settings.data.split_seed,
        labels_per_class=settings.data.labels_per_class,
        seed=settings.run.seed,
        **_scores("val", graph, logits),
        **_scores("test", graph, logits),
        metric="accuracy",
        val_score=_scores("val", graph, logits)["val_accuracy"],
        test_score=_scores("test", graph, logits)["test_accuracy"],
        majority_accuracy=float(np.mean(labels[test] == _commonest_class(graph))) if len(test) else None,
        test_nodes=pack_bits(np.isin(np.arange(len(labels)), test)),
        test_correct=pack_bits(logits[test].argmax(1).numpy() == labels[test]),
        train_seconds=round(seconds, 3),
        best_epoch=best_epoch,
        git_revision=git_revision(),
        hardware=hardware(device, plan.placement.world_size),
        threads=torch.get_num_threads(),
        versions=versions(),
    )


def _commonest_class(graph: Graph) -> int:
    """Validation labels break ties, because many splits train on equally many nodes of each class."""
    labels, classes = graph.source.labels, len(graph.source.class_names)
    train, val = (np.bincount(labels[nodes], minlength=classes) for nodes in (graph.split.train, graph.split.val))
    return max(range(classes), key=lambda label: (train[label], val[label]))


def _scores(part: str, graph: Graph, logits: Tensor) -> dict[str, Any]:
    nodes = getattr(graph.split, part)
    labels = torch.tensor(graph.source.labels[nodes])
    classes_needed = {"roc_auc": 2}
    return {
        f"{part}_{metric}": round(score(metric, logits[nodes], labels).item(), 6)
        if len(labels.unique()) >= classes_needed.get(metric, 1)
        else None
        for metric in METRICS
    }
