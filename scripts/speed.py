"""graphssl beside PyG's example GCN and gensim's skip-gram, on the same threads of an idle machine.

graphssl's time is the median `train_seconds` of three default runs: all work after the graph is loaded,
with resuming on and the run folder written. The example's is its 200 epochs alone.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import render
import torch
import torch.nn.functional as F
from gensim.models import Word2Vec
from measuring import in_fresh_process, save
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv
from torch_geometric.transforms import NormalizeFeatures
from torch_geometric.utils import from_scipy_sparse_matrix

import graphssl
from graphssl.data.batches import Batch
from graphssl.data.datasets.planetoid import CITATION_GRAPHS
from graphssl.models import DeepWalk
from graphssl.models.contexts import Walker
from graphssl.models.layers import table_group

TIMED = ("gcn", "planetoid_t", "planetoid_i", "planetoid_g")


def recipe_seconds(name: str, epochs: int) -> float:
    """PyG's examples/gcn.py: dense features with dropout, and an evaluation every epoch."""
    graph: Any = graphssl.GraphDataModule(name).graph
    x = NormalizeFeatures()(Data(x=torch.tensor(graph.features.toarray()))).x
    y, (edge_index, _) = torch.tensor(graph.source.labels), from_scipy_sparse_matrix(graph.source.adjacency)
    first, second = GCNConv(x.shape[1], 16), GCNConv(16, len(graph.source.class_names))
    groups = [{"params": first.parameters(), "weight_decay": 5e-4}, {"params": second.parameters()}]
    optimizer = torch.optim.Adam(groups, lr=0.01)

    def logits(training: bool) -> torch.Tensor:
        hidden = first(F.dropout(x, 0.5, training), edge_index).relu()
        return second(F.dropout(hidden, 0.5, training), edge_index)

    started = time.perf_counter()
    for _ in range(epochs):
        optimizer.zero_grad()
        F.cross_entropy(logits(True)[graph.split.train], y[graph.split.train]).backward()
        optimizer.step()
        with torch.no_grad():
            (logits(False).argmax(1) == y)[graph.split.val].float().mean().item()
    return round(time.perf_counter() - started, 3)


def our_runs(model: str, name: str, threads: int, repeats: int, epochs: int | None) -> dict[str, Any]:
    seconds, trainer = [], {"accelerator": "cpu", "max_epochs": epochs}
    for seed in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            result = graphssl.fit(model, name, seed=seed, threads=threads, trainer=trainer, out=folder, quiet=True)
        seconds.append(result.train_seconds)
    return {"model": model, "data": name, "train_seconds": median(seconds)}


def benchmark_seconds(seeds: int, workers: int) -> float:
    """The whole command, from starting Python to the printed table."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--models gcn --data cora --seeds {seeds} --workers {workers} --trainer.accelerator cpu".split()
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "graphssl", "benchmark", *flags, "--out", folder], check=True)
        return round(time.perf_counter() - started, 1)


def pair_rates(name: str, threads: int, steps: int) -> dict[str, Any]:
    """Positive pairs per second on the same walks, window and width.

    Our time includes drawing the walks. gensim gets them ready-made, and keeps its default of five negatives.
    """
    data, nobody = graphssl.GraphDataModule(name), torch.arange(0)
    model, graph = DeepWalk(data.shape, pretrain_steps=steps), data.on_device(torch.device("cpu"))
    skip_gram = model.skip_gram
    optimizer = torch.optim.Adam([table_group([model.embeddings, model.contexts], 0.02, 1.0)], fused=True)
    started = time.perf_counter()
    for step in range(steps):
        optimizer.zero_grad()
        model.losses(Batch(graph, nobody, nobody, step))["graph_context"].backward()
        optimizer.step()
    ours = time.perf_counter() - started

    walker = Walker(graph)
    generators = (Batch(graph, nobody, nobody, step).generator for step in range(steps))
    walks = torch.cat([walker.walk(skip_gram.walks, skip_gram.walk_length, each) for each in generators]).tolist()
    width, window = model.embeddings.shape[1], skip_gram.window - 1
    gensim = Word2Vec(
        vector_size=width, window=window, sg=1, sample=0, min_count=1, shrink_windows=False, workers=threads
    )
    gensim.build_vocab(walks)
    started = time.perf_counter()
    gensim.train(walks, total_examples=len(walks), epochs=1)
    theirs = time.perf_counter() - started
    pairs = len(walks) * int(skip_gram.pair_weights(graph.device).count_nonzero())
    return {"data": name, "graphssl": round(pairs / ours), "gensim": round(pairs / theirs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--results", type=Path, default=render.RESULTS)
    parser.add_argument("--tiny", action="store_true", help="a few steps of each, to check the script")
    arguments = parser.parse_args()
    threads, tiny = arguments.threads, arguments.tiny
    if tiny and arguments.results == render.RESULTS:
        parser.error("--tiny needs a --results folder of its own")
    torch.set_num_threads(threads)
    names, models = (CITATION_GRAPHS[:1], TIMED[:1]) if tiny else (CITATION_GRAPHS, TIMED)
    cases = [(model, name, 1 if tiny else 3) for model in models for name in names]
    cases += [] if tiny else [(model, "nell_0.001", 1) for model in ("gcn", "planetoid_t")]
    seeds = 2 if tiny else 100
    measurements = {
        "recipe_seconds": {name: recipe_seconds(name, 2 if tiny else 200) for name in names},
        "runs": [
            in_fresh_process(our_runs, model, name, threads, repeats, 2 if tiny else None)
            for model, name, repeats in cases
        ],
        "benchmark": {"seeds": seeds, "seconds": benchmark_seconds(seeds, threads)},
        "pairs_per_second": [pair_rates(name, threads, 2 if tiny else 500) for name in names],
    }
    save(arguments.results / "records" / "speed.json", threads, measurements)
    render.write_all(arguments.results)


if __name__ == "__main__":
    main()
