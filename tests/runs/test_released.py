"""What a release wrote still opens. The files under `released/` are never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from graphssl.cli import main
from graphssl.reporting.records import load_records
from graphssl.runs.migrations import FORMAT

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request):
    return shutil.copytree(RELEASED / f"format_{request.param}", Path("stored"))


@pytest.mark.parametrize(("model", "tables"), [("planetoid_i", ["nodes"]), ("gcn", ["nodes", "edges"])])
def test_stored_weights_and_preprocessing_predict_as_they_did(stored, model, tables):
    flags = [f"--data.{table}={stored / table}.csv" for table in tables]
    assert main(["predict", str(stored / model), *flags, "--out=again.csv"]) == 0
    now, then = (pd.read_csv(path, dtype={"node": str}) for path in ("again.csv", stored / model / "predictions.csv"))
    assert now[["node", "predicted"]].equals(then[["node", "predicted"]])
    assert np.allclose(now.filter(like="p_"), then.filter(like="p_"), atol=1e-5)


def test_stored_runs_are_reported_and_drawn(stored):
    assert load_records(stored / "records.jsonl") == load_records([stored / "gcn", stored / "planetoid_i"])
    assert main(["report", str(stored)]) == 0
    assert set(pd.read_csv(stored / "report.csv")["model"]) == {"gcn", "planetoid_i"}
    assert main(["plot", str(stored / "gcn")]) == 0
    assert {path.stem for path in (stored / "gcn" / "figures").iterdir()} == {"network", "curves", "confusion"}
