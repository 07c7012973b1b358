"""A hash of a user's model, so that editing it makes a new run.

It covers the code as loaded, and not the file. A notebook has no file, a file can change after it was imported,
and a comment or another model in the same file changes no result.
"""

import dis
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from graphssl.data.graph import digest

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))


def code_hash(cls: type) -> str:
    """Covers the class, and the user's own classes, functions and constants that it refers to, at any depth."""
    if not _is_installed(cls.__module__):
        return digest(list(_describe(cls, [])))
    package, file = sys.modules[cls.__module__.partition(".")[0]], Path(inspect.getfile(cls))
    return digest([cls.__qualname__, str(getattr(package, "__version__", "")), file.read_bytes().hex()])


def _is_installed(module: str | None) -> bool:
    if module is None or module.partition(".")[0] in ("graphssl", *sys.stdlib_module_names):
        return True
    return module != "__main__" and str(getattr(sys.modules.get(module), "__file__", "")).startswith(_LIBRARIES)


def _describe(value: Any, seen: list[Any], names: tuple[str, ...] = ()) -> Iterator[str]:
    """Lines that change when `value` does. Of a module, only the members in `names` count."""
    if isinstance(value, str | bytes | int | float | None):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(line for item in value for line in _describe(item, seen))
    elif isinstance(value, list | tuple | dict):
        yield f"{len(value)} items"
        for item in value.items() if isinstance(value, dict) else value:
            yield from _describe(item, seen)
    elif isinstance(value, CodeType):
        yield from _describe((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, partial):
        yield from _describe((value.func, value.args, value.keywords), seen)
    elif isinstance(value, ModuleType):
        if not _is_installed(value.__name__) and (value, names) not in seen:
            seen.append((value, names))
            for name in filter(vars(value).__contains__, names):
                yield from _describe(vars(value)[name], seen, names)
    elif not inspect.isroutine(value) and not inspect.isclass(value):  # An object, such as a set of options.
        yield from _describe(type(value), seen)
        if not _is_installed(type(value).__module__) or type(value).__name__.endswith("Namespace"):
            yield from _once(value, getattr(value, "__dict__", None), seen)
    else:
        yield value.__name__
        if not _is_installed(getattr(value, "__module__", None)):
            yield from _once(value, _class_parts(value) if inspect.isclass(value) else _function_parts(value), seen)


def _once(owner: Any, parts: Any, seen: list[Any]) -> Iterator[str]:
    if not any(owner is other for other in seen):
        seen.append(owner)
        function = inspect.unwrap(owner) if inspect.isroutine(owner) else None
        names = tuple(_names(function.__code__)) if isinstance(function, FunctionType) else ()
        for part in parts if isinstance(parts, list) else [parts]:
            yield from _describe(part, seen, names)


def _class_parts(cls: type) -> list[Any]:
    parts: list[Any] = [*cls.__bases__]
    for name, member in sorted(vars(cls).items()):
        member = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if isinstance(member, FunctionType):
            # PyG adds generated methods to a layer's class when the first one is built.
            parts += [name, member] if member.__module__ == cls.__module__ else []
        elif not name.startswith(("__", "_abc_")) and name != "search_space":
            parts += [name, member]
    return parts


def _function_parts(routine: Any) -> list[Any]:
    function = inspect.unwrap(routine)
    if not isinstance(function, FunctionType):
        return []
    parts = [function.__code__, function.__defaults__, function.__kwdefaults__]
    parts += [function.__globals__[name] for name in _names(function.__code__, True) if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is empty.
            parts.append(cell.cell_contents)
    return parts


def _names(code: CodeType, globals_only: bool = False) -> Iterator[str]:
    """The names that a function and those inside it use."""
    loaded = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    yield from loaded if globals_only else code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant, globals_only)
