"""The files of the built-in data sets: fetched when missing, and verified every time before they are parsed."""

import hashlib
import os
import tarfile
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import pooch

from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import atomic_write

PLANETOID_URL = "https://raw.githubusercontent.com/kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data"
HETEROPHILOUS_URL = "https://raw.githubusercontent.com/yandex-research/heterophilous-graphs/a431395582e929d88271309716bea4fe24ce6318/data"
NELL_URL = "http://www.cs.cmu.edu/~zhiliny/data/nell_data.tar.gz"

RETRIES = 2

CHECKSUMS = {
    name: checksum
    for checksum, name in map(str.split, (files("graphssl.data.datasets") / "SHA256SUMS").read_text().splitlines())
}


def data_folder(root: str | None) -> Path:
    return Path(root or os.environ.get("GRAPHSSL_DATA") or pooch.os_cache("graphssl")).expanduser()


def read_verified(folder: Path, name: str) -> bytes:
    """The content of the file `name`, such as "cora/ind.cora.x", under the data folder.

    Jobs that start together may each fetch a file, but none can see part of one: it appears by a rename.
    """
    path = folder / name
    in_archive = name.startswith("nell/")
    home = HETEROPHILOUS_URL if name.startswith("heterophilous/") else PLANETOID_URL
    url = NELL_URL if in_archive else f"{home}/{path.name}"
    remedy = f"Fetch {path.name} from {url} and put it in {path.parent}."
    is_present = os.path.lexists(path)
    try:
        if not is_present:
            path.parent.mkdir(parents=True, exist_ok=True)  # pooch's own way fails if two jobs do this at once.
            if in_archive:
                _unpack_nell(folder)
        fetched = Path(_fetch(folder, name, url, CHECKSUMS[name]))
        if not (is_present or in_archive):
            fetched.chmod(path.parent.stat().st_mode & 0o666)  # pooch's are private, but a data folder may be shared.
        return fetched.read_bytes()
    except ValueError as error:
        if is_present:
            problem = f"{path} is damaged: its checksum is wrong. Delete it and run again. Or:"
            raise GraphSSLError(f"{problem} {remedy}") from error
        raise GraphSSLError(f"The download of {path.name} failed its checksum. {remedy}") from error
    except (OSError, EOFError, tarfile.TarError) as error:
        cause = "cannot be read" if is_present else "is missing and could not be downloaded"
        raise GraphSSLError(f"{path} {cause} ({type(error).__name__}). {remedy}") from error


def _fetch(folder: Path, name: str, url: str, checksum: str | None) -> str:
    registry = pooch.Pooch(folder, "", {name: checksum}, {name: url}, RETRIES, allow_updates=False)
    return registry.fetch(name, downloader=pooch.HTTPDownloader(timeout=30))


def _unpack_nell(folder: Path) -> None:
    """The archive has no published checksum, so only known members are read, each to be checked alone."""
    with TemporaryDirectory() as scratch, tarfile.open(_fetch(Path(scratch), "nell.tar.gz", NELL_URL, None)) as archive:
        for member in archive:
            if (name := f"nell/{Path(member.name).name}") in CHECKSUMS and (stream := archive.extractfile(member)):
                if hashlib.sha256(content := stream.read()).hexdigest() != CHECKSUMS[name]:
                    raise ValueError(name)
                with atomic_write(folder / name) as file:
                    file.write(content)
