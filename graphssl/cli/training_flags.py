"""The flags that `fit`, `tune` and `benchmark` share."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from graphssl.cli.parser import Parser
from graphssl.data.datasets import DATA_SETS
from graphssl.experiments.settings import sections
from graphssl.models.framework.built_in import MODELS
from graphssl.models.outside.resolver import find_model
from graphssl.utils.arguments import Is

MODEL_FORMS = f"{', '.join(MODELS)}; or your own, as file.py:Class or an import path"
TITLES = {"": "the run", "data.": "the data", "wandb.": "Weights & Biases", "trainer.": "Lightning's Trainer"}


def add_model_flag(parser: Parser, argv: list[str]) -> None:
    """Add --model, and a flag for each setting of a built-in model that `argv` names, or with --help of any."""
    parser.add_setting("model", f"{MODEL_FORMS}. With --help, this lists its settings, which are --model.NAME.", "NAME")
    words = [part for word in argv for part in word.split("=", 1)]
    if (named := dict(pairwise(words)).get("--model")) and (named in MODELS or {"-h", "--help"} & set(argv)):
        model = find_model(named)
        parser.add_settings(f"settings of {model.name}, unless a preset has others", "model.", model.cls.arguments())


def read_flags(parser: Parser, argv: list[str], skip: Iterable[str] = ()) -> dict[str, Any]:
    """Add the shared flags but those in `skip`, and return the ones given, by their dotted names."""
    parser.add_setting("data", f"{', '.join(DATA_SETS)}; or a graph file. For tables, see --data.nodes.", "NAME")
    parser.add_setting("config", "Settings in YAML. Flags override them.", "FILE", traits=Is.CUMULATIVE | Is.PATH)
    for prefix, arguments in sections().items():
        parser.add_settings(TITLES[prefix], prefix, arguments, skip if prefix == "" else ())
    for section in ("model", "trainer"):
        parser.add_any_of(section, argv)
    return vars(parser.parse(argv))
