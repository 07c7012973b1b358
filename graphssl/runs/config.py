"""Settings in a YAML file, such as a run's `config.yaml`."""

import os
from pathlib import Path
from typing import Any

import yaml

from graphssl.utils.errors import GraphSSLError

CONFIG_FILE = "config.yaml"


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        config = yaml.safe_load(Path(path).read_bytes()) or {}
    except OSError as error:
        raise GraphSSLError(f"Cannot read the config {path}: {error.strerror}. Check the path.") from error
    except yaml.YAMLError as error:
        raise GraphSSLError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(config, dict):
        raise GraphSSLError(f"{path} must hold settings by name, like a run folder's config.yaml.")
    return config
