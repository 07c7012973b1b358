"""Making sure that a report or a figure replaces nothing but an earlier one."""

import re
from pathlib import Path

from graphssl.utils.errors import GraphSSLError


def check_replaceable(path: Path, signature: re.Pattern[bytes], kind: str) -> None:
    """Each file is judged alone, so that a command that wrote only some of its files can be run again."""
    try:
        if not (path.exists() or path.is_symlink()) or (path.is_file() and signature.search(path.read_bytes())):
            return
    except OSError as error:
        raise GraphSSLError(f"Cannot read {path}: {error.strerror}. Choose another --out.") from error
    raise GraphSSLError(f"{path} exists and is not an earlier {kind}. Move it, or choose another --out.")
