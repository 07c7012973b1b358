"""The graphs on which `auto` is timed, as `--data.*` settings."""

from pathlib import Path
from typing import Any


def own_tables(files: Path, name: str, label: str) -> dict[str, Any]:
    """The two tables in the folder `name` of `files`."""
    return {"name": name, "label": label, **{part: files / name / f"{part}.csv" for part in ("nodes", "edges")}}
