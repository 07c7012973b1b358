import subprocess
import sys

import pandas as pd
import pytest
from test_report_records import make_record, save_record

from graphssl.cli import main
from graphssl.reporting.records import write_records
from graphssl.reporting.report import build_report


def seeds(model, correct, **changes):
    return [make_record(model, correct + seed - 1, seed=seed, **changes) for seed in range(3)]


def verdict_on(**correct):
    return build_report([run for model, n in correct.items() for run in seeds(model, n)]).verdicts[0]


def test_report_prints_and_writes_tables(tmp_path, capsys):
    for number, run in enumerate(seeds("gcn", 820) + seeds("deepwalk", 680) + seeds("features", 570)):
        save_record(run, tmp_path / str(number))
    assert main(["report", str(tmp_path)]) == 0
    assert "Does the graph help? Yes. gcn is 25.0 points ahead of features" in capsys.readouterr().out

    markdown = (tmp_path / "report.md").read_text("utf-8")
    assert "| gcn | transductive | 82.0 ± 0.2 (3) | 81.5 (+0.5) |" in markdown
    assert "| features | inductive | 57.0 ± 0.2 (3) | 57.4 (-0.4) |" in markdown
    assert "| majority class |  | 30.0 |" in markdown
    assert r"gcn & transductive & 82.0 $\pm$ 0.2 (3) \\" in (tmp_path / "report.tex").read_text("utf-8")
    table = pd.read_csv(tmp_path / "report.csv")
    assert table.model.tolist() == ["features", "deepwalk", "gcn"]
    assert table.gap.tolist() == [-0.004, 0.008, 0.005]


def test_report_imports_no_torch(tmp_path):
    write_records(seeds("gcn", 820), tmp_path / "runs.jsonl")
    code = "import sys, graphssl.cli; graphssl.cli.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, "report", tmp_path / "runs.jsonl"], check=True)
    assert (tmp_path / "report.md").exists()


def test_only_complete_rows_are_averaged():
    records = seeds("gcn", 820) + seeds("gcn", 700, data="citeseer") + seeds("grand", 850)
    markdown = build_report(records).markdown()
    assert "| 70.3 (-0.3) | 76.0 ± 0.2 | 75.9 (+0.1) |" in markdown
    assert "| 85.4 (-0.4) |  |  |  |  |" in markdown


@pytest.mark.parametrize(
    ("change", "mark", "published"),
    [
        ({"recipe": "abc"}, "gcn (recipe abc)", {0.815}),
        ({"source_fingerprint": "abc"}, "cora (version abc)", {0.815}),
        ({"split": "random"}, "random splits", {0.815, 0.801}),
        ({"labels_per_class": 5}, "5 labels per class", {0.815, 0}),
        ({"variant": "lr=0.1"}, "gcn (lr=0.1)", {0.815, 0}),
    ],
)
def test_unlike_runs_are_never_pooled(change, mark, published):
    report = build_report(seeds("gcn", 820) + seeds("gcn", 500, **change))
    assert sorted(report.cells["mean"].round(3)) == [0.5, 0.82]
    assert set(report.cells.published.fillna(0).round(3)) == published
    assert mark in report.text()


def test_one_run_has_no_interval():
    report = build_report([make_record("gcn", 820)])
    assert "| 82.0 (1) |" in report.markdown()
    assert report.cells[["low", "high"]].isna().all(axis=None)
    assert "One run only" in str(report.verdicts[0])


def test_runs_without_test_nodes():
    report = build_report(seeds("gcn", 820, test_accuracy=None, majority_accuracy=None, test_nodes=""))
    assert "no test nodes; validation 82.0 (3)" in report.text()
    assert report.verdicts[0].graph_helps.answer == "cannot tell"
    assert ",3,,,,0.82000," in report.csv()


@pytest.mark.parametrize(
    ("correct", "answers"),
    [
        ({"features": 600, "deepwalk": 700, "gcn": 800}, ("yes", "yes")),
        ({"features": 600, "deepwalk": 800, "gcn": 700}, ("yes", "no")),
        ({"features": 800, "deepwalk": 600, "gcn": 700}, ("no", "no")),
        ({"features": 800, "deepwalk": 600, "gcn": 801}, ("cannot tell", "cannot tell")),
        ({"features": 600, "gcn": 800}, ("yes", "cannot tell")),
        ({"deepwalk": 600, "gcn": 800}, ("cannot tell", "cannot tell")),
    ],
)
def test_verdicts(correct, answers):
    verdict = verdict_on(**correct)
    assert (verdict.graph_helps.answer, verdict.joining_wins.answer) == answers


def test_verdict_says_what_is_missing_and_when_nothing_was_learnt():
    verdict = str(verdict_on(features=250, gcn=290))
    assert "They include no graph-only model." in verdict
    assert "None of them beats always answering the commonest class (30.0%)." in verdict


def test_representatives_are_never_chosen_on_test():
    validated = seeds("gcn", 700, val_accuracy=0.9) + seeds("grand", 900, val_accuracy=0.8)
    assert build_report(validated).verdicts[0].representatives == {"joint": "gcn"}
    unvalidated = seeds("gcn", 900, val_accuracy=None) + seeds("planetoid_t", 700, val_accuracy=None)
    verdict = build_report(unvalidated).verdicts[0]
    assert verdict.representatives == {"joint": "planetoid_t"}
    assert "Fixed in advance" in str(verdict)


def test_names_stay_text():
    report = build_report(seeds("gcn", 820, data="=a|*b*\x1b", variant=r"x=\input{$y}"))
    assert r"=a\|\*b\*" in report.markdown()
    assert r"\input" not in report.latex()
    assert ",'=a|*b*" in report.csv()
    assert "\x1b" not in report.text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["."], "No finished runs in ."),
        (["absent"], "Cannot read absent"),
        ([".", "--ou", "x"], "Did you mean --out?"),
        ([], "required: PATH"),
    ],
)
def test_bad_input_gets_a_message(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(["report", *arguments]) == 1
    assert message in capsys.readouterr().err
