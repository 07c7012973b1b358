"""From edge tables to edges between numbered nodes, with notes on what was merged or dropped."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from graphssl.data.edges import Edges
from graphssl.data.encoding import abridged
from graphssl.data.own.edge_columns import NO_RELATION, described
from graphssl.data.own.ends import end_columns
from graphssl.data.own.kinds import end_kinds
from graphssl.data.own.reading import Parts, Reading
from graphssl.data.own.roster import Roster
from graphssl.data.own.spelling import gist, id_key, id_keys
from graphssl.data.own.table import InputTable, as_text, chained, counted, first, name_key, quoted

SHIFTED = "One table seems to count from 0, and the other from 1. Number them alike."


def read_edges(parts: Parts, roster: Roster, reading: Reading) -> tuple[Edges, list[list[str]]]:
    """The edges of all tables, and each table's two ends with their kinds. `roster` gains the nodes they add."""
    options, lists, links = reading.options, [], []
    if not parts.edges:
        return replace(Edges.none(len(roster)), times=np.empty(0) if reading.time_columns[0] else None), []
    named = [("weight", options.weight), ("relation", None if options.relation == "none" else options.relation)]
    for option, name in named + [("edge_features", name) for name in reading.edge_features]:
        if name and not any(table.find(name) for table in parts.edges):
            parts.edges[0].require(name, f"--data.{option}")
    for table in parts.edges:
        ends = "source", "target"
        if table.form != "arrays":
            ends = end_columns(table, roster.keys, roster.kinds, reading)
        kinds = end_kinds(table, ends, roster, len(parts.edges) == 1, reading)
        links.append([*map(name_key, ends), *kinds])
        if table.form != "arrays":
            columns = (f"'{end}'" + (f" ({kind})" if kind else "") for end, kind in zip(ends, kinds, strict=True))
            reading.notes.append(f"Edge ends: columns {' and '.join(columns)}")
        sources, targets = _matched(table, ends, kinds, roster, reading)
        edges = described(Edges(0, sources, targets, declared_directed=parts.directed), table, ends, reading)
        if min(sources.min(initial=0), targets.min(initial=0)) < 0:
            edges = edges[(edges.sources >= 0) & (edges.targets >= 0)]
        if roster.kinds and edges.relations is None and options.relation != "none":
            edges = replace(edges, relations=_relations_of_kinds(edges, table, roster))
        lists.append(edges)
    edges = end_to_end(lists)
    edges = replace(edges, num_nodes=len(roster), sums_repeats=options.repeated_edges == "sum", is_pyg=parts.is_pyg)
    joins_kinds = roster.kinds and (roster.codes[edges.sources] != roster.codes[edges.targets]).all()
    if options.directed is not None:
        edges = replace(edges, declared_directed=options.directed)
    elif joins_kinds and edges.declared_directed is None:  # Each end's kind tells all that direction could.
        edges = replace(edges, declared_directed=False, declared_why="every edge joins two kinds of node")
    reading.notes += _losses(edges)
    return edges, links


def _matched(
    table: InputTable, names: tuple[str, str], kinds: list[str], roster: Roster, reading: Reading
) -> list[np.ndarray]:
    """The nodes at either end. That of an edge to drop is -1."""
    exact = reading.options.exact
    columns = [reading.ids(table, name) for name in names]
    found = [roster.find(column, kind, exact=True) for column, kind in zip(columns, kinds, strict=True)]
    if all(nodes.min(initial=0) >= 0 for nodes in found):
        return found
    ends, indices = chained(columns).reshape(2, -1).T.ravel(), np.column_stack(found).ravel()
    if ends.dtype == object and (blank := ends == "").any():
        raise table.error(first(blank) // 2, "the edge lacks one of its ends. Fill it in, or delete it.")
    for kind in dict.fromkeys(kinds):
        is_of_kind = np.tile([each == kind for each in kinds], len(table))
        inexact = is_of_kind & (indices < 0)
        indices[inexact] = roster.find(ends[inexact], kind, exact)
        if (respelt := inexact & (indices >= 0)).any():
            pair = f"{quoted(ends[first(respelt)])} as {quoted(roster.keys[indices[first(respelt)]])}"
            reading.notes.append(
                f"Merged spellings of ids in the edges (--data.exact true keeps them apart), such as {pair}"
            )
        if not (unknown := is_of_kind & (indices < 0)).any():
            continue
        codes, strangers = pd.factorize(ends[unknown] if exact else id_keys(ends[unknown]))
        listing = abridged(as_text(strangers), 5)
        if _adds_unknown(table, ends, np.where(is_of_kind, indices, -2), strangers, kind, roster, reading):
            indices[unknown] = len(roster) + codes
            roster.add(strangers, kind)
            reading.notes.append(
                f"Added {counted(len(strangers), f'{kind} node'.strip())} that only edges name: {listing}"
            )
        else:
            dropped = int((unknown[::2] | unknown[1::2]).sum())
            reading.notes.append(f"Dropped {counted(dropped, 'edge')} to unknown nodes: {listing}")
    return [indices[::2], indices[1::2]]


def _adds_unknown(
    table: InputTable,
    ends: np.ndarray,
    indices: np.ndarray,
    strangers: np.ndarray,
    kind: str,
    roster: Roster,
    reading: Reading,
) -> bool:
    """Whether the nodes that no table has are added, or their edges dropped. In `indices`, -2 is another kind."""
    nodes = next((part for part in roster.parts if kind in ("", part.kind)), None)
    way = reading.options.unknown_nodes
    if nodes is None and not reading.stored.get("kinds", {}).get(kind):
        return True
    if (is_timed := bool(nodes and nodes.time)) and way == "error":
        way = "add"
        if strangers.dtype == object and reading.training and (twins := _twins(as_text(roster.ids(kind)), strangers)):
            raise table.error(
                first(ends == twins[0]) // 2,
                f"{quoted(twins[0])} has no row, but {quoted(twins[1])} has, and ids are exact. Write them alike, or "
                "use --data.unknown_nodes add if they are two nodes.",
            )
    ids, unknown = roster.ids(kind), indices == -1
    keep, reached = ~(unknown[::2] | unknown[1::2]), np.count_nonzero(np.bincount(indices[indices >= 0]))
    # Neither remedy may part the table's nodes from the graph.
    is_safe = {"drop": keep.mean() >= 0.5, "add": reached > min(len(ids), len(strangers)) / 4}
    if is_timed and (is_safe.get(way) or not reading.training):
        return way == "add"
    ids, named, strangers = map(as_text, (ids, pd.unique(ends[indices > -2]), strangers))
    extremes = {"0", str(len(ids))}
    is_shifted = set(strangers) < extremes and extremes - set(strangers) <= set(ids) - set(id_keys(named))
    if is_safe.get(way) and not (is_shifted and reading.training):
        return way == "add"
    remedy = _other_spelling(nodes.table, ids, named, strangers) if nodes else f"Give the {kind} table as --data.nodes."
    offers = "".join(f", or use --data.unknown_nodes {other}" for other, safe in is_safe.items() if safe)
    if len(table.columns) > 2 and not keep.any():
        offers = f", or name the two ends with --data.source and --data.target{offers}"
    refusal = f", too many to {way}" if way in is_safe and not is_safe[way] else ""
    raise table.error(
        first(unknown) // 2,
        f"unknown {kind or 'node'} {quoted(ends[first(unknown)])}. Unknown nodes are in {(~keep).sum():,} of the "
        f"{counted(len(keep), 'edge')}{refusal}. {remedy or (SHIFTED if is_shifted else f'Correct the ids{offers}.')}",
    )


def _other_spelling(nodes: InputTable, ids: np.ndarray, ends: np.ndarray, strangers: np.ndarray) -> str | None:
    """The remedy, if the edges seem to mean the table's nodes but call them something else."""
    named = set(map(id_key, set(ends)))
    for column in nodes.columns:
        if len(named - set(map(id_key, nodes.text(column)))) < len(strangers) / 2:
            return f"The edges use the values of column '{column}': give --data.id '{column}'."
    if twins := _twins(ids, strangers[:1]):
        return f"There is a node {quoted(twins[1])}, but ids are exact. Write them alike."
    if len(items := re.findall(r"[^\s,;|\[\]']+", strangers[0])) > 1 and set(items) <= set(ids):
        return "It is a list of nodes. Write one pair per row."
    return None


def _twins(ids: np.ndarray, strangers: np.ndarray) -> tuple[str, str] | None:
    """A stranger and the id that it probably stands for."""
    by_gist = {gist(name): name for name in ids}
    return next(((stranger, by_gist[key]) for stranger in strangers if (key := gist(stranger)) in by_gist), None)


def _relations_of_kinds(edges: Edges, table: InputTable, roster: Roster) -> pd.Categorical:
    """The relation that a HeteroData names, or else one for each pair of kinds."""
    if table.kinds:
        return pd.Categorical([" ".join(table.kinds)]).repeat(len(edges))
    kinds = [*roster.kinds, "unknown"]
    names = pd.Categorical(["-".join(sorted([one, other])) for one in kinds for other in kinds])
    sources, targets = (roster.codes[nodes] % len(kinds) for nodes in (edges.sources, edges.targets))
    return names[sources * len(kinds) + targets].remove_unused_categories()


def end_to_end(lists: list[Edges]) -> Edges:
    """What only some of the tables have is filled in for the others."""
    if len(lists) == 1:
        return lists[0]

    def whole(columns: list[np.ndarray | None], filler: float) -> np.ndarray:
        pairs = zip(columns, lists, strict=True)
        return np.concatenate([np.full(len(part), filler) if column is None else column for column, part in pairs])

    def is_given(name: str) -> bool:
        return any(getattr(part, name) is not None for part in lists)

    blank = pd.Categorical([NO_RELATION])
    relations = [blank.repeat(len(part)) if part.relations is None else part.relations for part in lists]
    names = dict.fromkeys(name for part in lists for name in part.columns)
    directions = {part.declared_directed for part in lists} - {None}
    return Edges(
        0,
        np.concatenate([part.sources for part in lists]),
        np.concatenate([part.targets for part in lists]),
        whole([part.weights for part in lists], 1) if is_given("weights") else None,
        any(directions) if directions else None,
        union_categoricals([each for each in relations if len(each)] or relations[:1])
        if is_given("relations")
        else None,
        {name: whole([part.columns.get(name) for part in lists], 0 if "=" in name else np.nan) for name in names},
        whole([part.times for part in lists], np.nan) if is_given("times") else None,
    )


def _losses(edges: Edges) -> list[str]:
    """What was merged or dropped. Edges that differ in direction, relation or time are not the same edge."""
    loops = int(np.count_nonzero(edges.sources == edges.targets))
    ties = len(edges) - loops if edges.weights is None else int(np.count_nonzero(edges.is_tie))
    repeats = (
        0 if edges.times is not None else ties - edges.pairs.upper.nnz - edges.is_directed * edges.reciprocal_pairs
    )
    if repeats and edges.relations is not None:
        tied = edges[edges.is_tie]
        ends = np.array([tied.sources, tied.targets], np.int64)
        ends = ends if edges.is_directed else np.sort(ends, axis=0)
        pairs = pd.factorize(ends[0] * edges.num_nodes + ends[1])[0]
        repeats = ties - len(pd.unique(pairs * len(edges.relations.categories) + edges.relations.codes[edges.is_tie]))
    notes = []
    if repeats:
        what = counted(repeats, "duplicate edge" if edges.is_directed else "duplicate or reciprocal edge")
        how = "keeping the largest weight (--data.repeated_edges sum adds them)"
        notes.append(f"Merged {what}, {'adding their weights' if edges.sums_repeats else how}")
    if loops:
        notes.append(f"Dropped {counted(loops, 'self-loop')}")
    if weightless := len(edges) - loops - ties:
        notes.append(f"Dropped {counted(weightless, 'edge')} of weight zero")
    return notes
