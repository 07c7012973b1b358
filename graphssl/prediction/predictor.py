"""A stored model, asked on the CPU about its own graph or a changed one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphssl.data.graph import Graph
from graphssl.data.loading import with_training_nodes
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.models.framework.model import Model
from graphssl.targets import Answers, Calibration
from graphssl.training.devices import ONE_CPU

PARTS = ("training", "validation", "test")

# For timed rows that lie at least so far beyond the last known label, in rising order: the calibration to use.
StaleCalibrations = Sequence[tuple[float, dict[str, Any]]]


def calibrated_answers(
    graph: Graph, nodes: np.ndarray, logits: np.ndarray, calibration: Calibration, stale: StaleCalibrations
) -> Answers:
    """`logits` are those of the nodes."""
    answers = Answers.of(calibration, logits)
    if graph.past:
        delays = graph.past.timeline.times[nodes] - graph.past.known.times.max(initial=-np.inf)
        for least, values in stale:
            rows = np.flatnonzero(delays >= least)
            answers = answers.with_rows(rows, Answers.of(type(calibration)(**values), logits[rows]))
    return answers


@dataclass(frozen=True)
class Predictor:
    """A trained model, with the graph whose training nodes are those that it learnt from."""

    model: Model
    calibration: dict[str, Any]
    graph: Graph
    stale: StaleCalibrations = ()

    @classmethod
    def of(cls, model: Model, calibration: dict[str, Any], graph: Graph, learnt_from: Sequence[str]) -> "Predictor":
        if len(learnt_from) > 1:
            nodes = np.concatenate([graph.split[PARTS.index(part)] for part in learnt_from])
            graph = with_training_nodes(graph, np.sort(nodes))
        return cls(model, calibration, graph)

    def untied(self) -> "Predictor | None":
        """The part of the model that reads the graph afresh, and not from weights for each node."""
        part = self.model.for_new_nodes("labels")[0]
        return None if part is None else replace(self, model=part)

    def logits(self, changed: Graph, asked: np.ndarray | None = None, places: np.ndarray | None = None) -> np.ndarray:
        """For every node, though only the `asked` ones need be right. `places` is that of `Model.classify_grown`."""
        graph = DeviceGraph(changed.with_classes(self.calibration.get("seen_classes")), ONE_CPU.device)
        graph.asked = asked
        return self.model.outputs(graph, places)[0].float().numpy()

    def answers(self, nodes: np.ndarray, changed: Graph | None = None) -> Answers:
        calibration = self.graph.target.stored_calibration(self.calibration)
        logits = self.logits(changed or self.graph, nodes)[nodes]
        return calibrated_answers(self.graph, nodes, logits, calibration, self.stale)
