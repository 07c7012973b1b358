"""Choosing what to compute of a log: its strands of edges, their columns, and the windows of time."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from graphssl.data.encoding.history_encoder import HistoryRecipe, Strand, Value
from graphssl.data.time.log import Events
from graphssl.data.time.timeline import Known, Timeline
from graphssl.utils.text import natural_order

RELATION = "relation of the edge"  # The column of a table that holds several relations.
WINDOWS = (1 / 3, 1, 3, 12)  # In horizons, or in the usual gaps between a node's rows if those are longer.
# Each of these multiplies the number of columns, which stays bounded whatever the data.
MOST_RELATIONS, MOST_CATEGORIES, MOST_VALUES, MOST_ONWARD_STRANDS = 6, 12, 40, 4
RAREST_SHARE = 0.005
WAYS = {"out": "outgoing", "in": "incoming"}


def choose_recipe(
    timeline: Timeline, rows: np.ndarray, known: Known, labels: list[str], withheld: Collection[str]
) -> HistoryRecipe:
    """Nothing has a say that is later than the last of `rows`. The node columns in `withheld` are not used."""
    last, nodes = timeline.times[rows].max(), len(timeline.log.names)
    strands, members, partners = [], [], []
    for strand, events in _strands(timeline, last):
        strands.append(strand)
        members.append(np.bincount(events.sources, minlength=nodes) > 0)
        partners.append(np.arange(0) if events.targets is None else events.targets)
    own = [place for place, is_member in enumerate(members) if is_member[timeline.entities[rows]].any()]
    onward = [_commonest_strands(members, partners[place]) for place in own]

    gap = _usual_gap(known.entities, known.times)
    records, is_partner = timeline.records(known, ids_recur=gap > 0), np.zeros(nodes, bool)
    for place in own:
        is_partner[partners[place]] = True
    of_partners = records[np.flatnonzero(is_partner[records.sources] & (records.times < last))]
    unit = max(timeline.horizon.usual_length, gap) or float(np.ptp(timeline.times[rows])) / WINDOWS[-1] or 1.0
    return HistoryRecipe(
        windows=[timeline.horizon.rounded(share * unit) for share in WINDOWS],
        strands=_with_short_titles(strands, own),
        own=own,
        onward=onward,
        partner_values=_values(of_partners.columns.drop(columns=list(withheld), errors="ignore")),
        labels=labels,
        ids_recur=gap > 0,
    )


def events_of(strand: Strand, table: Events) -> Events:
    """The strand's edges, each with the node that has it as its source."""
    if strand.relations:
        table = table[np.flatnonzero(table.columns[RELATION].isin(strand.relations) != strand.is_rest)]
    if table.targets is None or strand.way == "out":
        return table
    back = replace(table, sources=table.targets, targets=table.sources)
    return back if strand.way == "in" else table.followed_by(back)


def values_of(value: Value, events: Events) -> np.ndarray:
    """NaN is a blank."""
    if value.column not in events.columns:
        return np.full(len(events), np.nan)
    column = events.columns[value.column]
    if value.is_sign:
        return np.where(column.isna(), np.nan, column < 0)
    if value.category is None:
        return column.to_numpy(float)
    return np.where(column.isna(), np.nan, column == value.category)


def _strands(timeline: Timeline, last: float) -> Iterator[tuple[Strand, Events]]:
    for name, whole in timeline.log.tables.items():
        table = whole[np.flatnonzero(whole.times < last)]
        ways: list[Literal["out", "in", "both"]] = ["out", "in"] if table.is_directed else ["both"]
        for relation in _relations(name, table, is_alone=len(timeline.log.tables) == 1):
            columns = events_of(relation, table).columns
            values = _values(columns if relation.is_rest else columns.drop(columns=RELATION, errors="ignore"))
            values += _signs(columns, values)[: MOST_VALUES - len(values)]
            for way in ways[:1] if table.targets is None else ways:
                strand = replace(relation, way=way, values=values)
                yield strand, events_of(strand, table)


def _relations(name: str, table: Events, is_alone: bool) -> list[Strand]:
    """A strand for each of the table's common relations, and one for the rest."""
    common = _common_categories(table.columns[RELATION], MOST_RELATIONS) if RELATION in table.columns else []
    if not common:
        return [Strand("" if is_alone else name, name, "out", [])]
    prefix = "" if is_alone else f"{name} "
    strands = [Strand(f"{prefix}{relation}", name, "out", [], [relation]) for relation in common]
    if not table.columns[RELATION].isin(common).all():
        strands.append(Strand(f"{prefix}other relations", name, "out", [], common, is_rest=True))
    return strands


def _with_short_titles(strands: list[Strand], own: list[int]) -> list[Strand]:
    """A title names the direction only where the rows' nodes have the relation both ways."""
    titles = [strands[place].title for place in own]
    return [
        replace(strand, title=f"{WAYS[strand.way]} {strand.title}".strip())
        if titles.count(strand.title) != 1 and strand.way in WAYS
        else strand
        for strand in strands
    ]


def _commonest_strands(members: list[np.ndarray], nodes: np.ndarray) -> list[int]:
    """The strands that most of these nodes have."""
    counts = np.array([np.count_nonzero(is_member[nodes]) for is_member in members])
    return sorted(int(place) for place in np.argsort(-counts, kind="stable")[:MOST_ONWARD_STRANDS] if counts[place])


def _usual_gap(entities: np.ndarray, times: np.ndarray) -> float:
    """The median time from a node's row to its next, or zero if no node has two."""
    order = np.lexsort((times, entities))
    gaps = np.diff(times[order])[np.diff(entities[order]) == 0]
    return float(np.median(gaps)) if len(gaps) else 0.0


def _values(columns: pd.DataFrame) -> list[Value]:
    """The numbers that vary, and then each column's commonest categories."""
    numbers, categories = [], []
    for name in natural_order(columns.columns):
        column = columns[name]
        if not isinstance(column.dtype, pd.CategoricalDtype):
            numbers += [Value(name)] if column.min() < column.max() else []
        elif column.nunique(dropna=False) > 1:
            categories += [Value(name, category) for category in _common_categories(column, MOST_CATEGORIES)]
    return (numbers + categories)[:MOST_VALUES]


def _signs(columns: pd.DataFrame, values: list[Value]) -> list[Value]:
    """A refund or a bad rating is an event of another kind, which sums and means would hide."""
    numbers = [value.column for value in values if value.category is None]
    return [Value(name, is_sign=True) for name in numbers if columns[name].min() < 0 <= columns[name].max()]


def _common_categories(column: pd.Series, most: int) -> list[str]:
    sizes = column.value_counts().rename(str).sort_index(key=lambda names: names.astype(str))
    sizes = sizes[sizes >= max(2, RAREST_SHARE * sizes.sum())].sort_values(ascending=False, kind="stable")
    return list(sizes.index[:most])
