"""`--data.text_model`, with a tiny model made here and with a pretrained one."""

import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import graphssl
from graphssl import GraphSSLError
from graphssl.cli import main
from graphssl.data.encoding import text_model
from graphssl.data.encoding.encoder import Encoder
from graphssl.runs.manifest import read_manifest

sentence_transformers = pytest.importorskip("sentence_transformers")

WORDS = {
    "animal": ["dog", "cat", "horse", "cow", "sheep", "goat", "lion", "tiger", "rabbit", "monkey", "wolf", "zebra"],
    "vehicle": ["car", "bus", "truck", "train", "tram", "van", "taxi", "bicycle", "tractor", "jeep", "ship", "sedan"],
}
# The last four words of each kind are new, so only a model that knows them can classify them.
NODES, NEW = (
    pd.DataFrame([(word, kind) for kind in WORDS for word in WORDS[kind][part]], columns=["name", "label"])
    for part in (slice(8), slice(8, None))
)
NODES = pd.concat([NODES] * 4, ignore_index=True)


def save_tiny_model(folder, seed=0, **settings):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models

    words = ["?", *WORDS["animal"], *WORDS["vehicle"], "🐶", "🚗"]
    vectors = np.random.default_rng(seed).normal(0, 0.1, (len(words), 20)).astype(np.float32)
    vectors[1:13, 0] += 2
    tokenizer = Tokenizer(models.WordLevel({word: place for place, word in enumerate(words)}, "?"))
    sentence_transformers.SentenceTransformer(modules=[StaticEmbedding(tokenizer, vectors)], **settings).save(
        folder, create_model_card=False
    )


@pytest.fixture(autouse=True)
def embedded(tmp_path, monkeypatch):
    """Every text that reaches a model."""
    monkeypatch.setenv("GRAPHSSL_TEXT_CACHE", str(tmp_path / "cache"))
    texts, encode = [], sentence_transformers.SentenceTransformer.encode
    monkeypatch.setattr(
        sentence_transformers.SentenceTransformer,
        "encode",
        lambda self, batch, **how: texts.extend(batch) or encode(self, batch, **how),
    )
    return texts


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def fit(name, **options):
    data = {"nodes": NODES, "id": "none", "text": "name", "text_model": name}
    return graphssl.fit({"name": "features", "select_by": "last"}, data | options, quiet=True)


def accuracy_on_new_words(run, **options):
    return (graphssl.predict(run.folder, {"nodes": NEW[["name"]], **options})["predicted"] == NEW["label"]).mean()


def test_each_text_is_embedded_once_and_new_words_are_understood(embedded, offline):
    save_tiny_model("tiny")
    run, without = fit("tiny"), fit(None)
    fit("tiny", split_seed=1)
    assert sorted(embedded) == sorted(set(NODES["name"])) and run.setup != without.setup
    assert accuracy_on_new_words(run) == 1 > accuracy_on_new_words(without)
    blank = graphssl.predict(run.folder, pd.DataFrame({"name": ["", " "], "other": [1, 2]}))
    assert blank["p_animal"].between(0.05, 0.95).all()
    losses = graphssl.explain(run, NODES, suspects=False, quiet=True).importance
    assert losses["input"].tolist() == ["name"] and losses["loss"][0] > 0.3


def test_a_benchmark_shares_the_embeddings_and_new_nodes_join_the_kept_graph(embedded, offline):
    save_tiny_model("tiny")
    edges = pd.DataFrame({"source": range(0, 64, 2), "target": range(1, 64, 2)})
    data = {"nodes": NODES.rename_axis("id").reset_index(), "edges": edges, "text": "name", "text_model": "tiny"}
    report = graphssl.benchmark(["features"], data, seeds=2, workers=1, out="table", quiet=True)
    run = graphssl.fit({"name": "gcn", "select_by": "last"}, data, quiet=True)
    assert len(report.records) == 2 and sorted(embedded) == sorted(set(NODES["name"]))
    new = pd.DataFrame({"id": [64], "name": ["wolf"]}), pd.DataFrame({"source": [64], "target": [0]})
    assert graphssl.predict(run.folder, new)["predicted"].tolist() == ["animal"]
    assert graphssl.explain(run, suspects=False, quiet=True).importance["input"][0] == "name"


def test_predict_takes_only_the_revision_that_was_trained_with(offline):
    save_tiny_model("tiny")
    run = fit("tiny")
    shutil.move("tiny", "moved")
    save_tiny_model("tiny", seed=1)
    with pytest.raises(GraphSSLError, match="has changed or is not on this machine"):
        accuracy_on_new_words(run)
    with pytest.raises(GraphSSLError, match="not the text model that the run was trained with"):
        accuracy_on_new_words(run, text_model="tiny")
    assert accuracy_on_new_words(run, text_model="moved") == 1


def test_a_run_folder_downloads_nothing(offline, monkeypatch):
    save_tiny_model("tiny")
    run = fit("tiny")
    manifest = json.loads((run.folder / "run.json").read_text())
    (embedded,) = [role for role in manifest["encoder"]["roles"] if role["role"] == "embedded"]
    embedded["model"] = ["someone/model", "a" * 40]
    (run.folder / "run.json").write_text(json.dumps(manifest))
    monkeypatch.setattr(text_model, "_load", lambda *_, **__: pytest.fail("It tried to load the model."))
    with pytest.raises(GraphSSLError, match="Give its name to download it"):
        accuracy_on_new_words(run)


def test_a_models_own_code_is_never_run(offline):
    save_tiny_model("tiny")
    Path("tiny/own.py").write_text("open('ran', 'w').close()\nclass Module: ...\n")
    Path("tiny/modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]))
    with pytest.raises(GraphSSLError, match="needs code of its own"):
        fit("tiny")
    assert not Path("ran").exists()


def test_what_is_missing_gets_one_line(offline, monkeypatch, capsys):
    NODES.to_csv("nodes.csv", index_label="id")

    def error_of(*flags):
        assert main(["fit", "--data.nodes", "nodes.csv", "--data.text_model", "someone/model", *flags]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    assert "Name one with --data.text" in error_of()
    assert "Cannot load the text model 'someone/model'" in error_of("--data.text", "name")
    monkeypatch.setattr(text_model, "find_spec", lambda name: None)
    assert "graphssl[text]" in error_of("--data.text", "name")


def test_text_without_words_is_embedded(offline):
    save_tiny_model("tiny")
    nodes = NODES.assign(name=NODES["label"].map({"animal": "🐶", "vehicle": "🚗"}))
    run = fit("tiny", nodes=nodes, keep="name")
    assert run.test_score == 1 and not run.left_out
    assert graphssl.predict(run.folder, pd.DataFrame({"name": ["🚗"]}))["predicted"].tolist() == ["vehicle"]
    with pytest.raises(GraphSSLError, match="'name' is left out: no words"):
        fit("tiny", nodes=NODES.assign(name="", x=np.arange(64) % 5))


@pytest.mark.parametrize(
    ("settings", "prompt"),
    [
        ({}, None),
        ({"prompts": {"query": "Q: ", "passage": "P: "}}, "P: "),
        ({"prompts": {"document": "D: ", "own": "O: "}, "default_prompt_name": "own"}, "O: "),
        ({"prompts": {"Classification": "C: ", "own": "O: "}, "default_prompt_name": "own"}, "C: "),
    ],
)
def test_a_models_prompt_is_used_in_training_and_prediction(settings, prompt, offline, monkeypatch):
    save_tiny_model("tiny", **settings)
    prompts, encode = set(), sentence_transformers.SentenceTransformer.encode
    monkeypatch.setattr(
        sentence_transformers.SentenceTransformer,
        "encode",
        lambda self, batch, **how: prompts.add(how["prompt"]) or encode(self, batch, **how),
    )
    accuracy_on_new_words(fit("tiny"), text_model="tiny")
    assert prompts == {prompt}


def test_a_partial_download_is_not_taken_for_the_model(offline, monkeypatch):
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(Path("hub").resolve()))
    monkeypatch.setattr(text_model, "_load", lambda *_, **__: None)  # Offline, the library loads whatever is there.
    repository, commit = Path("hub/models--someone--model"), "a" * 40

    def add(path, content="{}"):
        (repository / path).parent.mkdir(parents=True, exist_ok=True)
        (repository / path).write_text(content)

    add("refs/main", commit)
    add(f"snapshots/{commit}/config.json")
    add(f"snapshots/{commit}/model.safetensors")
    modules = json.dumps([{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}])
    for missing in [
        (f"snapshots/{commit}/modules.json", modules),
        (f".no_exist/{commit}/config_sentence_transformers.json",),
        (f"snapshots/{commit}/1_Pooling/config.json",),
    ]:
        with pytest.raises(GraphSSLError, match="only a part of the text model"):
            text_model.TextModel.asked_for("someone/model")
        add(*missing)
    assert text_model.TextModel.asked_for("someone/model").revision == commit

    # A mirror's answer that a file does not exist leaves no mark by itself.
    shutil.rmtree(repository / ".no_exist")
    (error := FileNotFoundError()).__cause__ = cause = OSError()
    cause.response = Mock(status_code=404)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=error))
    assert text_model.TextModel.asked_for("someone/model").revision == commit


def test_a_pretrained_model_knows_words_that_training_never_saw(real_data):
    """Like the tests of the real graphs, it needs a download, here of 90 MB."""
    run = fit("sentence-transformers/all-MiniLM-L6-v2")
    assert accuracy_on_new_words(run) == 1
    assert len(Encoder.from_json(read_manifest(run.folder).encoder).text_model.revision) == 40
