"""What was understood of a graph, in lines to show before training."""

import numpy as np

from graphssl.data.graph import Graph
from graphssl.data.homophily import edge_homophily
from graphssl.data.time.forecast import describe_dates
from graphssl.metrics import TITLES


def describe(graph: Graph) -> list[str]:
    source, split = graph.source, graph.split
    labels, adjacency, timeline = source.labels[: source.num_rows], source.adjacency, source.timeline
    degrees = np.diff(adjacency.indptr)
    isolated = np.count_nonzero((degrees[timeline.stand_ins[: len(labels)]] if timeline else degrees) == 0)
    details = [
        *source.notes,
        *graph.notes,
        graph.target.describe(source.labels[source.is_labelled]),
        f"Split: {len(split.train):,} training, {len(split.val):,} validation, {len(split.test):,} test; "
        f"{np.count_nonzero(source.is_asked):,} unlabelled",
        *(describe_dates(timeline, split) if timeline else ()),
        f"Metric: {TITLES[graph.metric]}",
    ]
    if source.has_edge_table:
        details += graph.encoder.edges.describe(source.edges)
        details += [f"Isolated nodes: {isolated:,}", f"Edge homophily: {_homophily(graph)}"]
    else:
        details.append("Edges: none were given, so only the features can be used")
    sizes = f"nodes {len(labels):,}, edges {adjacency.nnz // 2:,}"
    if timeline:
        nodes = len(np.unique(timeline.entities))
        sizes = f"rows {len(labels):,}, nodes {nodes:,}, edges {adjacency.nnz // 2:,} in all snapshots"
    heading = f"{source.name}: {sizes}, features {graph.columns.width:,}"
    return [heading, *(f"  {line}" for line in details)]


def describe_inductive(graph: Graph) -> str:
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
