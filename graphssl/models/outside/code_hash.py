"""A hash of a user's code, so that editing it makes a new run.

It covers the source of the user's files. It also covers the class as it is in memory, since a notebook has no file,
a file can change after it was imported, and a constant can be set from outside.
"""

import dis
import importlib
import inspect
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch
from torch import nn

from graphssl.models.outside.source_files import files_of, is_installed, sources
from graphssl.utils.digests import digest

# PyG writes these methods into a layer's class when the first such layer is built.
_GENERATED = re.compile(r"(_orig_|_jinja_)?(propagate|edge_updater)|(edge_)?collect")
_BOOKKEEPING = re.compile(r"__\w+__|_abc_impl|search_space")
# Where methods, properties, caches and TorchScript keep their function.
_HOLDERS = ("__func__", "fget", "func", "__wrapped__", "_torchdynamo_inline")
_DEVICE = re.compile(r"cpu|mps|cuda(:\d+)?")
# A run of the user's model keeps its identity wherever graphssl keeps the classes that the model extends.
_HASHED_AS = {
    "graphssl.models.framework.node_classifier": "graphssl.models.base",
    "graphssl.models.framework.model": "graphssl.models.model",
    "graphssl.data.tensors.batches": "graphssl.data.batches",
}
_CODE = (type, FunctionType, ModuleType)


def code_hash(cls: type, named_in: ModuleType | None = None) -> str:
    """Covers the class, all of the user's own that it refers to, and the files that hold or import any of that."""
    if is_installed(cls.__module__):
        package, file = sys.modules[cls.__module__.partition(".")[0]], Path(inspect.getfile(cls))
        return digest([cls.__qualname__, str(getattr(package, "__version__", "")), file.read_bytes().hex()])
    seen: dict[int, Any] = {}
    lines = list(_describe(cls, seen))
    modules = {named_in, *(inspect.getmodule(each) for each in seen.values() if isinstance(each, _CODE))}
    # A script counts as a notebook: its file also holds the experiment, which is no part of the model.
    own = [
        module for module in modules if module and module.__name__ != "__main__" and not is_installed(module.__name__)
    ]
    return digest(lines, sources(Path(path) for module in own if (path := getattr(module, "__file__", None))))


def object_hash(thing: Any) -> str:
    """Covers an object's attributes, and its class if that is the user's own."""
    return digest(list(_describe([type(thing), vars(thing)], {})))


def _describe(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    """Lines that change when `value` does. `seen` keeps its objects alive, so that their ids stay theirs."""
    if _depends_on_the_process(value):
        yield type(value).__name__
    elif isinstance(value, str | bytes | int | float | None):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(line for item in value for line in _describe(item, seen))
    elif isinstance(value, tuple) or id(value) not in seen:
        seen[id(value)] = value
        title, parts = _open(value)
        yield f"{title}, in {len(parts)} parts"
        for part in parts:
            yield from _describe(part, seen)


def _depends_on_the_process(value: Any) -> bool:
    """A worker, or a job on a node with a GPU, must arrive at the same hash as the command that sent it."""
    return isinstance(value, torch.device | logging.Logger) or (
        isinstance(value, str) and bool(_DEVICE.fullmatch(value))
    )


def _open(value: Any) -> tuple[str, list[Any]]:
    """What a thing is, and what it is made of. A library's code is known by its full name alone."""
    if isinstance(value, list | tuple | dict):
        return "items", list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, CodeType):
        return value.co_code.hex(), [value.co_names, value.co_consts]
    if isinstance(value, ModuleType):
        return value.__name__, [] if is_installed(value.__name__) else _members(value)
    if isinstance(value, type | FunctionType):
        if is_installed(value.__module__):
            return f"{_HASHED_AS.get(value.__module__, value.__module__)}.{value.__name__}", []
        parts = [*value.__bases__, *_members(value)] if isinstance(value, type) else _function_parts(value)
        return value.__name__, parts
    if isinstance(value, partial):
        return "partial", [value.func, value.args, value.keywords]
    if inner := [getattr(value, name) for name in _HOLDERS if hasattr(value, name)]:
        return "wrapper", inner
    if hasattr(value, "tolist"):  # The text of a long array leaves most of it out.
        return str(value.tolist()), []
    state = getattr(value, "__dict__", {})
    if is_installed(type(value).__module__) or isinstance(value, nn.Module):
        # A transform's or a layer's settings count, but neither its weights nor the state of a logger.
        state = {
            name: each for name, each in state.items() if callable(value) and name[0] != "_" and name != "training"
        }
    return re.sub(r" at 0x\w+", "", repr(value)), [type(value), state]


def _members(owner: type | ModuleType) -> list[tuple[str, Any]]:
    def counts(name: str, member: Any) -> bool:
        is_written_here = isinstance(member, FunctionType) and member.__module__ == getattr(owner, "__module__", None)
        return is_written_here or not (_BOOKKEEPING.fullmatch(name) or _GENERATED.fullmatch(name))

    return [(name, member) for name, member in sorted(vars(owner).items()) if counts(name, member)]


def _function_parts(function: FunctionType) -> list[Any]:
    steps, space = list(_instructions(function.__code__)), function.__globals__
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    if {"globals", "eval"} & {*names} or {"sys", "__name__"} <= {*names}:  # It may look up any name.
        names = [name for name in space if not name.startswith("_")]
    parts = [function.__code__, function.__defaults__, function.__kwdefaults__, *map(space.get, names)]
    for module in (step.argval for step in steps if step.opname == "IMPORT_NAME" and files_of(step.argval)):
        with suppress(ImportError):
            parts.append(importlib.import_module(module))
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is empty.
            parts.append(cell.cell_contents)
    return parts


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of a function, and of the functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
