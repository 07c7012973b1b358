"""The workers, with jobs that stand in for training."""

import os
from dataclasses import replace

import torch

from graphssl.experiments.plan import Plan
from graphssl.experiments.pool import Pool, WorkerOptions, on_gpu
from graphssl.experiments.settings import resolve
from graphssl.experiments.worker import Failure
from graphssl.training.devices import Placement


def test_jobs_are_spread_over_the_gpus_given(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    settings = resolve({"model": "grand", "data": "love_island", "trainer.devices": "1,3"})
    assert WorkerOptions(jobs_per_gpu=2).slots(Placement.from_flags(settings.trainer), threads=1) == [1, 3, 1, 3]
    plan = Plan.of(replace(settings, trainer={**settings.trainer, "devices": 1}))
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
