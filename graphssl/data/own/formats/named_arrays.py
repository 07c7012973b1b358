"""Arrays under names, as an `.npz` or `.mat` file or a PyG object holds them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.data.encoding.columns import Matrix
from graphssl.data.own.conversions import pickled_array
from graphssl.data.own.inputs import require_memory, unzipped_size
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import abridged

CSR_PART = re.compile(r"(.+[_.])(data|indices|indptr|shape)")
MEMORY_PER_ARRAY_BYTE = 4
PICKLED = object()


class NamedArrays:
    """Each array is taken once, by its name in any letter case, so that the others can be reported."""

    def __init__(self, origin: str, arrays: Mapping[str, Any]) -> None:
        self.origin, self.left, self.listing = origin, dict(arrays), abridged(arrays, 30) or "nothing"

    @property
    def unused(self) -> list[str]:
        return [f"{name} (pickled)" if array is PICKLED else name for name, array in self.left.items()]

    def find(self, names: Sequence[str]) -> str:
        """The first of these names that an array has, or a blank."""
        by_lower = {name.lower(): name for name in self.left}
        return next(filter(None, (name if name in self.left else by_lower.get(name.lower()) for name in names)), "")

    def require(self, names: Sequence[str], remedy: str) -> str:
        if not (name := self.find(names)):
            raise GraphSSLError(f"{self.origin} has no '{names[0]}'. It has: {self.listing}. {remedy}")
        return name

    def take(self, names: Sequence[str]) -> tuple[str, Any]:
        if not (name := self.find(names)):
            return "", None
        if self.left[name] is PICKLED:
            raise pickled_array(self.origin, name)
        return name, _as_array(self.left.pop(name))

    def optional(self, name: str) -> Any:
        """What a graph can do without, even if it is pickled."""
        return None if self.left.get(name) is PICKLED else self.take([name])[1]


def load_arrays(path: Path) -> NamedArrays:
    arrays = _load_npz(path) if path.suffix.lower() == ".npz" else _load_mat(path)
    return NamedArrays(str(path), _with_csr_parts_joined(arrays))


def _load_npz(path: Path) -> dict[str, Any]:
    require_memory(path, MEMORY_PER_ARRAY_BYTE * unzipped_size(path))
    arrays: dict[str, Any] = {}
    with np.load(path, allow_pickle=False) as archive:
        for name in archive:
            try:
                arrays[name] = archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                arrays[name] = PICKLED
    return arrays


def _load_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    require_memory(path, MEMORY_PER_ARRAY_BYTE * path.stat().st_size)
    arrays = loadmat(path, squeeze_me=True, mat_dtype=True)
    return {name: array for name, array in arrays.items() if not name.startswith("__")}


def _with_csr_parts_joined(arrays: dict[str, Any]) -> dict[str, Any]:
    prefixes = Counter(part[1] for name in arrays if (part := CSR_PART.fullmatch(name)))
    for prefix in (prefix for prefix, count in prefixes.items() if count > 1):
        names = [prefix + part for part in ("data", "indices", "indptr", "shape")]
        if absent := [name for name in names if name not in arrays]:
            raise ValueError(f"it lacks {', '.join(absent)}")
        data, indices, indptr, shape = map(arrays.pop, names)
        arrays[prefix[:-1]] = matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
        matrix.check_format(full_check=True)
    return arrays


def _as_array(value: Any) -> Matrix:
    if sp.issparse(value):
        return sp.csr_array(value)
    if not hasattr(value, "detach"):
        return np.atleast_1d(value)
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return np.atleast_1d(tensor.numpy())
    tensor = tensor.to_sparse_coo().coalesce()
    return sp.csr_array((tensor.values().numpy(), tuple(tensor.indices().numpy())), shape=tuple(tensor.shape))
