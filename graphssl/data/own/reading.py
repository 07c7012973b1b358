"""The state of one reading of a user's data, and the rule for cells that can be read two ways."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphssl.data.options import FileOptions, listed
from graphssl.data.own.table import Table, first, quoted
from graphssl.errors import GraphSSLError

CELLS_TO_SAMPLE = 1000


class Column:
    """A column of text as its distinct cells, so that each is parsed once. `values[codes]` gives one per row."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name = table, name
        self.codes, self.cells = pd.factorize(table.text(name))

    @cached_property
    def sample(self) -> dict[str, int]:
        """Enough cells to tell the column's kind, each with its number of rows."""
        return dict(zip(self.cells[:CELLS_TO_SAMPLE], np.bincount(self.codes).tolist(), strict=False))


class Cell(NamedTuple):
    column: Column
    position: int

    @property
    def text(self) -> str:
        return self.column.cells[self.position]

    def __str__(self) -> str:
        return f"{quoted(self.text)} in column '{self.column.name}'"

    def error(self, problem: str) -> GraphSSLError:
        return self.column.table.error(first(self.column.codes == self.position), f"{self} {problem}")


@dataclass
class Reading:
    """What the user asked for, and what has been found out.

    Attributes:
        training: If not, the nodes are for a finished run to classify, and their labels and split are not read.
        settled: The conventions of the tables read so far and of the run's own, by the sign that they explain:
            ".", "," or "/".
        notes: What was understood, merged or left out, as lines to show.
    """

    options: FileOptions
    training: bool = True
    settled: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def columns(self, table: Table, option: str) -> list[str]:
        """The columns that an option lists."""
        names = getattr(self.options, option)
        if names and (whole := table.find(names)):
            return [whole]
        return [table.require(name, f"--data.{option}") for name in listed(names)]

    def kept(self, table: Table) -> set[str]:
        """The columns that the user wants as features, whatever they look like."""
        return {name for option in ("keep", "categorical", "text") for name in self.columns(table, option)}

    def missing_flag(self, marker: str) -> str:
        """The flag that adds `marker` to the missing values."""
        return f"--data.missing {quoted(','.join([*listed(self.options.missing), marker]))}"

    def misfit(self, cell: Cell, kind: str, remedy: str) -> GraphSSLError:
        """The error for text among numbers or dates. `remedy` may refer to {missing}."""
        return cell.error(f"is not {kind} like the others. {remedy.format(missing=self.missing_flag(cell.text))}")

    def convention(self, option: str, proofs: dict[str, Cell], is_needed: bool, otherwise: str | None) -> str | None:
        """A table has one convention: that which its cells prove, or else the option's, or else `otherwise`.

        Args:
            proofs: For each convention, a cell that no other can read.
            is_needed: Whether any cell can be read both ways.
        """
        given = getattr(self.options, option)
        if not proofs:
            return given or otherwise
        (proven, proof), *others = proofs.items()
        for other, cell in others:
            raise cell.error(
                f"needs --data.{option} {other}, but {proof} needs --data.{option} {proven}. Write them alike, or "
                "list a column in --data.categorical or --data.ignore."
            )
        if is_needed and given not in (None, proven):
            raise proof.error(f"contradicts --data.{option} {given}. Correct the cell, or drop the option.")
        return proven
