"""Modules as their authors wrote them: their arguments, optimisers, transforms and phases."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
from lightning import Callback, LightningModule
from torch.optim.lr_scheduler import ReduceLROnPlateau, StepLR
from torch_geometric.nn import GCNConv, models
from toy import toy_source

import graphssl
from graphssl.experiments.plan import Plan
from graphssl.experiments.settings import resolve
from graphssl.models import NodeClassifier, Phase, model_class
from graphssl.models.outside.resolver import find_model
from graphssl.testing import check_model


def fit(model, data=None, callbacks=(), **options):
    given = {"model": {"name": model, **options}, "data": data or toy_source(), "trainer.accelerator": "cpu"}
    return Plan.of(resolve(given)).fit(callbacks=callbacks)


@pytest.mark.parametrize(
    ("name", "options", "family", "need"),
    [
        ("LINKX", {"num_layers": 1}, "joint", None),
        ("SGFormer", {"gnn_num_layers": 1, "trans_num_layers": 1}, "joint", "graph"),
        ("Polynormer", {"local_layers": 2}, "joint", "graph"),
        ("MLP", {"num_layers": 2}, "features", "features"),
    ],
)
def test_pygs_published_models_run_as_they_are(name, options, family, need):
    if not hasattr(models, name):
        pytest.skip(f"this PyG has no {name}")
    fitted = fit(f"torch_geometric.nn.models.{name}", hidden_channels=16, epochs=40, **options)
    test = toy_source().splits[0].test
    assert np.mean(fitted.logits[test].argmax(1) == toy_source().labels[test]) > 0.7
    assert (fitted.model.family, fitted.model.need) == (family, need)


class Usual(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = GCNConv(in_channels, out_channels)

    def forward(self, x, edge_index, edge_weight):
        return self.conv(x, edge_index, edge_weight)


class TakesData(Usual):
    def __init__(self, nfeat, nclass, out_dim=5):
        super().__init__(nfeat, nclass)

    def forward(self, data):
        assert data.y is None
        return self.conv(data.x, data.edge_index, data.edge_weight)


class TakesMatrix(Usual):
    def forward(self, x, adj_t):
        assert adj_t.layout == torch.sparse_csr
        return self.conv(x, adj_t)


class OtherNames(Usual):
    def forward(self, features, edges, num_nodes, batch, *, edge_weight=None, scale=1):
        assert batch.tolist() == [0] * num_nodes
        return scale * self.conv(features, edges, edge_weight)


@pytest.mark.parametrize("model", [TakesData, TakesMatrix, OtherNames])
def test_each_way_to_take_the_graph_gives_the_same_model(model):
    assert np.allclose(fit(model, epochs=5).logits, fit(Usual, epochs=5).logits, atol=1e-5)


class OwnOptimiser(Usual):
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.0)


class Scheduled(Usual):
    def __init__(self, in_channels, out_channels, lr=0.05):
        super().__init__(in_channels, out_channels)
        self.lr = lr

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.lr)
        return [optimizer], [StepLR(optimizer, 3, gamma=0)]


@pytest.mark.parametrize(("model", "distinct"), [(OwnOptimiser, 1), (Scheduled, 3)])
def test_a_modules_own_optimiser_and_scheduler_are_used(model, distinct):
    assert len({row["val_loss"] for row in fit(model, epochs=8).history.validations}) == distinct


def test_a_rate_that_the_modules_optimiser_never_sees_is_neither_taken_nor_tuned():
    with pytest.raises(graphssl.GraphSSLError, match=r"lr.* would do nothing"):
        fit(OwnOptimiser, lr=0.1)
    assert fit(Scheduled, lr=0.1, epochs=1).model.module.lr == 0.1
    assert set(model_class(Scheduled).search_space) == {"lr", "row_norm"}


def on_plateau(model):
    """No loss is ever good enough, so each step of the scheduler but the first lowers the rate."""
    optimizer = torch.optim.Adam(model.parameters(), 0.1)
    model.scheduler = ReduceLROnPlateau(optimizer, factor=0.9, patience=0, threshold=0.999)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": model.scheduler, "monitor": "val_loss"}}


class PlainPlateau(Usual):
    configure_optimizers = on_plateau


class Plateau(NodeClassifier):
    configure_optimizers = on_plateau

    def __init__(self, shape, interval: int = 1, pretraining: int = 0, **shared):
        super().__init__(shape, **shared)
        self.epochs, self.validation_interval, self.pretraining = 20, interval, pretraining
        self.conv = GCNConv(shape["features"], shape["classes"])

    def forward(self, batch):
        data = self.pyg_data(batch)
        return self.conv(data.x, data.edge_index)[batch.nodes]

    def training_phases(self):
        return [Phase(self.losses, self.pretraining, is_pretraining=True), *super().training_phases()]


@pytest.mark.parametrize(("interval", "pretraining", "steps"), [(1, 0, 20), (5, 0, 4), (5, 10, 4)])
def test_a_plateau_scheduler_steps_at_each_validation_that_counts(interval, pretraining, steps):
    scheduler = fit(Plateau, interval=interval, pretraining=pretraining).model.scheduler
    assert (scheduler.last_epoch, scheduler.get_last_lr()) == (steps, [pytest.approx(0.1 * 0.9 ** (steps - 1))])


def test_a_plateau_scheduler_resumes_exactly_and_needs_no_validation_nodes():
    check_model(PlainPlateau, epochs=16)
    source = toy_source()
    source = replace(source, splits=(source.splits[0]._replace(val=np.arange(0)),))
    assert fit(Plateau, source).model.scheduler.last_epoch == 0


class Widened(Usual):
    pre_transform = T.Compose(
        [T.LocalDegreeProfile(), T.GDC(sparsification_kwargs={"method": "topk", "k": 8, "dim": 0})]
    )

    def forward(self, x, edge_index, edge_weight):
        assert x.shape[1] == 35 and len(edge_weight) == 8 * len(x)
        return super().forward(x, edge_index, edge_weight)


class WidenedClassifier(Plateau):
    pre_transform = T.LocalDegreeProfile()


class Sign(torch.nn.Module):
    pre_transform = T.SIGN(2)

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(3 * in_channels, out_channels)

    def forward(self, x, x1, x2=None):
        return self.linear(torch.cat([x, x1, x2], 1))


def test_a_transform_may_change_the_width_and_the_edges_or_add_inputs():
    assert fit(Widened, epochs=2).model.shape["features"] == fit(WidenedClassifier).model.shape["features"] == 35
    check_model(Sign, epochs=20, lr=0.05)


def test_a_transform_runs_once_sees_no_labels_and_is_part_of_the_identity(capsys):
    def with_transform(transform):
        return type("Transformed", (Usual,), {"pre_transform": transform})

    def show(data):
        print("Given", sorted(data.keys()))
        return data

    model = with_transform(show)
    for seed in (0, 1):
        graphssl.fit({"name": model, "epochs": 2}, toy_source(), seed=seed, quiet=True)
    assert capsys.readouterr().out == "Given ['edge_index', 'edge_weight', 'x']\n"
    assert len({find_model(with_transform(T.Compose([T.GDC(weight)]))).code for weight in (1, 1, 2)}) == 2


class Pretrained(torch.nn.Module):
    replayable = True

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.encoder, self.head = torch.nn.Linear(in_channels, in_channels), torch.nn.Linear(in_channels, out_channels)

    def forward(self, x):
        return self.head(self.encoder(x).detach())

    def reconstruction(self, x):
        return F.mse_loss(self.encoder(x), x + 0)

    def training_phases(self, supervised):
        return [Phase(self.reconstruction, 20, is_pretraining=True), supervised]


def test_a_module_pretrains_and_then_learns_the_labels():
    history = fit(Pretrained, epochs=10).history
    assert [list(row)[2] for row in history.validations] == 20 * ["loss_reconstruction"] + 10 * ["loss_supervised"]
    assert history == fit(Pretrained, epochs=10, callbacks=[Callback()]).history
    check_model(type("Declared", (Pretrained,), {"family": "features", "replayable": True}), epochs=40, lr=0.05)


class Switching(Usual):
    def training_phases(self, supervised):
        return [supervised, supervised._replace(length=3)]

    def enter_phase(self, index):
        self.sign = (1, -1)[index]

    def forward(self, x, edge_index):
        return self.sign * self.conv(x, edge_index)


def test_the_weights_that_are_kept_bring_their_phase_with_them():
    assert [fit(Switching, epochs=20, select_by=by).model.module.sign for by in ("loss", "last")] == [1, -1]
    check_model(Switching, epochs=20, lr=0.05)


def with_own_transform(self, in_channels, out_channels):
    Usual.__init__(self, in_channels, out_channels)
    self.pre_transform = T.AddSelfLoops()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"pre_transform": [T.AddSelfLoops()]}, "must be one transform"),
        ({"pre_transform": T.AddSelfLoops}, "must be one transform"),
        ({"pre_transform": lambda self, data: data}, "staticmethod"),
        ({"__init__": with_own_transform}, "Declare it on the class"),
        ({"pre_transform": T.SIGN(1), "forward": lambda self, x, x1, x2: x}, "needs 'x2', which is none of .* x1"),
        ({"configure_optimizers": lambda self: None}, "nothing would train"),
        ({"configure_optimizers": lambda self: [torch.optim.SGD([p]) for p in self.parameters()]}, "parameter group"),
        ({"training_phases": lambda self, supervised: supervised}, "a list of phases"),
        ({"training_phases": lambda self, _: [Phase(self.forward, 1, is_pretraining=True)]}, "learns the labels"),
        ({"training_phases": lambda self, supervised: [Phase(self.forward, 1), supervised]}, "one number"),
    ],
)
def test_a_mistaken_declaration_gets_its_remedy(members, message):
    with pytest.raises(graphssl.GraphSSLError, match=message):
        fit(type("Mistaken", (Usual,), members), epochs=1)


def test_a_training_step_is_not_ignored_in_silence(capsys):
    for members in ({}, {"training_step": lambda self, batch: None}):
        graphssl.fit({"name": type("Lit", (Usual, LightningModule), members), "epochs": 1}, toy_source())
        assert ("Lit.training_step is never called" in capsys.readouterr().out) == bool(members)
