"""Reading columns as numbers, however the user's spreadsheet spells them."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from graphssl.data.own.reading import CELLS_TO_SAMPLE, Cell, Column, Reading
from graphssl.data.own.spelling import MARKERS, MISSING
from graphssl.data.own.table import Table, quoted
from graphssl.errors import GraphSSLError

TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
LARGEST = float(np.finfo(np.float32).max)

_NUMBER = r"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
_SPELLINGS = {
    "point": (re.compile(_NUMBER.format(mark=".", group=",")), str.maketrans("", "", ", '")),
    "comma": (re.compile(_NUMBER.format(mark=",", group=".")), str.maketrans(",", ".", ". '")),
}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")
_CURRENCY = re.compile(r"\s*([$€£¥])\s*")
_EITHER_WAY = re.compile(r"\n([^\w.,\n]*[1-9]\d{0,2}([.,])\d{3})(?![\d.,])")
# Telephone numbers, an accountant's (100), and India's 1,23,456.
_NO_VECTOR = re.compile(r"^\+|(^|\s)0\d|^\(\d+(,\d{3})*(\.\d+)?\)$|^\d\d?(,\d\d)+,\d{3}$")
_HUNDREDS = re.compile(r"^-?\d{3}$", re.MULTILINE)


def number(cell: str, mark: str | None = None) -> float | None:
    """The cell's value by this decimal mark, or by either. NaN is a missing number, and None is text."""
    cell = cell.lower().translate(_TYPOGRAPHY)
    digits = _CURRENCY.sub("", cell, count=1).removesuffix("%").rstrip()
    for pattern, to_python in [_SPELLINGS[mark]] if mark else _SPELLINGS.values():
        if pattern.fullmatch(digits):
            return float(digits.translate(to_python)) / (100 if cell.endswith("%") else 1)
    if cell.lstrip("+-") in ("inf", "infinity", "∞"):
        return np.inf
    return np.nan if cell in MISSING else TRUTH.get(cell)


def holds_numbers(column: Column) -> bool:
    """Whether any text in the column is the exception, which the user must then explain."""
    if plain_numbers(column.cells[:CELLS_TO_SAMPLE]) is not None:
        return True
    filled = {cell: rows for cell, rows in column.sample.items() if cell.lower() not in MISSING}
    numbers = {cell: rows for cell, rows in filled.items() if number(cell) is not None}
    if len(numbers) < len(filled) and all(cell.lower() in TRUTH for cell in numbers):
        return False  # Nothing here is a number, not even yes and no beside maybe.
    if len(set(_CURRENCY.findall("".join(numbers)))) > 1:
        return False  # Amounts in several currencies are not comparable.
    words = {cell: rows for cell, rows in filled.items() if cell not in numbers and cell.lower() not in MARKERS}
    return len(numbers) >= 3 * len(words) or sum(numbers.values()) >= sum(words.values())


def as_numbers(table: Table, columns: Sequence[str | Column], reading: Reading, remedy: str) -> dict[str, np.ndarray]:
    """The columns as floats, with NaN where a value is missing. `remedy` ends the message about text."""
    typed = [name for name in columns if isinstance(name, str) and table.columns[name].dtype != object]
    numbers = {name: table.columns[name].astype(np.float64) for name in typed}
    texts = [Column(table, name) if isinstance(name, str) else name for name in columns if name not in numbers]
    mark = _decimal_mark(texts, table.separator, reading)
    for column in texts:
        values = plain_numbers(column.cells) if mark == "point" else None
        if values is None:
            parsed = [number(cell, mark) for cell in column.cells]
            if None in parsed:
                raise reading.misfit(Cell(column, parsed.index(None)), "a number", remedy)
            if len(currencies := sorted(set(_CURRENCY.findall("".join(column.cells))))) > 1:
                raise GraphSSLError(f"{table.origin}: '{column.name}' mixes {' and '.join(currencies)}. Use one.")
            values = np.array(parsed, np.float64)
        numbers[column.name] = values[column.codes]
    for name, values in numbers.items():
        if (too_large := np.abs(values) > LARGEST).any():
            row = int(np.argwhere(too_large)[0, 0])
            problem = "is infinite or too large. Correct it, or leave the cell blank."
            raise table.error(row, f"{quoted(table.text(name)[row])} in column '{name}' {problem}")
    return numbers


def plain_numbers(cells: np.ndarray) -> np.ndarray | None:
    """The fast path, for numbers as programs write them."""
    with suppress(ValueError):
        numbers = np.where(cells == "", "nan", cells).astype(np.float64)
        if "_" not in "".join(cells):  # Python would read the code 2024_01 as a number.
            return numbers
    return None


def _decimal_mark(columns: list[Column], separator: str, reading: Reading) -> str:
    proofs: dict[str, Cell] = {}
    doubts: dict[str, Cell] = {}
    signs: set[str] = set()
    points_may_group = separator == ";"
    for column in columns:
        lines = "\n" + "\n".join(column.cells.tolist())
        signs |= {sign for sign in ".," if sign in lines}
        if either := _EITHER_WAY.search(lines):
            position = next((place for place, cell in enumerate(column.cells) if cell.startswith(either[1])), 0)
            doubts.setdefault(either[2], Cell(column, position))
            # A program that writes 6.265 would write 626.000, and not 626.
            points_may_group |= bool(_HUNDREDS.search(lines))
        for mark in _SPELLINGS:
            if mark not in proofs and _may_prove(lines, mark) and (proof := _proof(column, mark)):
                proofs[mark] = proof
    sign = "," if "," in doubts else "."
    usual = reading.settled.get(sign, "point" if sign == "." and not points_may_group else None)
    decimal = reading.convention("decimal", proofs, bool(doubts), usual)
    if doubt := doubts.get(sign):
        if not decimal:
            raise doubt.error(
                f"could be {number(doubt.text, 'point'):g} or {number(doubt.text, 'comma'):g}. "
                "Give the decimal mark with --data.decimal point or --data.decimal comma."
            )
        if (decimal, sign) != ("point", "."):
            reading.notes.append(f"Decimal mark: {decimal}, so {doubt} is {number(doubt.text, decimal):g}")
    if not (decimal and signs):
        return "point"
    reading.settled = dict.fromkeys(sorted(signs), decimal) | reading.settled
    return decimal


def _may_prove(text: str, mark: str) -> bool:
    """A quick look for the mark itself, or for the other sign between groups of digits."""
    sign, groups = (".", r",\d{3},") if mark == "point" else (",", r"\.\d{3}\.")
    return sign in text or bool(re.search(groups, text))


def _proof(column: Column, mark: str) -> Cell | None:
    """A cell that is a number by this decimal mark alone."""
    other = "comma" if mark == "point" else "point"
    for position, cell in enumerate(column.cells):
        if _may_prove(cell, mark) and number(cell, other) is None and number(cell, mark) is not None:
            return Cell(column, position)
    return None


def holds_vectors(column: Column) -> bool:
    filled = [cell for cell in column.sample if cell.lower() not in MISSING]
    others = [cell for cell in filled if number(cell) is None and not _NO_VECTOR.search(cell)]
    return 2 * sum(_vector(cell) is not None for cell in others) > len(filled)


def as_vectors(column: Column, remedy: str) -> np.ndarray:
    """A row of numbers for each cell such as `1,0,1` or `[0.5 2.5]`."""
    rows = [np.empty(0) if cell.lower() in MISSING else _vector(cell) for cell in column.cells]
    width = next((len(row) for row in rows if row is not None and len(row)), 0)
    vectors = np.full((len(rows), width), np.nan)
    for position, row in enumerate(rows):
        if row is None or len(row) not in (0, width):
            raise Cell(column, position).error(f"is not a list of {width} numbers like the first. {remedy}")
        vectors[position, : len(row)] = row
    return vectors[column.codes]


def _vector(cell: str) -> np.ndarray | None:
    inner = cell.strip("[](){} ").replace(", ", " ")
    # Where something else separates the elements, a comma is a decimal mark.
    elements = re.split(r"[\s;|]+", inner.replace(",", ".")) if re.search(r"[\s;|]", inner) else inner.split(",")
    return plain_numbers(np.array(elements if inner else [], dtype=object))
