"""Using a finished run: on its own nodes, on new rows, or on another graph."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from graphssl.arguments import arguments_of
from graphssl.data.batches import DeviceGraph
from graphssl.data.encoding import Encoder, encode
from graphssl.data.graph import Graph, Source, Split, graph_fingerprint
from graphssl.data.node_table import take_rows
from graphssl.data.options import INHERITED_BY_PREDICT, FileOptions
from graphssl.data.own import read_new
from graphssl.data.own.spelling import positions
from graphssl.errors import GraphSSLError, unknown
from graphssl.experiments.settings import read_config
from graphssl.models.model import Model, Need
from graphssl.models.outside.resolver import FoundModel, find_model
from graphssl.models.parts.calibration import Calibration
from graphssl.runs.finished import FinishedRun, load_run
from graphssl.runs.folder import CONFIG_FILE, RunFolder
from graphssl.runs.migrations import could_be_weights_of, were_inputs_of_format_2
from graphssl.runs.nodes import SPLIT_CODES, Nodes
from graphssl.runs.record import Record
from graphssl.runs.tables import embedding_frame, prediction_table, stored_predictions
from graphssl.training.weights import RETRAIN

NOBODY = np.arange(0)
ALTERNATIVES = "auto, trees and planetoid_i classify new nodes by their features, and gcn by their edges too"


class Predictions(NamedTuple):
    classes: pd.DataFrame
    embeddings: pd.DataFrame
    notes: Sequence[str] = ()  # What of the new data was dropped, filled in or not used.


def apply_run(path: Path, given: dict[str, Any], named_model: Any = None) -> Predictions:
    """`given` holds the `--data.*` settings of the new nodes, if there are any."""
    run = load_run(path)
    folder = RunFolder(path, run.record.identity)
    manifest = folder.verified_manifest()
    if not given:
        return _stored(run.nodes)
    config = read_config(path / CONFIG_FILE)
    if not all(isinstance(config.get(section), dict) for section in ("data", "model")):
        raise GraphSSLError(f"{path / CONFIG_FILE} is damaged, so how to read the columns is not known. {RETRAIN}")
    options = _file_options(given, config["data"], manifest["encoder"])
    found = _find_runs_model(run.record, named_model, config["model"].get("name"))
    with torch.random.fork_rng(devices=[]):
        whole = found.cls.load(folder.weights)
    if not (
        manifest["checksums"] or could_be_weights_of(run.record, run.nodes.probabilities.shape, config["model"], whole)
    ):
        raise GraphSSLError(f"The weights in this folder belong to another run. {RETRAIN}")
    if whole.need is None:
        return _of_known_nodes(run, read_new(options, {"kind": "none"}).node_names, options.exact)

    source = read_new(options, manifest["encoder"])
    has_edges = source.has_edge_table
    source, train = _with_training_labels(source, run.nodes) if has_edges and whole.reads_labels else (source, NOBODY)
    available: Need = "labels" if len(train) else "graph" if has_edges else "features"
    model, notes = whole.for_new_nodes(available)
    if model is not whole and _is_training_graph(source, run, manifest):
        # The members of an ensemble that know only their own nodes can then have their say too.
        return _stored_rows(run.nodes, positions(run.nodes.names, source.node_names), source.notes)
    if model is None:
        why = (
            "reads the training labels, and this is not the graph that holds them"
            if has_edges
            else "reads a node's neighbours"
        )
        raise GraphSSLError(
            f"This run of {run.record.model} {why}. Give the whole grown graph, as --data.nodes with --data.edges, "
            f"or train another model: {ALTERNATIVES}."
        )
    if found.code != run.record.code:
        notes.append(f"The code of {found.name}, or the version of Python, has changed since this run was trained.")
    return _classify(model, replace(source, class_names=manifest["class_names"]), train, manifest, notes)


def _file_options(given: dict[str, Any], trained_with: dict[str, Any], encoder: Encoder) -> FileOptions:
    known = arguments_of(FileOptions)
    if strangers := sorted(given.keys() - known.keys()):
        raise unknown("option of predict", f"--data.{strangers[0]}", [f"--data.{each}" for each in known])
    names = INHERITED_BY_PREDICT if "reading" in encoder else (*INHERITED_BY_PREDICT, "decimal")  # As in format 1.
    inherited = {name: trained_with[name] for name in names if name in trained_with}
    typed = {
        name: value if known[name].annotation is Any else known[name].checked(f"--data.{name}", value)
        for name, value in given.items()
    }
    return FileOptions(**inherited | typed)


def _find_runs_model(record: Record, named: Any, stored_path: str) -> FoundModel:
    """A run folder may be a stranger's, so only the caller can name code to import."""
    if named is None and (record.code or not record.model.isidentifier()):
        raise GraphSSLError(
            f"This run is of {record.model}, whose code is not part of graphssl, and a run folder never imports "
            f"code by itself. Name the model with --model. It was trained as '{stored_path}'."
        )
    found = find_model(record.model if named is None else named)
    if found.name != record.model:
        raise GraphSSLError(f"This run is of {record.model}, and not of {found.name}. Correct --model.")
    return found


def _is_training_graph(source: Source, run: FinishedRun, manifest: dict[str, Any]) -> bool:
    """Whether these are the nodes, edges and features that the run was trained on, in any order."""
    order = positions(source.node_names, run.nodes.names)
    if len(order) != len(source.node_names) or (order < 0).any():
        return False
    edges = source.edges.renumbered(np.argsort(order), len(order))
    features, _ = encode(take_rows(source.attributes, order), manifest["encoder"])
    split = Split(*(np.flatnonzero(run.nodes.split == code) for code in (1, 2, 3)))
    if "edges" not in manifest:
        return were_inputs_of_format_2(manifest, edges.symmetric, features)
    now = edges.symmetric_digest, graph_fingerprint(run.record.source_fingerprint, features, split)
    return now == (manifest["edges"], run.record.fingerprint)


def _with_training_labels(source: Source, known: Nodes) -> tuple[Source, np.ndarray]:
    """The training labels, matched by id. Another graph can reuse the ids, so the old edges must be there too."""
    places = positions(source.node_names, known.names)
    assert known.some_edges is not None
    ends = places[known.some_edges]
    ends = ends[(ends >= 0).all(1)]
    if len(known.some_edges) and not (len(ends) and (source.adjacency[ends[:, 0], ends[:, 1]] > 0).mean() >= 0.5):
        return source, NOBODY
    present = (known.split == SPLIT_CODES["training"]) & (places >= 0)
    labels = source.labels.copy()
    labels[places[present]] = known.labels[present]
    return replace(source, labels=labels), np.sort(places[present])


def _classify(
    model: Model, source: Source, train: np.ndarray, manifest: dict[str, Any], notes: list[str]
) -> Predictions:
    encoder, calibration = manifest["encoder"], Calibration(**manifest["calibration"])
    graph = Graph(source, Split(train, NOBODY, NOBODY), *encode(source.attributes, encoder), encoder)
    logits, embeddings = (each.numpy() for each in model.classify(DeviceGraph(graph, torch.device("cpu"))))
    probabilities = calibration.probabilities(logits).astype(np.float32)
    return Predictions(
        prediction_table(source.node_names, source.class_names, probabilities, calibration.classes(logits)),
        embedding_frame(source.node_names, embeddings),
        [*source.notes, *notes],
    )


def _stored(nodes: Nodes) -> Predictions:
    """From the arrays, since users sort and edit predictions.csv."""
    return Predictions(stored_predictions(nodes), embedding_frame(nodes.names, nodes.embeddings))


def _of_known_nodes(run: FinishedRun, names: np.ndarray, exact: bool) -> Predictions:
    rows = positions(run.nodes.names, names, exact)
    if (rows < 0).any():
        raise GraphSSLError(
            f"This run of {run.record.model} can classify only the nodes it was trained with, and "
            f"'{names[rows.argmin()]}' is not one of them. Train another model: {ALTERNATIVES}."
        )
    note = (
        f"This run of {run.record.model} is tied to the graph it was trained on, so these are its stored predictions. "
        "To use changed edges or features, train again."
    )
    return _stored_rows(run.nodes, rows, [note])


def _stored_rows(nodes: Nodes, rows: np.ndarray, notes: list[str]) -> Predictions:
    classes, embeddings, _ = _stored(nodes)
    return Predictions(classes.iloc[rows].reset_index(drop=True), embeddings.iloc[rows].reset_index(drop=True), notes)
