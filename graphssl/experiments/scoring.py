"""A run's record. This is the only place where a run reads test labels to judge a model."""

from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.data.graph import UNLABELLED, Graph
from graphssl.data.loading import DataOptions
from graphssl.experiments.costs import count_parameters
from graphssl.experiments.plan import Plan
from graphssl.experiments.provenance import git_revision, hardware, versions
from graphssl.metrics import SCALES
from graphssl.models.fitting import Fitted
from graphssl.runs.migrations import FORMAT
from graphssl.runs.record import Record
from graphssl.runs.scores import scores_of, scores_on_test

# Paths, and the settings that a record states in other fields.
UNLISTED_OPTIONS = (
    "nodes", "edges", "graph", "root", "name", "series", "split", "split_seed", "split_index", "labels_per_class",
    "metric", "batch_size", "fanout",
)  # fmt: skip


def make_record(plan: Plan, fitted: Fitted, seconds: float) -> Record:
    settings, graph, model = plan.settings, plan.data.graph, plan.settings.model
    outputs = fitted.calibration.probabilities(fitted.logits), fitted.calibration.classes(fitted.logits)
    return Record(
        format=FORMAT,
        identity=plan.identity,
        model=model.name,
        code=model.code,
        model_version=0 if model.code else model.cls.version,
        model_file=Path(model.path).name if model.code else "",
        family=fitted.model.family,
        inductive=model.cls.inductive,
        linear=model.cls.is_linear,
        variant=plan.variant,
        recipe=plan.recipe,
        trials=plan.tuned.trials if plan.tuned else 0,
        control="shuffled" if settings.run.shuffle_graph else None,
        data=graph.source.name,
        source_fingerprint=plan.data.source.fingerprint,
        fingerprint=graph.fingerprint,
        setup=plan.data.setup,
        data_options=_changed(settings.data),
        has_features=plan.data.has_features,
        left_out=graph.encoder.get("left_out", {}),
        split=str(settings.data.split),
        split_seed=settings.data.split_seed,
        split_index=settings.data.split_index,
        labels_per_class=settings.data.labels_per_class,
        train_share=round(len(graph.split.train) / np.count_nonzero(graph.source.labels != UNLABELLED), 6),
        seed=settings.run.seed,
        metric=graph.metric,
        **validation_scores(graph, fitted),
        **scores_on_test(graph.metric, graph.source.labels, *outputs, graph.split.test, _commonest_class(graph)),
        train_seconds=round(seconds, 3),
        parameters=count_parameters(fitted.model),
        finished_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
        best_epoch=fitted.history.best_epoch,
        git_revision=git_revision(),
        hardware=hardware(plan.placement.device, plan.placement.world_size),
        threads=plan.threads,
        versions=versions(),
    )


def validation_scores(graph: Graph, fitted: Fitted) -> dict[str, Any]:
    nodes, calibration = graph.split.val, fitted.calibration
    logits = fitted.fair_logits[nodes]
    outputs = calibration.probabilities(logits), calibration.classes(logits)
    return scores_of("val", graph.metric, graph.source.labels[nodes], *outputs)


def summary(record: Record, folder: Path) -> list[str]:
    """The lines that end a run. The data's own metric comes first."""
    epoch = f", weights of epoch {record.best_epoch}" * bool(record.best_epoch)
    lines = [f"{record.model} on {record.data}, seed {record.seed}: {record.train_seconds:.1f} s{epoch}"]
    for part, title in {"val": "validation", "test": "test"}.items():
        scores = {SCALES[name]: getattr(record, f"{part}_{name}") for name in (record.metric, "accuracy", "macro_f1")}
        if shown := ", ".join(
            f"{scale.title} {scale.score_text(value)}" for scale, value in scores.items() if value is not None
        ):
            majority = record.majority_accuracy if part == "test" else None
            floor = "" if majority is None else f" (accuracy of the majority class {majority:.1%})"
            lines.append(f"  {title:<11} {shown}{floor}")
    return [*lines, f"  saved in {folder}"]


def _changed(options: DataOptions) -> dict[str, Any]:
    defaults = {option.name: option.default for option in fields(options) if option.name not in UNLISTED_OPTIONS}
    return {name: value for name, default in defaults.items() if (value := getattr(options, name)) != default}


def _commonest_class(graph: Graph) -> int:
    """Validation labels break ties, because many splits train on equally many nodes of each class."""
    labels, classes = graph.source.labels, len(graph.source.class_names)
    train, val = (np.bincount(labels[nodes], minlength=classes) for nodes in (graph.split.train, graph.split.val))
    return max(range(classes), key=lambda label: (train[label], val[label]))
