"""Dropout that draws as PyG's layers do, so that from one seed a model here is the one that PyG would train."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.features import Features

SIGNIFICANT_BITS = 53  # Those of a double, which is what PyTorch compares with the chance of keeping a value.


def dropout_factors(shape: tuple[int, ...], rate: float, device: torch.device, rows: Tensor | None = None) -> Tensor:
    """What `F.dropout` would multiply a tensor of this shape by, or just these rows of it.

    On a CPU, the same draws come three times as fast as whole numbers, and only those of the rows need comparing. They
    are those of PyTorch's portable kernel, also where it would use Intel's.
    """
    if device.type != "cpu":
        factors = F.dropout(torch.ones(shape, device=device), rate)
        return factors if rows is None else factors.index_select(0, rows)
    draws = torch.empty(shape, dtype=torch.int64).random_()
    draws = draws if rows is None else draws.index_select(0, rows)
    is_kept = draws.bitwise_and_(2**SIGNIFICANT_BITS - 1) < math.ceil((1 - rate) * 2**SIGNIFICANT_BITS)
    return is_kept.float().div_(1 - rate)


def drop_features(x: Features, rate: float, training: bool) -> Features:
    if not (training and rate):
        return x
    return _dropped(x, rate) if isinstance(x, Tensor) else x.map_values(lambda values: _dropped(values, rate))


def _dropped(x: Tensor, rate: float) -> Tensor:
    is_plain = x.is_cpu and x.dtype == torch.float32 and x.is_contiguous()
    return x * dropout_factors(x.shape, rate, x.device) if is_plain else F.dropout(x, rate)


def edge_mask(graph: DeviceGraph, rate: float, heads: int, entries: Tensor) -> Tensor:
    """Dropout's factor for these entries of `graph.normalised_adjacency`. PyG lists the self-loops last."""

    def places() -> Tensor:
        pattern = graph.normalised_adjacency.pattern
        rows = pattern.rows()
        is_loop = rows == pattern.columns
        return torch.where(is_loop, len(rows) - graph.num_nodes + rows, (~is_loop).cumsum(0) - 1)

    order = graph.cache.once("places_in_pyg", places)
    return dropout_factors((len(order), heads), rate, graph.device, order.index_select(0, entries))
