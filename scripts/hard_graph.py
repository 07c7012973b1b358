"""A generated graph on which neither a node's features nor a few of its neighbours tell its class.

It has 10 equal classes and 26 edges per node, of which 30% join two nodes of one class and the rest are uniform.
Its 100 features are unit Gaussian noise, plus 0.5 on the column of the node's class. 1% of the nodes train, 1%
validate and 10% test.

As a script, this trains a benchmark's default models on it, for the table in docs/performance.md.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data

import graphssl
from graphssl.experiments.grid import DEFAULT_MODELS
from graphssl.utils.files import write_text

RECORD = Path(__file__).resolve().parent.parent / "results" / "records" / "hard_graph.json"
CLASSES, FEATURES, EDGES_PER_NODE, SAME_CLASS_SHARE, SIGNAL = 10, 100, 26, 0.3, 0.5


def generate(nodes: int) -> Data:
    """`nodes` is a multiple of 10."""
    torch.manual_seed(0)
    y = torch.arange(nodes) % CLASSES
    edge_index = torch.randint(nodes, (2, EDGES_PER_NODE * nodes))
    sources, targets = edge_index[:, : round(SAME_CLASS_SHARE * edge_index.shape[1])]
    targets += sources % CLASSES - targets % CLASSES
    x = torch.randn(nodes, FEATURES)
    x[torch.arange(nodes), y] += SIGNAL
    percentile = torch.randperm(nodes) * 100 // nodes
    masks = {"train_mask": percentile == 0, "val_mask": percentile == 1, "test_mask": percentile >= 90}
    return Data(x=x, y=y, edge_index=edge_index, **masks)


def measure(model: str, graph: Data) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        run = graphssl.fit(model, {"graph": graph, "directed": False}, out=folder, threads=1, quiet=True)
    return {key: getattr(run, key) for key in ("model", "family", "val_accuracy", "test_accuracy")}


def default_models(record: dict[str, Any]) -> str:
    """The Markdown table of what `main` wrote."""
    uses = {"features": "Features", "graph": "Graph", "joint": "Both"}
    lines = [
        f"| On {record['nodes']:,} nodes | Uses | Validation accuracy (%) | Test accuracy (%) |",
        "| --- " * 4 + "|",
    ]
    for run in record["runs"]:
        scores = " | ".join(f"{100 * run[key]:.1f}" for key in ("val_accuracy", "test_accuracy"))
        lines.append(f"| {run['model']} | {uses[run['family']]} | {scores} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=200_000, help="a multiple of 10")
    parser.add_argument("--models", nargs="+", default=DEFAULT_MODELS)
    parser.add_argument("--out", type=Path, default=RECORD, help="the record to write")
    arguments = parser.parse_args()
    graph = generate(arguments.nodes)
    record = {"nodes": arguments.nodes, "runs": [measure(model, graph) for model in arguments.models]}
    write_text(arguments.out, json.dumps(record, indent=1) + "\n")
    print(default_models(record), end="")


if __name__ == "__main__":
    main()
