"""What the arguments of a published module mean, going by their usual names."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

from graphssl.utils.arguments import arguments_of
from graphssl.utils.errors import GraphSSLError

SizeArgument = Literal["features", "classes", "nodes"]
# The first name that a constructor has counts, so `out_dim` beside `num_classes` stays a setting.
SIZE_NAMES: dict[SizeArgument, str] = {
    "features": "in_channels num_features num_node_features num_feats n_features n_feat nfeat in_features in_feats "
    "in_dim in_size input_dim input_size",
    "classes": "out_channels num_classes n_classes n_class nclass out_features out_feats out_dim out_size output_dim "
    "output_size",
    "nodes": "num_nodes n_nodes nnodes",
}
EDGE_INPUTS = ("edge_index", "adj_t", "data")
ALWAYS_GIVEN = ("x", *EDGE_INPUTS, "edge_weight", "edge_attr")
GIVEN_IF_REQUIRED = ("batch", "num_nodes")


class Call(NamedTuple):
    """The inputs that a method takes by position, and those that it takes by their own names."""

    positional: tuple[str, ...]
    named: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.positional + self.named


def size_arguments(cls: type) -> dict[str, SizeArgument]:
    """The constructor's arguments that the data decides."""
    arguments, found = arguments_of(cls), dict[str, SizeArgument]()
    for size, names in SIZE_NAMES.items():
        if taken := next((name for name in names.split() if name in arguments), None):
            found[taken] = size
        elif size != "nodes" and arguments.is_open:  # Its `**kwargs` get PyG's name.
            found[names.split()[0]] = size
        elif size != "nodes":
            raise GraphSSLError(
                f"{cls.__name__} must take in_channels and out_channels, which are the numbers of features and "
                "classes. Add them to its constructor."
            )
    return found


@cache
def call_of(method: Callable[..., object], transformed: frozenset[str] = frozenset()) -> Call:
    """`transformed` names the attributes of the `Data` that a transform gave."""
    _, *parameters = inspect.signature(method).parameters.values()
    given = (*ALWAYS_GIVEN, *sorted(transformed - {*ALWAYS_GIVEN, *GIVEN_IF_REQUIRED}))
    positional, named = _leading_inputs(parameters, given), []
    for parameter in parameters[len(positional) :]:
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        is_required = parameter.default is parameter.empty and not is_variadic
        if is_required and parameter.name not in given + GIVEN_IF_REQUIRED:
            raise GraphSSLError(
                f"{method.__qualname__} needs '{parameter.name}', which is none of "
                f"{', '.join(given + GIVEN_IF_REQUIRED)}. Rename it, or give it a default."
            )
        if is_required or parameter.name in given:
            named.append(parameter.name)
    return Call(tuple(positional), tuple(named))


def _leading_inputs(parameters: list[inspect.Parameter], given: tuple[str, ...]) -> list[str]:
    """What the first two arguments get. Under names that mean nothing else, that is `x` and `edge_index`."""
    names, inputs = [parameter.name for parameter in parameters], list[str]()
    for parameter, usual in zip(parameters, ("x", "edge_index"), strict=False):
        name = parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            return inputs + ["x", "edge_index"][len(inputs) :]
        if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            break
        if usual == "x" and name in ("data", "batch", "graph") and {"edge_index", "adj_t", "adj"}.isdisjoint(names):
            return ["data"]
        if usual == "x" and name == "data":  # Beside the edges, it means the features.
            inputs.append("x")
        elif name in given:
            inputs.append(name)
        elif name in GIVEN_IF_REQUIRED or usual in names:
            break
        else:
            inputs.append(usual)
    return inputs
