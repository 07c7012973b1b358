"""Measure how often the report's 95% intervals hold the truth, for the table in docs/reports.md.

Each repetition draws a small sample from a known population, and trains two simple models on random splits of it.
The truth is their expected score over all such samples, which is estimated on many fresh ones.
The result goes to results/records/coverage.json, from which scripts/render.py makes the table.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax, stdtrit

from graphssl.metrics import Metric, score
from graphssl.reporting.statistics import estimate, paired_difference
from graphssl.runs.migrations import FORMAT
from graphssl.runs.record import Record
from graphssl.runs.scores import scores_on_test
from graphssl.targets import Answers, Classes
from graphssl.utils.files import write_text

RECORD = Path(__file__).resolve().parent.parent / "results" / "records" / "coverage.json"
COLUMNS = 10
TEST_SHARE = 0.2
SAMPLES_FOR_TRUTH = 20  # per repetition


@dataclass(frozen=True)
class Population:
    """Two Gaussian classes. Ridge regression sees all columns, and the nearest centroid only the first half.

    Attributes:
        rare_weight: What the rare class weighs in all, against the other. With little, it is hardly ever answered.
    """

    title: str
    nodes: int
    separation: tuple[float, float]  # between the classes' means, in each half of the columns
    metric: Metric = "accuracy"
    rare_share: float = 0.5
    train_share: float = 0.6
    rare_weight: float = 1.0

    @cached_property
    def target(self) -> Classes:
        """Two classes that are scored in this metric alone. The other three would take most of the time."""
        return type("OneMetric", (Classes,), {"metrics": (self.metric,)})([0, 1])

    def sample(self, random: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
        labels = (np.arange(self.nodes) < self.rare_share * self.nodes).astype(int)
        shift = np.repeat(self.separation, COLUMNS // 2) / np.sqrt(COLUMNS // 2)
        return random.normal(size=(self.nodes, COLUMNS)) + labels[:, None] * shift, labels

    def split(self, labels: np.ndarray, random: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
        """Stratified training and test nodes."""
        classes = [random.permutation(np.flatnonzero(labels == label)) for label in (0, 1)]
        train = [nodes[: round(self.train_share * len(nodes))] for nodes in classes]
        test = [nodes[-round(TEST_SHARE * len(nodes)) :] for nodes in classes]
        return np.concatenate(train), np.sort(np.concatenate(test))


POPULATIONS = (
    Population("100 nodes", 100, (1.0, 1.0)),
    Population("100 nodes, no signal", 100, (0.0, 0.0)),
    Population("30 nodes", 30, (1.5, 1.0)),
    Population("1,000 nodes", 1000, (1.0, 0.7)),
    Population("500 nodes, 4% train", 500, (1.0, 1.0), train_share=0.04),
    Population("300 nodes, 10% rare, macro-F1", 300, (1.0, 1.0), "macro_f1", 0.1),
    Population("300 nodes, 10% rare, ROC AUC", 300, (1.0, 1.0), "roc_auc", 0.1),
    Population("300 nodes, 10% rare, average precision", 300, (1.0, 1.0), "average_precision", 0.1),
    Population("300 nodes, 10% rare and seldom answered, macro-F1", 300, (1.0, 1.0), "macro_f1", 0.1, rare_weight=0.11),
    Population("600 nodes, 5% rare and seldom answered, macro-F1", 600, (1.0, 1.0), "macro_f1", 0.05, rare_weight=0.08),
)


def nearest_centroid(features: np.ndarray, labels: np.ndarray, train: np.ndarray, rare_weight: float) -> np.ndarray:
    seen = features[:, : COLUMNS // 2]
    centroids = np.array([seen[train[labels[train] == label]].mean(0) for label in (0, 1)])
    return seen @ centroids.T - (centroids**2).sum(1) / 2 + np.log([1, rare_weight])


def ridge(features: np.ndarray, labels: np.ndarray, train: np.ndarray, rare_weight: float) -> np.ndarray:
    inputs, targets = np.c_[features, np.ones(len(features))], np.eye(2)[labels[train]]
    weighted = inputs[train].T * (targets @ [1, rare_weight]) / (2 * targets @ targets.mean(0))
    return inputs @ np.linalg.solve(weighted @ inputs[train] + np.eye(COLUMNS + 1), weighted @ targets)


MODELS = (ridge, nearest_centroid)


def fresh_scores(population: Population, random: np.random.RandomState) -> list[float]:
    """Each model's test score on one split of a fresh sample."""
    features, labels = population.sample(random)
    train, test = population.split(labels, random)
    outputs = (softmax(model(features, labels, train, population.rare_weight)[test], axis=1) for model in MODELS)
    return [score(population.metric, labels[test], probabilities) for probabilities in outputs]


def benchmark(population: Population, splits: int, random: np.random.RandomState) -> list[list[Record]]:
    """The runs of each model on the same random splits of one fresh sample."""
    features, labels = population.sample(random)
    runs: dict[Any, list[Record]] = {model: [] for model in MODELS}
    for seed in range(splits):
        train, test = population.split(labels, random)
        for model, records in runs.items():
            probabilities = softmax(model(features, labels, train, population.rare_weight)[test], axis=1)
            answers = Answers(probabilities, probabilities.argmax(1))
            scores = scores_on_test(population.target, population.metric, labels, (train, train[:0], test), answers)
            records.append(_record(model.__name__, seed, population, scores))
    return list(runs.values())


def measure(population: Population, split_counts: Sequence[int], repetitions: int, seed: int = 0) -> pd.DataFrame:
    """For each number of splits: the share of intervals that hold the truth, and how wide they are.

    A width is a multiple of the narrowest fixed width that would hold the true difference 95% of the time.
    `textbook_width` is that of the corrected t interval of Nadeau and Bengio (2003).
    """
    random = np.random.RandomState(seed)
    truths = np.mean([fresh_scores(population, random) for _ in range(SAMPLES_FOR_TRUTH * repetitions)], axis=0)
    trials = pd.DataFrame(
        trial
        for _ in range(repetitions)
        for trial in _trials(benchmark(population, max(split_counts), random), truths, split_counts, population)
    ).groupby("splits")
    widths = trials[["width", "textbook_width"]].mean().div(trials["error"].quantile(0.95), axis=0)
    return trials[["difference", "cell"]].mean().join(widths)


def _trials(
    models: list[list[Record]], truths: np.ndarray, split_counts: Sequence[int], population: Population
) -> Iterator[dict[str, float]]:
    truth = truths[0] - truths[1]
    leads = np.subtract(*np.array([[run.test_score for run in runs] for runs in models]))
    for count in split_counts:
        lead = paired_difference(models[0][:count], models[1][:count])
        cell = estimate(models[0][:count], population.metric)
        assert cell is not None
        corrected_variance = leads[:count].var(ddof=1) * (1 / count + TEST_SHARE / population.train_share)
        yield {
            "splits": count,
            "difference": lead.low <= truth <= lead.high,
            "cell": abs(cell.mean - truths[0]) <= (cell.margin or 0),
            "width": (lead.high - lead.low) / 2,
            "textbook_width": stdtrit(count - 1, 0.975) * np.sqrt(corrected_variance),
            "error": abs(lead.mean - truth),
        }


def _record(model: str, seed: int, population: Population, scores: dict[str, Any]) -> Record:
    names = dict.fromkeys(("data", "source_fingerprint", "fingerprint", "variant"), "")
    unused = dict.fromkeys(("val_accuracy", "val_macro_f1", "val_score", "labels_per_class"))
    fields: dict[str, Any] = {**names, **unused, **scores, "train_seconds": 0.0, "best_epoch": 0}
    return Record(
        format=FORMAT, identity=f"{model}{seed}", model=model, recipe=model, family="features", inductive=True,
        split="random", split_seed=seed, seed=seed, metric=population.metric, train_share=population.train_share,
        **fields,
    )  # fmt: skip


def coverage(record: dict[str, Any]) -> str:
    """The Markdown table of what `main` wrote."""
    factors = {"difference": 100, "cell": 100, "width": 1, "textbook_width": 1}
    lines = [
        f"Each row is from {record['repetitions']} samples, and each cell gives its figure for "
        f"{' / '.join(map(str, record['splits']))} splits.",
        "",
        "| Sample | Difference covered (%) | Cell covered (%) | Width | Textbook width |",
        "| --- | --- | --- | --- | --- |",
    ]
    for title, measured in record["populations"].items():
        cells = (" / ".join(f"{factor * value:.1f}" for value in measured[name]) for name, factor in factors.items())
        lines.append(f"| {title} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repetitions", type=int, default=500)
    parser.add_argument("--splits", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--out", type=Path, default=RECORD, help="the record to write")
    arguments = parser.parse_args()
    splits = sorted(set(arguments.splits))
    populations = {
        population.title: measure(population, splits, arguments.repetitions).round(4).to_dict("list")
        for population in POPULATIONS
    }
    record = {"repetitions": arguments.repetitions, "splits": splits, "populations": populations}
    write_text(arguments.out, json.dumps(record, indent=1) + "\n")
    print(coverage(record), end="")


if __name__ == "__main__":
    main()
