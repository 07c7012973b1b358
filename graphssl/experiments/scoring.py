"""A run's record. This is the only place where a run reads test labels to judge a model."""

from pathlib import Path
from typing import Any

import numpy as np

from graphssl.data.graph import Graph
from graphssl.data.options import DataOptions
from graphssl.experiments.costs import count_parameters
from graphssl.experiments.plan import Plan
from graphssl.experiments.provenance import git_revision, hardware, versions
from graphssl.fitting import Fitted
from graphssl.metrics import RANKING_METRICS, SCALES
from graphssl.runs.migrations import FORMAT
from graphssl.runs.record import Record, timestamp
from graphssl.runs.scores import scores_of, scores_on_test
from graphssl.targets import TARGETS, Answers
from graphssl.training.network import Network
from graphssl.utils.arguments import Is, arguments_of


def make_record(plan: Plan, fitted: Fitted, seconds: float) -> Record:
    settings, graph, model = plan.settings, plan.data.graph, plan.settings.model
    answers = Answers.of(fitted.calibration, fitted.logits[graph.split.test])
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
        left_out=graph.encoder.left_out,
        split=str(settings.data.split),
        split_seed=settings.data.split_seed,
        split_index=settings.data.split_index,
        labels_per_class=settings.data.labels_per_class,
        train_share=round(len(graph.split.train) / np.count_nonzero(graph.source.is_labelled), 6),
        seed=settings.run.seed,
        metric=graph.metric,
        task=graph.source.task,
        **validation_scores(graph, fitted),
        **scores_on_test(graph.target, graph.metric, graph.source.labels, graph.split, answers),
        own_scores=_own_scores(graph, fitted),
        train_seconds=round(seconds, 3),
        parameters=count_parameters(fitted.model),
        finished_at=timestamp(),
        best_epoch=fitted.history.best_epoch,
        git_revision=git_revision(),
        hardware=hardware(plan.placement.device, plan.placement.world_size),
        threads=plan.threads,
        versions=versions(),
    )


def validation_scores(graph: Graph, fitted: Fitted) -> dict[str, Any]:
    nodes = graph.split.val
    answers = Answers.of(fitted.calibration, fitted.fair_logits[nodes])
    return scores_of("val", graph.target, graph.metric, graph.source.labels[nodes], answers)


def summary(record: Record, folder: Path) -> list[str]:
    """The lines that end a run. The data's own metric comes first."""
    epoch = f", weights of epoch {record.best_epoch}" if record.best_epoch else ""
    lines = [f"{record.model} on {record.data}, seed {record.seed}: {record.train_seconds:.1f} s{epoch}"]
    target = TARGETS[record.task]
    first, *others = target.metrics
    usual = [first, *(name for name in others if name not in RANKING_METRICS)]
    for part, title in {"val": "validation", "test": "test"}.items():
        scores = {SCALES[name]: getattr(record, f"{part}_{name}") for name in (record.metric, *usual)}
        if shown := ", ".join(
            f"{scale.title} {scale.score_text(value)}" for scale, value in scores.items() if value is not None
        ):
            majority, scale = record.score("majority", first) if part == "test" else None, SCALES[first]
            floor = (
                ""
                if majority is None
                else f" ({scale.title} of the {target.constant_title} {scale.score_text(majority)})"
            )
            lines.append(f"  {title:<11} {shown}{floor}")
    if record.own_scores:
        own = ", ".join(f"{name} {value:.4g}" for name, value in record.own_scores.items())
        lines.append(f"  {'own metrics':<11} {own}")
    if record.test_coverage is not None:
        lines.append(f"  {'intervals':<11} {record.test_coverage:.1%} of the test values lie in their 90% intervals")
    return [*lines, f"  saved in {folder}"]


def _own_scores(graph: Graph, fitted: Fitted) -> dict[str, float]:
    """The metrics were built for the model's classes, so they cannot score a test set that has a further one."""
    if not isinstance(fitted.model, Network) or not fitted.model.own_metrics.metrics:
        return {}
    known, scores = graph.with_classes(graph.seen_classes), dict[str, float]()
    for part, nodes in {"val": graph.split.val, "test": graph.split.test}.items():
        labels = known.source.labels[nodes]
        if len(nodes) and known.target.is_labelled(labels).all():
            estimates = fitted.calibration.estimates(fitted.logits[nodes])[:, graph.seen_classes or slice(None)]
            of_part = fitted.model.own_metrics.of_estimates(estimates, labels)
            scores |= {f"{part}_{name}": value for name, value in of_part.items()}
    return scores


def _changed(options: DataOptions) -> dict[str, Any]:
    return {
        name: getattr(options, name)
        for name, argument in arguments_of(DataOptions).items()
        if Is.UNRECORDED not in argument.traits and getattr(options, name) != argument.default
    }
