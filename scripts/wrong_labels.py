"""Change some labels of a node table, train `auto`, and count how many of them `explain` finds.

python scripts/wrong_labels.py nodes.csv edges.csv LABEL --out runs/wrong-labels
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import graphssl

CHANGED_SHARE, TOP = 0.05, 100


def with_changed_labels(labels: pd.Series, seed: int) -> pd.Series:
    """Each changed label becomes any other class with equal chance."""
    rng, classes, changed = np.random.default_rng(seed), sorted(set(labels) - {""}), labels.copy()
    rows = rng.choice(labels.index[labels != ""], round(CHANGED_SHARE * (labels != "").sum()), replace=False)
    changed[rows] = [rng.choice([name for name in classes if name != label]) for label in labels[rows]]
    return changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", help="a CSV file whose first column holds the ids")
    parser.add_argument("edges")
    parser.add_argument("label")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/wrong-labels"))
    options = parser.parse_args()

    nodes = pd.read_csv(options.nodes, dtype=str, keep_default_na=False)
    labels = with_changed_labels(nodes[options.label], options.seed)
    options.out.mkdir(parents=True, exist_ok=True)
    nodes.assign(**{options.label: labels}).to_csv(options.out / "nodes.csv", index=False)
    data = {"nodes": options.out / "nodes.csv", "edges": options.edges, "label": options.label}
    run = graphssl.fit(options.model, data, seed=options.seed, out=str(options.out / "run"))

    started = time.process_time()
    suspects = graphssl.explain(run.folder).suspects.head(TOP)
    found = suspects["node"].astype(str).isin(nodes.iloc[:, 0][labels != nodes[options.label]]).sum()
    print(f"{found} of the {len(suspects)} top suspects were changed. CPU seconds: {time.process_time() - started:.0f}")


if __name__ == "__main__":
    main()
