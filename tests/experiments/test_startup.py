"""What a command loads before it answers."""

import json
import subprocess
import sys

import pandas as pd
import pytest

import graphssl
from graphssl.cli import main
from graphssl.experiments import split_data
from graphssl.runs.record import read_record

TABLES = ["--data.nodes", "nodes.csv", "--data.edges", "edges.csv"]
LISTING_MODULES = """
import json, sys, graphssl.cli
status = graphssl.cli.main(sys.argv[1:])
print(json.dumps([status, list(sys.modules)]))
"""


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = pd.RangeIndex(60)
    pd.DataFrame({"id": ids, "size": ids % 7, "label": list("abc") * 20}).to_csv("nodes.csv", index=False)
    pd.DataFrame({"source": ids, "target": (ids + 3) % 60}).to_csv("edges.csv", index=False)


def in_a_new_process(*words):
    done = subprocess.run([sys.executable, "-c", LISTING_MODULES, *words], capture_output=True, text=True, check=True)
    status, modules = json.loads(done.stdout.splitlines()[-1])
    return status, set(modules), done.stderr


def test_a_small_file_is_refused_before_torch_loads():
    status, modules, error = in_a_new_process("fit", *TABLES, "--data.label", "lable", "--model.lr", "0.1")
    assert status == 1
    assert "lable" in error
    assert modules.isdisjoint({"torch", "scipy.stats", "sklearn"})


def test_a_fit_loads_no_extras_and_its_own_nodes_are_predicted_without_torch():
    status, modules, _ = in_a_new_process("fit", *TABLES, "--model", "gcn", "--model.epochs", "2", "--out", "run")
    assert status == 0
    assert modules.isdisjoint({"matplotlib", "transformers", "scipy.signal"})
    status, modules, _ = in_a_new_process("predict", "run", "--out", "classes.csv", "--embeddings", "embeddings.csv")
    assert status == 0
    assert "torch" not in modules
    assert pd.read_csv("classes.csv")["predicted"].tolist() == graphssl.predict("run")["predicted"].tolist()


def test_files_that_are_read_early_are_read_once_and_give_the_same_run(monkeypatch):
    readings, read = [], split_data.read_source
    monkeypatch.setattr(split_data, "read_source", lambda options: readings.append(options) or read(options))
    flags = ["--model=features", "--seed=3", "--data.label_noise=0.1", "--data.directed=false", "--data=mine"]
    assert main(["fit", *TABLES, *flags, "--out=early"]) == 0
    data = {"name": "mine", "nodes": "nodes.csv", "edges": "edges.csv", "label_noise": 0.1, "directed": False}
    usual = graphssl.fit("features", data, seed=3, out="usual")
    early_options, usual_options = readings
    assert early_options == usual_options
    assert read_record("early").identity == usual.identity


def test_a_misspelt_flag_is_named_before_the_files_are_judged(capsys):
    assert main(["fit", *TABLES, "--data.label", "lable", "--data.ignor", "size"]) == 1
    assert "--data.ignore" in capsys.readouterr().err
