"""Explaining a finished run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphssl.data.encoding.text_model import embedding_on
from graphssl.data.own.cells.spelling import positions
from graphssl.explaining.importance import importance
from graphssl.explaining.jury import FEWEST_LABELS, cross_validated, jurors
from graphssl.explaining.reasons import reasons
from graphssl.fitting import explaining_failures
from graphssl.prediction.trained_run import TrainedRun
from graphssl.prediction.traits import traits_of
from graphssl.reporting.explanation import Explanation, NodeStory, check_destinations
from graphssl.runs.finished import load_run
from graphssl.runs.nodes import SPLIT_CODES
from graphssl.training.threads import cpu_threads, threads_for
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.wording import say

DEFAULT_FOLDER = "explanation"


def explain_run(
    path: Path,
    given: dict[str, Any],
    named_model: Any,
    ids: Sequence[Any],
    out: Path | None,
    suspects: bool,
    quiet: bool,
) -> Explanation:
    """Write the page and its tables. `given` holds `--data.*` settings that say where the run's data now is."""
    run, out = TrainedRun(load_run(path), named_model, given), (out or path / DEFAULT_FOLDER).expanduser()
    with embedding_on("cpu", quiet):
        held_out = run.held_out  # This reads the run's data.
    rows = list(dict.fromkeys(row for name in ids for row in _rows_named(run, name)))
    check_destinations(out)
    labelled = np.flatnonzero(run.graph.source.is_labelled)
    # A forecast's labels are outcomes: a surprising one is not wrong, and a blank one lies in the future.
    is_forecast = run.graph.source.timeline is not None
    is_judged = suspects and not is_forecast and len(labelled) >= FEWEST_LABELS
    if not quiet:
        say(f"Explaining {run.stored.record.model} on {run.stored.record.data}, with {len(held_out):,} held-out nodes")
    with cpu_threads(threads_for(run.graph.size, is_dense=bool(run.found.code))), explaining_failures(run.found):
        score, losses = importance(run.scored, held_out, run.stored.record.seed)
        explanation = Explanation(
            record=run.stored.record,
            score=score,
            held_out=len(held_out),
            importance=losses,
            stories=[_story(run, row) for row in rows],
            suspects=_suspects(run, labelled if is_judged else labelled[:0], quiet),
            jurors=jurors(run.graph) if is_judged else [],
            to_label=_to_label(run)[: 0 if is_forecast else None],
            notes=_notes(run),
            folder=out,
            is_forecast=is_forecast,
        )
    explanation.write()
    if not quiet:
        say(*explanation.summary())
    return explanation


def _rows_named(run: TrainedRun, name: Any) -> list[int]:
    """Each kind of node may have one with this id. Of a timed graph's rows, it is the latest."""
    nodes = run.stored.nodes
    if (first := positions(nodes.names, np.array([str(name)], object))[0]) < 0:
        raise GraphSSLError(
            f"The run has no node '{name}'. Give --node an id from {run.stored.path / 'predictions.csv'}."
        )
    rows = np.flatnonzero(nodes.names == nodes.names[first])
    rows = rows if nodes.times is None else rows[np.argsort(nodes.times[rows], kind="stable")]
    return list({None if nodes.kinds is None else nodes.kinds[row]: int(row) for row in rows}.values())


def _story(run: TrainedRun, row: int) -> NodeStory:
    """From the model that gave this row of predictions.csv."""
    predictor = run.scored if row in run.held_out else run.final
    answers, table = reasons(predictor, row, run.stored.record.seed)
    target, nodes = run.graph.target, np.array([row])
    about = _table(run, nodes, **target.answer_columns(answers)).to_dict("records")[0]
    about["label"] = target.written(run.graph.source.labels[nodes])[0] if run.graph.source.is_labelled[row] else None
    outputs = target.outputs_behind(answers.estimates[0], answers.predicted[0])
    estimates = {target.names[output]: float(answers.estimates[0, output]) for output in outputs}
    return NodeStory(about, row in predictor.graph.split.train, estimates, table)


def _suspects(run: TrainedRun, nodes: np.ndarray, quiet: bool) -> pd.DataFrame:
    """The labels that the jury contradicts, from the most surprising one on."""
    target, labels = run.graph.target, run.graph.source.labels[nodes]
    answers = (
        cross_validated(run.graph, nodes, run.stored.record.seed, quiet)
        if len(nodes)
        else run.stored.nodes.answers.at(nodes)
    )
    columns = target.label_columns(answers, labels) | target.answer_columns(answers)
    surprise = target.surprise(answers, labels)
    table = _table(run, nodes, **columns, surprise=surprise)[~answers.are_right(labels) & (surprise > 0)]
    return table.sort_values("surprise", ascending=False, kind="stable", ignore_index=True)


def _to_label(run: TrainedRun) -> pd.DataFrame:
    """The unlabelled nodes, from the least certain one on."""
    target, asked = run.graph.target, np.flatnonzero(run.graph.source.is_asked & (run.stored.nodes.split == 0))
    nodes = np.r_[asked, np.flatnonzero(run.stored.nodes.split >= SPLIT_CODES["validation"])]
    uncertainty = target.uncertainty(
        run.stored.nodes.answers.at(nodes), run.stored.nodes.labels[nodes], traits_of(run.graph, nodes)
    )
    table = _table(run, asked, **target.answer_columns(run.stored.nodes.answers.at(asked)))
    table["uncertainty"] = uncertainty[: len(asked)]
    return table.sort_values("uncertainty", ascending=False, kind="stable", ignore_index=True)


def _table(run: TrainedRun, nodes: np.ndarray, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({title: keys[nodes] for title, keys in run.stored.nodes.keys.items()} | columns).infer_objects()


def _notes(run: TrainedRun) -> list[str]:
    notes = []
    if run.scored.model.need is None and run.scored.model.family != "features":
        notes.append(
            f"{run.found.name} stores what it learnt from the graph in weights for each node. Shuffling all edges "
            "moves those too, but changing one relation or one edge does not, so its effect may be understated."
        )
    labels = run.graph.source.labels[run.held_out]
    if (run.graph.target.tamed(labels) != labels).any():
        notes.append(
            "Extreme held-out values count here as the nearest usual value, since they would hide every effect. "
            "So the score differs from the run's."
        )
    if run.found.code != run.stored.record.code:
        notes.append(f"The code of {run.found.name}, or the version of Python, has changed since this run was trained.")
    return notes
