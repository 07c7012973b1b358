"""What makes a timed graph's test score a forecast's: a split by date, and labels of earlier dates as inputs."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.encoding.columns import Block
from graphssl.data.graph import Source, Split
from graphssl.data.splits import HELD_OUT_SHARE
from graphssl.data.timeline import Timeline
from graphssl.targets import Target
from graphssl.utils.text import counted

EARLIER_LABELS = "earlier labels"


class Known(NamedTuple):
    """Labels that later rows may read."""

    entities: np.ndarray
    times: np.ndarray
    labels: np.ndarray


def split_by_date(source: Source) -> Split | None:
    """The last dates test, those before them validate, and the first train. None if one date has all the labels."""
    assert source.timeline
    rows = np.flatnonzero(source.is_labelled)
    snapshots = source.timeline.snapshots[rows]
    if len(np.unique(snapshots)) < 2:
        return None
    is_test = _last_dates(snapshots, HELD_OUT_SHARE * len(rows), spared=2)
    earlier, dates = rows[~is_test], snapshots[~is_test]
    is_val = _last_dates(dates, HELD_OUT_SHARE * len(rows), spared=1)
    if is_val.all():  # One date is left, so every fourth of its rows in each class validates.
        is_val = np.argsort(np.argsort(source.target.strata(source.labels[earlier]).codes, kind="stable")) % 4 == 3
    return Split(earlier[~is_val], earlier[is_val], rows[is_test])


def earlier_labels(timeline: Timeline, known: Known, target: Target) -> tuple[np.ndarray, Block]:
    """Each node's latest label from before its snapshot, if any. The block has that label, and the mean of all."""
    span = len(timeline.dates) + 1
    first_to_know = np.searchsorted(timeline.dates, known.times, "right")
    order = np.lexsort((known.times, known.entities))
    keys, labels = (known.entities * span + first_to_know)[order], known.labels[order]
    starts = np.searchsorted(keys, timeline.entities * span)
    ends = np.searchsorted(keys, timeline.entities * span + timeline.snapshots, "right")
    labels = np.concatenate([target.blank(1), labels])
    latest, (counts, titles) = np.where(ends > starts, ends, 0), target.as_counts(labels)
    totals = counts.cumsum(0, dtype=np.float64)
    shares = (totals[ends] - totals[starts]).clip(min=0) / np.maximum(ends - starts, 1)[:, None]
    names = [f"{kind} {title}" for kind in ("latest", "share") for title in titles]
    values = sp.csr_array(np.hstack([counts[latest], shares], dtype=np.float32))
    return labels[latest], Block(EARLIER_LABELS, values, names)


def describe_dates(timeline: Timeline, split: Split) -> list[str]:
    """Lines for the summary."""
    dates = len(np.unique(timeline.times))
    rounded = f", rounded down to {len(timeline.dates)} snapshots" if dates > len(timeline.dates) else ""
    lines = [f"Time: {counted(dates, 'date')}{rounded}. A row sees only earlier edges, and labels of earlier dates"]
    spans = {}
    for name, rows in zip(("training", "validation", "test"), split, strict=True):
        if len(rows):
            ends = timeline.written_dates[rows[[timeline.times[rows].argmin(), timeline.times[rows].argmax()]]]
            spans[name] = " to ".join(dict.fromkeys(pd.Index(ends).astype(str)))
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
