"""What a model learns from. The verdict compares the best model of each family."""

from typing import NamedTuple


class Family(NamedTuple):
    uses: str
    adjective: str
    title: str


FAMILIES = {
    "features": Family("features", "features-only", "Features only"),
    "graph": Family("graph", "graph-only", "Graph only"),
    "joint": Family("both", "joint", "Joint"),
}
