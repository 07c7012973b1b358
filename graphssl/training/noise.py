"""Lightning's tips and warnings about data loaders, loggers and workers do not apply to these models."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

LEVELS = {
    **dict.fromkeys(("lightning", "lightning.pytorch", "lightning.fabric"), logging.ERROR),
    "lightning.pytorch.profilers": logging.INFO,  # A profiler's report was asked for.
}


@contextmanager
def quiet_libraries() -> Iterator[None]:
    levels = {name: logging.getLogger(name).level for name in LEVELS}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"lightning")
        try:
            for name, level in LEVELS.items():
                logging.getLogger(name).setLevel(level)
            yield
        finally:
            for name, level in levels.items():
                logging.getLogger(name).setLevel(level)
