"""A graph that changes, as one graph: a copy for each date, which holds only the edges that arose before it."""

from dataclasses import dataclass, replace

import numpy as np

from graphssl.data.edges import Edges

MOST_SNAPSHOTS = 24
MOST_EDGES = 100_000_000  # In all copies together. A long log gets fewer snapshots, down to the fewest.
FEWEST_SNAPSHOTS = 6


@dataclass(frozen=True)
class Timeline:
    """The nodes of an unrolled graph. The table's rows come first, and then the copies that only pass messages.

    Attributes:
        written_dates: Each row's date as the user wrote it.
        times: Each row's date as a number: in seconds, or in the user's own unit.
        dates: That of each snapshot, rising.
        snapshots: Each node's snapshot.
        entities: Which node of the user's graph each node is a copy of.
        rows: The row whose columns a node has: its own, or else the entity's latest before the snapshot, or -1.
        stand_ins: The node whose neighbours each node reads. A row that is later than its snapshot reads those of its
            entity's copy, and no node reads that row. Any other node is its own stand-in.
    """

    written_dates: np.ndarray
    times: np.ndarray
    dates: np.ndarray
    snapshots: np.ndarray
    entities: np.ndarray
    rows: np.ndarray
    stand_ins: np.ndarray

    @property
    def num_rows(self) -> int:
        return len(self.written_dates)

    def period(self, edges: Edges) -> float:
        """The usual time between two snapshots. With only one, it is the median age of its `edges`."""
        spans = np.diff(self.dates) if len(self.dates) > 1 else edges.times
        return float(np.median(spans)) if spans is not None and len(spans) else 1.0


def unroll(edges: Edges, entities: np.ndarray, times: np.ndarray, written_dates: np.ndarray) -> tuple[Edges, Timeline]:
    """`edges` join entities, and have times. Row i is `entities[i]` at `times[i]`, and no such pair recurs."""
    assert edges.times is not None
    dates = _snapshot_dates(times, min(MOST_SNAPSHOTS, max(FEWEST_SNAPSHOTS, MOST_EDGES // max(1, len(edges)))))
    rows, of_row = np.arange(len(times)), np.searchsorted(dates, times, "right") - 1
    stand_ins, count = rows.copy(), len(rows)
    parts, copies = [(of_row, entities, rows)], []
    by_time, latest_row = np.argsort(times, kind="stable"), np.full(edges.num_nodes, -1)
    for snapshot, date in enumerate(dates):
        earlier, members = np.flatnonzero(edges.times < date), np.flatnonzero(of_row == snapshot)
        on_time, later = members[times[members] == date], members[times[members] > date]
        node_of, is_present = np.full(edges.num_nodes, -1), np.zeros(edges.num_nodes, bool)
        node_of[entities[on_time]] = on_time
        for present in (edges.sources[earlier], edges.targets[earlier], entities[later]):
            is_present[present] = True
        added = np.flatnonzero(is_present & (node_of < 0))
        node_of[added], count = count + np.arange(len(added)), count + len(added)
        stand_ins[later] = node_of[entities[later]]
        parts.append((np.full(len(added), snapshot), added, latest_row[added]))
        copies.append((earlier, node_of[edges.sources[earlier]], node_of[edges.targets[earlier]]))
        members = by_time[of_row[by_time] == snapshot]
        latest_row[entities[members]] = members  # Where an entity recurs, the last assignment counts.
    snapshots, of_node, rows = map(np.concatenate, zip(*parts, strict=True))
    listed, sources, targets = map(np.concatenate, zip(*copies, strict=True))
    first_edges = edges[next((earlier for earlier, _, _ in copies if len(earlier)), listed)]  # No later one has a say.
    unrolled = replace(
        edges[listed],
        num_nodes=count,
        sources=sources,
        targets=targets,
        times=dates[snapshots[sources]] - edges.times[listed],
        is_pyg=False,
    ).directed_like(first_edges, "pairs that the first rows see")
    return unrolled, Timeline(
        written_dates, times, dates, snapshots, of_node, rows, np.r_[stand_ins, len(times) : count]
    )


def _snapshot_dates(times: np.ndarray, most: int) -> np.ndarray:
    """Every date, or else dates that divide the rows into equal parts."""
    dates = np.unique(times)
    return dates if len(dates) <= most else np.unique(np.sort(times)[np.arange(most) * len(times) // most])
