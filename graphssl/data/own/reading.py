"""The state of one reading of a user's data, and what every form of input comes down to."""

from dataclasses import dataclass, field
from typing import NamedTuple

from graphssl.data.edges import Edges
from graphssl.data.graph import Matrix
from graphssl.data.options import FileOptions, listed
from graphssl.data.own.table import InputCell, InputTable
from graphssl.errors import GraphSSLError


class Parts(NamedTuple):
    """A graph whose cells are not yet understood.

    Attributes:
        keys: In the column `id`, what the edge tables call the nodes, if not by their names.
        label: What the column of classes is called, unless the user names another.
        matrix: The features, if they came as a matrix and not as columns.
    """

    nodes: InputTable
    edges: list[InputTable | Edges]
    keys: InputTable | None = None
    label: str = "label"
    matrix: Matrix | None = None


@dataclass
class Reading:
    """What the user asked for, and what has been found out.

    Attributes:
        training: If not, the nodes are for a finished run to classify, and their labels and split are not read.
        is_format_1: Whether that run is of format 1, and so reads cells as the first release did.
        settled: The conventions of the tables read so far and of the run's own, by the sign that they explain:
            ".", "," or "/".
        notes: What was understood, merged or left out, as lines to show.
    """

    options: FileOptions
    training: bool = True
    is_format_1: bool = False
    settled: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def columns(self, table: InputTable, *options: str) -> list[str]:
        """The columns that these options list."""
        columns = []
        for option in options:
            names = getattr(self.options, option)
            parts = [names] if names and table.find(names) else listed(names)
            columns += [table.require(name, f"--data.{option}") for name in parts]
        return columns

    def kept(self, table: InputTable) -> list[str]:
        """The columns that the user wants as features, whatever they look like."""
        return self.columns(table, "keep", "categorical", "text")

    def missing_flag(self, marker: str) -> str:
        """The flag that adds `marker` to the missing values."""
        return f"--data.missing {','.join([*listed(self.options.missing), marker])!r}"

    def misfit(self, cell: InputCell, kind: str) -> GraphSSLError:
        """The error for text in a feature of another kind."""
        other_ways = " Or list the column in --data.categorical, --data.text or --data.ignore." * self.training
        return cell.error(
            f"is not {kind} like the others. Correct it, or use {self.missing_flag(cell.text)} if it means that "
            f"the value is not known.{other_ways}"
        )

    def convention(
        self, option: str, proofs: dict[str, InputCell], is_needed: bool, otherwise: str | None
    ) -> str | None:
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
