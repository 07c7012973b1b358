"""The tables that a run and `predict` write, all under the user's own names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from graphssl.escape import csv_cell
from graphssl.files import atomic_write
from graphssl.runs.nodes import Nodes

SPLIT_NAMES = ("", "train", "val", "test")


def prediction_table(
    nodes: np.ndarray,
    class_names: list[str],
    probabilities: np.ndarray,
    predicted: np.ndarray,
    **known: np.ndarray,
) -> pd.DataFrame:
    """A row per node: its name, any `known` columns, the predicted class, then a probability per class."""
    leading = pd.DataFrame({"node": nodes, **known, "predicted": np.array(class_names, object)[predicted]})
    shares = pd.DataFrame(probabilities.round(6), columns=[f"p_{name}" for name in class_names])
    return pd.concat([leading, shares], axis=1)


def embedding_frame(nodes: np.ndarray, embeddings: np.ndarray) -> pd.DataFrame:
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


def stored_predictions(nodes: Nodes) -> pd.DataFrame:
    """The table of a run's own nodes, with what was known of each."""
    class_names = nodes.class_names.tolist()
    split = np.array(SPLIT_NAMES, object)[nodes.split]
    label = np.array([*class_names, ""], object)[nodes.labels]  # An unlabelled node's -1 picks the blank.
    return prediction_table(nodes.names, class_names, nodes.probabilities, nodes.predicted, split=split, label=label)
