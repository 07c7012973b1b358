"""Downloads, from a server on loopback that holds a tiny graph in the Planetoid format."""

import hashlib
import http.server
import pickle
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp

from graphssl import GraphDataModule, GraphSSLError
from graphssl.cli import main
from graphssl.data.datasets import downloads, planetoid

LABELS = np.eye(2)[np.arange(12) % 2]
FEATURES = sp.csr_matrix(np.eye(12, dtype=np.float32))
TEST = [11, 9, 10]
PARTS = {
    "allx": FEATURES[:8],
    "ally": LABELS[:8],
    "y": LABELS[:4],
    "tx": FEATURES[TEST],
    "ty": LABELS[TEST],
    "graph": {node: [(node + 2) % 12] * 2 for node in range(12)},
}
FIT = ["fit", "--model", "features", "--model.epochs", "5", "--data.root", "data", "--data"]


@pytest.fixture
def served(tmp_path, monkeypatch):
    folder = tmp_path / "served"
    folder.mkdir()
    contents = {part: pickle.dumps(value) for part, value in PARTS.items()} | {"test.index": b"11\n9\n10\n"}
    checksums = {}
    with tarfile.open(folder / "nell.tar.gz", "w:gz") as archive:
        for part, content in contents.items():
            (folder / f"ind.cora.{part}").write_bytes(content)
            archive.add(folder / f"ind.cora.{part}", f"nell_data/ind.nell.0.1.{part}")
            for prefix in ("cora/ind.cora", "nell/ind.nell.0.1"):
                checksums[f"{prefix}.{part}"] = hashlib.sha256(content).hexdigest()
        archive.add(folder / "ind.cora.y", "../stray")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "PLANETOID_URL", url)
        monkeypatch.setattr(downloads, "NELL_URL", f"{url}/nell.tar.gz")
        monkeypatch.setattr(downloads, "CHECKSUMS", checksums)
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
        monkeypatch.setattr(planetoid, "VAL_NODES", 4)
        yield folder
        server.shutdown()


def test_jobs_that_start_together_all_get_the_graph(served, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        graphs = list(pool.map(lambda _: GraphDataModule("cora", root="data").graph, range(4)))
    for graph in graphs:
        assert graph.source.labels.tolist() == [0, 1] * 4 + [-1, 1, 0, 1]
        assert graph.columns.joined_counts().diagonal().tolist() == [1] * 8 + [0, 1, 1, 1]
    assert len(list((tmp_path / "data" / "cora").iterdir())) == 7


def test_a_filled_folder_is_only_read(served, tmp_path):
    GraphDataModule("cora", root="data")
    for file in served.iterdir():
        file.unlink()
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "data").rglob("*")}
    assert main([*FIT, "cora"]) == 0
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "data").rglob("*")} == before


def test_only_known_members_leave_the_nell_archive(served, tmp_path):
    assert GraphDataModule("nell_0.1", root="data").graph.source.adjacency.max() == 2
    assert not list(tmp_path.rglob("stray"))


@pytest.mark.parametrize(
    ("fault", "cause"), [("missing", "could not be downloaded"), ("altered", "failed its checksum")]
)
def test_a_failed_download_names_the_file_and_its_place(served, tmp_path, capsys, fault, cause):
    file = served / "ind.cora.tx"
    file.unlink() if fault == "missing" else file.write_bytes(b"<html>")
    assert main([*FIT, "cora"]) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert cause in message and "ind.cora.tx" in message and "put it in data/cora" in message
    assert not (tmp_path / "data" / "cora" / "ind.cora.tx").exists()


def test_a_damaged_file_is_neither_parsed_nor_replaced(served, tmp_path, capsys):
    GraphDataModule("cora", root="data")
    index = tmp_path / "data" / "cora" / "ind.cora.test.index"
    index.write_text("11\n9\n")
    assert main([*FIT, "cora"]) == 1
    assert "data/cora/ind.cora.test.index is damaged" in capsys.readouterr().err
    assert index.read_text() == "11\n9\n"


def test_a_heterophilous_graph_is_fetched_and_verified(served, monkeypatch):
    part = np.arange(12) % 3
    masks = {
        f"{name}_masks": np.stack([part == index, part == (index + 1) % 3])
        for index, name in enumerate(["train", "val", "test"])
    }
    np.savez(served / "actor.npz", node_features=np.eye(12), node_labels=np.arange(12) % 2, edges=[[0, 1]], **masks)
    monkeypatch.setattr(downloads, "HETEROPHILOUS_URL", downloads.PLANETOID_URL)
    downloads.CHECKSUMS["heterophilous/actor.npz"] = "0" * 64
    with pytest.raises(GraphSSLError, match="failed its checksum"):
        GraphDataModule("actor", root="data")
    downloads.CHECKSUMS["heterophilous/actor.npz"] = hashlib.sha256((served / "actor.npz").read_bytes()).hexdigest()
    assert GraphDataModule("actor", root="data", split_index=1).graph.split.train.tolist() == [1, 4, 7, 10]


def test_a_dropped_connection_is_tried_again(served, monkeypatch):
    serve, asked = http.server.SimpleHTTPRequestHandler.do_GET, []

    def drop_the_first(handler):
        asked.append(handler.path)
        if len(asked) > 1:
            serve(handler)

    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "do_GET", drop_the_first)
    assert main([*FIT, "cora"]) == 0
    assert asked[0] == asked[1]
