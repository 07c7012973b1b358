"""Which models `auto` trains on a graph. The costly ones run only where the cheap ones show that they may pay."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from graphssl.data.datamodule import Shape, target_of
from graphssl.data.homophily import Homophily
from graphssl.targets import Numbers

FEW_LABELS_PER_CLASS = 100
SMALL_GRAPH = 10_000  # Nodes. Up to here, a model may read the whole graph several times in a step.
# In nodes plus a tenth of the edges.
LARGE_GRAPH = 500_000  # Beyond this, each kind of member is trained only once.
MOST_STATES = 1_500_000  # Beyond this, a network's whole-graph step is too slow.
BATCH_SIZE = 1024
DENSE_GRAPH = 10  # Edges per node.
FEWEST_FOR_TREES, MOST_FOR_TREES = 5, 30  # In cross-validation: training nodes per class, and classes.
MOST_TREES_CELLS = 1_000_000  # Training nodes times classes, since each class has trees of its own.

MEMBER_MODELS = (
    *("features", "mlp", "trees", "graph_trees", "joint_trees", "label_propagation", "deepwalk"),
    *("gcn", "grand", "grand_plus", "planetoid_t", "resgnn"),
)
SMOOTH_TREES = {"random_splits": True, "leaves": 31, "column_share": 0.3, "l2": 10.0}
PUBLISHED_GRAND_PLUS: dict[str, Any] = {"batch_norm": False, "align": False}
LINEAR_GRAND_PLUS = {
    "hidden": 0, "batch_norm": True, "order": 6, "alpha": 0.5, "neighbours": 16, "labelled": 5, "input_dropout": 0.2,
    "weight_decay": 0.01, "clip": 0.1,
}  # fmt: skip
PUBLISHED_GRAND = {
    "as_published": True, "order": 2, "copies": 2, "consistency": 0.7, "temperature": 0.3, "input_dropout": 0.0,
    "dropout": 0.2, "lr": 0.01, "weight_decay": 5e-4, "warmup": 0, "row_norm": "sum", "select_by": "loss",
    "patience": 200,
}  # fmt: skip
# Where a node has many neighbours, long windows blur them, and the usual decay erases what is left.
DENSE_DEEPWALK: dict[str, Any] = {
    "dimensions": 128, "window": 3, "embedding_decay": 0.1, "walks": 1024, "pretrain_steps": 1000,
}  # fmt: skip

ValidationLosses = Mapping[str, float]


class Entrant(NamedTuple):
    name: str
    built_in: str
    options: dict[str, Any]
    batch_size: int | None = None

    @property
    def takes_effort(self) -> bool:
        """The steps of label propagation are distances."""
        return self.built_in != "label_propagation"


def entrants(
    shape: Shape, homophily: Homophily | None, losses: ValidationLosses, cross_validates: bool = False
) -> Iterator[Entrant]:
    """The members to train, in turn. By the time the next is asked for, `losses` holds each one's validation loss."""
    has_few_labels = shape["train_nodes"] <= FEW_LABELS_PER_CLASS * shape["classes"]
    may_be_alike = homophily is None or homophily.edges < 30 or homophily.adjusted > 0.2
    if "history" in shape:
        yield from _on_history(shape)
        return
    if isinstance(target_of(shape), Numbers):
        yield from _lassos(shape)
    if cross_validates:
        yield from _with_fixed_schedules(shape, homophily)
        return
    if shape["edges"] and _size(shape) > LARGE_GRAPH:
        yield from _on_large_graph(shape, may_be_alike, has_few_labels)
        return
    if shape["features"]:
        yield from _on_features(shape)
    if not shape["edges"]:
        return
    yield from _graph_trees(shape)
    if not target_of(shape).has_classes:
        yield from _without_classes(shape, may_be_alike, has_few_labels, losses)
        return
    if may_be_alike:
        yield _named("label_propagation")
        if not shape["features"]:
            yield from (_named("gcn"), _named("deepwalk"))
        elif has_few_labels:
            yield from _smoothing(shape, losses)
    if shape.get("views") or not (may_be_alike and has_few_labels):
        yield from _residual_networks(shape, losses)


def _on_history(shape: Shape) -> Iterator[Entrant]:
    """The columns already sum up the edges. Passing messages as well takes most of the time, and adds little."""
    has_own_columns = shape["features"] > shape["history"]
    if isinstance(target_of(shape), Numbers):
        yield from [_named("lasso", "weighted", errors_grow=True)] if has_own_columns else []
        yield from (_named("joint_lasso"), _named("joint_lasso", "weighted", errors_grow=True))
    if has_own_columns:
        yield from (_named("features"), _named("trees", lr=0.1, patience=20))
    yield _named("joint_trees", lr=0.1, patience=20)
    yield _named("joint_trees", "smooth", random_splits=True, leaves=8, l2=10.0)
    yield _named("joint_mlp", hidden=32, input_dropout=0.2, weight_decay=0.02, select_by="loss")


def _lassos(shape: Shape) -> Iterator[Entrant]:
    """No other member can extrapolate."""
    if shape["features"]:
        yield from (_named("lasso"), _named("lasso", "weighted", errors_grow=True))
    if shape["edges"] and shape["features"]:
        yield _named("joint_lasso")


def _with_fixed_schedules(shape: Shape, homophily: Homophily | None) -> Iterator[Entrant]:
    """Each is fitted once per fold, with no validation nodes to stop it, so they are few and short."""
    suits_trees = shape["train_nodes"] >= FEWEST_FOR_TREES * shape["classes"] and shape["classes"] <= MOST_FOR_TREES
    may_differ = homophily is None or homophily.edges < 30 or homophily.adjusted < 0.5
    may_be_alike = homophily is None or homophily.edges < 30 or homophily.adjusted > 0.1
    trees: dict[str, Any] = {"lr": 0.1, "rounds": 60}
    if shape["features"]:
        yield from (_named("features", epochs=100), _named("mlp", epochs=100))
        if suits_trees:
            yield _named("trees", **trees)
    if not shape["edges"]:
        if suits_trees:
            yield _named("trees", "smooth", **trees, **SMOOTH_TREES)
        return
    if suits_trees:
        yield _named("graph_trees", **trees)
        if shape["features"]:
            yield _named("joint_trees", **trees)
    yield _named("gcn", epochs=100)
    if may_be_alike:
        yield _named("label_propagation", iterations=10)
    if may_be_alike and not shape["features"]:
        yield _named("deepwalk", pretrain_steps=math.ceil(_length(shape) * 400) if shape["nodes"] < 2000 else None)
    elif may_be_alike:
        yield _grand_plus(shape, "", 600, 300, row_norm="length")
        linear = _grand_plus(shape, "linear", 1000, 100, **LINEAR_GRAND_PLUS | {"labelled": 10})
        yield _grand(shape, "", 300) if shape["nodes"] <= SMALL_GRAPH else linear
    if may_differ or shape.get("views"):
        yield _named("resgnn", epochs=60)


def _on_large_graph(shape: Shape, may_be_alike: bool, has_few_labels: bool) -> Iterator[Entrant]:
    if shape["features"]:
        yield from (_named("features"), _named("mlp"))
    if _suits_trees(shape) or not shape["features"]:
        # Most of their time goes into classifying every node, so they take fewer, longer steps.
        kinds = ["trees", "graph_trees", "joint_trees"] if shape["features"] else ["graph_trees"]
        yield from (_named(kind, lr=0.15, patience=20) for kind in kinds)
    if may_be_alike:
        yield _named("label_propagation")
    if shape["features"]:
        yield _named("gcn", patience=20)._replace(batch_size=BATCH_SIZE)
    elif may_be_alike:
        yield _named("deepwalk")
    if may_be_alike and has_few_labels and shape["features"]:
        yield _named("grand_plus", **PUBLISHED_GRAND_PLUS)
    elif _size(shape) <= MOST_STATES:
        yield _named("resgnn")


def _on_features(shape: Shape) -> Iterator[Entrant]:
    yield _named("features")
    yield _named("mlp")
    if _suits_trees(shape):
        yield _named("trees")
        if not shape["edges"]:
            yield _named("trees", "smooth", **SMOOTH_TREES)


def _graph_trees(shape: Shape) -> Iterator[Entrant]:
    if _suits_trees(shape):
        yield _named("graph_trees")
        yield _named("graph_trees", "smooth", random_splits=True, leaves=8)
        if shape["features"]:
            yield _named("joint_trees")
            yield _named("joint_trees", "smooth", **SMOOTH_TREES)


def _without_classes(
    shape: Shape, may_be_alike: bool, has_few_labels: bool, losses: ValidationLosses
) -> Iterator[Entrant]:
    """GRAND gains by leaning toward a class, so it is left out. A node's place in the graph tells more instead."""
    if may_be_alike:
        yield _named("label_propagation")
        if has_few_labels:
            yield _named("gcn")
    yield from _residual_networks(shape, losses)
    if may_be_alike or not shape["features"]:
        is_dense = shape["edges"] > DENSE_GRAPH * shape["nodes"] and shape["nodes"] <= 2 * SMALL_GRAPH
        yield _named("deepwalk", **DENSE_DEEPWALK if is_dense and not shape["features"] else {})


def _smoothing(shape: Shape, losses: ValidationLosses) -> Iterator[Entrant]:
    """With few labels and neighbours that are alike, most is gained by making the unlabelled nodes agree."""
    yield _named("gcn")
    yield _grand_plus(shape, "", 1000, 500)
    yield _grand_plus(shape, "linear", 1500, 100, **LINEAR_GRAND_PLUS)
    if losses["grand_plus-linear"] < 1.15 * losses["grand_plus"]:
        # It is promising, but one seed can be far from another. So it gets more, in a steadier form.
        steadier = LINEAR_GRAND_PLUS | {"labelled": 10, "select_by": "loss"}
        yield from (_grand_plus(shape, f"linear-{copy}", 1500, 100, **steadier) for copy in (2, 3, 4))
    elif losses["label_propagation"] < losses["mlp"]:
        yield _grand_plus(shape, "far", 2500, 1000, order=20, consistency=1.5, dropout=0.7)
    else:
        yield _grand_plus(shape, "near", 1500, 500, alpha=0.4, consistency=0.8, input_dropout=0.0, dropout=0.0)
    if shape["nodes"] <= SMALL_GRAPH:
        yield _named("grand", "near", epochs=math.ceil(_length(shape) * 1500), **PUBLISHED_GRAND)
        yield _grand(shape, "far", 500, order=8, temperature=0.3, weight_decay=1e-3)
    else:
        yield _named("planetoid_t")


def _grand_plus(shape: Shape, kind: str, steps: int, warmup: int, **options: Any) -> Entrant:
    """These forms are their authors'. Only the linear form learns on long documents, so only it gets extra seeds."""
    schedule = {"steps": math.ceil(_length(shape) * steps), "warmup": int(_length(shape) * warmup)}
    return _named("grand_plus", kind, **{**PUBLISHED_GRAND_PLUS, "row_norm": "sum", **schedule, **options})


def _grand(shape: Shape, kind: str, epochs: int, **options: Any) -> Entrant:
    return _named("grand", kind, select_by="last", averaging=0.99, epochs=math.ceil(_length(shape) * epochs), **options)


def _length(shape: Shape) -> float:
    """A tiny graph has been seen whole after far fewer steps."""
    return min(1.0, max(0.1, shape["nodes"] / 2000))


def _residual_networks(shape: Shape, losses: ValidationLosses) -> Iterator[Entrant]:
    yield _named("resgnn")
    if losses["resgnn"] < 0.95 * min((loss for name, loss in losses.items() if name != "resgnn"), default=0):
        # It finds a rule that no mean over neighbours gives, and more steps of reasoning may find more.
        yield _named("resgnn", "deep", layers=8, hidden=32, dropout=0.1, shown_labels=0.8, lr=0.015, epochs=700)
        return
    yield _named("resgnn", "symmetric", aggregation="symmetric", layers=3, dropout=0.5, shown_labels=0.0)
    if shape["features"] > shape["train_nodes"] / 5:
        narrow = {"layers": 4, "hidden": 32, "input_dropout": 0.8, "dropout": 0.5, "weight_decay": 0.01}
        yield _named("resgnn", "narrow", aggregation="symmetric", **narrow)


def _size(shape: Shape) -> float:
    return shape["nodes"] * (1 + shape.get("views", 0) / 4) + shape["edges"] / 10


def _suits_trees(shape: Shape) -> bool:
    return shape["train_nodes"] * shape["classes"] <= MOST_TREES_CELLS


def _named(built_in: str, kind: str = "", **options: Any) -> Entrant:
    # The ensemble is judged by its log loss, and the loss is a steadier guide to the best epoch than accuracy.
    steady = {"select_by": "loss"} if "trees" in built_in or built_in in ("mlp", "resgnn") else {}
    return Entrant(f"{built_in}-{kind}" if kind else built_in, built_in, steady | options)
