"""The parts of the docs that are generated from the code: the table of models and the API reference."""

import inspect
from typing import Any

import docstring_parser

import graphssl
from graphssl.api import Result
from graphssl.experiments.tuning import Tuning
from graphssl.families import FAMILIES
from graphssl.models import MODELS, between, model_class, preset
from graphssl.reporting.explanation import Explanation
from graphssl.reporting.report import Report
from graphssl.testing import check_model, toy_source
from publishing.tables import markdown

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
    """A section for each name whose arguments or attributes are described, and one table of the others."""
    sections, others = [], []
    for prefix, things in PUBLIC.items():
        for thing in things:
            doc = docstring_parser.google.parse(inspect.getdoc(thing) or "")
            title = f"`{prefix}{thing.__name__}{_signature(thing) if prefix else ''}`"
            if doc.params:
                sections.append(_section(title, doc, "Argument" if prefix else "Attribute"))
            else:
                others.append([title, _in_one_line(doc.description)])
    return "\n".join([*sections, "## Other names\n", markdown(["Name", "Meaning"], others)])


def _signature(thing: Any) -> str:
    if thing is graphssl.GraphSSLError:
        return ""
    bare = [each.replace(annotation=each.empty) for each in inspect.signature(thing).parameters.values()]
    return str(inspect.Signature(bare))


def _section(title: str, doc: docstring_parser.Docstring, column: str) -> str:
    rows = [[f"`{each.arg_name}`", _in_one_line(each.description)] for each in doc.params]
    if doc.returns:
        rows.append(["Returns", _in_one_line(doc.returns.description)])
    parts = [f"## {title}", doc.short_description, doc.long_description, markdown([column, "Meaning"], rows)]
    return "\n\n".join(filter(None, parts))


def _in_one_line(text: str | None) -> str:
    return " ".join((text or "").split())
