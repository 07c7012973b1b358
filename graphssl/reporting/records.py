"""Collections of run records: finding them in folders, and keeping them in one file."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from graphssl.reporting.splits import grouped, split_of
from graphssl.runs.record import RESULT_FILE, Record, parse_record, read_bytes, read_record
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import write_text

Paths = str | Path | Iterable[str | Path]


def load_records(paths: Paths) -> list[Record]:
    """Every record in run folders, trees of them, `result.json` files or `.jsonl` files, each run once."""
    records = []
    for path in as_paths(paths):
        found = [record for file in _record_files(path) for record in _records_in(file)]
        if not found:
            raise GraphSSLError(
                f"No finished runs in {path}. Name a folder written by `graphssl fit` or "
                "`graphssl benchmark`, or a .jsonl file of records."
            )
        records += found
    return sorted(each_once(records), key=_order)


def as_paths(paths: Paths) -> list[Path]:
    return list(map(Path, [paths] if isinstance(paths, str | Path) else paths))


def folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def each_once(records: Iterable[Record]) -> list[Record]:
    return [copies[0] for copies in grouped(records, lambda run: (run.identity, run.control)).values()]


def write_records(records: Iterable[Record], path: str | Path) -> None:
    """One line per run, in a fixed order so that a rerun gives a small diff."""
    lines = (json.dumps(asdict(record), separators=(",", ":")) for record in sorted(records, key=_order))
    write_text(Path(path), "".join(line + "\n" for line in lines))


def _order(run: Record) -> tuple[str | int, ...]:
    condition = (run.data, run.split, run.labels_per_class or 0)
    return (*condition, run.model, run.variant, run.control or "", *split_of(run).number, run.seed, run.identity)


def _record_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif results := sorted(path.rglob(RESULT_FILE)):
        yield from results
    else:
        yield from sorted(path.glob("*.jsonl"))


def _records_in(file: Path) -> list[Record]:
    if file.suffix != ".jsonl":
        return [read_record(file)]
    lines = enumerate(read_bytes(file).splitlines(), start=1)
    return [parse_record(line, where=f"{file}, line {number},") for number, line in lines if line.strip()]
