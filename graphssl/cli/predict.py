"""`graphssl predict`."""

from pathlib import Path

from graphssl.cli.destinations import check_destination
from graphssl.cli.plain_parser import PlainParser
from graphssl.errors import GraphSSLError
from graphssl.escape import terminal_text

COLUMN_FLAGS = ("id", "source", "target", "weight")


def main(argv: list[str]) -> int:
    parser = PlainParser("predict", "Classify nodes with a finished run. With no data, the run's own nodes.")
    parser.add_argument("run", type=Path, help="the run folder")
    parser.add_argument("--out", type=Path, help="a CSV file for the classes and probabilities")
    parser.add_argument("--embeddings", type=Path, help="a CSV file for the embeddings")
    parser.add_argument("--overwrite", action="store_true", help="replace those files if they exist")
    parser.add_argument("--data.nodes", metavar="FILE", help="a node table")
    parser.add_argument("--data.edges", metavar="FILE", help="its edge table, which gcn and grand need")
    parser.add_argument("--data.graph", metavar="FILE", help="or one graph file")
    for column in COLUMN_FLAGS:
        parser.add_argument(f"--data.{column}", metavar="COLUMN", help="by default as in training")
    parser.add_argument("--data.header", choices=("true", "false"))
    parser.add_argument("--data.edges_header", choices=("true", "false"))
    parser.add_argument("--data.decimal", choices=("point", "comma"))
    parser.add_argument("--data.unknown_nodes", choices=("error", "drop", "add"))
    arguments = parser.parse(argv)
    options = {
        key.removeprefix("data."): value == "true" if key.endswith("header") else value
        for key, value in vars(arguments).items()
        if key.startswith("data.") and value is not None
    }
    if arguments.out == arguments.embeddings:
        raise GraphSSLError("Name a file for the classes with --out, another for --embeddings, or both.")
    inputs = [arguments.run / name for name in ("predictions.csv", "metrics.csv")]
    inputs += [Path(options[name]) for name in ("nodes", "edges") if name in options]
    for path in filter(None, (arguments.out, arguments.embeddings)):
        check_destination(path, inputs, arguments.overwrite)

    # Imported late, so that --help and mistakes are answered without loading torch.
    from graphssl.experiments.prediction import apply_run
    from graphssl.runs.tables import write_csv

    classes, embeddings, notes = apply_run(arguments.run, options)
    for note in notes:
        print(terminal_text(note))
    for table, path in ((classes, arguments.out), (embeddings, arguments.embeddings)):
        if path:
            write_csv(table, path)
            print(f"Wrote {len(table):,} nodes to {path}")
    return 0
