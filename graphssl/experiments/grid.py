"""The runs of a benchmark: models x data sets x seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from graphssl.data.datamodule import GraphDataModule
from graphssl.data.graph import Graph
from graphssl.data.loading import DataOptions, prepare, read_source
from graphssl.errors import GraphSSLError, unknown
from graphssl.experiments.plan import Plan
from graphssl.experiments.settings import Flat, Settings, known_keys, resolve
from graphssl.models.catalogue import find_model
from graphssl.training.devices import Placement


@dataclass
class Grid:
    """Planned runs, each with a folder named after its identity, so that other settings never reuse it."""

    out: Path
    plans: list[Plan] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gpus: list[int] = field(default_factory=list)  # Shared among the jobs, each of which takes one.

    def add(self, models: Sequence[str], seeds: Sequence[int], settings: Flat) -> None:
        """Plan every model and seed on one data set.

        A random split is seeded like the model, unless `data.split_seed` fixes it, so all models share it.
        A `model.*` setting goes to the models that have it.
        """
        per_model = {model: self._resolve(model, models, settings) for model in models}
        data = per_model[models[0]].data
        self.gpus = _gpus(Placement.from_flags(per_model[models[0]].trainer))
        source, graphs = read_source(data), dict[int | None, Graph]()
        for seed in seeds:
            if data.split_seed is None and data.with_split_resolved(source).split == "random":
                options: DataOptions = replace(data, split_seed=seed)
            else:
                options = data
            if options.split_seed not in graphs:
                graphs[options.split_seed] = prepare(source, options)
            for base in per_model.values():
                self._plan(replace(base, data=options, run=replace(base.run, seed=seed)), graphs[options.split_seed])

    def _resolve(self, model: str, models: Sequence[str], settings: Flat) -> Settings:
        for key in ("model", "seed"):
            if key in settings:
                raise GraphSSLError(f"A benchmark takes --{key}s, not --{key}.")
        of_any = {key for other in models for key in known_keys(other) if key.startswith("model.")}
        for key in settings:
            if key.startswith("model.") and key not in of_any:
                raise unknown("option of these models", f"--{key}", sorted(f"--{known}" for known in of_any))
        for_others = of_any - set(known_keys(model))
        own = {key: value for key, value in settings.items() if key not in for_others}
        defaults = {"threads": 1, "wandb.group": self.out.resolve().name}
        given = {key: value for key, value in own.items() if key not in defaults or value is not None}
        return resolve(defaults, given, {"model": model, "quiet": True})

    def _plan(self, settings: Settings, graph: Graph) -> None:
        if graph.features is None and find_model(settings.model).module.needs_features:
            note = f"Skipping {settings.model} on {graph.source.name}, which has no features."
            if note not in self.notes:
                self.notes.append(note)
            return
        plan = Plan.of(replace(settings, trainer={**settings.trainer, "devices": 1}), graph)
        model, data, run = plan.name_parts
        # Data can be renamed without changing, so its runs are found by their identity.
        out = str(next(self.out.glob(f"*/{model}/{run}"), self.out / data / model / run))
        with torch.device("meta"):  # Builds nothing, but refuses bad settings before any job starts.
            plan.entry.module(GraphDataModule(graph).shape, **settings.model_options)
        self.plans.append(replace(plan, settings=replace(plan.settings, run=replace(settings.run, out=out))))


def _gpus(placement: Placement) -> list[int]:
    if placement.num_nodes > 1:
        raise GraphSSLError("A benchmark runs on one machine. Give each machine its own --seeds, such as 0-4.")
    if placement.accelerator == "cpu" and len(placement.devices) > 1:
        raise GraphSSLError("A benchmark's jobs each take one device. On a CPU, set their number with --workers.")
    return placement.devices if placement.accelerator == "cuda" else []
