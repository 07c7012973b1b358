"""A model's answers, and what explanations assume of classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphssl.data.device_graph import DeviceGraph
from graphssl.data.graph import Graph
from graphssl.metrics import influence, score
from graphssl.models.model import Model
from graphssl.targets import Calibration
from graphssl.training.devices import ONE_CPU


@dataclass(frozen=True)
class Answers:
    """For some nodes: the answers and their estimates. Only `score` and `influence` hold without classes."""

    predicted: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, logits: np.ndarray, calibration: Calibration) -> "Answers":
        return cls(calibration.answers(logits), calibration.estimates(logits))

    def score(self, graph: Graph, nodes: np.ndarray) -> float:
        return score(graph.metric, graph.source.labels[nodes], self.probabilities, self.predicted)

    def influence(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        return influence(graph.metric, graph.source.labels[nodes], self.probabilities, self.predicted)

    def support(self, labels: np.ndarray) -> np.ndarray:
        """How strongly each node's answer speaks for a label."""
        return self.probabilities[np.arange(len(labels)), labels]

    def contradicts(self, labels: np.ndarray) -> np.ndarray:
        return self.predicted != labels

    @property
    def certainty(self) -> np.ndarray:
        return self.probabilities.max(1)

    def columns(self, graph: Graph) -> dict[str, Any]:
        """As a table shows them."""
        return {"predicted": label_names(graph, self.predicted), "probability": self.support(self.predicted)}


def label_names(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """An unlabelled node gets None."""
    return np.array([*graph.source.class_names, None], object)[labels]


@dataclass(frozen=True)
class Subject:
    """A trained model, with the graph whose training nodes are those that it learnt from."""

    model: Model
    calibration: dict[str, Any]
    graph: Graph

    def answers(self, nodes: np.ndarray, changed: Graph | None = None) -> Answers:
        graph = DeviceGraph((changed or self.graph).with_classes(self.calibration.get("seen_classes")), ONE_CPU.device)
        graph.asked = nodes
        logits = self.model.classify_grown(graph, None)[0].float().numpy()
        return Answers.of(logits[nodes], self.graph.target.stored_calibration(self.calibration))
