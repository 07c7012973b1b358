"""A run folder: whose it is, and what state it is in."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from graphssl.errors import GraphSSLError
from graphssl.files import PARTIAL_SUFFIX, write_text
from graphssl.runs.finished import METRICS_FILE, NODES_FILE
from graphssl.runs.migrations import FORMAT
from graphssl.runs.record import RESULT_FILE, Record, read_record

MANIFEST_FILE = "run.json"
CONFIG_FILE = "config.yaml"
PREDICTIONS_FILE = "predictions.csv"
BEST_FILE = "best.ckpt"
RESUME_FILE = "last.ckpt"
OUTPUTS = (CONFIG_FILE, PREDICTIONS_FILE, BEST_FILE, RESUME_FILE, METRICS_FILE, NODES_FILE)


@dataclass(frozen=True)
class RunFolder:
    path: Path
    identity: str

    def finished_record(self) -> Record | None:
        """This run's record, if it has finished here."""
        if not (self.path / RESULT_FILE).exists():
            return None
        record = read_record(self.path)
        if record.identity != self.identity:
            raise self._taken(f"a different run ({record.model} on {record.data}, seed {record.seed})")
        return record

    @contextmanager
    def claimed(self, manifest: dict[str, Any]) -> Iterator[None]:
        """Hold the folder for this run alone. The system releases the lock however the process ends."""
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise GraphSSLError(
                f"Another job is running in {self.path}. Wait for it, or choose another --out."
            ) from error
        except OSError as error:
            raise GraphSSLError(f"Cannot write to {self.path}: {error.strerror}. Choose another --out.") from error
        try:
            if not self.finished_record():
                self._refuse_to_overwrite()
                for leftover in self.path.glob(f".*{PARTIAL_SUFFIX}"):
                    leftover.unlink()
                write_text(
                    self.path / MANIFEST_FILE,
                    json.dumps({"format": FORMAT, "identity": self.identity, **manifest}),
                )
            yield
        finally:
            lock.release()

    def _refuse_to_overwrite(self) -> None:
        present = [name for name in OUTPUTS if (self.path / name).exists()]
        if not (self.path / MANIFEST_FILE).exists():
            if present:
                raise GraphSSLError(f"{self.path} holds a {present[0]} that no run wrote. Choose another --out.")
        # An attempt that failed before it saved anything may be replaced.
        elif read_manifest(self.path)["identity"] != self.identity and set(present) - {CONFIG_FILE}:
            raise self._taken("an unfinished run with other settings or data")

    def _taken(self, occupant: str) -> GraphSSLError:
        return GraphSSLError(f"{self.path} holds {occupant}. Choose another --out, or delete that folder.")


def read_manifest(folder: Path) -> dict[str, Any]:
    """`run.json`: the run's identity, its class names and its fitted preprocessing."""
    path = folder / MANIFEST_FILE
    try:
        manifest = json.loads(path.read_bytes())
        version, _ = manifest["format"], manifest["identity"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise GraphSSLError(f"{path} is missing, damaged or not a run's. Use another folder.") from error
    if version > FORMAT:
        raise GraphSSLError(f"{path} has format {version}, which needs a newer graphssl. Upgrade it.")
    return manifest
