from pathlib import Path

import pytest
import torch
from lightning import Callback, Trainer
from toy import NETWORKS, short, toy_source

import graphssl
from graphssl.cli import main
from graphssl.models import model_class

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


class ForbidWaiting(Callback):
    """From the point at which every loss has run once, and so has built what it caches."""

    def on_train_batch_start(self, trainer, model, batch, batch_idx):
        torch.cuda.set_sync_debug_mode("error" if batch.step > model.pretraining_steps + 1 else "default")

    def on_train_batch_end(self, *_):
        torch.cuda.set_sync_debug_mode("default")

    on_exception = on_train_batch_end


# grand_plus always takes mini-batches, and the others here run on PyG's layers.
@pytest.mark.parametrize("model", sorted(set(NETWORKS) - {"grand_plus", "gat", "graphsage", "appnp"}))
def test_a_full_batch_step_never_waits_for_the_device(model):
    data, options = graphssl.GraphDataModule(toy_source()), short(model)
    module = model_class(options.pop("name"))(data.shape, **options)
    module.logs_to_trainer = False
    bare = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(**module.trainer_defaults(), **bare, accelerator="gpu", devices=1, callbacks=[ForbidWaiting()])
    trainer.fit(module, datamodule=data)
    assert module.steps_done == module.total_steps


def test_a_benchmark_shares_the_gpus():
    flags = "--models gcn --data love_island --seeds 4 --trainer.accelerator gpu --trainer.devices -1 --jobs_per_gpu 2"
    assert main(["benchmark", *flags.split(), "--out", "table"]) == 0
    assert len(list(Path("table").rglob("result.json"))) == 4
