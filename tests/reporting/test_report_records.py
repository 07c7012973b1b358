"""Reading and writing records. The other report and plot tests borrow `make_record` from here."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from graphssl.errors import GraphSSLError
from graphssl.reporting.records import load_records, write_records
from graphssl.runs.migrations import FORMAT
from graphssl.runs.record import Record, pack_bits, read_record

FAMILY = {"features": "features", "tsvm": "features"} | dict.fromkeys(
    ["label_propagation", "deepwalk", "planetoid_g"], "graph"
)


def make_record(model="gcn", correct=800, tested=None, **changes):
    """A made-up run. `correct` is a mask over the test nodes, or how many of 1,000 are right."""
    correct = np.arange(1000) < correct if np.isscalar(correct) else np.asarray(correct, bool)
    values = {
        "format": FORMAT,
        "model": model,
        "family": FAMILY.get(model, "joint"),
        "inductive": model in ("features", "manireg", "semiemb", "planetoid_i"),
        "variant": "",
        "recipe": model + changes.get("variant", ""),
        "data": "cora",
        "source_fingerprint": "source",
        "fingerprint": "encoded",
        "split": "public",
        "split_seed": None,
        "labels_per_class": None,
        "seed": 0,
        "val_accuracy": float(correct.mean()),
        "val_macro_f1": None,
        "test_accuracy": float(correct.mean()),
        "test_macro_f1": None,
        "majority_accuracy": 0.3,
        "test_nodes": pack_bits(np.ones(len(correct), bool) if tested is None else tested),
        "test_correct": pack_bits(correct),
        "train_seconds": 1.0,
        "best_epoch": 2,
        "metric": "accuracy",
        "linear": model in ("features", "tsvm", "manireg"),
    } | changes
    values = {f"{part}_score": values.get(f"{part}_{values['metric']}") for part in ("val", "test")} | values
    return Record(identity=repr((model, sorted(changes.items()))), **values)


def save_record(record, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "result.json").write_text(json.dumps(asdict(record)))


def test_every_kind_of_path_is_read_and_a_run_counts_once(tmp_path):
    records = [make_record(seed=seed) for seed in range(3)]
    save_record(records[0], tmp_path / "tree/gcn/0")
    save_record(records[1], tmp_path / "tree/gcn/1")
    write_records([records[2], records[1]], tmp_path / "runs.jsonl")
    assert read_record(tmp_path / "tree/gcn/0") == records[0]
    assert load_records(tmp_path / "runs.jsonl") == records[1:]
    paths = [tmp_path / "runs.jsonl", tmp_path / "tree", tmp_path / "tree/gcn/0/result.json"]
    assert load_records(paths) == records


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": FORMAT + 1}, "Upgrade graphssl"),
        ({"seed": "one"}, "'seed' has the wrong type"),
        ({"test_accuracy": float("nan")}, "not between 0 and 1"),
        ({"test_correct": "5:junk"}, "do not describe the same nodes"),
        ({"family": "other"}, "'family' is not one of"),
    ],
)
def test_bad_values_are_named(tmp_path, change, message):
    save_record(replace(make_record(), **change), tmp_path)
    with pytest.raises(GraphSSLError, match=message):
        read_record(tmp_path)


@pytest.mark.parametrize("content", [b'{"format": 1, "mod', b"[]", b"{}", b"\xff\x00\x80"])
def test_a_damaged_line_is_located(tmp_path, content):
    path = tmp_path / "runs.jsonl"
    write_records([make_record()], path)
    path.write_bytes(path.read_bytes() + content)
    with pytest.raises(GraphSSLError, match="line 2, is damaged"):
        load_records(path)
