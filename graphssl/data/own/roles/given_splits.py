"""The splits that come with a user's data: a column that says train, val or test, or masks."""

from itertools import compress

import numpy as np

from graphssl.data.graph import Split
from graphssl.data.own.cells.numbers import as_numbers
from graphssl.data.own.cells.spelling import MISSING
from graphssl.data.own.reading import Reading
from graphssl.data.own.roles.labels import ACCEPT
from graphssl.data.own.table import InputCell, InputTable, each, first, quoted
from graphssl.targets import Target
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import abridged, counted
from graphssl.utils.wording import pasteable

PART_WORDS = [("train", "training"), ("val", "valid", "validation", "dev"), ("test", "testing")]
NO_PART_WORDS = (*MISSING, "unlabelled", "unlabeled", "unused", "other", "predict")


def mask_columns(table: InputTable) -> list[str | None]:
    return [next(filter(None, (table.find(f"{word}_mask") for word in words)), None) for words in PART_WORDS]


def split_columns(table: InputTable, reading: Reading) -> list[str]:
    """The column that names each row's part, or else the masks."""
    column = table.find(reading.options.split_column or "split")
    return [column] if column else list(filter(None, mask_columns(table)))


def given_splits(table: InputTable, labels: np.ndarray, target: Target, reading: Reading) -> tuple[Split, ...]:
    if named := reading.options.split_column:
        table.require(named, "--data.split_column")
    if not (columns := split_columns(table, reading)):
        _refuse_unnamed_split(table, reading)
        return ()
    members = (
        _split_column(table, columns[0], reading) if table.find(named or "split") else _split_masks(table, reading)
    )
    used, labelled = ", ".join(map(quoted, columns)), target.is_labelled(labels)
    splits = tuple(Split(*(np.flatnonzero(part & labelled) for part in parts)) for parts in members)
    if not all(target.varies(labels[split.train]) for split in splits):
        lack = "fewer than two classes" if target.has_classes else "no two different labels"
        raise GraphSSLError(
            f"{table.origin}: by {used}, the training nodes have {lack}. "
            "Mark more labelled nodes as train, or remove the split to get a random one."
        )
    reading.notes.append(f"Found {counted(len(splits), 'split')} in {used}")
    if unused := np.count_nonzero(labelled) - sum(map(len, splits[0])):
        reading.notes.append(f"In no part of the split: {counted(int(unused), 'labelled node')}")
    return splits


def without_unused_classes(
    labels: np.ndarray, target: Target, splits: tuple[Split, ...], reading: Reading
) -> tuple[np.ndarray, Target]:
    """A class that is in no part of any split stands for "unknown", as in PyG's Elliptic data."""
    if not splits or reading.options.labels_are_classes or not target.has_classes:
        return labels, target
    is_used = target.occur(labels[np.concatenate([part for split in splits for part in split])])
    if unused := [quoted(str(name)) for name in compress(target.names, ~is_used)]:
        reading.notes.append(
            f"Taken as unlabelled, being in no part of the split: {abridged(unused)} ({ACCEPT} keeps it)"
        )
    return target.among(labels, is_used), target.narrowed(is_used)


def _split_column(table: InputTable, column: str, reading: Reading) -> np.ndarray:
    def parts(cell: str) -> list[bool]:
        found = [cell.lower() in words for words in PART_WORDS]
        if not any(found) and cell.lower() not in NO_PART_WORDS:
            raise InputCell(table, column, cell).error(
                f"is not train, val, test or blank. Correct it, or use {reading.adding('ignore', column)} to get a "
                "random split."
            )
        return found

    return each(parts, table.text(column), bool).T[None]


def _split_masks(table: InputTable, reading: Reading) -> np.ndarray:
    """Each column of a two-dimensional mask is a split. A mask with one column serves them all."""
    masks = mask_columns(table)
    flags = as_numbers(table, list(filter(None, masks)), reading, "Write true or false.")
    parts = [(flags[mask] > 0 if mask else np.zeros(len(table), bool)).reshape(len(table), -1) for mask in masks]
    if len({part.shape[1] for part in parts} - {1}) > 1:
        raise GraphSSLError(f"{table.origin}: the masks hold different numbers of splits. Make them alike.")
    members = np.stack(np.broadcast_arrays(*parts))
    if (shared := (members.sum(axis=0) > 1).any(axis=1)).any():
        raise table.error(first(shared), "more than one mask holds this node. Keep it in one.")
    return members.transpose(2, 0, 1)


def _refuse_unnamed_split(table: InputTable, reading: Reading) -> None:
    """Under a name such as `set`, a split would become a feature, and its test nodes be trained on."""
    train, val, test = map(set, PART_WORDS)
    allowed = {*train, *val, *test, *NO_PART_WORDS}
    for name, cells in table.columns.items():
        if cells.dtype == object and cells[0].lower() in allowed and name not in reading.kept(table):
            words = {cell.lower() for cell in set(cells)}
            if words <= allowed and words & train and words & (val | test):
                raise GraphSSLError(
                    f"{table.origin}: column '{name}' looks like a split. Use --data.split_column {pasteable(name)}, "
                    "or list it in --data.ignore or --data.keep."
                )
