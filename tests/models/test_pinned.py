"""Each model's result on the toy graph. A change to one needs a higher `version`, so that older runs are not reused.

To pin a new model or version, run this file as a script. It leaves the other entries as they are.
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from toy import short, toy_source

import graphssl
from graphssl.models import MODELS

PINS = Path(__file__).with_name("pinned.json")


def measure(model):
    with tempfile.TemporaryDirectory() as folder:
        result = graphssl.fit(short(model), toy_source(), out=folder, quiet=True, trainer={"accelerator": "cpu"})
        losses = pd.read_csv(result.folder / "metrics.csv", index_col="epoch")["val_loss"]
        return {
            "identity": result.identity,
            "classes": "".join(name[0] for name in result.predictions["predicted"]),
            "val_loss": pytest.approx(losses[result.best_epoch], rel=1e-3),
        }


@pytest.mark.parametrize("model", MODELS)
def test_a_model_gives_its_pinned_result(model):
    assert measure(model) == json.loads(PINS.read_text())[model]


if __name__ == "__main__":
    pins = json.loads(PINS.read_text()) if PINS.exists() else {}
    for name in MODELS:
        if (now := measure(name))["identity"] != pins.get(name, {}).get("identity"):
            pins[name] = {**now, "val_loss": now["val_loss"].expected}
    PINS.write_text(json.dumps(pins, indent=1) + "\n")
