"""Draw a finished run: its network (or, if that is large, its embeddings), curves and confusion matrix."""

from pathlib import Path

from graphssl.cli.plain_parser import PlainParser


def main(argv: list[str]) -> int:
    parser = PlainParser("plot", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="a folder written by `graphssl fit`")
    parser.add_argument("--out", metavar="FOLDER", type=Path, help="where to write (default: RUN/figures)")
    parser.add_argument("--format", choices=["png", "pdf", "svg"], default="png", help="default: png")
    options = parser.parse(argv)

    # Imported late so that --help is instant.
    from graphssl.reporting.figures import run_figures, save_figure
    from graphssl.runs.finished import load_run

    for name, figure in run_figures(load_run(options.run)).items():
        path = (options.out or options.run / "figures") / f"{name}.{options.format}"
        save_figure(figure, path)
        print(f"Wrote {path}")
    return 0
