"""The same work in other libraries, each set up as an expert would.

With `k_hop_subgraph`, each of PyG's layers computes only the rows that the training or the validation nodes depend on.
PyG also gets its fastest layouts of the features and the edges, a cached normalisation and fused Adam. It has the same
settings, validates as often and keeps its best weights too. Only its epochs are timed.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from timing.pyg_inputs import EDGE_LAYOUTS, FEATURE_LAYOUTS, Inputs
from timing.pyg_networks import NETWORKS
from torch import Tensor
from torch.utils.benchmark import Timer
from torch_geometric.nn import GCN

from graphssl import GraphDataModule
from graphssl.data.tensors.batches import Batch
from graphssl.data.tensors.sparse import SparseMatrix
from graphssl.metrics import score
from graphssl.models import DeepWalk
from graphssl.models.parts.layers import table_group
from graphssl.models.parts.walks import Walker
from graphssl.training.replay import Replayed, can_capture, own_stream

LAYOUTS = list(product(FEATURE_LAYOUTS, EDGE_LAYOUTS))
CPU = torch.device("cpu")
TRIAL_EPOCHS, TRIAL_NOISE, MOST_LAYOUTS = 8, 1.5, 3
warnings.filterwarnings("ignore", "Sparse")


def train(network: Any, inputs: Inputs, epochs: int) -> dict[str, float]:
    options, best, weights = network.options, 0.0, network.state_dict()
    optimizer = torch.optim.Adam(network.parameters(), options["lr"], weight_decay=options["weight_decay"], fused=True)
    started = time.perf_counter()
    for epoch in range(1, epochs + 1):
        optimizer.zero_grad()
        F.cross_entropy(*network.train()(inputs.train)).backward()
        optimizer.step()
        if epoch % network.validation_interval == 0:
            with torch.no_grad():
                logits, labels = network.eval()(inputs.val)
            if (latest := score(inputs.metric, labels.cpu().numpy(), logits.log_softmax(1).cpu().numpy())) > best:
                best, weights = latest, _copy_of_weights(network)
    network.load_state_dict(weights)
    return {"seconds": time.perf_counter() - started, "val_score": best}


def _copy_of_weights(network: Any) -> dict[str, Tensor]:
    return {name: weight.clone() for name, weight in network.state_dict().items()}


def train_captured(network: Any, inputs: Inputs, epochs: int) -> dict[str, float]:
    """Each epoch is one CUDA graph, which also keeps the best weights by accuracy without waiting for the device."""
    options, device = network.options, inputs.val.y.device
    optimizer = torch.optim.Adam(
        network.parameters(),
        options["lr"],
        weight_decay=options["weight_decay"],
        fused=True,
        capturable=inputs.val.y.is_cuda,
    )
    best, weights = torch.zeros((), device=device), _copy_of_weights(network)

    def epoch() -> None:
        optimizer.zero_grad()
        F.cross_entropy(*network.train()(inputs.train)).backward()
        optimizer.step()
        with torch.no_grad():
            accuracy = (network.eval()(inputs.val)[0].argmax(1) == inputs.val.y).float().mean()
            for name, latest in network.state_dict().items():
                weights[name].copy_(torch.where(accuracy > best, latest, weights[name]))
            best.copy_(best.maximum(accuracy))

    with own_stream(device):
        started, replayed = (
            time.perf_counter(),
            Replayed(epoch, torch.Generator(device)) if can_capture(device) else epoch,
        )
        for _ in range(epochs):
            replayed()
        val_score, seconds = best.item(), time.perf_counter() - started
        del replayed
    return {"seconds": seconds, "val_score": val_score}


def pyg_at_its_best(
    model: str, data: GraphDataModule, options: dict[str, Any], device: torch.device = CPU, captured: bool = False
) -> dict[str, Callable[[], Any]]:
    """A function that trains, for each of a few layouts that a short trial cannot tell from the fastest."""

    def network() -> Any:
        return NETWORKS[model](data.shape["features"], data.shape["classes"], options).to(device)

    def run(inputs: Inputs, epochs: int) -> dict[str, float]:
        return (train_captured if captured else train)(network(), inputs, epochs)

    # Attention needs each edge's two ends, and a sparse tensor that is built in each step cannot be captured.
    usable = LAYOUTS[:1] if captured else [each for each in LAYOUTS if model != "gat" or each[1] == "COO"]
    layouts = {layout: Inputs.of(data, network(), layout, device) for layout in usable}
    epochs = min(TRIAL_EPOCHS, options["epochs"])
    seconds = {layout: min(run(inputs, epochs)["seconds"] for _ in range(2)) for layout, inputs in layouts.items()}
    return {
        "{} features, {} edges".format(*layout): partial(run, layouts[layout], options["epochs"])
        for layout in sorted(seconds, key=seconds.__getitem__)[:MOST_LAYOUTS]
        if seconds[layout] <= TRIAL_NOISE * min(seconds.values())
    }


def pyg_example(data: GraphDataModule, epochs: int) -> float:
    """The seconds of PyG's examples/gcn.py, which has dense features and none of those choices."""
    graph, (train_nodes, val_nodes, _) = data.on_device(CPU), data.graph.split
    x, y = graph.features("sum").to_dense(), torch.tensor(data.graph.source.labels)
    network = GCN(data.shape["features"], 16, 2, data.shape["classes"], dropout=0.5)
    optimizer = torch.optim.Adam(network.parameters(), 0.01, weight_decay=5e-4)
    started = time.perf_counter()
    for _ in range(epochs):
        optimizer.zero_grad()
        logits = network.train()(F.dropout(x, 0.5), graph.edge_index)
        F.cross_entropy(logits[train_nodes], y[train_nodes]).backward()
        optimizer.step()
        with torch.no_grad():
            score("accuracy", y[val_nodes].numpy(), network.eval()(x, graph.edge_index)[val_nodes].numpy())
    return time.perf_counter() - started


def pair_rates(name: str, steps: int) -> dict[str, Any]:
    """Positive pairs per second on the same walks, window and width.

    Our time includes drawing the walks. gensim gets them ready-made, and keeps its default of five negatives.
    """
    from gensim.models import Word2Vec  # A machine that times only its GPU need not have it.

    data, nobody = GraphDataModule(name), torch.arange(0)
    model, graph = DeepWalk(data.shape, pretrain_steps=steps), data.on_device(torch.device("cpu"))
    skip_gram = model.skip_gram
    optimizer = torch.optim.Adam([table_group([model.embeddings, model.contexts], 0.02, 1.0)], fused=True)
    started = time.perf_counter()
    for step in range(steps):
        optimizer.zero_grad()
        model.training_schedule.losses_at(step)(Batch(graph, nobody, nobody, step))["graph_context"].backward()
        optimizer.step()
    ours = time.perf_counter() - started

    walker = Walker(graph)
    generators = (Batch(graph, nobody, nobody, step).generator for step in range(steps))
    walks = torch.cat([walker.walk(skip_gram.walks, skip_gram.walk_length, each) for each in generators]).tolist()
    width, window = model.embeddings.shape[1], skip_gram.window - 1
    gensim = Word2Vec(
        vector_size=width,
        window=window,
        sg=1,
        sample=0,
        min_count=1,
        shrink_windows=False,
        workers=torch.get_num_threads(),
    )
    gensim.build_vocab(walks)
    started = time.perf_counter()
    gensim.train(walks, total_examples=len(walks), epochs=1)
    theirs = time.perf_counter() - started
    pairs = len(walks) * int(skip_gram.pair_weights(graph.device).count_nonzero())
    return {"data": name, "graphssl": round(pairs / ours), "gensim": round(pairs / theirs)}


def sparse_products(data: GraphDataModule) -> dict[str, list[float]]:
    """The seconds of our product with 64 columns, and of PyTorch's CSR product. A GPU is used if there is one."""
    graph = data.on_device(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    features, measured = graph.features("sum"), {}
    assert isinstance(features, SparseMatrix)
    for name, ours in {
        "edges": graph.normalised_adjacency,
        "features": features,
        "transposed features": features.T,
    }.items():
        assert isinstance(ours, SparseMatrix)
        pattern, dense = ours.pattern, torch.randn(ours.pattern.num_columns, 64, device=graph.device)
        theirs = torch.sparse_csr_tensor(pattern.row_starts, pattern.columns, ours.values, (len(ours), len(dense)))
        timers = (
            Timer("a @ b", globals={"a": a, "b": dense}, num_threads=torch.get_num_threads()) for a in (ours, theirs)
        )
        measured[f"{data.graph.source.name}'s {name}, on {graph.device}"] = [
            timer.timeit(50).median for timer in timers
        ]
    return measured
