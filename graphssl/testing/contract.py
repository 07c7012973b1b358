"""`check_model`, and each rule that it checks."""

import shutil
import signal
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
import torch
from lightning import Callback
from lightning.pytorch.utilities.seed import isolate_rng
from torch.nn.parameter import is_lazy

from graphssl.data.datamodule import GraphDataModule
from graphssl.data.edges import Edges
from graphssl.data.graph import Source, Split
from graphssl.data.tensors.device_graph import DeviceGraph
from graphssl.experiments.settings import Settings, resolve
from graphssl.fitting import Fitted, Task, build_model, fit_model
from graphssl.metrics import SCALES, score
from graphssl.targets import TARGETS, Target, TaskName
from graphssl.testing.replay import imitated_replay
from graphssl.testing.toy import NODES, toy_source
from graphssl.training.task import Scores
from graphssl.training.threads import cpu_threads
from graphssl.utils.errors import GraphSSLError, unknown
from graphssl.utils.interrupts import Interrupted, exit_on_signals

NO_EDGES = Edges.none(NODES)
LAST = {"select_by": "last"}
LEAST_SCORE = {"classification": 0.7, "multilabel": 0.7, "regression": 0.3}


def check_model(model: Any, task: TaskName = "classification", **settings: Any) -> None:
    """Train the model several times on a small graph, and raise an AssertionError that lists each rule it breaks.

    Args:
        model: A model in any form that `graphssl.fit` takes.
        task: What the graph's labels are: "classification", "multilabel" or "regression".
        settings: Its settings. A short schedule, such as `epochs=30`, makes the check quick.
    """
    if task not in TARGETS:
        raise unknown("task", str(task), TARGETS)
    subject = _Subject(resolve({"model": model, "data": "love_island"}, {"model": settings}, with_preset=False), task)
    problems = []
    with cpu_threads(1):  # The graph is too small to gain from more.
        for check in CHECKS:
            try:
                problems.append(check(subject))
            except GraphSSLError as error:
                problems.append(f"It fails the check that it {check.__name__.strip('_').replace('_', ' ')}: {error}")
    if any(problems):
        raise AssertionError(
            "\n- ".join([f"{subject.settings.model.name} breaks the contract.", *filter(None, problems)])
        )


@dataclass
class _Subject:
    settings: Settings
    task: TaskName

    def toy(self, dense: bool = False) -> Source:
        return toy_source(dense, self.task)

    @cached_property
    def target(self) -> Target:
        return GraphDataModule(self.toy()).graph.target

    def score(self, logits: np.ndarray, nodes: np.ndarray, fitted: Fitted) -> float:
        """In the target's first metric."""
        return score(self.target.metrics[0], self.toy().labels[nodes], fitted.calibration.estimates(logits))

    @cached_property
    def usual(self) -> Fitted:
        return self.fit(self.toy())

    @cached_property
    def last(self) -> Fitted:
        """With the weights of the last step, which validation has not chosen."""
        return self.fit(self.toy(), LAST)

    def fit(self, source: Source, options: dict[str, Any] | None = None, **how: Any) -> Fitted:
        graph = GraphDataModule(source).graph
        return fit_model(self.settings.model, self.settings.model_options | (options or {}), Task(graph, **how))

    def differs(self, logits: np.ndarray, nodes: Any = slice(None)) -> bool:
        head = self.usual.model.selection_criterion.head
        ours, theirs = (head.activate(torch.tensor(each)) for each in (self.usual.logits[nodes], logits))
        return not torch.allclose(ours, theirs, atol=1e-4)


def _learns_the_toy_graph(subject: _Subject) -> str | None:
    for kind, fitted in {"sparse": subject.usual, "dense": subject.fit(subject.toy(dense=True))}.items():
        test = subject.toy().splits[0].test
        if (reached := subject.score(fitted.logits[test], test, fitted)) <= (least := LEAST_SCORE[subject.task]):
            scale = SCALES[subject.target.metrics[0]]
            return (
                f"With {kind} features its {scale.title} on an easy graph is {scale.score_text(reached)}, "
                f"where {scale.score_text(least)} is expected."
            )
    return None


def _moves_every_weight(subject: _Subject) -> str | None:
    found, task = subject.settings.model, Task(GraphDataModule(subject.toy()).graph)
    with isolate_rng(include_cuda=False):
        untrained = build_model(found, subject.settings.model_options, task)
    if not isinstance(untrained, torch.nn.Module):
        return None
    trained = dict(cast(torch.nn.Module, subject.last.model).named_parameters())
    still = [
        name
        for name, start in untrained.named_parameters()
        if start.requires_grad and not is_lazy(start) and start.numel() and torch.equal(start, trained[name])
    ]
    if still:
        return (
            f"These weights never move: {', '.join(still)}. Use them in a loss, remove them, or freeze them with "
            "requires_grad_(False)."
        )
    return None


def _repeats_itself(subject: _Subject) -> str | None:
    if not np.array_equal(subject.usual.logits, subject.fit(subject.toy()).logits):
        return "One seed gives two results. Draw randomness only from the global generators or `batch.generator`."
    return None


def _validates_as_it_predicts(subject: _Subject) -> str | None:
    fitted, (_, val, test) = subject.usual, subject.toy().splits[0]
    if held_out := fitted.history.held_out:  # An ensemble is validated out of fold, so the two can only be near.
        validated = subject.score(held_out.logits, held_out.nodes, fitted)
        is_alike = abs(validated - subject.score(fitted.logits[test], test, fitted)) < 0.2
    else:
        rows = [row for row in fitted.history.validations if row["epoch"] == fitted.history.best_epoch]
        labels = torch.tensor(subject.target.encoded(subject.toy().labels[val]))
        scores = fitted.model.selection_criterion.scores(torch.tensor(fitted.logits[val]), labels)
        is_alike = bool(rows and np.isclose(rows[-1].get("val_loss", np.nan), scores["loss"], rtol=1e-3, atol=1e-5))
    if not is_alike:
        return (
            "Its predictions differ from those that were validated. Pass `training=self.training` to F.dropout, "
            "and do not read `batch.labels` in `forward`."
        )
    return None


def _resumes_exactly(subject: _Subject) -> str | None:
    """It is stopped at its middle validation. An ensemble, which reports none, loses half of its members' states."""
    history = subject.usual.history.validations

    def stop_midway(row: Scores) -> None:
        if row["epoch"] == history[(len(history) - 1) // 2]["epoch"]:
            signal.raise_signal(signal.SIGTERM)

    with tempfile.TemporaryDirectory() as folder:
        state, is_stopped = Path(folder, "last"), False
        try:
            with exit_on_signals():
                subject.fit(subject.toy(), state=state, on_scores=stop_midway)
        except Interrupted:
            is_stopped = True
        for member in sorted(state.glob("*"))[::2]:
            shutil.rmtree(member)
            is_stopped = True
        resumed = subject.fit(subject.toy(), state=state)
    if is_stopped and resumed.history.validations == history and np.array_equal(resumed.logits, subject.usual.logits):
        return None
    return "A resumed run differs from an unbroken one. Keep whatever changes in training in a parameter or a buffer."


def _can_be_replayed_if_it_says_so(subject: _Subject) -> str | None:
    """A GPU's replay is imitated, and compared with the same steps run one by one, and with the Trainer's."""
    if not subject.settings.model.cls.claims_replay():
        return None
    with imitated_replay() as graphs:
        replayed = subject.fit(subject.toy())
        by_trainer = subject.fit(subject.toy(), callbacks=[Callback()])
    if replayed.history.validations != by_trainer.history.validations:
        return (
            "It says that it is replayable, but a replay gives another result. A replay runs no Python, so take what "
            "changes with the step from `batch.progress` or from a buffer that you update in place."
        )
    if sum(graph.replays > 0 for graph in graphs) < 2:
        return (
            "It says that it is replayable, but its steps or its validation cannot be replayed. Override no Lightning "
            "hook, return one optimiser from `self.adam`, and avoid `.item()`, boolean masks and layers that add "
            "self-loops in every call."
        )
    return None


def _predicts_once_saved(subject: _Subject) -> str | None:
    """The saved model meets the same graph or, if it says that it can, one with a further node and one in reverse."""
    with tempfile.TemporaryDirectory() as folder:
        subject.usual.model.save(Path(folder, "best"))
        model = subject.settings.model.cls.load(Path(folder, "best"))
    source, order = subject.toy(), np.arange(NODES)
    if "validation" in subject.usual.model.learnt_from:
        train, val, test = source.splits[0]
        source = replace(source, splits=(Split(np.union1d(train, val), val[:0], test),))
    grown = order
    if model.for_new_nodes("labels")[0] is model:
        order, grown = order[::-1], np.r_[order, 0]
        source = replace(source, edges=NO_EDGES) if model.need == "features" else source

    def logits_of(nodes: np.ndarray) -> np.ndarray:
        assert isinstance(source.attributes, sp.csr_array)
        met = replace(
            source,
            edges=Edges.of_matrix(source.adjacency[nodes][:, nodes]),
            attributes=source.attributes[nodes],
            labels=source.labels[nodes],
            splits=(Split(*(np.flatnonzero(np.isin(nodes, part)) for part in source.splits[0])),),
        )
        return model.classify_grown(DeviceGraph(GraphDataModule(met).graph, torch.device("cpu")), None)[0].numpy()

    with suppress(RuntimeError, IndexError):
        if len(logits_of(grown)) == len(grown) and not subject.differs(logits_of(order), order):
            return None
    return f"Once saved and loaded, it predicts otherwise. Is new_nodes_need really {model.new_nodes_need!r}?"


def _uses_what_its_family_says(subject: _Subject) -> str | None:
    source, family = subject.toy(), subject.settings.model.cls.family
    uses_edges = subject.differs(subject.fit(replace(source, edges=NO_EDGES)).logits)
    if uses_edges == (family == "features"):
        return f"Its family is {family!r}, but its predictions {'do' if uses_edges else 'do not'} depend on the edges."
    assert isinstance(source.attributes, sp.csr_array)
    if family == "graph" and subject.differs(subject.fit(replace(source, attributes=source.attributes[::-1])).logits):
        return "Its family is 'graph', but its predictions depend on the features."
    return None


def _takes_no_validation_labels_as_inputs(subject: _Subject) -> str | None:
    if subject.settings.model.cls.fits_validation:
        return None
    source = subject.toy()
    labels = source.labels.copy()
    labels[source.splits[0].val] = source.target.changed(labels[source.splits[0].val], np.random.default_rng(0))
    if not np.array_equal(subject.last.logits, subject.fit(replace(source, labels=labels), LAST).logits):
        return "It learns from the validation labels, which may only choose among its weights."
    return None


CHECKS: tuple[Callable[[_Subject], str | None], ...] = (
    _learns_the_toy_graph,
    _moves_every_weight,
    _repeats_itself,
    _validates_as_it_predicts,
    _resumes_exactly,
    _can_be_replayed_if_it_says_so,
    _predicts_once_saved,
    _uses_what_its_family_says,
    _takes_no_validation_labels_as_inputs,
)
