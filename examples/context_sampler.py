"""Planetoid with a new context sampler, against its parent on Cora."""

import torch

import graphssl
from graphssl.models import PlanetoidT


class Anchored(PlanetoidT):
    """Some places in a walk hold its first node again, which so becomes a context of distant nodes too.

    Args:
        chance: The share of such places.
    """

    def __init__(self, shape, chance: float = 0.2, **shared):
        super().__init__(shape, **shared)
        self.chance = chance

    def sample_contexts(self, batch, count):
        walks = super().sample_contexts(batch, count)
        draws = torch.rand(walks.shape, generator=batch.generator, device=walks.device)
        return torch.where(draws < self.chance, walks[:, :1], walks)


if __name__ == "__main__":
    report = graphssl.benchmark(["planetoid_t", Anchored], "cora", seeds=3, control=False, out="runs/sampler")
    print(report.compare("Anchored", "planetoid_t")[0].evidence)
    print(*report.write("runs/sampler"))
