"""Semi-supervised node classification: do the features, the graph, or both predict best?"""

from typing import TYPE_CHECKING, Any

from graphssl.utils.errors import GraphSSLError
from graphssl.utils.startup import import_quickly

if TYPE_CHECKING:
    from graphssl.api import benchmark, explain, fit, predict, tune
    from graphssl.data.datamodule import GraphDataModule
    from graphssl.experiments.reports import report

__version__ = "0.4.0"
__all__ = ["GraphDataModule", "GraphSSLError", "benchmark", "explain", "fit", "predict", "report", "tune"]

# Imported on first use: Lightning takes seconds to load, and `--help` and `report` do not need it.
_HOMES = {
    **dict.fromkeys(("benchmark", "explain", "fit", "predict", "tune"), "graphssl.api"),
    "GraphDataModule": "graphssl.data.datamodule",
    "report": "graphssl.experiments.reports",
}


def __getattr__(name: str) -> Any:
    if name in ("models", "testing"):
        return import_quickly(f"graphssl.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'graphssl' has no attribute {name!r}")
    return getattr(import_quickly(_HOMES[name]), name)
