"""Why one node got its answer: how far that falls when one of its columns is replaced, or one of its ties is cut."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphssl.data.graph import Graph
from graphssl.data.node_table import NodeTable
from graphssl.data.time.past import EARLIER_LABELS
from graphssl.explaining.bundles import measure_in_bundles
from graphssl.explaining.columns import UserColumns, title_of
from graphssl.prediction.predictor import Predictor
from graphssl.targets import Answers

DONORS = 4
COLUMNS = ["input", "input_kind", "value", "effect", "output"]


def reasons(predictor: Predictor, node: int, seed: int) -> tuple[Answers, pd.DataFrame]:
    """The node's answer, and how much each column and each neighbour adds to each estimate behind it."""
    graph, asked, columns = predictor.graph, np.array([node]), UserColumns(predictor.graph)
    source, whole = graph.source, predictor.answers(asked)
    target = graph.target
    outputs = target.outputs_behind(whole.estimates[0], whole.predicted[0])
    peers, own_columns = np.arange(source.num_rows), columns.read_by(predictor.model.family)
    history = graph.encoder.history.of_edges if graph.encoder.history else []
    if (kinds := source.kinds) is not None:
        peers = peers[kinds.codes[peers] == kinds.codes[node]]
        own_columns = [name for name in own_columns if name.startswith(f"{kinds[node]}.") or name in history]

    def fall_in(changed: Graph) -> np.ndarray:
        return (whole.estimates - predictor.answers(asked, changed).estimates)[0, outputs]

    def with_other_values(names: list[str]) -> np.ndarray:
        everyone, donors = np.arange(len(source.labels)), columns.spread_over(peers, names, DONORS, random)
        falls = [fall_in(columns.taken_from(np.where(everyone == node, at, everyone), names)) for at in donors]
        return np.mean(falls, axis=0)

    random = np.random.default_rng(seed)
    of_columns = measure_in_bundles(own_columns, with_other_values, _largest)
    if EARLIER_LABELS in columns.places:
        of_columns.append(([EARLIER_LABELS], with_other_values([EARLIER_LABELS])))
    rows = [(title_of(names), "column", _cell(graph, node, names), effects) for names, effects in of_columns]

    listener, labels = source.edges.stand_in(node), _input_labels(graph)
    reads_edges = predictor.model.family != "features" and graph.has_edges
    neighbours = source.adjacency[[listener]].indices if reads_edges else asked[:0]
    is_labelled = target.is_labelled(labels)
    alike_together = _by_label(neighbours, labels).tolist()
    of_ties = measure_in_bundles(alike_together, lambda cut: fall_in(_without_ties(graph, listener, cut)), _largest)
    rows += [
        (_name(graph, cut[0]), "neighbour", str(target.written(labels[cut])[0]) if is_labelled[cut[0]] else "", effects)
        for cut, effects in of_ties
        if len(cut) == 1
    ]
    # Where neighbours agree, no single one is missed. Having no edges can be a reason too.
    if reads_edges and (donors := _edge_donors(graph, listener, labels)).size:
        falls = [fall_in(_with_edges_of(graph, listener, donor)) for donor in donors]
        rows.append(("all edges", "edges", "", np.mean(falls, axis=0)))
    table = [
        (*row, effects[place], target.names[output])
        for place, output in enumerate(outputs)
        for *row, effects in sorted(rows, key=lambda row: -abs(row[-1][place]))
    ]
    return whole, pd.DataFrame(table, columns=COLUMNS)


def _name(graph: Graph, node: int) -> str:
    """With its kind, since each kind has ids of its own."""
    name, kinds = graph.source.node_names[node], graph.source.kinds
    return str(name) if kinds is None or pd.isna(kinds[node]) else f"{kinds[node]} {name}"


def _edge_donors(graph: Graph, node: int, labels: np.ndarray) -> np.ndarray:
    """A few of the node's peers, which span the range of their labels if they have any."""
    is_peer = graph.source.peer_groups == graph.source.peer_groups[node]
    is_peer[node] = False
    is_labelled_peer = is_peer & graph.target.is_labelled(labels)
    peers = _by_label(np.flatnonzero(is_labelled_peer if is_labelled_peer.any() else is_peer), labels)
    return peers[((np.arange(DONORS) + 0.5) / DONORS * len(peers)).astype(int)] if len(peers) else peers


def _largest(effects: np.ndarray) -> float:
    return float(abs(effects).max())


def _input_labels(graph: Graph) -> np.ndarray:
    return graph.without_held_out_labels().source.labels if graph.known_labels is None else graph.known_labels


def _without_ties(graph: Graph, node: int, neighbours: list[int]) -> Graph:
    edges = graph.source.edges
    other_end = np.where(edges.sources == node, edges.targets, np.where(edges.targets == node, edges.sources, -1))
    return replace(graph, source=replace(graph.source, edges=edges[~np.isin(other_end, neighbours)]))


def _with_edges_of(graph: Graph, node: int, donor: int) -> Graph:
    """The two exchange their edges. With all of its own just cut, a node would be like none that the model has met."""
    places = np.arange(graph.size.nodes)
    places[[node, donor]] = donor, node
    if graph.past:
        return graph.with_history_from(places)
    return replace(graph, source=replace(graph.source, edges=graph.source.edges.renumbered(places, len(places))))


def _by_label(nodes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return nodes[np.argsort(np.unique(labels[nodes], axis=0, return_inverse=True)[1], kind="stable")]


def _cell(graph: Graph, node: int, names: list[str]) -> str:
    """The node's value as it was read, where one cell holds it."""
    table, numbers = graph.source.attributes, graph.columns.numbers
    if graph.past and len(names) == 1 and names[0] in graph.past.encoder.of_edges:
        return graph.past.in_words(names[0], float(numbers.values[node, numbers.origins.index(names[0])]))
    if not (isinstance(table, NodeTable) and len(names) == 1 and names[0] in table.frame):
        return ""
    value = table.frame[names[0]].iloc[node]
    if pd.isna(value):
        return ""
    if names[0] in table.dates:
        return str(pd.Timestamp(value, unit="s")).removesuffix(" 00:00:00").removeprefix("1970-01-01 ")
    return f"{value:.10g}" if isinstance(value, float) else str(value)
