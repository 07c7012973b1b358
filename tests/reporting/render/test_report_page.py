import re

import pytest
from test_report_records import make_record, rare_label_run, seeds

from graphssl.reporting.render.page import run_summary
from graphssl.reporting.report import build_report

MARKUP = '"><script>alert(1)</script>\x1b'


def test_the_page_leads_with_the_verdict_and_needs_no_other_file():
    report = build_report(
        seeds("gcn", 820) + seeds("gat", 819) + seeds("mlp", 600) + seeds("gcn", 500, control="shuffled")
    )
    page = report.html()
    places = [page.index(part) for part in (">Yes.<", "<table>", "<svg", "How this was obtained", "Kipf and Welling")]
    assert places == sorted(places)
    assert re.findall(r'<span class="(best|tied)">([\d.]+)', page) == [("best", "82.0"), ("tied", "81.9")]
    assert re.findall(r'(?:src|href)="([^"]*)"|url\(|@import', page) == ["data:,"]
    assert report._repr_html_() in page


@pytest.mark.parametrize(("correct", "floor"), [(800, 0.3), (1000, 1.0), (0, 0.0)])
def test_a_dot_lies_at_its_score_on_the_axis(correct, floor):
    page = build_report([make_record("gcn", correct, data="own", majority_accuracy=floor)]).html()
    ticks = [float(tick) for tick in re.findall(r">([\d.]+)</text>", page)]
    dot = float(re.search(r'class="mean joint" cx="([\d.]+)%"', page)[1])
    assert ticks[0] + dot / 100 * (ticks[-1] - ticks[0]) == pytest.approx(correct / 10, abs=0.01)
    assert 0 <= ticks[0] < ticks[-1] <= 100


def test_names_stay_text_on_a_page():
    run = make_record(MARKUP, data=MARKUP, variant=MARKUP, hardware=MARKUP, versions={MARKUP: MARKUP})
    for page in (build_report([run]).html(), run_summary(run)):
        assert "&lt;script&gt;" in page
        assert "<script" not in page
        assert "\x1b" not in page


def test_a_runs_summary_stresses_its_metric():
    run = rare_label_run("gcn", 2.0)
    score = f"{100 * run.test_roc_auc:.1f}"
    assert re.findall(r'class="best">([^<]*)', run_summary(run)) == ["ROC AUC (%)", score, score, "50.0"]
    assert "no validation or test nodes" in run_summary(make_record(val_accuracy=None, test_accuracy=None))
