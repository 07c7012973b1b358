"""One seed, one result: on a GPU too, and whether or not the run was resumed."""

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.utils.deterministic

from graphssl.data.tensors.batches import Batch, derived_seed
from graphssl.utils.wording import say

NO_DETERMINISTIC_FORM = " does not have a deterministic implementation"


def seed_globally(seed: int, device: torch.device) -> None:
    """Seed the generators that a model draws from without naming one, as `F.dropout` does."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed_all(seed)


def seed_step(batch: Batch) -> None:
    """With a seed of its own for each step, a resumed run needs no saved random state."""
    seed_globally(derived_seed(batch.seed, batch.step, batch.rank, 1), batch.graph.device)


@contextmanager
def deterministic_algorithms(is_wanted: bool) -> Iterator[None]:
    """A GPU's usual kernels add in an order that varies. An operation that has no other form runs, and is named once.

    The flags are the whole process's, and a Trainer may set them too, so they are put back in either case.
    """
    settings = torch.utils.deterministic
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    fills, benchmarks = settings.fill_uninitialized_memory, torch.backends.cudnn.benchmark  # type: ignore[attr-defined]
    try:
        if is_wanted and not before[0]:
            torch.use_deterministic_algorithms(True, warn_only=True)
            settings.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        with _naming_the_first_exception():
            yield
    finally:
        if before[0] != torch.are_deterministic_algorithms_enabled():  # The call imports much of the compiler.
            torch.use_deterministic_algorithms(before[0], warn_only=before[1])
        settings.fill_uninitialized_memory, torch.backends.cudnn.benchmark = fills, benchmarks  # type: ignore[attr-defined]


@contextmanager
def _naming_the_first_exception() -> Iterator[None]:
    show_other, is_said = warnings.showwarning, False

    def show(message: Warning | str, *details: Any) -> None:
        nonlocal is_said
        operation, is_exception, _ = str(message).partition(NO_DETERMINISTIC_FORM)
        if not is_exception:
            show_other(message, *details)
        elif not is_said:
            say(f"{operation} has no deterministic form here, so this seed may give another result.", to_stderr=True)
            is_said = True

    with warnings.catch_warnings():
        warnings.filterwarnings("always", f".*{NO_DETERMINISTIC_FORM}")
        warnings.showwarning = show  # type: ignore[assignment]
        yield
