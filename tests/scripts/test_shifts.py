"""A small, seeded part of scripts/shifts.py."""

import runpy
from pathlib import Path

import pandas as pd

SCRIPTS = Path(__file__).parents[2] / "scripts"
CASES = [
    ("shifted column", "regression", False),
    ("new categories", "multilabel", False),
    ("selected labels", "classification", True),
    ("blanks", "multilabel", True),
    ("new patients", "regression", True),
    ("lasting rise", "regression", True),
]


def test_an_expected_score_is_near_what_is_delivered_and_the_refit_gains(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    script = runpy.run_path(str(SCRIPTS / "shifts.py"))
    problems = [script["problem"](*case, seed=20, nodes=2400) for case in CASES]
    runs = pd.DataFrame(script["scores"](each, {"name": "auto", "effort": 0.3}) for each in problems)
    errors = (runs["expected"] - runs["delivered"]).dropna()
    assert {0, 1} <= set(errors.index)
    assert (errors.abs() > 0.05).sum() <= 1 and errors.max() < 0.15
    assert (runs["delivered"] - runs["before_refit"]).median() > 0
