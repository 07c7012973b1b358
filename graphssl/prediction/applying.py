"""Using a finished run: on its own nodes, on new rows, or on another graph."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from graphssl.data.graph import NOBODY, Graph, Source
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.models.framework.model import Model, Need
from graphssl.prediction.new_data import NewData, places_in
from graphssl.prediction.predictor import calibrated_answers
from graphssl.prediction.trained_run import TrainedRun
from graphssl.runs.finished import FinishedRun, load_run
from graphssl.runs.nodes import Nodes, node_keys
from graphssl.runs.tables import embedding_frame, prediction_table, stored_predictions
from graphssl.targets import make_target
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import counted

CPU = torch.device("cpu")
ALTERNATIVES = "auto, trees and planetoid_i classify new nodes by their features, and gcn by their edges too"


class Predictions(NamedTuple):
    classes: pd.DataFrame
    embeddings: pd.DataFrame
    notes: Sequence[str] = ()  # What of the new data was dropped, filled in or not used.


def apply_run(
    path: Path, given: dict[str, Any], named_model: Any = None, add_to_graph: bool | None = None
) -> Predictions:
    """`given` holds the `--data.*` settings of the new nodes, if there are any."""
    stored = load_run(path)
    run = TrainedRun(stored, named_model)
    if not given:
        return _stored(stored.nodes)
    options, whole = run.options_for(given), run.model
    if whole.need is None:
        return _of_known_nodes(stored, run.new_source(options))

    new = run.with_new_data(options, add_to_graph)
    source = new.graph.source
    available: Need = (
        "labels" if whole.reads_labels and new.is_grown else "graph" if source.has_edge_table else "features"
    )
    model, notes = whole.for_new_nodes(available)
    takes_labels = available == "labels" or source.timeline is not None
    on_data = [*source.notes, *_note_on_labels(len(new.arrived), takes_labels)]
    if model is not whole and not (takes_labels and len(new.arrived)) and new.is_training_graph():
        # The members of an ensemble that know only their own nodes can then have their say too.
        return _stored_rows(stored.nodes, np.argsort(new.places), on_data)
    if model is None:
        why, remedy = "reads a node's neighbours", "Give the new nodes' edges to its graph as --data.edges"
        if source.has_edge_table:
            why = "reads the training labels, and this is not the graph that holds them"
        if new.could_be_added and (source.has_edge_table or np.isin(new.asked, new.places).all()):
            remedy = "If these rows belong to the run's graph, use --add_to_graph true"
        raise GraphSSLError(
            f"This run of {stored.record.model} {why}. {remedy}, or train another model: {ALTERNATIVES}."
        )
    if whole.family != "features":
        on_data += new.check_reading()
    if run.found.code != stored.record.code:
        notes.append(f"The code of {run.found.name}, Python or graphssl has changed since this run was trained.")
    return _classify(run, model, new, takes_labels)._replace(notes=[*on_data, *notes])


def _note_on_labels(count: int, are_inputs: bool) -> list[str]:
    labels = f"{counted(count, 'label')} that the run did not have, new or corrected"
    used = f"Used as inputs for the other rows: {labels}"
    unused = f"Not used, as these predictions take no labels as inputs: {labels}. Train again to learn from them"
    return [used if are_inputs else unused] if count else []


def _classify(run: TrainedRun, model: Model, new: NewData, takes_labels: bool) -> Predictions:
    source, arrived, manifest = new.graph.source, new.arrived, run.stored.manifest
    target = make_target(manifest.class_names, **run.encoder.target)
    calibration = target.stored_calibration(manifest.calibration)

    def outputs(graph: Graph) -> list[np.ndarray]:
        return [each.numpy().copy() for each in model.outputs(DeviceGraph(graph, CPU), new.places)]

    graph = new.with_labels(arrived) if takes_labels else new.graph
    logits, embeddings = outputs(graph)
    if takes_labels and len(arrived) and not source.timeline:  # No row is answered from its own label.
        logits[arrived], embeddings[arrived] = (each[arrived] for each in outputs(new.with_labels(NOBODY)))
    logits, embeddings, keys = logits[new.asked], embeddings[new.asked], _keys(source, new.asked)
    answers = calibrated_answers(graph, new.asked, logits, calibration, manifest.stale_calibrations)
    return Predictions(prediction_table(keys, target, answers), embedding_frame(keys, embeddings))


def _keys(source: Source, rows: np.ndarray) -> dict[str, np.ndarray]:
    kinds = None if source.kinds is None else np.array(source.kinds[rows], str)
    return node_keys(source.node_names[rows], kinds, source.timeline.written_dates[rows] if source.timeline else None)


def _stored(nodes: Nodes) -> Predictions:
    """From the arrays, since users sort and edit predictions.csv."""
    return Predictions(stored_predictions(nodes), embedding_frame(nodes.keys, nodes.embeddings))


def _of_known_nodes(run: FinishedRun, source: Source) -> Predictions:
    places, rows = places_in(source, run.nodes), np.full(source.num_rows, -1)
    rows[places[places >= 0]] = np.flatnonzero(places >= 0)
    if (rows < 0).any():
        raise GraphSSLError(
            f"This run of {run.record.model} can classify only the nodes it was trained with, and "
            f"'{source.node_names[rows.argmin()]}' is not one of them. Train another model: {ALTERNATIVES}."
        )
    note = (
        f"This run of {run.record.model} is tied to the graph it was trained on, so these are its stored predictions. "
        "To use changed edges, features or labels, train again."
    )
    return _stored_rows(run.nodes, rows, [note])


def _stored_rows(nodes: Nodes, rows: np.ndarray, notes: list[str]) -> Predictions:
    """With the columns that any other new data gets."""
    classes, embeddings = (table.iloc[rows].reset_index(drop=True) for table in _stored(nodes)[:2])
    return Predictions(classes.drop(columns=["split", "label"]), embeddings, notes)
