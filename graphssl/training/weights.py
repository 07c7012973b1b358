"""Checkpoint files: written whole or not at all, and read without unpickling code."""

import errno
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import atomic_write

RETRAIN = "Train the run again into a new folder."
RESTART = "Delete it to train this run from the start."
_DAMAGE = (OSError, RuntimeError, EOFError, ValueError, LookupError, pickle.UnpicklingError, zipfile.BadZipFile)


def checkpoint_file(stem: Path) -> Path:
    return stem.with_name(f"{stem.name}.ckpt")


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    with atomic_write(path) as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # How torch reports that the file refused a write.
            raise error.__context__ or OSError(errno.EIO, str(error)) from None


def read_checkpoint(path: Path, remedy: str = RETRAIN) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch stores a checksum with each tensor, but never looks at it.
                raise ValueError("a checksum is wrong")
        return torch.load(path, map_location="cpu", weights_only=True)
    except _DAMAGE as error:
        raise GraphSSLError(f"{path} is missing or damaged. {remedy}") from error
