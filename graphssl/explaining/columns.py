"""The encoded features under the names of the user's columns, and exchanging their values between nodes."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graphssl.data.encoding.columns import Block
from graphssl.data.graph import Graph
from graphssl.data.time.past import EARLIER_LABELS
from graphssl.utils.text import natural_order


class UserColumns:
    """A column of text, tags, categories or lists counts as one, however many features it became.

    Attributes:
        names: In natural order, so that numbered columns lie together.
        places: The features that each column became.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self.places = graph, defaultdict[str, list[int]](list)
        for place, origin in enumerate(graph.columns.origins):
            self.places[origin].append(place)
        self.names = natural_order(self.places.keys() - {EARLIER_LABELS})

    def read_by(self, family: str) -> list[str]:
        """The `names`, less those of a timed graph's history if such a model reads no edges."""
        history = self.graph.encoder.history
        unread = set(history.of_edges) if history and family == "features" else set()
        return [name for name in self.names if name not in unread]

    def taken_from(self, donors: np.ndarray, names: list[str]) -> Graph:
        """The graph in which node i has the values of node `donors[i]` in these columns."""
        columns, (in_numbers, in_counts) = self.graph.columns, self._masks(names)
        if in_numbers.any():
            values = np.where(in_numbers, columns.numbers.values[donors], columns.numbers.values)
            columns = replace(columns, numbers=columns.numbers._replace(values=values))
        if in_counts.any():
            taken, kept = (sp.diags_array(mask.astype(np.float32)) for mask in (in_counts, ~in_counts))
            counts = sp.csr_array(self._counts[donors] @ taken + self._counts @ kept).sorted_indices()
            columns = replace(columns, counts=[Block("", counts)])
        return replace(self.graph, columns=columns)

    def spread_over(self, nodes: np.ndarray, names: list[str], count: int, random: np.random.Generator) -> np.ndarray:
        """A few of `nodes` whose values in these columns span the range. A few random ones might all be alike."""
        of_numbers, of_counts = (mask * random.standard_normal(len(mask)) for mask in self._masks(names))
        line = self.graph.columns.scaled_numbers[nodes] @ of_numbers + self._counts[nodes] @ of_counts
        return nodes[np.argsort(line, kind="stable")[((np.arange(count) + 0.5) / count * len(nodes)).astype(int)]]

    @cached_property
    def _counts(self) -> sp.csr_array:
        return self.graph.columns.joined_counts()

    def _masks(self, names: list[str]) -> list[np.ndarray]:
        mask = np.zeros(self.graph.columns.width, bool)
        mask[[place for name in names for place in self.places[name]]] = True
        return np.split(mask, [self.graph.columns.num_numbers])


def title_of(names: list[str]) -> str:
    if len(names) > 1 and ", " in names[0] + names[-1]:  # Those of a history form no range.
        return f"{names[0]} (and {len(names) - 1:,} more)"
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]} ({len(names):,} columns)"
