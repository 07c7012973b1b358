"""`run.json`: whose a folder is, and what it takes to use the run's weights."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphssl.runs.migrations import FORMAT, upgrade_manifest
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import write_text

MANIFEST_FILE = "run.json"


@dataclass(frozen=True)
class Manifest:
    """The fields from `calibration` on are filled in when the run finishes.

    Attributes:
        encoder: The fitted preprocessing, as `Encoder.to_json` gives it.
        edges: A hash of the symmetric graph.
        inputs: A hash of the graph and the features together, where `edges` is not known.
        stale_calibrations: Pairs of a time since the last known label, and the calibration from there on.
        learnt_from: The parts of the split that the final model was trained on.
        scored_learnt_from: After a refit, the same for the model that was scored.
        scored_encoder: That model's, if it is not `encoder`. So is `scored_calibration`.
        fingerprint: That of the graph under `encoder`, if it is not the record's.
        checksums: Of the weights and the arrays, by their paths in the folder. A file with None need only exist.
    """

    identity: str
    class_names: list[Any]
    encoder: dict[str, Any]
    edges: str | None = None
    inputs: str | None = None
    calibration: dict[str, Any] = field(default_factory=dict)
    stale_calibrations: list[Any] = field(default_factory=list)
    learnt_from: list[str] = field(default_factory=lambda: ["training"])
    scored_learnt_from: list[str] | None = None
    scored_encoder: dict[str, Any] | None = None
    scored_calibration: dict[str, Any] | None = None
    fingerprint: str | None = None
    checksums: dict[str, str | None] = field(default_factory=dict)

    @property
    def learnt_classes(self) -> list[bool]:
        """Which of `class_names` the model has outputs for."""
        return self.calibration.get("seen_classes") or [True] * len(self.class_names)

    def write(self, folder: Path) -> None:
        write_text(folder / MANIFEST_FILE, json.dumps({"format": FORMAT, **vars(self)}))


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    try:
        values = json.loads(path.read_bytes())
        if values["format"] > FORMAT:
            raise GraphSSLError(f"{path} has format {values['format']}, which needs a newer graphssl. Upgrade it.")
        return Manifest(**upgrade_manifest(values, folder))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise GraphSSLError(f"{path} is missing, damaged or not a run's. Use another folder.") from error
