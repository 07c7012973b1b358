"""The runs of a benchmark: models x data sets x seeds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from graphssl.data.encoding.text_model import Delegate, embedding_on
from graphssl.data.file_options import listed
from graphssl.data.loading import read_source
from graphssl.data.options import DataOptions
from graphssl.data.summary import describe
from graphssl.experiments.plan import Plan
from graphssl.experiments.settings import FILE_KEYS, Flat, Settings, flatten, resolve
from graphssl.experiments.spaces import first_values, search_space
from graphssl.experiments.split_data import SplitData
from graphssl.models.framework.model import Space
from graphssl.models.outside.resolver import find_model
from graphssl.training.devices import ONE_CPU, Placement
from graphssl.utils.arguments import Argument, Arguments, Is, arguments_of, from_text
from graphssl.utils.errors import GraphSSLError, unknown

# In each family, these include a model that is strong with few labels, and one that is strong with many.
DEFAULT_MODELS = (
    *("features", "mlp", "trees", "nearest"),
    *("label_propagation", "graph_trees"),
    *("gcn", "grand_plus", "resgnn", "joint_mlp", "joint_trees"),
)


@dataclass
class Grid:
    """Planned runs, each with a folder named after its identity, so that other settings never reuse it.

    Attributes:
        user_space: What to search, if the runs are to be tuned. If it is empty, each model's own space.
        spaces: The search space of each plan that is to be tuned, by its identity.
        elsewhere: The kind of device to plan for, if the runs are for other machines.
        embed_elsewhere: What embeds text in place of this machine, if that is a cluster's login node.
        notes: What was understood of each data set, and which models were left out.
        devices: Those that the jobs share. Each takes one.
    """

    out: Path
    user_space: Space | None = None
    elsewhere: Placement | None = None
    quiet: bool = False
    embed_elsewhere: Delegate | None = None
    plans: list[Plan] = field(default_factory=list)
    spaces: dict[str, Space] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    devices: Placement = ONE_CPU

    def add(self, models: Sequence[Any], seeds: Sequence[int], shared: Flat) -> None:
        """Plan every model and seed on each variant of one data set. Seed N takes split N, which all models share."""
        for variant in _variants(shared, "data.", arguments_of(DataOptions)):
            self._add_variant(models, seeds, variant)

    def _add_variant(self, models: Sequence[Any], seeds: Sequence[int], shared: Flat) -> None:
        rows = [
            self._row(layer, space, shared) for layer, space in _model_layers(models, shared, self.user_space or {})
        ]
        self.devices, options = self.elsewhere or Placement.from_flags(rows[0][0].trainer), rows[0][0].data
        source, splits = read_source(options), dict[tuple[int | None, ...], SplitData]()
        for seed in seeds:
            resolved: DataOptions = options.with_split_resolved(source, seed, random_seed=seed)
            key = resolved.split_seed, resolved.split_index, resolved.noise_seed
            with embedding_on((ONE_CPU if self.elsewhere else self.devices).device, self.quiet, self.embed_elsewhere):
                data = splits[key] = splits.get(key) or SplitData(source, resolved)
            if seed == seeds[0]:
                self.notes += describe(data.graph)
            for settings, space in (row for row in rows if self._suits(row[0], data)):
                plan = Plan.of(settings.on_one_device(), data, self.elsewhere).with_run(seed=seed)
                if seed == seeds[0]:
                    self._note(*settings.describe_preset(), *plan.check())
                self.plans.append(self.placed(plan))
                self.spaces[plan.identity] = space
            data.release()

    def placed(self, plan: Plan) -> Plan:
        model, data, run = plan.name_parts
        # Data can be renamed without changing, so its runs are found by their identity.
        return plan.with_run(out=str(next(self.out.glob(f"*/{model}/{run}"), self.out / data / model / run)))

    def _row(self, layer: Flat, given_space: Space, shared: Flat) -> tuple[Settings, Space]:
        defaults = {"threads": 1, "wandb.group": self.out.resolve().name}
        given = {key: value for key, value in shared.items() if not key.startswith("model.")}
        given |= {key: value for key, value in defaults.items() if given.get(key) is None}
        if self.user_space is None:
            return resolve(given, layer, {"quiet": True}), {}
        # A preset is the fruit of an earlier search, which the other models did not have.
        space = search_space(layer["model"], layer, given_space)
        if not space:
            remedy = " Give its class a search_space, or name a setting as --space.NAME." if layer["model"].code else ""
            self._note(f"{layer['model'].name} has no setting left to search, so it is not tuned.{remedy}")
        return resolve(first_values(layer["model"], space), given, layer, {"quiet": True}, with_preset=False), space

    def _suits(self, settings: Settings, data: SplitData) -> bool:
        if lacks := data.lacks_for(settings.model.cls):
            self._note(f"Skipping {settings.model.name} on {data.source.name}, which has no {lacks}.")
        return not lacks

    def _note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]


def _variants(settings: Flat, prefix: str, arguments: Arguments) -> Iterator[Flat]:
    """The settings with each combination of the values that are listed for those under `prefix`."""
    choices = [
        _listed_values(value, arguments.get(key.removeprefix(prefix), Argument()))
        if key.startswith(prefix) and key not in FILE_KEYS
        else [value]
        for key, value in settings.items()
    ]
    return (dict(zip(settings, chosen, strict=True)) for chosen in product(*choices))


def _listed_values(given: Any, argument: Argument) -> list[Any]:
    value = from_text(given)
    if isinstance(value, str) and "," in value and not argument.accepts(value):
        value = listed(value)  # As --models and --seeds are written.
    if not isinstance(value, list | tuple | range) or not value:
        return [given]
    if Is.LIST in argument.traits:
        is_one_value = not any(isinstance(each, list | tuple) for each in value)
    else:
        is_one_value = argument.accepts(value) and not all(map(argument.accepts, value))  # The setting takes a list.
    return [given] if is_one_value else list(value)


def _model_layers(models: Sequence[Any], shared: Flat, space: Space) -> Iterator[tuple[Flat, Space]]:
    """Each row's `model.*` settings, and its part of the space. A shared setting goes to the models that have it."""
    for key in ("model", "seed"):
        if key in shared:
            raise GraphSSLError(f"A benchmark takes --{key}s, not --{key}.")
    layers = [flatten({"model": model}) for model in models]
    for layer in layers:
        if "model" not in layer:
            raise GraphSSLError("A model's settings need its name too, as in {name: gcn, hidden: 16}.")
        layer["model"] = find_model(layer["model"])
    arguments = [layer["model"].cls.arguments() for layer in layers]
    declared = {name for each in arguments for name in each}
    for_all = {key.removeprefix("model."): value for key, value in shared.items() if key.startswith("model.")}
    if not any(each.is_open for each in arguments):
        for section, names in {"model": for_all, "space": space}.items():
            if strangers := sorted(set(names) - declared):
                raise unknown(
                    "option of these models",
                    f"--{section}.{strangers[0]}",
                    sorted(f"--{section}.{n}" for n in declared),
                )
    for layer, own in zip(layers, arguments, strict=True):
        taken = flatten({"model": _share(for_all, own, declared)})
        yield from ((row, _share(space, own, declared)) for row in _variants(taken | layer, "model.", own))


def _share(settings: Mapping[str, Any], own: Arguments, declared: set[str]) -> dict[str, Any]:
    """The settings that a model has. One with `**kwargs` also gets those that no model declares."""
    return {name: value for name, value in settings.items() if name in own or (own.is_open and name not in declared)}
