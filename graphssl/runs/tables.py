"""The tables that a run and `predict` write, all under the user's own names."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphssl.runs.nodes import Nodes
from graphssl.targets import Answers, Classes, Target
from graphssl.utils.escape import csv_cell
from graphssl.utils.files import atomic_write

SPLIT_NAMES = ["", "train", "val", "test"]


def prediction_table(keys: dict[str, np.ndarray], target: Target, answers: Answers, **known: Any) -> pd.DataFrame:
    """A row per node: its `keys`, any `known` columns, the prediction, then its probabilities or its interval."""
    leading = pd.DataFrame({**keys, **known, "predicted": target.written(answers.predicted)})
    return pd.concat([leading, target.estimate_table(answers.estimates, answers.intervals)], axis=1)


def embedding_frame(keys: dict[str, np.ndarray], embeddings: np.ndarray) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(keys), pd.DataFrame(embeddings).add_prefix("e")], axis=1)


def stored_predictions(nodes: Nodes) -> pd.DataFrame:
    """The table of a run's own nodes, with what was known of each."""
    known = {"split": Classes(SPLIT_NAMES).written(nodes.split), "label": nodes.target.written(nodes.labels)}
    return prediction_table(nodes.keys, nodes.target, nodes.answers, **known)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Arrow's writer, because pandas takes many seconds over a few million probabilities."""
    given = pa.Table.from_pandas(table, preserve_index=False)
    columns = {name: _inert(given[name].combine_chunks()) for name in given.column_names}
    with atomic_write(path) as file:
        pyarrow.csv.write_csv(pa.table(columns), file)


def _inert(column: Any) -> Any:
    """With nothing that a spreadsheet would run. Few cells start with a sign, and only those need a closer look."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    is_suspect = pc.match_substring_regex(column, r"^[^\pL\pN]*[=+@-]")
    escaped = pa.array(map(csv_cell, column.filter(is_suspect).to_pylist()), column.type)
    return pc.replace_with_mask(column, is_suspect, escaped)
