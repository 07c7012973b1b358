"""A run before it starts: its settings on a loaded graph, its identity and its folder."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from graphssl.data.graph import Graph, digest
from graphssl.data.loading import prepare, read_source
from graphssl.errors import GraphSSLError
from graphssl.experiments.settings import TRAINER_DEFAULTS, Flat, Settings, default_model_options, flatten
from graphssl.models.catalogue import MODELS, Entry
from graphssl.runs.folder import RunFolder
from graphssl.tracking.tracker import WandbOptions
from graphssl.training.devices import HARDWARE_FLAGS, Placement

# Trainer flags that change what a run shows or saves on the way, and not its result.
COSMETIC_FLAGS = (
    "detect_anomaly", "enable_checkpointing", "enable_model_summary", "enable_progress_bar", "log_every_n_steps",
    "num_sanity_val_steps", "profiler",
)  # fmt: skip


@dataclass(frozen=True)
class Plan:
    settings: Settings
    graph: Graph
    placement: Placement

    @classmethod
    def of(cls, settings: Settings, graph: Graph | None = None) -> "Plan":
        placement = Placement.from_flags(settings.trainer)
        if placement.world_size > 1 and MODELS[settings.model].module.reads_whole_graph:
            raise GraphSSLError(
                f"Every step of {settings.model} reads the whole graph, so more devices would only repeat the "
                "work. Use one device, or spread seeds over them with `graphssl benchmark`."
            )
        graph = graph or prepare(read_source(settings.data), settings.data)
        return cls(replace(settings, data=settings.data.with_split_resolved(graph.source)), graph, placement)

    @property
    def entry(self) -> Entry:
        return MODELS[self.settings.model]

    @cached_property
    def recipe(self) -> str:
        """A hash of how the model is trained, whatever the data, seed and hardware."""
        how = [self.settings.model, self.entry.version, self.settings.model_options, self._training_options()]
        return digest([json.dumps(how, sort_keys=True)])

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the result. Paths, logging and the thread count are not part of it."""
        where = (self.placement.accelerator, self.placement.world_size)
        split = (self.settings.data.split_seed, self.settings.data.labels_per_class)
        return digest([self.recipe, self.graph.fingerprint, str((self.settings.run.seed, split, where))])

    @property
    def variant(self) -> str:
        """The settings that differ from the defaults and the preset."""
        settings = self.settings
        defaults = default_model_options(settings.model, settings.data.name)
        changed = {name: value for name, value in settings.model_options.items() if value != defaults[name]}
        return ", ".join(f"{name}={value}" for name, value in {**changed, **self._training_options()}.items())

    @property
    def name_parts(self) -> tuple[str, str, str]:
        """The model, the data and the run itself, each fit to name a folder."""
        data = re.sub(r"[^\w.-]+", "_", self.graph.source.name).strip(".") or "data"
        return self.settings.model, data, f"seed{self.settings.run.seed}-{self.identity[:8]}"

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(self.settings.run.out or Path("runs", "-".join(self.name_parts))), self.identity)

    @property
    def tracking(self) -> tuple[WandbOptions, Path, Flat, str, tuple[str, str, str]]:
        """What W&B is told about the run, as the arguments of `track`."""
        settings = self.settings
        tags = (settings.model, self.entry.family, self.graph.source.name)
        return settings.wandb, self.folder.path, flatten(settings.config()), self.identity, tags

    def _training_options(self) -> dict[str, Any]:
        data = self.settings.data
        flags = {
            name: value
            for name, value in sorted(self.settings.trainer.items())
            if name not in (*HARDWARE_FLAGS, *COSMETIC_FLAGS) and value != TRAINER_DEFAULTS.get(name)
        }
        batching = {"batch_size": data.batch_size, "fanout": data.fanout}
        return {**{name: value for name, value in batching.items() if value}, **flags}
