"""Opening and closing a W&B run, so that no trouble with W&B can prompt, stall or stop the training."""

import json
import os
import secrets
import shlex
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any, ClassVar

import wandb

from graphssl.tracking.options import WandbOptions, in_sweep
from graphssl.utils.files import write_text
from graphssl.utils.interrupts import Interrupted
from graphssl.utils.wording import as_command, say

SUBFOLDER = "wandb"  # The client's own choice.
OFFLINE_RUNS = "offline-run-*"
# Seconds. The client's own are 90 and for ever.
TIMEOUTS = {"init_timeout": 20.0, "finish_timeout": 60.0}
FIXED_SETTINGS: dict[str, Any] = {
    "silent": True,
    # Printed lines, scripts, notebooks and uncommitted changes can all hold node names.
    "console": "off",
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "reinit": "create_new",  # Leaves alone a run that the caller has open.
    "resume": "allow",
    "finish_timeout_raises": True,
}


class Session:
    """One attempt's W&B run. A note in the folder lets the next attempt continue it.

    Args:
        identity: What the folder holds. A note left by anything else is ignored.
        quiet: Print only what went wrong.
    """

    # Set by the first failure, so that a benchmark's worker waits for the network only once.
    stays_offline: ClassVar[bool] = False

    def __init__(self, options: WandbOptions, folder: Path, identity: str, quiet: bool = False) -> None:
        self.options, self.folder, self.quiet = options, folder, quiet
        self._note_file = folder / SUBFOLDER / "graphssl.json"
        # The id is random, so that a folder that was deleted and trained again does not extend the old run.
        earlier = self._read_note(identity)
        self._is_continued = earlier is not None
        self._note = earlier or {"identity": identity, "run_id": _new_id()}
        self._run: wandb.Run | None = None
        self._url: str | None = None
        self._sent: list[Any] | None = None
        self._has_failed = False

    @contextmanager
    def opened(self, **description: Any) -> Iterator["Session"]:
        """Start a run with this `job_type`, `name`, `group`, `tags` and `config`, and always end it."""
        with ExitStack() as stack:
            with self._surviving("could not start, so this run is not logged"):
                stack.enter_context(_client_inside(self.folder))
                run = self._run = self._start(**description)
                stack.push(lambda _, error, __: self._finish(run, error))
                self._url = None if run.offline or run.disabled else run.url
                self._write_note(run_id=run.id)
            if not self.quiet:
                self.print_link()
            yield self

    def send(self, log: Callable[..., object], *arguments: Any) -> None:
        """Call `log(run, *arguments)`, unless logging has broken down."""
        if self._run and not self._has_failed:
            with self._surviving("stopped logging"):
                log(self._run, *arguments)

    def mark_complete(self, content: str) -> None:
        """Say that all of `content` has been sent. The note says so too once the run has closed cleanly."""
        self._sent = None if self._has_failed else self._receipt(content)

    def is_complete(self, content: str) -> bool:
        return self._note.get("complete") == self._receipt(content)

    def print_link(self) -> None:
        if self._url:
            _say(f"W&B run: {self._url}")

    def _start(self, name: str, group: str, tags: Sequence[str], **description: Any) -> wandb.Run:
        user = wandb.setup().settings  # From WANDB_* variables and settings files.
        timeouts = {key: seconds for key, seconds in TIMEOUTS.items() if key not in user.model_fields_set}
        arguments = {
            **description,
            "dir": self.folder.resolve(),
            "name": user.run_name or name,
            "group": self.options.group or user.run_group or group,
            "tags": list(dict.fromkeys(filter(None, [*tags, *(user.run_tags or ())]))),
            "settings": {**FIXED_SETTINGS, **timeouts},
        }
        if not in_sweep():  # An agent chooses these.
            arguments.update(project=self.options.project, entity=self.options.entity, id=self._note["run_id"])
        if user.mode in ("offline", "dryrun", "disabled"):
            return wandb.init(**arguments)
        if not Session.stays_offline:
            try:
                # `login` answers no while the caller has a run open, which shows that they are logged in.
                if (wandb.run and not wandb.run.offline) or wandb.login(prompt=False, verify=True):
                    return self._init_online(arguments)
                problem = "has no login here (see `wandb login`)"
            except Exception as error:
                problem = f"cannot be used online ({_cause(error)})"
            Session.stays_offline, self.quiet = True, False
            _say(f"W&B {problem}, so it records offline.")
        return wandb.init(**arguments, mode="offline")

    def _init_online(self, arguments: dict[str, Any]) -> wandb.Run:
        """After a failure, `arguments` holds a new id, since the client regards the old one as in use."""
        try:
            return wandb.init(**arguments)
        except Exception:
            if in_sweep():
                raise
            arguments["id"] = _new_id()
            if not self._is_continued:
                raise
        self._is_continued = False  # The earlier run may have been deleted, and W&B never takes its id again.
        return self._init_online(arguments)

    def _finish(self, run: wandb.Run, error: BaseException | None) -> None:
        exit_code = 128 + error.signal if isinstance(error, Interrupted) else int(error is not None)
        is_offline, is_disabled, files = run.offline, run.disabled, run.settings.sync_dir
        has_closed = False
        with self._surviving("could not close the run"):
            run.finish(exit_code)
            has_closed = True
            if self._sent and not is_disabled:
                self._write_note(complete=self._sent)
        if is_offline and not self.quiet:
            attempts = (self.folder / SUBFOLDER).glob(f"{OFFLINE_RUNS}-{self._note['run_id']}*")
            _print_sync(*_unsynced(attempts))
        elif not (is_offline or has_closed):
            Session.stays_offline = True
            _print_sync("--include-online", files)

    @contextmanager
    def _surviving(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._has_failed = True
            _say(f"W&B {consequence} ({_cause(error)}). The results in {self.folder} do not depend on it.")

    def _receipt(self, content: str) -> list[Any]:
        return [content, *astuple(self.options)]

    def _read_note(self, identity: str) -> dict[str, Any] | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            note = json.loads(self._note_file.read_bytes())
            if note["identity"] == identity and note["run_id"]:
                return note
        return None

    def _write_note(self, **changes: Any) -> None:
        self._note.update(changes)
        write_text(self._note_file, json.dumps(self._note))


def print_sync_of_tree(folder: Path) -> None:
    """One command for all of a benchmark's offline runs, which are too many to list."""
    if _unsynced(folder.rglob(OFFLINE_RUNS)):
        find = shlex.join(["find", str(folder.resolve()), "-type", "d", "-name", OFFLINE_RUNS])
        _say("To upload this benchmark to W&B:", f"  {find} -exec wandb sync {{}} +")


@contextmanager
def _client_inside(folder: Path) -> Iterator[None]:
    """A silent client that keeps its files out of the home folder, and leaves nothing running."""
    inside = folder.resolve() / SUBFOLDER
    inside.mkdir(parents=True, exist_ok=True)  # Or the client would move to the temp folder.
    defaults = {
        "WANDB_DATA_DIR": str(inside / "data"),
        "WANDB_CACHE_DIR": str(inside / "cache"),
        "WANDB_SILENT": "true",
        "WANDB_ERROR_REPORTING": "false",
        # Seconds. A scheduler's SIGTERM kills the client's background process along with what it holds.
        "WANDB_X_TRANSACTION_LOG_FLUSH_INTERVAL": "1",
    }
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    is_ours = "WANDB_SERVICE" not in os.environ  # Or else the caller or a sweep agent started the client.
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
        if is_ours:
            _stop_client()


def _new_id() -> str:
    return secrets.token_hex(6)


def _stop_client() -> None:
    try:
        wandb.teardown()
    except Interrupted:
        raise
    except (Exception, SystemExit):  # It calls sys.exit if its background process has died.
        pass


def _print_sync(*arguments: str) -> None:
    _say("To upload this run to W&B:", f"  {shlex.join(['wandb', 'sync', *arguments])}")


def _unsynced(attempts: Iterator[Path]) -> list[str]:
    return sorted(str(path.resolve()) for path in attempts if not any(path.glob("*.wandb.synced")))


def _cause(error: Exception) -> str:
    return textwrap.shorten(str(error), 200).rstrip(".") or type(error).__name__


def _say(*lines: str) -> None:
    with as_command():  # The flags in these lines are those of `wandb` and `find`.
        say(*lines, to_stderr=True)
