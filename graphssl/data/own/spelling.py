"""One value is one value, however it is spelt: `SPORT` is `sport`, and `1.0` is `1`."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphssl.data.encoding import abridged
from graphssl.data.own.reading import Reading
from graphssl.data.own.table import quoted

# These are missing numbers without asking.
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?", "."}
# These may mean "not known", or be values like any other.
NUMBER_MARKERS = {"-1", "-9", "-99", "-999", "-9999"}
MARKERS = {
    *MISSING, *NUMBER_MARKERS, "unknown", "unk", "not known", "unlabelled", "unlabeled", "no label", "unassigned",
    "unclassified", "unspecified", "undefined", "missing", "not available", "n.a.", "nil", "tbd", "(blank)", "\\n",
    "??", "???", "--", "\u2013", "\u2014",
}  # fmt: skip

_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(?:\.00?|,0)")


def id_key(cell: str) -> str:
    """pandas writes 7 as 7.0 in a column that has a blank."""
    whole = _WHOLE_NUMBER.fullmatch(cell)
    return whole[1] if whole else cell


def value_key(cell: str) -> str:
    return id_key(cell).casefold()


def positions(ids: Sequence[str] | np.ndarray, wanted: Sequence[str] | np.ndarray, exact: bool = False) -> np.ndarray:
    """Where each of `wanted` is among the distinct `ids`, or -1."""
    wanted = np.asarray(wanted, dtype=object)
    found = pd.Index(ids, dtype=object).get_indexer(pd.Index(wanted, dtype=object))
    if not exact and (unknown := found < 0).any():
        by_key = {id_key(name): position for position, name in enumerate(ids)}
        codes, others = pd.factorize(wanted[unknown])
        found[unknown] = np.array([by_key.get(id_key(other), -1) for other in others])[codes]
    return found


def respelt(cells: np.ndarray, column: str, reading: Reading, known: Sequence[str] = ()) -> np.ndarray:
    """Each value in one spelling: that of `known`, or else its commonest."""
    if reading.options.exact:
        return cells
    counts = Counter(cells)
    preferred = sorted(counts, key=lambda cell: (cell != id_key(cell), -counts[cell], cell))
    usual = {value_key(cell): cell for cell in reversed([*known, *preferred])}
    changes = {cell: usual[value_key(cell)] for cell in sorted(counts.keys() - {*known, *usual.values()})}
    if not changes:
        return cells
    pairs = abridged((f"{quoted(cell)} as {quoted(other)}" for cell, other in changes.items()), 5)
    reading.notes.append(f"Merged spellings in '{column}' (--data.exact true keeps them apart): {pairs}")
    return np.array([changes.get(cell, cell) for cell in cells], dtype=object)
