"""Checking where a command is about to write a table."""

from collections.abc import Iterable
from pathlib import Path

from graphssl.utils.errors import GraphSSLError


def check_destination(out: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in map(Path.expanduser, inputs)):
        raise GraphSSLError(f"Writing there would overwrite the input {out}. Choose another file.")
    if out.suffix.lower() != ".csv":
        raise GraphSSLError(f"The table is written as CSV, not as {out}. End the name with .csv.")
    if out.exists() and not overwrite:
        raise GraphSSLError(f"{out} exists. Choose another name, or add --overwrite.")
