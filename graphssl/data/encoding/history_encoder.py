"""Which columns sum up a row's past. `data/time` chooses them and computes them."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from graphssl.data.encoding.scaling import Scaling


class Value(NamedTuple):
    """A column of numbers, whether those are below zero or, with a `category`, whether a column has that category."""

    column: str
    category: str | None = None
    is_sign: bool = False

    @property
    def is_indicator(self) -> bool:
        return self.is_sign or self.category is not None

    @property
    def title(self) -> str:
        if self.is_sign:
            return f"{self.column} < 0"
        return self.column if self.category is None else f"{self.column} = {self.category}"


@dataclass(frozen=True)
class Strand:
    """The edges of one relation, as the nodes at one of their ends have them.

    Attributes:
        title: What tells it from the other strands, in the names of columns.
        relations: Those that it holds, if its table has a column of relations. With `is_rest`, it holds all others.
    """

    title: str
    table: str
    way: Literal["out", "in", "both"]
    values: list[Value]
    relations: list[str] = field(default_factory=list)
    is_rest: bool = False


@dataclass(frozen=True)
class HistoryRecipe:
    """What is computed. It is chosen on what was known before the first test date.

    Attributes:
        windows: The spans over which events are summed.
        own: The strands that the rows' nodes have, by their places in `strands`.
        onward: For each of those in turn, the strands that the partners in it have.
        partner_values: What the node tables say of partners.
        labels: The classes or labels that are inputs, or the column of numbers.
        ids_recur: Whether nodes have rows at several dates.
    """

    windows: list[float]
    strands: list[Strand]
    own: list[int]
    onward: list[list[int]]
    partner_values: list[Value]
    labels: list[str]
    ids_recur: bool


@dataclass(frozen=True)
class HistoryEncoder:
    """The columns that are kept: first those of a node's own earlier labels, and then those that come from edges."""

    recipe: HistoryRecipe
    of_labels: list[str]
    of_edges: list[str]
    scaling: Scaling

    @property
    def names(self) -> list[str]:
        return self.of_labels + self.of_edges
