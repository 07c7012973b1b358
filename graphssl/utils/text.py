"""Names, counts and numbers as messages and tables write them."""

import re
from collections.abc import Iterable


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort so that `f2` precedes `f10`, in any letter case."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name.lower()), name))


def abridged(names: Iterable[str], limit: int = 12) -> str:
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def name_key(name: str) -> str:
    """What is left of a column's name when letter case and the style of its spaces are set aside."""
    return re.sub(r"[\s_]+", " ", name.strip()).casefold()
