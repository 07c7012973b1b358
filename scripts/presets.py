"""Choose presets with `graphssl.tune`, which sees only training and validation labels.

    python scripts/presets.py --models gcn,grand --data cora,citeseer

A search that is stopped, or is given more trials, carries on where it was. Its winner replaces an existing preset
only if it validates better.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import yaml

import graphssl
from graphssl.data.datasets.planetoid import NELL_GRAPHS
from graphssl.data.graph import Source, Split
from graphssl.data.loading import read_source
from graphssl.data.options import DataOptions
from graphssl.experiments.plan import Plan
from graphssl.experiments.search import FINAL_SEEDS, FIRST_SEED, score_trial
from graphssl.experiments.settings import flatten, merge, resolve
from graphssl.models import between, model_class
from graphssl.utils.files import write_json

Preset = dict[str, Any]

ROOT = Path(__file__).parent.parent
HEADING = "# Chosen on validation scores. See docs/models.md for how.\n"

# The paper's width stays, so that speed is compared with PyG on the same model.
FIXED: dict[str, dict[str, Any]] = {"gcn": {"hidden": 16}, "grand": {"averaging": 0.99, "select_by": "last"}}
# NELL has 105 classes, and as few as one label for each, so it needs other ranges. It has no validation nodes, so
# its schedules are fixed and the last weights are kept.
NELL_WALKS = {"walks": 2000, "pretrain_steps": 300, "embedding_lr": 0.01}
NELL_PLANETOID = {**NELL_WALKS, "joint_steps": 100, "hidden": 256}
NELL_FIXED: dict[str, dict[str, Any]] = {
    "gcn": {"one_hot_for_featureless": True},
    "semiemb": {"hidden": 128},
    "deepwalk": NELL_WALKS,
    **dict.fromkeys(("planetoid_g", "planetoid_i", "planetoid_t"), NELL_PLANETOID),
}
NELL_RANGES = {
    "weight_decay": between(1e-7, 5e-4, log=True),
    "context_weight": between(1e4, 1e6, log=True),
    "embedding_scale": between(1.0, 8.0, log=True),
    "smoothness": between(0.001, 10.0, log=True),
    "row_norm": ["length", "sum", "none"],
}


def nell_with_validation(name: str) -> Source:
    """NELL has no validation labels, so they are held out of the training set at rate 0.1.

    Nodes that are test nodes at any rate are left out. The rates number their nodes differently, so features
    identify them. A lower rate is imitated by training on its share of each class, and on at least one label.
    """
    sources = [read_source(DataOptions(name=rate)) for rate in NELL_GRAPHS]

    def signatures(source: Source, part: str) -> list[bytes]:
        assert isinstance(source.attributes, sp.csr_array)
        rows: Any = source.attributes[getattr(source.splits[0], part)]
        return [row.indices.tobytes() + row.data.tobytes() for row in (rows[[i]] for i in range(rows.shape[0]))]

    tested = {signature for source in sources for signature in signatures(source, "test")}
    source = sources[0]
    pool = source.splits[0].train[[signature not in tested for signature in signatures(source, "train")]]
    pool = np.random.default_rng(0).permutation(pool)
    by_class = pd.Series(pool).groupby(source.labels[pool])
    share = {"nell_0.01": 0.1}.get(name, 0.0)
    rest = pool[by_class.cumcount() >= (share * by_class.transform("size")).round().clip(lower=1)]
    val = rest[: len(pool) // 3] if name == "nell_0.1" else rest
    return replace(source, splits=(Split(np.setdiff1d(pool, val), np.sort(val), source.splits[0].test),))


def search(model: str, name: str, current: Preset, trials: int, logs: Path, workers: int | None) -> Preset:
    """The settings that were fixed and the winner's, or `current` if that validates at least as well."""
    is_nell = name in NELL_GRAPHS
    fixed = {**NELL_FIXED.get(model, {}), "select_by": "last"} if is_nell else FIXED.get(model, {})
    if "patience" in model_class(model).arguments():
        fixed = fixed | {"patience": None}  # A preset runs its whole schedule, as its paper does.
    own = {key: values for key, values in model_class(model).search_space.items() if key not in fixed}
    data, folder = nell_with_validation(name) if is_nell else name, logs / f"{model}-{name}"
    tuning = graphssl.tune(
        {"name": model, **fixed},
        data,
        space={key: NELL_RANGES.get(key, values) for key, values in own.items()} if is_nell else None,
        trials=trials,
        workers=workers,
        out=folder,
    )
    tuning.config.unlink()  # The preset takes its place.
    if not current:
        return fixed | tuning.best
    plan = Plan.of(
        resolve(flatten({"model": {"name": model, **current}, "threads": 1}), merge({"data": data}), with_preset=False)
    )
    scores = [score_trial(plan.with_run(seed=FIRST_SEED - 1 - seed)) for seed in range(FINAL_SEEDS)]
    write_json(folder / "rival.json", {"settings": current, "scores": scores})
    print(f"{model} on {name}: the winner validates at {tuning.score:.1%}, and the preset at {fmean(scores):.1%}.")
    return fixed | tuning.best if tuning.score > fmean(scores) else current


def read_presets(path: Path) -> dict[str, Preset]:
    return (yaml.safe_load(path.read_text()) if path.exists() else None) or {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", required=True)
    parser.add_argument("--data", default="cora,citeseer,pubmed")
    parser.add_argument("--trials", type=int, default=30, help="candidates per model and data set")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--logs", type=Path, default=ROOT / "results" / "search")
    parser.add_argument("--presets", type=Path, default=ROOT / "graphssl" / "presets")
    arguments = parser.parse_args()
    for name in arguments.data.split(","):
        for model in arguments.models.split(","):
            path = arguments.presets / f"{model}.yaml"
            current = read_presets(path).get(name, {})
            preset = search(model, name, current, arguments.trials, arguments.logs, arguments.workers)
            path.write_text(HEADING + yaml.safe_dump(read_presets(path) | {name: preset}))


if __name__ == "__main__":
    try:
        main()
    except graphssl.GraphSSLError as error:
        sys.exit(f"error: {error}")
