"""Which models `auto` trains on a graph."""

from typing import Any, NamedTuple

from graphssl.data.datamodule import Shape


class Recipe(NamedTuple):
    name: str
    built_in: str
    options: dict[str, Any]


def suited_members(shape: Shape, homophily: float | None) -> list[Recipe]:
    return [Recipe("mlp", "mlp", {}), Recipe("joint_trees", "joint_trees", {})]
