"""The flags with which `report` and `plot` choose and name their rows."""

from graphssl.cli.parser import Parser
from graphssl.utils.errors import GraphSSLError


def add_row_flags(parser: Parser) -> None:
    text = "another name for a model, or for a row's whole title; give it once for each"
    parser.add_argument("--rename", metavar="OLD=NEW", action="append", default=[], help=text)
    parser.add_argument("--newest", action="store_true", help="leave out the runs of a model's earlier versions")


def new_names(flags: list[str]) -> dict[str, str]:
    from graphssl.reporting.analysis.names import split_outside_brackets  # Late, so that --help is instant.

    names = {}
    for flag in flags:
        old, *new = split_outside_brackets(flag, "=")
        if not (old and any(new)):
            raise GraphSSLError(f"--rename cannot be '{flag}'. Give the old name and the new one, as in gcn=GCN.")
        names[old] = "=".join(new)
    return names
