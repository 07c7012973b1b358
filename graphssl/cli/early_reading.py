"""Reading a user's small files before torch is loaded, so that a question about them comes at once.

Whatever is unusual is left to `fit` itself, which checks every flag before it reads anything.
"""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from graphssl.cli.parser import Parser
from graphssl.data.options import DataOptions, as_options
from graphssl.experiments.split_data import SplitData
from graphssl.runs.manifest import MANIFEST_FILE
from graphssl.utils.arguments import Is, arguments_of
from graphssl.utils.errors import GraphSSLError

MOST_BYTES = 20_000_000  # With more, a misspelt model would wait longer for the files than for torch.


def plain_flags(argv: list[str]) -> dict[str, Any] | None:
    """The flags by their dotted names. None if they hold a mistake, --help, or a config that may set anything."""
    parser = Parser("fit", None, add_help=False)
    parser.add_settings("", "data.", arguments_of(DataOptions))
    for name in ("data", "model", "seed", "out", "threads"):
        parser.add_setting(name, "")
    for name in ("quiet", "replay", "shuffle_graph"):
        parser.add_setting(name, "", nargs="?", const=True)
    for section in ("model", "trainer", "wandb"):
        parser.add_any_of(section, argv)
    try:
        with redirect_stdout(io.StringIO()):  # The full parser makes the same remarks.
            flags = vars(parser.parse(argv))
    except GraphSSLError:
        return None
    return None if "model.name" in flags else flags


def read_small_files(flags: dict[str, Any]) -> SplitData | None:
    """The data as the run would read it, or None if the run has to."""
    options, seed = _data_options(flags), flags.get("seed", "0")
    # A text model needs torch, and a run that has begun may have a reading of its own.
    if options is None or options.text_model or not seed.isdecimal() or _has_begun(flags.get("out")):
        return None
    given = (getattr(options, name) for name in arguments_of(DataOptions).that_are(Is.INPUT))
    paths = [path for each in given if each for path in (each if isinstance(each, list) else [each])]
    if not paths or sum(map(_size, paths)) > MOST_BYTES:
        return None
    return SplitData.read(options, int(seed))


def _data_options(flags: dict[str, Any]) -> DataOptions | None:
    known = arguments_of(DataOptions)
    given = {name.removeprefix("data."): value for name, value in flags.items() if name.startswith("data.")}
    named, files = as_options(flags.get("data")), known.that_are(Is.INPUT)
    if "None" in flags.values() or "," in flags.get("data", "") or named.keys() & given.keys():
        return None  # These have meanings that only the full settings know.
    try:
        typed = {name: known[name].checked(f"--data.{name}", given[name]) for name in given if name not in files}
        return DataOptions(**(named | given | typed))
    except GraphSSLError:
        return None


def _has_begun(out: str | None) -> bool:
    return out is not None and _size(Path(out, MANIFEST_FILE)) > 0


def _size(path: str | Path) -> int:
    """What is wrong with a path is said by whoever opens it."""
    try:
        return Path(path).expanduser().stat().st_size
    except (OSError, RuntimeError):  # The second is for a "~" that is nobody's home.
        return 0
