"""Splits of the labelled nodes: seeded and stratified, by date, or as they were given."""

import numpy as np

from graphssl.data.graph import Source, Split
from graphssl.utils.errors import GraphSSLError

HELD_OUT_SHARE = 0.2


def random_split(
    source: Source, seed: int, labels_per_class: int | None = None, held_out: tuple[int, int] | None = None
) -> Split:
    """Split each class, or other stratum of the labels, 60/20/20 into training, validation and test nodes.

    A class too small to fill all three goes to training first, and then to test.

    Args:
        labels_per_class: Train on this many nodes of each class instead. The other two parts stay as
            they are, so that results for different numbers are scored on the same nodes.
        held_out: The total numbers of validation and test nodes, in place of 20% each.
    """
    generator = np.random.default_rng(seed)
    strata, names = source.target.strata(source.labels)
    sizes = np.bincount(strata[strata >= 0], minlength=len(names))
    if held_out:
        val_sizes, test_sizes = (_apportion(total, sizes) for total in held_out)
    else:
        fifth = np.maximum(1, np.round(HELD_OUT_SHARE * sizes).astype(int))
        val_sizes, test_sizes = fifth * (sizes >= 3), fifth * (sizes >= 2)

    parts = []
    for label in range(len(sizes)):
        nodes = generator.permutation(np.flatnonzero(strata == label))
        test, val, train = np.split(nodes, np.cumsum([test_sizes[label], val_sizes[label]]))
        parts.append((_first(labels_per_class, train, names[label]), val, test))
    return Split(*(np.sort(np.concatenate(part)) for part in zip(*parts, strict=True)))


def dated_split(source: Source) -> Split:
    assert source.timeline
    strata = source.target.strata(source.labels).codes
    return Split(*source.timeline.split_by_date(np.flatnonzero(source.is_labelled), strata, HELD_OUT_SHARE))


def fixed_split(source: Source, index: int) -> Split:
    """One of those that came with the data."""
    if source.timeline is None:
        return source.splits[index]
    return Split(*source.timeline.as_forecast(source.splits[index], source.target.strata(source.labels).codes))


def with_fewer_labels(source: Source, split: Split, seed: int, labels_per_class: int) -> Split:
    """The split with this many of each class's training nodes. Its validation and test nodes stay."""
    nodes = np.random.default_rng(seed).permutation(split.train)
    kept = [
        _first(labels_per_class, nodes[source.labels[nodes] == label], name)
        for label, name in enumerate(source.class_names)
    ]
    return split._replace(train=np.sort(np.concatenate(kept)))


def _first(count: int | None, nodes: np.ndarray, class_name: str) -> np.ndarray:
    if count is not None and len(nodes) < count:
        raise GraphSSLError(
            f"Class '{class_name}' has {len(nodes)} labelled nodes left after validation and test, too few to "
            f"train on {count}. Lower --data.labels_per_class."
        )
    return nodes[:count]


def _apportion(total: int, sizes: np.ndarray) -> np.ndarray:
    """Whole shares in proportion to `sizes` that add up to `total`."""
    return np.diff(np.round(total * np.cumsum(sizes) / sizes.sum()).astype(int), prepend=0)
