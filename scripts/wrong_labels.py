"""Change some labels of a node table, train `auto`, and count how many of them `explain` finds.

python scripts/wrong_labels.py nodes.csv edges.csv LABEL --out runs/wrong-labels
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import graphssl
from graphssl.utils.files import write_text

CHANGED_SHARE, TOP = 0.05, 100


def with_changed_labels(labels: pd.Series, seed: int) -> pd.Series:
    """Each changed label becomes any other class with equal chance."""
    rng, classes, changed = np.random.default_rng(seed), sorted(set(labels) - {""}), labels.copy()
    rows = rng.choice(labels.index[labels != ""], round(CHANGED_SHARE * (labels != "").sum()), replace=False)
    changed[rows] = [rng.choice([name for name in classes if name != label]) for label in labels[rows]]
    return changed


def count_found(nodes: pd.DataFrame, edges: Any, label: str, model: Any, out: Path, seed: int = 0) -> dict[str, int]:
    labels = with_changed_labels(nodes[label], seed)
    changed = nodes.iloc[:, 0][labels != nodes[label]].astype(str)
    write_text(out / "nodes.csv", nodes.assign(**{label: labels}).to_csv(index=False))
    run = graphssl.fit(model, {"nodes": out / "nodes.csv", "edges": edges, "label": label}, seed=seed, out=out / "run")
    suspects = graphssl.explain(run.folder).suspects.head(TOP)["node"].astype(str)
    return {"changed": len(changed), "suspects": len(suspects), "found": int(suspects.isin(changed).sum())}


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
    counts = count_found(nodes, options.edges, options.label, options.model, options.out, options.seed)
    print("{found} of the {suspects} top suspects are among the {changed} changed labels.".format(**counts))


if __name__ == "__main__":
    main()
