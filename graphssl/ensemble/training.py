"""Training the members of `auto`, each in turn."""

import time
from dataclasses import replace
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from graphssl.data.datamodule import Shape
from graphssl.data.graph import Graph, Split
from graphssl.data.homophily import edge_homophily
from graphssl.ensemble.members import Entrant, entrants
from graphssl.ensemble.mixing import (
    Mixture,
    Outputs,
    calibrated_loss,
)
from graphssl.errors import GraphSSLError
from graphssl.families import FAMILIES
from graphssl.files import atomic_write
from graphssl.metrics import TITLES, score
from graphssl.models.fitting import fit_model
from graphssl.models.model import Model
from graphssl.models.outside.resolver import find_model, model_class
from graphssl.training.task import Task
from graphssl.wording import say

OUTPUTS_FILE = "outputs.npz"
FEWEST_EDGES_FOR_PROGRESS = 2_000_000  # Below this a member takes seconds, and a line for each is enough.


class Trained(NamedTuple):
    entrant: Entrant
    model: Model
    logits: np.ndarray
    seconds: float


def with_validation(graph: Graph, seed: int) -> Graph:
    """The weights need held-out labels, so without any, every fourth training node of a class becomes one."""
    if len(graph.split.val):
        return graph
    nodes = np.random.default_rng(seed).permutation(graph.split.train)
    labels = graph.source.labels[nodes]
    val = np.sort(np.concatenate([nodes[labels == label][3::4] for label in np.unique(labels)]))
    return replace(graph, split=Split(np.setdiff1d(nodes, val), val, graph.split.test))


def train_members(task: Task, shape: Shape, shared: dict[str, Any], time_limit: float | None) -> dict[str, Trained]:
    """`shared` holds the settings that the user gave for every member."""
    trained, losses, val = dict[str, Trained](), dict[str, float](), task.graph.split.val
    for number, entrant in enumerate(entrants(shape, edge_homophily(task.graph), losses)):
        if time_limit and sum(each.seconds for each in trained.values()) >= time_limit:
            if not task.quiet:
                say(f"--model.time_limit is spent, so {entrant.name} and any later members were not trained.")
            break
        if not task.quiet:
            say(f"member {number + 1}  {entrant.name}")
        member = replace(
            task,
            effort=task.effort if entrant.built_in != "label_propagation" else 1.0,  # Its steps are distances.
            batch_size=task.batch_size or entrant.batch_size,
            seed=(task.seed + 1_000_003 * number) % 2**32,
            state=task.state and task.state / entrant.name,
            quiet=task.quiet or task.graph.source.adjacency.nnz < FEWEST_EDGES_FOR_PROGRESS,
            on_scores=lambda scores: None,
        )
        trained[entrant.name] = _finished(entrant, member) or _train(entrant, shared, member)
        losses[entrant.name] = calibrated_loss(trained[entrant.name].logits[val], task.graph.source.labels[val])
    return trained


def _train(entrant: Entrant, shared: dict[str, Any], task: Task) -> Trained:
    started = time.perf_counter()
    fitted = fit_model(find_model(entrant.built_in), entrant.options | shared, task)
    seconds = time.perf_counter() - started + fitted.history.earlier_seconds
    if task.state:
        fitted.model.save(task.state / "best")
        with atomic_write(task.state / OUTPUTS_FILE) as file:  # Last, so that it marks the member as finished.
            np.savez(file, logits=fitted.logits, seconds=seconds)
    return Trained(entrant, fitted.model, fitted.logits, seconds)


def _finished(entrant: Entrant, task: Task) -> Trained | None:
    if not (task.state and (task.state / OUTPUTS_FILE).exists()):
        return None
    try:
        with np.load(task.state / OUTPUTS_FILE) as stored:
            return Trained(
                entrant,
                model_class(entrant.built_in).load(task.state / "best"),
                stored["logits"],
                float(stored["seconds"]),
            )
    except (OSError, ValueError, KeyError, BadZipFile, GraphSSLError):
        return None  # Training it again gives the same member.


def leaderboard(mixture: Mixture, trained: dict[str, Trained], probabilities: Outputs, graph: Graph) -> list[str]:
    labels = graph.source.labels[graph.split.val]
    scores = {name: score(graph.metric, labels, each) for name, each in probabilities.items()}
    heading, width = f"validation {TITLES[graph.metric]}", max(map(len, ["member", *trained]))
    lines = [f"  {'member':<{width}}  {'uses':<8}  {heading}  weight  seconds"]
    for name in sorted(scores, key=lambda name: -np.nan_to_num(scores[name])):
        uses = FAMILIES[trained[name].model.family].uses
        shown = "-" if np.isnan(scores[name]) else f"{scores[name]:.1%}"
        figures = f"{shown:>{len(heading)}}  {mixture.get(name, 0):>6.2f}  {trained[name].seconds:>7.1f}"
        lines.append(f"  {name:<{width}}  {uses:<8}  {figures}")
    return ["Leaderboard", *lines]
