"""How often the verdict is right, on generated graphs whose truth is known."""

import argparse
import json
from itertools import groupby, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import graphssl
from graphssl.targets import TARGETS
from graphssl.utils.files import write_text

USELESS_EDGES, USEFUL_EDGES = ("uniform", "hubs"), ("like", "unlike")
BY_NUMBER = ("like numbers", "unlike numbers")  # These know the number, and the two above only its side of a cut.
# The edges of `branches` matter. Those of the other two add nothing to the features.
SHAPED = ("branches", "nearest neighbours", "uniform, heavy tails")
RULES, BALANCES = ("linear", "non-linear"), ("balanced", "rare")
# The other kinds are many, so they go without the slowest of the default models.
QUICK_MODELS = ["features", "mlp", "trees", "nearest", "graph_trees", "gcn", "joint_mlp", "joint_trees"]
FEATURES, EDGES_PER_NODE = 8, 4
PLANTED_SHARE = 0.5  # Of the edges that matter, this share is chosen by class, and the rest is uniform.


class Case(NamedTuple):
    edges: str
    rule: str
    balance: str
    seed: int

    def tables(self, nodes: int, task: str = "classification") -> tuple[pd.DataFrame, pd.DataFrame]:
        random = np.random.default_rng(self.seed)
        x = random.normal(size=(nodes, FEATURES))
        signal = x[:, :3].sum(1) if self.rule == "linear" else x[:, 0] * x[:, 1] + np.abs(x[:, 2])
        score = signal / signal.std() + random.normal(0, 0.8, nodes)
        labels = (score > np.quantile(score, 0.5 if self.balance == "balanced" else 0.9)).astype(int)

        sources, targets = random.integers(nodes, size=(2, EDGES_PER_NODE * nodes))
        if self.edges == "branches":  # Each node is tied to one of the first six, which shifts its odds.
            sources, targets = np.arange(6, nodes), random.integers(6, size=nodes - 6)
            labels = (score + np.r_[np.zeros(6), np.linspace(-1.5, 1.5, 6)[targets]] > 0).astype(int)
        elif self.edges == "nearest neighbours":  # Two coordinates decide the class.
            x = x[:, :2]
            labels = np.square(x[:, None] - x[:24]).sum(2).argmin(1) % 2
            sources = np.arange(nodes).repeat(EDGES_PER_NODE)
            targets = np.square(x[:, None] - x).sum(2).argsort(1)[:, 1 : EDGES_PER_NODE + 1].ravel()
        elif self.edges == "uniform, heavy tails":
            x = np.exp(5 * x)
        elif self.edges == "hubs":
            targets = random.permutation(nodes)[(nodes * random.random(len(targets)) ** 3).astype(int)]
        elif self.edges in USEFUL_EDGES:
            wanted = labels[sources] if self.edges == "like" else 1 - labels[sources]
            for label in (0, 1):
                is_planted = (wanted == label) & (random.random(len(targets)) < PLANTED_SHARE)
                targets[is_planted] = random.choice(np.flatnonzero(labels == label), is_planted.sum())
        elif self.edges in BY_NUMBER:
            order, is_planted = score.argsort(), random.random(len(targets)) < PLANTED_SHARE
            ranks = (
                (order.argsort()[sources] + random.normal(0, nodes / 10, len(sources))).astype(int).clip(0, nodes - 1)
            )
            targets[is_planted] = (order if self.edges == "like numbers" else order[::-1])[ranks[is_planted]]
        written: Any = np.array(["no", "yes"])[labels]
        if task == "regression":  # In place of a rare class, the numbers have a long tail.
            written = score if self.balance == "balanced" else np.exp(score / 2)
        elif task == "multilabel":  # The edges know of the first label alone.
            lists = np.column_stack([labels, x[:, 3:5] + random.normal(0, 0.8, (nodes, 2)) > [0.5, 1.5]])
            written = lists.tolist()
        table = pd.DataFrame(x).add_prefix("x").assign(id=range(nodes), label=written)
        return table, pd.DataFrame({"source": sources, "target": targets})


def cases(task: str = "classification") -> list[Case]:
    useless = list(product(USELESS_EDGES, RULES, BALANCES)) * 5
    useful = (list(product(RULES, BALANCES, USEFUL_EDGES)) * 3)[:20]
    kinds = [*useless, *((edges, rule, balance) for rule, balance, edges in useful)]
    if task == "classification":
        kinds += [(edges, "linear", "balanced") for edges in SHAPED for _ in range(3)]
    elif task == "regression":
        kinds += [(BY_NUMBER[USEFUL_EDGES.index(edges)], rule, balance) for rule, balance, edges in useful[:10]]
    every = [Case(*kind, seed) for seed, kind in enumerate(kinds)]
    return every if task == "classification" else every[:20] + every[40:50] + every[60:]  # Half as many of each.


def answers(
    chosen: list[Case],
    runs: Path,
    nodes: int,
    seeds: int,
    models: list[str] | None,
    workers: int | None,
    task: str = "classification",
) -> list[str]:
    """Does the graph help, in each case?"""
    data = [
        dict(zip(("nodes", "edges", "name"), (*case.tables(nodes, task), f"graph{case.seed}"), strict=True))
        for case in chosen
    ]
    report = graphssl.benchmark(models, data, seeds=seeds, out=runs, workers=workers, quiet=True)
    assert report is not None
    by_name = {verdict.data: verdict.graph_helps.answer for verdict in report.verdicts}
    return [by_name[f"graph{case.seed}"] for case in chosen]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs/verdicts"), help="where run folders go")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent.parent / "results")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--task", choices=TARGETS, default="classification", help="what the labels are")
    parser.add_argument("--models", nargs="+", help="the models to compare")
    arguments = parser.parse_args()
    chosen, splits = cases(arguments.task), 5 if arguments.task == "classification" else 10
    found = []
    for is_shaped, group in groupby(chosen, lambda case: case.edges in SHAPED):
        models, runs = arguments.models or (None if is_shaped else QUICK_MODELS), arguments.runs / arguments.task
        found += answers(list(group), runs, 1000, splits, models, arguments.workers, arguments.task)
    rows = [json.dumps({**case._asdict(), "answer": answer}) for case, answer in zip(chosen, found, strict=True)]
    name = "verdicts" if arguments.task == "classification" else f"verdicts_{arguments.task}"
    opening = f'{{"task": "{arguments.task}", "splits": {splits}, "graphs": [\n'
    write_text(arguments.results / "records" / f"{name}.json", opening + ",\n".join(rows) + "\n]}\n")
    print(pd.crosstab([case.edges for case in chosen], np.array(found), rownames=["edges"], colnames=["answer"]))


if __name__ == "__main__":
    main()
