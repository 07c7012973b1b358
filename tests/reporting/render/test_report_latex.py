import re
import shutil
import subprocess
from pathlib import Path

import pytest
from test_report_records import on_random_splits, seeds

from graphssl.reporting.records import load_records
from graphssl.reporting.report import build_report
from graphssl.utils.escape import latex_text

RECORDS = Path(__file__).parents[3] / "results" / "records"
NAMES = ["東京 😀", "Zoë ðř Łódź ß", r"50% & $x^2$ \input{a_b} #~|<>", "[1]", "*", "W" * 300, "m " * 40, "a\nb"]


def test_the_best_score_and_its_equals_are_marked():
    records = seeds("gcn", 820) + seeds("gat", 819) + seeds("mlp", 600) + seeds("gcn", 900, control="shuffled")
    latex = build_report(records).latex()
    assert re.findall(r"\\(textbf|underline)\{([\d.]+)", latex) == [("textbf", "82.0"), ("underline", "81.9")]
    assert r"\label{tab:cora-public-split}" in latex
    assert "Does the graph help" not in latex


def test_a_score_from_other_splits_is_not_ranked():
    records = on_random_splits("gcn", 820) + on_random_splits("mlp", 600) + on_random_splits("gat", 900, [7])
    assert re.findall(r"\\(?:textbf|underline)\{([\d.]+)", build_report(records).latex()) == ["82.0"]


def test_accents_are_kept_and_other_scripts_become_code_points():
    assert latex_text("Zoë ß 東") == r"Zo\"{e} \ss{} (U+6771)"
    assert latex_text("λ=1, Δ") == r"$\lambda$=1, $\Delta$"


def compiled(latex):
    if not shutil.which("pdflatex") or subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("needs pdflatex and booktabs")
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{latex}\end{{document}}"
    )
    result = subprocess.run(["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"], capture_output=True)
    log = Path("paper.log").read_text("latin-1")
    assert result.returncode == 0, log[-1000:]
    return log


def awkward_tables():
    wide = [run for name in NAMES for model in ("gcn", name) for run in seeds(model, 999, 2 + len(name) % 2, data=name)]
    tall = [run for number in range(70) for run in seeds("gcn", 800, 1, split="given", variant=f"hidden={number}")]
    return build_report(wide + tall).latex()


def our_tables():
    return "\n".join(build_report(load_records(path)).latex() for path in sorted(RECORDS.glob("*.jsonl")))


@pytest.mark.parametrize("tables", [awkward_tables, our_tables])
def test_tables_compile_and_fit_an_article_page(tables):
    assert not re.findall(r"Overfull.*|Float too large.*|Missing character.*", compiled(tables()))
