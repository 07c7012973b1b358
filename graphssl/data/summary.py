"""What was understood of a graph, in lines to show before training."""

import numpy as np
import pandas as pd

from graphssl.data.graph import Graph
from graphssl.data.homophily import edge_homophily
from graphssl.data.time.timeline import Timeline
from graphssl.metrics import TITLES
from graphssl.utils.text import counted


def describe(graph: Graph) -> list[str]:
    source, split = graph.source, graph.split
    details = [
        *source.notes,
        *graph.notes,
        graph.target.describe(source.labels[source.is_labelled]),
        f"Split: {len(split.train):,} training, {len(split.val):,} validation, {len(split.test):,} test; "
        f"{np.count_nonzero(source.is_asked):,} unlabelled",
        *(_dates(graph, source.timeline) if source.timeline else ()),
        f"Metric: {TITLES[graph.metric]}",
    ]
    if not source.has_edge_table:
        details.append("Edges: none were given, so only the features can be used")
    elif not source.timeline:
        isolated = np.count_nonzero(np.diff(source.adjacency.indptr) == 0)
        details += graph.encoder.edges.describe(source.edges)
        details += [f"Isolated nodes: {isolated:,}", f"Edge homophily: {_homophily(graph)}"]
    sizes = f"{'rows' if source.timeline else 'nodes'} {len(source.labels):,}, edges {source.num_edges:,}"
    heading = f"{source.name}: {sizes}, features {graph.columns.width:,}"
    return [heading, *(f"  {line}" for line in details)]


def _dates(graph: Graph, timeline: Timeline) -> list[str]:
    split, history, is_asked = graph.split, graph.encoder.history, graph.source.is_asked
    assert history
    spans = []
    for name, rows in zip(("training", "validation", "test"), split, strict=True):
        if len(rows):
            ends = timeline.written_dates[rows[[timeline.times[rows].argmin(), timeline.times[rows].argmax()]]]
            spans.append(f"{name} {' to '.join(dict.fromkeys(pd.Index(ends).astype(str)))}")
    dates = f"Dates: {'; '.join(spans)}"
    if not timeline.is_forecast(split):
        dates += ". Not every training label is known by the first test date, so the test score is no forecast's"
    elif between := int(graph.source.is_labelled.sum()) - sum(map(len, split)):
        dates += f". In no part: {counted(between, 'labelled row')}"
    return [
        f"Time: {counted(len(np.unique(timeline.times)), 'date')}. A row sees only earlier edges, and a label is "
        + (f"known {timeline.horizon} after its date" if timeline.horizon.usual_length else "known at once"),
        dates,
        *timeline.stale_tables(timeline.times[is_asked], timeline.times[~is_asked], history.recipe.windows[0]),
        f"History: {counted(len(history.of_labels), 'column')} from a node's earlier labels, and "
        f"{len(history.of_edges):,} from its edges and partners",
    ]


def describe_inductive(graph: Graph) -> str:
    if graph.past:
        return "  Inductive: trains on the edges of the training rows alone"
    adjacency = graph.source.adjacency
    kept = graph.split.not_held_out(adjacency.shape[0])
    edges = adjacency[kept][:, kept].nnz // 2
    line = f"  Inductive: trains on the {edges:,} of {adjacency.nnz // 2:,} edges that touch no validation or test node"
    return line if edges else f"{line}, so it learns nothing from the graph"


def _homophily(graph: Graph) -> str:
    if not (found := edge_homophily(graph)):
        return "unknown, as no edge joins two labelled nodes outside the test set"
    measured_on = f"the {found.edges:,} edges between labelled nodes outside the test set"
    if not graph.target.has_classes:
        return f"a correlation of {found.share:.2f}, over {measured_on}"
    return f"{found.share:.2f} (chance {found.chance:.2f}), over {measured_on}"
