from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from toy import NETWORKS, short, toy_source

import graphssl
from graphssl.cli import main
from graphssl.data.tensors.sparse import SparseMatrix

STOCK = "torch_geometric.nn.GraphSAGE"

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("model", [*NETWORKS, "auto", STOCK])
@pytest.mark.parametrize("precision", ["32-true", "16-mixed", "bf16-mixed"])
@pytest.mark.parametrize("batch_size", [None, 8])
def test_learns_on_a_gpu(model, precision, batch_size):
    data = {"graph": toy_source(), "batch_size": batch_size}
    options = short(model, hidden_channels=16, num_layers=2) if model == STOCK else short(model)
    result = graphssl.fit(options, data, trainer={"accelerator": "gpu", "precision": precision})
    assert result.hardware == torch.cuda.get_device_name(0)
    assert result.test_accuracy > 0.7


@pytest.mark.parametrize("model", [*NETWORKS, "auto"])
@pytest.mark.parametrize("batch_size", [None, 8])
def test_one_seed_gives_one_result(model, batch_size):
    data = {"graph": toy_source(), "batch_size": batch_size}
    first, second = (graphssl.fit(short(model), data, out=out, quiet=True).predictions for out in "ab")
    assert first.equals(second)


@pytest.mark.parametrize("model", NETWORKS)
@pytest.mark.parametrize("replay", [True, False])
def test_steps_are_replayed_unless_that_is_turned_off(model, replay, monkeypatch):
    graphs, usual = set(), torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: graphs.add(id(graph)) or usual(graph))
    graphssl.fit(short(model), toy_source(), replay=replay, quiet=True)
    assert bool(graphs) == replay


def test_a_hubs_row_is_summed_rightly():
    random = np.random.default_rng(0)
    matrix = sp.csr_array(random.random((50, 2000), np.float32) * (random.random((50, 1)) < 0.1))
    dense = random.random((2000, 4), np.float32)
    product = SparseMatrix.from_scipy(matrix, torch.device("cuda:0")) @ torch.tensor(dense, device="cuda:0")
    assert np.allclose(product.cpu(), matrix @ dense, rtol=1e-4)


def test_a_benchmark_shares_the_gpus():
    flags = "--models gcn --data love_island --seeds 4 --trainer.accelerator gpu --trainer.devices -1"
    assert main(["benchmark", *flags.split(), "--out", "table"]) == 0
    assert len(list(Path("table").rglob("result.json"))) == 4
