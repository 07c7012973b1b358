"""One value is one value, however it is spelt: `SPORT` is `sport`, and `1.0` is `1`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal, DecimalException
from itertools import islice

import numpy as np
import pandas as pd

from graphssl.data.encoding import abridged
from graphssl.data.own.reading import Reading
from graphssl.data.own.table import each, quoted

CELLS_TO_SAMPLE = 1000
# These are missing numbers without asking.
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?", "."}
# These may mean "not known", or be values like any other.
MARKER = re.compile(
    r"""[-\u2013\u2014?.]* | \\n | \#n/a | \#(div/0!|value!|ref!|num!|null!|name\?)
    | [(<\[_]* ( n[/.]?a\.? | nan | null | none | nil | tbd | unk | missing | blank | no[ _-]?(label|data|answer)
        | (un|not[ _-]?) (known|labell?ed|assigned|classified|categori[sz]ed|specified|defined|available|set)
    ) [)>\]_]*""",
    re.IGNORECASE | re.VERBOSE,
)
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(?:\.(?!000$)0+|,00?)")  # 1.000 may be a thousand.


def id_key(cell: str) -> str:
    """pandas writes 7 as 7.0 in a column that has a blank."""
    whole = _WHOLE_NUMBER.fullmatch(cell)
    return whole[1] if whole else cell


def value_key(cell: str) -> str:
    return id_key(cell).casefold()


def gist(cell: str) -> str:
    """The same for cells that are probably one value, but not surely enough to merge them: `007` and `7e0`."""
    try:
        return str(Decimal(id_key(cell)).normalize())
    except DecimalException:
        return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")


def sample(cells: np.ndarray) -> dict[str, int]:
    """Enough values to tell a column's kind, each with its number of rows. Markers say nothing about it."""
    counts = islice(Counter(cells.tolist()).items(), CELLS_TO_SAMPLE)
    return {cell: rows for cell, rows in counts if not MARKER.fullmatch(cell)}


def mostly(counts: dict[str, int], fits: Callable[[str], object]) -> bool:
    """Whether the cells that do not fit are exceptions, which the user must then explain."""
    fitting = [rows for cell, rows in counts.items() if fits(cell)]
    return bool(fitting) and (2 * sum(fitting) >= sum(counts.values()) or 4 * len(fitting) >= 3 * len(counts))


def positions(ids: Sequence[str] | np.ndarray, wanted: Sequence[str] | np.ndarray, exact: bool = False) -> np.ndarray:
    """Where each of `wanted` is among the distinct `ids`, or -1."""
    wanted = np.asarray(wanted, dtype=object)
    found = pd.Index(ids, dtype=object).get_indexer(pd.Index(wanted, dtype=object))
    if not exact and (unknown := found < 0).any():
        by_key = {id_key(name): position for position, name in enumerate(ids)}
        found[unknown] = each(lambda name: by_key.get(id_key(name), -1), wanted[unknown], int)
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
    return each(lambda cell: changes.get(cell, cell), cells)
