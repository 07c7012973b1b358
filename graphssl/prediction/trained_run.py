"""A finished run's own graph and models, back in memory."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.edges import Edges
from graphssl.data.encoding.encoder import feature_columns
from graphssl.data.graph import Graph, Source, Split
from graphssl.data.loading import encoded, prepare, read_source
from graphssl.data.node_table import NodeTable
from graphssl.experiments.settings import read_config, resolve
from graphssl.metrics import Metric
from graphssl.models.outside.resolver import FoundModel
from graphssl.prediction.applying import find_runs_model
from graphssl.prediction.kept_graph import with_kept_graph
from graphssl.prediction.new_data import with_text_model
from graphssl.prediction.predictor import Subject
from graphssl.runs.finished import load_run
from graphssl.runs.folder import CONFIG_FILE, GRAPH_FILE, SCORED_STEM, WEIGHTS_STEM, RunFolder
from graphssl.runs.nodes import SPLIT_CODES, Nodes
from graphssl.runs.record import Record
from graphssl.training.weights import RETRAIN
from graphssl.utils.errors import GraphSSLError

GIVE_DATA = "Give the data that it was trained on, as --data.nodes with --data.edges, or --data.graph."


@dataclass(frozen=True)
class Reopened:
    path: Path
    record: Record
    nodes: Nodes
    manifest: dict[str, Any]
    found: FoundModel
    graph: Graph

    @classmethod
    def of(cls, path: Path, given: dict[str, Any], named_model: Any) -> "Reopened":
        """`given` holds `--data.*` settings that say where the run's data now is."""
        run = load_run(path)
        manifest, config = RunFolder(path, run.record.identity).verified_manifest(), read_config(path / CONFIG_FILE)
        if not all(isinstance(config.get(section), dict) for section in ("data", "model")):
            raise GraphSSLError(f"{path / CONFIG_FILE} is damaged, so how to read the data is not known. {RETRAIN}")
        found = find_runs_model(run.record, named_model, config["model"].get("name"))
        try:
            graph = _read_again(run.record, manifest, config["data"], given)
        except GraphSSLError:
            # The folder has the true labels, and not those that noise changed.
            if given or GRAPH_FILE not in manifest["checksums"] or config["data"].get("label_noise"):
                raise
            graph = _kept_graph(path / GRAPH_FILE, run.nodes, manifest, config["data"])
        graph = replace(graph, metric=cast(Metric, run.record.metric))
        graph = graph.shuffled(run.record.seed) if config.get("shuffle_graph") else graph
        return cls(path, run.record, run.nodes, manifest, found, graph)

    @cached_property
    def final(self) -> Subject:
        """The model that answers for the unlabelled nodes."""
        return self._subject(WEIGHTS_STEM, self.manifest["learnt_from"])

    @cached_property
    def scored(self) -> Subject:
        """The model that the run's scores come from. It differs from the final one after a refit."""
        parts = self.manifest.get("scored_learnt_from")
        return self._subject(SCORED_STEM, parts) if parts else self.final

    @property
    def held_out(self) -> np.ndarray:
        """The labelled nodes that the scored model did not train on."""
        nodes = np.setdiff1d(np.concatenate(self.graph.split), self.scored.graph.split.train)
        return nodes[self.graph.source.is_labelled[nodes]]

    def _subject(self, stem: str, learnt_from: list[str]) -> Subject:
        return Subject.load(self.found.cls, self.path / stem, self.manifest["calibration"], self.graph, learnt_from)


def _read_again(record: Record, manifest: dict[str, Any], trained_with: dict[str, Any], given: dict[str, Any]) -> Graph:
    encoder = with_text_model(manifest["encoder"], given.get("text_model"))
    if not any((trained_with | given).get(key) is not None for key in ("name", "nodes", "edges", "graph")):
        raise GraphSSLError(f"This run's data came from Python objects, which its folder does not hold. {GIVE_DATA}")
    options = resolve({"data": trained_with | encoder.get("options", {})}, {"data": given}).data
    try:
        source = read_source(options)
    except GraphSSLError as error:
        raise GraphSSLError(f"{error.message} The run needs that data to be explained. {GIVE_DATA}") from error
    if source.fingerprint != record.source_fingerprint:
        raise GraphSSLError(f"The data differs from the run's in its nodes, labels, columns or edges. {GIVE_DATA}")
    return prepare(source, options, encoder)


def _kept_graph(path: Path, nodes: Nodes, manifest: dict[str, Any], trained_with: dict[str, Any]) -> Graph:
    """Blank nodes, which `graph.npz` then fills with their edges and their encoded features."""
    encoder, count = manifest["encoder"], len(nodes.names)
    names = [name for names in feature_columns(encoder) for name in names]
    table = NodeTable(pd.DataFrame(np.nan, range(count), names))
    blank = sp.csr_array((count, encoder["width"]), dtype=np.float32) if "width" in encoder else table
    how = {"declared_directed": encoder["edges"]["directed"], "sums_repeats": trained_with["repeated_edges"] == "sum"}
    edges = replace(Edges.none(count), is_pyg=encoder["is_pyg"], **how)
    kinds = None if nodes.kinds is None else pd.Categorical(nodes.kinds)
    source = Source(
        "", nodes.names, edges, blank, nodes.labels, manifest["class_names"], kinds=kinds, task=nodes.target.task
    )
    split = Split(*(np.flatnonzero(nodes.split == code) for code in sorted(SPLIT_CODES.values())))
    return with_kept_graph(encoded(source, split, encoder, None), path, np.arange(count), slice(count))
