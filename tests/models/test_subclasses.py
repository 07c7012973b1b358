"""A subclass of a built-in network differs from its parent in what its author changed, and in nothing else."""

import json
from dataclasses import replace
from pathlib import Path

import lightning
import numpy as np
import pandas as pd
import pytest
import torch
from lightning import Callback
from sklearn.metrics import cohen_kappa_score, hamming_loss, mean_absolute_error
from torchmetrics import CohenKappa, F1Score, HammingDistance, MeanAbsoluteError, MetricCollection
from toy import NETWORKS, short, toy_source, write_tables

import graphssl
from graphssl import GraphDataModule, GraphSSLError
from graphssl.experiments.plan import Plan
from graphssl.experiments.settings import resolve
from graphssl.models import GCN, Linear, PlanetoidT, model_class, preset
from graphssl.reporting.figures.run import curves_figure
from graphssl.testing import check_model

CPU = torch.device("cpu")


def fit(model, settings, data=None, **how):
    given = {"model": settings | {"name": model}, "data": data or toy_source(), "trainer.accelerator": "cpu"}
    return Plan.of(resolve(given)).fit(**how)


@pytest.mark.parametrize("name", NETWORKS)
def test_an_empty_subclass_gives_its_parents_predictions(name):
    child = type("Child", (model_class(name),), {})
    assert np.array_equal(fit(child, short(name)).logits, fit(name, short(name)).logits)
    for data in ("cora", "pubmed", "nell_0.1"):
        ours, theirs = (resolve({"model": model, "data": data}).model_options for model in (child, name))
        assert ours == theirs


def test_an_empty_subclass_is_refitted_as_its_parent_is():
    nodes = pd.DataFrame({"id": range(90), "x": np.arange(90) % 7, "label": ["a", "b", None] * 30})
    data = nodes, pd.DataFrame({"source": range(87), "target": range(3, 90)})
    models = ({"name": model, "epochs": 5} for model in (type("Child", (GCN,), {}), "gcn"))
    ours, theirs = (graphssl.fit(model, data, quiet=True) for model in models)
    assert ours.predictions.equals(theirs.predictions) and (ours.folder / "scored.ckpt").exists()


def test_an_empty_subclass_repeats_its_parents_run_and_names_the_preset(real_data, capsys):
    class MyGCN(GCN):
        pass

    ours, theirs = (graphssl.fit({"name": model, "epochs": 5}, "cora") for model in (MyGCN, "gcn"))
    assert ours.predictions.equals(theirs.predictions)
    shown = capsys.readouterr().out
    assert "Preset of MyGCN: that of gcn on cora\n" in shown
    assert "Preset: gcn on cora\n" in shown


def test_a_subclass_takes_its_parents_threads_since_they_decide_the_last_bits(real_data, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr("graphssl.training.threads.cpu_count", lambda: 64)
    child, parent, plain = (Plan.of(resolve({"model": each, "data": "cora"})) for each in (Fixed, GCN, ForgetfulModule))
    assert child.threads == parent.threads < plain.threads


def test_an_error_names_the_line_of_a_subclass_without_a_constructor():
    class Careless(GCN):
        def convolve(self, index, h, adjacency, batch):
            return super().convolve(index, h, adjacency, batch) + h

    with pytest.raises(GraphSSLError, match=r"at line \d+ of .*test_subclasses\.py"):
        fit(Careless, {})


class OwnDefault(GCN):
    def __init__(self, shape, hidden: int = 128, dropout: float = 0.5, **shared):
        super().__init__(shape, hidden=hidden, dropout=dropout, **shared)


class Fixed(GCN):
    def __init__(self, shape, **shared):
        super().__init__(shape, hidden=128, **shared)


class FixedByPosition(GCN):
    def __init__(self, shape, **shared):
        super().__init__(shape, 128, **shared)


class Closed(GCN):
    def __init__(self, shape, epochs=3):
        super().__init__(shape, layers=3, epochs=epochs)


@pytest.mark.parametrize("model", [Fixed, FixedByPosition, Closed])
def test_a_subclass_that_fixes_a_setting_can_be_loaded_again(model, tmp_path):
    tables = write_tables(toy_source(), tmp_path)
    result = graphssl.fit({"name": model, "epochs": 3}, tables, quiet=True)
    again = graphssl.predict(result, tables, model=model)
    assert again["predicted"].tolist() == result.predictions["predicted"].tolist()
    assert model.load_from_checkpoint(result.folder / "best.ckpt").epochs == 3


@pytest.mark.parametrize("model", [OwnDefault, Fixed, FixedByPosition])
def test_what_a_constructor_decides_overrules_the_preset(model):
    chosen = preset(model, "cora")
    assert chosen == {name: value for name, value in preset("gcn", "cora").items() if name != "hidden"}
    assert model(GraphDataModule(toy_source()).shape, **chosen).first.weight.shape[1] == 128
    assert "without hidden," in resolve({"model": model, "data": "cora"}).describe_preset()[0]


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "label_propagation"])
def test_a_weight_that_a_subclass_adds_is_trained(name):
    class Child(model_class(name)):
        def __init__(self, shape, **shared):
            super().__init__(shape, **shared)
            self.shift = torch.nn.Parameter(torch.zeros(shape["classes"]))

        def losses(self, batch):
            return super().losses(batch) | {"shift": (self.shift - 1).square().sum()}

    assert fit(Child, short(name, select_by="last")).model.shift.all()


class Unused(GCN):
    def __init__(self, shape, **shared):
        super().__init__(shape, **shared)
        self.third = Linear(3, 3)
        self.frozen = Linear(3, 3).requires_grad_(False)


class Forgetful(Unused):
    def configure_optimizers(self):
        return self.adam([*self.first.parameters(), *self.second.parameters()], self.lr)


class ForgetfulWithHook(Forgetful):
    def on_train_start(self):
        pass


class ForgetfulModule(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

    def configure_optimizers(self):
        return torch.optim.Adam([self.weight])


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (Forgetful, "third.weight, third.bias"),
        (ForgetfulWithHook, "third.weight, third.bias"),
        (ForgetfulModule, "module.bias"),
    ],
)
def test_a_weight_in_no_optimiser_stops_the_run(model, names):
    with pytest.raises(GraphSSLError, match=f"would never train: {names}. Add"):
        graphssl.fit(model, toy_source(), quiet=True)


@pytest.mark.filterwarnings("ignore")
def test_it_stops_the_users_own_trainer_too():
    data = GraphDataModule(toy_source())
    trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", barebones=True)
    with pytest.raises(GraphSSLError, match="would never train"):
        trainer.fit(Forgetful(data.shape), datamodule=data)


def test_check_model_reports_a_weight_that_never_moves():
    with pytest.raises(AssertionError, match=r"never move: third\.weight, third\.bias\. "):
        check_model(Unused, epochs=10)


class Residual(GCN):
    """Every layer adds a projection of its input."""

    def __init__(self, shape, **shared):
        super().__init__(shape, **shared)
        self.skips = torch.nn.ModuleList(
            Linear(*each.weight.shape) for each in (self.first, self.second, *self.further)
        )

    def convolve(self, index, h, adjacency, batch):
        return super().convolve(index, h, adjacency, batch) + self.skips[index](adjacency.own_rows(h))


@pytest.mark.parametrize("model", [GCN, Residual])
@pytest.mark.parametrize("layers", [2, 4])
@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("fanout", [None, 100])
def test_the_sliced_layers_equal_the_equation_on_the_whole_graph(model, layers, dense, fanout):
    data, nodes = GraphDataModule(toy_source(dense)), np.array([77, 3, 119])
    network = model(data.shape, layers=layers, hidden=8, row_norm="none").eval()
    batch = replace(data.batch_of(nodes, CPU), fanout=fanout)
    adjacency, states = batch.graph.normalised_adjacency.to_dense(), [batch.graph.x]
    for index, linear in enumerate([network.first, network.second, *network.further]):
        z = adjacency @ states[-1] @ linear.weight + linear.bias
        z = z.relu() if index < layers - 1 else z
        states.append(z + network.skips[index](states[-1]) if model is Residual else z)
    assert len(states) == layers + 1
    torch.testing.assert_close(network(batch), states[-1][nodes])
    torch.testing.assert_close(network.embed(batch), states[-2][nodes])


def test_a_sample_keeps_each_receivers_own_row():
    data, nodes = GraphDataModule(toy_source()), np.arange(20)
    network = Residual(data.shape, layers=3, row_norm="none").eval()
    for linear in (network.first, network.second, *network.further):
        torch.nn.init.zeros_(linear.weight)
    batch = replace(data.batch_of(nodes, CPU), fanout=1)
    torch.testing.assert_close(network(batch), torch.nn.Sequential(*network.skips)(batch.graph.x[nodes]))


class Apart(PlanetoidT):
    """Its only context is the pair (0, 1), and its only negative is node 2."""

    def sample_contexts(self, batch, count):
        return torch.tensor([[0, 1]]).expand(count, 2)

    def sample_negatives(self, batch, count):
        return torch.full((count,), 2)

    def sample_label_contexts(self, batch, count):
        return torch.tensor([[3], [4], [5]]).unbind()


def test_planetoids_losses_read_the_samplers_nodes():
    data = GraphDataModule(toy_source())
    network = Apart(data.shape, graph_share=0.5)
    sum(network.context_losses(data.batch_of(np.arange(1), CPU)).values()).backward()
    assert network.embeddings.grad.any(1).nonzero().flatten().tolist() == [0, 1, 3]
    assert network.contexts.grad.any(1).nonzero().flatten().tolist() == [0, 1, 2, 4, 5]


def test_a_sampler_that_returns_no_rows_of_nodes_gets_a_message():
    class Flat(PlanetoidT):
        def sample_contexts(self, batch, count):
            return torch.arange(count)

    with pytest.raises(GraphSSLError, match=r"sample_contexts returned torch.int64 of shape \[64\]"):
        fit(Flat, short("planetoid_t"))


@pytest.mark.parametrize("alternate", [None, [1, 1]])
def test_planetoids_loss_hooks_reach_the_curves(alternate):
    class Penalised(PlanetoidT):
        def graph_context_loss(self, lookup, batch):
            return 0 * super().graph_context_loss(lookup, batch)

        def supervised_losses(self, batch):
            return super().supervised_losses(batch) | {"size": self.contexts.square().mean()}

    settings = short("planetoid_t", alternate=alternate, pretrain_steps=6, joint_steps=9)
    curves = pd.DataFrame(fit(Penalised, settings).history.validations)
    assert curves["loss_graph_context"].max() == 0
    assert curves["loss_size"].max() > 0


def test_alternating_refuses_to_skip_a_subclasss_losses():
    class Changed(PlanetoidT):
        def losses(self, batch):
            return super().losses(batch)

    with pytest.raises(GraphSSLError, match="losses would never be called"):
        fit(Changed, short("planetoid_t", alternate=[1, 1]))


def test_the_progress_line_names_the_term(capsys):
    graphssl.fit(short("planetoid_t"), toy_source())
    first, *_, last = (line for line in capsys.readouterr().out.splitlines() if line.startswith("epoch"))
    assert "graph context loss" in first
    assert "supervised loss" not in first
    assert "supervised loss" in last


class Measured(GCN):
    def configure_metrics(self):
        task = self.shape.get("target", {}).get("task")
        if task == "regression":
            return MetricCollection({"mine": MeanAbsoluteError()})
        if task == "multilabel":
            return {"mine": HammingDistance("multilabel", num_labels=3)}
        return {"mine": CohenKappa("multiclass", num_classes=self.shape["classes"])}


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression"])
def test_own_metrics_reach_the_curves_the_callbacks_and_the_record(task):
    class Watching(Callback):
        def on_train_end(self, trainer, module):
            Path("seen").write_text(str(trainer.callback_metrics["val_mine"].item()))

    source = toy_source(task=task)
    result = graphssl.fit({"name": Measured, "epochs": 3}, source, callbacks=[Watching()], quiet=True)
    curves, stored = pd.read_csv(result.folder / "metrics.csv"), json.loads((result.folder / "result.json").read_text())
    assert curves["val_mine"].iloc[-1] == pytest.approx(float(Path("seen").read_text()), rel=1e-4)
    assert "Validation mine" in [axes.get_ylabel() for axes in curves_figure(curves).axes]
    for part in ("val", "test"):
        nodes = getattr(source.splits[0], part)
        rows = result.predictions.iloc[nodes]
        if task == "multilabel":
            expected = hamming_loss(source.labels[nodes], rows.filter(like="p_") > 0.5)
        else:
            expected = (cohen_kappa_score if task == "classification" else mean_absolute_error)(
                rows["label"], rows["predicted"]
            )
        assert stored["own_scores"][f"{part}_mine"] == pytest.approx(expected, rel=1e-4)


def test_own_metrics_leave_out_a_test_set_with_a_class_that_the_model_lacks():
    source = toy_source()
    labels = source.labels.copy()
    labels[0] = 3
    source = replace(source, labels=labels, class_names=[*source.class_names, "dog"])
    assert list(graphssl.fit({"name": Measured, "epochs": 3}, source, quiet=True).own_scores) == ["val_mine"]


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (lambda: [F1Score("binary")], "torchmetrics by name"),
        (lambda: {"accuracy": F1Score("binary")}, "another name"),
        (lambda: {"f1": F1Score("binary")}, "Check its task"),
        (lambda: {"f1": F1Score("multiclass", num_classes=3, average=None)}, "several values"),
    ],
)
def test_a_plain_modules_unusable_metric_gets_a_message(metrics, message):
    class Plain(torch.nn.Linear):
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels)

        def configure_metrics(self):
            return metrics()

    with pytest.raises(GraphSSLError, match=message):
        fit(Plain, {"epochs": 2})
