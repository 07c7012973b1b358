"""The parts of the docs that are generated from the code: the table of models, the functions and the classes."""

import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import docstring_parser

import graphssl
from graphssl.api import Result
from graphssl.data.tensors.batches import Batch
from graphssl.experiments.tuning import Tuning
from graphssl.families import FAMILIES
from graphssl.models import MODELS, NodeClassifier, Phase, between, model_class, preset
from graphssl.models.gcn import GCN
from graphssl.models.planetoid import PlanetoidG, PlanetoidI, PlanetoidT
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
# The classes that people subclass or are handed, each with the members that they override or use.
CLASSES: dict[type, tuple[str, ...]] = {
    GCN: ("convolve", "embed"),
    PlanetoidT: (
        *("sample_contexts", "sample_negatives", "sample_label_contexts", "graph_context_loss", "label_context_loss"),
        *("context_losses", "supervised_losses", "embed"),
    ),
    PlanetoidI: (),
    PlanetoidG: (),
    NodeClassifier: (
        *("forward", "embed", "losses", "supervised_loss", "training_phases", "after_step", "configure_metrics"),
        *("pyg_data", "adam", "weights_except", "trainer_defaults"),
    ),
    Batch: ("nodes", "labels", "features", "generator", "progress"),
    Phase: (),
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
    """A section for each name that has described arguments or an example, and one table of the others."""
    sections, others = [], []
    for prefix, things in PUBLIC.items():
        for thing in things:
            doc, name = _docstring(thing), f"{prefix}{thing.__name__}"
            call = f"`{name}{_signature(thing) if prefix else ''}`"
            if doc.params or doc.examples:
                sections.append(_section(name, call if prefix else "", doc))
            else:
                others.append([call, _in_one_line(doc.description)])
    return "\n".join([*sections, "## Other names\n", markdown(["Name", "Meaning"], others)])


def classes() -> str:
    sections = []
    for cls, names in CLASSES.items():
        module = "graphssl.models" if hasattr(graphssl.models, cls.__name__) else cls.__module__
        source = f"[Source](../{cls.__module__.replace('.', '/')}.py)"
        members = [_member_row(name, getattr(cls, name)) for name in names]
        preface = f"`from {module} import {cls.__name__}` ({source})"
        sections.append(_section(cls.__name__, preface, _docstring(cls), members))
    return "\n".join(sections)


def _docstring(thing: Any) -> docstring_parser.Docstring:
    return docstring_parser.google.parse(inspect.getdoc(thing) or "")


def _signature(thing: Any) -> str:
    if thing is graphssl.GraphSSLError:
        return ""
    parameters = inspect.signature(thing).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"]))


def _member_row(name: str, member: Any) -> list[str]:
    arguments = "" if isinstance(member, property | cached_property) else _signature(member)
    return [f"`{name}{arguments}`", _in_one_line(inspect.getdoc(member))]


def _section(name: str, preface: str, doc: docstring_parser.Docstring, members: Sequence[list[str]] = ()) -> str:
    parts = [f"## `{name}`", preface, doc.short_description, doc.long_description]
    if doc.params:
        rows = [[f"`{each.arg_name}`", _in_one_line(each.description)] for each in doc.params]
        if doc.returns:
            rows.append(["Returns", _in_one_line(doc.returns.description)])
        column = "Attribute" if doc.params[0].args[0] == "attribute" else "Argument"
        parts.append(markdown([column, "Meaning"], rows))
    if members:
        parts.append(markdown(["Method or property", "Meaning"], members))
    parts += [f"```pycon\n{example.description}\n```" for example in doc.examples]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _in_one_line(text: str | None) -> str:
    return " ".join((text or "").split())
