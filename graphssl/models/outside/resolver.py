"""Finding a model: by a built-in name, as `file.py:Class`, by an import path, or as a class."""

import inspect
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from torch import nn

from graphssl.models.framework.built_in import MODELS, built_in_class
from graphssl.models.framework.model import Model
from graphssl.models.outside.code_hash import code_hash
from graphssl.models.outside.declarations import check_traits
from graphssl.models.outside.plain_module import wrapped
from graphssl.models.outside.presets import Preset, preset_of
from graphssl.models.outside.user_code import import_module, restore_helpers, running_file
from graphssl.utils.errors import GraphSSLError, unknown

OUTSIDE_FORMS = "Name your own as file.py:Class, or by an import path such as torch_geometric.nn.GIN."


@dataclass(frozen=True)
class FoundModel:
    """A model, with what it takes to name it and to find it again.

    Attributes:
        name: What tables call it.
        reference: The built-in name, absolute file, import path or class that it was found by.
        code: A hash of its code. Empty for a built-in model, which has a `version` instead.
    """

    name: str
    reference: str | type
    cls: type[Model]
    code: str = ""

    @property
    def path(self) -> str:
        """The reference as text."""
        named = self.reference
        return named if isinstance(named, str) else f"{named.__module__}.{named.__qualname__}"

    def restore_imports(self) -> None:
        """Another model's file may have been run since, with modules of the same names."""
        restore_helpers(self.path.rpartition(":")[0])

    @property
    def nearest_built_in(self) -> str | None:
        """The built-in model that this one is, or extends."""
        return next(filter(None, map(_built_in_name, self.cls.__mro__)), None)

    @property
    def may_be_dense(self) -> bool:
        """Whether it may make sparse features dense. A subclass is taken to read them as its parent does."""
        return not self.nearest_built_in

    @property
    def source_file(self) -> str | None:
        """That of its first method. A subclass may have no constructor, and a notebook's class has no file."""
        members = (member for owner in self.cls.written_class().__mro__ for member in vars(owner).values())
        method = next(filter(inspect.isfunction, members), None)
        return inspect.unwrap(method).__code__.co_filename if method else None

    def preset(self, data: str | None) -> Preset:
        return preset_of(self.cls, self.nearest_built_in, data) if self.nearest_built_in else Preset()

    def __reduce__(self) -> tuple[Any, ...]:
        return _found_again, (self.reference, self.code)


def find_model(model: Any) -> FoundModel:
    if isinstance(model, FoundModel):
        return model
    if isinstance(model, str) and model in MODELS:
        return FoundModel(model, model, built_in_class(model))
    if not isinstance(model, str):
        return _found(model, model)
    home, _, name = model.rpartition(":" if ":" in model else ".")
    if model.endswith(".py") or not home:
        raise GraphSSLError(f"{unknown('model', model, MODELS).message} {OUTSIDE_FORMS}")
    if not home.endswith(".py"):
        return _found(model, _class_in(import_module(home), home, name))
    with running_file(home) as module:
        return _found(f"{module.__file__}:{name}", _class_in(module, home, name), module)


def _found(reference: str | type, found: Any, named_in: ModuleType | None = None) -> FoundModel:
    if not (isinstance(found, type) and issubclass(found, nn.Module | Model)):
        raise GraphSSLError(
            f"A model must be a class that extends torch.nn.Module, and not a {type(found).__name__}. Give the "
            "class itself: each run builds its own instance."
        )
    if built_in := _built_in_name(found):
        return find_model(built_in)
    # Under a built-in model's name, it would be compared with that model's published figures.
    name = f"own_{found.__name__}" if found.__name__ in MODELS else found.__name__
    return FoundModel(name, reference, _as_model(found), code_hash(found, named_in))


def model_class(model: Any) -> type[Model]:
    """The class that trains a model. For a plain module, this is a LightningModule around it."""
    return find_model(model).cls


def preset(model: Any, data: str | None) -> dict[str, Any]:
    """The constructor arguments chosen for a built-in data set. A subclass has its parent's, and other graphs none.

    Example:
        >>> graphssl.models.preset("gcn", "cora")["hidden"]
        16
    """
    return find_model(model).preset(data).options


def _as_model(cls: type) -> type[Model]:
    model = cls if Model in cls.__mro__ else wrapped(cls)
    check_traits(model)
    return model


def _built_in_name(cls: type) -> str | None:
    path = f"{cls.__module__}.{cls.__qualname__}"
    return next((name for name in MODELS if path == f"graphssl.{MODELS[name]}"), None)


@cache
def _found_again(reference: str | type, code: str) -> FoundModel:
    """In a worker, which loads the code for itself."""
    found = find_model(reference)
    if found.code != code:
        raise GraphSSLError(
            f"The code of {found.name} was edited after it was loaded, so load it anew and run this again. If it was "
            "not, a global that it uses differs between processes, as a random one does. Set it in the constructor."
        )
    return found


def _class_in(module: ModuleType, home: str, name: str) -> Any:
    if not hasattr(module, name):
        classes = [key for key, each in vars(module).items() if isinstance(each, type) and issubclass(each, nn.Module)]
        raise unknown(f"class of {home}", name, classes or ["none, as it defines no torch.nn.Module"])
    return getattr(module, name)
