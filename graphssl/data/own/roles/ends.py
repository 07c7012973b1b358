"""Which two columns of an edge table name the ends of its edges."""

import re

import numpy as np
import pandas as pd

from graphssl.data.own.cells.numbers import number
from graphssl.data.own.cells.spelling import id_key, positions, spaced
from graphssl.data.own.conversions import matrix_as_edges
from graphssl.data.own.reading import Reading
from graphssl.data.own.table import InputTable, as_text, quoted
from graphssl.utils.errors import GraphSSLError

USUAL_ENDS = [("source", "target"), ("from", "to"), ("src", "dst"), ("src", "dest"), ("source", "destination")]
RELATIONS = ["relation", "edge_type", "type", ":type"]


def stem(name: str) -> str:
    """What a column of ids is named after: "user" for user_id, userId or users, and nothing for node_id."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    fillers = ("id", "ids", "node", "nodes", "index", "key", "name", "unnamed")
    return " ".join(word.removesuffix("s") for word in words if word not in fillers and not word.isdigit())


def is_named_as_ids(name: str) -> bool:
    return bool(re.search(r"(?i:(^|[\W_])ids?$|^node$)|[a-z]I[dD]$", name))


def named_ends(table: InputTable, reading: Reading) -> tuple[str, str] | None:
    """The ends, if the options or the header tell them."""
    options = reading.options
    by_stem = {stem(name): name for name in sorted(table.columns, key=len, reverse=True)}
    pairs = [(table.find(first), table.find(second)) for first, second in [*USUAL_ENDS, (":start_id", ":end_id")]]
    pairs += [(by_stem.get(first), by_stem.get(second)) for first, second in USUAL_ENDS]
    others = _unexplained(table, reading)
    if len(others) == 2 or (len(others) > 2 and not table.has_header):
        pairs.append((others[0], others[1]))
    elif reading.is_timed and len(of_ids := list(filter(is_named_as_ids, others))) == 2:
        pairs.append((of_ids[0], of_ids[1]))  # The other columns of a log are amounts and the like.
    source, target = next(filter(all, pairs), pairs[0])
    if not ((source or options.source) and (target or options.target)):
        return None
    source = table.require(options.source or source or "", "--data.source")
    target = table.require(options.target or target or "", "--data.target")
    if source == target:
        raise GraphSSLError(f"--data.source and --data.target both name '{source}'. Name two columns.")
    return source, target


def share_known(table: InputTable, column: str, ids: np.ndarray, reading: Reading) -> float:
    """The share of a column's values that are among `ids`, judged on a sample."""
    cells = spaced(table.columns[column])
    if not len(cells) or cells.ndim > 1 or cells.dtype.kind not in "iufO":
        return 0
    return float(np.mean(positions(ids, reading.ids(pd.unique(cells))) >= 0))


def end_columns(table: InputTable, ids: np.ndarray, kinds: list[str], reading: Reading) -> tuple[str, str]:
    """The ends by their names, or else the only two columns that are named after `kinds` or hold `ids`."""
    options, ends, others = reading.options, named_ends(table, reading), _unexplained(table, reading)
    if ends and ((options.source and options.target) or tuple(map(stem, ends)) in [*USUAL_ENDS, ("start", "end")]):
        return ends
    of_kinds = [name for name in others if kind_named(name, kinds)]
    if len(of_kinds) == 2 and not (options.source or options.target):
        return of_kinds[0], of_kinds[1]
    _refuse_other_layouts(table, as_text(ids))
    if table.form == "grid" and table.has_header and options.edges_header is None:
        _refuse_edge_as_header(table, others[:2], as_text(ids))
    fitting = [name for name in others if share_known(table, name, ids, reading) >= 0.5]
    strays = [name for name in ends or () if not share_known(table, name, ids, reading)]
    if len(fitting) == 2 and strays:
        raise GraphSSLError(
            f"{table.origin}: column {strays[0]} names no node. "
            f"Use --data.source {fitting[0]} --data.target {fitting[1]}."
        )
    # A few small numbers, such as ratings, are among most tables' ids by chance.
    likely = [name for name in fitting if not _is_scale(table, name, len(ids))]
    if len(likely) == 2 and likely in (fitting, others[:2]) and not (ends or options.source or options.target):
        return likely[0], likely[1]
    return ends or (
        table.require(options.source or "source", "--data.source"),
        table.require(options.target or "target", "--data.target"),
    )


def kind_named(column: str, kinds: list[str]) -> str | None:
    """The one kind that a column is named after, as user_id and other_user are after users."""
    found = [kind for kind in kinds if stem(kind) and stem(kind) == stem(column)]
    found = found or [kind for kind in kinds if stem(kind) in stem(column).split() and is_named_as_ids(column)]
    return found[0] if len(found) == 1 else None


def _unexplained(table: InputTable, reading: Reading) -> list[str]:
    """The columns that have no other part to play."""
    parts = [reading.options.weight or "weight", reading.options.relation, *reading.time_names]
    explained = {table.find(name) for name in parts + reading.edge_features if name}
    others = [name for name in table.columns if name not in explained]
    others = [name for name in others if len(others) <= 2 or name.lower() not in RELATIONS]
    return others[1:] if len(others) > 2 and others[0] == "unnamed_1" else others  # pandas' and R's row numbers.


def _is_scale(table: InputTable, column: str, num_nodes: int) -> bool:
    values = pd.unique(table.columns[column])
    is_numeric = number(str(values[0])) is not None
    return is_numeric and not is_named_as_ids(column) and len(values) <= min(num_nodes, len(table)) / 3


def _refuse_other_layouts(table: InputTable, ids: np.ndarray) -> None:
    """A matrix, or a row of neighbours per node, would be read as the edges between its first two columns."""
    width = len(table.columns)
    if width < 3 or not len(table) or table.find("weight"):
        return
    names, *columns = map(table.text, table.columns)
    extra_rows = len(table) + table.has_header - width
    is_square = abs(extra_rows) <= 1 and width > min(4, len(ids) - 1)
    is_binary = width > 4 and set(map(id_key, {*columns[0], *columns[1]})) <= {"0", "1"}
    if (is_square or is_binary) and all(number(cells[-1]) is not None for cells in columns):
        corner = next(iter(table.columns)) if table.has_header else names[0]
        raise matrix_as_edges(table, extra_rows, is_named=not corner or number(corner) is None)
    if width > 3 and len(set(names)) == len(table) and set(names).union(*columns) <= {"", *ids}:
        raise GraphSSLError(
            f"{table.origin} names nodes in all its {width:,} columns, but an edge table has a row per edge. "
            "Write one pair per row, or name the two ends with --data.source and --data.target."
        )


def _refuse_edge_as_header(table: InputTable, header: list[str], ids: np.ndarray) -> None:
    cells = set(ids).union(*map(table.text, header))
    if any(id_key(name) in cells or name.isdigit() for name in header):
        raise GraphSSLError(
            f"{table.origin}: the first row, {' to '.join(map(quoted, header))}, looks like an edge. Use "
            "--data.edges_header false, or --data.edges_header true if it is a header."
        )
