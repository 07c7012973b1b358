"""Finding a row by the name that a user gives, and renaming rows."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphssl.reporting.analysis.cells import Cell, Row
from graphssl.utils.errors import GraphSSLError, unknown


def split_outside_brackets(text: str, sign: str) -> list[str]:
    """A row's title may hold the sign too, as in "gcn (hidden=64, lr=0.1)"."""
    return [part.strip() for part in re.split(rf"{sign}(?![^()]*\))", text)]


def require_row(name: str, cells: Sequence[Cell]) -> None:
    if not any(name in (*_titles(cell.row), cell.row.model, cell.row.name or None) for cell in cells):
        raise unknown("model", name, dict.fromkeys(cell.row.title for cell in cells))


def cell_named(name: str, column: Sequence[Cell], flag: str) -> Cell | None:
    """A name is a row's title, or that of a model with one row. Of a model's versions, it means the newest."""
    current = [cell for cell in column if not cell.is_outdated]
    found = (
        [cell for cell in column if name in _titles(cell.row)]
        or [cell for cell in current if name in _titles(replace(cell.row, version=""))]
        or [cell for cell in current if _is_model(name, cell.row)]
        or [cell for cell in column if _is_model(name, cell.row)]
    )
    if len(found) > 1:
        titles = " or ".join(f"'{cell.row.title}'" for cell in found)
        raise GraphSSLError(f"{name} has several rows. Give {flag} the whole title of one: {titles}.")
    return found[0] if found else None


def renamed(cells: Sequence[Cell], names: Mapping[str, str]) -> list[Cell]:
    """A model's name is replaced in all of its rows, and a whole title in that row and its control."""
    for name in names:
        require_row(name, cells)

    def new(row: Row) -> Row:
        title = replace(row, control=None).title
        caption = names.get(title, "") if title != row.model else ""
        return replace(row, name=str(names.get(row.model, "")), caption=str(caption))

    titles = Counter(title for _, title in {(cell.row.title, new(cell.row).title) for cell in cells})
    if twice := sorted(title for title, count in titles.items() if count > 1):
        raise GraphSSLError(f"--rename would call two rows '{twice[0]}'. Give each a name of its own.")
    return [replace(cell, row=new(cell.row)) for cell in cells]


def _is_model(name: str, row: Row) -> bool:
    return name in (row.model, row.name) and not row.control


def _titles(row: Row) -> tuple[str, str]:
    return row.title, replace(row, name="", caption="").title
