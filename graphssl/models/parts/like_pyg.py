"""Dropout that draws as PyG's layers do, so that from one seed a model here is the one that PyG would train."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.data.tensors.features import Features


def drop_features(x: Features, rate: float, training: bool) -> Features:
    if not (training and rate):
        return x
    return F.dropout(x, rate) if isinstance(x, Tensor) else x.map_values(lambda values: F.dropout(values, rate))


def edge_mask(graph: DeviceGraph, rate: float, heads: int) -> Tensor:
    """Dropout's factor for each entry of `graph.normalised_adjacency`. PyG lists the self-loops last."""

    def places() -> Tensor:
        pattern = graph.normalised_adjacency.pattern
        rows = pattern.rows()
        is_loop = rows == pattern.columns
        return torch.where(is_loop, len(rows) - graph.num_nodes + rows, (~is_loop).cumsum(0) - 1)

    order = graph.cache.once("places_in_pyg", places)
    return F.dropout(torch.ones(len(order), heads, device=graph.device), rate).index_select(0, order)
