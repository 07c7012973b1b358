"""What makes a timed graph's test score a forecast's: a split by date, and labels of earlier dates as inputs."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.data.columns import Block
from graphssl.data.graph import UNLABELLED, Source, Split
from graphssl.data.splits import HELD_OUT_SHARE
from graphssl.data.timeline import Timeline

EARLIER_LABELS = "earlier labels"


class Known(NamedTuple):
    """Labels that later rows may read."""

    entities: np.ndarray
    times: np.ndarray
    labels: np.ndarray


def split_by_date(source: Source) -> Split | None:
    """The last dates test, those before them validate, and the first train. None if one date has all the labels."""
    assert source.timeline
    rows = np.flatnonzero(source.labels != UNLABELLED)
    snapshots = source.timeline.snapshots[rows]
    if len(np.unique(snapshots)) < 2:
        return None
    is_test = _last_dates(snapshots, HELD_OUT_SHARE * len(rows), spared=2)
    earlier, dates = rows[~is_test], snapshots[~is_test]
    is_val = _last_dates(dates, HELD_OUT_SHARE * len(rows), spared=1)
    if is_val.all():  # One date is left, so every fourth of its rows in each class validates.
        is_val = np.argsort(np.argsort(source.labels[earlier], kind="stable")) % 4 == 3
    return Split(earlier[~is_val], earlier[is_val], rows[is_test])


def earlier_labels(timeline: Timeline, known: Known, class_names: list[object]) -> tuple[np.ndarray, Block]:
    """Each node's latest label from before its snapshot, or -1. The block has that label, and each class's share."""
    classes, span = len(class_names), len(timeline.dates) + 1
    first_to_know = np.searchsorted(timeline.dates, known.times, "right")
    order = np.lexsort((known.times, known.entities))
    keys, labels = (known.entities * span + first_to_know)[order], known.labels[order]
    starts = np.searchsorted(keys, timeline.entities * span)
    ends = np.searchsorted(keys, timeline.entities * span + timeline.snapshots, "right")
    latest = np.where(ends > starts, np.r_[labels, UNLABELLED][ends - 1], UNLABELLED)
    one_hot = np.eye(classes + 1, classes, dtype=np.float32)  # The label -1 picks a row of zeros.
    totals = one_hot[np.r_[UNLABELLED, labels]].cumsum(0, dtype=np.int32)
    shares = (totals[ends] - totals[starts]) / np.maximum(ends - starts, 1)[:, None]
    names = [f"{kind} {name}" for kind in ("latest", "share") for name in class_names]
    return latest, Block(EARLIER_LABELS, sp.csr_array(np.hstack([one_hot[latest], shares], dtype=np.float32)), names)


def describe_dates(timeline: Timeline, split: Split) -> list[str]:
    """Lines for the summary."""
    dates = len(np.unique(timeline.times))
    rounded = f", rounded down to {len(timeline.dates)} snapshots" * (dates > len(timeline.dates))
    lines = [f"Time: {dates:,} dates{rounded}. A row sees only earlier edges, and labels of earlier dates"]
    spans = {}
    for name, rows in zip(("training", "validation", "test"), split, strict=True):
        if len(rows):
            ends = timeline.written_dates[rows[[timeline.times[rows].argmin(), timeline.times[rows].argmax()]]]
            spans[name] = " to ".join(dict.fromkeys(map(str, ends)))
    is_forecast = not len(split.test) or timeline.times[split.test].min() > timeline.times[split.train].max()
    caveat = (
        "" if is_forecast else ". The test rows are no later than the training rows, so their score is no forecast's"
    )
    return [*lines, f"Dates: {'; '.join(f'{name} {span}' for name, span in spans.items())}{caveat}"]


def _last_dates(snapshots: np.ndarray, wanted: float, spared: int) -> np.ndarray:
    """The rows of at least one last date, as near as can be to this many. Some dates are spared if there are enough."""
    dates, sizes = np.unique(snapshots, return_counts=True)
    totals = sizes[::-1].cumsum()[: max(1, len(dates) - spared)]
    return snapshots >= dates[-1 - np.abs(totals - wanted).argmin()]
