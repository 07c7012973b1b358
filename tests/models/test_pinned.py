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
from graphssl.models import MODELS, model_class

PINS = Path(__file__).with_name("pinned.json")


def measure(model):
    with tempfile.TemporaryDirectory() as folder:
        result = graphssl.fit(short(model), toy_source(), out=folder, quiet=True, trainer={"accelerator": "cpu"})
        curves = pd.read_csv(result.folder / "metrics.csv", index_col="epoch")
        return {
            "identity": result.identity,
            "classes": "".join(name[0] for name in result.predictions["predicted"]),
            "val_loss": pytest.approx(curves["val_loss"][result.best_epoch] if len(curves) else 0, rel=1e-3),
            "defaults": json.loads(json.dumps(model_class(model).arguments().defaults)),
        }


@pytest.mark.parametrize("model", MODELS)
def test_a_model_gives_its_pinned_result(model):
    now, pinned = measure(model), json.loads(PINS.read_text())[model]
    # A default is no part of a run's identity, so a changed one would bring back runs of the old.
    assert now.pop("defaults").items() >= pinned.pop("defaults").items()
    assert now == pinned


if __name__ == "__main__":
    pins = json.loads(PINS.read_text()) if PINS.exists() else {}
    for name in MODELS:
        if (now := measure(name))["identity"] != pins.get(name, {}).get("identity"):
            pins[name] = {**now, "val_loss": now["val_loss"].expected}
        pins[name]["defaults"] = now["defaults"] | pins[name].get("defaults", {})
    PINS.write_text(json.dumps(pins, indent=1) + "\n")
