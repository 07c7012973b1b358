"""Our scores equal those of torchmetrics."""

import numpy as np
import pytest
import torch
from torchmetrics import functional
from torchmetrics.functional import classification as reference

from graphssl.metrics import influence, score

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


def numbers_or_lists(metric):
    """Labels, estimates and answers."""
    random = np.random.default_rng(0)
    if metric in ("r2", "mae", "rmse"):
        labels = random.normal(5, 3, 400)
        predicted = labels + random.normal(size=400)
        return labels, predicted[:, None], predicted
    chances = random.random((400, 4)).round(2)
    return (random.random((400, 4)) < chances / 2).astype(np.int8), chances, (chances > 0.5).astype(np.int8)


OF_OTHERS = {
    "r2": lambda estimates, labels: functional.r2_score(estimates[:, 0], labels),
    "mae": lambda estimates, labels: functional.mean_absolute_error(estimates[:, 0], labels),
    "rmse": lambda estimates, labels: functional.mean_squared_error(estimates[:, 0], labels, squared=False),
    "average_precision": lambda estimates, labels: reference.multilabel_average_precision(estimates, labels.long(), 4),
    "roc_auc": lambda estimates, labels: reference.multilabel_auroc(estimates, labels.long(), 4),
    "macro_f1": lambda *given: reference.multilabel_f1_score(*given, 4),
    "micro_f1": lambda *given: reference.multilabel_f1_score(*given, 4, average="micro"),
}


@pytest.mark.parametrize("metric", OF_OTHERS)
def test_a_score_of_numbers_or_lists_and_each_nodes_influence_on_it(metric):
    given = numbers_or_lists(metric)
    expected = OF_OTHERS[metric](torch.tensor(given[1]), torch.tensor(given[0]))
    whole = score(metric, *given)
    assert whole == pytest.approx(float(expected), abs=1e-6)
    losses = [whole - score(metric, *(np.delete(each, node, 0) for each in given)) for node in range(60)]
    derivatives = influence(metric, *given)[:60]
    assert np.linalg.norm(derivatives - losses) < 0.1 * np.linalg.norm(losses)


@pytest.mark.parametrize("labels", [np.array([0, 1]), np.eye(2)], ids=["classes", "lists"])
def test_a_metric_without_a_formula_is_not_scored_as_another(labels):
    for measure in (score, influence):
        with pytest.raises(NotImplementedError, match="kappa"):
            measure("kappa", labels, np.eye(2), labels)
