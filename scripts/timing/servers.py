"""Timings that matter on a server: a GPU, cores that are shared, and a large graph in memory."""

import json
import subprocess
import sys
import tempfile
from typing import Any

import peers
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import graphssl
from graphssl.experiments.settings import resolve
from timing.measuring import command_seconds, seconds_of

GPU_RUNS = [
    *(("gcn", data) for data in ("cora", "citeseer", "pubmed")),
    *((model, "cora") for model in ("planetoid_t", "grand", "grand_plus", "gat")),
    ("resgnn", "tolokers"),
    ("auto", "cora"),
]
SECONDS_WORTH_REPEATING = 2.0
# As many scripts do, it imports torch first. It fits once to warm up, and again when it is told to.
FIT_ON_CUE = """
import json, sys, tempfile, torch, graphssl
for _ in range(2):
    with tempfile.TemporaryDirectory() as out:
        result = graphssl.fit(*json.loads(sys.argv[1]), out=out, quiet=True, trainer={"accelerator": "cpu"})
    print(result.train_seconds, flush=True)
    sys.stdin.readline()
"""


def on_a_gpu(tiny: bool) -> dict[str, Any]:
    """With `tiny`, a CPU stands in if there is no GPU."""
    device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    graphssl.fit({"name": "gcn", "epochs": 10}, "cora", quiet=True)  # This starts CUDA.
    seeds = 1 if tiny else 100
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        "runs": [_each_way(*run, device, tiny) for run in (GPU_RUNS[:1] if tiny else GPU_RUNS)],
        "seeds": seeds,
        "benchmark_seconds": command_seconds(f"benchmark --models gcn --data cora --seeds {seeds} --dry_run {tiny}"),
        "products": peers.sparse_products(graphssl.GraphDataModule("cora" if tiny else "pubmed")),
    }


def _each_way(name: str, data: str, device: torch.device, tiny: bool) -> dict[str, Any]:
    def ours(**how: Any) -> float:
        with tempfile.TemporaryDirectory() as out:
            return graphssl.fit(model, data, out=out, quiet=True, **how).train_seconds

    def fastest(run: Any) -> float:
        first = run()
        return round(min([first, *(run() for _ in range(2 * (first < SECONDS_WORTH_REPEATING)))]), 3)

    def pyg(captured: bool) -> float:
        options = resolve({"model": model, "data": data}).model_options
        layouts = peers.pyg_at_its_best(name, graphssl.GraphDataModule(data), options, device, captured)
        return min(fastest(lambda train=train: train()["seconds"]) for train in layouts.values())

    # PyG runs its whole schedule, so ours does too.
    model = {
        "name": name,
        **({"patience": None, "weight_decay": 5e-4} if name in peers.NETWORKS else {}),
        **({"epochs": 6} if tiny else {}),
    }
    seconds = {
        "One CPU thread": fastest(lambda: ours(threads=1, trainer={"accelerator": "cpu"})),
        "Eager": fastest(lambda: ours(replay=False)),
        "Replayed": fastest(ours),
        "PyG, eager": pyg(False) if name in peers.NETWORKS else None,
        "PyG, captured": pyg(True) if name in ("gcn", "gat") else None,  # Its resgnn has shapes that vary.
    }
    return {"model": name, "data": data, "seconds": seconds}


def on_shared_cores(model: Any, data: str) -> dict[str, Any]:
    """The `train_seconds` of a default fit alone, and of the slower of two at once."""

    def together(count: int) -> float:
        command = [sys.executable, "-c", FIT_ON_CUE, json.dumps([model, data])]
        fits: Any = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(count)]
        for fit in fits:
            fit.stdout.readline()
        for fit in fits:
            fit.stdin.close()
        seconds = max(float(fit.stdout.readline()) for fit in fits)
        for fit in fits:
            fit.wait()
        return seconds

    return {"model": model["name"], "data": data, "alone": together(1), "beside_another": together(2)}


def on_a_large_data_object(nodes: int, repeats: int) -> dict[str, Any]:
    """A whole call of `fit`, with next to no training, beside PyG making the same edges undirected."""
    torch.manual_seed(0)
    draw, edges = torch.rand(nodes), torch.randint(nodes, (2, 26 * nodes))
    masks = {"train_mask": draw < 0.01, "val_mask": (draw >= 0.01) & (draw < 0.02), "test_mask": draw > 0.9}
    data = Data(torch.randn(nodes, 100), edges, y=torch.randint(10, (nodes,)), **masks)

    def fit() -> None:
        with tempfile.TemporaryDirectory() as out:
            graphssl.fit({"name": "features", "epochs": 1}, data, out=out, trainer={"accelerator": "cpu"})

    turns = [(seconds_of(fit), seconds_of(lambda: to_undirected(edges, num_nodes=nodes))) for _ in range(repeats)]
    ours, theirs = map(min, zip(*turns, strict=True))
    return {"nodes": nodes, "edges": edges.shape[1], "seconds": ours, "pyg_seconds": theirs}
