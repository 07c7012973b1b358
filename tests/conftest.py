import os
from pathlib import Path

# Before torch loads. Threads that spin while they wait make a test on a busy machine a hundred times slower.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

import pytest
import torch
from toy import toy_source, write_tables

from graphssl.training.schedule import Schedule

torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not os.environ.get("GRAPHSSL_TEST_LONG"):
        pytest.skip("takes long: set GRAPHSSL_TEST_LONG")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Default run folders land in the test's own folder, and W&B can reach no real host."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def real_data():
    root = os.environ.get("GRAPHSSL_DATA")
    if not root or not Path(root, "cora").is_dir():
        pytest.skip("needs the real graphs: set GRAPHSSL_DATA to the absolute path of a folder that holds them")
    return Path(root)


@pytest.fixture
def short_schedules(monkeypatch):
    """Every network of this process trains for a twentieth of its schedule."""
    usual = Schedule.scaled
    monkeypatch.setattr(Schedule, "scaled", lambda schedule, factor: usual(schedule, factor / 20))


@pytest.fixture
def toy_flags(tmp_path):
    """The flags that read the toy graph from two CSV files."""
    nodes, edges = write_tables(toy_source(), tmp_path)
    return ["--data.nodes", str(nodes), "--data.edges", str(edges)]
