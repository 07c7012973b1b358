"""The plain loop, its replay and the Trainer give one result. On a CPU the replay is imitated."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from lightning import Callback
from toy import NETWORKS, short, toy_source

import graphssl
from graphssl.experiments.plan import Plan
from graphssl.experiments.settings import resolve
from graphssl.models import GCN, NodeClassifier
from graphssl.testing import check_model
from graphssl.testing.replay import imitated_replay
from graphssl.training.schedule import Phase

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
VARIANTS = [
    short("planetoid_t", alternate=[2, 1], graph_share=0.9),
    short("grand", averaging=0.9, warmup=20),
    short("grand", as_published=True, input_dropout=0.0),
    short("grand", as_published=True, batch_norm=True, averaging=0.9),
    short("grand_plus", batch_norm=True, clip=0.1, select_by="loss", steps=200),
    short("graphsage", dropout=0.5),
    short("gcn", epochs=200, patience=5, lr=0.1, class_weights=True),
]


def fit(model, data=None, accelerator="cpu", replay=True, **how):
    given = {"model": model, "data": data or toy_source(), "trainer.accelerator": accelerator, "replay": replay}
    return Plan.of(resolve(given)).fit(cross_fit=True, **how)


def assert_same(first, second):
    assert first.history == second.history
    assert np.array_equal(first.logits, second.logits)
    assert first.model.steps_done == second.model.steps_done


@pytest.mark.parametrize("model", [*map(short, NETWORKS), *VARIANTS], ids=str)
@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("accelerator", ["cpu", pytest.param("gpu", marks=needs_gpu)])
def test_the_plain_loop_its_replay_and_the_trainer_agree(model, dense, accelerator):
    how = {"data": toy_source(dense), "accelerator": accelerator}
    with imitated_replay() if accelerator == "cpu" else nullcontext([]) as graphs:
        replayed = fit(model, **how)
        assert_same(replayed, fit(model, **how, callbacks=[Callback()]))
        captured = len(graphs)
        assert_same(replayed, fit(model, **how, replay=False))
    if accelerator == "cpu":
        phases = {replayed.model.training_schedule.losses_at(step) for step in range(replayed.model.steps_done)}
        assert len(graphs) == captured >= len(phases)
        assert all(graph.replays for graph in graphs)
        assert sum(graph.replays for graph in graphs) >= replayed.model.steps_done - 3 * len(phases)
        assert_same(replayed, fit(model, **how))


@pytest.mark.parametrize("model", ["gcn", "planetoid_i", "mlp"])
@pytest.mark.parametrize("batching", [{"batch_size": 8}, {"fanout": 2}])
def test_mini_batches_are_not_replayed_and_equal_the_trainers(model, batching):
    data = {"graph": toy_source(), **batching}
    with imitated_replay() as graphs:
        assert_same(fit(short(model), data), fit(short(model), data, callbacks=[Callback()]))
    assert not graphs


def test_a_run_without_validation_nodes_is_the_same_in_both_loops():
    source = toy_source()
    source = replace(source, splits=(source.splits[0]._replace(val=np.arange(0)),))
    with imitated_replay():
        assert_same(fit(short("gcn"), source), fit(short("gcn"), source, callbacks=[Callback()]))


class Sound(NodeClassifier):
    replayable = True

    def __init__(self, shape, epochs: int = 30, **shared):
        super().__init__(shape, **shared)
        self.epochs, self.linear = epochs, torch.nn.Linear(shape["features"], shape["classes"])

    def forward(self, batch):
        graph = batch.graph
        return (graph.normalised_adjacency @ self.linear(F.dropout(graph.x, 0.2, self.training)))[batch.nodes]

    def losses(self, batch):
        return {"supervised": self.supervised_loss(self(batch), batch), "decay": self.weight(batch) * self.size()}

    def weight(self, batch):
        return (batch.progress / 1000).float()

    def size(self):
        return self.linear.weight.square().sum()

    def configure_optimizers(self):
        return self.adam(self.parameters(), 0.05)


class Stale(Sound):
    replayable = True

    def weight(self, batch):
        return batch.step / 1000


class Waiting(Sound):
    replayable = True

    def size(self):
        return self.linear.weight.square().sum() / (1 + self.linear.bias.abs().max().item())


class Masking(Sound):
    replayable = True

    def size(self):
        return self.linear.weight[self.linear.weight > 0].sum()


class Hooked(Sound):
    replayable = True

    def on_train_epoch_end(self):
        self.linear.bias.data.mul_(0.5)


class Scheduled(Sound):
    replayable = True

    def configure_optimizers(self):
        optimizer = super().configure_optimizers()
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 10)]


class Silent(Stale):
    """It inherits no claim, and may read its Trainer."""

    def weight(self, batch):
        return self.current_epoch / 1000


class Changed(GCN):
    def losses(self, batch):
        return {"supervised": (1 + batch.step) * super().losses(batch)["supervised"]}


class Pretrained(Sound):
    replayable = True

    def training_phases(self):
        return [Phase(lambda batch: {"size": self.size()}, 10, is_pretraining=True), Phase(self.losses, 20)]


class Plain(torch.nn.Module):
    family = "features"

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.linear(F.dropout(x, 0.2, self.training))


class PlainReplayed(Plain):
    replayable = True


@pytest.mark.parametrize(
    ("model", "replayed"),
    [(Sound, 2), (Pretrained, 3), (PlainReplayed, 2), (Waiting, 1), (Masking, 1)]
    + [(model, 0) for model in (Hooked, Scheduled, Silent, Changed, Plain)],
)
def test_an_outside_model_is_replayed_only_where_it_may_be_and_never_wrongly(model, replayed):
    model = {"name": model, "epochs": 30}
    with imitated_replay() as graphs:
        assert_same(fit(model), fit(model, callbacks=[Callback()]))
    assert len(graphs) == replayed


@pytest.mark.parametrize(
    ("model", "complaint"),
    [(Stale, "a replay gives another result"), (Waiting, "cannot be replayed"), (Hooked, "cannot be replayed")],
)
def test_check_model_refutes_a_false_claim(model, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_model(model)


@pytest.mark.parametrize("model", [Sound, PlainReplayed])
def test_check_model_accepts_a_true_claim(model):
    check_model(model, epochs=60)


def test_the_switch_is_no_part_of_a_runs_identity():
    first, second = (graphssl.fit(short("gcn"), toy_source(), replay=on, quiet=True) for on in (True, False))
    assert first.folder == second.folder
