"""Which code and machine produced a run."""

import json
import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

import torch

import graphssl

LIBRARIES = ("torch", "lightning", "torch-geometric", "lightgbm", "numpy", "scipy", "scikit-learn", "optuna")


@cache
def versions() -> dict[str, str]:
    installed = {name: metadata.version(name) for name in LIBRARIES}
    return {"graphssl": graphssl.__version__, "python": platform.python_version(), **installed}


@cache
def git_revision() -> str | None:
    """The commit of graphssl itself: of its checkout, or the one that pip installed from a git URL."""
    package = Path(graphssl.__file__).parent
    try:
        if not (package.parent / ".git").exists():
            origin = json.loads(metadata.distribution("graphssl").read_text("direct_url.json") or "{}")
            return origin.get("vcs_info", {}).get("commit_id")
        commit, changes = (
            subprocess.check_output(
                ["git", "--no-optional-locks", *words], cwd=package, text=True, stderr=subprocess.DEVNULL
            )
            for words in (["rev-parse", "HEAD"], ["status", "--porcelain", "--", "."])
        )
    except (OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        return None
    return commit.strip() + ("-dirty" if changes else "")


def hardware(device: torch.device, count: int) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{platform.machine()} CPU"
    return name if count == 1 else f"{count} x {name}"
