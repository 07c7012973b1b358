"""Which code is the user's own, and which of their files a file imports."""

import ast
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))


def is_installed(module: str | None) -> bool:
    """Whether a module belongs to Python or to a library, and so is not the user's own."""
    if module is None or module.partition(".")[0] in ("graphssl", *sys.stdlib_module_names):
        return True
    return module != "__main__" and place_of(module).startswith(_LIBRARIES)


def place_of(module: str) -> str:
    """The file of a loaded module, or the folder of a package that has no `__init__.py`. Empty if it has neither."""
    members = getattr(sys.modules.get(module), "__dict__", {})
    return str(members.get("__file__") or next(iter(members.get("__path__", ())), ""))


def sources(files: Iterable[Path]) -> list[str]:
    """The code of these files and of all the user's own that they import, without comments or layout."""
    found, waiting = dict[Path, str](), list(files)
    while waiting:
        if (file := waiting.pop().resolve()) in found:
            continue
        with suppress(OSError, SyntaxError, ValueError):  # Python could not import it either.
            tree = ast.parse(file.read_bytes())
            found[file] = code = ast.unparse(tree)
            waiting += _imported_by(tree, file)
            if "import_module(" in code or "__import__(" in code:  # It may import any file nearby.
                waiting += [*file.parent.glob("*.py"), *file.parent.glob("*/*.py")]
    return sorted(found.values())


def files_of(module: str) -> list[Path]:
    """Those that importing this module would run, unless it is a library's. Nothing is imported."""
    top, *rest = module.split(".")
    with suppress(ImportError, ValueError):
        if not is_installed(top) and (spec := importlib.util.find_spec(top)):
            places = spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")]
            return [file for place in places if not place.startswith(_LIBRARIES) for file in _along(Path(place), rest)]
    return []


def _imported_by(tree: ast.Module, file: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from files_of(alias.name)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if node.module else alias.name
                yield from _along(file.parents[node.level - 1], name.split(".")) if node.level else files_of(name)


def _along(place: Path, names: list[str]) -> list[Path]:
    paths = [place.joinpath(*names[:depth]) for depth in range(len(names) + 1)]
    return [file for path in paths for file in (Path(f"{path}.py"), path / "__init__.py") if file.is_file()]
