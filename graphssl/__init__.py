"""Semi-supervised node classification: do the features, the graph, or both predict best?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphssl.errors import GraphSSLError

if TYPE_CHECKING:
    from graphssl.api import fit
    from graphssl.data.datamodule import GraphDataModule
    from graphssl.experiments.prediction import predict

__version__ = "0.1.0"
__all__ = ["GraphDataModule", "GraphSSLError", "fit", "predict"]

# Imported on first use: Lightning takes seconds to load, and `--help` and `report` do not need it.
_HOMES = {
    "GraphDataModule": "graphssl.data.datamodule",
    "fit": "graphssl.api",
    "predict": "graphssl.experiments.prediction",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphssl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
