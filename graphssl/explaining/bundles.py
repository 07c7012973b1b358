"""Finding the few items that matter among many, when each measurement costs a pass over the graph."""

from collections.abc import Callable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_ALONE, FIRST_BUNDLES, PARTS, MOST_MEASUREMENTS = 40, 16, 4, 48


def measure_in_bundles(
    items: list[Item], measure: Callable[[list[Item]], Result], size: Callable[[Result], float]
) -> list[tuple[list[Item], Result]]:
    """A few items are each measured alone. Many are measured in bundles, and the weightiest bundles are divided."""

    def measured(bundle: list[Item], count: int) -> list[tuple[list[Item], Result]]:
        parts = (bundle[len(bundle) * part // count : len(bundle) * (part + 1) // count] for part in range(count))
        return [(part, measure(part)) for part in parts if part]

    results = measured(items, len(items) if len(items) <= MOST_ALONE else FIRST_BUNDLES)
    for _ in range((MOST_MEASUREMENTS - FIRST_BUNDLES) // PARTS):
        if divisible := [place for place, (bundle, _) in enumerate(results) if len(bundle) > 1]:
            place = max(divisible, key=lambda place: size(results[place][1]))
            results[place : place + 1] = measured(results[place][0], PARTS)
    return results
