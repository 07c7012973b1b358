from pathlib import Path

import pandas as pd
import pytest
from test_report_latex import compiled
from test_report_records import make_record, on_random_splits, seeds

from graphssl.cli import main
from graphssl.metrics import SCALES, Scale
from graphssl.reporting.figures import benchmark_figures
from graphssl.reporting.figures.style import short_labels
from graphssl.reporting.records import write_records
from graphssl.reporting.render.page import run_summary
from graphssl.reporting.report import build_report
from graphssl.reporting.statistics import holm, paired_difference


def three_kinds_of_split():
    return [
        run
        for model, (first, second, third) in {
            "gcn": (820, 700, 600),
            "gat": (819, 750, 600),
            "mlp": (600, 650, 700),
        }.items()
        for run in seeds(model, first, data="a", parameters=12345, peak_memory=2**29)
        + on_random_splits(model, second, data="b")
        + seeds(model, third, data="c", split="dated")
    ]


def noisy(model, correct, share, **changes):
    return seeds(model, correct, data_options={"edge_noise": share}, fingerprint=str(share), **changes)


def row(markdown, title):
    line = next(line for line in markdown.splitlines() if line.startswith(f"| {title} |"))
    return [cell.strip() for cell in line.split("|")[3:-1]]


def test_one_table_holds_every_split_with_deviations_ranks_tests_and_names():
    write_records(three_kinds_of_split(), "runs.jsonl")
    flags = ["--spread=std", "--ranks", "--against=Ours", "--rename=gcn=Ours", "--costs=parameters,peak_memory"]
    assert main(["report", "runs.jsonl", *flags]) == 0
    markdown = Path("report.md").read_text("utf-8").replace("\\", "")
    assert row(markdown, "Model") == ["c, dated split", "a, public split", "b, random splits", "Average", "Mean rank"]
    assert row(markdown, "Ours") == ["60.0 ± 0.1 (3)", "82.0 ± 0.1 (3)", "70.0 ± 0.1 (3)", "70.7", "1.83"]
    assert row(markdown, "gat") == ["60.0 ± 0.1 (3)", "81.9 ± 0.1 (3)", "75.0 ± 0.1* (3)", "72.3", "1.83"]
    assert "Holm's correction for 6 tests" in markdown
    assert row(markdown.partition("**Parameters")[2], "Ours") == ["not known", "12,345", "not known"]
    assert row(markdown.partition("**Peak memory")[2], "Ours")[1] == "512"
    assert pd.read_csv("report.csv")["p_holm"].lt(0.05).sum() == 4
    assert main(["report", "runs.jsonl"]) == 0
    assert Path("report.tex").read_text().count(r"\begin{table}") == 1


def test_the_main_table_compiles():
    report = build_report(three_kinds_of_split(), ranks=True, against="gcn", rename={"gcn": "$x_1$ & co"}, costs="time")
    log = compiled(report.latex())
    assert "Overfull" not in log
    assert "multiply defined" not in log


def test_a_p_value_is_under_five_percent_just_when_the_interval_excludes_zero():
    leads = [paired_difference(seeds("gcn", 800 + lead), seeds("gat", 800)) for lead in range(12)]
    assert [each.p_value < 0.05 for each in leads] == [each.low > 0 for each in leads]
    assert leads[0].p_value == pytest.approx(1)
    assert leads[-1].p_value < 0.05
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_an_interval_stays_within_the_range():
    assert "40.5 [0.0, 100.0] (2)" in build_report([make_record("gcn", 300), make_record("gcn", 510, seed=1)]).text()


def test_variants_of_a_data_set_are_not_summed_up_as_data_sets():
    study = [run for name in "ab" for run in seeds("gcn", 800, data=name) + seeds("mlp", 600, data=name)]
    for share in (0.2, 0.4):
        study += noisy("gcn", 500, share, data="a") + noisy("mlp", 600, share, data="a")
    markdown = build_report(study, ranks=True).markdown().replace("\\", "")
    assert row(markdown, "Model")[2:4] == ["a (edge_noise=0.2)", "a (edge_noise=0.4)"]
    assert row(markdown, "gcn")[4:] == ["80.0 ± 0.2", "1.00"]
    figures = benchmark_figures(study)
    assert set(figures) == {"comparison", "edge_noise_curve"}
    [axes] = figures["edge_noise_curve"].axes
    assert axes.lines[-1].get_xydata().ravel() == pytest.approx([0, 80, 0.2, 50, 0.4, 50])


def test_a_metric_may_be_an_error_in_the_labels_units(monkeypatch):
    monkeypatch.setitem(SCALES, "accuracy", Scale("error", False, highest=float("inf"), in_percent=False))
    records = seeds("gcn", 100, data="a") + seeds("gat", 150, data="a") + seeds("mlp", 250, data="a")
    report = build_report(records + seeds("gcn", 200, data="a", control="shuffled"), ranks=True)
    assert report.verdicts[0].graph_helps.answer == "yes"
    assert "gcn is 0.150 ahead of mlp" in report.text()
    assert row(report.markdown(), "gcn") == ["0.100 ± 0.00248 (3)", "1.00"]
    assert "Test error" in report.html()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--spread=sd", "Did you mean std?"),
        ("--against=gcnn", "Did you mean gcn?"),
        ("--costs=paramters", "Did you mean parameters?"),
        ("--rename=gcn", "as in gcn=GCN"),
        ("--rename=gcn=gat", "two rows 'gat'"),
    ],
)
def test_a_bad_table_option_gets_a_message(capsys, flag, message):
    write_records(three_kinds_of_split(), "runs.jsonl")
    assert main(["report", "runs.jsonl", flag]) == 1
    assert message in capsys.readouterr().err


def test_a_renamed_row_keeps_its_control():
    records = seeds("gcn", 800, variant="lr=1") + seeds("gcn", 500, variant="lr=1", control="shuffled")
    write_records(records + seeds("mlp", 600), "runs.jsonl")
    assert main(["report", "runs.jsonl", "--rename", "gcn (lr=1)=Ours (k=2)"]) == 0
    assert pd.read_csv("report.csv")["row"].tolist() == ["mlp", "Ours (k=2)", "Ours (k=2) (shuffled graph)"]
    assert "Yes. Ours (k=2) is" in Path("report.md").read_text("utf-8").replace("\\", "")


def test_shortened_labels_keep_what_differs():
    names = [f"MyNetwork (hidden=256, layers={n}, gate={g}, normalisation=layer)" for n in (2, 3) for g in (0, 1)]
    assert short_labels(names)[1] == "MyNetwork (…, layers=2, gate=1, …)"
    shown = short_labels("x" * 100 + middle + "y" * 100 for middle in "ab")
    assert len(set(shown)) == 2
    assert max(map(len, shown)) <= 40


def test_left_out_columns_and_the_expected_score_are_shown():
    run = make_record(left_out={"<row>": "like an id"}, expected_score=0.681)
    assert "Columns left out of cora: <row> (like an id)." in " ".join(build_report([run]).text().split())
    assert "68.1%" in run_summary(run)
    assert "&lt;row&gt;" in run_summary(run)


def test_a_models_name_means_its_newest_version():
    records = seeds("gcn", 800) + seeds("Net", 600, code="a", recipe="old", finished_at="2020")
    for variant, correct in {"": 700, "skip=False": 650}.items():
        records += seeds("Net", correct, code="b", recipe=f"new{variant}", variant=variant, finished_at="2021")
    assert build_report(records).compare("gcn", "Net")[0].difference.mean == pytest.approx(0.1)
    write_records(records, "runs.jsonl")
    assert main(["report", "runs.jsonl", "--newest"]) == main(["plot", "runs.jsonl", "--newest", "--format=svg"]) == 0
    assert pd.read_csv("report.csv")["row"].tolist() == ["gcn", "Net", "Net (skip=False)"]


def test_a_budget_that_all_rows_share_is_stated_once():
    tuned = seeds("gcn", 800, trials=30) + seeds("Net", 700, trials=30)
    tuned += seeds("Net", 600, trials=30, variant="skip=False", recipe="ablated")
    report = build_report(tuned, against="Net")
    assert report.cells["row"].tolist() == ["gcn", "Net", "Net (skip=False)"]
    assert report.latex().count("tuned in 30 trials") == report.markdown().count("tuned in 30 trials") == 1
    assert "gcn (tuned in 30 trials)" in build_report(tuned + seeds("mlp", 500)).text()


def test_a_study_of_six_columns_keeps_its_costs_in_one_table_and_names_what_it_averages():
    study = seeds("gcn", 800, data="a") + seeds("gcn", 800, data="b")
    for share in range(1, 5):
        study += noisy("gcn", 500, share / 10, data="a", parameters=123_456)
    report = build_report(study, costs="parameters")
    assert row(report.markdown(), "Model")[-1] == "Average, a and b"
    assert "continued" not in report.latex().partition("Parameters")[2]
