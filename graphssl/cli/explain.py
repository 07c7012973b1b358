"""Write a page on what a run's predictions rest on, which labels look wrong, and which nodes to label next."""

from pathlib import Path

from graphssl.cli.parser import Parser
from graphssl.data.file_options import FileOptions
from graphssl.utils.arguments import Is, arguments_of


def main(argv: list[str]) -> int:
    parser = Parser("explain", __doc__, "RUN [--node ID] [--out FOLDER] [OPTIONS]")
    add = parser.add_argument
    add("run", metavar="RUN", type=Path, help="the run folder")
    add("--node", metavar="ID", action="append", default=[], help="explain this node's prediction too; can be repeated")
    add("--out", metavar="FOLDER", type=Path, help="where to write (default: RUN/explanation)")
    add("--suspects", choices=["true", "false"], default="true", help="look for wrong labels (default: true)")
    add("--model", metavar="NAME", help="the run's model, if it is your own")
    add("--quiet", action="store_true", help="print only errors")
    others = [name for name, argument in arguments_of(FileOptions).items() if Is.LOCATION not in argument.traits]
    parser.add_settings("the run's own data, if it has moved", "data.", arguments_of(FileOptions), others)
    given = parser.parse(argv)
    data = {key.removeprefix("data."): value for key, value in vars(given).items() if key.startswith("data.")}

    # Imported late, so that --help and mistakes are answered without loading torch.
    from graphssl.explaining.explanation import explain_run

    explain_run(given.run, data, given.model, given.node, given.out, given.suspects == "true", given.quiet)
    return 0
