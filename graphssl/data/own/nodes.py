"""The key columns of a node table: ids, labels and the split."""

import re
import unicodedata

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.encoding import abridged, natural_order
from graphssl.data.graph import UNLABELLED, Split
from graphssl.data.own.numbers import MISSING, as_numbers
from graphssl.data.own.table import Table, counted, first, quoted
from graphssl.errors import GraphSSLError

MASKS = ["train_mask", "val_mask", "test_mask"]
SPLIT_WORDS = [("train", "training"), ("val", "valid", "validation", "dev"), ("test", "testing")]
NO_SPLIT_WORDS = (*MISSING, "unlabelled", "unlabeled", "unused", "other", "predict")
TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
# Up to this many classes are plausible even with a single label each.
FEW_CLASSES = 20


def node_names(table: Table, column: str) -> list[str]:
    if len(table) == 0:
        raise GraphSSLError(f"{table.origin} has no rows of data. Check that it is the right file.")
    names = table.text(column)
    if (blank := names == "").any():
        raise table.error(first(blank), f"'{column}' is blank. Fill it in, or delete the {table.unit}.")
    if (repeated := pd.Index(names).duplicated()).any():
        name = names[first(repeated)]
        raise table.error(
            first(repeated),
            f"duplicate id {quoted(name)} in column '{column}', first used at "
            f"{table.place(first(names == name))}. Rename or delete one.",
        )
    return names.tolist()


def node_labels(table: Table, column: str, notes: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each node's class index, and the names of the classes."""
    cells = table.text(column)
    classes = natural_order(set(cells) - {""})
    labelled = np.count_nonzero(cells != "")
    others = abridged(name for name in table.columns if name != column)
    if len(classes) < 2:
        found = f"only the class {quoted(classes[0])}" if classes else "no labels"
        raise GraphSSLError(
            f"{table.origin}: column '{column}' has {found}, and training needs at least two classes. "
            "Label more nodes, or name another column with --data.label."
        )
    if len(classes) > max(2, labelled / 2, min(FEW_CLASSES, 0.8 * len(table))):
        raise GraphSSLError(
            f"{table.origin}: column '{column}' is nearly unique ({len(classes):,} values for {labelled:,} "
            f"nodes), so it holds no classes. Name the right column with --data.label. Others: {others}."
        )
    notes += _doubts_about(classes)
    return pd.Index(classes).get_indexer(cells).astype(np.int64), classes


def _doubts_about(classes: list[str]) -> list[str]:
    """Labels are text and stay as they are, but these are more often slips than classes."""
    doubts = [
        f"Warning: {quoted(name)} counts as a class. Leave the cell blank to have a node predicted."
        for name in classes
        if name.lower() in MISSING or name == "-1"
    ]
    spellings: dict[str, str] = {}
    for name in classes:
        if (earlier := spellings.setdefault(_gist(name), name)) != name:
            doubts.append(f"Warning: {quoted(earlier)} and {quoted(name)} count as different classes.")
    return doubts


def _gist(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".0").rstrip(".")


def refuse_totals_row(table: Table, names: list[str], labels: np.ndarray, adjacency: sp.csr_array) -> None:
    """A spreadsheet's closing row of sums would otherwise be one more node, and skew every column's scale."""
    last = len(table) - 1
    if TOTALS.fullmatch(names[last]) and labels[last] == UNLABELLED and adjacency[[last]].nnz == 0:
        raise table.error(last, f"{quoted(names[last])} looks like a row of totals. Delete it, or rename it.")


def given_splits(table: Table, column: str | None, labels: np.ndarray, notes: list[str]) -> tuple[Split, ...]:
    """The split from its column or else those of the masks, if the table has either."""
    masks = [table.find(name) for name in MASKS]
    if column:
        used, memberships = f"column '{column}'", [_split_column(table, column)]
    elif any(masks):
        used, memberships = ", ".join(filter(None, masks)), _split_masks(table, masks)
    else:
        return ()
    labelled = labels != UNLABELLED
    splits = tuple(Split(*(np.flatnonzero(part & labelled) for part in parts)) for parts in memberships)
    if any(len(np.unique(labels[split.train])) < 2 for split in splits):
        raise GraphSSLError(
            f"{table.origin}: by {used}, the training nodes have fewer than two classes. "
            "Mark more labelled nodes as train, or remove the split to get a random one."
        )
    notes.append(f"Found {counted(len(splits), 'split')}: {used}")
    if unused := np.count_nonzero(labelled) - sum(map(len, splits[0])):
        notes.append(f"In no part of the split: {counted(int(unused), 'labelled node')}")
    return splits


def _split_column(table: Table, column: str) -> list[np.ndarray]:
    cells = table.text(column)
    words = pd.Series(cells, dtype=object).str.lower()
    members = [words.isin(spellings).to_numpy() for spellings in SPLIT_WORDS]
    if (wrong := ~(np.any(members, axis=0) | words.isin(NO_SPLIT_WORDS).to_numpy())).any():
        raise table.error(
            first(wrong),
            f"{quoted(cells[first(wrong)])} in column '{column}' is not train, val, test or blank. "
            f"Correct it, or use --data.ignore {column} to get a random split.",
        )
    return members


def _split_masks(table: Table, masks: list[str | None]) -> list[list[np.ndarray]]:
    """Each column of a two-dimensional mask is a split. A mask with one column serves them all."""
    parts = [
        as_numbers(table, mask, None, "Write true or false.") > 0 if mask else np.zeros(len(table), bool)
        for mask in masks
    ]
    parts = [part.reshape(len(table), -1) for part in parts]
    if len({part.shape[1] for part in parts} - {1}) > 1:
        raise GraphSSLError(f"{table.origin}: the masks hold different numbers of splits. Make them alike.")
    members = np.stack(np.broadcast_arrays(*parts))
    if (shared := (members.sum(axis=0) > 1).any(axis=1)).any():
        raise table.error(first(shared), "more than one mask holds this node. Keep it in one.")
    return [list(split) for split in members.transpose(2, 0, 1)]
