"""Loading the code of a model that the user has named, and saying where it failed."""

import importlib
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from graphssl.models.outside.source_files import is_installed, place_of
from graphssl.utils.digests import digest
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.interrupts import Interrupted

MODULE_PREFIX = "graphssl_model_"
_helpers: dict[str, dict[str, ModuleType]] = {}  # For each model's file, the user's modules that it imported.


def import_module(name: str) -> ModuleType:
    _search_last(Path.cwd())  # As `python -m` would.
    with _explaining(name, None, "Check the path, or name the model as file.py:Class."):
        return importlib.import_module(name)


@contextmanager
def running_file(path: str) -> Iterator[ModuleType]:
    """The file as a module, run anew with the files that it imports from beside it or from the working folder.

    Python's own cache would miss an edit, and would lend one folder's `layers.py` to the model of another.
    """
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise GraphSSLError(f"The model's file {path} does not exist. Check the path.")
    _forget_helpers()
    importlib.invalidate_caches()
    linecache.checkcache()
    folder, loaded, writes_no_cache = str(file.parent), set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, folder)
    _search_last(Path.cwd())
    sys.dont_write_bytecode = True  # A cached file counts as fresh if the edit came within a second.
    try:
        with _explaining(path, str(file), "Correct the file."):
            source = file.read_bytes()
            module = ModuleType(f"{MODULE_PREFIX}{digest([str(file), source.hex()])}")
            module.__file__, sys.modules[module.__name__] = str(file), module
            exec(compile(source, file, "exec"), vars(module))
        yield module
    finally:
        sys.dont_write_bytecode = writes_no_cache
        sys.path.remove(folder)
        _search_last(file.parent)  # For the imports that a method makes when it runs.
        names = (name for name in set(sys.modules) - loaded if not name.startswith(MODULE_PREFIX))
        _helpers[str(file)] = {name: sys.modules[name] for name in names if _is_helper(name, file.parent)}


def restore_helpers(file: str) -> None:
    """Put back the modules of a model's file, since PyG looks a layer's module up by name when it builds one."""
    if any(sys.modules.get(name) is not module for name, module in _helpers.get(file, {}).items()):
        _forget_helpers()
        sys.modules.update(_helpers[file])


def describe_failure(error: BaseException, file: str | None) -> str:
    """An exception in the user's code as one sentence, with the last line of `file` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    place = f" at line {lines[-1]} of {file}" if lines else ""
    return f"{type(error).__name__}{place}: {' '.join(str(error).split())[:300].rstrip('.')}."


def _forget_helpers() -> None:
    """Along with the code that PyG generated for their layers, which it caches by the names of module and class."""
    for name, module in [entry for helpers in _helpers.values() for entry in helpers.items()]:
        if sys.modules.get(name) is module:
            for each in list(filter(re.compile(rf"{name}(_\w+_(propagate|edge_updater))?").fullmatch, sys.modules)):
                del sys.modules[each]


def _search_last(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _is_helper(name: str, folder: Path) -> bool:
    """A library in editable form may lie deeper in the working folder, and must not be imported twice."""
    top = name.partition(".")[0]
    homes = (folder, Path.cwd() / top, Path.cwd() / f"{top}.py")
    return not is_installed(name) and any(map(Path(place_of(name)).is_relative_to, homes))


@contextmanager
def _explaining(name: str, file: str | None, remedy: str) -> Iterator[None]:
    try:
        yield
    except Interrupted:
        raise
    except (Exception, SystemExit) as error:
        if "no known parent package" in str(error):
            remedy = "Name the model by its import path, as in package.module.Class."
        raise GraphSSLError(f"Cannot import {name}. {describe_failure(error, file)} {remedy}") from error
