"""How often the verdict is right, on generated graphs whose truth is known."""

import argparse
import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import graphssl
from graphssl.files import write_text

USELESS_EDGES, USEFUL_EDGES = ("uniform", "hubs"), ("like", "unlike")
# The edges of `branches` matter. Those of the other two add nothing to the features.
SHAPED = ("branches", "nearest neighbours", "uniform, heavy tails")
RULES, BALANCES = ("linear", "non-linear"), ("balanced", "rare")
FEATURES, EDGES_PER_NODE = 8, 4
PLANTED_SHARE = 0.5  # Of the edges that matter, this share is chosen by class, and the rest is uniform.


class Case(NamedTuple):
    edges: str
    rule: str
    balance: str
    seed: int

    def tables(self, nodes: int) -> tuple[pd.DataFrame, pd.DataFrame]:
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
        table = pd.DataFrame(x).add_prefix("x").assign(id=range(nodes), label=np.array(["no", "yes"])[labels])
        return table, pd.DataFrame({"source": sources, "target": targets})


def cases() -> Iterator[Case]:
    useless = list(product(USELESS_EDGES, RULES, BALANCES)) * 5
    useful = (list(product(RULES, BALANCES, USEFUL_EDGES)) * 3)[:20]
    kinds = [*useless, *((edges, rule, balance) for rule, balance, edges in useful)]
    kinds += [(edges, "linear", "balanced") for edges in SHAPED for _ in range(3)]
    return (Case(*kind, seed) for seed, kind in enumerate(kinds))


def answers(
    chosen: list[Case], runs: Path, nodes: int, seeds: int, models: list[str] | None, workers: int | None
) -> list[str]:
    """Does the graph help, in each case?"""
    data = [
        dict(zip(("nodes", "edges", "name"), (*case.tables(nodes), f"graph{case.seed}"), strict=True))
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
    arguments, chosen = parser.parse_args(), list(cases())
    found = answers(chosen, arguments.runs, 1000, 5, None, arguments.workers)
    rows = [json.dumps({**case._asdict(), "answer": answer}) for case, answer in zip(chosen, found, strict=True)]
    write_text(arguments.results / "records" / "verdicts.json", '{"graphs": [\n' + ",\n".join(rows) + "\n]}\n")
    print(pd.crosstab([case.edges for case in chosen], np.array(found), rownames=["edges"], colnames=["answer"]))


if __name__ == "__main__":
    main()
