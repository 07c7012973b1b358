"""An ensemble of the models that suit a graph."""

import time
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import torch
from pydantic import Field
from torch import Tensor

from graphssl.arguments import Positive
from graphssl.data.datamodule import Shape
from graphssl.data.device_graph import DeviceGraph
from graphssl.ensemble.mixing import Mixture, calibrate, calibrated, greedy_mixture, mix, out_of_fold
from graphssl.ensemble.training import leaderboard, train_members, with_validation
from graphssl.errors import GraphSSLError
from graphssl.files import read_json, write_json
from graphssl.models.built_in import MODELS
from graphssl.models.model import NEEDS, Model, Need
from graphssl.models.outside.resolver import model_class
from graphssl.models.parts.calibration import Calibration
from graphssl.training.task import Task, TrainingHistory
from graphssl.wording import say

ENSEMBLE_FILE = "ensemble.json"


class Member(NamedTuple):
    built_in: str
    model: Model
    calibration: Calibration


class Auto(Model):
    """A weighted mean of calibrated members' probabilities, with the weights chosen on validation.

    Args:
        effort: Multiplies the length of every member's schedule.
        time_limit: Start no further member after this many seconds. The result then depends on the machine.

    Attributes:
        mixture: The weight of each member that is used.
        fallbacks: For new nodes: the best mixture of the members that can classify them with what is known.
    """

    needs_features = False
    needs_edges = False
    new_nodes_need = "features"
    version = 2
    fits_validation = True
    reads_edge_columns = True
    own_logits: Tensor

    def __init__(
        self,
        shape: Shape,
        effort: Annotated[float, Field(gt=0, le=1000)] = 1.0,
        time_limit: Positive | None = None,
        **shared: Any,
    ) -> None:
        super().__init__(shape, **shared)
        if not (shape["features"] or shape["edges"]):
            raise GraphSSLError(
                "The data has neither features nor edges to learn from. Add some columns, or --data.edges."
            )
        self.effort, self.time_limit, self.shared = effort, time_limit, shared
        self.members: dict[str, Member] = {}
        self.mixture: Mixture = {}
        self.fallbacks: dict[str, Mixture] = {}
        if not shape["edges"]:
            self.family = "features"  # type: ignore[misc]
        elif not shape["features"]:
            self.family = "graph"  # type: ignore[misc]

    def fit(self, task: Task) -> TrainingHistory:
        started, graph = time.perf_counter(), with_validation(task.graph, task.seed)
        shared = {name: value for name, value in self.shared.items() if value}
        trained = train_members(replace(task, graph=graph, effort=self.effort), self.shape, shared, self.time_limit)
        earlier_seconds = max(0.0, sum(each.seconds for each in trained.values()) - (time.perf_counter() - started))

        val, labels = graph.split.val, graph.source.labels[graph.split.val]
        logits = {name: each.logits[val] for name, each in trained.items()}
        calibrations = calibrate(logits, labels)
        probabilities = calibrated(logits, calibrations)
        self.mixture = greedy_mixture(probabilities, labels)
        for need in NEEDS:
            able = {name: each for name, each in probabilities.items() if trained[name].model.for_new_nodes(need)[0]}
            self.fallbacks[need] = greedy_mixture(able, labels)
        used = {name for mixture in (self.mixture, *self.fallbacks.values()) for name in mixture}
        self.members = {
            name: Member(each.entrant.built_in, each.model, calibrations[name])
            for name, each in trained.items()
            if name in used
        }
        of_all_nodes = calibrated({name: trained[name].logits for name in self.mixture}, calibrations)
        self.own_logits = torch.from_numpy(mix(self.mixture, of_all_nodes))
        if not task.quiet:
            say(*leaderboard(self.mixture, trained, probabilities, graph))
        val_logits = out_of_fold(logits, labels) if len(task.graph.split.val) else None
        return TrainingHistory(earlier_seconds=earlier_seconds, val_logits=val_logits)

    def classify_own_nodes(self, task: Task) -> tuple[Tensor, Tensor]:
        return self.own_logits, self.own_logits

    def classify(self, graph: DeviceGraph) -> tuple[Tensor, Tensor]:
        members = {name: self.members[name] for name in self.mixture}
        probabilities = {
            name: member.calibration.probabilities(member.model.classify(graph)[0].numpy())
            for name, member in members.items()
        }
        logits = torch.from_numpy(mix(self.mixture, probabilities))
        return logits, logits

    def for_new_nodes(self, available: Need) -> tuple[Model | None, list[str]]:
        if not (mixture := self.fallbacks.get(available)):
            return None, []
        part = copy(self)
        part.mixture = mixture
        lacks = {"features": "need edges", "graph": "need the training graph", "labels": "know only its old nodes"}
        left_out = [name for name in self.mixture if not self.members[name].model.for_new_nodes(available)[0]]
        note = f"These predictions come from {', '.join(mixture)}."
        return part, [f"{note} Left out, as they {lacks[available]}: {', '.join(left_out)}." if left_out else note]

    def save(self, stem: Path) -> None:
        for name, member in self.members.items():
            member.model.save(stem / name)
        members = {name: [member.built_in, vars(member.calibration)] for name, member in self.members.items()}
        write_json(
            stem / ENSEMBLE_FILE,
            {"shape": self.shape, "members": members, "mixture": self.mixture, "fallbacks": self.fallbacks},
        )

    @classmethod
    def load(cls, stem: Path) -> Self:
        stored = read_json(stem / ENSEMBLE_FILE)
        model = cls(stored["shape"])
        model.mixture, model.fallbacks = stored["mixture"], stored["fallbacks"]
        for name, (built_in, calibration) in stored["members"].items():
            if built_in not in MODELS:  # Any other name would import code.
                raise GraphSSLError(f"{stem / ENSEMBLE_FILE} names an unknown member. Upgrade graphssl.")
            model.members[name] = Member(built_in, model_class(built_in).load(stem / name), Calibration(**calibration))
        model.reads_labels = any(member.model.reads_labels for member in model.members.values())
        model.is_tied_to_nodes = not any(model.fallbacks.get(need) for need in NEEDS)
        return model
