"""A run's settings, layered as constructor defaults < preset < config file < flags.

Every layer is a flat mapping with the flags' dotted names, such as {"model": "gcn", "model.lr": 0.02}.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError, ArgumentParser
from lightning import Trainer

from graphssl.data.loading import DataOptions
from graphssl.errors import GraphSSLError, unknown
from graphssl.models.catalogue import MODELS, find_model, preset
from graphssl.tracking.tracker import WandbOptions

Flat = dict[str, Any]

FILE_KEYS = ("data.nodes", "data.edges", "data.graph")
PATH_KEYS = (*FILE_KEYS, "data.root")
# A run supplies these itself. To choose them, give the models and the DataModule to a Trainer of your own.
MANAGED_TRAINER_FLAGS = {
    "barebones", "callbacks", "default_root_dir", "enable_autolog_hparams", "logger", "model_registry",
    "overfit_batches", "plugins", "use_distributed_sampler",
}  # fmt: skip
TRAINER_DEFAULTS = {"accelerator": "auto", "devices": 1, "num_nodes": 1, "precision": "32-true"}


@dataclass(frozen=True)
class RunOptions:
    """One run.

    Args:
        seed: Seeds the model. A random split has its own seed, data.split_seed.
        out: The run folder. By default one under runs/, named after the model, data, seed and settings.
        threads: CPU threads. By default PyTorch's choice for fit, and one per job for benchmark.
        quiet: Print only errors.
    """

    seed: int = 0
    out: str | None = None
    threads: int | None = None
    quiet: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise GraphSSLError(f"--seed must lie between 0 and {2**32 - 1}, not {self.seed}.")
        if self.threads is not None and self.threads < 1:
            raise GraphSSLError(f"--threads must be at least 1, not {self.threads}.")


TEXT_KEYS = {
    prefix + option.name
    for prefix, options in {"": RunOptions, "data.": DataOptions, "wandb.": WandbOptions}.items()
    for option in fields(options)
    if option.type == str | None
}


@dataclass(frozen=True)
class Settings:
    """Everything that a run was asked for, typed and checked."""

    model: str
    model_options: dict[str, Any]
    data: DataOptions
    trainer: dict[str, Any]
    wandb: WandbOptions
    run: RunOptions

    def config(self) -> dict[str, Any]:
        """The content of `config.yaml`. It leaves out the folder, so that it repeats the run anywhere."""
        data = {option.name: getattr(self.data, option.name) for option in fields(self.data)}
        for key in (key.removeprefix("data.") for key in PATH_KEYS):
            data[key] = str(Path(data[key]).absolute()) if isinstance(data[key], str | os.PathLike) else None
        return {
            "seed": self.run.seed,
            "threads": self.run.threads,
            "model": {"name": self.model, **self.model_options},
            "data": data,
            "trainer": self.trainer,
            "wandb": asdict(self.wandb),
        }


def merge(*layers: Mapping[str, Any]) -> Flat:
    """One flat mapping, in which later layers win."""
    given: Flat = {}
    for layer in map(flatten, layers):
        if any(layer.get(key) is not None for key in ("data", *FILE_KEYS)):
            # Naming the data one way replaces an earlier layer's other way.
            given = {key: value for key, value in given.items() if key not in _rivals(layer)}
        given.update(layer)
    # A W&B sweep passes an empty value as "None".
    return {key: None if isinstance(value, str) and value == "None" else value for key, value in given.items()}


def resolve(*layers: Mapping[str, Any]) -> Settings:
    """Merge, check and type the settings."""
    given = merge(*layers)
    model, data = given.pop("model", None), given.pop("data", None)
    if model is None:
        raise GraphSSLError(f"Name a model: --model {'|'.join(MODELS)}.")
    model, data = str(model), None if data is None else str(data)
    files = {key.removeprefix("data."): given.pop(key) for key in FILE_KEYS if key in given}
    chosen = {f"model.{name}": value for name, value in preset(model, data).items()}
    typed = _parse(model, {**chosen, **given})
    trainer = {name: typed["trainer"][name] for name in _section(given, "trainer")}
    for name in ("accumulate_grad_batches", "check_val_every_n_epoch"):
        if trainer.get(name) == 0:
            raise GraphSSLError(f"--trainer.{name} must be at least 1.")
    if trainer.get("max_epochs") == -1 and not (trainer.get("max_time") or trainer.get("max_steps")):
        raise GraphSSLError("--trainer.max_epochs -1 never ends. Add --trainer.max_steps or --trainer.max_time.")
    return Settings(
        model=model,
        model_options=typed["model"],
        data=DataOptions(name=data, **files, **typed["data"]),
        trainer={**TRAINER_DEFAULTS, **{name: value for name, value in trainer.items() if value is not None}},
        wandb=WandbOptions(**typed["wandb"]),
        run=RunOptions(**{option.name: typed[option.name] for option in fields(RunOptions)}),
    )


def default_model_options(model: str, data: str | None) -> dict[str, Any]:
    return {**_defaults(model)["model"], **preset(model, data)}


def flatten(settings: Mapping[str, Any]) -> Flat:
    """{"model": {"name": "gcn", "lr": 0.1}} as {"model": "gcn", "model.lr": 0.1}."""
    flat: Flat = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat.update({str(key) if name == "name" else f"{key}.{name}": item for name, item in value.items()})
        else:
            flat[str(key)] = value
    return flat


def read_config(path: str | os.PathLike[str]) -> Flat:
    try:
        config = yaml.safe_load(Path(path).read_bytes()) or {}
    except OSError as error:
        raise GraphSSLError(f"Cannot read the config {path}: {error.strerror}. Check --config.") from error
    except yaml.YAMLError as error:
        raise GraphSSLError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(config, dict):
        raise GraphSSLError(f"{path} must hold settings by name, like a run folder's config.yaml.")
    return flatten(config)


@cache
def parser_for(model: str | None) -> ArgumentParser:
    """The flags' names, types and help, taken from the signatures and docstrings."""
    parser = ArgumentParser(exit_on_error=False, add_help=False, allow_abbrev=False, usage="")
    parser.add_class_arguments(RunOptions)
    if model is not None:
        parser.add_class_arguments(find_model(model).module, "model", skip={"shape"})
    parser.add_class_arguments(DataOptions, "data", skip={"name", "nodes", "edges", "graph"})
    parser.add_class_arguments(WandbOptions, "wandb")
    parser.add_class_arguments(Trainer, "trainer", skip=set(MANAGED_TRAINER_FLAGS))
    return parser


@cache
def known_keys(model: str) -> list[str]:
    return ["model", "data", "config", *FILE_KEYS, *flatten(_defaults(model))]


@cache
def _defaults(model: str) -> dict[str, Any]:
    return parser_for(model).get_defaults().as_dict()


def _parse(model: str, given: Flat) -> dict[str, Any]:
    typed = {key: dict(value) if isinstance(value, dict) else value for key, value in _defaults(model).items()}
    for key, value in given.items():
        section, _, name = key.rpartition(".")
        if section == "trainer" and name in MANAGED_TRAINER_FLAGS:
            raise GraphSSLError(f"--{key} is set by the run itself. To choose it, use a Trainer of your own.")
        if key not in known_keys(model) or key == "config":
            owner = f"option of {model}" if section == "model" else "option"
            raise unknown(owner, f"--{key}", _candidates(model, section))
        (typed[section] if section else typed)[name] = _typed(model, key, value)
    return typed


def _typed(model: str, key: str, value: Any) -> Any:
    if key in TEXT_KEYS:  # YAML would read a column called "#3" or "null" as nothing.
        return ",".join(map(str, value)) if isinstance(value, list) else None if value is None else str(value)
    # Every value goes through text, since YAML takes 5e-4 for text and jsonargparse does not.
    text = "null" if value is None else str(list(value) if isinstance(value, tuple) else value)
    return _from_text(model, key, text)


@cache
def _from_text(model: str, key: str, text: str) -> Any:
    try:
        return parser_for(model).parse_args([f"--{key}={text}"], defaults=False)[key]
    except ArgumentError as error:
        expected = re.search(r"Expected [^\n]*?(?=\. Got|$)", str(error), re.MULTILINE)
        detail = re.sub(r"<class '(\w+)'>|typing\.", r"\1", expected[0]) + ". " if expected else ""
        raise GraphSSLError(
            f"--{key} cannot be '{text}'. {detail}See `graphssl fit --model {model} --help`."
        ) from error


def _candidates(model: str, section: str) -> list[str]:
    in_section = [key for key in known_keys(model) if section and key.startswith(f"{section}.")]
    return [f"--{key}" for key in in_section or known_keys(model)]


def _section(flat: Flat, section: str) -> list[str]:
    return [key.removeprefix(f"{section}.") for key in flat if key.startswith(f"{section}.")]


def _rivals(layer: Flat) -> tuple[str, ...]:
    if layer.get("data") is not None:
        return FILE_KEYS
    return ("data", "data.nodes", "data.edges") if layer.get("data.graph") is not None else ("data", "data.graph")
