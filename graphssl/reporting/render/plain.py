"""Setting a table in Markdown or for a terminal."""

from collections.abc import Sequence

from rich.cells import cell_len

from graphssl.reporting.render.tables import Table
from graphssl.utils.escape import markdown_text, terminal_text


def as_markdown(table: Table) -> str:
    """Published figures stand in a column beside ours."""
    cited = [any(figures) for figures in zip(*(line.published for line in table.lines), strict=True)]

    def beside(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
        pairs = zip(ours, theirs, cited, strict=True)
        return [markdown_text(text) for *pair, both in pairs for text in (pair if both else pair[:1])]

    header = ["Model", "Setting", *beside(table.headings, ["Published (gap)"] * len(cited))]
    rows = [header, [":--", ":--", *["--:"] * (len(header) - 2)]]
    for name, group in table.groups.items():
        rows.append([f"**{name}**", *[""] * (len(header) - 1)])
        rows += [[markdown_text(x.title), x.setting, *beside(x.scores, x.published)] for x in group]
    return "\n".join([f"**{markdown_text(table.title)}**", "", *(f"| {' | '.join(row)} |" for row in rows)])


def as_text(table: Table) -> str:
    """Published figures stand under ours, and the setting is one letter, to fit a terminal."""
    blank = [""] * len(table.columns)
    rows = [["", "", *map(terminal_text, header)] for header in (table.columns, table.details) if header]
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
