"""Which views of the edges a graph has, and the typical values of the edges' columns."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from graphssl.data.edges import Edges

# Each view costs a model as many columns as the graph does, so their number is bounded whatever the data.
MOST_RELATIONS, RAREST_RELATION = 6, 0.005
MOST_SUMMARISED_COLUMNS = 32


class EdgeColumn(NamedTuple):
    """`middle` divides the edges into a low and a high view, at zero if it is signed. `unit` is a typical size."""

    middle: float
    unit: float

    @classmethod
    def fit(cls, values: np.ndarray) -> Self | None:
        """None if the column is constant."""
        values = values[~np.isnan(values)]
        if not len(values) or values.min() == values.max():
            return None
        is_signed = values.min() < 0 <= values.max()
        middle = 0.0 if is_signed else max(np.median(values), values[values > values.min()].min())
        return cls(float(middle), float(np.median(np.abs(values[values != 0]))))


@dataclass(frozen=True)
class EdgeEncoder:
    """The default has no view beside the symmetric graph.

    Attributes:
        relations: Those that have views of their own.
        pooled: How many rarer relations share one view.
        recent: For each view of the recent edges, the age of its oldest.
        weight_unit: What a typical edge weighs, unless that is left to each graph's median.
    """

    directed: bool = False
    relations: list[str] = field(default_factory=list)
    pooled: int = 0
    columns: dict[str, EdgeColumn] = field(default_factory=dict)
    recent: list[float] = field(default_factory=list)
    weight_unit: float | None = None

    @classmethod
    def fit(cls, edges: Edges) -> Self:
        fitted = {name: EdgeColumn.fit(values.astype(float)) for name, values in edges.columns.items()}
        varying = [(name, column) for name, column in fitted.items() if column]
        return cls(edges.is_directed, *_common_relations(edges), dict(varying[:MOST_SUMMARISED_COLUMNS]))

    def describe(self, edges: Edges) -> list[str]:
        """Lines for the summary."""
        kind = "directed" if edges.is_directed else "undirected"
        remedy = f"--data.directed {str(not edges.is_directed).lower()} overrules this"
        lines = [f"Edges are {kind} ({edges.direction_reason()}; {remedy})"]
        if self.relations:
            pooled = f", and {self.pooled:,} rarer ones pooled" if self.pooled else ""
            lines.append(f"Relations: {', '.join(self.relations)}{pooled}")
        elif edges.relations is not None and len(edges.relations.categories) > 1:
            lines.append("Relations: all are pooled, as they are too rare")
        if unused := [name for name in edges.columns if name not in self.columns]:
            lines.append(
                f"Edge columns left out, as they are constant or past the {MOST_SUMMARISED_COLUMNS}th: {len(unused)}"
            )
        return lines


def _common_relations(edges: Edges) -> tuple[list[str], int]:
    """The relations that get views of their own, and the number of the others."""
    if edges.relations is None:
        return [], 0
    sizes = pd.Series(edges.relations).value_counts()
    sizes = sizes[sizes > 0].rename(str).sort_index().sort_values(ascending=False, kind="stable")
    kept = sizes[sizes >= RAREST_RELATION * len(edges)].index[:MOST_RELATIONS].tolist()
    if len(sizes) < 2 or not kept:
        return [], 0
    return kept, len(sizes) - len(kept)
