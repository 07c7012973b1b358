"""Training a plain `torch.nn.Module` with `forward(x, edge_index)`, as PyG's users write them."""

import inspect
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphssl.arguments import Arguments, Count, NonNegative, Positive, arguments_of
from graphssl.data.batches import Batch
from graphssl.data.columns import RowNorm
from graphssl.data.datamodule import Shape
from graphssl.data.device_graph import DeviceGraph
from graphssl.data.graph import Source
from graphssl.errors import GraphSSLError, unknown
from graphssl.models.base import ADAM_SPACE, NodeClassifier
from graphssl.models.model import Model, Space, Traits
from graphssl.models.outside.module_inputs import edge_inputs, node_inputs
from graphssl.models.outside.sparse_input import SparseInput
from graphssl.training.loops import Pace

CHANNELS = ("in_channels", "out_channels")


class PlainModule(NodeClassifier):
    """Adam on the cross-entropy of a module's outputs. Every step runs the module on the whole graph.

    Args:
        lr: Adam's learning rate.
        weight_decay: The L2 penalty. By default 5e-4, and smaller beyond 1,000 training nodes.
        epochs: The most passes over the training nodes.
        patience: Stop after this many epochs without a better validation score or loss.
        row_norm: Scale each node's counts to unit length or unit sum. With "none" they stay as they are, and with
            "raw" continuous columns are not standardised either.
    """

    module_class: ClassVar[type[nn.Module]]
    new_nodes_need = "graph"
    reads_whole_graph = True
    search_space: ClassVar[Space] = ADAM_SPACE
    prediction_batch_size = None

    def __init__(
        self,
        shape: Shape,
        lr: Positive = 0.01,
        weight_decay: NonNegative | None = None,
        epochs: Count = 200,
        patience: Count | None = None,
        row_norm: RowNorm = "none",
        **others: Any,
    ) -> None:
        shared = {name: others.pop(name) for name in Model.arguments() if name in others}
        super().__init__(shape, **shared)
        self.hparams.update(shared)
        self.lr, self.weight_decay, self.row_norm = lr, self.l2_penalty(weight_decay), row_norm
        self.epochs, self.patience = epochs, patience
        # A module that declares one of the training settings, such as `epochs`, is told its value too.
        declared = {name: self.hparams[name] for name in _own_arguments(self.module_class) if name in self.hparams}
        if given := others.keys() & set(CHANNELS):
            raise GraphSSLError(f"The data decides --model.{given.pop()}. Drop it.")
        channels = {"in_channels": shape["features"], "out_channels": shape["classes"]}
        self.module = self.module_class(**channels, **{**declared, **others})
        self.takes = _edge_arguments(self.module_class)
        if self.inductive and any(getattr(layer, "cached", False) is True for layer in self.module.modules()):
            raise GraphSSLError(
                f"{type(self).__name__} is inductive, so it meets two graphs, but a layer with cached=True would keep "
                "the first. Remove cached=True, or `inductive`."
            )

    @classmethod
    def arguments(cls) -> Arguments:
        own, training = _own_arguments(cls.module_class), arguments_of(PlainModule, skip=("shape",))
        chosen = getattr(cls.module_class, "training_defaults", {})
        if strangers := sorted(chosen.keys() - training.keys()):
            raise unknown(f"training default of {cls.__name__}", strangers[0], training)
        merged = Arguments(own)
        for name, argument in training.items():
            default = chosen.get(name, own.defaults.get(name, argument.default))
            merged[name] = replace(argument, default=default, is_inherited=False)
        merged.is_open = own.is_open
        return merged

    @classmethod
    def written_class(cls) -> type:
        return cls.module_class

    @classmethod
    def input_digests(cls, source: Source) -> list[str]:
        edges = source.edges
        reads_rows = edges.is_pyg or (edges.weights is not None and "edge_attr" in _edge_arguments(cls.module_class))
        return [edges.listing_digest] if reads_rows else []

    def fastest_pace(self) -> Pace:
        return "replayed" if self.claims_replay() else "eager"

    def forward(self, batch: Batch) -> Tensor:
        graph = batch.graph
        features = node_inputs(graph, self.row_norm)
        # Each call gets an `x` of its own, since a module may change it in place.
        x = features.clone() if isinstance(features, Tensor) else SparseInput(features)
        edge_index, others = graph.cache.once(("edges", *self.takes), lambda: self._edges(graph))
        logits = self.module(x, edge_index, **others)
        expected = (graph.num_nodes, self.shape["classes"])
        if not isinstance(logits, Tensor) or logits.shape != expected:
            found = f"shape {list(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise GraphSSLError(
                f"{type(self).__name__}.forward returned {found}. "
                f"Return the logits of every node, of shape [nodes, out_channels]: here {list(expected)}."
            )
        return logits.index_select(0, batch.nodes)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.adam(self.parameters(), self.lr, self.weight_decay)

    def _edges(self, graph: DeviceGraph) -> tuple[Tensor, dict[str, Tensor | None]]:
        """`edge_index`, and the other arguments. A module with no other use for weights gets them as `edge_attr`."""
        takes = [name for name in self.takes if name not in graph.whole.encoder.get("withheld_arguments", ())]
        edges = edge_inputs(graph, wants_columns="edge_attr" in takes)
        uses_weights = "edge_weight" in takes and getattr(self.module, "supports_edge_weight", True)
        if edges.edge_attr is None and not uses_weights and not graph.whole.encoder["is_pyg"]:
            edges = edges._replace(edge_attr=edges.edge_weight)
        return edges.edge_index, {name: getattr(edges, name) for name in takes}


@cache
def wrapped(module_class: type[nn.Module]) -> type[PlainModule]:
    """The LightningModule that trains `module_class`, with any traits and `training_defaults` that it declares."""
    name, arguments = module_class.__name__, arguments_of(module_class)
    if not (arguments.is_open or set(CHANNELS) <= set(arguments)):
        raise GraphSSLError(
            f"{name} must take in_channels and out_channels, which are the numbers of features and classes. "
            "Add them to its constructor."
        )
    try:
        inspect.signature(module_class.forward).bind(
            "self", "x", "edge_index", **dict.fromkeys(_edge_arguments(module_class))
        )
    except TypeError as error:
        raise GraphSSLError(
            f"{name} is called as forward(x, edge_index), but has forward{inspect.signature(module_class.forward)}. "
            "Take those two tensors, and give any argument but edge_weight and edge_attr a default."
        ) from error
    traits = {trait: getattr(module_class, trait) for trait in Traits.__annotations__ if hasattr(module_class, trait)}
    traits["search_space"] = {**PlainModule.search_space, **traits.get("search_space", {})}

    def __init__(self: PlainModule, shape: Shape, **settings: Any) -> None:
        known = self.arguments()
        defaults = {name: value for name, value in known.defaults.items() if name not in known.inherited_defaults}
        PlainModule.__init__(self, shape, **{**defaults, **settings})

    members = {"module_class": module_class, "__doc__": module_class.__doc__, "__init__": __init__}
    return type(name, (PlainModule,), {**traits, **members})


def _edge_arguments(module_class: type[nn.Module]) -> list[str]:
    return [name for name in ("edge_weight", "edge_attr") if name in inspect.signature(module_class.forward).parameters]


def _own_arguments(module_class: type[nn.Module]) -> Arguments:
    return arguments_of(module_class, skip=CHANNELS)
