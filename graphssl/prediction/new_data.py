"""The data that a finished run is asked about: how it is read, and what it has in common with the run's own."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphssl.data.encoding.encoder import Encoder
from graphssl.data.file_options import FileOptions
from graphssl.data.graph import NOBODY, Graph, Source, Split, graph_fingerprint
from graphssl.data.loading import encoded
from graphssl.data.node_table import take_rows
from graphssl.data.own import read_new
from graphssl.data.own.cells.spelling import positions, value_key
from graphssl.data.own.table import as_text
from graphssl.prediction.kept_graph import KeptGraph
from graphssl.prediction.overlap import adds_to_run
from graphssl.runs.finished import FinishedRun
from graphssl.runs.nodes import SPLIT_CODES, Nodes
from graphssl.targets import make_target
from graphssl.utils.digests import digest
from graphssl.utils.text import counted


@dataclass(frozen=True)
class NewData:
    """New data under a run's encoder.

    Attributes:
        graph: Its labels are those that the new tables give, of the classes that the run learnt.
        asked: The nodes to answer for.
        places: Where each of the run's nodes is among the graph's, or -1.
        old_labels: The run's labels, in the form of the graph's.
        could_be_added: The data was read as a whole graph, though it has nodes of the graph that the run kept.
    """

    graph: Graph
    asked: np.ndarray
    places: np.ndarray
    old_labels: np.ndarray
    stored: FinishedRun
    could_be_added: bool = False

    @classmethod
    def read(
        cls,
        options: FileOptions,
        stored: FinishedRun,
        run_encoder: Encoder,
        kept_graph: Path | None,
        add_to_graph: bool | None = None,
    ) -> "NewData":
        """`add_to_graph` says whether the data is added to `kept_graph`. By default, what they share decides."""
        old, (encoder, names, old_labels) = stored.nodes, learnt_part(stored, run_encoder, options)
        may_add = options.edges is not None if add_to_graph is None else add_to_graph
        kept = KeptGraph.read(kept_graph) if kept_graph and may_add else None
        source, lent = read_new(options, encoder, names, by_kind(old.names, old.kinds) if kept else {})
        source = with_trained_relations(source, encoder, options.exact)
        graph, places = encoded(source, Split(NOBODY, NOBODY, NOBODY), encoder), places_in(source, old)
        is_added = kept is not None and (add_to_graph or adds_to_run(graph, kept, places, lent))
        if kept and is_added:
            graph = kept.added_to(replace(graph, source=replace(source, has_edge_table=True)), places, lent)
            graph.source.notes.append(_note_on_addition(graph, kept, places))
        elif lent.start < lent.stop:
            return cls.read(options, stored, run_encoder, kept_graph, add_to_graph=False)
        asked = np.delete(np.arange(source.num_rows), lent)
        could_be_added = bool(kept_graph and not is_added and (places >= 0).any())
        return cls(graph, asked, places, old_labels, stored, could_be_added)

    @property
    def old(self) -> Nodes:
        return self.stored.nodes

    @cached_property
    def arrived(self) -> np.ndarray:
        """The nodes with a label that the run did not have: a first one, or a corrected one."""
        source, is_here = self.graph.source, self.places >= 0
        had = source.target.blank(len(source.labels))
        had[self.places[is_here]] = self.old_labels[is_here]
        # A number that has been through a file may differ in its last digits.
        is_same = np.isclose(source.labels, had, rtol=1e-6, atol=0).reshape(len(had), -1).all(axis=1)
        return np.flatnonzero(source.is_labelled & ~is_same)

    @property
    def is_grown(self) -> bool:
        """Whether this is the run's graph with more in it. Another graph can reuse the ids, but not the edges."""
        source = self.graph.source
        if not source.has_edge_table:
            return False
        if not len(self._sampled_edges):
            return bool((self.places >= 0).any())
        is_possible = (self._sampled_edges >= 0).all(axis=1)
        return bool(is_possible.any() and self._sampled_edges_remain[is_possible].mean() >= 0.5)

    @property
    def _sampled_edges(self) -> np.ndarray:
        """[edges, 2]: the ends of some of the run's edges among this graph's nodes, or -1."""
        return self.places[np.empty((0, 2), int) if self.old.some_edges is None else self.old.some_edges]

    @property
    def _sampled_edges_remain(self) -> np.ndarray:
        ends, adjacency = self._sampled_edges, self.graph.source.adjacency
        remains: np.ndarray = ends.min(axis=1) >= 0
        if remains.any():
            remains[remains] = adjacency[ends[remains, 0], ends[remains, 1]] > 0
        return remains

    def check_reading(self) -> list[str]:
        """Returns a note if the data was taken for a whole graph that lacks edges of the run's."""
        source = self.graph.source
        if not source.has_edge_table:
            return []
        remedy = ". To add it to the run's graph, use --add_to_graph true" if self.could_be_added else ""
        if not self.is_grown:
            return [f"Read as another graph, as it shares few or no edges with the run's{remedy}"]
        if self.could_be_added and not self._sampled_edges_remain.all():
            return [f"Read as the whole graph, from which some of the run's edges have gone{remedy}"]
        return []

    def with_labels(self, arrived: np.ndarray) -> Graph:
        """The graph with the run's input labels that still stand, and those of the `arrived` nodes."""
        source, old = self.graph.source, self.old
        is_input = np.isin(old.split, [SPLIT_CODES[part] for part in self.stored.manifest.learnt_from])
        is_input &= source.target.is_labelled(self.old_labels) & ~np.isin(self.places, self.arrived)
        labels, is_input = source.labels.copy(), is_input & (self.places >= 0)
        labels[self.places[is_input]] = self.old_labels[is_input]
        train = np.sort(np.r_[self.places[is_input], arrived])
        return replace(self.graph, source=replace(source, labels=labels), split=Split(train, NOBODY, NOBODY))

    def is_training_graph(self) -> bool:
        """Whether these are the nodes, edges and features that the run was trained on, in any order."""
        source, order = self.graph.source, self.places
        record, manifest = self.stored.record, self.stored.manifest
        if len(order) != len(source.labels) or (order < 0).any() or len(self.asked) < len(order):
            return False
        edges = source.edges.renumbered(np.argsort(order), len(order))
        columns = self.graph.encoder.transform(take_rows(source.attributes, order), len(order))
        if manifest.edges is None:
            features = columns.for_networks()[0] if columns.width else None
            return digest(edges.symmetric, features) == manifest.inputs
        split = Split(*self.old.parts)
        now = edges.symmetric_digest, graph_fingerprint(record.source_fingerprint, columns, split)
        return now == (manifest.edges, manifest.fingerprint or record.fingerprint)


def learnt_part(stored: FinishedRun, encoder: Encoder, options: FileOptions) -> tuple[Encoder, list[Any], np.ndarray]:
    """The encoder, the class names and the run's labels, of just the classes that the run learnt."""
    whole = make_target(stored.manifest.class_names, **encoder.target)
    is_learnt = np.array(stored.manifest.learnt_classes)
    target = whole.narrowed(is_learnt)
    encoder = replace(encoder.with_text_model_at(options.text_model), target=target.stored)
    return encoder, target.names, whole.among(stored.nodes.labels, is_learnt)


def places_in(source: Source, old: Nodes) -> np.ndarray:
    """Where each of a run's nodes is among the rows of `source`, by its id, its kind and its date, or -1."""
    found = find_nodes(source.node_names, source.kinds, old.names, old.kinds)
    if not source.timeline or old.times is None:
        return found
    entities = source.timeline.entities
    dates, codes = np.unique(np.r_[source.timeline.times, old.times], return_inverse=True)
    keys = np.r_[entities[: source.num_rows], np.where(found < 0, -1, entities[found])] * len(dates) + codes
    return positions(keys[: source.num_rows], keys[source.num_rows :])


def with_trained_relations(source: Source, encoder: Encoder, exact: bool | None) -> Source:
    """The relations as the run spelt them, with a note on the edges that are in none of its views."""
    names, given, key = encoder.edges.relations, source.edges.relations, str if exact else value_key
    if not (names and len(source.edges)):
        return source
    if given is not None:
        known = {key(name): name for name in names}
        given = pd.Categorical([known.get(key(name), name) for name in given.categories])[given.codes]
    if given is None or not (encoder.edges.pooled or given.isin(names).all()):
        source.notes.append(f"Some edges have none of the run's relations, which are {', '.join(names)}")
    return replace(source, edges=replace(source.edges, relations=given))


def _note_on_addition(graph: Graph, kept: KeptGraph, places: np.ndarray) -> str:
    edges = graph.source.edges
    new_nodes, new_edges = edges.num_nodes - len(places), len(edges) - len(kept.edges_like(edges, places))
    return (
        f"Added to the graph of the run: {counted(new_nodes, 'node')} and {counted(max(new_edges, 0), 'edge')}. "
        "If the data is a whole graph of its own, use --add_to_graph false"
    )


def find_nodes(names: np.ndarray, kinds: Any, wanted: np.ndarray, wanted_kinds: Any) -> np.ndarray:
    """Where each wanted node is, or -1. Kinds count if both sides have them."""
    if kinds is None or wanted_kinds is None or not any(wanted_kinds):
        return positions(names, wanted)
    ours, theirs = (as_text(np.asarray(each).astype(object)) + "\0" for each in (kinds, wanted_kinds))
    return positions(ours + as_text(names), theirs + as_text(wanted))


def by_kind(names: np.ndarray, kinds: np.ndarray | None) -> dict[str, np.ndarray]:
    if kinds is None:
        return {"": names}
    return {str(kind): names[kinds == kind] for kind in np.unique(kinds)}
