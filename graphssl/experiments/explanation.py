"""Explaining a finished run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphssl.data.own.spelling import positions
from graphssl.data.text_model import embedding_on
from graphssl.errors import GraphSSLError
from graphssl.experiments.reopened import Reopened
from graphssl.explaining.answers import Answers, label_names
from graphssl.explaining.importance import importance
from graphssl.explaining.jury import FEWEST_LABELS, cross_validated, jurors
from graphssl.explaining.reasons import reasons
from graphssl.models.fitting import explaining_failures
from graphssl.reporting.explanation import Explanation, NodeStory, check_destinations
from graphssl.training.threads import cpu_threads, threads_for
from graphssl.wording import say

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
    with embedding_on("cpu", quiet):
        run, out = Reopened.of(path, given, named_model), (out or path / DEFAULT_FOLDER).expanduser()
    if ids and not run.graph.target.has_classes:
        raise GraphSSLError(f"--node needs classes, and this run predicts {run.graph.target.contents}. Leave it out.")
    rows = list(dict.fromkeys(row for name in ids for row in _rows_named(run, name)))
    check_destinations(out)
    held_out, labelled = run.held_out, np.flatnonzero(run.graph.source.is_labelled)
    is_judged = suspects and run.graph.target.has_classes and len(labelled) >= FEWEST_LABELS
    if not quiet:
        say(f"Explaining {run.record.model} on {run.record.data}, with {len(held_out):,} held-out nodes")
    with cpu_threads(threads_for(run.graph.size, is_dense=bool(run.found.code))), explaining_failures(run.found):
        score, losses = importance(run.scored, held_out, run.record.seed)
        explanation = Explanation(
            record=run.record,
            score=score,
            held_out=len(held_out),
            importance=losses,
            stories=[_story(run, row) for row in rows],
            suspects=_suspects(run, labelled if is_judged else labelled[:0], quiet),
            jurors=jurors(run.graph) if is_judged else [],
            to_label=_to_label(run),
            notes=_notes(run),
            folder=out,
        )
    explanation.write()
    if not quiet:
        say(*explanation.summary())
    return explanation


def _rows_named(run: Reopened, name: Any) -> list[int]:
    """Each kind of node may have one with this id. Of a timed graph's rows, it is the latest."""
    nodes = run.nodes
    if (first := positions(nodes.names, np.array([str(name)], object))[0]) < 0:
        raise GraphSSLError(f"The run has no node '{name}'. Give --node an id from {run.path / 'predictions.csv'}.")
    rows = np.flatnonzero(nodes.names == nodes.names[first])
    rows = rows if nodes.times is None else rows[np.argsort(nodes.times[rows], kind="stable")]
    return list({None if nodes.kinds is None else nodes.kinds[row]: int(row) for row in rows}.values())


def _story(run: Reopened, row: int) -> NodeStory:
    """From the model that gave this row of predictions.csv."""
    subject = run.scored if row in run.held_out else run.final
    answers, table = reasons(subject, row, run.record.seed)
    label = label_names(run.graph, run.graph.source.labels[[row]])
    about = _table(run, np.array([row]), label=label, **answers.columns(run.graph)).to_dict("records")[0]
    return NodeStory(about, row in subject.graph.split.train, table)


def _suspects(run: Reopened, nodes: np.ndarray, quiet: bool) -> pd.DataFrame:
    """The labels that the jury contradicts, from the least likely one on."""
    if not run.graph.target.has_classes:
        return _table(run, nodes, label=[], label_probability=[], predicted=[], probability=[])
    graph, labels = run.graph, run.graph.source.labels[nodes]
    answers = cross_validated(graph, nodes, run.record.seed, quiet) if len(nodes) else _stored_answers(run, nodes)
    given = {"label": label_names(graph, labels), "label_probability": answers.support(labels)}
    table = _table(run, nodes, **given, **answers.columns(graph))[answers.contradicts(labels)]
    return table.sort_values("label_probability", kind="stable", ignore_index=True)


def _to_label(run: Reopened) -> pd.DataFrame:
    """The unlabelled nodes, from the least certain one on."""
    if not run.graph.target.has_classes:
        return _table(run, np.arange(0), predicted=[], probability=[])
    nodes = np.flatnonzero(run.graph.source.is_asked & (run.nodes.split == 0))
    nodes = nodes[np.argsort(_stored_answers(run, nodes).certainty, kind="stable")]
    return _table(run, nodes, **_stored_answers(run, nodes).columns(run.graph))


def _stored_answers(run: Reopened, nodes: np.ndarray) -> Answers:
    return Answers(run.nodes.predicted[nodes], run.nodes.probabilities[nodes])


def _table(run: Reopened, nodes: np.ndarray, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({title: keys[nodes] for title, keys in run.nodes.keys.items()} | columns).infer_objects()


def _notes(run: Reopened) -> list[str]:
    notes = []
    if run.scored.model.need is None and run.scored.model.family != "features":
        notes.append(
            f"{run.record.model} stores what it learnt from the graph in weights for each node. Shuffling all edges "
            "moves those too, but changing one relation or one tie does not, so its effect may be understated."
        )
    if run.found.code != run.record.code:
        notes.append(f"The code of {run.found.name}, or the version of Python, has changed since this run was trained.")
    return notes
