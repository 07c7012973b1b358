"""Generated graphs of the kinds that people bring, with the true class of every node."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Random = np.random.Generator
FEWEST_UNLABELLED = 600


@dataclass(frozen=True)
class World:
    """`x` has no columns if there are no features. Only the nodes in `askable` can be labelled or asked about."""

    y: np.ndarray
    x: np.ndarray
    edges: np.ndarray
    askable: np.ndarray | None = None
    directed: bool = False


class Problem(NamedTuple):
    """`data` is for `graphssl.fit`. A model is scored on the `asked` nodes, which it has no label of."""

    data: dict[str, Any]
    world: World
    labelled: np.ndarray
    asked: np.ndarray
    labels_per_class: int


def communities(random: Random, nodes: int, classes: int, alike: float | None = None, shares: Any = None) -> World:
    """Gaussian features, and edges of which a share joins one class."""
    y = random.permutation(np.arange(nodes) % classes) if shares is None else random.choice(classes, nodes, p=shares)
    width = int(random.choice([8, 16, 32]))
    signal = random.uniform(0.6, 1.2) * np.sqrt(2 * np.log(classes + 1) / width)
    x = signal * random.normal(size=(classes, width))[y] + random.normal(size=(nodes, width))
    sources = random.integers(nodes, size=int(random.uniform(1.5, 5) * nodes))
    alike = random.uniform(0.3, 0.85) if alike is None else alike
    return World(y, x, np.c_[sources, _partners(random, y, y[sources], alike)])


def hubs(random: Random, nodes: int, classes: int) -> World:
    """A few nodes take most of the edges."""
    world = communities(random, nodes, classes)
    sources, appeal = world.edges[:, 0], random.pareto(1.0, nodes) + 0.01
    targets = _partners(random, world.y, world.y[sources], random.uniform(0.4, 0.8), appeal)
    return replace(world, edges=np.c_[sources, targets])


def stars(random: Random, nodes: int, classes: int) -> World:
    """Each customer is tied to one branch, which shifts its odds."""
    count = int(random.choice([4, 12, 40]))
    branch, x = random.integers(count, size=nodes), random.normal(size=(nodes, 6))
    logits = x @ random.normal(size=(6, classes)) + 1.5 * random.normal(size=(count, classes))[branch]
    y, customers = _balanced(logits + random.gumbel(size=logits.shape)), np.arange(count, nodes)
    return World(y, x, np.c_[branch[customers], customers], customers)


def bipartite(random: Random, nodes: int, classes: int) -> World:
    """Users choose items, and only users have labels."""
    world = communities(random, nodes, classes)
    items, sources = nodes // 4, world.edges[:, 0]
    sources = sources[sources >= items]
    targets = _partners(random, np.arange(items) % classes, world.y[sources], random.uniform(0.3, 0.7))
    return World(
        world.y, world.x * (np.arange(nodes) >= items)[:, None], np.c_[sources, targets], np.arange(items, nodes)
    )


def directed(random: Random, nodes: int, classes: int) -> World:
    """Each class tends to point at the next."""
    world = communities(random, nodes, classes)
    sources = world.edges[:, 0]
    targets = _partners(random, world.y, (world.y[sources] + 1) % classes, random.uniform(0.5, 0.9))
    return replace(world, edges=np.c_[sources, targets], directed=True)


def no_features(random: Random, nodes: int, classes: int) -> World:
    world = communities(random, nodes, classes, alike=random.uniform(0.5, 0.9))
    return replace(world, x=world.x[:, :0])


def two_columns(random: Random, nodes: int, classes: int) -> World:
    """Two coordinates decide the class, and the edges join nearest neighbours or are random."""
    x, centres = random.uniform(size=(nodes, 2)), random.uniform(size=(4 * classes, 2))
    y = np.square(x[:, None] - centres).sum(2).argmin(1) % classes
    partners = np.square(x[:, None] - x).sum(2).argsort(1)[:, 1:5]
    partners = partners if random.random() < 0.5 else random.integers(nodes, size=partners.shape)
    return World(y, x, np.c_[np.arange(nodes).repeat(4), partners.ravel()])


def heavy_tails(random: Random, nodes: int, classes: int) -> World:
    world = communities(random, nodes, classes, alike=random.uniform(0, 0.6))
    return replace(world, x=np.exp(random.uniform(2, 5) * world.x + 5))


def rare_classes(random: Random, nodes: int, classes: int) -> World:
    shares = 0.4 ** np.arange(classes + 1).clip(max=4)
    return communities(random, nodes, classes + 1, shares=shares / shares.sum())


def many_classes(random: Random, nodes: int, classes: int) -> World:
    return communities(random, nodes, classes, alike=random.uniform(0.5, 0.85))


KINDS: dict[str, Callable[[Random, int, int], World]] = {
    kind.__name__.replace("_", " "): kind
    for kind in (
        *(communities, hubs, stars, bipartite, directed),
        *(no_features, two_columns, heavy_tails, rare_classes, many_classes),
    )
}
SIZES = [(2, 3), (3, 5), (5, 10), (2, 30), (8, 20), (3, 100), (2, 300), (6, 3), (4, 50), (3, 300)]
SIZES_OF_MANY = [(20, 3), (20, 30), (50, 5), (50, 20), (100, 3), (200, 3), (200, 10), (30, 10), (100, 10), (15, 100)]


def problem(kind: str, number: int, seed: int, size: tuple[int, int] | None = None) -> Problem:
    """Unless it is given, the size, as classes and labels per class, cycles with `number`."""
    random = np.random.default_rng([seed, list(KINDS).index(kind), number])
    sizes = SIZES_OF_MANY if kind == "many classes" else SIZES
    classes, per_class = size or sizes[number % len(sizes)]
    world = KINDS[kind](random, 2 * classes * per_class + max(FEWEST_UNLABELLED, 8 * classes) + 200, classes)
    askable = random.permutation(np.arange(len(world.y)) if world.askable is None else world.askable)
    # Rare classes are labelled as they come, and have at least two labels.
    shares = np.bincount(world.y[askable]) / len(askable)
    counts = (classes * per_class * shares).clip(min=2) if kind == "rare classes" else np.full(len(shares), per_class)
    labelled = np.concatenate([askable[world.y[askable] == label][: int(count)] for label, count in enumerate(counts)])
    labels = pd.Series(world.y[labelled], labelled, "Int64").reindex(range(len(world.y)))
    nodes = pd.DataFrame(world.x).add_prefix("x").assign(id=np.arange(len(world.y)), label=labels)
    edges = pd.DataFrame(world.edges, columns=["source", "target"])
    data = {
        "nodes": nodes,
        "edges": edges,
        "directed": world.directed,
        "metric": "accuracy",
        "labels_are_classes": True,
    }
    return Problem(data, world, labelled, np.setdiff1d(askable, labelled), per_class)


def _partners(random: Random, y: np.ndarray, wanted: np.ndarray, share: float, appeal: Any = None) -> np.ndarray:
    """For each wanted class a node: of that class in `share` of the cases, and otherwise of any."""
    appeal = np.ones(len(y)) if appeal is None else appeal
    partners = random.choice(len(y), len(wanted), p=appeal / appeal.sum())
    is_faithful = random.random(len(wanted)) < share
    for label in np.unique(y):
        members, seekers = np.flatnonzero(y == label), is_faithful & (wanted == label)
        partners[seekers] = random.choice(members, seekers.sum(), p=appeal[members] / appeal[members].sum())
    return partners


def _balanced(logits: np.ndarray) -> np.ndarray:
    """The likeliest classes, once the logits are shifted so that no class is rare."""
    for _ in range(30):
        logits = logits - 0.3 * np.log(np.bincount(logits.argmax(1), minlength=logits.shape[1]) + 1)
    return logits.argmax(1)
