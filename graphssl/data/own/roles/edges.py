"""From edge tables to edges between numbered nodes, with notes on what was merged or dropped."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from graphssl.data.edges import Edges, end_to_end
from graphssl.data.own.cells.spelling import gist, id_keys
from graphssl.data.own.reading import Parts, Reading
from graphssl.data.own.roles.edge_columns import described
from graphssl.data.own.roles.ends import end_columns
from graphssl.data.own.roles.ids import NodeRows
from graphssl.data.own.roles.kinds import end_kinds
from graphssl.data.own.roles.roster import Roster
from graphssl.data.own.table import InputTable, as_text, chained, first, quoted
from graphssl.utils.text import abridged, counted, name_key
from graphssl.utils.wording import pasteable

SHIFTED = "One table seems to count from 0, and the other from 1. Number them alike."


def read_edges(parts: Parts, roster: Roster, reading: Reading) -> tuple[Edges, list[list[str]]]:
    """The edges of all tables, and each table's two ends with their kinds. `roster` gains the nodes they add."""
    options, lists, links = reading.options, [], []
    if not parts.edges:
        return Edges.none(len(roster)), []
    named = [("weight", options.weight), ("relation", None if options.relation == "none" else options.relation)]
    for option, name in named + [("edge_features", name) for name in reading.edge_features]:
        if name and not any(table.find(name) for table in parts.edges):
            parts.edges[0].require(name, f"--data.{option}")
    for table in parts.edges:
        ends, (sources, targets), link = matched_ends(table, parts, roster, reading)
        links.append(link)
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


def matched_ends(
    table: InputTable, parts: Parts, roster: Roster, reading: Reading, actor: str | None = None
) -> tuple[tuple[str, str], list[np.ndarray], list[str]]:
    """The two columns, the nodes that they name, and what `Layout.ends` keeps. An `actor` stands at both ends."""
    ends = "source", "target"
    if table.form != "arrays":
        ends = (actor, actor) if actor else end_columns(table, roster.keys, roster.kinds, reading)
        ends = ends if any(table.given_ends) else _in_trained_order(ends, reading)
    kinds = end_kinds(table, ends, roster, len(parts.edges) == 1 and not actor, reading)
    if table.form != "arrays":
        columns = {f"'{end}'" + (f" ({kind})" if kind else ""): 0 for end, kind in zip(ends, kinds, strict=True)}
        reading.notes.append(f"{'Event ids: column' if actor else 'Edge ends: columns'} {' and '.join(columns)}")
    return ends, _matched(table, ends, kinds, roster, reading), [*map(name_key, ends), *kinds]


def _in_trained_order(ends: tuple[str, str], reading: Reading) -> tuple[str, str]:
    """A new table may list its columns in another order, which does not reverse its edges."""
    keys, trained = list(map(name_key, ends)), [link[:2] for link in reading.stored.ends]
    return (ends[1], ends[0]) if keys[::-1] in trained and keys not in trained else ends


def _matched(
    table: InputTable, names: tuple[str, str], kinds: list[str], roster: Roster, reading: Reading
) -> list[np.ndarray]:
    """The nodes at either end. That of an edge to drop is -1."""
    exact = reading.options.exact
    columns = [reading.ids(table.columns[name]) for name in names]
    found = [roster.find(column, kind, exact=True) for column, kind in zip(columns, kinds, strict=True)]
    if all(nodes.min(initial=0) >= 0 for nodes in found):
        return found
    ends, nodes = chained(columns).reshape(2, -1).T, np.column_stack(found)
    if ends.dtype == object and (blank := ends == "").any():
        raise table.error(first(blank), "the edge lacks one of its ends. Fill it in, or delete it.")
    for kind in dict.fromkeys(kinds):
        sides = np.array(kinds) == kind
        inexact = sides & (nodes < 0)
        nodes[inexact] = roster.find(ends[inexact], kind, exact)
        if (respelt := inexact & (nodes >= 0)).any():
            pair = f"{quoted(ends[respelt][0])} as {quoted(roster.keys[nodes[respelt][0]])}"
            reading.notes.append(
                f"Merged spellings of ids in the edges (--data.exact true keeps them apart), such as {pair}"
            )
        if not (unknown := sides & (nodes < 0)).any():
            continue
        codes, strangers = pd.factorize(ends[unknown] if exact else id_keys(ends[unknown]))
        listing = abridged(as_text(strangers), 5)
        if _adds_unknown(table, ends[:, sides], unknown[:, sides], kind, roster, reading):
            nodes[unknown] = len(roster) + codes
            roster.add(strangers, kind)
            added = counted(len(strangers), f"{kind} node".strip())
            reading.notes.append(f"Added {added} that only edges name: {listing}")
        else:
            reading.notes.append(f"Dropped {counted(unknown.any(axis=1).sum(), 'edge')} to unknown nodes: {listing}")
    return list(nodes.T.copy())


def _adds_unknown(
    table: InputTable, ends: np.ndarray, unknown: np.ndarray, kind: str, roster: Roster, reading: Reading
) -> bool:
    """Whether the nodes that no table has are added, or their edges dropped. `ends` are those of this kind."""
    nodes = next((part for part in roster.parts if kind in ("", part.kind)), None)
    if nodes is None and kind not in reading.stored.tables:
        return True
    ids = as_text(roster.ids(kind))
    reached, strangers = (pd.unique(id_keys(as_text(pd.unique(ends[flags])))) for flags in (~unknown, unknown))
    way, is_timed, keep = reading.options.unknown_nodes, bool(nodes and nodes.time), ~unknown.any(axis=1)
    if is_timed and way == "error":
        way = "add"
        if ends.dtype == object and reading.training and (twins := _twins(ids, strangers)):
            raise table.error(
                first(ends == twins[0]),
                f"{quoted(twins[0])} has no row, but {quoted(twins[1])} has, and ids are exact. Write them alike, or "
                "use --data.unknown_nodes add if they are two nodes.",
            )
    # Neither remedy may part the table's nodes from the graph.
    is_safe = {"drop": keep.mean() >= 0.5, "add": len(reached) > min(len(ids), len(strangers)) / 4}
    extremes = {"0", str(len(ids))}
    is_shifted = not is_timed and set(strangers) < extremes and extremes - set(strangers) <= set(ids) - set(reached)
    if (is_safe.get(way) and not (is_shifted and reading.training)) or (is_timed and not reading.training):
        return way == "add"
    remedy = _other_spelling(nodes, ids, reached, strangers) if nodes else f"Give the {kind} table as --data.nodes."
    offers = "".join(f", or use --data.unknown_nodes {other}" for other, safe in is_safe.items() if safe)
    if len(table.columns) > 2 and not keep.any():
        offers = f", or name the two ends with --data.source and --data.target{offers}"
    refusal = f", too many to {way}" if way in is_safe and not is_safe[way] else ""
    raise table.error(
        first(unknown),
        f"unknown {kind or 'node'} {quoted(ends[unknown][0])}. Unknown nodes are in {(~keep).sum():,} of the "
        f"{counted(len(table), 'edge')}{refusal}. {remedy or (SHIFTED if is_shifted else f'Correct the ids{offers}.')}",
    )


def _other_spelling(nodes: NodeRows, ids: np.ndarray, reached: np.ndarray, strangers: np.ndarray) -> str | None:
    """The remedy, if the edges seem to mean the table's nodes but call them something else."""
    for column in nodes.table.columns:
        if (
            column != nodes.id
            and len({*reached, *strangers} - {*id_keys(nodes.table.text(column))}) < len(strangers) / 2
        ):
            return f"The edges use the values of column '{column}': give --data.id {pasteable(column)}."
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


def _losses(edges: Edges) -> list[str]:
    """What was merged or dropped. Edges that differ in direction, relation or time are not the same edge."""
    loops = int(np.count_nonzero(edges.sources == edges.targets))
    ties = len(edges) - loops if edges.weights is None else int(np.count_nonzero(edges.is_tie))
    repeats = (
        0 if edges.times is not None else ties - edges.pairs.upper.nnz - edges.is_directed * edges.reciprocal_pairs
    )
    if repeats and edges.relations is not None:
        ends = np.column_stack([edges.sources, edges.targets])
        rows = pd.DataFrame(ends if edges.is_directed else np.sort(ends)).assign(relation=edges.relations.codes)
        repeats = int(rows[edges.is_tie].duplicated().sum())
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
