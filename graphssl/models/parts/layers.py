"""Layers that take sparse and dense features alike."""

from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.features import Features


class Linear(nn.Module):
    """`x @ weight + bias`, with Glorot initialisation."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Features) -> Tensor:
        return x @ self.weight + self.bias


class Dropout(nn.Module):
    """Dropout drawn from the batch's generator. Of a sparse matrix only the stored values need a draw."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Features, batch: Batch) -> Features:
        if not self.training or self.rate == 0:
            return x
        if not isinstance(x, Tensor):
            return x.map_values(lambda values: self(values, batch))
        # Drawing is most of dropout's cost on a CPU, so each 64-bit draw decides four values.
        draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64, device=x.device)
        draws = draws.random_(-(2**63), None, generator=batch.generator).view(torch.int16)
        kept = draws[: x.numel()].view(x.shape).float().ge_(int(self.rate * 2**16) - 2**15)
        return x * kept.to(x.dtype).div_(1 - self.rate)


@torch.no_grad()
def update_average(average: nn.Module, latest: nn.Module, decay: float, steps: Tensor) -> None:
    """Move a running average of the weights. Early steps move it further, so that it forgets the random start."""
    share = (2 / (steps + 1)).clamp(min=1 - decay).float()
    for mean, value in zip(*(chain(each.parameters(), each.buffers()) for each in (average, latest)), strict=True):
        if mean.is_floating_point():
            mean.lerp_(value, share)


def embedding_table(rows: int, dimensions: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(rows, dimensions).uniform_(-0.1, 0.1))


def table_group(tables: list[nn.Parameter], lr: float, decay: float) -> dict[str, Any]:
    """Adam's settings for embedding tables. On a large graph a row's gradient is tiny, so epsilon must be too."""
    return {"params": tables, "lr": lr, "weight_decay": decay, "decoupled_weight_decay": True, "eps": 1e-12}


def unit_length(embeddings: Tensor) -> Tensor:
    # Weight decay shrinks the row of a node that no walk reaches. The floor keeps that noise small.
    return F.normalize(embeddings, eps=1e-2)
