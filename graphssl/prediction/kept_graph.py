"""`graph.npz`: the edges and features that a run keeps, so that new rows need bring only their own edges."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.edges import end_to_end
from graphssl.data.encoding.columns import Columns
from graphssl.data.graph import Graph
from graphssl.utils.files import atomic_write

MOST_VALUES_KEPT = 50_000_000


def keep_graph(graph: Graph, path: Path) -> None:
    """A timed graph is not kept, as its new rows come with the whole log."""
    if graph.source.timeline or graph.size.values > MOST_VALUES_KEPT:
        return
    edges, counts = graph.source.edges, graph.columns.joined_counts()
    arrays: dict[str, Any] = {
        "ends": np.array([edges.sources, edges.targets], np.int32),
        "numbers": graph.columns.numbers.values,
        **{f"counts_{part}": getattr(counts, part) for part in ("data", "indices", "indptr")},
        "column_names": np.array(list(edges.columns), str),
        "columns": np.array(list(edges.columns.values())),
    }
    if edges.weights is not None:
        arrays["weights"] = edges.weights
    if edges.relations is not None:
        arrays |= {"relations": edges.relations.codes, "relation_names": np.array(edges.relations.categories, str)}
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def with_kept_graph(graph: Graph, path: Path, places: np.ndarray, lent: slice) -> Graph:
    """The graph with the run's own edges too, and the run's features for the nodes in `lent`.

    Args:
        places: Where each of the run's nodes is in `graph`.
    """
    with np.load(path, allow_pickle=False) as file:
        stored = dict(file)
    source, count = graph.source, len(graph.source.labels)
    relations = None
    if "relations" in stored:
        relations = pd.Categorical.from_codes(stored["relations"], pd.Index(stored["relation_names"].tolist()))
    columns = dict(zip(stored["column_names"].tolist(), stored["columns"], strict=True))
    sources, targets = places[stored["ends"]]
    old = replace(
        source.edges,
        sources=sources,
        targets=targets,
        weights=stored.get("weights"),
        relations=relations,
        columns=columns,
    )
    is_listed_again = np.isin(sources * count + targets, source.edges.sources * count + source.edges.targets).all()
    edges = source.edges if is_listed_again and len(old) else end_to_end([old, source.edges])

    rows, old_rows = np.arange(count), np.full(count, -1)
    old_rows[places] = np.arange(len(places))
    rows[lent] = count + old_rows[lent]
    return replace(graph, source=replace(source, edges=edges), columns=_stacked(graph.columns, stored, rows))


def _stacked(new: Columns, stored: dict[str, np.ndarray], rows: np.ndarray) -> Columns:
    numbers = new.numbers._replace(values=np.vstack([new.numbers.values, stored["numbers"]])[rows])
    parts = tuple(stored[f"counts_{part}"] for part in ("data", "indices", "indptr"))
    old = sp.csr_array(parts, shape=(len(stored["numbers"]), new.num_counts))
    stacked, ends = (
        sp.vstack([new.joined_counts(), old], "csr")[rows],
        np.cumsum([b.values.shape[1] for b in new.counts]),
    )
    counts = [
        block._replace(values=stacked[:, end - block.values.shape[1] : end])
        for block, end in zip(new.counts, ends, strict=True)
    ]
    return replace(new, numbers=numbers, counts=counts)
