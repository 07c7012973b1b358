"""A timed graph as an ordinary one, so that no model needs to know about time."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from graphssl.data.edges import Edges
from graphssl.data.encoding.columns import Block, Columns
from graphssl.data.encoding.edge_encoder import EdgeEncoder
from graphssl.data.encoding.scaling import Scaling
from graphssl.data.graph import Graph
from graphssl.data.time.past import Past


def as_read_by(graph: Graph, family: str, as_table: bool = False) -> Graph:
    """What a model of this family may read. The rows are the first nodes, and an untimed graph stays as it is.

    Args:
        as_table: The history columns stand for the edges. Otherwise each row is also tied to its latest partners.
    """
    if graph.past is None:
        return graph
    columns, first_of_edges = graph.columns, graph.columns.num_numbers - graph.history_width
    if family == "features":
        columns = _with_numbers(columns, 0, first_of_edges)
    elif family == "graph":
        columns = replace(_with_numbers(columns, first_of_edges, columns.num_numbers), counts=[])
    table = replace(
        graph,
        source=replace(graph.source, timeline=None),
        columns=columns,
        past=None,
        history_width=0 if family == "features" else graph.history_width,
        is_late=graph.past.timeline.late_rows(graph.split),
    )
    return table if as_table or family == "features" else _with_neighbours(table, graph.past)


def before_the_test(graph: Graph) -> Graph:
    """The graph to learn on. Its late nodes are blank and alone, since their columns hold later labels."""
    if graph.is_late is None or not graph.is_late.any():
        return graph
    is_late, columns, source = graph.is_late, graph.columns, graph.source
    numbers = columns.numbers._replace(values=np.where(is_late[:, None], np.nan, columns.numbers.values))
    early = sp.diags_array((~is_late).astype(np.float32))
    counts = [block._replace(values=sp.csr_array(early @ block.values).sorted_indices()) for block in columns.counts]
    known = graph.known_labels
    return replace(
        graph,
        source=replace(source, edges=source.edges[~is_late[source.edges.sources]]),
        columns=replace(columns, numbers=numbers, counts=counts),
        known_labels=None if known is None else source.target.only(np.flatnonzero(~is_late), known),
    )


def _with_neighbours(table: Graph, past: Past) -> Graph:
    """Each row gets partners of its own, so that nothing passes from one row to another."""
    source, columns, neighbours = table.source, table.columns, past.neighbours()
    rows, added = len(source.labels), len(neighbours.rows)
    assert table.is_late is not None

    numbers = np.full((rows + added, columns.num_numbers), np.nan, np.float32)
    numbers[:rows] = columns.numbers.values
    numbers[rows:, columns.num_numbers - table.history_width :] = neighbours.values
    counts = [
        block._replace(
            values=sp.vstack([block.values, sp.csr_array((added, block.values.shape[1]))], "csr", np.float32)
        )
        for block in columns.counts
    ]
    owners = np.r_[:rows, neighbours.rows]
    source = replace(
        source,
        node_names=source.node_names[owners],
        edges=Edges(rows + added, neighbours.rows, rows + np.arange(added), times=neighbours.ages),
        attributes=None,
        labels=np.concatenate([source.labels, source.target.blank(added)]),
        kinds=None,
    )
    heard = past.target.among(
        neighbours.labels, np.isin(list(map(str, past.target.names)), [*map(str, source.class_names)])
    )
    return replace(
        table,
        source=source,
        columns=replace(columns, numbers=columns.numbers._replace(values=numbers), counts=counts),
        encoder=replace(table.encoder, edges=EdgeEncoder(recent=past.encoder.recipe.windows[1:2])),
        known_labels=np.concatenate([source.target.blank(rows), heard]),
        history_width=0,
        is_late=table.is_late[owners],
    )


def _with_numbers(columns: Columns, start: int, stop: int) -> Columns:
    block, scaling, kept = columns.numbers, columns.scaling, slice(start, stop)
    quantiles = {str(int(key) - start): each for key, each in scaling.quantiles.items() if start <= int(key) < stop}
    return replace(
        columns,
        numbers=Block("", block.values[:, kept], block.column_names[kept], block.origins[kept]),
        scaling=Scaling(scaling.mean[kept], scaling.scale[kept], quantiles, scaling.farthest),
    )
