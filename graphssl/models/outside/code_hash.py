"""A hash of a user's code, so that editing it makes a new run.

It covers the code as loaded, and not the file. A notebook has no file, a file can change after it was imported,
and a comment or another model in the same file changes no result.
"""

import dis
import importlib
import importlib.util
import inspect
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from torch import nn

from graphssl.digests import digest

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
# PyG writes these methods into a layer's class when the first such layer is built.
_GENERATED = re.compile(r"(_orig_|_jinja_)?(propagate|edge_updater)|(edge_)?collect")
_BOOKKEEPING = re.compile(r"__\w+__|_abc_impl|search_space")


def code_hash(cls: type) -> str:
    """Covers the class, and all of the user's own that it refers to: classes, functions, modules and constants."""
    if not is_installed(cls.__module__):
        return digest(list(_describe(cls, {})))
    package, file = sys.modules[cls.__module__.partition(".")[0]], Path(inspect.getfile(cls))
    return digest([cls.__qualname__, str(getattr(package, "__version__", "")), file.read_bytes().hex()])


def object_hash(thing: Any) -> str:
    """Covers an object's attributes, and its class if that is the user's own."""
    return digest(list(_describe([type(thing), vars(thing)], {})))


def is_installed(module: str | None) -> bool:
    """Whether a module belongs to Python or to a library, and so is not the user's own."""
    if module is None or module.partition(".")[0] in ("graphssl", *sys.stdlib_module_names):
        return True
    return module != "__main__" and str(getattr(sys.modules.get(module), "__file__", "")).startswith(_LIBRARIES)


def _describe(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    """Lines that change when `value` does. `seen` keeps its objects alive, so that their ids stay theirs."""
    if isinstance(value, str | bytes | int | float | None):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(line for item in value for line in _describe(item, seen))
    elif isinstance(value, tuple) or id(value) not in seen:
        seen[id(value)] = value
        title, parts = _open(value)
        yield f"{title}, in {len(parts)} parts"
        for part in parts:
            yield from _describe(part, seen)


def _open(value: Any) -> tuple[str, list[Any]]:
    """What a thing is, and what it is made of. A library's code is known by its name alone."""
    if isinstance(value, list | tuple | dict):
        return "items", list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, CodeType):
        return value.co_code.hex(), [value.co_names, value.co_consts]
    if isinstance(value, ModuleType):
        return value.__name__, [] if is_installed(value.__name__) else _members(value)
    if isinstance(value, type):
        return value.__name__, [] if is_installed(value.__module__) else [*value.__bases__, *_members(value)]
    if isinstance(value, FunctionType):
        return value.__name__, [] if is_installed(value.__module__) else _function_parts(value)
    if isinstance(value, partial):
        return "partial", [value.func, value.args, value.keywords]
    # Methods, properties and caches hold a function.
    if inner := [getattr(value, name) for name in ("__func__", "fget", "func", "__wrapped__") if hasattr(value, name)]:
        return "wrapper", inner
    if hasattr(value, "tolist"):  # The text of a long array leaves most of it out.
        return str(value.tolist()), []
    is_own = not is_installed(type(value).__module__) and not isinstance(value, nn.Module)
    return re.sub(r" at 0x\w+", "", repr(value)), [type(value), getattr(value, "__dict__", None) if is_own else None]


def _members(owner: type | ModuleType) -> list[tuple[str, Any]]:
    def counts(name: str, member: Any) -> bool:
        is_written_here = isinstance(member, FunctionType) and member.__module__ == getattr(owner, "__module__", None)
        return is_written_here or not (_BOOKKEEPING.fullmatch(name) or _GENERATED.fullmatch(name))

    return [(name, member) for name, member in sorted(vars(owner).items()) if counts(name, member)]


def _function_parts(function: FunctionType) -> list[Any]:
    parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    for step in _instructions(function.__code__):
        if step.opname == "LOAD_GLOBAL" and step.argval == "globals":  # It may look up any name.
            parts += [member for name, member in function.__globals__.items() if not name.startswith("_")]
        elif step.opname == "LOAD_GLOBAL":
            parts.append(function.__globals__.get(step.argval))
        elif step.opname == "IMPORT_NAME":
            parts.append(_own_module(step.argval))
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


def _own_module(name: str) -> ModuleType | None:
    """What a function imports when it runs, unless that is a library's."""
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name.partition(".")[0])
        if spec and not is_installed(spec.name) and not str(spec.origin).startswith(_LIBRARIES):
            return importlib.import_module(name)
    return None
