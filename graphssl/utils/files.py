"""Writing files so that a kill or a full disk never leaves half of one."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from graphssl.utils.errors import GraphSSLError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file beside `path` that replaces it only once it is complete."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise GraphSSLError(
            f"Cannot write {path}: {error.strerror or error}. Nothing saved earlier was lost. "
            "Free some space or choose another place, then run the command again."
        ) from error


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise GraphSSLError(f"{path} is missing or damaged. Train the run again into a new folder.") from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder for this job alone. The system releases the lock however the process ends."""
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise GraphSSLError(f"Another job is running in {folder}. Wait for it, or choose another --out.") from error
    except OSError as error:
        raise GraphSSLError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error
    try:
        yield
    finally:
        lock.release()


def absolute_paths(given: Any) -> str | list[str] | None:
    """A path or a list of them, as text. None for a Python object."""
    paths = given if isinstance(given, list) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return None
    texts = [str(Path(path).expanduser().absolute()) for path in paths]
    return texts if isinstance(given, list) else texts[0]
