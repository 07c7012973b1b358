"""The data of a planned run."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from graphssl.data.encoding.encoder import Encoder
from graphssl.data.file_options import listed
from graphssl.data.graph import Graph, Source
from graphssl.data.loading import prepare, read_source
from graphssl.data.options import DataOptions
from graphssl.utils.digests import digest
from graphssl.utils.files import absolute_paths

if TYPE_CHECKING:  # The data is read before torch is loaded.
    from graphssl.models.framework.model import Model

FIXED_GRAPH = "one fixed graph"
ALREADY_READ: Any = ...  # Stands for a Python object of the user's, which need not travel to the workers.


class SplitData:
    """One split of a source. A benchmark has many, so each can drop its features and encode them again when asked."""

    def __init__(self, source: Source, options: DataOptions, encoder: Encoder | None = None) -> None:
        given = {"nodes": options.nodes, "edges": options.edges, "graph": options.graph}
        objects = {
            name: ALREADY_READ for name, value in given.items() if value is not None and not absolute_paths(value)
        }
        self.source, self.options, self.stored_encoder = source, replace(options, **objects), encoder
        self.fingerprint, self.metric = self.graph.fingerprint, self.graph.metric
        if options.noise:  # Two shares may round to the same count, and are still two rows of a study.
            self.fingerprint = digest([self.fingerprint, options.noise, str(options.noise_seed)])
        self.size, self.has_edges = self.graph.size, self.graph.has_edges
        self.text_revision = self.graph.encoder.text_model.revision if self.graph.encoder.text_model else None
        self.has_features = self.graph.columns.width > self.graph.history_width
        self.is_dense = not self.graph.columns.is_mostly_sparse
        self.has_validation = len(self.graph.split.val) > 0

    @classmethod
    def read(cls, options: DataOptions, seed: int, encoder: Encoder | None = None) -> "SplitData":
        source = read_source(options)
        return cls(source, options.with_split_resolved(source, seed), encoder)

    @cached_property
    def graph(self) -> Graph:
        return prepare(self.source, self.options, self.stored_encoder)

    @property
    def setup(self) -> str:
        """A hash of what, beside the data's content, makes runs unlike: the columns' roles and the user's splits."""
        options = self.options
        roles = [sorted(map(str.lower, listed(each))) for each in (options.text, options.categorical, options.keep)]
        roles += [[self.text_revision]] if self.text_revision else []
        parts = [nodes for split in self.source.splits for nodes in split] if options.split == "given" else []
        return digest(*roles, *parts) if any(roles) or parts else ""

    def lacks_for(self, model: type["Model"]) -> str:
        """What the model needs and this data lacks, if anything."""
        if model.family != "features" and model.needs_edges and not self.has_edges:
            return "edges"
        if model.family == "graph" and model.new_nodes_need is None and self.source.timeline:
            return FIXED_GRAPH
        if model.needs_classes and not self.source.target.has_classes:
            return "classes"
        reads_history = model.family != "features" and self.has_edges and self.source.timeline
        return "features" if model.needs_features and not (self.has_features or reads_history) else ""

    def release(self) -> None:
        vars(self).pop("graph", None)
