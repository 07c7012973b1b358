"""The look that all figures share, and saving them reproducibly."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphssl.utils.errors import unknown
from graphssl.utils.escape import matplotlib_text
from graphssl.utils.files import atomic_write

# Okabe and Ito's palette, which survives the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#222222")
# Its yellow is too faint for a line. Some of Paul Tol's muted colours follow, for plots of many models.
CURVE_COLOURS = (*PALETTE[:6], PALETTE[7], "#882255", "#999933", "#332288", "#44AA99", "#AA4499")
GROUP_COLOURS = {"features": PALETTE[1], "graph": PALETTE[2], "joint": PALETTE[0], "control": "#999999"}
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "h", "d", "H")
INK, MUTED, FAINT = "#222222", "#777777", "#CCCCCC"
PAGE_WIDTH = 7.0  # inches, across both columns of a paper
PANELS_PER_ROW = 3
MAX_LEGEND_CLASSES = 24
WORD = re.compile(r"[^ ,()]+")

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.4,
    "savefig.dpi": 200,
    "savefig.bbox": "tight",
    "pdf.fonttype": 42,  # publishers refuse the default Type 3 fonts
    "svg.hashsalt": "graphssl",
}
# Dates and version numbers would change the bytes of an unchanged figure.
METADATA: dict[str, dict[str, str | None]] = {
    "png": {"Software": "graphssl"},
    "pdf": {"CreationDate": None, "Creator": "graphssl", "Producer": None},
    "svg": {"Date": None, "Creator": "graphssl"},
}
# That metadata as each format stores it, which tells an earlier figure from a file of the user's.
SIGNATURE = re.compile(rb"tEXtSoftware\0graphssl|/Creator \(graphssl\)|<cc:Agent>\s*<dc:title>graphssl<")


@contextmanager
def house_style() -> Iterator[None]:
    """Our style in place of the user's matplotlibrc. Also a decorator."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # A script that the font lacks is drawn as boxes, which says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@house_style()
def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a PNG, PDF or SVG. The same figure gives the same bytes."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in METADATA:
        raise unknown("figure format", kind, METADATA)
    with atomic_write(Path(path)) as file:
        figure.savefig(file, format=kind, metadata=METADATA[kind])
    # The layout is solved by iteration, so solving it again for the next save would move it slightly.
    figure.set_layout_engine("none")


def panel_grid(count: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `height` inches tall."""
    columns = min(count, PANELS_PER_ROW)
    rows = ceil(count / columns)
    width = PAGE_WIDTH if count > 1 else 0.7 * PAGE_WIDTH
    figure = Figure((width, rows * height + 0.4), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def label(name: object, limit: int = 40) -> str:
    """A user's name as figure text, shortened in the middle so that it cannot crowd out the drawing."""
    return matplotlib_text(_shortened(str(name), limit))


def short_labels(names: Iterable[object], limit: int = 40) -> list[str]:
    """Like `label`, for names that are shown together. What is cut is what they share, so that they stay distinct."""
    texts = list(map(str, names))
    texts = [text if len(text) <= limit else _without_shared_words(text, texts, limit) for text in texts]
    shown = []
    for text in texts:
        short = _shortened(text, limit)
        twins = {other for other in texts if _shortened(other, limit) == short}
        if len(twins) > 1:
            start, end = (_shared_length(twin[::way] for twin in twins) for way in (1, -1))
            short = f"{text[: limit // 3]}…{text[max(limit // 3, start - 3) : len(text) - end + 3]}…"
        shown.append(matplotlib_text(short))
    return shown


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"


def _shared_length(texts: Iterable[str]) -> int:
    """Of their common beginning."""
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))


def _without_shared_words(text: str, texts: Sequence[str], limit: int) -> str:
    """The first word stays. So does every word that some other long name with that first word lacks."""
    first, *rest = WORD.findall(text) or [text]
    siblings = [words for other in set(texts) if len(other) > limit and (words := WORD.findall(other))[:1] == [first]]
    shared = {word for word in rest if len(siblings) > 1 and word != first and all(word in each for each in siblings)}
    return re.sub("…(,? …)+", "…", WORD.sub(lambda word: "…" if word[0] in shared else word[0], text))


def legend_below(figure: Figure, pairs: Sequence[tuple[str, Artist]]) -> None:
    """A legend in as few rows as fit the figure's width."""
    if not pairs:
        return
    names = [name for name, _ in pairs]
    entry_inches = 0.45 + 0.06 * max(map(len, names))
    rows = ceil(len(names) / max(1, int(figure.get_figwidth() / entry_inches)))
    handles = [handle for _, handle in pairs]
    # Matplotlib 3.9 drops an entry whose name begins with an underscore, so the names are filled in afterwards.
    legend = figure.legend(handles, ["name"] * len(names), loc="outside lower center", ncols=ceil(len(names) / rows))
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)


def key(colour: str, marker: str = "o", **options: Any) -> Line2D:
    """A legend's sample of a marker."""
    return Line2D([], [], color=colour, marker=marker, **{"linestyle": "none", **options})


def class_look(index: int) -> tuple[str, str]:
    """A class's colour and marker. Once the colours run out, the marker changes."""
    if index < 0:
        return FAINT, "o"
    return PALETTE[index % len(PALETTE)], MARKERS[index // len(PALETTE) % len(MARKERS)]


def scatter_classes(axes: Axes, points: np.ndarray, classes: np.ndarray, **options: Any) -> None:
    """Points in their classes' looks, the unlabelled at the back and no class hiding the others."""
    looks = np.array([class_look(index) for index in classes])
    order = np.argsort(classes >= 0, kind="stable")
    for marker in dict.fromkeys(looks[order, 1]):
        chosen = order[looks[order, 1] == marker]
        x, y = points[chosen].T
        axes.scatter(x, y, c=looks[chosen, 0].tolist(), marker=str(marker), **options)


def class_keys(classes: np.ndarray, class_names: Sequence[str] | np.ndarray) -> list[tuple[str, Artist]]:
    """Legend entries for the classes that occur, unless there are too many to read."""
    present = sorted(np.unique(classes), key=lambda index: index < 0)
    if len(present) > MAX_LEGEND_CLASSES:
        return []
    names = short_labels((class_names[index] if index >= 0 else "unlabelled" for index in present), 28)
    return [(name, key(*class_look(index))) for name, index in zip(names, present, strict=True)]
