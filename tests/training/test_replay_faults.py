"""What can go wrong around a replay. Each failure is planted in the imitation, so none of this is a GPU run."""

from collections import Counter
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch.torch_version import TorchVersion
from torch.utils._python_dispatch import TorchDispatchMode
from toy import short, short_flags, toy_source

from graphssl.cli import main
from graphssl.experiments.plan import Plan
from graphssl.experiments.settings import resolve
from graphssl.testing.replay import RecordedGraph, imitated_replay
from graphssl.training import backlog, replay
from graphssl.training.plain_loop import PlainLoop


def fit(model):
    return Plan.of(resolve({"model": model, "data": toy_source(), "trainer.accelerator": "cpu"})).fit()


def assert_same(first, second):
    assert first.history == second.history
    assert np.array_equal(first.logits, second.logits)


def plant(monkeypatch, graphs, number, error):
    """Capture `number` raises at its first activation. The step is captured first, and then the validation."""

    def dispatch(graph, operation, *others, usual=RecordedGraph.__torch_dispatch__):
        if graphs[number:] == [graph] and "relu" in str(operation):
            raise error
        return usual(graph, operation, *others)

    monkeypatch.setattr(RecordedGraph, "__torch_dispatch__", dispatch)


@pytest.mark.parametrize("number", [0, 1], ids=["step", "validation"])
def test_a_capture_without_memory_says_so_and_changes_no_result(number, monkeypatch, capsys):
    expected = fit(short("gcn"))
    with imitated_replay() as graphs:
        plant(monkeypatch, graphs, number, torch.OutOfMemoryError)
        assert_same(fit(short("gcn")), expected)
    assert [graph.replays > 0 for graph in graphs] == [number != 0, number != 1]
    assert capsys.readouterr().err.count("too little memory to replay") == 1


def test_cached_memory_is_released_before_each_capture(monkeypatch):
    with imitated_replay() as graphs:
        captured_before = []
        monkeypatch.setattr(torch.cuda, "empty_cache", lambda: captured_before.append(len(graphs)))
        fit(short("gcn"))
    assert captured_before == [0, 1]


@pytest.mark.parametrize("error", [RuntimeError("operation not permitted"), torch.OutOfMemoryError("no memory")])
def test_an_invalidated_capture_stops_the_run_with_a_remedy_that_works(error, toy_flags, monkeypatch, capsys):
    def end(graph, usual=RecordedGraph.capture_end):
        usual(graph)
        raise torch.AcceleratorError("CUDA error: operation failed due to a previous error during capture")

    monkeypatch.setattr(RecordedGraph, "capture_end", end)
    command = ["fit", *short_flags("gcn"), *toy_flags, "--trainer.accelerator=cpu"]
    with imitated_replay() as graphs:
        plant(monkeypatch, graphs, 0, error)
        assert main(command) == 1
        assert f"for replay: {error}. Run this again in a new process, with --replay false." in capsys.readouterr().err
        assert main([*command, "--replay", "false"]) == 0


@pytest.mark.parametrize(("version", "registered"), [("2.11.0+cu130", 1), ("2.14.0a0+4fdf77b", 0), ("2.14.0", 0)])
def test_a_generator_is_registered_only_where_torch_wants_that(version, registered, monkeypatch):
    expected = fit(short("gcn"))
    monkeypatch.setattr(torch, "__version__", TorchVersion(version))
    with imitated_replay() as graphs:
        assert_same(fit(short("gcn")), expected)
    assert [len(graph.registered) for graph in graphs] == [registered] * 2


def test_a_run_makes_its_gpu_the_current_one_before_any_other_call(monkeypatch):
    cuda, device = MagicMock(), torch.device("cuda", 3)
    with monkeypatch.context() as patches:
        patches.setattr(torch, "cuda", cuda)
        patches.setattr(replay, "_stream", cuda.Stream)
        with replay.own_stream(device):
            pass
    assert cuda.mock_calls[0] == ("set_device", (device,), {})
    cuda.set_device.assert_called_once()


class Counting(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.calls[str(operation)] += 1
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("model", [short("gcn", layers=6), short("grand")], ids=["weights", "losses"])
def test_a_replayed_validation_costs_the_host_three_copies_whatever_the_model(model, monkeypatch):
    counted = []

    def validate(loop, epoch, losses, usual=PlainLoop._validate):
        if not getattr(loop.replayed.get("validation"), "graph", None):
            return usual(loop, epoch, losses)
        with monkeypatch.context() as patches, Counting() as counting:
            patches.setattr(RecordedGraph, "replay", lambda graph: None)  # Its calls are the device's.
            usual(loop, epoch, losses)
        counted.append(counting.calls)

    monkeypatch.setattr(PlainLoop, "_validate", validate)
    with imitated_replay():
        fit(model)
    assert counted[0] == counted[-1] == {"aten.clone.default": 3}


def test_waiting_losses_are_read_together():
    waiting = backlog.Backlog()
    for step in range(5):
        losses = backlog.Joined.of({"a": torch.tensor(step), "b": torch.tensor([0.5])}, torch.device("cpu"))
        waiting.waiting.append(backlog.Validation(step, step, losses, None, dict))
    with Counting() as counting:
        assert [losses for _, losses, _ in waiting.read()] == [{"a": step, "b": 0.5} for step in range(5)]
    assert counting.calls == {"aten.cat.default": 1}


def test_weights_too_large_to_wait_are_scored_at_once(monkeypatch):
    expected = fit(short("planetoid_t"))
    monkeypatch.setattr(backlog, "MOST_UNSCORED_VALUES", 100)
    monkeypatch.setattr("graphssl.training.plain_loop.joined_by_type", None)
    with imitated_replay():
        assert_same(fit(short("planetoid_t")), expected)
