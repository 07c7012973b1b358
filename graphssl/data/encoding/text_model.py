"""Text as a pretrained sentence-transformers model reads it. Each text is embedded once per revision, and cached."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pooch
from filelock import FileLock

from graphssl.utils.digests import digest
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.progress import show_progress

TEXTS_AT_ONCE = 512  # A stopped run loses no more than these.
_DEVICE_AND_QUIET = ContextVar("device_and_quiet", default=("cpu", False))


@contextmanager
def embedding_on(device: object, quiet: bool) -> Iterator[None]:
    """Where texts are embedded within this block. The data's options leave that out, as it is the run's choice."""
    token = _DEVICE_AND_QUIET.set((str(device), quiet))
    try:
        yield
    finally:
        _DEVICE_AND_QUIET.reset(token)


class TextModel(NamedTuple):
    """A name on the Hugging Face Hub with its commit, or a folder with a hash of its files."""

    name: str
    revision: str

    @classmethod
    def asked_for(cls, name: str, revision: str | None = None) -> "TextModel":
        """The model that the user's flag names. Only here is one downloaded, and only if this machine lacks it."""
        _require_extra()
        if (folder := Path(name).expanduser()).is_dir():
            found = cls(str(folder.resolve()), _folder_hash(folder))
        elif name.startswith((".", "/", "~")):
            raise GraphSSLError(f"There is no folder {name}. Correct --data.text_model.")
        else:
            name = name if "/" in name else f"sentence-transformers/{name}"
            if not _downloaded(name, revision):
                _load(name, revision, may_download=True)
            found = cls(name, _downloaded(name, revision) or "")
        if found.revision != (revision or found.revision):
            raise GraphSSLError(
                f"{name} is not the text model that the run was trained with. Correct --data.text_model."
            )
        return found

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A row for each text, of which at least one must be filled. That of a blank text is NaN."""
        codes, distinct = pd.factorize(np.array([text if text.strip() else None for text in texts], object))
        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in distinct]
        with self._cache() as cache:
            rows = [cache.execute("SELECT vector FROM texts WHERE key = ?", [key]).fetchone() for key in keys]
            # Texts of like length need little padding.
            missing = sorted((place for place, row in enumerate(rows) if not row), key=lambda at: len(distinct[at]))
            for places, vectors in self._computed(distinct, missing) if missing else ():
                for place, vector in zip(places, vectors, strict=True):
                    rows[place] = (vector.astype("<f4").tobytes(),)
                with cache:
                    cache.executemany("INSERT INTO texts VALUES (?, ?)", [(keys[at], *rows[at]) for at in places])
        known = [np.frombuffer(vector, "<f4") for (vector,) in rows]
        return np.stack([*known, np.full_like(known[0], np.nan)])[codes]

    def _computed(self, texts: np.ndarray, places: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
        _require_extra()
        device, quiet = _DEVICE_AND_QUIET.get()
        is_folder = Path(self.name).is_dir()
        if self.revision != (_folder_hash(Path(self.name)) if is_folder else _downloaded(self.name, self.revision)):
            raise GraphSSLError(
                f"The run's text model, {self.name}, has changed or is not on this machine. Give its name to "
                "download it, or its folder, as --data.text_model."
            )
        model = _load(self.name, None if is_folder else self.revision, may_download=False)
        with show_progress("Embedding text", len(places), quiet or len(places) <= TEXTS_AT_ONCE) as update:
            for start in range(0, len(places), TEXTS_AT_ONCE):
                batch = places[start : start + TEXTS_AT_ONCE]
                yield batch, model.encode(texts[batch].tolist(), device=device, show_progress_bar=False)
                update(start + len(batch), "")

    @contextmanager
    def _cache(self) -> Iterator[sqlite3.Connection]:
        """Held by one process at a time, so that the others wait for its work and do not repeat it."""
        folder = Path(os.environ.get("GRAPHSSL_TEXT_CACHE") or pooch.os_cache("graphssl") / "text").expanduser()
        path = folder / f"{digest([self.revision])}.sqlite"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")), closing(sqlite3.connect(path)) as cache:
                cache.execute("CREATE TABLE IF NOT EXISTS texts (key BLOB PRIMARY KEY, vector BLOB)")
                yield cache
        except BrokenPipeError:
            raise
        except (OSError, sqlite3.Error) as error:
            raise GraphSSLError(
                f"Cannot cache embeddings in {path}: {error}. Delete it, or set GRAPHSSL_TEXT_CACHE to another folder."
            ) from error


def _require_extra() -> None:
    if not find_spec("sentence_transformers"):
        raise GraphSSLError("--data.text_model needs sentence-transformers. Run `pip install 'graphssl[text]'`.")


def _downloaded(name: str, revision: str | None) -> str | None:
    """The commit of this machine's copy, if it has one with weights. An interrupted download has none."""
    from huggingface_hub import try_to_load_from_cache

    folder = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    try:
        files = [try_to_load_from_cache(name, file, folder, revision) for file in ("modules.json", "config.json")]
    except ValueError:  # No model can have this name.
        return None
    snapshot = next((Path(file).parent for file in files if isinstance(file, str)), None)
    has_weights = snapshot and any(file.suffix in (".safetensors", ".bin") for file in snapshot.rglob("*"))
    return snapshot.name if snapshot and has_weights else None


def _load(name: str, revision: str | None, may_download: bool) -> Any:
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    if not may_download or _DEVICE_AND_QUIET.get()[1]:
        disable_progress_bar()
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)  # The Hub's client logs each attempt, and the error below says it all.
    try:
        with torch.random.fork_rng(devices=[]):
            return SentenceTransformer(
                name, device="cpu", revision=revision, trust_remote_code=False, local_files_only=not may_download
            )
    except Exception as error:  # Each library underneath has errors of its own.
        cause = "it needs code of its own, which is never run" if "trust_remote_code" in str(error) else str(error)
        raise GraphSSLError(
            f"Cannot load the text model '{name}': {cause.strip().splitlines()[0][:160].rstrip('.')}. Give "
            "--data.text_model the folder of a sentence-transformers model, or its name on the Hugging Face Hub."
        ) from error
    finally:
        logging.disable(earlier)


def _folder_hash(folder: Path) -> str:
    files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
    names = {file.relative_to(folder).as_posix(): file for file in files}
    shown = {name: file for name, file in names.items() if "/." not in f"/{name}"}
    return digest(list(shown), [_file_hash(file, file.stat().st_mtime_ns) for file in shown.values()])


@lru_cache(maxsize=256)
def _file_hash(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
