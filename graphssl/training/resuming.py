"""Saving the state to resume from: now and then, and when a signal asks the run to stop."""

import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from graphssl.utils.interrupts import Interrupted

SECONDS_BETWEEN_SAVES = 10.0
MOST_TIME_SAVING = 0.05  # A large model saves less often, to keep to this share of the run.


class Saver:
    """Both loops save between epochs, where the weights, the optimiser and the step are all that a run consists of.

    Args:
        path: Where to save. With None, a signal still stops the run cleanly.

    Attributes:
        earlier_seconds: The time spent on the attempts that this one continues.
        has_ended: Early stopping has ended training, so a resumed run has only to finish.
    """

    def __init__(self, path: Path | None) -> None:
        self.path, self.started, self.earlier_seconds = path, time.perf_counter(), 0.0
        self.next_save = self.started + SECONDS_BETWEEN_SAVES
        self.received_signal, self.has_ended = 0, False

    def on_signal(self, number: int) -> None:
        if number == self.received_signal == signal.SIGINT:  # A second Ctrl-C will not wait for the epoch.
            raise Interrupted(number)
        self.received_signal = number

    @property
    def is_due(self) -> bool:
        return bool(self.received_signal) or time.perf_counter() >= self.next_save

    def save(self, write: Callable[[Path], None], stop_signal: int) -> None:
        """Save, and then stop if there is a signal."""
        before = time.perf_counter()
        if self.path:
            write(self.path)
        after = time.perf_counter()
        self.next_save = after + max(SECONDS_BETWEEN_SAVES, (after - before) / MOST_TIME_SAVING)
        if stop_signal:
            raise Interrupted(stop_signal)

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.earlier_seconds + time.perf_counter() - self.started, "has_ended": self.has_ended}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.earlier_seconds, self.has_ended = state["seconds"], state.get("has_ended", False)
