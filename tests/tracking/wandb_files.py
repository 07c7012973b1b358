"""Reading back what the real W&B client recorded, and keeping it away from any real server."""

import json
import os
import struct
from dataclasses import dataclass, field
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record

FILE_HEADER_BYTES, BLOCK_BYTES = 7, 32 * 1024
CHUNK_HEADER = struct.Struct("<IHB")  # checksum, length, kind
WHOLE_CHUNK, LAST_CHUNK = 1, 4


def offline_environment(home):
    """Variables under which the client has no login, a home of its own, and only loopback to talk to."""
    nowhere = "http://127.0.0.1:9"
    return {
        "HOME": str(home),
        "NETRC": str(Path(home, ".netrc")),
        "WANDB_MODE": "offline",
        "WANDB_BASE_URL": nowhere,
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_X_DISABLE_STATS": "true",
        "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": nowhere,
    }


def isolate(monkeypatch, home):
    """Put this process and its children under `offline_environment`, with no earlier failure remembered."""
    for name in [name for name in os.environ if name.startswith(("WANDB_", "XDG_"))]:
        monkeypatch.delenv(name)
    home.mkdir(exist_ok=True)
    for name, value in offline_environment(home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("graphssl.tracking.session.Session.stays_offline", False)


@dataclass
class LoggedRun:
    """One attempt at a run. `run` is the client's RunRecord: run_id, project, run_group, tags and so on."""

    folder: Path
    run: object = None
    config: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    summary: dict = field(default_factory=dict)
    x_axes: dict = field(default_factory=dict)
    artifacts: list = field(default_factory=list)
    exit_code: int | None = None
    record_kinds: set = field(default_factory=set)

    def curve(self, key):
        return [row[key] for row in self.history if key in row]

    def media(self, key):
        """The file of a logged image or table."""
        return self.folder / "files" / self.summary[key]["path"]


def read_runs(folder):
    """Every attempt recorded offline under `folder`, oldest first."""
    runs = map(read_run, Path(folder).glob("**/offline-run-*/*.wandb"))
    return sorted(runs, key=lambda logged: logged.run.start_time.ToNanoseconds())


def read_run(path):
    logged = LoggedRun(path.parent)
    for record in read_records(path):
        kind = record.WhichOneof("record_type")
        logged.record_kinds.add(kind)
        match kind:
            case "run":
                logged.run = record.run
                logged.config.update(_values(record.run.config.update))
            case "config":
                logged.config.update(_values(record.config.update))
            case "history":
                logged.history.append(_values(record.history.item))
                logged.summary.update(logged.history[-1])
            case "summary":
                logged.summary.update(_values(record.summary.update))
            case "metric" if record.metric.step_metric:
                logged.x_axes[record.metric.glob_name or record.metric.name] = record.metric.step_metric
            case "artifact":
                logged.artifacts.append(record.artifact)
            case "exit":
                logged.exit_code = record.exit.exit_code
    return logged


def read_records(path):
    """A .wandb file is a LevelDB log: blocks of chunks that join into protobuf messages."""
    data, offset, message = path.read_bytes(), FILE_HEADER_BYTES, b""
    while offset + CHUNK_HEADER.size <= len(data):
        left_in_block = BLOCK_BYTES - offset % BLOCK_BYTES
        if left_in_block < CHUNK_HEADER.size:
            offset += left_in_block
            continue
        _, length, kind = CHUNK_HEADER.unpack_from(data, offset)
        offset += CHUNK_HEADER.size + length
        message += data[offset - length : offset]
        if kind in (WHOLE_CHUNK, LAST_CHUNK):
            yield Record.FromString(message)
            message = b""


def _values(items):
    values = {}
    for item in items:
        *parents, name = item.nested_key or [item.key]
        inner = values
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[name] = json.loads(item.value_json)
    return values
