"""The `--data.*` settings."""

from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

from graphssl.errors import unknown

GRAPH_SUFFIXES = (".graphml", ".gml", ".gexf", ".npz")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")


@dataclass(frozen=True)
class FileOptions:
    """Where a user's own graph is, and how to read it.

    Args:
        nodes: A node table: CSV, TSV, space-separated text, xlsx or Parquet. From Python, also a DataFrame.
        edges: An edge table, in the same formats.
        graph: One graph file: GraphML, GML, GEXF or .npz. From Python, also a PyG Data or a networkx graph.
        id: The column of node ids, if it is not called "id".
        label: The column of classes, if it is not called "label". A blank cell means "predict this".
        split_column: The column that says train, val or test, if it is not called "split".
        source: The edge table's column of first nodes, if it is not called "source".
        target: The edge table's column of second nodes, if it is not called "target".
        weight: The edge table's column of weights, if it is not called "weight".
        text: Columns of free text to turn into TF-IDF features, separated by commas.
        categorical: Columns to one-hot encode although they hold numbers, separated by commas.
        ignore: Columns to leave out, separated by commas.
        header: Whether the tables have a header. Without one, columns are named by position from 1.
        edges_header: Whether the edge table has a header, if it differs from the node table in that.
        decimal: The decimal mark of numbers such as 1,234 that can be read either way.
        unknown_nodes: What to do with an edge to a node that the node table lacks.
    """

    nodes: Any = None
    edges: Any = None
    graph: Any = None
    id: str | None = None
    label: str | None = None
    split_column: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    text: str | None = None
    categorical: str | None = None
    ignore: str | None = None
    header: bool = True
    edges_header: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    unknown_nodes: Literal["error", "drop", "add"] = "error"

    def __post_init__(self) -> None:
        """The command line checks its flags' types. From Python, anything can arrive here."""
        for option in fields(self):
            value = getattr(self, option.name)
            literal = next(
                (part for part in (option.type, *get_args(option.type)) if get_origin(part) is Literal), None
            )
            if literal and value is not None and value not in get_args(literal):
                raise unknown(f"value of data.{option.name}", str(value), get_args(literal))
            if isinstance(value, list) and option.type == str | None:
                object.__setattr__(self, option.name, ",".join(map(str, value)))
