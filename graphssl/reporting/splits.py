"""Which runs saw the same data, and which of those saw the same split of it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from graphssl.runs.record import Record

NOISES = ("edge_noise", "label_noise")

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class SplitKey(NamedTuple):
    """Runs may be paired only if these are equal."""

    number: tuple[int, int, int]
    fingerprint: str
    test_nodes: str


def split_of(run: Record) -> SplitKey:
    number = run.split_index or 0, run.split_seed or 0, run.data_options.get("noise_seed", 0)
    return SplitKey(number, run.fingerprint, run.test_nodes)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_split(runs: Iterable[Record]) -> dict[SplitKey, list[Record]]:
    """One model's runs on each split, in an order that does not depend on the caller's.

    A seed that was run twice, as on a CPU and on a GPU, counts once. Its scores have no say in which run is kept.
    """
    kept: dict[tuple[SplitKey, int], Record] = {}
    for run in sorted(runs, key=lambda run: (split_of(run), run.seed, not run.test_influence, run.identity)):
        kept.setdefault((split_of(run), run.seed), run)
    return grouped(kept.values(), split_of)


def task_of(run: Record) -> tuple[str | int | bool | None, ...]:
    """What a record states about its data, and about the way in which that was split."""
    noise = (run.data_options.get(name) for name in NOISES)
    return (run.source_fingerprint, run.setup, run.split, run.labels_per_class, run.split_index is None, *noise)


def by_encoding(runs: Sequence[Record]) -> list[list[Record]]:
    """Part the runs of one task until no part holds a split with two fingerprints.

    In records without a `setup`, such a split is the only sign of other column roles or of an edited split column.
    Nothing then says which fingerprints of different splits belong together, except that one model used them all.
    """
    if _agree(runs):
        return [list(runs)]
    bundles: list[list[Record]] = []
    for own in grouped(sorted(runs, key=lambda run: run.identity), lambda run: (run.model, run.recipe)).values():
        bundles += [own] if _agree(own) else grouped(own, split_of).values()
    parts: list[list[Record]] = []
    for bundle in sorted(bundles, key=len, reverse=True):
        splits = set(map(split_of, bundle))
        for part in parts:
            if not splits.isdisjoint(map(split_of, part)) and _agree(part + bundle):
                part += bundle
                break
        else:
            parts.append(bundle)
    return parts


def _agree(runs: Sequence[Record]) -> bool:
    splits = set(map(split_of, runs))
    return len(splits) == len({split.number for split in splits})
