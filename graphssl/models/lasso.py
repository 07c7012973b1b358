"""The lasso (Tibshirani, 1996) on the columns in their own units. Unlike trees and quantiles, it extrapolates."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from graphssl.data.datamodule import Shape
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.models.framework.model import Model
from graphssl.models.parts.robust_line import FOLDS, Fences, Line, LineFitter
from graphssl.models.parts.tree_inputs import FeatureColumns, LabelColumns, Walk
from graphssl.targets import Numbers
from graphssl.training.task import Task, TrainingHistory
from graphssl.utils.files import atomic_write, read_json, write_json

SETTINGS_FILE, ARRAYS_FILE = "settings.json", "line.npz"
MOST_CELLS, NODES_AT_ONCE = 10_000_000, 20_000
MOST_COLUMNS = 1000  # The work grows with their square.


class Lasso(Model):
    """A sparse linear function of a node's own columns, for a number. Cross-validation chooses the penalty.

    Args:
        errors_grow: Weight each node by the inverse of the error to expect of a number of its size.
    """

    family = "features"
    inductive = True
    is_linear = True
    new_nodes_need = "features"
    runs_on_cpu = True
    reads_table = True
    features: FeatureColumns
    kept: np.ndarray
    fences: Fences
    line: Line

    def __init__(self, shape: Shape, errors_grow: bool = False, **shared: Any) -> None:
        super().__init__(shape, **shared)
        self.errors_grow = errors_grow

    def blocks(self, graph: DeviceGraph, labels: LabelColumns) -> list[np.ndarray]:
        return [block.values for block in self.features.of(graph, is_scaled=False)]

    def fit(self, task: Task) -> TrainingHistory:
        graph, target = task.data.training_batch(task.placement.device, self.inductive).graph, task.graph.target
        assert isinstance(target, Numbers)
        self.features = FeatureColumns.fitted(graph, task.seed)
        order = np.random.default_rng(task.seed).permutation(len(graph.train_nodes))
        blocks = self.blocks(graph, LabelColumns.to_train_on(graph, task.seed))
        most_rows = MOST_CELLS // sum(block.shape[1] for block in blocks)
        rows = order[:most_rows]
        columns, labels = _joined(blocks, graph.train_nodes.numpy()[rows]), task.graph.source.labels
        labels = labels[task.graph.split.train[rows]]
        logits, usual = target.logits_of(labels), target.logits_of(target.tamed(labels))
        fitter = LineFitter(logits, usual, np.arange(len(rows)) % FOLDS, target.error_power, self.errors_grow)
        with threadpool_limits(torch.get_num_threads()):
            self.kept = _most_correlated(columns, usual)
            # A value that many unlabelled nodes have is no typo.
            others = np.arange(0, graph.num_nodes, 1 + graph.num_nodes // most_rows)
            fences = Fences.fitted(np.vstack([columns, _joined(blocks, others)])[:, self.kept])
            self.fences, self.line = fitter.fit(columns[:, self.kept], fences)
        return TrainingHistory()

    def classify(self, graph: DeviceGraph) -> tuple[Tensor, Tensor]:
        blocks, logits = self.blocks(graph, LabelColumns(graph)), np.zeros((graph.num_nodes, 1), np.float32)
        asked = np.arange(graph.num_nodes) if graph.asked is None else graph.asked
        for start in range(0, len(asked), NODES_AT_ONCE):
            nodes = asked[start : start + NODES_AT_ONCE]
            logits[nodes, 0] = self.line.at(self.fences.inputs(_joined(blocks, nodes)[:, self.kept]))
        return torch.from_numpy(logits), torch.from_numpy(logits)

    def save(self, stem: Path) -> None:
        write_json(stem / SETTINGS_FILE, {"shape": self.shape})
        parts = {"features": vars(self.features), "fences": vars(self.fences), "line": self.line._asdict()}
        arrays = {f"{part}.{name}": array for part, fields in parts.items() for name, array in fields.items()}
        with atomic_write(stem / ARRAYS_FILE) as file:
            np.savez(file, allow_pickle=False, kept=self.kept, **arrays)

    @classmethod
    def load(cls, stem: Path) -> Self:
        model = cls(**read_json(stem / SETTINGS_FILE))
        with np.load(stem / ARRAYS_FILE, allow_pickle=False) as stored:
            features, fences, line = (
                {name.removeprefix(part): stored[name] for name in stored if name.startswith(part)}
                for part in ("features.", "fences.", "line.")
            )
            model.kept = stored["kept"]
        model.features, model.fences, model.line = FeatureColumns(**features), Fences(**fences), Line(**line)
        return model


class JointLasso(Lasso):
    """`lasso` with a node's degree, the sums of its edges' columns, and its neighbours' columns and labels."""

    family = "joint"
    inductive = False
    new_nodes_need = "graph"
    reads_labels = True
    reads_edge_weights = False
    reads_edge_columns = True

    def blocks(self, graph: DeviceGraph, labels: LabelColumns) -> list[np.ndarray]:
        own = super().blocks(graph, labels)
        if "history" in self.shape:  # Those columns already sum up the edges.
            return own
        walk = Walk.of(graph.without_weights())
        # One wild or missing value would spoil a mean.
        near = [walk.means(block.values, 1)[0] for block in self.features.of(graph, is_scaled=True)]
        others = [*labels.of("", walk, walk), *graph.views.summaries()]
        return [*own, *near, walk.degrees[:, None], *(block.values for block in others)]


def _joined(blocks: list[np.ndarray], nodes: np.ndarray) -> np.ndarray:
    return np.hstack([block[nodes] for block in blocks], dtype=float)


def _most_correlated(columns: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of very many columns, those that alone tell most (Fan and Lv, 2008)."""
    if columns.shape[1] <= MOST_COLUMNS:
        return np.arange(columns.shape[1])
    tamed = Fences.fitted(columns).tamed(columns)
    strengths = abs((labels - labels.mean()) @ tamed) / tamed.std(0).clip(min=1e-300)
    return np.sort(np.argsort(-strengths, kind="stable")[:MOST_COLUMNS])
