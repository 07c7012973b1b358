"""One file per method. Every built-in model's class can be imported from here."""

from graphssl.models.framework.built_in import MODELS, built_in_class
from graphssl.models.framework.model import between
from graphssl.models.framework.node_classifier import NodeClassifier
from graphssl.models.outside.resolver import model_class, preset
from graphssl.models.parts.layers import Dropout, Linear
from graphssl.training.schedule import Phase

__all__ = ["MODELS", "Dropout", "Linear", "NodeClassifier", "Phase", "between", "model_class", "preset"]


def __getattr__(name: str) -> type:
    for model, path in MODELS.items():
        if path.endswith(f".{name}"):
            return built_in_class(model)
    raise AttributeError(f"module 'graphssl.models' has no attribute {name!r}")
