"""Generated graphs whose unlabelled nodes may differ from the labelled ones, with the true label of every node."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Random = np.random.Generator
TASKS = ("classification", "regression", "multilabel")
MONTHS, LABELLED_MONTHS = 12, 10
OUTPUTS = 3  # Classes, or labels of a list. A number is the first output.


class World(NamedTuple):
    """Labels follow `signal` [nodes, OUTPUTS]. A node with a higher `appeal` is likelier to have been labelled."""

    columns: pd.DataFrame
    signal: np.ndarray
    appeal: np.ndarray
    edges: np.ndarray | None = None
    months: np.ndarray | None = None


class Problem(NamedTuple):
    """`data` is for `graphssl.fit`. `truth` has every node's label as a run stores it."""

    data: dict[str, Any]
    truth: np.ndarray
    asked: np.ndarray


def shifted_column(random: Random, nodes: int) -> World:
    """Labels went to the nodes that are low in one column."""
    columns, signal = _table(random, nodes)
    return World(columns, signal, -random.uniform(0.3, 2) * columns["x0"].to_numpy())


def wider_columns(random: Random, nodes: int) -> World:
    """Labels went to the typical nodes."""
    columns, signal = _table(random, nodes)
    return World(columns, signal, -random.uniform(0.2, 1) * np.square(columns[["x0", "x1"]].to_numpy()).sum(1))


def blanks(random: Random, nodes: int) -> World:
    """Labels went to the complete rows."""
    columns, signal = _table(random, nodes)
    is_patchy = random.random(nodes) < random.uniform(0.15, 0.5)
    columns.loc[is_patchy, ["x0", "x1"]] = np.nan
    return World(columns, signal, -random.uniform(1, 4) * is_patchy)


def noisy_segment(random: Random, nodes: int) -> World:
    """Labels went to a segment that is easier to predict."""
    columns, signal = _table(random, nodes)
    is_hard = random.random(nodes) < 0.4
    signal[is_hard] += random.normal(0, random.uniform(0.7, 1.5), (is_hard.sum(), OUTPUTS))
    return World(columns.assign(segment=np.where(is_hard, "trade", "retail")), signal, -random.uniform(1, 4) * is_hard)


def selected_labels(random: Random, nodes: int) -> World:
    """Whether a node was labelled depends on its label, which no trait shows in full."""
    columns, signal = _table(random, nodes)
    return World(columns, signal, random.uniform(0.3, 1) * signal[:, 0])


def new_categories(random: Random, nodes: int) -> World:
    """Some brands have no labels."""
    (columns, signal), brand = _table(random, nodes), random.integers(30, size=nodes)
    signal += random.normal(size=(30, OUTPUTS))[brand]
    return World(columns.assign(brand=[f"b{each}" for each in brand]), signal, _some_groups(random, brand))


def new_patients(random: Random, nodes: int) -> World:
    """A patient has five nearly equal rows, and some patients have no labels. No column names the patient."""
    patient = np.arange(nodes) // 5
    columns, signal = _table(random, patient.max() + 1)
    columns = columns.iloc[patient].reset_index(drop=True) + random.normal(0, 0.02, (nodes, columns.shape[1]))
    return World(columns, (signal + random.normal(size=signal.shape))[patient], _some_groups(random, patient))


def new_villages(random: Random, nodes: int) -> World:
    """Ties stay within a village, and some villages have no labels."""
    village, columns, signal, edges = _villages(random, np.full(nodes, 3), 1.0)
    return World(columns, signal, _some_groups(random, village), edges)


def thin_villages(random: Random, nodes: int) -> World:
    """Half of the villages have far fewer labels."""
    village, columns, signal, edges = _villages(random, np.full(nodes, 2), 0.85)
    return World(columns, signal, random.uniform(1, 4) * (village % 2), edges)


def hubs(random: Random, nodes: int) -> World:
    """Labels went to the nodes with many edges."""
    _, columns, signal, edges = _villages(random, np.exp(random.normal(0.3, 1, nodes)).astype(int), 0.8)
    return World(columns, signal, random.uniform(1, 5) * np.log1p(np.bincount(edges.ravel(), minlength=nodes)), edges)


def lasting_rise(random: Random, nodes: int) -> World:
    """From some month on, the first output is higher for good."""
    (columns, signal), months = _table(random, nodes), np.arange(nodes) * MONTHS // nodes
    signal[months >= random.integers(5, LABELLED_MONTHS - 1), 0] += random.uniform(1, 3)
    return World(columns, signal, np.zeros(nodes), months=months)


def launches(random: Random, nodes: int) -> World:
    """In some month, six new products replace the old ones."""
    (columns, signal), months = _table(random, nodes), np.arange(nodes) * MONTHS // nodes
    product = random.integers(6, size=nodes) + 6 * (months >= random.integers(5, LABELLED_MONTHS - 1))
    signal += random.normal(size=(12, OUTPUTS))[product]
    return World(columns.assign(product=[f"p{each}" for each in product]), signal, np.zeros(nodes), months=months)


KINDS: dict[str, Callable[[Random, int], World]] = {
    kind.__name__.replace("_", " "): kind
    for kind in (
        *(shifted_column, wider_columns, blanks, noisy_segment, selected_labels),
        *(new_categories, new_patients, new_villages, thin_villages, hubs, lasting_rise, launches),
    )
}


def problem(kind: str, task: str, is_shifted: bool, seed: int, nodes: int | None = None) -> Problem:
    """Without a shift, the same kind of world is labelled, or dated, at random."""
    random = np.random.default_rng([seed, list(KINDS).index(kind), TASKS.index(task), is_shifted])
    nodes = nodes or int(random.integers(2000, 4000))
    world = KINDS[kind](random, nodes)
    order = np.argsort(is_shifted * world.appeal + random.gumbel(size=nodes))
    asked = np.sort(order[: int(random.uniform(0.55, 0.7) * nodes)])
    months = world.months if is_shifted or world.months is None else random.permutation(world.months)
    if months is not None:
        asked = np.flatnonzero(months >= LABELLED_MONTHS)
    truth, written = _labels(task, world.signal + random.normal(0, random.uniform(0.2, 0.6), world.signal.shape))
    table = world.columns.assign(id=range(nodes), label=pd.Series(written).drop(asked))
    data: dict[str, Any] = {"nodes": table, "task": task}
    if world.edges is not None:
        data |= {"edges": pd.DataFrame(world.edges, columns=["source", "target"]), "directed": False}
    if months is not None:
        data |= {"nodes": table.assign(month=months), "time": "month", "horizon": 0}
    return Problem(data, truth, asked)


def _labels(task: str, outputs: np.ndarray) -> tuple[np.ndarray, Any]:
    """As a run stores them, and as a table gives them."""
    names, outputs = np.array(list("abc")), outputs - outputs.mean(0)
    if task == "regression":
        return outputs[:, 0], outputs[:, 0]
    if task == "classification":
        return outputs.argmax(1), names[outputs.argmax(1)]
    has = outputs > 0.5
    return has.astype(np.int8), [";".join(names[row]) or "[]" for row in has]


def _table(random: Random, nodes: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The first four columns give the signal, which is partly a curve."""
    x = random.normal(size=(nodes, int(random.choice([4, 8, 16]))))
    terms = np.column_stack([x[:, :4], np.sin(2 * x[:, 0]), x[:, 1] * x[:, 2] / 2])
    return pd.DataFrame(x).add_prefix("x"), terms @ random.normal(0, 0.6, (terms.shape[1], OUTPUTS))


def _villages(random: Random, ties: np.ndarray, share_within: float) -> tuple[Any, ...]:
    """Each node's village, columns and signal, and the edges. Only the edges tell the village."""
    nodes, size = len(ties), 25
    village, sources = np.arange(nodes) // size, np.arange(nodes).repeat(ties)
    near = np.minimum(village[sources] * size + random.integers(size, size=len(sources)), nodes - 1)
    targets = np.where(random.random(len(sources)) < share_within, near, random.integers(nodes, size=len(sources)))
    columns, signal = _table(random, nodes)
    signal += random.normal(0, 1.5, (village.max() + 1, OUTPUTS))[village]
    return village, columns, signal, np.column_stack([sources, targets])


def _some_groups(random: Random, groups: np.ndarray) -> np.ndarray:
    """An appeal that leaves up to half of the groups without any label."""
    is_left_out = random.random(groups.max() + 1) < random.choice([0.05, 0.15, 0.3, 0.5])
    return -100.0 * is_left_out[groups]
