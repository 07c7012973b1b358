"""Draw a finished run (its nodes, curves, confusion matrix and probabilities), or compare a benchmark's models."""

from pathlib import Path

from graphssl.cli.parser import Parser
from graphssl.cli.row_flags import add_row_flags, new_names
from graphssl.utils.wording import say


def main(argv: list[str]) -> int:
    parser = Parser("plot", __doc__)
    parser.add_argument(
        "path",
        metavar="PATH",
        type=Path,
        help="a folder written by `graphssl fit` or `graphssl benchmark`, or a .jsonl file of records",
    )
    parser.add_argument("--out", metavar="FOLDER", type=Path, help="where to write (default: PATH/figures)")
    parser.add_argument("--format", choices=["png", "pdf", "svg"], default="png", help="default: png")
    parser.add_argument("--metric", help="the score to compare a benchmark's models in (default: each data set's own)")
    add_row_flags(parser)
    options = parser.parse(argv)

    # Imported late so that --help is instant.
    from graphssl.reporting.plot import plot

    written = plot(
        options.path,
        out=options.out,
        suffix=options.format,
        metric=options.metric,
        rename=new_names(options.rename),
        newest=options.newest,
    )
    say(*(f"Wrote {path}" for path in written))
    return 0
