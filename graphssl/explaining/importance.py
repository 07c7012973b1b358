"""Permutation importance (Breiman 2001): the held-out score that is lost when one input is shuffled."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphssl.data.graph import Graph, Split
from graphssl.data.time.past import EARLIER_LABELS
from graphssl.explaining.bundles import measure_in_bundles
from graphssl.explaining.columns import UserColumns, title_of
from graphssl.metrics import SCALES
from graphssl.prediction.predictor import Predictor

# A few held-out nodes get several shuffles, so that about this many answers are scored.
ANSWERS_WANTED, MOST_SHUFFLES = 3000, 5
STANDARD_ERRORS = 1.96
TOTAL = "whole graph"
COLUMNS = ["input", "input_kind", "loss", "low", "high"]


class Shuffled(NamedTuple):
    """A changed graph and, if its nodes have moved, where each now is."""

    graph: Graph
    places: np.ndarray | None = None


Shuffle = Callable[[np.random.Generator], Shuffled]


def importance(predictor: Predictor, nodes: np.ndarray, seed: int) -> tuple[float, pd.DataFrame]:
    """The score of held-out `nodes`, and each input's loss with its 95% interval over samples of nodes."""
    graph, whole = predictor.graph, predictor.answers(nodes) if len(nodes) else None
    labels = graph.target.tamed(graph.source.labels[nodes], whole and whole.estimates)
    if whole is None or math.isnan(whole_score := whole.score(graph.metric, labels)):
        return math.nan, pd.DataFrame(columns=COLUMNS)
    whole_influence = whole.influence(graph.metric, labels)

    def loss_from(shuffle: Shuffle) -> tuple[float, float, float]:
        losses, influences = [], []
        for repeat in range(min(MOST_SHUFFLES, math.ceil(ANSWERS_WANTED / len(nodes)))):
            # The last key keeps these draws unrelated to a random split's, which has the same seed.
            changed, places = shuffle(np.random.default_rng([seed, repeat, 4]))
            answers = predictor.answers(nodes if places is None else places[nodes], changed)
            losses.append(SCALES[graph.metric].merit(whole_score - answers.score(graph.metric, labels)))
            influences.append(whole_influence - answers.influence(graph.metric, labels))
        loss, margin = float(np.mean(losses)), STANDARD_ERRORS * float(np.linalg.norm(np.mean(influences, axis=0)))
        return loss, loss - margin, loss + margin

    columns = UserColumns(graph)
    of_columns = measure_in_bundles(
        columns.read_by(predictor.model.family),
        lambda names: loss_from(partial(_columns, columns, names)),
        lambda loss: loss[0],
    )
    rows = [(title_of(names), "column", *loss) for names, loss in of_columns]
    rows += [(name, kind, *loss_from(shuffle)) for name, kind, shuffle in _other_inputs(predictor, columns)]
    # A total overlaps with the relations, and would hide the one that matters. So the totals follow the ranking.
    return whole_score, pd.DataFrame(sorted(rows, key=lambda row: (row[1] == TOTAL, -row[2])), columns=COLUMNS)


def _other_inputs(predictor: Predictor, columns: UserColumns) -> Iterator[tuple[str, str, Shuffle]]:
    graph, model = predictor.graph, predictor.model
    edges, encoder = graph.source.edges, graph.encoder.edges
    if EARLIER_LABELS in columns.places:
        yield EARLIER_LABELS, "labels", partial(_columns, columns, [EARLIER_LABELS])
    if model.family != "features" and graph.history_width:
        yield "all edges", TOTAL, lambda random: Shuffled(graph.with_history_from(graph.random_peers(random)))
    if model.family == "features" or not len(edges):
        return
    if model.reads_labels:
        yield "neighbours' labels", TOTAL, partial(_labels, graph)
    if encoder.relations:
        given = np.asarray(pd.Series(edges.relations).astype(str))
        yield from ((name, "relation", partial(_edges, graph, given == name)) for name in encoder.relations)
        if encoder.pooled:
            yield "other relations", "relation", partial(_edges, graph, ~np.isin(given, encoder.relations))
    yield "all edges", TOTAL if encoder.relations else "edges", partial(_positions, columns)
    for name in encoder.columns:
        yield name, "edge column", partial(_edge_column, graph, name)
    if edges.weights is not None and (edges.weights != edges.weights[0]).any():
        yield "weights", "edge column", partial(_edge_column, graph, None)


def _columns(columns: UserColumns, names: list[str], random: np.random.Generator) -> Shuffled:
    return Shuffled(columns.taken_from(columns.graph.random_peers(random), names))


def _labels(graph: Graph, random: np.random.Generator) -> Shuffled:
    if graph.known_labels is not None:
        return Shuffled(replace(graph, known_labels=graph.known_labels[graph.random_peers(random)]))
    labels, known = graph.source.labels.copy(), graph.split.train
    labels[known] = labels[random.permutation(known)]
    return Shuffled(replace(graph, source=replace(graph.source, labels=labels)))


def _edges(graph: Graph, is_chosen: np.ndarray, random: np.random.Generator) -> Shuffled:
    """Each node takes another's edges among the chosen ones."""
    edges, peers = graph.source.edges, graph.random_peers(random)
    ends = {end: np.where(is_chosen, peers[getattr(edges, end)], getattr(edges, end)) for end in ("sources", "targets")}
    return Shuffled(replace(graph, source=replace(graph.source, edges=replace(edges, **ends))))


def _positions(columns: UserColumns, random: np.random.Generator) -> Shuffled:
    """The nodes move and the edges stay, so that a node also loses any embedding that was learnt from its edges."""
    donors = columns.graph.random_peers(random)
    graph, places = columns.taken_from(donors, list(columns.places)), np.argsort(donors)
    moved = replace(
        graph,
        source=replace(graph.source, labels=graph.source.labels[donors]),
        split=Split(*(np.sort(places[nodes]) for nodes in graph.split)),
        known_labels=None if graph.known_labels is None else graph.known_labels[donors],
    )
    return Shuffled(moved, places)


def _edge_column(graph: Graph, name: str | None, random: np.random.Generator) -> Shuffled:
    """With no name, the weights."""
    edges = graph.source.edges
    order = random.permutation(len(edges))
    if name is not None:
        edges = replace(edges, columns=edges.columns | {name: edges.columns[name][order]})
    else:
        edges = replace(edges, weights=edges[order].weights)
    return Shuffled(replace(graph, source=replace(graph.source, edges=edges)))
