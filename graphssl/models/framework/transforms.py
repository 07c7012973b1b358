"""A model's PyG transform, computed once for each graph that it meets in a process."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor

from graphssl.training.seeding import seed_globally
from graphssl.utils.digests import digest
from graphssl.utils.errors import GraphSSLError

Transform = Callable[[Any], Any]
MOST_KEPT = 2  # An inductive model meets two graphs.

# By the ids of transforms, which need not be hashable. Each is kept alive beside its result.
_results: dict[tuple[int, str], tuple[Transform, dict[str, Any]]] = {}


def as_data(attributes: dict[str, Any]) -> Any:
    from torch_geometric.data import Data  # Slow to import.

    return Data.from_dict({name: value for name, value in attributes.items() if value is not None})


@contextmanager
def quiet_sparse_tensors() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse ")  # Torch calls the format beta.
        yield


def transformed(transform: Transform, given: dict[str, Tensor]) -> dict[str, Any]:
    """The attributes of the transformed `Data`, on the device of `given`."""
    on_cpu = {name: tensor.cpu() for name, tensor in given.items()}
    key = id(transform), digest(list(on_cpu), *(tensor.numpy() for tensor in on_cpu.values()))
    _results[key] = _results.pop(key) if key in _results else (transform, _apply(transform, on_cpu))
    for oldest in list(_results)[:-MOST_KEPT]:
        del _results[oldest]
    device = given["x"].device
    return {name: each.to(device) if hasattr(each, "to") else each for name, each in _results[key][1].items()}


def _apply(transform: Transform, given: dict[str, Tensor]) -> dict[str, Any]:
    data = as_data({name: tensor.clone() for name, tensor in given.items()})
    weights = data.edge_weight
    with isolate_rng(include_cuda=False), quiet_sparse_tensors():
        seed_globally(0, torch.device("cpu"))  # All seeds share the result, and so does a later prediction.
        data = transform(data)
    if getattr(data, "x", None) is None or len(data.x) != len(given["x"]):
        raise GraphSSLError("pre_transform must return a Data whose x has a row for each node. Use another transform.")
    # GDC and others write their weights to `edge_attr`.
    if "edge_attr" not in given and data.edge_weight is weights and getattr(data.edge_attr, "ndim", 0) == 1:
        data.edge_weight = data.edge_attr
    return dict(data.to_dict())
