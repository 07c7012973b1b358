"""The built-in models. Each is imported only when it is used, since PyG and LightGBM are slow to load."""

from importlib import import_module

MODELS = {
    "features": "features.LinearSoftmax",
    "tsvm": "tsvm.TSVM",
    "mlp": "mlp.MLP",
    "trees": "trees.Trees",
    "label_propagation": "label_propagation.LabelPropagation",
    "deepwalk": "deepwalk.DeepWalk",
    "planetoid_g": "planetoid.PlanetoidG",
    "graph_trees": "trees.GraphTrees",
    "manireg": "laplacian.ManiReg",
    "semiemb": "laplacian.SemiEmb",
    "planetoid_i": "planetoid.PlanetoidI",
    "planetoid_t": "planetoid.PlanetoidT",
    "gcn": "gcn.GCN",
    "gat": "gat.GAT",
    "graphsage": "graphsage.GraphSAGE",
    "appnp": "appnp.APPNP",
    "grand": "grand.GRAND",
    "grand_plus": "grand_plus.GRANDPlus",
    "resgnn": "resgnn.ResGNN",
    "joint_trees": "trees.JointTrees",
    "auto": "auto.Auto",
}


def built_in_class(model: str) -> type:
    file, name = MODELS[model].split(".")
    return getattr(import_module(f"graphssl.models.{file}"), name)
