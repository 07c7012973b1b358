"""Time graphssl on an idle machine, and write the figures into the docs.

    python scripts/speed.py                # all but gpu
    python scripts/speed.py peers calls    # some of it

peers  Beside PyG and gensim, the demo, a benchmark of 100 seeds, two fits at once, and a large PyG Data.
calls  Every model, command and reader, on a small and a large generated graph.
scale  Time, memory and accuracy on 200,000 and on 2.4 million nodes, and the extraction task at a tenth of DIEL.
gpu    The main models on a GPU, eager and replayed, beside PyG, eager and captured.
"""

import argparse
import re
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import hard_graph
import peers
import render
import torch
from calls import calls
from diel import Corpus
from extraction import measure
from generated_lists import write_folder
from timing import servers
from timing.measuring import command_seconds, in_fresh_process, save

import graphssl
from graphssl.data.datasets.planetoid import CITATION_GRAPHS
from graphssl.experiments.settings import resolve

RESGNN = {"epochs": 100, "patience": None, "input_dropout": 0.0, "weight_decay": 1e-4}
PYG_METHODS, WHOLE_SCHEDULE = ("gat", "appnp", "graphsage"), {"epochs": 100, "patience": None, "weight_decay": 5e-4}
SCALE_RUNS = {
    200_000: ["features", "gcn", "gcn, sampled", "resgnn", "grand_plus", "planetoid_t", "joint_trees", "auto"],
    2_400_000: ["gcn, sampled", "auto"],
}


def beside_pyg(model: str, data: Any, changes: dict[str, Any], repeats: int) -> dict[str, Any]:
    """Each side's fastest run. The two take turns, so that a slow minute of the machine's costs both."""
    given = {"name": model, **changes}
    options = resolve({"model": given, "data": data}).model_options
    layouts = peers.pyg_at_its_best(model, graphssl.GraphDataModule(data), options)
    ours, theirs = [], []
    for seed in range(repeats):
        ours.append(graphssl.fit(given, data, seed=seed, trainer={"accelerator": "cpu"}, quiet=True))
        theirs += [{"layout": layout, **train()} for layout, train in layouts.items()]
    fastest = min(theirs, key=lambda run: run["seconds"])
    return {
        "model": model,
        "data": ours[0].data,
        "epochs": options["epochs"],
        "layout": fastest["layout"],
        "seconds": min(run.train_seconds for run in ours),
        "pyg_seconds": round(fastest["seconds"], 3),
        "val_score": median(run.val_score or 0 for run in ours),
        "pyg_val_score": round(median(run["val_score"] for run in theirs), 4),
    }


def beside_peers(tiny: bool, own_graphs: list[Path]) -> dict[str, Any]:
    names, short, seeds = (CITATION_GRAPHS[:1], {"epochs": 4}, 1) if tiny else (CITATION_GRAPHS, {}, 100)
    rows = [beside_pyg("gcn", name, short, 1 if tiny else 7) for name in names]
    rows += [
        beside_pyg("resgnn", data, RESGNN | short, 1 if tiny else 3)
        for data in ["chameleon_filtered" if tiny else "tolokers", *own_graphs]
    ]
    rows += [beside_pyg(model, names[-1], WHOLE_SCHEDULE | short, 1 if tiny else 3) for model in PYG_METHODS]
    shared = [("gcn", "cora")] if tiny else [("gcn", "cora"), ("resgnn", "tolokers")]
    demo = re.findall(r'^graphssl (.*) "\$@"', Path(__file__).with_name("demo.sh").read_text(), re.MULTILINE)[0]
    return {
        "pyg": rows,
        "example_seconds": round(peers.pyg_example(graphssl.GraphDataModule("cora"), 2 if tiny else 200), 1),
        "seeds": seeds,
        "benchmark_seconds": command_seconds(f"benchmark --models gcn --data cora --seeds {seeds}"),
        "demo_seconds": command_seconds(demo + " --dry_run" * tiny),
        "shared_cores": [servers.on_shared_cores({"name": model, **short}, data) for model, data in shared],
        "large_data": servers.on_a_large_data_object(5000 if tiny else 1_000_000, 1 if tiny else 3),
        "pairs_per_second": [peers.pair_rates(name, 2 if tiny else 500) for name in names],
        "products": peers.sparse_products(graphssl.GraphDataModule(names[-1])),
    }


def on_hard_graph(name: str, nodes: int, threads: int, tiny: bool) -> dict[str, Any]:
    model, _, is_sampled = name.partition(", ")
    data = {"graph": hard_graph.generate(nodes), "directed": False, "batch_size": 1024 if is_sampled else None}
    result = graphssl.fit(model, data, threads=threads, trainer={"max_epochs": 2 if tiny else None})
    scores = {key: getattr(result, key) for key in ("val_accuracy", "test_accuracy", "train_seconds", "hardware")}
    return {"model": name, "nodes": nodes, **scores}


def on_generated_lists(share: float, threads: int) -> dict[str, Any]:
    torch.set_num_threads(threads)
    started, corpus = time.perf_counter(), Corpus.read(Path("lists"))
    read_seconds = round(time.perf_counter() - started, 1)
    measure(corpus, ["features", "label_propagation", "gcn"], [0], round(240_000 * share))
    return {"nodes": sum(corpus.holds.shape), "read_seconds": read_seconds}


def scale(tiny: bool) -> dict[str, Any]:
    sizes = {2000: ["gcn, sampled"]} if tiny else SCALE_RUNS
    cases = [(name, nodes, torch.get_num_threads(), tiny) for nodes, names in sizes.items() for name in names]
    write_folder(Path("lists"), share := 0.0002 if tiny else 0.1)
    return {
        "runs": [in_fresh_process(on_hard_graph, *case) for case in cases],
        "lists": in_fresh_process(on_generated_lists, share, torch.get_num_threads()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["peers", "calls", "scale"])
    parser.add_argument("--graph", type=Path, action="append", default=[], help="a graph file to time resgnn on too")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--results", type=Path, default=render.RESULTS)
    parser.add_argument("--tiny", action="store_true", help="a few steps of each, to check the script")
    arguments = parser.parse_args()
    tiny, results, graphs = arguments.tiny, arguments.results.resolve(), [path.resolve() for path in arguments.graph]
    parts: dict[str, Any] = {
        "peers": partial(beside_peers, own_graphs=graphs),
        "calls": calls,
        "scale": scale,
        "gpu": servers.on_a_gpu,
    }
    if "gpu" in arguments.parts and not (tiny or torch.cuda.is_available()):
        parser.error("PyTorch sees no GPU here")
    if tiny and results == render.RESULTS:
        parser.error("--tiny needs a --results folder of its own")
    if not parts.keys() >= set(arguments.parts):
        parser.error(f"the parts are {', '.join(parts)}")
    torch.set_num_threads(arguments.threads)
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):  # No run of an earlier timing is there to reuse.
            save(results / "records" / f"{name}.json", parts[name](tiny))
    render.write_all(results)


if __name__ == "__main__":
    main()
