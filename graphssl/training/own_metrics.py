"""The torchmetrics that a network adds through `configure_metrics`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torchmetrics import Metric, MetricCollection

from graphssl.metrics import METRICS
from graphssl.targets import Target
from graphssl.training.task import Scores
from graphssl.utils.errors import GraphSSLError

TAKEN_NAMES = ("loss", "score", "coverage", *METRICS)


class OwnMetrics:
    """They run on the CPU, on the gathered outputs of all ranks, so every node counts once and nothing is synced.

    This is no module, so that a metric neither moves with its network nor enters a checkpoint.
    """

    def __init__(self, configured: Any, target: Target) -> None:
        is_named = isinstance(configured, Mapping | MetricCollection)
        if not (is_named and all(isinstance(each, Metric) for each in configured.values())):
            raise GraphSSLError("configure_metrics must return torchmetrics by name, as in {'kappa': CohenKappa(...)}.")
        self.target, self.metrics = target, {str(name): metric.clone().cpu() for name, metric in configured.items()}
        if taken := [name for name in self.metrics if name in TAKEN_NAMES]:
            raise GraphSSLError(
                f"configure_metrics names a metric '{taken[0]}', as graphssl does. Give it another name."
            )
        for part in (part for metric in self.metrics.values() for part in metric.modules()):
            if isinstance(part, Metric):
                part.distributed_available_fn = lambda: False

    def of_logits(self, logits: torch.Tensor, encoded: torch.Tensor) -> Scores:
        """From a network's outputs, and the labels as it learns them."""
        if not self.metrics:
            return {}
        labels = self.target.estimates(encoded.numpy()) if self._are_numbers else encoded.numpy()
        return self.of_estimates(self.target.estimates(logits.numpy()), labels)

    def of_estimates(self, estimates: np.ndarray, labels: np.ndarray) -> Scores:
        """From probabilities, or from numbers in the label's units. A score that is not defined is left out."""
        predicted, true = torch.tensor(estimates).float(), torch.tensor(labels)
        if self._are_numbers:
            predicted, true = predicted.flatten(), true.float().flatten()
        else:
            true = true.long()
        scores = {name: self._score(name, predicted, true) for name in self.metrics if len(true)}
        return {name: value for name, value in scores.items() if math.isfinite(value)}

    @property
    def _are_numbers(self) -> bool:
        return self.target.task == "regression"

    def _score(self, name: str, predicted: torch.Tensor, true: torch.Tensor) -> float:
        metric = self.metrics[name]
        metric.reset()
        try:
            metric.update(predicted, true)
            value = metric.compute()
        except (ValueError, RuntimeError, IndexError) as error:
            raise GraphSSLError(
                f"The metric '{name}' cannot score predictions of shape {list(predicted.shape)} against labels of "
                f"shape {list(true.shape)}. Check its task and its number of classes. It says: {error}"
            ) from error
        if not isinstance(value, torch.Tensor) or value.numel() != 1:
            raise GraphSSLError(f"The metric '{name}' gives several values. Have it give one, as with average='macro'.")
        return value.item()
