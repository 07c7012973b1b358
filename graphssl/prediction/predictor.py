"""A stored model, asked on the CPU about its own graph or a changed one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from graphssl.data.graph import Graph
from graphssl.data.loading import with_training_nodes
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.models.framework.fitting import Fitted
from graphssl.models.framework.model import Model
from graphssl.targets import Answers
from graphssl.training.devices import ONE_CPU

PARTS = ("training", "validation", "test")


@dataclass(frozen=True)
class Subject:
    """A trained model, with the graph whose training nodes are those that it learnt from."""

    model: Model
    calibration: dict[str, Any]
    graph: Graph

    @classmethod
    def load(
        cls, kind: type[Model], weights: Path, calibration: dict[str, Any], graph: Graph, learnt_from: Sequence[str]
    ) -> "Subject":
        with torch.random.fork_rng(devices=[]):
            model = kind.load(weights)
        if len(learnt_from) > 1:
            nodes = np.concatenate([graph.split[PARTS.index(part)] for part in learnt_from])
            graph = with_training_nodes(graph, np.sort(nodes))
        return cls(model, calibration, graph)

    @classmethod
    def untied(cls, fitted: Fitted, weights: Path, graph: Graph) -> "Subject | None":
        """The part of a model just saved that reads the graph afresh, and not from weights for each node."""
        whole = cls.load(type(fitted.model), weights, vars(fitted.calibration), graph, fitted.model.learnt_from)
        part = whole.model.for_new_nodes("labels")[0]
        return None if part is None else replace(whole, model=part)

    def logits(self, changed: Graph, asked: np.ndarray | None = None, places: np.ndarray | None = None) -> np.ndarray:
        """For every node, though only the `asked` ones need be right. `places` is that of `Model.classify_grown`."""
        graph = DeviceGraph(changed.with_classes(self.calibration.get("seen_classes")), ONE_CPU.device)
        graph.asked = asked
        return self.model.classify_grown(graph, places)[0].float().numpy()

    def answers(self, nodes: np.ndarray, changed: Graph | None = None) -> Answers:
        calibration = self.graph.target.stored_calibration(self.calibration)
        return Answers.of(calibration, self.logits(changed or self.graph, nodes)[nodes])
