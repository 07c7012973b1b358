"""Using a finished run: on its own nodes, on new rows, or on another graph."""

import logging
import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from graphssl.data.batches import DeviceGraph
from graphssl.data.encoding import encode
from graphssl.data.graph import Graph, Source, Split
from graphssl.data.loading import as_options
from graphssl.data.options import FileOptions
from graphssl.data.own import read_new
from graphssl.errors import GraphSSLError, unknown
from graphssl.experiments.settings import read_config
from graphssl.models.base import NodeClassifier
from graphssl.models.catalogue import MODELS, find_model
from graphssl.runs.finished import FinishedRun, load_run
from graphssl.runs.folder import BEST_FILE, CONFIG_FILE, read_manifest
from graphssl.runs.tables import embedding_frame, known_columns, prediction_table
from graphssl.training.checkpoints import read_checkpoint

FILE_OPTIONS = [option.name for option in fields(FileOptions)]
# How columns are named carries over from training. What describes one file, such as its decimal mark, does not.
INHERITED = ("id", "label", "split_column", "source", "target", "weight", "header", "edges_header")
RETRAIN = "Train the run again into a new folder."


class Predictions(NamedTuple):
    classes: pd.DataFrame
    embeddings: pd.DataFrame
    notes: Sequence[str] = ()  # What of the new data was dropped, filled in or not used.


def predict(run: str | os.PathLike[str], data: Any = None, *, embeddings: bool = False) -> pd.DataFrame:
    """Classify nodes with a finished run, as `graphssl predict` does.

    Args:
        run: The run folder.
        data: A DataFrame of new rows, or a graph in any form that `fit` takes. By default the run's own nodes.
        embeddings: Return each node's embedding in place of its class and probabilities.
    """
    options = {"nodes": data} if isinstance(data, pd.DataFrame) else as_options(data)
    predictions = apply_run(Path(run), options)
    for note in predictions.notes:
        logging.getLogger("graphssl").warning(note)
    return predictions.embeddings if embeddings else predictions.classes


def apply_run(folder: Path, options: dict[str, Any]) -> Predictions:
    run = load_run(folder)
    for name in options:
        if name not in FILE_OPTIONS:
            raise unknown("option of predict", f"--data.{name}", [f"--data.{known}" for known in FILE_OPTIONS])
    if not options:
        return _stored(run)

    manifest, saved = read_manifest(folder), read_config(folder / CONFIG_FILE)
    columns = {name: saved.get(f"data.{name}", getattr(FileOptions, name)) for name in INHERITED}
    file_options = FileOptions(**{**columns, **options})
    model = load_model(folder, run.record.model)
    needs = None if model.is_tied_to_nodes else find_model(run.record.model).new_nodes_need
    if needs is None:
        return _of_known_nodes(run, read_new(file_options, {"kind": "none"}).node_names)
    if needs == "graph" and file_options.edges is None and file_options.graph is None:
        raise GraphSSLError(
            f"{run.record.model} classifies a node from its neighbours too. Give the whole grown graph, as "
            f"--data.nodes with --data.edges, or train one of {_models_that_need('features')}."
        )
    return _classify(model, read_new(file_options, manifest["encoder"]), manifest)


def load_model(folder: Path, name: str) -> NodeClassifier:
    checkpoint = read_checkpoint(folder / BEST_FILE, RETRAIN)
    try:
        model = find_model(name).module(**checkpoint["hyper_parameters"])
        model.load_state_dict(checkpoint["state_dict"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise GraphSSLError(f"{folder / BEST_FILE} does not hold the weights of {name}. {RETRAIN}") from error
    return model


def _classify(model: NodeClassifier, source: Source, manifest: dict[str, Any]) -> Predictions:
    features, num_continuous = encode(source.attributes, manifest["encoder"])
    nobody = np.arange(0)
    graph = Graph(source, Split(nobody, nobody, nobody), features, num_continuous, manifest["encoder"])
    logits, embeddings = model.classify(DeviceGraph(graph, torch.device("cpu")))
    names, probabilities = source.node_names, logits.softmax(1).numpy()
    return Predictions(
        prediction_table(names, manifest["class_names"], probabilities, logits.argmax(1).numpy()),
        embedding_frame(names, embeddings.numpy()),
        source.notes,
    )


def _stored(run: FinishedRun) -> Predictions:
    """From the arrays, since users sort and edit predictions.csv."""
    nodes = run.nodes
    names, class_names = nodes.names.tolist(), nodes.class_names.tolist()
    known = known_columns(nodes.split, nodes.labels, class_names)
    classes = prediction_table(names, class_names, nodes.probabilities, nodes.predicted, **known)
    return Predictions(classes, embedding_frame(names, nodes.embeddings))


def _of_known_nodes(run: FinishedRun, names: list[str]) -> Predictions:
    rows = pd.Index(run.nodes.names).get_indexer(pd.Index(names))
    if (rows < 0).any():
        raise GraphSSLError(
            f"This run of {run.record.model} can classify only the nodes it was trained with, and "
            f"'{names[rows.argmin()]}' is not one of them. For new nodes with features, train one of "
            f"{_models_that_need('features')} or, if they have edges too, {_models_that_need('graph')}."
        )
    stored = _stored(run)
    note = (
        f"This run of {run.record.model} is tied to the graph it was trained on, so these are its stored predictions. "
        "To use changed edges or features, train again."
    )
    return Predictions(
        stored.classes.iloc[rows].reset_index(drop=True), stored.embeddings.iloc[rows].reset_index(drop=True), [note]
    )


def _models_that_need(what: str) -> str:
    return ", ".join(name for name, entry in MODELS.items() if entry.new_nodes_need == what)
