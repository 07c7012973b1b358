"""The contract that every built-in model inherits."""

from dataclasses import replace

import lightning
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from toy import NETWORKS, short, toy_source

import graphssl
from graphssl.data.datasets import DATA_SETS
from graphssl.data.edges import Edges
from graphssl.data.graph import Split
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.experiments.settings import resolve
from graphssl.models import MODELS, model_class
from graphssl.models.laplacian import Laplacian
from graphssl.testing import check_model

every_model = pytest.mark.parametrize("model", MODELS)
every_network = pytest.mark.parametrize("model", NETWORKS)


def fit(model, source, out=None, **settings):
    options = short(model, **settings.pop("options", {}))
    return graphssl.fit(options, source, out=out, quiet=True, **{"trainer": {"accelerator": "cpu"}, **settings})


def probabilities(result):
    return result.predictions.filter(like="p_").to_numpy()


def weights(result):
    if (trees := result.folder / "best" / "trees.txt").exists():
        return trees.read_text()
    if (voters := result.folder / "best" / "voters.npz").exists():
        return sp.load_npz(voters).toarray().tolist()
    state = torch.load(result.folder / "best.ckpt", weights_only=True)["state_dict"]
    return {name: tensor.tolist() for name, tensor in state.items()}


@every_model
def test_keeps_the_contract(model):
    options = short(model)
    check_model(options.pop("name"), **options)


@pytest.mark.parametrize("commonest", range(3))
def test_validation_breaks_a_tie_for_the_majority_class(commonest):
    source = toy_source()
    classes = [np.flatnonzero(source.labels == label) for label in range(3)]
    test = np.r_[classes[0][-1:], classes[1][-2:], classes[2][-7:]]
    split = Split(np.sort(np.concatenate([nodes[:5] for nodes in classes])), classes[commonest][5:8], np.sort(test))
    assert fit("features", replace(source, splits=(split,))).majority_accuracy == [0.1, 0.2, 0.7][commonest]


@every_model
def test_scrambled_test_labels_change_no_prediction(model):
    source = toy_source()
    labels = source.labels.copy()
    labels[source.splits[0].test] = np.random.default_rng(0).integers(3, size=len(source.splits[0].test))
    honest, scrambled = fit(model, source), fit(model, replace(source, labels=labels))
    assert np.array_equal(probabilities(honest), probabilities(scrambled))
    assert np.allclose(probabilities(honest).sum(1), 1, atol=1e-4)
    assert honest.test_accuracy > 0.7 > 0.55 > max(scrambled.test_accuracy, honest.majority_accuracy)


@pytest.mark.parametrize("model", [model for model in MODELS if model != "auto"])
@pytest.mark.parametrize(("part", "dense"), [("test", False), ("test", True), ("val", False)])
def test_only_transductive_models_notice_held_out_nodes(model, part, dense):
    source, random = toy_source(dense), np.random.default_rng(1)
    nodes = getattr(source.splits[0], part)
    features = source.attributes.copy() if dense else source.attributes.toarray()
    features[nodes] = 7 * random.integers(2, size=features[nodes].shape)
    edges = source.adjacency.tocoo()
    kept = ~np.isin(edges.row, nodes) & ~np.isin(edges.col, nodes)
    edges = Edges(120,
        np.r_[edges.row[kept], nodes], np.r_[edges.col[kept], random.integers(120, size=len(nodes))],
        np.r_[edges.data[kept], np.ones(len(nodes))],
    )  # fmt: skip
    changed = replace(source, attributes=features if dense else sp.csr_array(features), edges=edges)
    options = {"select_by": "last"} if part == "val" else {}
    before, after = (weights(fit(model, each, options=options)) for each in (source, changed))
    # joint_mlp trains on the whole graph, but hears only from the training nodes.
    assert (before == after) == (model_class(model).inductive or model == "joint_mlp")


@every_model
def test_one_seed_gives_one_result_on_two_threads(model):
    first, again, other = (
        fit(model, toy_source(), out, seed=seed, threads=2) for out, seed in zip("abc", (0, 0, 1), strict=True)
    )
    assert np.array_equal(probabilities(first), probabilities(again))
    is_deterministic = model in ("features", "tsvm", "manireg", "label_propagation")
    assert np.array_equal(probabilities(first), probabilities(other)) == is_deterministic


@every_model
def test_trains_in_mini_batches_without_validation_nodes(model):
    source = toy_source()
    source = replace(source, splits=(Split(source.splits[0].train, np.arange(0), source.splits[0].test),))
    result = fit(model, {"graph": source, "batch_size": 8})
    assert result.val_accuracy is None
    assert result.test_accuracy > 0.7


class Precisions(lightning.Callback):
    """The types in which a matrix product comes out while the model takes a step."""

    def __init__(self):
        self.seen = set()

    def on_fit_start(self, trainer, model):
        step = model.training_step

        def training_step(batch, batch_idx):
            self.seen.add((torch.ones(1, 1) @ torch.ones(1, 1)).dtype)
            return step(batch, batch_idx)

        model.training_step = training_step


@every_network
def test_trains_in_mixed_precision(model):
    precisions, trainer = Precisions(), {"precision": "bf16-mixed", "accelerator": "cpu"}
    mixed = fit(model, toy_source(dense=True), trainer=trainer, callbacks=precisions)
    assert mixed.test_accuracy > 0.7
    assert precisions.seen == {torch.bfloat16}
    if model != "label_propagation":  # Its only products are sparse, and those stay 32-bit.
        assert weights(mixed) != weights(fit(model, toy_source(dense=True)))


@every_model
def test_the_unit_of_the_weights_does_not_matter(model):
    source = toy_source()
    rescaled = replace(source, edges=Edges.of_matrix(source.adjacency / 1024))
    assert np.array_equal(probabilities(fit(model, source)), probabilities(fit(model, rescaled)))


@every_model
def test_without_features_a_model_works_or_says_which_do(model):
    source = replace(toy_source(), attributes=None)
    if model == "resgnn":  # Its only clue is then a labelled neighbour, so it needs more of them.
        source = replace(source, splits=(Split(np.arange(75), np.arange(75, 90), np.arange(90, 115)),))
    if model_class(model).family == "graph" or model in ("gcn", "resgnn", "auto"):
        assert fit(model, source).test_accuracy > 0.7
    else:
        with pytest.raises(graphssl.GraphSSLError, match=r"needs node features.*Use auto"):
            fit(model, source)


@every_network
@pytest.mark.filterwarnings("ignore")
def test_works_with_a_trainer_of_your_own(model):
    data, options = graphssl.GraphDataModule(toy_source()), short(model)
    lightning.seed_everything(0)
    module = model_class(options.pop("name"))(data.shape, **options)
    best = ModelCheckpoint("checkpoints", monitor="val_accuracy", mode="max")
    trainer = lightning.Trainer(**module.trainer_defaults(), callbacks=[best], devices=1, enable_progress_bar=False)
    trainer.fit(module, datamodule=data)
    module = type(module).load_from_checkpoint(best.best_model_path)
    assert trainer.test(module, datamodule=data, verbose=False)[0]["test_accuracy"] > 0.7
    assert trainer.predict(module, datamodule=data)[0].shape == (120, 3)


@every_model
def test_presets_are_valid_settings(model):
    for data in DATA_SETS:
        settings = resolve({"model": model, "data": data})
        assert graphssl.models.preset(model, data).items() <= settings.model_options.items()


@pytest.mark.parametrize("model", ["features", "gcn", "label_propagation", "trees"])
def test_class_weights_favour_the_rare_class(model):
    source = toy_source()
    train = np.r_[np.arange(0, 60, 3), np.arange(1, 60, 3), 2]
    source = replace(source, splits=(Split(np.sort(train), np.arange(0), np.arange(60, 115)),))
    plain, weighted = (fit(model, source, options={"class_weights": on}) for on in (False, True))
    assert (weighted.predictions["predicted"] == "cat").sum() > (plain.predictions["predicted"] == "cat").sum()


def test_label_propagation_converges_to_the_harmonic_solution():
    source = toy_source()
    source = replace(source, splits=(source.splits[0]._replace(val=np.arange(0)),))  # So that nothing is calibrated.
    result = fit("label_propagation", source, options={"iterations": 300, "class_mass": False})
    adjacency, train = source.adjacency.toarray(), source.splits[0].train
    free = np.setdiff1d(np.arange(118), train)
    laplacian = np.diag(adjacency.sum(1)) - adjacency
    harmonic = np.linalg.solve(laplacian[np.ix_(free, free)], adjacency[np.ix_(free, train)] @ np.eye(3)[train % 3])
    assert np.allclose(probabilities(result)[free], harmonic, atol=1e-4)


def test_laplacian_penalty_is_the_mean_squared_difference_over_edges():
    # A path 0 - 1 - 2 - 3, in which node 2 has no features and so sits midway between its neighbours.
    path = replace(
        toy_source(),
        node_names=np.arange(4),
        edges=Edges(4, np.array([0, 1, 2]), np.array([1, 2, 3]), np.array([3, 1, 1])),
        attributes=sp.csr_array(np.array([[1], [1], [0], [1]], np.float32)),
        labels=np.array([0, 1, 0, 1]),
        splits=(Split(np.arange(2), np.arange(0), np.arange(0)),),
    )
    laplacian = Laplacian(DeviceGraph(graphssl.GraphDataModule(path).graph, torch.device("cpu")), "none")
    penalty = laplacian.penalty(torch.tensor([[0.0], [1.0], [5.0]]))
    assert penalty.item() == pytest.approx((3 * 1**2 + 2**2 + 2**2) / 4)


def test_planetoid_follows_its_three_phases():
    result = fit("planetoid_t", toy_source(), options={"label_steps": 10, "pretrain_steps": 40, "graph_share": 0.9})
    curves = np.genfromtxt(result.folder / "metrics.csv", delimiter=",", names=True)
    first_step = {name: curves["step"][np.isfinite(curves[name])][0] for name in curves.dtype.names}
    assert [first_step[f"loss_{term}"] for term in ("label_context", "graph_context", "supervised")] == [10, 20, 60]
    assert first_step["val_accuracy"] == 60


def test_frozen_embeddings_stay_as_pretraining_left_them():
    def embeddings(**options):
        return weights(fit("planetoid_t", toy_source(), options={"select_by": "last", **options}))["embeddings"]

    assert embeddings(freeze=True, joint_steps=10) == embeddings(freeze=True, joint_steps=30)
    assert embeddings(joint_steps=10) != embeddings(joint_steps=30)


def test_planetoid_can_alternate_as_in_the_paper():
    paper = {"positive_share": 5 / 6, "window": 3, "label_steps": 0, "graph_share": 0.9, "alternate": [2, 1]}
    result = fit("planetoid_t", toy_source(), options=paper, trainer={"check_val_every_n_epoch": 1})
    joint = np.genfromtxt(result.folder / "metrics.csv", delimiter=",", names=True)[45:]
    assert np.isfinite(joint["loss_supervised"]).tolist() == [True, True, False] * 10
    assert np.isfinite(joint["loss_graph_context"]).tolist() == [False, False, True] * 10


@pytest.mark.parametrize("model", ["manireg", "semiemb", "planetoid_i"])
def test_an_inductive_model_says_when_no_edge_is_left(model, capsys):
    source = toy_source()
    held_out = np.r_[source.splits[0].val, source.splits[0].test]
    features = source.attributes.toarray() * np.isin(np.arange(120), held_out)[:, None]
    star = Edges(120, np.zeros(119, int), np.arange(1, 120))  # Node 0 is a test node.
    graphssl.fit(short(model), replace(source, attributes=sp.csr_array(features), edges=star))
    assert "the 0 of 119 edges that touch no validation or test node, so it learns nothing" in capsys.readouterr().out


def test_a_spent_time_budget_is_reported(capsys):
    graphssl.fit(short("gcn", epochs=100_000, patience=100_000), toy_source(), trainer={"max_time": "00:00:00:01"})
    assert 'trainer["max_time"] ended training' in capsys.readouterr().out
