"""Threads and deterministic algorithms."""

import sys
import time
from multiprocessing import cpu_count

import psutil
import pytest
import torch
from processes import started, wait_until
from toy import toy_source

import graphssl
from graphssl.data.graph import GraphSize
from graphssl.training import threads
from graphssl.training.seeding import deterministic_algorithms


@pytest.mark.parametrize(
    ("size", "is_dense", "expected"),
    [
        (GraphSize(2708, 60_000, 1433), False, 1),
        (GraphSize(2708, 60_000, 1433), True, 16),
        (GraphSize(11_758, 1_150_000, 10), False, 10),
        (GraphSize(2_400_000, 360_000_000, 100), False, 16),
    ],
)
def test_threads_follow_the_size_of_the_work(size, is_dense, expected, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 16)
    monkeypatch.setattr(threads, "cpu_count", lambda: 64)
    assert threads.threads_for(size, is_dense) == expected


def test_a_small_fit_takes_one_thread_and_leaves_the_callers_as_they_were():
    torch.set_num_threads(2)
    try:
        assert graphssl.fit({"name": "gcn", "epochs": 2}, toy_source(), quiet=True).threads == 1
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs libgomp")
def test_on_shared_cores_a_sleeping_team_stops_the_spinning_and_then_leaves():
    def work_and_count():
        busy_until = time.monotonic() + 0.2
        while time.monotonic() < busy_until:
            torch.ones(2**18).sin()
        return psutil.Process().num_threads()

    cores = psutil.Process().cpu_affinity()
    with started([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            rival.cpu_affinity(cores[:1])
            psutil.Process().cpu_affinity(cores[:1])
            before = psutil.Process().num_threads()
            with threads.cpu_threads(2):
                crowded = wait_until(lambda: (count := work_and_count()) > before + cpu_count() and count)
        finally:
            psutil.Process().cpu_affinity(cores)
    assert wait_until(lambda: psutil.Process().num_threads() <= crowded - cpu_count())


def test_an_operation_with_no_deterministic_form_runs_and_is_named_once(capsys):
    with deterministic_algorithms(True):
        assert torch.are_deterministic_algorithms_enabled()
        for _ in range(3):
            assert torch.zeros(3).put_(torch.tensor([1]), torch.ones(1)).sum() == 1
    assert capsys.readouterr().err == "put_ has no deterministic form here, so this seed may give another result.\n"
    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.utils.deterministic.fill_uninitialized_memory
