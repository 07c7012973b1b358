"""Laying cells out as a table, and setting that table in Markdown, LaTeX or plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot
from statistics import fmean

from rich.cells import cell_len

from graphssl.escape import latex_text, markdown_text, terminal_text
from graphssl.reporting.cells import FAMILY_TITLES, Cell, by_column, majority_rate, percent, rows_of
from graphssl.reporting.statistics import Estimate


@dataclass(frozen=True)
class Line:
    """A table row as unescaped text: a score and a published figure (or "") for each column."""

    title: str
    setting: str
    scores: list[str]
    published: list[str]


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    groups: dict[str, list[Line]]


def build_tables(cells: Sequence[Cell]) -> list[Table]:
    """One table for each way of splitting, since an average across those would mean nothing."""
    protocols = dict.fromkeys(cell.column.protocol for cell in cells)
    return [_table([cell for cell in cells if cell.column.protocol == protocol]) for protocol in protocols]


def as_markdown(table: Table) -> str:
    """Published figures stand in a column beside ours."""
    lines = [line for group in table.groups.values() for line in group]
    cited = [any(figures) for figures in zip(*(line.published for line in lines), strict=True)]

    def beside(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
        pairs = zip(ours, theirs, cited, strict=True)
        return [markdown_text(text) for *pair, both in pairs for text in (pair if both else pair[:1])]

    header = ["Model", "Setting", *beside(table.columns, ["Published (gap)"] * len(cited))]
    rows = [header, [":--", ":--", *["--:"] * (len(header) - 2)]]
    for name, group in table.groups.items():
        rows.append([f"**{name}**", *[""] * (len(header) - 1)])
        rows += [[markdown_text(x.title), x.setting, *beside(x.scores, x.published)] for x in group]
    return "\n".join([f"**{markdown_text(table.title)}**", "", *(f"| {' | '.join(row)} |" for row in rows)])


def as_latex(table: Table) -> str:
    """A booktabs table."""

    def set_row(row: Sequence[str]) -> str:
        return " & ".join(latex_text(text).replace("±", r"$\pm$") for text in row) + r" \\"

    body = [set_row(["Model", "Setting", *table.columns])]
    for name, group in table.groups.items():
        body += [r"\midrule", rf"\multicolumn{{{len(table.columns) + 2}}}{{l}}{{\emph{{{name}}}}} \\"]
        for line in group:
            body.append(set_row([line.title, line.setting, *line.scores]))
            if any(line.published):
                body.append(r"\quad " + set_row(["published (gap)", "", *line.published]))
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\footnotesize",
            rf"\caption{{{latex_text(table.title)}}}",
            rf"\begin{{tabular}}{{{'l' * (len(table.columns) + 2)}}}",
            r"\toprule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


def as_text(table: Table) -> str:
    """Published figures stand under ours, and the setting is one letter, to fit a terminal."""
    blank = [""] * len(table.columns)
    rows = [["", "", *map(terminal_text, table.columns)]]
    for name, group in table.groups.items():
        rows.append([name, "", *blank])
        for line in group:
            rows.append(["  " + terminal_text(line.title), line.setting[:1].upper(), *line.scores])
            if any(line.published):
                rows.append(["    published (gap)", "", *line.published])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = (
        "  ".join(text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
        for row in rows
    )
    return "\n".join([terminal_text(table.title), *map(str.rstrip, padded)])


def _table(cells: Sequence[Cell]) -> Table:
    columns = by_column(cells)
    averaged = len(columns) > 1
    lookup = {(cell.row, cell.column): cell for cell in cells}
    groups: dict[str, list[Line]] = {}
    for row in rows_of(cells):
        found = [lookup.get((row, column)) for column in columns]
        tests = [cell.test if cell else None for cell in found]
        figures = [cell.published if cell else None for cell in found]
        scores = [_score(cell) for cell in found]
        if averaged:
            tests.append(_average(tests))
            figures.append(_mean_of_all(figures))
            scores.append(_interval(tests[-1]))
        setting = "inductive" if row.inductive else "transductive"
        line = Line(row.title, setting, scores, list(map(_published, tests, figures)))
        groups.setdefault(FAMILY_TITLES[row.family], []).append(line)

    floors = [majority_rate(column) for column in columns.values()]
    if any(floor is not None for floor in floors):
        floors += [_mean_of_all(floors)] * averaged
        scores = ["" if floor is None else percent(floor) for floor in floors]
        groups["Floor"] = [Line("majority class", "", scores, [""] * len(scores))]
    titles = [column.title for column in columns] + ["Average"] * averaged
    return Table(f"Test accuracy (%), {cells[0].column.protocol}", titles, groups)


def _score(cell: Cell | None) -> str:
    if cell is None:
        return ""
    if cell.test is None:
        validation = "" if cell.val_mean is None else f"; validation {percent(cell.val_mean)}"
        return f"no test nodes{validation} ({len(cell.runs)})"
    return f"{_interval(cell.test)} ({len(cell.runs)})"


def _interval(test: Estimate | None) -> str:
    if test is None:
        return ""
    return percent(test.mean) if test.margin is None else f"{percent(test.mean)} ± {percent(test.margin)}"


def _published(test: Estimate | None, figure: float | None) -> str:
    if test is None or figure is None:
        return ""
    return f"{percent(figure)} ({percent(test.mean - figure, signed=True)})"


def _average(tests: Sequence[Estimate | None]) -> Estimate | None:
    """Data sets are independent, so their margins add in quadrature."""
    mean = _mean_of_all([test.mean if test else None for test in tests])
    margins = [test.margin for test in tests if test and test.margin is not None]
    if mean is None:
        return None
    return Estimate(mean, hypot(*margins) / len(tests) if len(margins) == len(tests) else None)


def _mean_of_all(values: Sequence[float | None]) -> float | None:
    """None if any value is: a mean over fewer data sets could not be compared with its neighbours."""
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None
