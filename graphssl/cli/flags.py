"""The dotted flags of `fit`, `benchmark` and `predict`."""

import argparse
from typing import Any

from graphssl.data.datasets import DATA_SETS
from graphssl.errors import GraphSSLError
from graphssl.experiments.settings import flatten, parser_for, read_config
from graphssl.models.catalogue import MODELS

DATA_HELP = f"""\
  --data NAME           {", ".join(DATA_SETS)}
  --data.nodes FILE     Or your own node table (CSV, TSV, spaces, xlsx, Parquet) ...
  --data.edges FILE     ... with its edge table
  --data.graph FILE     Or one graph file (GraphML, GML, GEXF, .npz)
  --config FILE         Settings in YAML. Flags override them."""


SWITCHES = (
    "help", "quiet", "dry_run", "wandb.upload", "model.class_weights", "model.freeze", "model.class_mass",
    "model.one_hot_for_featureless", "data.header", "data.edges_header",
)  # fmt: skip


def read_flags(argv: list[str]) -> dict[str, Any]:
    """`--name value` and `--name=value` by name. A switch with no value is true."""
    flags: dict[str, Any] = {}
    awaiting_value = None
    for word in ("--help" if word == "-h" else word for word in argv):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            flags[name], awaiting_value = (value, None) if equals else (True, name)
        elif awaiting_value:
            flags[awaiting_value], awaiting_value = word, None
        else:
            raise GraphSSLError(f"'{word}' follows no option. Write --NAME VALUE, and join a list with commas.")
    for name, value in flags.items():
        if value is True and name not in SWITCHES and not name.startswith("trainer."):
            raise GraphSSLError(f"--{name} needs a value, or is not an option. See --help.")
    return flags


def with_config(flags: dict[str, Any]) -> list[dict[str, Any]]:
    """The layers of settings: the config file, if there is one, then the flags."""
    flags = dict(flags)
    return [read_config(str(flags.pop("config"))), flags] if "config" in flags else [flags]


def settings_help(model: str | None) -> str:
    hint = "" if model else f"\nAdd --model NAME to see that model's settings: {', '.join(MODELS)}.\n"
    parser = parser_for.__wrapped__(model)  # A copy of its own, stripped of the flags that jsonargparse adds.
    settings = flatten(parser.get_defaults().as_dict())
    for action in parser._actions:
        action.option_strings = action.option_strings[:1]
        if action.dest not in settings:
            action.help = argparse.SUPPRESS
    return parser.format_help().removeprefix("usage:").lstrip() + hint
