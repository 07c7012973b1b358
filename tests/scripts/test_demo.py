"""The first command, with Cora and without."""

import runpy
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest

from graphssl.cli import main
from graphssl.data.datasets import downloads

DEMO = Path(__file__).parents[2] / "scripts" / "demo.py"


@pytest.fixture
def demo(short_schedules, monkeypatch, capsys):
    def run():
        monkeypatch.setattr("sys.argv", [str(DEMO), "--seeds=2", "--workers=0", "--out=the demo"])
        runpy.run_path(str(DEMO), run_name="__main__")
        return capsys.readouterr()

    return run


class Refusing(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def no_cora(monkeypatch, tmp_path):
    """An empty data folder, and a server that answers every request with an error."""
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(downloads, "PLANETOID_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(downloads, "RETRIES", 0)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GRAPHSSL_DATA", str(tmp_path / "data"))
        yield
        server.shutdown()


def test_it_explains_love_island_and_goes_on_to_cora(real_data, demo):
    shown = demo().out
    parts = [
        "Verdict on love_island",
        "What this means",
        "Verdict on cora",
        str(Path("the demo/report.html").resolve()),
    ]
    assert sorted(parts, key=shown.index) == parts
    on_cora = pd.read_csv("the demo/report.csv").query("data == 'cora'")
    assert set(on_cora["family"]) == {"features", "graph", "joint"}


def test_without_cora_it_says_so_in_a_line_and_its_three_commands_work(no_cora, demo):
    out, err = demo()
    lines = out.splitlines()
    assert [line[:15] for line in lines if "Cora" in line or "ind.cora" in line] == ["Cora is skipped"]
    assert not err
    for line in lines[-3:]:
        program, *words = shlex.split(line)
        assert (program, main(words)) == ("graphssl", 0)
