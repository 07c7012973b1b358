"""Labels and splits that are arrays, as the columns that a table would hold."""

import numpy as np
import pandas as pd

from graphssl.data.encoding.columns import Matrix
from graphssl.data.own.formats.named_arrays import NamedArrays
from graphssl.data.own.reading import Reading
from graphssl.data.own.roles.given_splits import PART_WORDS
from graphssl.data.own.table import first
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import counted

SPLIT_PARTS = ["{}_mask", "{}_masks", "{}_idx", "{}_index", "{}_indices", "idx_{}"]


def labels_of(arrays: NamedArrays, name: str, labels: Matrix, reading: Reading) -> np.ndarray:
    """Labels as a column of a table. Among classes, a one-hot row of zeros is blank, and so is a negative number."""
    labels = labels if isinstance(labels, np.ndarray) else labels.toarray()
    task = reading.options.task
    if labels.ndim == 2 and min(labels.shape) > 1:
        has_several = ((labels > 0).sum(axis=1) > 1).any() and not reading.options.labels_are_classes
        if task in ("multilabel", "regression") or (has_several and not task):
            return _named_lists(arrays, name, labels)
        labels = np.nan_to_num(labels)
        if ((per_node := np.count_nonzero(labels, axis=1)) > 1).any():
            raise GraphSSLError(
                f"{arrays.origin}: '{name}' gives node {first(per_node > 1)} several classes. Keep one per node, "
                "or use --data.task multilabel."
            )
        labels = np.where(per_node, labels.argmax(axis=1), np.nan)
    labels = labels.ravel()
    if labels.dtype.kind not in "iuf" or task == "regression" or (labels[np.isfinite(labels)] % 1).any():
        return labels
    known, negative = labels >= 0, labels < 0
    if (class_names := arrays.optional("class_names")) is not None:
        if labels[known].max(initial=0) >= len(class_names):
            raise GraphSSLError(f"{arrays.origin}: 'class_names' is too short for '{name}'. Number the classes from 0.")
        return np.where(known, class_names.astype(str)[np.where(known, labels, 0).astype(int)], "")
    is_explained = reading.options.unlabelled or reading.options.labels_are_classes
    if is_explained or not negative.any() or len(pd.unique(labels[known])) < 2:
        return labels
    reading.notes.append(
        f"Taken as unlabelled: {counted(int(negative.sum()), 'negative label')} "
        "(--data.labels_are_classes true keeps them)"
    )
    return np.where(known, labels, np.nan)


def splits_of(arrays: NamedArrays, num_nodes: int, split_column: str) -> dict[str, np.ndarray]:
    """The splits as a table would hold them."""
    name, words = arrays.take([split_column])
    columns = {name: words} if name else {}
    for spellings in PART_WORDS:
        name, part = arrays.take([form.format(word) for form in SPLIT_PARTS for word in spellings])
        if name:
            columns[f"{spellings[0]}_mask"] = _mask(arrays.origin, name, part, num_nodes)
    return columns


def _named_lists(arrays: NamedArrays, name: str, matrix: np.ndarray) -> np.ndarray:
    """The matrix or, if its columns have names, each row's as a list."""
    if (names := arrays.optional("class_names")) is None or not np.isin(matrix[matrix > 0], 1).all():
        return matrix
    if len(names) != matrix.shape[1]:
        raise GraphSSLError(f"{arrays.origin}: '{name}' and 'class_names' differ in size. Name each column once.")
    return np.array([str(names[row > 0].astype(str).tolist()) if (row >= 0).all() else "" for row in matrix], object)


def _mask(origin: str, name: str, part: np.ndarray, num_nodes: int) -> np.ndarray:
    """One part of the splits, with a row per node."""
    if "mask" not in name.lower() and part.dtype != bool:
        # MATLAB's indices are floats, and count from 1.
        if part.ndim != 1 or (part.size and part.dtype.kind == "f") or not np.isin(part, np.arange(num_nodes)).all():
            raise GraphSSLError(f"{origin}: '{name}' must list nodes as integers from 0 to {num_nodes - 1}.")
        return np.isin(np.arange(num_nodes), part)
    if part.dtype != bool and not np.isin(part, [0, 1]).all():
        raise GraphSSLError(f"{origin}: '{name}' must hold true or false. Give indices under a name like train_idx.")
    has_a_row_per_split = part.shape[-1] == num_nodes and (name.endswith("masks") or len(part) != num_nodes)
    return part.T if has_a_row_per_split else part
