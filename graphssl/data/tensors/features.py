"""A network's features on its device: dense, sparse, or dense columns beside sparse ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graphssl.data.encoding.columns import Matrix
from graphssl.data.tensors.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class MixedMatrix:
    """It acts as the matrix [dense, sparse] would, so that neither part takes the other's form."""

    dense: Tensor
    sparse: SparseMatrix

    @property
    def num_columns(self) -> int:
        return self.dense.shape[1] + self.sparse.num_columns

    @property
    def device(self) -> torch.device:
        return self.dense.device

    def __len__(self) -> int:
        return len(self.dense)

    def __matmul__(self, weight: Tensor) -> Tensor:
        of_dense, of_sparse = weight.split([self.dense.shape[1], self.sparse.num_columns])
        return self.dense @ of_dense + self.sparse @ of_sparse

    def __getitem__(self, rows: Tensor) -> "MixedMatrix":
        return MixedMatrix(self.dense[rows], self.sparse[rows])

    def map_values(self, function: Callable[[Tensor], Tensor]) -> "MixedMatrix":
        return MixedMatrix(function(self.dense), self.sparse.map_values(function))

    def to_dense(self) -> Tensor:
        return torch.cat([self.dense, self.sparse.to_dense()], dim=1)

    def combine_rows(self, weights: SparseMatrix) -> Tensor:
        return torch.cat([weights @ self.dense, self.sparse.combine_rows(weights)], dim=1)


Features = Tensor | SparseMatrix | MixedMatrix


def on_device(parts: list[Matrix], device: torch.device) -> Features:
    """From what `Columns.for_networks` gives."""
    first, *sparse = parts
    if not isinstance(first, np.ndarray):
        return SparseMatrix.from_scipy(first, device)
    dense = torch.as_tensor(first, device=device)
    return MixedMatrix(dense, SparseMatrix.from_scipy(sparse[0], device)) if sparse else dense
