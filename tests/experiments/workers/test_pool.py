"""The workers, with jobs that stand in for training."""

import os
from types import SimpleNamespace

import psutil
import pytest
import torch

from graphssl.data.graph import GraphSize
from graphssl.experiments.plan import Plan
from graphssl.experiments.settings import resolve
from graphssl.experiments.workers import slots
from graphssl.experiments.workers.pool import Pool, on_gpu
from graphssl.experiments.workers.slots import WorkerOptions
from graphssl.experiments.workers.worker import Failure
from graphssl.fitting import explaining_failures
from graphssl.training.devices import Placement
from graphssl.training.replay import FailedCapture


def test_jobs_are_spread_over_the_gpus_given(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    settings = resolve({"model": "grand", "data": "love_island", "trainer.devices": "1,3"})
    plan = Plan.of(settings.on_one_device())
    assert WorkerOptions(jobs_per_gpu=2).slots(Placement.from_flags(settings.trainer), [plan]) == [1, 3, 1, 3]
    assert on_gpu(plan, 3).placement.trainer_arguments()["devices"] == [3]


def test_a_broken_gpu_is_retired_and_fails_no_job():
    def job(plan):
        if plan.placement.devices == [1]:
            raise torch.AcceleratorError("CUDA error: uncorrectable ECC error")
        return plan.placement.devices[0], os.getpid()

    plan = Plan.of(resolve({"model": "features", "data": "love_island"}))
    with Pool([0, 1]) as pool:
        answers = [answer for _, answer in pool.run(job, [plan.with_run(seed=seed) for seed in range(6)])]
    assert len(answers) == 6
    assert not any(isinstance(answer, Failure) for answer in answers)
    assert {gpu for gpu, _ in answers} == {0}


def test_a_job_that_breaks_its_gpu_fails_alone():
    def job(plan):
        if plan.settings.run.seed == 0:
            raise torch.AcceleratorError("CUDA error: device-side assert triggered")
        return "done"

    plan = Plan.of(resolve({"model": "features", "data": "love_island"}))
    with Pool([0]) as pool:
        answers = [answer for _, answer in pool.run(job, [plan.with_run(seed=seed) for seed in range(3)])]
    assert answers == [Failure("The GPU failed: CUDA error: device-side assert triggered", True), "done", "done"]


def test_a_worker_whose_capture_failed_gets_no_other_job():
    def job(plan):
        if plan.settings.run.seed == 1:
            raise FailedCapture("invalidated")
        return os.getpid()

    plan = Plan.of(resolve({"model": "features", "data": "love_island"}))
    with Pool([0]) as pool:
        before, failure, *after = (
            answer for _, answer in pool.run(job, [plan.with_run(seed=seed) for seed in range(4)])
        )
    assert failure.message == "invalidated"
    assert before != after[0] == after[1]


@pytest.mark.parametrize(
    ("cores", "gpu_gib", "nodes", "jobs"), [(64, 80, 3000, 8), (6, 80, 3000, 3), (64, 11, 3000, 5), (64, 24, 2e6, 1)]
)
def test_small_jobs_share_a_gpu_as_cores_and_memory_allow(cores, gpu_gib, nodes, jobs, monkeypatch):
    plan = Plan.of(resolve({"model": "gcn", "data": "love_island", "threads": 1, "trainer.accelerator": "cpu"}))
    plan.data.size = GraphSize(int(nodes), int(30 * nodes), 10)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gpu_gib * 2**30))
    monkeypatch.setattr("graphssl.training.threads.cpu_count", lambda: cores)
    monkeypatch.setattr(slots, "free_memory", lambda: 2**38)
    assert WorkerOptions().slots(Placement("cuda", [0, 1], 1), [plan]) == [0, 1] * jobs


def test_a_job_that_fills_a_shared_gpu_is_tried_again_alone(tmp_path):
    def job(plan):
        """Seed 1 fits only while no other worker lives, and seed 2 never does."""
        (tmp_path / f"{os.getpid()}.pid").touch()
        seed, alive = plan.settings.run.seed, [psutil.pid_exists(int(each.stem)) for each in tmp_path.glob("*.pid")]
        with (tmp_path / f"{seed}.tries").open("a") as tries:
            is_first_try = tries.tell() == 0
            tries.write("x")
        if seed == 2 or (seed == 1 and (is_first_try or sum(alive) > 1)):
            with explaining_failures(plan.settings.model):
                raise torch.OutOfMemoryError if seed == 1 else torch.AcceleratorError("CUDA error: out of memory")
        return "done"

    plan = Plan.of(resolve({"model": "features", "data": "love_island"}))
    with Pool([0, 0]) as pool:
        plans = [plan.with_run(seed=seed) for seed in range(6)]
        answers = {plan.settings.run.seed: answer for plan, answer in pool.run(job, plans)}
    assert answers.pop(2).message.startswith("Out of memory on the GPU.")
    assert list(answers.values()) == ["done"] * 5
    assert [len((tmp_path / f"{seed}.tries").read_text()) for seed in range(6)] == [1, 2, 2, 1, 1, 1]
