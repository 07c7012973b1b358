"""Text as a pretrained sentence-transformers model reads it. Each text is embedded once per revision, and cached."""

import hashlib
import json
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pooch
from filelock import FileLock

from graphssl.utils.digests import digest, file_digest
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.progress import show_progress

TEXTS_AT_ONCE = 512  # A stopped run loses no more than these.
MODULES_FILE, PROMPTS_FILE = "modules.json", "config_sentence_transformers.json"
SETTINGS_FILES = {"Transformer": "sentence_bert_config.json", "Pooling": "config.json", "Dense": "config.json"}


Delegate = Callable[["TextModel", list[str]], None]  # Has another machine put these texts into the cache.


class _Where(NamedTuple):
    device: str = "cpu"
    quiet: bool = False
    delegate: Delegate | None = None


_WHERE = ContextVar("where", default=_Where())  # noqa: B039 (a tuple cannot change)


@contextmanager
def embedding_on(device: object, quiet: bool, delegate: Delegate | None = None) -> Iterator[None]:
    """Where texts are embedded within this block. The data's options leave that out, as it is the run's choice."""
    token = _WHERE.set(_Where(str(device), quiet, delegate))
    try:
        yield
    finally:
        _WHERE.reset(token)


class TextModel(NamedTuple):
    """A name on the Hugging Face Hub with its commit, or a folder with a hash of its files.

    Attributes:
        prompt: What goes before each text. With None, that is the model's default prompt, if it has one.
    """

    name: str
    revision: str
    prompt: str | None = None

    @classmethod
    def asked_for(cls, name: str) -> "TextModel":
        """The model that the user's flag names, with the prompt that it offers for such a use."""
        name, revision, folder = _fetched(name, None)
        return cls(name, revision, _prompt_for_features(folder))

    def found_at(self, name: str) -> "TextModel":
        """This very model, under the name or in the folder that the user's flag gives."""
        found, revision, _ = _fetched(name, self.revision)
        if revision != self.revision:
            raise GraphSSLError(
                f"{found} is not the text model that the run was trained with. Correct --data.text_model."
            )
        return self._replace(name=found)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A row for each text, of which at least one must be filled. That of a blank text is NaN."""
        codes, distinct = pd.factorize(np.array([text if text.strip() else None for text in texts], object))
        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in distinct]
        if delegate := _WHERE.get().delegate:
            with self._cache() as cache:
                new = [text for text, row in zip(distinct, _cached_rows(cache, keys), strict=True) if not row]
            if len(new) > TEXTS_AT_ONCE:  # Fewer are done before a job could start.
                delegate(self, new)
        with self._cache() as cache:
            rows = _cached_rows(cache, keys)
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
        device, quiet, _ = _WHERE.get()
        is_folder = Path(self.name).is_dir()
        if not (_folder_hash(Path(self.name)) == self.revision if is_folder else _downloaded(self.name, self.revision)):
            raise GraphSSLError(
                f"The run's text model, {self.name}, has changed or is not on this machine. Give its name to "
                "download it, or its folder, as --data.text_model."
            )
        model = _load(self.name, None if is_folder else self.revision, may_download=False)
        with show_progress("Embedding text", len(places), quiet or len(places) <= TEXTS_AT_ONCE) as update:
            for start in range(0, len(places), TEXTS_AT_ONCE):
                batch = places[start : start + TEXTS_AT_ONCE]
                yield (
                    batch,
                    model.encode(texts[batch].tolist(), prompt=self.prompt, device=device, show_progress_bar=False),
                )
                update(start + len(batch), "")

    @contextmanager
    def _cache(self) -> Iterator[sqlite3.Connection]:
        """Held by one process at a time, so that the others wait for its work and do not repeat it."""
        folder = Path(os.environ.get("GRAPHSSL_TEXT_CACHE") or pooch.os_cache("graphssl") / "text").expanduser()
        path = folder / f"{digest([self.revision, repr(self.prompt)])}.sqlite"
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


def _cached_rows(cache: sqlite3.Connection, keys: list[bytes]) -> list[Any]:
    return [cache.execute("SELECT vector FROM texts WHERE key = ?", [key]).fetchone() for key in keys]


def _require_extra() -> None:
    if not find_spec("sentence_transformers"):
        raise GraphSSLError("--data.text_model needs sentence-transformers. Run `pip install 'graphssl[text]'`.")


def _fetched(name: str, revision: str | None) -> tuple[str, str, Path]:
    """A model's full name, its revision and its folder. Only here is one downloaded, if this machine lacks it."""
    _require_extra()
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder.resolve()), _folder_hash(folder), folder
    if name.startswith((".", "/", "~")):
        raise GraphSSLError(f"There is no folder {name}. Correct --data.text_model.")
    name = name if "/" in name else f"sentence-transformers/{name}"
    if not _downloaded(name, revision):
        _load(name, revision, may_download=True)
        _mark_absent_files(name, revision)
    if not (snapshot := _downloaded(name, revision)):
        raise GraphSSLError(
            f"This machine has only a part of the text model '{name}', and could not download the rest. Run this once "
            "where the Hugging Face Hub can be reached, or give --data.text_model the folder of a whole copy."
        )
    return name, snapshot.name, snapshot


def _downloaded(name: str, revision: str | None) -> Path | None:
    """This machine's copy, if it is whole. An interrupted download is not, nor is one that `transformers` made."""
    from huggingface_hub import try_to_load_from_cache

    def cached(file: str) -> Any:
        """Its path, None if the Hub was never asked for it, or else a mark that the model has no such file."""
        return try_to_load_from_cache(name, file, os.environ.get("SENTENCE_TRANSFORMERS_HOME"), revision)

    try:
        modules, config = cached(MODULES_FILE), cached("config.json")
    except ValueError:  # No model can have this name.
        return None
    if isinstance(modules, str):
        snapshot = Path(modules).parent
        is_whole = all(map(cached, _files_of_modules(snapshot)))
    elif modules and isinstance(config, str):  # A plain transformer, whose tokens are averaged.
        snapshot, is_whole = Path(config).parent, True
    else:
        return None
    has_weights = any(file.suffix in (".safetensors", ".bin") for file in snapshot.rglob("*"))
    return snapshot if is_whole and has_weights else None


def _mark_absent_files(name: str, revision: str | None) -> None:
    """Note in the Hub's cache which settings a model does not have. Behind some mirrors, its client does not."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    where: dict[str, Any] = {"cache_dir": os.environ.get("SENTENCE_TRANSFORMERS_HOME"), "revision": revision}
    files = (try_to_load_from_cache(name, file, **where) for file in (MODULES_FILE, "config.json"))
    if not (snapshot := next((Path(file).parent for file in files if isinstance(file, str)), None)):
        return
    for file in (MODULES_FILE, *_files_of_modules(snapshot)):
        try:
            hf_hub_download(name, file, **where)
        except Exception as error:  # Each library underneath has errors of its own.
            responses = (getattr(each, "response", None) for each in (error, error.__cause__))
            if not any(getattr(response, "status_code", None) == HTTPStatus.NOT_FOUND for response in responses):
                return  # The Hub cannot be asked, so the copy stays partial.
            mark = snapshot.parents[1] / ".no_exist" / snapshot.name / file
            with suppress(OSError):
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()


def _files_of_modules(folder: Path) -> Iterator[str]:
    """The settings that a model's modules read. Where one is missing, the library may silently take its defaults."""
    yield PROMPTS_FILE
    for module in _settings_in(folder / MODULES_FILE) or []:
        kind = module["type"].rpartition(".")[2]
        if (file := SETTINGS_FILES.get(kind)) and not {"/", ".."} & {*PurePosixPath(module["path"]).parts}:
            yield PurePosixPath(module["path"], file).as_posix()


def _prompt_for_features(folder: Path) -> str | None:
    """The model's prompt for classification, or else its default one, or else that for documents."""
    settings = _settings_in(folder / PROMPTS_FILE) or {}
    prompts = {name.lower(): prompt for name, prompt in (settings.get("prompts") or {}).items()}
    default = (settings.get("default_prompt_name") or "").lower()
    names = ("classification", default, "document", "passage", "corpus")
    return next((prompts[name] for name in names if prompts.get(name)), None)


def _settings_in(file: Path) -> Any:
    """None if there is no such file, or if it is damaged, which loading the model then reports."""
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None


def _load(name: str, revision: str | None, may_download: bool) -> Any:
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    if not may_download or _WHERE.get().quiet:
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
    return digest(list(shown), [file_digest(file) for file in shown.values()])
