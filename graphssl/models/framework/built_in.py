"""The built-in models. Each is imported only when it is used, since PyG and LightGBM are slow to load."""

from importlib import import_module
from typing import Any

MODELS = {
    "features": "models.features.LinearSoftmax",
    "tsvm": "models.tsvm.TSVM",
    "mlp": "models.mlp.MLP",
    "trees": "models.trees.Trees",
    "nearest": "models.nearest.Nearest",
    "label_propagation": "models.label_propagation.LabelPropagation",
    "deepwalk": "models.deepwalk.DeepWalk",
    "planetoid_g": "models.planetoid.PlanetoidG",
    "graph_trees": "models.trees.GraphTrees",
    "manireg": "models.laplacian.ManiReg",
    "semiemb": "models.laplacian.SemiEmb",
    "planetoid_i": "models.planetoid.PlanetoidI",
    "planetoid_t": "models.planetoid.PlanetoidT",
    "gcn": "models.gcn.GCN",
    "gat": "models.gat.GAT",
    "graphsage": "models.graphsage.GraphSAGE",
    "appnp": "models.appnp.APPNP",
    "grand": "models.grand.GRAND",
    "grand_plus": "models.grand_plus.GRANDPlus",
    "resgnn": "models.resgnn.ResGNN",
    "joint_mlp": "models.mlp.JointMLP",
    "joint_trees": "models.trees.JointTrees",
    "auto": "ensemble.auto.Auto",
}
# These learn numbers alone, and only as members of `auto`. After a change to their results, raise `Numbers.version`.
NUMBER_MEMBERS = {"lasso": "models.lasso.Lasso", "joint_lasso": "models.lasso.JointLasso"}
BUILT_IN = MODELS | NUMBER_MEMBERS


def built_in_class(model: str) -> Any:
    file, name = BUILT_IN[model].rsplit(".", 1)
    return getattr(import_module(f"graphssl.{file}"), name)
