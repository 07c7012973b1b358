"""The parts of the docs that are generated from the code: the table of models and the API reference."""

import inspect
import re
from typing import Any

import docstring_parser
from tables import markdown

import graphssl
from graphssl.api import Result
from graphssl.experiments.tuning import Tuning
from graphssl.families import FAMILIES
from graphssl.models import MODELS, between, model_class, preset
from graphssl.reporting.explanation import Explanation
from graphssl.reporting.report import Report
from graphssl.testing import check_model, toy_source

NEW_NODES = {"features": "From features", "graph": "In a graph", "labels": "In the grown graph", None: "No"}
PUBLIC: dict[str, list[Any]] = {
    "graphssl.": [
        *(graphssl.fit, graphssl.predict, graphssl.explain, graphssl.benchmark, graphssl.tune, graphssl.report),
        *(graphssl.GraphDataModule, graphssl.GraphSSLError),
    ],
    "graphssl.models.": [model_class, preset, between],
    "graphssl.testing.": [check_model],
    "": [Result, Tuning, Report, Explanation],
}


def models() -> str:
    shape, rows = graphssl.GraphDataModule(toy_source()).shape, []
    for name in sorted(MODELS, key=lambda name: list(FAMILIES).index(model_class(name).family)):
        model = model_class(name)(shape)
        summary = " ".join(str(type(model).__doc__).split("\n\n")[0].split()).replace("|", r"\|")
        rows.append(
            [
                f"`{name}`",
                FAMILIES[model.family].uses.title(),
                "Yes" if model.inductive else "No",
                NEW_NODES[model.need],
                summary,
            ]
        )
    return markdown(["`--model`", "Uses", "Inductive", "Classifies new nodes", "What it is"], rows)


def api() -> str:
    return "\n".join(_entry(prefix, thing) for prefix, things in PUBLIC.items() for thing in things)


def _entry(prefix: str, thing: Any) -> str:
    doc = docstring_parser.google.parse(inspect.getdoc(thing) or "")
    parts = [f"## `{prefix}{thing.__name__}`"]
    if prefix and thing is not graphssl.GraphSSLError:
        bare = [each.replace(annotation=each.empty) for each in inspect.signature(thing).parameters.values()]
        parts.append(f"`{thing.__name__}{inspect.Signature(bare)}`")
    parts += filter(None, [doc.short_description, doc.long_description])
    if doc.params:
        rows = [[f"`{each.arg_name}`", re.sub(r"\s+", " ", each.description or "")] for each in doc.params]
        parts.append(markdown(["Argument" if prefix else "Attribute", "Meaning"], rows).strip())
    if doc.returns:
        parts.append(f"It returns: {doc.returns.description}")
    return "\n\n".join(parts) + "\n"
