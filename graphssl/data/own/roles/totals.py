"""A spreadsheet's row of sums, which would be one more node and skew every column's scale."""

import re

import numpy as np
import pandas as pd

from graphssl.data.own.cells.numbers import holds_numbers, number
from graphssl.data.own.table import InputTable, as_text, each, quoted

TOTALS = re.compile(r"(grand )?totals?( \(.*\))?:?|sum:?", re.IGNORECASE)
FEWEST_TO_ADD = 5
REMEDY = "Delete it, or move it among the other rows if it is a node."


def refuse_totals(table: InputTable, id_column: str, edges: list[InputTable]) -> None:
    """The first or last row is asked about if it holds the sums of two columns, or of one and is called so.

    An id such as "Total" is enough in the last row, unless an edge names it.
    """
    if table.form in ("graph", "arrays") or len(table) < 2:
        return
    for row in (-1, 0):
        cells = {name: as_text(column[[row]])[0] for name, column in table.columns.items()}
        titles = [name for name, cell in cells.items() if TOTALS.fullmatch(cell) and _is_alone(table, name, cell)]
        sums = [name for name, cell in cells.items() if name != id_column and _is_sum(table, name, cell)]
        is_named = row == -1 and id_column in titles and not _is_in_edges(cells[id_column], edges)
        if is_named or (titles and sums) or len(sums) > 1:
            what = quoted(cells[titles[0]]) if titles else f"its '{sums[0]}' is the sum of the others, so it"
            raise table.error(row, f"{what} looks like a row of totals. {REMEDY}")


def _is_alone(table: InputTable, name: str, cell: str) -> bool:
    return np.count_nonzero(table.text(name) == cell) == 1


def _is_in_edges(name: str, edges: list[InputTable]) -> bool:
    return any((cells == name).any() for table in edges for cells in table.columns.values() if cells.dtype == object)


def _is_sum(table: InputTable, name: str, cell: str) -> bool:
    """Whether the cell is the sum of its column's other cells, to within their rounding."""
    cells = table.columns[name]
    if not (total := number(cell)) or not np.isfinite(total) or cells.ndim > 1:
        return False
    # Nearly always, a few cells show that it is not, and the column need not be parsed.
    if any(abs(number(text) or 0) > abs(total) for text in as_text(cells[1:-1][:1000])):
        return False
    some = [number(text) or 0 for text in as_text(cells[1:-1][:20])]
    if (min(some, default=0) >= 0 and sum(some) > 1.01 * abs(total)) or not holds_numbers(cells):
        return False
    values = each(lambda text: number(text) or 0, cells, float) if cells.dtype == object else cells.astype(float)
    values = values[pd.notna(values) & (values != 0)]
    if len(values) <= FEWEST_TO_ADD or abs(total) < np.abs(values).max():
        return False
    return bool(np.isclose(values.sum() - total, total, rtol=1e-4, atol=0))
