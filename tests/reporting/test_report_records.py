"""Reading and writing records. The other report and plot tests borrow their made-up runs from here."""

import json
from dataclasses import asdict, replace
from hashlib import sha256

import numpy as np
import pytest

from graphssl.reporting.records import load_records, write_records
from graphssl.runs.migrations import FORMAT
from graphssl.runs.record import Record, pack_bits, read_record
from graphssl.runs.scores import scores_of, scores_on_test
from graphssl.targets import Answers, Classes
from graphssl.utils.errors import GraphSSLError

FAMILY = dict.fromkeys(["features", "tsvm", "mlp"], "features") | dict.fromkeys(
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
    return Record(identity=sha256(repr((model, sorted(changes.items()))).encode()).hexdigest()[:16], **values)


def seeds(model, correct, count=3, **changes):
    return [make_record(model, correct + seed - 1, seed=seed, **changes) for seed in range(count)]


def on_random_splits(model, correct, split_seeds=range(3), inputs="encoded", **changes):
    return [
        make_record(model, correct + n % 3 - 1, split="random", split_seed=n, fingerprint=f"{inputs}{n}", **changes)
        for n in split_seeds
    ]


def rare_label_run(model, signal, nodes=2000, seed=0, **changes):
    """A run scored as a real one is, on a label that one node in 25 has. It never answers that label."""
    labels = (np.arange(nodes) % 25 == 0).astype(int)
    chances = 0.5 / (1 + np.exp(np.random.RandomState(seed).normal(size=nodes) - signal * labels))
    answers = labels, np.c_[1 - chances, chances], np.zeros(nodes, int)
    given, everyone = (Classes([0, 1]), "roc_auc", answers[0]), np.arange(nodes)
    scores = scores_of("val", *given, Answers(*answers[1:]))
    scores |= scores_on_test(*given, (everyone[:0], everyone[:0], everyone), Answers(*answers[1:]))
    return make_record(model, **{"metric": "roc_auc", "data": "fraud", "seed": seed, **scores, **changes})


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
        ({"test_influence": {"roc_auc": "AAAA"}}, "do not describe the same nodes"),
        ({"test_influence": {"roc_auc": 1}}, "do not describe the same nodes"),
        ({"test_roc_auc": 1.5}, "not between 0 and 1"),
        ({"control": "other"}, "'control' is neither"),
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


def test_the_evidence_does_not_grow_with_the_test_nodes(tmp_path):
    run = rare_label_run("gcn", 1.0, nodes=100_000)
    save_record(run, tmp_path)
    assert read_record(tmp_path) == run
    assert set(run.test_influence) == {"macro_f1", "roc_auc", "average_precision"}
    assert len(json.dumps(run.test_influence)) < 2200
