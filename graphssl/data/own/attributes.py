"""The other columns of a node table, typed for the encoder."""

import re
from typing import Any

import numpy as np
import pandas as pd

from graphssl.data.encoding import (
    NEARLY_UNIQUE,
    READING,
    TEXT_COLUMNS,
    Encoder,
    abridged,
    feature_columns,
    natural_order,
)
from graphssl.data.options import listed
from graphssl.data.own.dates import as_dates, holds_dates
from graphssl.data.own.given_splits import mask_columns
from graphssl.data.own.numbers import as_numbers, as_vectors, holds_numbers, holds_vectors, plain_numbers
from graphssl.data.own.reading import Column, Reading
from graphssl.data.own.spelling import MISSING, NUMBER_MARKERS, respelt, value_key
from graphssl.data.own.table import Table, counted, first, name_key
from graphssl.errors import GraphSSLError

_IF_MISSING = "Correct it, or use {missing} if it means that the value is not known."
_IF_NO_NUMBERS = "Or list the column in --data.categorical, --data.text or --data.ignore."
_DRAWING = {"r", "g", "b", "x", "y", "z", "size", "color"}
_COLOUR = re.compile(r"#[\da-f]{6,8}|rgba?\(.*\)|", re.IGNORECASE)


def training_attributes(table: Table, keys: set[str], reading: Reading) -> pd.DataFrame | None:
    """Every column but `keys`, which say who a node is, what its class is, or where it is in the split."""
    text, kept = reading.columns(table, "text"), reading.kept(table)
    categorical = {*reading.columns(table, "categorical"), *table.categorical}
    if clashes := keys & kept:
        raise GraphSSLError(
            f"{table.origin}: column '{min(clashes)}' is the id, label or split, so it cannot be a feature. "
            "Remove it from --data.text, --data.categorical and --data.keep."
        )
    names = _without_lookalikes(table, [name for name in table.columns if name not in keys], kept, reading)
    _blank_missing(table, names, reading)
    columns: dict[str, Any] = {}
    numeric: list[str | Column] = []
    dates = []
    for name in names:
        if name in text:
            columns[name] = table.text(name)
        elif name in categorical:
            columns[name] = pd.Categorical(respelt(table.text(name), name, reading))
        elif table.columns[name].dtype != object:
            numeric.append(name)
        elif holds_numbers(column := Column(table, name)):
            numeric.append(column)
        elif holds_dates(column):
            dates.append(column)
        elif holds_vectors(column):
            table.columns[name] = as_vectors(column, f"Correct it. {_IF_NO_NUMBERS}")
            numeric.append(name)
        else:
            is_names = len(set(map(value_key, column.cells))) > max(2, NEARLY_UNIQUE * len(table))
            columns[name] = table.text(name) if is_names else respelt(table.text(name), name, reading)
    numbers = as_numbers(table, numeric, reading, f"{_IF_MISSING} {_IF_NO_NUMBERS}")
    _refuse_number_markers(table, numbers, reading)
    columns |= numbers | as_dates(dates, reading, f"{_IF_MISSING} {_IF_NO_NUMBERS}")
    if dates:
        reading.notes.append(f"Dates and times, read as seconds: {abridged(column.name for column in dates)}")
    frame = _frame(table, {name: columns[name] for name in names}, reading)
    frame.attrs = {TEXT_COLUMNS: text, READING: {"dates": [column.name for column in dates]}}
    return frame if columns else None


def new_attributes(
    table: Table, keys: set[str], encoder: Encoder, reading: Reading
) -> pd.DataFrame | np.ndarray | None:
    """The columns that `encoder` was fitted on, under the names and with the types that they had then."""
    numeric, strings = feature_columns(encoder)
    others = [name for name in table.columns if name not in keys]
    _blank_missing(table, others, reading)
    if "width" in encoder or not all(map(table.find, numeric)):
        _spread_vectors(table, others, numeric)
    if "width" in encoder:
        names = _numbered_columns(table, keys, encoder["width"])
        numbers = as_numbers(table, names, reading, _IF_MISSING)
        return np.column_stack([numbers[name] for name in names])
    found = {name: column for name in numeric + strings if (column := table.find(name))}
    if missing := [name for name in numeric + strings if name not in found]:
        raise GraphSSLError(
            f"{table.origin} lacks {counted(len(missing), 'column')} that the run was trained on: "
            f"{abridged(missing)}. Its columns are: {abridged(table.columns)}. Add what is missing."
        )
    if not found:
        return None
    is_format_1 = READING not in encoder  # It kept spellings exact, and trusted the points of each column alone.
    if is_format_1 and table.separator != ";" and reading.options.decimal is None:
        plain = {found[name]: plain_numbers(table.text(found[name])) for name in numeric}
        table.columns |= {name: values for name, values in plain.items() if values is not None}
    dates = [name for name in encoder.get(READING, {}).get("dates", ()) if name in numeric]
    values = as_numbers(table, [found[name] for name in numeric if name not in dates], reading, _IF_MISSING)
    if not is_format_1:
        _refuse_number_markers(table, values, reading)
    values |= as_dates([Column(table, found[name]) for name in dates], reading, _IF_MISSING)
    columns = {name: values[found[name]] for name in numeric} | {name: table.text(found[name]) for name in strings}
    for name, known in encoder["categories"].items():
        columns[name] = columns[name] if is_format_1 else respelt(columns[name], name, reading, known)
        if unseen := natural_order(set(columns[name]) - {"", *known}):
            reading.notes.append(f"Not seen in training, so read as blank in '{name}': {abridged(unseen)}")
    if unused := natural_order(table.columns.keys() - {*keys, *found.values()}):
        reading.notes.append(f"Columns that the run does not use: {abridged(unused)}")
    return _frame(table, columns, reading)


def _without_lookalikes(table: Table, names: list[str], kept: set[str], reading: Reading) -> list[str]:
    """Some columns are made from the classes more often than not, and so would give them away."""
    # Beside the chosen classes, a label is a caption, as in Gephi, or a second answer.
    masks = mask_columns(table)
    second_keys = [name for name in names if name_key(name) in ("id", "label", "split") or name in masks]
    reasons = {"another id, label or split": second_keys, "part of a drawing": _drawing(table, names)}
    for reason, suspects in reasons.items():
        if left_out := [name for name in suspects if name not in kept]:
            reading.notes.append(f"Left out, {reason} (--data.keep keeps it): {abridged(left_out)}")
            names = [name for name in names if name not in left_out]
    return names


def _drawing(table: Table, names: list[str]) -> list[str]:
    """Coordinates or colours alone may be measurements. Gephi writes them together, with a size."""
    keys = set(map(name_key, names))
    is_placed, is_coloured = keys >= {"x", "y", "size"}, keys >= {"r", "g", "b"}
    is_graph_file = table.form == "graph"
    is_gephi = (is_placed or is_coloured) if is_graph_file else is_placed and (is_coloured or "color" in keys)
    return [
        name
        for name in names
        if name_key(name).startswith(("viz.", "graphics.", "labelgraphics."))
        or (is_gephi and name_key(name) in _DRAWING)
        or (is_graph_file and re.search("colou?r|fill", name) and all(map(_COLOUR.fullmatch, table.text(name))))
    ]


def _blank_missing(table: Table, names: list[str], reading: Reading) -> None:
    markers = set(map(value_key, listed(reading.options.missing))) - MISSING
    for name in names if markers else ():
        if (cells := table.columns[name]).ndim == 1:
            column = Column(table, name)
            is_missing = np.array([value_key(cell) in markers for cell in column.cells])[column.codes]
            table.columns[name] = np.where(is_missing, "" if cells.dtype == object else np.nan, cells)


def _refuse_number_markers(table: Table, numbers: dict[str, np.ndarray], reading: Reading) -> None:
    """Surveys write -999 or -1 for no answer. But on a short scale such as -1, 0, 1, 2, 3, it is a number."""
    # In a few new rows, an honest -1 is often the only negative value.
    markers = NUMBER_MARKERS if reading.training else NUMBER_MARKERS - {"-1", "-9"}
    for name, values in () if "none" in listed(reading.options.missing) else numbers.items():
        if values.ndim == 1 and (negative := values < 0).any() and np.ptp(values[negative]) == 0:
            marker = f"{values[first(negative)]:g}"
            is_apart = marker != "-1" or not (values == 0).any() or np.nanmax(values) > 20
            if marker in markers and is_apart and len(np.unique(values[values >= 0])) > 3:
                raise table.error(
                    first(negative),
                    f"{marker} is the only negative value in column '{name}'. Use {reading.missing_flag(marker)} if it "
                    f"means that the value is not known, or {reading.missing_flag('none')} if it is a number.",
                )


def _spread_vectors(table: Table, names: list[str], wanted: list[str]) -> None:
    """Spread the columns of lists whose elements are wanted. A run on a matrix names none, and takes any."""
    stems = {name_key(name.rpartition("_")[0]) for name in wanted}
    for name in names:
        is_wanted = not wanted or name_key(name) in stems
        if is_wanted and table.columns[name].dtype == object and holds_vectors(column := Column(table, name)):
            table.columns[name] = as_vectors(column, "Correct it.")
    table.columns = _one_per_element(table, table.columns)


def _one_per_element(table: Table, columns: dict[str, Any]) -> dict[str, Any]:
    spread: dict[str, Any] = {}
    for name, column in columns.items():
        parts = {f"{name}_{place}": part for place, part in enumerate(column.T)} if column.ndim > 1 else {name: column}
        if clashes := [part for part in parts if part in spread]:
            raise GraphSSLError(f"{table.origin}: a column and a list's element are both '{clashes[0]}'. Rename one.")
        spread |= parts
    return spread


def _numbered_columns(table: Table, keys: set[str], width: int) -> list[str]:
    """A run trained on a matrix knows no column names, so only their numbers can put them in order."""
    names = natural_order(name for name in table.columns if name not in keys and name[-1].isdigit())
    if len(names) != width or len({re.sub(r"\d+$", "", name) for name in names}) > 1:
        raise GraphSSLError(
            f"{table.origin}: the run was trained on a matrix of {width:,} features. Give them as numbered "
            f"columns, such as x0 to x{width - 1}; this table has {len(names):,}."
        )
    return names


def _frame(table: Table, columns: dict[str, Any], reading: Reading) -> pd.DataFrame:
    counts = {name: np.isnan(column).sum() for name, column in columns.items() if column.dtype == np.float64}
    if gaps := [f"{name} ({count:,})" for name, count in counts.items() if count]:
        reading.notes.append(f"Missing numbers, to be filled in: {abridged(gaps)}")
    return pd.DataFrame(_one_per_element(table, columns))
