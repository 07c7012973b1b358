"""Checks of what a user's class declares, for the mistakes that would be silent or would fail obscurely."""

import inspect
from typing import Any

from lightning import LightningModule
from torch import nn
from torch.optim import Optimizer

from graphssl.families import FAMILIES
from graphssl.models.framework.model import Model
from graphssl.training.schedule import Phase
from graphssl.utils.errors import GraphSSLError, unknown

TRAIT_VALUES = {"family": tuple(FAMILIES), "new_nodes_need": ("features", "graph", None)}


def check_traits(model: type[Model]) -> None:
    for trait, known in TRAIT_VALUES.items():
        if getattr(model, trait) not in known:
            raise unknown(f"{trait} of {model.__name__}", str(getattr(model, trait)), map(str, known))
    transform = model.pre_transform
    is_method = inspect.isfunction(transform) and "self" in inspect.signature(transform).parameters
    if transform is not None and (is_method or isinstance(transform, type) or not callable(transform)):
        raise GraphSSLError(
            f"{model.__name__}.pre_transform must be one transform, ready to be called with a Data. Write it as "
            "T.AddSelfLoops(), as T.Compose([...]) or as a staticmethod."
        )


def check_module(module: nn.Module, is_inductive: bool) -> None:
    name = type(module).__name__
    if vars(module).get("pre_transform") is not None:
        raise GraphSSLError(
            f"{name} sets self.pre_transform, but a transform runs before the constructor does. Declare it on the "
            "class, or rename it if the module calls it itself."
        )
    if is_inductive and any(getattr(layer, "cached", False) is True for layer in module.modules()):
        raise GraphSSLError(
            f"{name} is inductive, so it meets two graphs, but a layer with cached=True would keep the first. Remove "
            "cached=True, or `inductive`."
        )


def checked_optimizer(name: str, configured: Any) -> Any:
    """`configured` is in any of the forms that Lightning takes."""
    if configured is None:
        raise GraphSSLError(f"{name}.configure_optimizers returned None, so nothing would train. Return the optimiser.")
    items = configured if isinstance(configured, list | tuple) else [configured]
    optimizers = items[0] if items and isinstance(items[0], list) else items
    if sum(isinstance(each, Optimizer | dict) for each in optimizers) > 1:
        raise GraphSSLError(
            f"{name}.configure_optimizers returned several optimisers. Return one, with a parameter group for each."
        )
    return configured


def checked_phases(name: str, phases: Any) -> list[Phase]:
    if not (isinstance(phases, list | tuple) and all(isinstance(phase, Phase) for phase in phases)):
        raise GraphSSLError(f"{name}.training_phases must return a list of phases, such as [pretraining, supervised].")
    if all(phase.is_pretraining for phase in phases):
        raise GraphSSLError(f"{name}.training_phases has no phase that learns the labels. End it with `supervised`.")
    return list(phases)


def unused_methods(model: type[Model]) -> list[str]:
    """Notes on a LightningModule that is trained as a plain module."""
    written = model.written_class()
    if written is model or not overrides(written, "training_step"):
        return []
    return [
        f"{written.__name__}.training_step is never called: the loss is the usual one on what forward returns. For "
        "a loss of your own, declare training_phases or extend NodeClassifier."
    ]


def overrides(cls: type, method: str) -> bool:
    """Whether a class has this method, other than by extending LightningModule."""
    return getattr(cls, method, None) not in (None, getattr(LightningModule, method))
