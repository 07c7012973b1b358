"""One progress bar on a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from graphssl.utils.escape import terminal_text
from graphssl.utils.wording import say

LINES_PER_LOG = 10
LONGEST_SILENCE = 60.0

Update = Callable[[int, str], None]


@contextmanager
def show_progress(title: str, total: int, quiet: bool = False) -> Iterator[Update]:
    """Yields a function that takes the amount done and a status."""
    if quiet:
        yield lambda done, status: None
    elif sys.stdout.isatty():
        status_column = TextColumn("{task.description}", markup=False)
        columns = (title, BarColumn(20), MofNCompleteColumn(), TimeRemainingColumn(), status_column)
        with Progress(*columns, console=Console(), transient=True) as bar:
            task = bar.add_task("", total=total)
            yield lambda done, status: bar.update(task, completed=done, description=terminal_text(status))
    else:
        yield _LogLines(title, total)


class _LogLines:
    def __init__(self, title: str, total: int) -> None:
        self.title, self.total = title, total
        self.lines_due, self.printed_at = 0, time.monotonic()

    def __call__(self, done: int, status: str) -> None:
        lines_due, now = done * LINES_PER_LOG // max(1, self.total), time.monotonic()
        if lines_due > self.lines_due or now - self.printed_at > LONGEST_SILENCE:
            say(f"{self.title} {done}/{self.total}  {status}")
            self.lines_due, self.printed_at = lines_due, now
