"""Our scores equal those of torchmetrics."""

import numpy as np
import pytest
import torch
from torchmetrics.functional import classification as reference

from graphssl.metrics import score

OF_CLASSES = {
    "accuracy": lambda *given: reference.multiclass_accuracy(*given, average="micro"),
    "macro_f1": reference.multiclass_f1_score,
    "roc_auc": reference.multiclass_auroc,
    "average_precision": reference.multiclass_average_precision,
}


@pytest.mark.parametrize("metric", OF_CLASSES)
@pytest.mark.parametrize("seed", range(3))
def test_a_score_over_several_classes(metric, seed):
    random = np.random.default_rng(seed)
    labels, probabilities = random.integers(4, size=200), random.dirichlet(np.ones(4), 200).round(2)
    expected = OF_CLASSES[metric](torch.tensor(probabilities), torch.tensor(labels), 4)
    assert score(metric, labels, probabilities) == pytest.approx(float(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("metric", "binary"),
    [("roc_auc", reference.binary_auroc), ("average_precision", reference.binary_average_precision)],
)
def test_two_classes_rank_the_rarer_one(metric, binary):
    random = np.random.default_rng(0)
    labels, chances = (random.random(300) < 0.8).astype(int), random.random(300).round(1)
    expected = binary(torch.tensor(chances), torch.tensor(1 - labels))
    assert score(metric, labels, np.c_[chances, 1 - chances]) == pytest.approx(float(expected), abs=1e-6)
