"""Setting a table in LaTeX, to fit a page of the `article` class with no package but booktabs.

Long names are wrapped. A wide table is set smaller, with each spread under its mean, and one that is still too large
continues in another. Lengths are in ems of the table's font.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from textwrap import shorten
from typing import NamedTuple

from graphssl.reporting.render.tables import AVERAGE, MEAN_RANK, Entry, Line, Table
from graphssl.utils.escape import latex_text

OPENING = r"% Needs \usepackage{booktabs}."
PAGE_LINES = 44
TITLE_WIDTHS = (20.0, 15.0, 11.0, 8.5)  # the widest is used that parts the table no further
WIDEST_WORD = 7.5
GAP = 0.8
MOST_LINES_IN_A_NAME = 8
PUBLISHED = "published (gap)"
EMPHASIS = {"best": r"\textbf", "tied": r"\underline"}
# Upper bounds on the widths of characters in Computer Modern. The first pattern that matches counts.
WIDTHS = {
    r"[.,:;!'il]": 0.28,
    r"[ fj\[\]-]": 0.34,
    r"[()rst]": 0.4,
    r"[_\dacegoz]": 0.5,
    r"[w+=±]": 0.78,
    r"[a-ln-z]": 0.56,
    r"[MW]": 1.05,
    r"[ -~†]": 0.85,
}
_PIECE = re.compile(r"(?:± )?[^ _,=/]*[_,=/]* *")


class Layout(NamedTuple):
    """A heading wraps at `heading_width`, unless the scores under it or one of its words are wider."""

    font: str
    page_width: float
    score_width: float
    heading_width: float


LAYOUTS = (Layout(r"\footnotesize", 40.5, 7.5, 5.0), Layout(r"\scriptsize", 43.2, 4.2, 3.0))


def as_latex(table: Table) -> str:
    counts = {entry.runs for entry in table.entries if entry.runs}
    with_runs = len(counts) > 1
    # A cost is one number, which must not be wrapped.
    layouts = LAYOUTS if table.spread else [each._replace(score_width=LAYOUTS[0].score_width) for each in LAYOUTS]
    layout, title_width = min(
        product(layouts, TITLE_WIDTHS), key=lambda pair: len(_column_batches(table, pair[0], pair[1], with_runs))
    )
    widths = _column_widths(table, layout, with_runs)
    lines = [(name, line) for name, group in table.groups.items() for line in group]
    heights = [_height(line, layout, title_width, with_runs) for _, line in lines]
    blocks = product(_column_batches(table, layout, title_width, with_runs), _batches(heights, PAGE_LINES))
    floats = []
    for number, (columns, rows) in enumerate(blocks):
        headings = [_stack(table.headings[index], widths[index], "b") for index in columns]
        caption = f"{table.title}, continued." if number else f"{table.title}. {_legend(table, counts)}"
        floats += [
            r"\begin{table}[tp]",
            r"\centering",
            rf"\caption{{{latex_text(caption)}}}",
            rf"\label{{{_label(table)}{f'-{number + 1}' if number else ''}}}",
            rf"\medskip{layout.font}\setlength{{\tabcolsep}}{{{GAP / 2}em}}",
            rf"\begin{{tabular}}{{@{{}}lc{'l' * len(columns)}@{{}}}}",
            r"\toprule",
            _row(["Model", "", *headings]),
            *_body([lines[index] for index in rows], columns, layout, title_width, with_runs),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(floats)


def _body(
    lines: Sequence[tuple[str, Line]], columns: range, layout: Layout, title_width: float, with_runs: bool
) -> Iterator[str]:
    current = None
    for group, line in lines:
        entries = [line.entries[index] for index in columns]
        if not any(entry.score for entry in entries):
            continue
        if group != current:
            current = group
            yield rf"\midrule\multicolumn{{2}}{{@{{}}l}}{{\emph{{{group}}}}} \\"
        scores = (_score(entry, layout.score_width, with_runs) for entry in entries)
        yield _row([_stack(line.title, title_width), line.setting[:1].upper(), *scores])
        if any(entry.published for entry in entries):
            figures = (_stack(entry.published, layout.score_width).replace("-", "$-$") for entry in entries)
            yield _row([rf"\enspace {PUBLISHED}", "", *figures])


def _score(entry: Entry, width: float, with_runs: bool) -> str:
    if entry.standing not in EMPHASIS:
        return _stack(entry.text(with_runs), width)
    mean = entry.score.partition(" ")[0]
    return _stack(entry.text(with_runs), width).replace(mean, f"{EMPHASIS[entry.standing]}{{{mean}}}", 1)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _legend(table: Table, counts: set[int]) -> str:
    standings = {entry.standing for entry in table.entries}
    runs = "with the number of runs" if len(counts) > 1 else f"over {max(counts, default=0)} runs"
    spread = "standard deviations" if table.spread == "std" else "95% intervals"
    sentences = {
        f"Means and {spread}, {runs}.": table.spread and counts != {1},
        "Each score is from one run.": counts == {1},
        "The best score is bold.": "best" in standings,
        "Those that cannot be told from it are underlined.": "tied" in standings,
        **dict.fromkeys(table.legend, True),
        "I: inductive. T: transductive.": True,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _label(table: Table) -> str:
    """The data sets are named in it, so that the tables of several reports can share a document."""
    data = [name for name in table.columns if name not in (AVERAGE, MEAN_RANK)]
    names = " ".join([*data, table.title.partition(", ")[2] if table.spread else table.title])
    words = " ".join(re.findall(r"[a-z0-9]+", names.lower()))
    kept = shorten(words, 60, placeholder="")
    is_whole = kept == words and names.isascii()
    return "tab:" + kept.replace(" ", "-") + ("" if is_whole else f"-{zlib.crc32(ascii(names).encode()):08x}")


def _column_widths(table: Table, layout: Layout, with_runs: bool) -> list[float]:
    widths = []
    for heading, *entries in zip(table.headings, *(line.entries for line in table.lines), strict=True):
        texts = [text for entry in entries for text in (entry.text(with_runs), entry.published)]
        scores = (_ems(part.replace("-", "+")) for text in texts for part in _wrap(text, layout.score_width))
        bold = 0.3 * any(entry.standing == "best" for entry in entries)
        word = min(WIDEST_WORD, max(map(_ems, _PIECE.findall(heading))))
        widths.append(max(layout.heading_width, word + 0.01, max(scores) + bold))
    return widths


def _column_batches(table: Table, layout: Layout, title_width: float, with_runs: bool) -> list[range]:
    titles = [part for line in table.lines for part in _wrap(line.title, title_width)]
    room = layout.page_width - max(map(_ems, [f"  {PUBLISHED}", *titles])) - GAP - _ems("T")
    return list(_batches([width + GAP for width in _column_widths(table, layout, with_runs)], room))


def _height(line: Line, layout: Layout, title_width: float, with_runs: bool) -> int:
    scores = (len(_wrap(entry.text(with_runs), layout.score_width)) for entry in line.entries)
    figures = (len(_wrap(text, layout.score_width)) for text in line.published if text)
    return max(len(_wrap(line.title, title_width)), *scores) + max(figures, default=0)


def _batches(sizes: Sequence[float], room: float) -> Iterator[range]:
    """Consecutive places whose sizes add up to no more than `room`."""
    start = 0
    for end in range(1, len(sizes)):
        if sum(sizes[start : end + 1]) > room:
            yield range(start, end)
            start = end
    yield range(start, len(sizes))


def _stack(text: str, width: float, align: str = "t") -> str:
    lines = [latex_text(line) for line in _wrap(text, width)]
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[{align}]{{@{{}}l@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _wrap(text: str, width: float) -> list[str]:
    """Break after a space or a sign where possible, and otherwise anywhere."""
    pieces = [part for piece in _PIECE.findall(text) for part in ([piece] if _ems(piece) <= width else piece)]
    lines = [""]
    for piece in pieces:
        if lines[-1] and _ems(lines[-1] + piece) > width:
            lines.append("")
        lines[-1] += piece
    if len(lines) > MOST_LINES_IN_A_NAME:
        lines[MOST_LINES_IN_A_NAME - 2 : -1] = ["..."]
    return [line.strip() for line in lines]


def _ems(text: str) -> float:
    return sum(map(_character_ems, text.rstrip()))


@cache
def _character_ems(character: str) -> float:
    known = (width for pattern, width in WIDTHS.items() if re.match(pattern, character, re.ASCII))
    return next(known, 5.5 if "U+" in latex_text(character) else 1.05)
