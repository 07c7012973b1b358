"""A small, seeded part of scripts/few_labels.py."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.mark.long
def test_auto_is_on_average_ahead_of_the_best_baseline(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    script = runpy.run_path(str(SCRIPTS / "few_labels.py"))
    problems = [script["problem"](kind, 2, seed=3) for kind in ("stars", "directed", "no features", "heavy tails")]
    scores = pd.DataFrame(map(script["scores"], problems)).drop(columns="seconds")
    assert (scores.pop("auto") - scores.max(axis=1)).mean() > 0.02
