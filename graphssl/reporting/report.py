"""Tables and verdicts from run records, in every format."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from graphssl.errors import GraphSSLError
from graphssl.escape import csv_cell, latex_text, markdown_text, terminal_text
from graphssl.files import write_text
from graphssl.reporting.cells import Cell, build_cells, by_column, majority_rate
from graphssl.reporting.tables import as_latex, as_markdown, as_text, build_tables
from graphssl.reporting.verdict import build_verdict
from graphssl.runs.record import Record

TEXT_WIDTH = 100
SCORES = ("mean", "low", "high", "val_mean", "published", "gap", "majority")


class Report:
    """Tables of test accuracy, then a verdict for each data set.

    Attributes:
        cells: A row per model and data set. Scores are fractions, and NaN where there is none.
        verdicts: One for each data set and way of splitting it.
    """

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.cells = _frame(cells)
        self.verdicts = [build_verdict(column) for column in by_column(cells).values()]
        self._tables = build_tables(cells)
        self._notes = _notes(cells)

    def markdown(self, verdicts: bool = True) -> str:
        blocks = [*map(as_markdown, self._tables), markdown_text(self._notes)]
        for verdict in self.verdicts if verdicts else []:
            blocks.append(f"**Verdict on {markdown_text(verdict.title)}**")
            blocks.append("\n".join(f"- {markdown_text(line)}" for line in verdict.lines))
        return _join(blocks)

    def latex(self) -> str:
        blocks = [r"% Needs \usepackage{booktabs}.", *map(as_latex, self._tables)]
        blocks.append(latex_text(self._notes).replace("±", r"$\pm$"))
        for verdict in self.verdicts:
            heading = rf"\paragraph{{Verdict on {latex_text(verdict.title)}.}}"
            blocks.append("\n".join([heading, *map(latex_text, verdict.lines)]))
        return _join(blocks)

    def csv(self) -> str:
        names = {column: self.cells[column].map(csv_cell) for column in ("model", "variant", "data", "split")}
        # Rounding first keeps the last bit from deciding a tie, or the sign of a zero.
        scores = {column: self.cells[column].round(10) + 0.0 for column in SCORES}
        return self.cells.assign(**names, **scores).to_csv(index=False, float_format="%.5f", lineterminator="\n")

    def text(self) -> str:
        blocks = [*map(as_text, self._tables), _wrap(f"I: inductive. T: transductive. {self._notes}")]
        for verdict in self.verdicts:
            lines = (_wrap(line, first="  ", rest="    ") for line in verdict.lines)
            blocks.append("\n".join([f"Verdict on {terminal_text(verdict.title)}", *lines]))
        return _join(blocks)

    def write(self, folder: str | Path, stem: str = "report") -> list[Path]:
        """Write STEM.md, STEM.tex and STEM.csv, and return their paths."""
        formats = {"md": self.markdown(), "tex": self.latex(), "csv": self.csv()}
        texts = {Path(folder) / f"{stem}.{suffix}": text for suffix, text in formats.items()}
        table = Path(folder) / f"{stem}.csv"
        is_ours = table.is_file() and table.read_bytes().startswith(formats["csv"].splitlines()[0].encode())
        if not is_ours and (taken := [path for path in texts if path.exists()]):
            raise GraphSSLError(f"{taken[0]} exists and is not an earlier report. Choose another --out.")
        for path, text in texts.items():
            write_text(path, text)
        return list(texts)


def build_report(records: Iterable[Record]) -> Report:
    return Report(build_cells(records))


def _frame(cells: Sequence[Cell]) -> pd.DataFrame:
    floors = {column: majority_rate(members) for column, members in by_column(cells).items()}
    frame = pd.DataFrame(
        {
            "model": cell.row.model,
            "variant": cell.row.variant,
            "family": cell.row.family,
            "inductive": cell.row.inductive,
            "data": cell.column.data,
            "split": cell.column.split,
            "labels_per_class": cell.column.labels_per_class,
            "runs": len(cell.runs),
            "mean": cell.test and cell.test.mean,
            "low": cell.test and cell.test.low,
            "high": cell.test and cell.test.high,
            "val_mean": cell.val_mean,
            "published": cell.published,
            "gap": cell.gap,
            "majority": floors[cell.column],
            "recipe": cell.runs[0].recipe,
            "source_fingerprint": cell.runs[0].source_fingerprint,
        }
        for cell in cells
    )
    return frame.astype({"labels_per_class": "Int64", **dict.fromkeys(SCORES, float)})


def _notes(cells: Sequence[Cell]) -> str:
    notes = ["A cell is the mean ± its 95% interval over seeds or splits, with the number of runs."]
    if any(cell.gap is not None for cell in cells):
        notes.append("The gap is our mean minus the published one.")
    if any(len(cell.runs) == 1 for cell in cells):
        notes.append("One run has no interval.")
    if any(cell.row.recipe for cell in cells):
        notes.append("Runs of one model whose settings or code differ are kept apart by recipe.")
    if any(cell.column.version for cell in cells):
        notes.append("Data sets with one name but different content are kept apart by version.")
    for cell in cells:
        if len({(run.seed, run.split_seed) for run in cell.runs}) < len(cell.runs):
            notes.append(
                f"{cell.row.title} on {cell.column.title} pools runs with the same seeds but different "
                "data settings: report them separately."
            )
    return " ".join(notes)


def _wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        terminal_text(text), TEXT_WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _join(blocks: Iterable[str]) -> str:
    return "\n\n".join(blocks) + "\n"
