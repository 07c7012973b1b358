"""From the edge tables of a timed graph to the tables of its log."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from graphssl.data.edges import Edges
from graphssl.data.layout import LogLayout
from graphssl.data.own.cells import numbers
from graphssl.data.own.cells.dates import holds_dates
from graphssl.data.own.cells.spelling import respelt
from graphssl.data.own.reading import Parts, Reading
from graphssl.data.own.roles.clocks import latest_times, refuse_later_edges
from graphssl.data.own.roles.edge_columns import relation_column
from graphssl.data.own.roles.edges import matched_ends
from graphssl.data.own.roles.ends import is_named_as_ids
from graphssl.data.own.roles.events import actor_column
from graphssl.data.own.roles.roster import Roster
from graphssl.data.own.roles.times import edge_time_column, times_of
from graphssl.data.own.table import InputTable, one_per_element
from graphssl.data.time.log import ALWAYS, Events
from graphssl.data.time.recipe import RELATION
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import abridged, name_key

OTHER_COLUMNS = "or name the columns to use with --data.edge_features."


def read_log_tables(parts: Parts, roster: Roster, reading: Reading) -> tuple[dict[str, Events], list[list[str]]]:
    """The tables by name, and each one's ends with their kinds. `roster` gains the nodes that they add."""
    options, tables, links = reading.options, dict[str, Events](), []
    named = [("weight", options.weight), ("relation", None if options.relation == "none" else options.relation)]
    for option, name in named + [("edge_features", name) for name in reading.edge_features]:
        if name and parts.edges and reading.training and not any(table.find(name) for table in parts.edges):
            parts.edges[0].require(name, f"--data.{option}")
    for place, table in enumerate(parts.edges):
        name = _new_name(table, place, tables) if reading.training else _trained_name(table, place, parts, reading)
        stored = reading.stored.logs.get(name)
        events, layout, link = _read(table, stored, parts, roster, reading)
        if reading.training:
            name = next(
                (other for other in tables if _continues(events, layout, tables[other], reading.logs[other])), name
            )
        tables[name] = tables[name].followed_by(events) if name in tables else events
        reading.logs.setdefault(name, layout)
        links.append(link)
    if parts.edges and reading.training:
        refuse_later_edges(parts.edges, list(tables.values()), reading)
    return tables, links


def _read(
    table: InputTable, stored: LogLayout | None, parts: Parts, roster: Roster, reading: Reading
) -> tuple[Events, LogLayout, list[str]]:
    time = edge_time_column(table, reading)
    if stored and stored.is_dated and not time:
        raise GraphSSLError(f"{table.origin} has no column of times, as the run's had. Name it with --data.time.")
    if stored is None:
        actor = actor_column(table, time, roster.keys, roster.kinds, reading)
    else:
        actor = stored.actor and (table.given_ends[0] or table.require(stored.actor, "--data.source"))
    ends, (sources, targets), link = matched_ends(table, parts, roster, reading, actor)
    relation = relation_column(table, [*ends, time, *reading.edge_features], reading) if not actor else None
    others = [name for name in table.columns if name not in (*ends, time, relation)]
    types = _column_types(table, others, reading) if stored is None else stored.columns
    columns = {name: _column(table, name, held, reading) for name, held in types.items()}
    if relation:
        columns[RELATION] = _column(table, relation, "categories", reading)
        reading.notes.append(f"Edge relations: column '{relation}' (--data.relation none ignores it)")

    is_directed = stored.is_directed if stored else _is_directed(sources, targets, time, parts, reading)
    times = latest_times(table, time, times_of(table, time, reading), reading) if time else np.full(len(table), ALWAYS)
    frame = pd.DataFrame(one_per_element(table, columns), pd.RangeIndex(len(table)))
    events = Events(sources, None if actor else targets, times, frame, is_directed)
    when = f"its times are in column '{time}'" if time else "it has no times, so it always holds"
    reading.notes.append(f"Log: {table.origin} has {'events' if actor else 'edges'}, and {when}")
    if types:
        reading.notes.append(f"Edge columns: {abridged(types)}")
    if unused := [name for name in others if name_key(name) not in map(name_key, types)]:
        reading.notes.append(f"Edge columns not used: {abridged(unused)}")
    if min(sources.min(initial=0), targets.min(initial=0)) < 0:
        events = events[np.flatnonzero((sources >= 0) & (targets >= 0))]
    return events, LogLayout(list(map(name_key, table.columns)), types, actor, bool(time), is_directed), link


def _column_types(table: InputTable, names: list[str], reading: Reading) -> dict[str, Any]:
    """Ids say nothing, and another date, such as that of a return, may lie in the future."""
    if reading.options.edge_features is not None:
        wanted = {table.find(name) for name in (*reading.edge_features, reading.options.weight or "weight")}
        names = [name for name in names if name in wanted]
    else:
        names = [name for name in names if not is_named_as_ids(name) and not name.startswith("unnamed_")]
    types = {}
    for name in names:
        cells = table.columns[name]
        if table.types.get(name) == "categories":
            types[name] = "categories"
        elif numbers.holds_vectors(cells):
            types[name] = "lists"
        elif numbers.holds_numbers(cells):
            types[name] = "numbers"
        elif not holds_dates(cells):
            types[name] = "categories"
    return types


def _column(table: InputTable, name: str, held: str, reading: Reading) -> Any:
    column = table.find(name)
    if column is None:
        raise GraphSSLError(f"{table.origin} lacks the column '{name}', which the run was trained on. Add it.")
    if held == "lists":
        return numbers.as_vectors(table, column, reading).astype(float)
    if held == "numbers":
        values = numbers.as_numbers(table, [column], reading, f"Correct it, {OTHER_COLUMNS}")
        return numbers.without_markers(values[column], reading).astype(float)
    words = pd.Categorical(respelt(table.text(column), column, reading))
    return words.remove_categories("") if "" in words.categories else words


def _is_directed(sources: np.ndarray, targets: np.ndarray, time: str | None, parts: Parts, reading: Reading) -> bool:
    """An event has an actor. Ties that always hold are judged as in an untimed graph."""
    declared = parts.directed if reading.options.directed is None else reading.options.directed
    if declared is not None or time:
        return declared is not False
    edges = Edges(1 + max(sources.max(initial=0), targets.max(initial=0)), sources, targets, declared_directed=None)
    return edges[(sources >= 0) & (targets >= 0)].is_directed


def _new_name(table: InputTable, place: int, taken: dict[str, Events]) -> str:
    name = " ".join(table.kinds) or table.name
    return name if name and name not in taken else f"table {place + 1}"


def _continues(events: Events, layout: LogLayout, other: Events, other_layout: LogLayout) -> bool:
    """Tables with the same columns that cover different times, such as a file for each year, are one relation."""
    if replace(layout, columns={}) != replace(other_layout, columns={}) or not (layout.is_dated and events and other):
        return False
    is_apart = events.times.min() >= other.times.max() or other.times.min() >= events.times.max()
    return bool(is_apart and layout.columns == other_layout.columns)


def _trained_name(table: InputTable, place: int, parts: Parts, reading: Reading) -> str:
    """The run's table that has this one's name, or else that is most like it."""
    logs, columns = reading.stored.logs, set(map(name_key, table.columns))
    if not logs:
        raise GraphSSLError("This run was trained without edges. Drop --data.edges, or train again with them.")
    if (own_name := " ".join(table.kinds) or table.name) in logs:
        return own_name
    likeness = {name: len(columns & {*log.header}) / len(columns | {*log.header}) for name, log in logs.items()}
    best = [name for name in logs if likeness[name] == max(likeness.values())]
    if len(best) == 1:
        return best[0]
    if len(parts.edges) == len(logs) and list(logs)[place] in best:
        return list(logs)[place]
    raise GraphSSLError(
        f"{table.origin} could continue the run's {' or '.join(best)}. Name the file after one of them, or give all "
        f"{len(logs)} edge tables in their order."
    )
