"""The run folder: its files, whose it is, and what state it is in."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from graphssl.runs.config import CONFIG_FILE
from graphssl.runs.manifest import MANIFEST_FILE, Manifest, read_manifest
from graphssl.runs.nodes import Nodes
from graphssl.runs.record import RESULT_FILE, REUSED_FILE, Record, read_record, timestamp
from graphssl.runs.tables import stored_predictions, write_csv
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import PARTIAL_SUFFIX, locked, write_text

PREDICTIONS_FILE = "predictions.csv"
METRICS_FILE = "metrics.csv"
NODES_FILE = "nodes.npz"
GRAPH_FILE = "graph.npz"
SCORED_GRAPH_FILE = "scored_graph.npz"  # If the refit encoded the columns afresh.
# A network saves itself to STEM.ckpt, and any other model into the folder STEM.
WEIGHTS_STEM, STATE_STEM = "best", "last"
SCORED_STEM = "scored"  # After a refit: the model as it was scored, which `explain` needs.
WEIGHTS, STATE, SCORED = ((f"{stem}.ckpt", stem) for stem in (WEIGHTS_STEM, STATE_STEM, SCORED_STEM))
GRAPHS = (GRAPH_FILE, SCORED_GRAPH_FILE)
TABLES = (CONFIG_FILE, PREDICTIONS_FILE, METRICS_FILE, NODES_FILE)


@dataclass(frozen=True)
class RunFolder:
    path: Path
    identity: str

    @property
    def weights(self) -> Path:
        """Where the model saves itself."""
        return self.path / WEIGHTS_STEM

    @property
    def state(self) -> Path:
        """Where fitting keeps what it resumes from."""
        return self.path / STATE_STEM

    @property
    def has_state(self) -> bool:
        return bool(self._present(*STATE))

    def finished_record(self) -> Record | None:
        """This run's record, if it has finished here."""
        if not (self.path / RESULT_FILE).exists():
            return None
        record = read_record(self.path)
        if record.identity != self.identity:
            raise self._taken(f"a different run ({record.model} on {record.data}, seed {record.seed})")
        self.verified_manifest()
        if missing := [name for name in TABLES if not (self.path / name).exists()]:
            raise self._not_intact(missing[0])
        return record

    def note_reuse(self, record: Record) -> None:
        """Say that the code of this finished run is the user's present code."""
        if record.code:
            with suppress(GraphSSLError):  # A folder that is read-only still serves its run.
                write_text(self.path / REUSED_FILE, timestamp() + "\n")

    @contextmanager
    def claimed(self, manifest: Manifest) -> Iterator[None]:
        """Hold the folder for this run alone."""
        with locked(self.path):
            if not self.finished_record():
                self._refuse_to_overwrite()
                for leftover in self.path.glob(f".*{PARTIAL_SUFFIX}"):
                    leftover.unlink()
                manifest.write(self.path)
            yield

    def write_config(self, config: dict[str, Any]) -> None:
        write_text(self.path / CONFIG_FILE, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def write_outputs(self, nodes: Nodes, history: list[dict[str, float]], **manifest: Any) -> None:
        """Call it once the weights are saved."""
        write_csv(stored_predictions(nodes), self.path / PREDICTIONS_FILE)
        nodes.write(self.path / NODES_FILE)
        curves = pd.DataFrame(history) if history else pd.DataFrame(columns=["epoch", "step"])
        write_text(self.path / METRICS_FILE, curves.to_csv(index=False, float_format="%.6g"))
        checksums: dict[str, str | None] = {
            file.relative_to(self.path).as_posix(): _checksum(file)
            for file in self.files(*WEIGHTS, *SCORED, NODES_FILE, *GRAPHS)
        }
        replace(read_manifest(self.path), **manifest, checksums=checksums).write(self.path)

    def finish(self, record: Record) -> None:
        write_text(self.path / RESULT_FILE, json.dumps(asdict(record), indent=2) + "\n")
        self.state.with_suffix(".ckpt").unlink(missing_ok=True)
        shutil.rmtree(self.state, ignore_errors=True)

    def verified_manifest(self) -> Manifest:
        """The manifest, once it is known that it, the weights and the arrays are those that this run wrote."""
        manifest = read_manifest(self.path)
        if manifest.identity != self.identity:
            raise self._not_intact(MANIFEST_FILE)
        for name, checksum in manifest.checksums.items():
            if not (self.path / name).is_file() or checksum not in (None, _checksum(self.path / name)):
                raise self._not_intact(name)
        return manifest

    def files(self, *names: str) -> list[Path]:
        """The files of these names, and those inside the folders of these names. By default, all of the run's own."""
        names = names or (MANIFEST_FILE, RESULT_FILE, *TABLES, *GRAPHS, *WEIGHTS, *SCORED)
        tops = [self.path / name for name in names]
        return [file for top in tops for file in (top, *sorted(top.rglob("[!.]*"))) if file.is_file()]

    def _present(self, *names: str) -> list[str]:
        return [name for name in names if (self.path / name).exists()]

    def _refuse_to_overwrite(self) -> None:
        present = self._present(*TABLES, *GRAPHS, *WEIGHTS, *SCORED, *STATE)
        if not (self.path / MANIFEST_FILE).exists():
            if present:
                raise GraphSSLError(f"{self.path} holds a {present[0]} that no run wrote. Choose another --out.")
        # An attempt that failed before it saved anything may be replaced.
        elif read_manifest(self.path).identity != self.identity and set(present) - {CONFIG_FILE}:
            raise self._taken("an unfinished run with other settings or data")

    def _not_intact(self, name: str) -> GraphSSLError:
        return GraphSSLError(
            f"{self.path / name} is missing, damaged or from another run. Put back the original, or delete "
            f"{self.path} and train the run again."
        )

    def _taken(self, occupant: str) -> GraphSSLError:
        return GraphSSLError(f"{self.path} holds {occupant}. Choose another --out, or delete that folder.")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
