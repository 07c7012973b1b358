"""The entity extraction task, on small folders whose answers are known."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from graphssl import GraphSSLError


@pytest.fixture
def scripts(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    return lambda name: importlib.import_module(name)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_recall_counts_pairs_by_their_best_list(scripts):
    edges = {"a": "flu aspirin", "b": "colds gout", "c": "gout opium", "d": "salt"}
    write(
        {
            "diel_data/diel/list_features.txt": "a 0 2\nb 1\nc\nd 2 2\n",
            "diel_data/diel/hasItem.cfacts": "".join(
                f"hasItem\t{name}\t{item}\n" for name in edges for item in edges[name].split()
            ),
            "diel_data/diel/sim.dict": "cold colds\ngout gout\nopium opium\naspirin aspirin\nkuru kuru\n",
            "diel_data/diel/0/coverage_eva_multiAdded": "cold 1\ngout 1\nopium 2\naspirin 2\nkuru 1\n",
        }
    )
    extraction, corpus = scripts("extraction"), scripts("diel").Corpus.read(Path())
    assert corpus.features.toarray().tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0], [0, 0, 1]]
    scored, held_out = np.array([1, 2, 3]), corpus.held_out(0)
    pairs = extraction.ranked_pairs(corpus, scored, types=np.array([0, 1, 1]), scores=np.array([0.6, 0.8, 0.9]))
    # In order: salt, gout and opium as drugs, then colds and gout as diseases.
    assert extraction.recalls(corpus, held_out, pairs, [1, 3, 5]) == [0, 0.2, 0.6]
    assert extraction.ceiling(corpus, held_out, scored) == 0.6
    with pytest.raises(GraphSSLError, match="for each of two or more types"):
        corpus.seeds(0)


def test_a_task_built_from_glosses_is_solved_by_their_contexts(scripts, monkeypatch):
    random, letters = np.random.default_rng(0), "abcdefghijklmnopqrst"
    lines = []
    for name, file in scripts("wordnet_lists").TYPES.items():
        words = [name + first + second for first in letters[:3] for second in letters]
        for word in words:
            first, second = random.choice(words, 2)
            lines += [f"0 {file} n 01 {word} 0 000 | a kind of {name} such as {first} or {second}"]
    write({"wordnet/data.noun": "\n".join(lines), **{f"wordnet/data.{part}": "" for part in ("verb", "adj", "adv")}})
    scripts("wordnet_lists").build(Path("wordnet"), Path("task"))
    monkeypatch.setattr(sys, "argv", ["", "task", "--models=features", "--top=300", "--runs=1", "--record=recall.json"])
    scripts("extraction").main()
    measured = json.loads(Path("recall.json").read_text())
    (curve,), (ceiling,) = measured["recall"]["features"], measured["ceilings"]
    assert curve[0] < curve[-1] == ceiling > 0.5
