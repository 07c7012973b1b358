"""Finding a model: by a built-in name, as `file.py:Class`, by an import path, or as a class."""

import importlib
import linecache
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

import yaml
from torch import nn

from graphssl.data.graph import digest
from graphssl.errors import GraphSSLError, unknown
from graphssl.models.built_in import MODELS, built_in_class
from graphssl.models.code_hash import code_hash
from graphssl.models.model import Model
from graphssl.models.plain_module import wrapped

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

    def preset(self, data: str | None) -> dict[str, Any]:
        return {} if self.code else dict(_presets(self.name).get(data, {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return _found_again, (self.reference, self.code)


def find_model(model: Any) -> FoundModel:
    if isinstance(model, FoundModel):
        return model
    if isinstance(model, str) and model in MODELS:
        return FoundModel(model, model, _as_model(built_in_class(model)))
    reference, found = _import(model) if isinstance(model, str) else (model, model)
    if not (isinstance(found, type) and issubclass(found, nn.Module | Model)):
        raise GraphSSLError(
            f"A model must be a class that extends torch.nn.Module, and not a {type(found).__name__}. Give the "
            "class itself: each run builds its own instance."
        )
    for name in MODELS:
        if f"{found.__module__}.{found.__qualname__}" == f"graphssl.models.{MODELS[name]}":
            return find_model(name)
    # Under a built-in model's name, it would be compared with that model's published figures.
    name = f"own_{found.__name__}" if found.__name__ in MODELS else found.__name__
    return FoundModel(name, reference, _as_model(found), code_hash(found))


def model_class(model: Any) -> type[Model]:
    """The class that trains a model. For a plain module, this is a LightningModule around it."""
    return find_model(model).cls


def preset(model: str, data: str | None) -> dict[str, Any]:
    """The constructor arguments chosen for a built-in data set. Any other graph gets the defaults."""
    return find_model(model).preset(data)


def describe_failure(error: BaseException, file: str | None) -> str:
    """An exception in the user's code as one sentence, with the last line of `file` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    place = f" at line {lines[-1]} of {file}" if lines else ""
    return f"{type(error).__name__}{place}: {' '.join(str(error).split())[:300].rstrip('.')}."


def _as_model(cls: type) -> type[Model]:
    model = wrapped(cls) if Model not in cls.__mro__ else cls
    for trait, known in {
        "family": ("features", "graph", "joint"),
        "new_nodes_need": ("features", "graph", None),
    }.items():
        if getattr(model, trait) not in known:
            raise unknown(f"{trait} of {cls.__name__}", str(getattr(model, trait)), map(str, known))
    return model


@cache
def _presets(model: str) -> dict[str | None, dict[str, Any]]:
    file = files("graphssl") / "presets" / f"{model}.yaml"
    return yaml.safe_load(file.read_text()) if file.is_file() else {}


@cache
def _found_again(reference: str | type, code: str) -> FoundModel:
    """In a worker, which loads the code for itself."""
    found = find_model(reference)
    if found.code != code:
        raise GraphSSLError(f"The code of {found.name} was edited after it was loaded. Load it and run again.")
    return found


def _import(text: str) -> tuple[str, Any]:
    home, _, name = text.rpartition(":" if ":" in text else ".")
    if text.endswith(".py") or not home:
        raise GraphSSLError(f"{unknown('model', text, MODELS).message} {OUTSIDE_FORMS}")
    file = Path(home).expanduser().resolve() if home.endswith(".py") else None
    if file and not file.is_file():
        raise GraphSSLError(f"The model's file {home} does not exist. Check the path.")
    try:
        module = _run_file(file, file.read_bytes()) if file else _import_module(home)
    except (Exception, SystemExit) as error:
        cause = describe_failure(error, str(file))
        raise GraphSSLError(
            f"Cannot import {home}. {cause} {'Correct the file.' if file else OUTSIDE_FORMS}"
        ) from error
    if not hasattr(module, name):
        classes = [key for key, each in vars(module).items() if isinstance(each, type) and issubclass(each, nn.Module)]
        raise unknown(f"class of {home}", name, classes or ["none, as it defines no torch.nn.Module"])
    return f"{file}:{name}" if file else text, getattr(module, name)


def _import_module(name: str) -> ModuleType:
    """As `python -m` would, this also looks in the working folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    return importlib.import_module(name)


@cache
def _run_file(file: Path, source: bytes) -> ModuleType:
    """The file as a module, run once for each content that it has had. It can import the files beside it."""
    module = ModuleType(f"graphssl_model_{digest([str(file), source.hex()])}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    linecache.checkcache(str(file))
    exec(compile(source, file, "exec"), vars(module))  # Not an import, whose cache can miss an edit within a second.
    return module
