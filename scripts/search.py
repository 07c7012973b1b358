"""Choose the presets on validation scores.

    python scripts/search.py --models gcn,grand --data cora,citeseer

The test labels are erased before any model is built. The search is an evolution strategy: it changes one to
three settings of one of the best candidates so far, and at the end gives the leaders more seeds. Every run is
appended to a log, so a search that is stopped, or given more trials, carries on where it was.
"""

import argparse
import inspect
import json
import math
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import torch
import yaml
from filelock import FileLock
from lightning import Trainer
from search_spaces import CITATION, NELL, STARTS, Space

from graphssl.data.datamodule import GraphDataModule
from graphssl.data.datasets.planetoid import CITATION_GRAPHS, NELL_GRAPHS
from graphssl.data.graph import UNLABELLED, Source, Split
from graphssl.data.loading import DataOptions, read_source
from graphssl.errors import GraphSSLError
from graphssl.models import MODELS
from graphssl.training.noise import quiet_libraries
from graphssl.training.selection import BestWeights

ROOT = Path(__file__).parent.parent
FIRST_SEED = 100  # Results are reported on seeds from 0, which the search never uses.
LEADERS, LEADER_SEEDS = 3, 3

Candidate = dict[str, Any]


def tuning_data(name: str) -> GraphDataModule:
    """The data set with its test labels erased. The test nodes remain, to be hidden from inductive models."""
    source = nell_with_validation(name) if name in NELL_GRAPHS else read_source(DataOptions(name=name))
    assert source.split is not None
    labels = np.full_like(source.labels, UNLABELLED)
    for part in (source.splits[0].train, source.splits[0].val):
        labels[part] = source.labels[part]
    return GraphDataModule(replace(source, labels=labels))


def nell_with_validation(name: str) -> Source:
    """NELL has no validation labels, so they are held out of the training set at rate 0.1.

    Nodes that are test nodes at any rate are left out. The rates number their nodes differently, so features
    identify them. The two lower rates are imitated by training on one label per class.
    """
    sources = [read_source(DataOptions(name=rate)) for rate in NELL_GRAPHS]

    def signatures(source: Source, part: str) -> list[bytes]:
        assert source.attributes is not None
        rows: Any = source.attributes[getattr(source.splits[0], part)]
        return [row.indices.tobytes() + row.data.tobytes() for row in (rows[[i]] for i in range(rows.shape[0]))]

    tested = {signature for source in sources for signature in signatures(source, "test")}
    source = sources[0]
    assert source.split is not None
    pool = source.splits[0].train[[signature not in tested for signature in signatures(source, "train")]]
    pool = np.random.default_rng(0).permutation(pool)
    firsts = np.unique(source.labels[pool], return_index=True)[1]
    rest = np.delete(pool, firsts)
    val = rest[: len(pool) // 3] if name == "nell_0.1" else rest
    return replace(source, splits=(Split(np.setdiff1d(pool, val), np.sort(val), source.splits[0].test),))


def validation_accuracy(model: str, data: GraphDataModule, candidate: Candidate, seed: int) -> float:
    torch.manual_seed(seed)
    module, best = MODELS[model].module(data.shape, **candidate), BestWeights()
    module.logs_to_trainer = False
    schedule = module.trainer_defaults()
    if module.select_by == "last":
        schedule["check_val_every_n_epoch"] = schedule["max_epochs"]
    silent: dict[str, Any] = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    try:
        with quiet_libraries():
            trainer = Trainer(**schedule, **silent, devices=1, callbacks=[best], num_sanity_val_steps=0)
            trainer.fit(module, datamodule=data)
    except GraphSSLError:  # It diverged.
        return 0.0
    return round((best.best_row or best.history[-1])["val_accuracy"], 4)


class Search:
    def __init__(self, model: str, name: str, data: GraphDataModule, log: Path) -> None:
        self.model, self.name, self.data, self.log = model, name, data, log
        self.space: Space = (NELL if name in NELL_GRAPHS else CITATION)[model]
        self.scores: dict[str, list[float]] = defaultdict(list)
        for line in log.read_text().splitlines() if log.exists() else []:
            run = json.loads(line)
            self.scores[json.dumps(run["settings"], sort_keys=True)].append(run["val_accuracy"])

    def run(self, trials: int) -> Candidate:
        for start in filter(None, [STARTS.get((self.model, self.name)), self._defaults()]):
            self._score({**self._defaults(), **start}, seeds=1)
        trials = min(trials, math.prod(map(len, self.space.values())))
        while len(self.scores) < trials:
            self._score(self._mutation(), seeds=1)
        for leader in self._ranked()[:LEADERS]:
            self._score(leader, LEADER_SEEDS)
        return next(leader for leader in self._ranked() if len(self.runs(leader)) >= LEADER_SEEDS)

    def _defaults(self) -> Candidate:
        """The constructor's default for each setting where the space has it, and else the middle value."""
        defaults = {
            name: parameter.default
            for parent in reversed(MODELS[self.model].module.__mro__)
            for name, parameter in inspect.signature(parent.__init__).parameters.items()  # type: ignore[misc]
        } | {"context_weight": 300.0}  # Its default depends on the graph.
        return {
            name: defaults[name] if defaults[name] in values else values[len(values) // 2]
            for name, values in self.space.items()
        }

    def _mutation(self) -> Candidate:
        draw = random.Random(f"{self.model} {self.name} {len(self.scores)}")
        free = [name for name, values in self.space.items() if len(values) > 1]
        while True:
            candidate = draw.choice(self._ranked()[:LEADERS])
            for name in draw.sample(free, min(len(free), draw.randint(1, 3))):
                candidate[name] = draw.choice([value for value in self.space[name] if value != candidate[name]])
            if not self.runs(candidate):
                return candidate

    def runs(self, candidate: Candidate) -> list[float]:
        return self.scores.get(json.dumps(candidate, sort_keys=True), [])

    def _ranked(self) -> list[Candidate]:
        return [json.loads(key) for key in sorted(self.scores, key=lambda key: -mean(self.scores[key]))]

    def _score(self, candidate: Candidate, seeds: int) -> None:
        for seed in range(FIRST_SEED + len(self.runs(candidate)), FIRST_SEED + seeds):
            accuracy = validation_accuracy(self.model, self.data, candidate, seed)
            self.scores[json.dumps(candidate, sort_keys=True)].append(accuracy)
            with self.log.open("a") as file:
                print(json.dumps({"val_accuracy": accuracy, "seed": seed, "settings": candidate}), file=file)


def save_preset(path: Path, name: str, candidate: Candidate) -> None:
    with FileLock(path.with_suffix(".lock")):
        presets = (yaml.safe_load(path.read_text()) if path.exists() else None) or {}
        presets[name] = candidate
        if name == "nell_0.001":
            presets["nell_0.01"] = dict(candidate)
        path.write_text("# Chosen on validation scores by scripts/search.py.\n" + yaml.safe_dump(presets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--data", default=",".join([*CITATION_GRAPHS, "nell_0.1", "nell_0.001"]))
    parser.add_argument("--trials", type=int, default=30, help="candidates per model and data set")
    parser.add_argument("--logs", type=Path, default=ROOT / "results" / "search")
    parser.add_argument("--presets", type=Path, default=ROOT / "graphssl" / "presets")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for folder in (arguments.logs, arguments.presets):
        folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.data.split(","):
        data = tuning_data(name)
        for model in arguments.models.split(","):
            if name in NELL_GRAPHS and model not in NELL:
                continue
            search = Search(model, name, data, arguments.logs / f"{model}-{name}.jsonl")
            winner = search.run(arguments.trials)
            save_preset(arguments.presets / f"{model}.yaml", name, winner)
            print(f"{model} on {name}: validation {mean(search.runs(winner)):.1%} with {winner}", flush=True)


if __name__ == "__main__":
    main()
