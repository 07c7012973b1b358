"""What a label is: a class, a list of labels or a number. `data/heads.py` has the part that needs torch."""

from collections.abc import Sequence
from typing import Any

from graphssl.targets.answers import Answers, Calibration
from graphssl.targets.classes import Classes
from graphssl.targets.lists import Lists
from graphssl.targets.numbers import Numbers
from graphssl.targets.target import UNLABELLED, Target, TaskName

__all__ = [
    "TARGETS",
    "UNLABELLED",
    "Answers",
    "Calibration",
    "Classes",
    "Lists",
    "Numbers",
    "Target",
    "TaskName",
    "make_target",
]

TARGETS: dict[str, type[Target]] = {kind.task: kind for kind in (Classes, Lists, Numbers)}


def make_target(names: Sequence[Any], task: str = "classification", **fitted: Any) -> Target:
    """The other arguments are a target's `stored` values."""
    return TARGETS[task](list(names), **fitted)
