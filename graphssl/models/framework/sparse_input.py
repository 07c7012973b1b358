"""Sparse features that a plain module can take for a dense tensor."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_map_only

from graphssl.data.tensors.features import MixedMatrix
from graphssl.data.tensors.sparse import SparseMatrix

_PROPERTIES = ("shape", "ndim", "dtype", "device", "layout", "is_sparse", "is_cuda", "requires_grad")
_METADATA = (Tensor.size, Tensor.dim, Tensor.__len__, *(getattr(Tensor, name).__get__ for name in _PROPERTIES))


class SparseInput(Tensor):
    """Dropout and linear layers read only the stored values. Any other use makes it the dense tensor for good.

    On bag-of-words features, those two operations take most of the time of a typical PyG model.
    """

    matrix: SparseMatrix | MixedMatrix
    dense: Tensor | None

    @staticmethod
    def __new__(cls: Any, matrix: SparseMatrix | MixedMatrix) -> "SparseInput":
        size = len(matrix), matrix.num_columns
        self = Tensor._make_wrapper_subclass(cls, size, dtype=torch.float32, device=matrix.device)
        self.matrix, self.dense = matrix, None
        return self

    @classmethod
    def __torch_function__(cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _METADATA:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        if args and isinstance(x := args[0], cls) and x.dense is None:
            if func is F.dropout and not kwargs["inplace"]:
                return cls(x.matrix.map_values(lambda values: F.dropout(values, **kwargs)))
            if func is F.linear and not kwargs and args[1].dim() == 2:
                return _linear(*args)
        return cls.__torch_dispatch__(func, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        args, kwargs = tree_map_only(cls, cls._densified, (args, kwargs or {}))
        return func(*args, **kwargs)

    def _densified(self) -> Tensor:
        if self.dense is None:
            self.dense = self.matrix.to_dense()
        return self.dense


def _linear(x: SparseInput, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return x.matrix @ weight.T if bias is None else x.matrix @ weight.T + bias
