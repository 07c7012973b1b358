"""One run, from its plan to its record."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from graphssl.data.graph import Graph
from graphssl.data.loading import with_every_label
from graphssl.data.summary import describe, describe_inductive
from graphssl.experiments.costs import watching_memory
from graphssl.experiments.plan import Plan
from graphssl.experiments.scoring import make_record, summary
from graphssl.fitting import Fitted
from graphssl.prediction.expectation import describe_expectation, expected_score
from graphssl.prediction.kept_graph import keep_graph
from graphssl.prediction.predictor import Predictor
from graphssl.prediction.trained_run import TrainedRun
from graphssl.runs.finished import FinishedRun
from graphssl.runs.folder import GRAPH_FILE, SCORED_STEM
from graphssl.runs.manifest import Manifest
from graphssl.runs.nodes import Nodes, edges_to_keep
from graphssl.runs.record import Record, read_record
from graphssl.tracking.tracker import log_finished, track
from graphssl.utils.wording import say


def train(plan: Plan, callbacks: Sequence[Any] = (), loggers: Sequence[Any] = (), keeps_graph: bool = False) -> Record:
    """Train, or resume, or return the record of the same run if it has already finished in its folder."""
    folder, leads = plan.folder, plan.placement.is_first_rank
    extras = {"callbacks": callbacks, "loggers": loggers, "state": folder.state}
    with ExitStack() as stack:
        record = folder.finished_record()
        if leads and not record:
            graph = plan.data.graph
            manifest = Manifest(
                plan.identity, graph.source.class_names, graph.encoder.to_json(), graph.source.edges.symmetric_digest
            )
            stack.enter_context(folder.claimed(manifest))
            record = folder.finished_record()  # Another job may have finished it before the claim.
        if record:
            if leads:
                folder.note_reuse(record)
                _tell(plan, "This run has already finished.", *_ending(plan, record))
                log_finished(plan.description, plan.settings.run.quiet)
            return record
        if leads:
            _tell(plan, *_ending(plan, _lead(plan, extras, keeps_graph)))
        else:
            plan.fit(**extras)
    if plan.placement.world_size > 1:
        torch.distributed.barrier()
    return read_record(folder.path)


def _lead(plan: Plan, extras: dict[str, Any], keeps_graph: bool) -> Record:
    """The work of rank 0, which alone prints, logs and writes."""
    started, folder, graph = time.perf_counter(), plan.folder, plan.data.graph
    model, quiet = plan.settings.model.cls, plan.settings.run.quiet
    if not quiet:
        say(*describe(graph))
        if model.inductive and model.family == "joint":
            say(describe_inductive(graph))
        say(*plan.settings.describe_preset(), *plan.check(), plan.placement.describe(threads=plan.threads))
        if folder.has_state:
            say(f"Resuming from the state in {folder.path}")
    folder.write_config(plan.settings.config())
    with track(plan.description, quiet) as tracker, watching_memory(plan.placement.device) as peak_memory:
        final = scored = plan.fit(**extras, quiet=quiet, on_scores=tracker.log)
        record = make_record(plan, scored, 0.0)
        if plan.refits:
            _tell(plan, "The scores are taken. Training again on every label.")
            final = plan.refit(scored, **extras, quiet=quiet)
            scored.model.save(folder.path / SCORED_STEM)
        final.model.save(folder.weights)
        if graph.past and not graph.past.timeline.is_forecast(graph.split) and not plan.refits:
            final = _knowing_every_earlier_label(final, graph)
        if keeps_graph and final.model.need and final.model.family != "features" and not plan.settings.data.is_built_in:
            keep_graph(graph, folder.path / GRAPH_FILE)
        nodes, how = _nodes(plan, scored, final), {"learnt_from": final.model.learnt_from}
        how |= {"scored_learnt_from": scored.model.learnt_from} if plan.refits else {}
        folder.write_outputs(nodes, scored.history.validations, calibration=vars(scored.calibration), **how)
        seconds = time.perf_counter() - started + scored.history.earlier_seconds
        run = TrainedRun(
            FinishedRun(folder.path, record, nodes, pd.DataFrame()), plan.settings.model, loaded_graph=graph
        )
        record = replace(
            record,
            train_seconds=round(seconds, 3),
            peak_memory=peak_memory(),
            expected_score=expected_score(run),
        )
        folder.finish(record)
        tracker.log_result(record)
    return record


def _knowing_every_earlier_label(scored: Fitted, graph: Graph) -> Fitted:
    """Once the score is taken, the labels of the test dates are inputs too, as they are in `predict`."""
    predictor = Predictor(scored.model, vars(scored.calibration), graph).untied()
    if not (graph.source.is_asked.any() and predictor):
        return scored
    return replace(scored, logits=predictor.logits(with_every_label(graph), places=np.arange(graph.size.nodes)))


def _nodes(plan: Plan, scored: Fitted, final: Fitted) -> Nodes:
    """A validation or test row shows the answer of a model that did not learn from its label."""
    logits, held_out = final.logits.copy(), np.r_[plan.data.graph.split.val, plan.data.graph.split.test]
    logits[held_out] = scored.fair_logits[held_out]
    embeddings = logits if final.model.fits_validation else final.embeddings  # An ensemble's are its logits.
    source, calibration, rows = plan.data.source, scored.calibration, slice(plan.data.source.num_rows)
    split, logits, timeline = np.zeros(source.num_rows, np.int8), logits[rows], source.timeline
    for code, nodes in enumerate(plan.data.graph.split, start=1):
        split[nodes] = code
    estimates = calibration.estimates(logits)
    return Nodes(
        source.node_names[rows],
        np.array(source.class_names),
        source.labels[rows],
        calibration.answers(logits),
        estimates if estimates.shape[1] == 1 else estimates.astype(np.float32),  # A number may need every digit.
        split,
        embeddings[rows],
        intervals=calibration.intervals(logits),
        task=source.task,
        kinds=None if source.kinds is None else np.array(source.kinds[rows], str),
        **{"dates": timeline.written_dates, "times": timeline.times} if timeline else edges_to_keep(source.adjacency),
    )


def _ending(plan: Plan, record: Record) -> list[str]:
    *scores, place = summary(record, plan.folder.path)
    return [] if plan.settings.run.quiet else [*scores, *describe_expectation(plan.data.graph, record), place]


def _tell(plan: Plan, *lines: str) -> None:
    if not plan.settings.run.quiet:
        say(*lines)
