"""The examples of the README and the docs run as written, outside the checkout, with their schedules cut short."""

import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from wandb_files import isolate

from graphssl.cli import main
from graphssl.experiments import benchmark, search
from graphssl.experiments.slots import WorkerOptions
from graphssl.models import base

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    return [
        block for block in BLOCK.findall(PAGES[page].read_text("utf-8")) if block[0] in ("sh", "python") or block[1]
    ]


@pytest.fixture
def hurried(real_data, monkeypatch, tmp_path):
    seeds, start_search = benchmark._seeds, search.Search.__init__
    monkeypatch.setattr(benchmark, "_seeds", lambda value: seeds(value)[:2])
    monkeypatch.setattr(
        search.Search,
        "__init__",
        lambda self, base, space, _, *others, **named: start_search(self, base, space, 1, *others, **named),
    )
    monkeypatch.setattr(WorkerOptions, "slots", lambda *_: [])
    monkeypatch.syspath_prepend(tmp_path)
    isolate(monkeypatch, tmp_path / "home")

    def fit_briefly(network, task, pace, usual=base.fit_network):
        is_checked = network.shape["nodes"] == 120  # check_model needs its whole schedule.
        return usual(network, task if is_checked else replace(task, effort=0.01), pace)

    monkeypatch.setattr(base, "fit_network", fit_briefly)
    yield
    sys.modules.pop("my_models", None)


def run_page(page):
    names = {}
    for language, file, text in blocks(page):
        if file:
            Path(file).write_text(text, "utf-8")
        elif language == "python":
            exec(text, names)
        else:
            for program, *arguments in (
                shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines()
            ):
                assert (program, main(arguments)) == ("graphssl", 0), arguments


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and page != "own-models.md"])
def test_a_pages_examples_run(page, hurried):
    run_page(page)


def test_a_pyg_model_in_a_file_reaches_a_tuned_latex_table(hurried):
    run_page("own-models.md")
    assert sum(bool(line) for line in Path("my_models.py").read_text().splitlines()) <= 15
    assert set(pd.read_csv("runs/tuned/report.csv")["model"]) == {"gcn", "gat", "ResSAGE"}
    assert re.search(r"(?s)Every model was tuned in 1 trial.*ResSAGE", Path("runs/tuned/report.tex").read_text())


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
