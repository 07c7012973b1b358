"""From the `--data.*` settings to a split, encoded graph."""

import os
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from graphssl.data.datasets import DATA_SETS, planetoid, read_data_set
from graphssl.data.datasets.love_island import DEFAULT_SERIES
from graphssl.data.encoding.encoder import Encoder, describe_encoder, encode, fit_encoder, fit_text_model
from graphssl.data.graph import Graph, Source, Split
from graphssl.data.leaks import label_copies
from graphssl.data.node_table import NodeTable
from graphssl.data.noise import with_noise
from graphssl.data.options import GRAPH_SUFFIXES, TABLE_SUFFIXES, FileOptions, format_suffix, listed
from graphssl.data.own import read_own
from graphssl.data.own.table import counted, name_key
from graphssl.data.splits import random_split, with_fewer_labels
from graphssl.data.time.forecast import Known, earlier_labels, split_by_date
from graphssl.data.views import fit_edge_encoder
from graphssl.metrics import Metric
from graphssl.targets import make_target
from graphssl.utils.errors import GraphSSLError, unknown

LABEL_COPY = "a copy of the label (--data.keep keeps it)"


@dataclass(frozen=True)
class DataOptions(FileOptions):
    """Which graph, how it is split and scored, and how it is batched.

    Args:
        name: A built-in data set, or what to call your own data in tables.
        root: The folder of the built-in data sets. By default $GRAPHSSL_DATA, or else the user's cache folder.
        series: The series of love_island: 5, 8, 9 or 10.
        split: The split that came with the data ("public", or "given" for your own), one by date, or a stratified
            random one. By default the one that came with the data, unless there is none or split_seed is given.
            A timed graph is otherwise split by date.
        split_seed: The seed of a random split, 0 by default.
        split_index: Which of the data's fixed splits to use, from 0. By default seed N takes split N, cycling.
        labels_per_class: Train on this many nodes of each class. They are drawn from the training nodes of your
            own split, or else of a random one.
        edge_noise: The share of the edges to rewire at random, for a study.
        label_noise: The share of the training labels to change to another. The other labels stay true.
        noise_seed: Seeds both kinds of noise. By default the seed of a random split, or else that of the run.
        metric: The score that chooses weights and judges models. By default that of the data set. For your own,
            it is accuracy unless one class has 75% of the training nodes, and then roc_auc with two classes
            and macro_f1 with more. It is average_precision for lists of labels, and r2 for numbers.
        batch_size: Training nodes per step, over all devices. By default all of them.
        fanout: The most neighbours of a node that gcn reads per layer in training. By default all of them,
            or 10 when batch_size is set.
    """

    name: str | None = None
    root: str | None = None
    series: int = DEFAULT_SERIES
    split: Literal["public", "given", "dated", "random"] | None = None
    split_seed: int | None = None
    split_index: int | None = None
    labels_per_class: int | None = None
    edge_noise: float = 0.0
    label_noise: float = 0.0
    noise_seed: int | None = None
    metric: Metric | None = None
    batch_size: int | None = None
    fanout: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_name()
        if self.series != DEFAULT_SERIES and self.name != "love_island":
            raise GraphSSLError("--data.series needs --data love_island.")
        lowest = {
            "split_seed": 0,
            "split_index": 0,
            "labels_per_class": 1,
            "batch_size": 1,
            "fanout": 1,
            "noise_seed": 0,
        }
        for key, least in lowest.items():
            if (value := getattr(self, key)) is not None and value < least:
                raise GraphSSLError(f"--data.{key} must be at least {least}, not {value}.")
        for key in ("edge_noise", "label_noise"):
            if not 0 <= getattr(self, key) <= 1:
                raise GraphSSLError(f"--data.{key} is a share from 0 to 1, such as 0.1, not {getattr(self, key)}.")

    @property
    def is_built_in(self) -> bool:
        return self.name in DATA_SETS

    @property
    def noise(self) -> str:
        """In words. Empty without any."""
        shares = {"edges rewired": self.edge_noise, "training labels changed": self.label_noise}
        return " and ".join(f"{100 * share:g}% of the {what}" for what, share in shares.items() if share)

    def with_split_resolved(self, source: Source, seed: int = 0, random_seed: int = 0) -> "DataOptions":
        """These options, with every choice of split spelt out.

        Args:
            seed: Picks one of several fixed splits, unless `split_index` does.
            random_seed: Seeds whatever is drawn at random, unless `split_seed` does.
        """
        resolved = self._with_split(source, seed, random_seed)
        noise_seed = next(each for each in (self.noise_seed, resolved.split_seed, seed) if each is not None)
        return replace(resolved, noise_seed=noise_seed if self.noise else None)

    def _with_split(self, source: Source, seed: int, random_seed: int) -> "DataOptions":
        # Without a word on it, a user's own split is kept and only thinned. A public one is replaced.
        is_thinned = self.labels_per_class is not None and not self.is_built_in
        if source.timeline and not source.splits and self.split in (None, "dated") and split_by_date(source):
            return replace(self, split="dated", split_seed=(self.split_seed or random_seed) if is_thinned else None)
        if self.split == "dated":
            raise GraphSSLError("--data.split dated needs --data.time, labels at two dates, and no split column.")
        is_redrawn = (self.split_seed, self.labels_per_class) != (None, None) and not is_thinned
        wants_fixed = self.split in ("public", "given") or self.split_index is not None
        split_seed = random_seed if self.split_seed is None else self.split_seed
        if wants_fixed and not source.splits:
            raise GraphSSLError(f"{source.name} comes with no split. Use --data.split random.")
        if self.split == "random" or is_redrawn or not source.splits:
            if wants_fixed:
                raise GraphSSLError(
                    "A fixed split was asked for together with a random one. Use either --data.split_index, "
                    "or --data.split random with --data.split_seed and --data.labels_per_class."
                )
            return replace(self, split="random", split_seed=split_seed)
        count = len(source.splits)
        index = seed % count if self.split_index is None else self.split_index
        if index >= count:
            raise GraphSSLError(f"--data.split_index must be below {count}, the number of splits of {source.name}.")
        return replace(
            self,
            split="public" if self.is_built_in else "given",
            split_seed=split_seed if is_thinned else None,
            split_index=index if count > 1 else None,
        )

    def _check_name(self) -> None:
        has_files = any(given is not None for given in (self.nodes, self.edges, self.graph))
        if self.is_built_in:
            for option in fields(FileOptions):
                value = getattr(self, option.name)
                if not isinstance(value, type(option.default)) or value != option.default:
                    raise GraphSSLError(
                        f"--data.{option.name} is for your own files, but {self.name} is a built-in data set. "
                        "Drop one of them, or give your data another name."
                    )
        elif self.name is None and not has_files:
            raise GraphSSLError(
                f"Name the data with --data ({', '.join(DATA_SETS)}), or give --data.nodes with --data.edges, "
                "or --data.graph."
            )
        elif self.name is not None and not has_files:
            if format_suffix(self.name) in TABLE_SUFFIXES:
                raise GraphSSLError(f"Give tables as --data.nodes '{self.name}', with --data.edges.")
            raise unknown("data set", self.name, DATA_SETS)


def as_options(data: Any) -> dict[str, Any]:
    """Spell out the short ways to name data: a name, a pair of tables, or a graph."""
    if data is None or isinstance(data, dict):
        return data or {}
    if isinstance(data, tuple):
        if len(data) != 2 or any(isinstance(part, str) and part in DATA_SETS for part in data):
            raise GraphSSLError("A tuple holds the two tables (nodes, edges). Give several data sets as a list.")
        return {"nodes": data[0], "edges": data[1]}
    if isinstance(data, pd.DataFrame):
        return {"nodes": data}
    is_name = isinstance(data, str | os.PathLike) and format_suffix(data) not in GRAPH_SUFFIXES
    return {"name": str(data)} if is_name else {"graph": data}


def read_source(options: DataOptions) -> Source:
    if options.is_built_in:
        return read_data_set(str(options.name), options.root, options.series)
    if isinstance(options.graph, Source):
        return replace(options.graph, name=options.name) if options.name else options.graph
    source = read_own(options)
    # A file that shares a built-in data set's name must not be compared with its published figures.
    return replace(source, name=options.name or (f"own_{source.name}" if source.name in DATA_SETS else source.name))


def prepare(source: Source, options: DataOptions, encoder: Encoder | None = None) -> Graph:
    """Split a source and encode its features, with a new encoder unless one is given.

    The encoder is fitted without the test rows. Inductive models need that, and the others do the same so
    that every model is compared on the same features.
    """
    resolved = options.with_split_resolved(source)
    split = _split(source, resolved)
    if not source.target.varies(source.labels[split.train]):
        lack = "fewer than two classes" if source.target.has_classes else "no two different labels"
        raise GraphSSLError(f"The training nodes of {source.name} hold {lack}. Label more nodes.")
    if encoder is None:
        attributes, rows = source.attributes, _rows_to_fit(source, split)
        copies = _label_copies(attributes, source, rows, options) if isinstance(attributes, NodeTable) else []
        if isinstance(attributes, NodeTable):
            attributes = replace(attributes, frame=attributes.frame.drop(columns=copies))
        encoder = fit_encoder(attributes, rows) | _fit_edges(source, split)
        encoder["left_out"] = dict.fromkeys(copies, LABEL_COPY) | encoder.get("left_out", {})
        if options.text_model:
            encoder |= fit_text_model(attributes, rows, encoder, options.text_model)
        if stored := source.target.fitted(source.labels[split.train]).stored:
            encoder |= {"target": stored}
    notes = [*describe_encoder(encoder), *_split_notes(source, resolved)]
    notes += [f"Noise: {options.noise}"] if options.noise else []
    noisy = with_noise(source, split, options.edge_noise, options.label_noise, resolved.noise_seed or 0)
    graph = encoded(noisy, split, encoder, _known(noisy, np.r_[split.train, split.val]))
    return replace(graph, notes=notes, metric=choose_metric(source, options))


def _rows_to_fit(source: Source, split: Split) -> np.ndarray:
    """All but the test rows. In a timed graph, nothing is learnt from a date after the training rows' either."""
    rows, timeline = np.delete(np.arange(source.num_rows), split.test), source.timeline
    if timeline is None:
        return rows
    rows = rows[timeline.times[rows] <= timeline.times[split.train].max()]
    if source.kinds is None:
        return rows
    # A kind with no dates has no rows either, only a copy in each snapshot.
    is_undated = ~np.isin(source.kinds.codes, source.kinds.codes[: source.num_rows])
    return np.r_[rows, np.flatnonzero(is_undated & (timeline.snapshots == timeline.snapshots[split.train].max()))]


def with_every_label(graph: Graph) -> Graph:
    """The graph with all the nodes of its split as training nodes, but for those of a class that no model learnt."""
    nodes = np.sort(np.concatenate(graph.split))
    return with_training_nodes(graph, nodes[graph.with_classes(graph.seen_classes).source.is_labelled[nodes]])


def with_training_nodes(graph: Graph, nodes: np.ndarray) -> Graph:
    """The graph with the labelled ones of these nodes to train on, and none held out. No other label is an input."""
    nodes = nodes[graph.source.is_labelled[nodes]]
    split, known = Split(nodes, nodes[:0], nodes[:0]), _known(graph.source, nodes)
    return replace(
        encoded(graph.source, split, graph.encoder, known) if known else graph, split=split, metric=graph.metric
    )


def _label_copies(table: NodeTable, source: Source, rows: np.ndarray, options: DataOptions) -> list[str]:
    """The exact ones. A column that is now and then wrong may be an honest measurement, so the user must say."""
    given = filter(None, (options.keep, options.categorical))
    wanted = {name_key(name) for names in given for name in (names, *listed(names))}  # One name may hold a comma.
    copies = label_copies(table.frame, source, rows)
    copies = {
        name: count
        for name, count in copies.items()
        if wanted.isdisjoint(map(name_key, (name, name.partition(".")[2])))
    }
    for name, mismatches in copies.items():
        if mismatches:
            raise GraphSSLError(
                f"Column '{name}' gives the class of all but {counted(mismatches, 'labelled node')}. If it is known "
                f"before the label is, use --data.keep '{name}'. If it comes from the label, use "
                f"--data.ignore '{name}'."
            )
    return list(copies)


def _known(source: Source, rows: np.ndarray) -> Known | None:
    timeline = source.timeline
    return Known(timeline.entities[rows], timeline.times[rows], source.labels[rows]) if timeline else None


def encoded(source: Source, split: Split, encoder: Encoder, known: Known | None) -> Graph:
    """The graph under a fitted encoder. A timed one also gets the labels in `known`, once they lie in the past."""
    columns = encode(source.attributes, encoder, len(source.labels))
    if source.timeline is None or known is None:
        return Graph(source, split, columns, encoder)
    target = make_target(source.class_names, **encoder.get("target", {}))
    latest, block = earlier_labels(source.timeline, known, target)
    return Graph(source, split, replace(columns, counts=[*columns.counts, block]), encoder, earlier_labels=latest)


def _fit_edges(source: Source, split: Split) -> Encoder:
    """In a timed graph, only the edges that training rows see have a say."""
    edges, timeline = source.edges, source.timeline
    if timeline is None:
        return {"edges": fit_edge_encoder(edges, None), "is_pyg": edges.is_pyg}
    seen = edges[timeline.snapshots[edges.sources] <= timeline.snapshots[split.train].max()]
    weights = seen.pairs.upper.data.astype(float)
    unit = float(np.median(weights)) if len(weights) else 1.0
    # By the size of each snapshot, `predict` tells the whole log from a part of it.
    sizes = np.bincount(timeline.snapshots[edges.sources], minlength=len(timeline.dates))
    log = {"dates": timeline.dates.tolist(), "sizes": sizes.tolist()}
    return {"edges": fit_edge_encoder(seen, timeline.period(edges)), "is_pyg": False, "weight_unit": unit, "log": log}


def choose_metric(source: Source, options: DataOptions) -> Metric:
    """One metric for all splits of the data, so that their runs can be pooled."""
    if chosen := options.metric or source.metric:
        if chosen not in (target := source.target).metrics:
            raise GraphSSLError(
                f"{source.name} has {target.contents}, which {chosen} cannot score. "
                f"Set --data.metric to one of: {', '.join(target.metrics)}."
            )
        return chosen
    # A stratified split has the same class sizes whatever its seed. Thinning would hide how rare a class is.
    kind = options.with_split_resolved(source).split
    usual = replace(options, split=kind, split_seed=0, split_index=0, labels_per_class=None)
    split, target = _split(source, usual), source.target
    is_seen = target.occur(source.labels[np.r_[split.train, split.val]])
    return target.narrowed(is_seen).usual_metric(target.among(source.labels[split.train], is_seen))


def _split_notes(source: Source, options: DataOptions) -> list[str]:
    """What became of the splits that came with the data."""
    if not source.splits:
        return []
    if options.split == "random":
        return [f"Not used: the split that came with the data. A random one (seed {options.split_seed}) replaces it"]
    which = "the split" if options.split_index is None else f"split {options.split_index} of the {len(source.splits)}"
    thinned = f", with {options.labels_per_class} of its training nodes per class" if options.labels_per_class else ""
    return [f"Used: {which} that came with the data{thinned}"]


def _split(source: Source, options: DataOptions) -> Split:
    seed, per_class = options.split_seed or 0, options.labels_per_class
    if per_class and not source.target.has_classes:
        raise GraphSSLError(
            f"--data.labels_per_class needs classes, and {source.name} has {source.target.contents}. "
            "Drop it. To train on fewer nodes, give a split column."
        )
    if options.split != "random":
        split = split_by_date(source) if options.split == "dated" else source.splits[options.split_index or 0]
        assert split
        return with_fewer_labels(source, split, seed, per_class) if per_class else split
    if options.name in planetoid.CITATION_GRAPHS:
        held_out = (planetoid.VAL_NODES, planetoid.TEST_NODES)
        return random_split(source, seed, per_class or planetoid.TRAIN_PER_CLASS, held_out)
    return random_split(source, seed, per_class)
