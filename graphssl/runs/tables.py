"""The tables and arrays that a run and `predict` write, all under the user's own names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import scipy.sparse as sp

from graphssl.data.graph import Graph
from graphssl.escape import csv_cell
from graphssl.files import atomic_write, write_text
from graphssl.runs.finished import METRICS_FILE, NODES_FILE
from graphssl.runs.folder import PREDICTIONS_FILE
from graphssl.training.selection import Row

SPLIT_NAMES = ("", "train", "val", "test")
MOST_NODES_DRAWN = 500


def prediction_table(
    nodes: list[str],
    class_names: list[str],
    probabilities: np.ndarray,
    predicted: np.ndarray,
    **known: np.ndarray,
) -> pd.DataFrame:
    """A row per node: its name, any `known` columns, the predicted class, then a probability per class."""
    leading = pd.DataFrame({"node": nodes, **known, "predicted": np.array(class_names, object)[predicted]})
    shares = pd.DataFrame(probabilities.round(6), columns=[f"p_{name}" for name in class_names])
    return pd.concat([leading, shares], axis=1)


def embedding_frame(nodes: list[str], embeddings: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(embeddings).add_prefix("e")
    table.insert(0, "node", nodes)
    return table


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Arrow's writer, because pandas takes many seconds over a few million probabilities."""
    columns = {
        name: values.to_numpy() if values.dtype.kind == "f" else pa.array(map(csv_cell, values.tolist()), pa.string())
        for name, values in table.items()
    }
    with atomic_write(path) as file:
        pyarrow.csv.write_csv(pa.table(columns), file)


def write_outputs(
    folder: Path, graph: Graph, probabilities: np.ndarray, predicted: np.ndarray, embeddings: np.ndarray
) -> None:
    source = graph.source
    split = np.zeros(len(source.labels), np.int8)
    for code, nodes in enumerate(graph.split, start=1):
        split[nodes] = code
    known = known_columns(split, source.labels, source.class_names)
    table = prediction_table(source.node_names, source.class_names, probabilities, predicted, **known)
    write_csv(table, folder / PREDICTIONS_FILE)

    arrays = {
        "names": np.array(source.node_names),
        "class_names": np.array(source.class_names),
        "labels": source.labels,
        "predicted": predicted,
        "probabilities": probabilities,
        "split": split,
        "embeddings": embeddings,
    }
    if len(split) <= MOST_NODES_DRAWN:
        arrays["edges"] = np.column_stack(sp.triu(source.adjacency).nonzero())
    with atomic_write(folder / NODES_FILE) as file:
        np.savez(file, allow_pickle=False, **arrays)


def known_columns(split: np.ndarray, labels: np.ndarray, class_names: list[str]) -> dict[str, np.ndarray]:
    # The label of an unlabelled node is -1, which picks the blank at the end.
    return {
        "split": np.array(SPLIT_NAMES, object)[split],
        "label": np.array([*class_names, ""], object)[labels],
    }


def write_metrics(folder: Path, history: list[Row]) -> None:
    curves = pd.DataFrame(history) if history else pd.DataFrame(columns=["epoch", "step"])
    write_text(folder / METRICS_FILE, curves.to_csv(index=False, float_format="%.6g"))
