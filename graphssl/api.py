"""The Python interface. The commands call these functions with their flags.

Every function takes the flags' sections as dicts, such as `trainer={"max_epochs": 50}`, or a flag under its dotted
name. It raises `GraphSSLError` where the command prints an error.
"""

import logging
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from lightning.pytorch.callbacks import Callback, Checkpoint, ModelSummary, ProgressBar
from lightning.pytorch.loggers import Logger

from graphssl.data.options import as_options
from graphssl.experiments.benchmark import items_of, run_benchmark
from graphssl.experiments.plan import Plan
from graphssl.experiments.run import train
from graphssl.experiments.settings import merge, resolve, with_configs
from graphssl.experiments.split_data import SplitData
from graphssl.experiments.tuning import Tuning, run_tuning
from graphssl.explaining.explanation import explain_run
from graphssl.models.outside.code_hash import object_hash
from graphssl.prediction.applying import apply_run
from graphssl.reporting.explanation import Explanation
from graphssl.reporting.render.page import run_summary
from graphssl.reporting.report import Report, build_report
from graphssl.runs.folder import NODES_FILE
from graphssl.runs.nodes import read_nodes
from graphssl.runs.record import Record
from graphssl.runs.tables import stored_predictions
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.wording import worded


@dataclass(frozen=True)
class Result(Record):
    """A run's record, with the folder that holds the run."""

    folder: Path = Path()

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return stored_predictions(read_nodes(self.folder / NODES_FILE))

    def _repr_html_(self) -> str:
        return run_summary(self)

    def __repr__(self) -> str:
        shown = ("model", "data", "seed", "metric", "val_score", "test_score", "train_seconds", "folder")
        return f"Result({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


def fit(model: Any = None, data: Any = None, *, callbacks: Any = (), logger: Any = (), **settings: Any) -> Result:
    """Train one model and write its run folder, as `graphssl fit` does.

    Args:
        model: A built-in name, "file.py:Class", an import path or a class; or a dict of such a `name` and its
            settings. By default "auto".
        data: A data set's name, a graph file, a PyG `Data` or `Dataset`, a networkx graph, a node and an edge table
            as a pair, or a dict of `--data.*` settings such as `{"graph": graph, "label": "club"}`.
        callbacks: Lightning callbacks, such as `EarlyStopping`.
        logger: A Lightning logger, or several.
        settings: `config` (a YAML file, which the other arguments override), `seed`, `out`, `threads`, `quiet`,
            and dicts for `trainer` and `wandb`.

    Example:
        >>> result = graphssl.fit({"name": "gcn", "epochs": 20}, "love_island", seed=1, quiet=True)
        >>> result.metric, len(result.predictions)
        ('accuracy', 28)
    """
    return fit_given(_named(model=model, data=data) | settings, callbacks, logger)


def fit_given(settings: dict[str, Any], callbacks: Any = (), logger: Any = (), read: SplitData | None = None) -> Result:
    """`fit`, for the command too. `read` is the data that the settings name, if it has been read already."""
    given = merge(*with_configs(settings))
    callbacks = _instances(Callback, given.pop("trainer.callbacks", callbacks))
    loggers = _instances(Logger, given.pop("trainer.logger", logger))
    plan = replace(Plan.of(resolve(given), read), callbacks=_describe(callbacks)).with_usual_refit()
    result = Result(**vars(train(plan, callbacks, loggers, keeps_graph=True)), folder=plan.folder.path)
    _ = result.predictions  # Read now, as the folder may be moved or deleted.
    return result


def predict(
    run: str | os.PathLike[str] | Result,
    data: Any = None,
    *,
    model: Any = None,
    embeddings: bool = False,
    add_to_graph: bool | None = None,
) -> pd.DataFrame:
    """Classify nodes with a finished run, as `graphssl predict` does.

    Args:
        run: The run folder, or what `fit` returned.
        data: A DataFrame of new rows, or a graph in any form that `fit` takes. By default the run's own nodes.
        model: The run's model, if it is your own and there is new data. A run folder never imports code by itself.
        embeddings: Return each node's embedding in place of its class and probabilities.
        add_to_graph: Whether the data adds to the run's graph, or is a whole graph. By default, their overlap decides.

    Example:
        >>> run = graphssl.fit({"name": "gcn", "hidden": 8, "epochs": 20}, "love_island", quiet=True)
        >>> graphssl.predict(run, embeddings=True).filter(regex="[0-9]").shape
        (28, 8)
    """
    predictions = apply_run(_folder_of(run), as_options(data), model, add_to_graph)
    for note in predictions.notes:
        logging.getLogger("graphssl").warning(worded(note))
    return predictions.embeddings if embeddings else predictions.classes


def explain(
    run: str | os.PathLike[str] | Result,
    data: Any = None,
    *,
    node: Any = None,
    model: Any = None,
    out: str | os.PathLike[str] | None = None,
    suspects: bool = True,
    quiet: bool = False,
) -> Explanation:
    """Write and return the page on what a run's predictions rest on, as `graphssl explain` does.

    Args:
        run: The run folder, or what `fit` returned.
        data: The data that the run was trained on, if it has moved or the folder does not hold it.
        node: The id of a node whose prediction to explain too, or several.
        model: The run's model, if it is your own. A run folder never imports code by itself.
        out: The folder to write. By default `explanation` in the run folder.
        suspects: Look for wrong labels, which trains a few quick models.
        quiet: Print nothing.

    Example:
        >>> run = graphssl.fit({"name": "gcn", "epochs": 20}, "love_island", quiet=True)
        >>> explanation = graphssl.explain(run, node="Davide", suspects=False, quiet=True)
        >>> (explanation.folder / "explanation.html").exists()
        True
    """
    ids = [] if node is None else list(node) if pd.api.types.is_list_like(node) else [node]
    return explain_run(_folder_of(run), as_options(data), model, ids, Path(out) if out else None, suspects, quiet)


def benchmark(models: Any = None, data: Any = None, **settings: Any) -> Report | None:
    """Train models x data sets x seeds in parallel and print the table and the verdict, as `graphssl benchmark` does.

    Args:
        models: A list of models, each in any form that `fit` takes. A list of values for a setting, as in
            `{"name": "gcn", "hidden": [16, 64]}`, gives a row for each. By default a set that is strong in each family.
        data: A data set in any form that `fit` takes, or a list of them.
        settings: `seeds`, `out`, `tune`, `space`, `control`, `workers`, `jobs_per_gpu`, `threads`, `dry_run`, `quiet`
            and `config`, and dicts for `model`, `trainer` and `wandb` that apply to every run. A dict for `slurm`,
            such as `{"jobs": 10}`, sends the work to a cluster.

    Returns:
        The report of these runs, or None after a dry run.

    Example:
        >>> models = [{"name": "mlp", "epochs": 20}, {"name": "gcn", "epochs": 20}]
        >>> report = graphssl.benchmark(models, "love_island", seeds=2, control=False, workers=0, quiet=True)
        >>> len(report.records)
        4
    """
    models = [models] if isinstance(models, dict) else models
    given = merge(*with_configs(_named(models=models, data=data) | settings))
    outcome, options = run_benchmark(given, items_of(given.pop("data", None)))
    report = build_report(outcome.records) if outcome.records else None
    if report and not options.quiet:
        print(f"\n{report.text()}")
    outcome.require_success()
    return report


def tune(model: Any = None, data: Any = None, **settings: Any) -> Tuning:
    """Search for a model's settings on the validation nodes and write `best.yaml`, as `graphssl tune` does.

    Args:
        model: A model in any form that `fit` takes. The settings given with it stay fixed.
        data: A data set in any form that `fit` takes.
        settings: `trials`, `space`, `out`, `seed`, `workers`, `jobs_per_gpu`, `threads`, `quiet` and `config`, and
            dicts for `trainer` and `wandb`. A space holds a list of values or a range for each setting, as in
            `{"hidden": [16, 64], "lr": {"low": 0.001, "high": 0.1, "log": True}}`. By default it is the model's own.

    Example:
        >>> model, space = {"name": "gcn", "epochs": 20}, {"hidden": [8, 16]}
        >>> tuning = graphssl.tune(model, "love_island", space=space, trials=1, workers=0, quiet=True)
        >>> list(tuning.best)
        ['hidden']
    """
    return run_tuning(merge(*with_configs(_named(model=model, data=data) | settings)))


def _folder_of(run: str | os.PathLike[str] | Result) -> Path:
    return run.folder if isinstance(run, Result) else Path(run)


def _named(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _instances(kind: type, given: Any) -> list[Any]:
    """One of Lightning's objects, or several, as a list."""
    items = list(given) if isinstance(given, list | tuple) else [given] if given else []
    if not all(isinstance(item, kind) for item in items):
        raise GraphSSLError(f"Give `graphssl.fit` an instance of Lightning's {kind.__name__}, or a list of them.")
    return items


def _describe(callbacks: list[Callback]) -> str:
    """The callbacks that may change the result, as they are now. One that was used before carries its state."""
    active = (each for each in callbacks if not isinstance(each, Checkpoint | ProgressBar | ModelSummary))
    return ", ".join(f"{type(each).__name__}-{object_hash(each)[:6]}" for each in active)
