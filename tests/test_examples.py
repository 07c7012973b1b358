"""Every program in examples/ runs as written, outside the checkout, with its schedules and seeds cut short."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest
import wandb
from wandb_files import isolate, read_runs

import graphssl

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.py"))


def compared(folder):
    return set(pd.read_csv(f"runs/{folder}/report.csv")["model"])


def has_two_tested_wandb_runs():
    wandb.teardown()  # The client's service completes its files.
    return [{"val_accuracy", "test_accuracy"} <= set().union(*run.history) for run in read_runs(Path())] == [True] * 2


OUTCOMES = {
    "own_trainer": has_two_tested_wandb_runs,
    "residual_gcn": lambda: compared("residual_gcn") == {"gcn", "ResidualGCN"},
    "context_sampler": lambda: compared("sampler") == {"planetoid_t", "Anchored"},
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs(example, short_schedules, request, monkeypatch, tmp_path, capsys):
    def benchmark(*arguments, usual=graphssl.benchmark, **settings):
        return usual(*arguments, **settings | {"seeds": 2, "workers": 0})

    if '"cora"' in example.read_text():
        request.getfixturevalue("real_data")
    isolate(monkeypatch, tmp_path / "home")
    monkeypatch.setattr(graphssl, "benchmark", benchmark)
    monkeypatch.setattr(sys, "argv", [str(example)])
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")  # `seed_everything` sets both, and they must not outlast the test.
    monkeypatch.setenv("PL_SEED_WORKERS", "0")
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
    assert example.stem not in OUTCOMES or OUTCOMES[example.stem]()
