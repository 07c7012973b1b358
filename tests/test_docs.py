"""The examples of the README and the docs run as written, outside the checkout, with their schedules cut short."""

import ast
import doctest
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from publishing import reference
from wandb_files import isolate

import graphssl
from graphssl.cli import main

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").glob("*.md"))}
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
FEW_EPOCHS = {"trainer.max_epochs": 3}
LEAST_WORK = {
    "fit": FEW_EPOCHS,
    "tune": FEW_EPOCHS | {"trials": 1, "workers": 0},
    "benchmark": FEW_EPOCHS | {"seeds": 2, "workers": 0},
}
# A run must get past its pretraining in those epochs.
SHORT_PRETRAINING = {
    "DGI": {"model.pretraining": 1},
    "deepwalk": {"model.pretrain_steps": 1},
    "planetoid_t": {"model.pretrain_steps": 1, "model.label_steps": 1},
}


def blocks(page):
    return [
        block for block in BLOCK.findall(PAGES[page].read_text("utf-8")) if block[0] in ("sh", "python") or block[1]
    ]


@pytest.fixture
def reader(real_data, monkeypatch, tmp_path):
    """Someone with the data, no W&B login, and the page's files in the working folder."""
    monkeypatch.syspath_prepend(tmp_path)
    isolate(monkeypatch, tmp_path / "home")


def hurried(command, example):
    """The settings that make an example quick, by the names of their flags."""
    if command not in LEAST_WORK:
        return {}
    words = set(re.findall(r"\w+", example))
    settings = LEAST_WORK[command] | ({"tune": 1} if command == "benchmark" and "tune" in words else {})
    for model in words & SHORT_PRETRAINING.keys():
        settings |= SHORT_PRETRAINING[model]
    return settings


def run_command(line):
    program, command, *flags = shlex.split(line, comments=True)
    flags += [f"--{name}={value}" for name, value in hurried(command, line).items()]
    assert (program, main([command, *flags])) == ("graphssl", 0), line


def run_python(text, names):
    """Each call of `graphssl.fit`, `tune` or `benchmark` gets the same settings as its command."""
    tree = ast.parse(text)
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and (function := ast.unparse(call.func)).startswith("graphssl."):
            settings = hurried(function.removeprefix("graphssl."), ast.unparse(call))
            call.keywords = [keyword for keyword in call.keywords if keyword.arg not in settings]
            call.keywords.append(ast.keyword(None, ast.parse(repr(settings), mode="eval").body))
    exec(ast.unparse(tree), names)


def run_page(page):
    names = {}
    for language, file, text in blocks(page):
        if file:
            Path(file).write_text(text, "utf-8")
        elif language == "python":
            run_python(text, names)
        else:
            for line in text.replace("\\\n", "").splitlines():
                run_command(line)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and page != "own-models.md"])
def test_a_pages_examples_run(page, reader):
    run_page(page)


def test_a_pyg_model_in_a_file_reaches_a_tuned_latex_table(reader):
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


DOCUMENTED = [*(thing for things in reference.PUBLIC.values() for thing in things), *reference.CLASSES]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "thing", [each for each in DOCUMENTED if ">>>" in each.__doc__], ids=lambda each: each.__name__
)
def test_a_docstrings_example_prints_what_it_shows(thing):
    names = {"graphssl": graphssl, "__name__": "__main__"}
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, thing.__name__, None, None)
    assert doctest.DocTestRunner().run(example).failed == 0
