import pytest

from graphssl.utils.escape import csv_cell, latex_text, markdown_text, matplotlib_text, terminal_text

FORMULAS = ["=1+1", "=A1", "+cmd|' /C calc'!A0", "@SUM(A1)", "-2+3", "-2-3", "-A1", "+1*2", "\t=1+1", " =1"]
ORDINARY = ["-1", "+1", "-1.5e-3", "-1e+5", "@amy", "@ekin-su", "007", "Ekin-Su", "-", "=", "", "a=b", "-amy"]


@pytest.mark.parametrize("text", FORMULAS)
def test_formulas_become_text(text):
    assert csv_cell(text) == "'" + text


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_ids_stay_exact(text):
    assert csv_cell(text) == text


def test_markdown():
    assert markdown_text("planetoid_t") == "planetoid_t"
    assert markdown_text("_a_|*b*\n<i>[c](d)") == r"\_a\_\|\*b\* \<i\>\[c\](d)"


def test_latex():
    assert latex_text(r"50% & \input{a_b}") == r"50\% \& \textbackslash{}input\{a\_b\}"


def test_matplotlib_and_terminal():
    assert matplotlib_text("$x^2$") == r"\$x^2\$"
    assert terminal_text("Zoë\x1b[31m\n") == "Zoë [31m "
