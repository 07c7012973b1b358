import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from test_report_records import make_record, rare_label_run

from graphssl.metrics import influence, score, worth_of_a_hit
from graphssl.reporting.statistics import estimate, paired_difference
from graphssl.targets import Classes
from graphssl.utils.errors import GraphSSLError


def on_splits(model, correct, masks):
    return [make_record(model, correct[mask], mask, split="random", split_seed=seed) for seed, mask in enumerate(masks)]


def random_masks(random, splits, nodes=28, tested=6):
    return [random.permutation(nodes) < tested for _ in range(splits)]


def test_a_cell_has_students_interval():
    scores = [0.80, 0.81, 0.83]
    cell = estimate([make_record(correct=n, seed=n) for n in (800, 810, 830)], "accuracy")
    expected = stats.t.interval(0.95, 2, np.mean(scores), stats.sem(scores))
    assert (cell.low, cell.high) == pytest.approx(expected)


def test_seeds_that_share_a_split_count_once():
    runs = [
        make_record(correct=800 + 20 * split, split_seed=split, seed=seed) for split in range(2) for seed in range(10)
    ]
    assert estimate(runs, "accuracy").margin == pytest.approx(estimate(runs[::10], "accuracy").margin)
    assert estimate(runs[9:], "accuracy").mean == pytest.approx(0.81)


def test_seeds_that_agree_leave_the_uncertainty_of_the_nodes():
    a = [make_record("gcn", np.arange(1000) < 800, seed=seed) for seed in range(10)]
    b = [make_record("features", np.arange(1000) >= 210, seed=seed) for seed in range(10)]
    difference = paired_difference(a, b)
    # The models disagree on 410 nodes, so the normal half-width is 1.96 * sqrt(410) / 1000 = 0.040.
    assert (difference.mean, difference.low, difference.high) == pytest.approx((0.01, -0.03, 0.05), abs=0.002)
    assert paired_difference(a[::-1], b[::-1]) == difference


def test_seeds_that_disagree_widen_the_interval():
    rival = [make_record("features", 700)]
    steady = [make_record(correct=750, seed=seed) for seed in range(3)]
    erratic = [make_record(correct=n, seed=n) for n in (700, 750, 800)]
    assert paired_difference(steady, rival).low > 0 > paired_difference(erratic, rival).low


def test_many_splits_of_a_small_graph_are_still_few_nodes():
    masks = random_masks(np.random.RandomState(0), splits=100)
    difference = paired_difference(
        on_splits("gcn", np.arange(28) < 24, masks), on_splits("features", np.arange(28) < 22, masks)
    )
    assert difference.low < 0 < difference.mean


def test_three_wins_in_six_nodes_prove_nothing():
    assert paired_difference([make_record("gcn", [1] * 6)], [make_record("features", [1, 0] * 3)]).low < 0


@pytest.mark.parametrize(("nodes", "tested", "splits"), [(400, 400, 1), (28, 6, 20)])
def test_intervals_cover_the_true_difference(nodes, tested, splits):
    random, covered = np.random.RandomState(0), []
    for _ in range(200):
        masks = random_masks(random, splits, nodes, tested)
        a = on_splits("gcn", random.rand(nodes) < 0.8, masks)
        difference = paired_difference(a, on_splits("features", random.rand(nodes) < 0.7, masks))
        covered.append(difference.low <= 0.1 <= difference.high)
    assert 0.92 <= np.mean(covered) < 1


def test_memory_stays_small_with_many_test_nodes():
    random = np.random.RandomState(0)
    a, b = ([make_record(correct=random.rand(100_000) < p, seed=s) for s in range(5)] for p in (0.8, 0.7))
    tracemalloc.start()
    difference = paired_difference(a, b)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.09 < difference.low < difference.high < 0.11
    assert peak < 50e6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"split_seed": 1}, "share no test split"),
        ({"source_fingerprint": "other"}, "different data"),
        ({"setup": "other"}, "column roles"),
        ({"fingerprint": "other"}, "column roles"),
        ({"labels_per_class": 5}, "different data"),
        ({"metric": "macro_f1"}, "different metrics"),
    ],
)
def test_runs_that_cannot_be_paired_are_refused(change, message):
    with pytest.raises(GraphSSLError, match=message):
        paired_difference([make_record()], [make_record("features", **change)])


def test_a_side_is_one_model_without_its_controls():
    runs, rival = [make_record("gcn", 800), make_record("gcn", 100, control="shuffled")], [make_record("mlp", 700)]
    assert paired_difference(runs, rival).mean == pytest.approx(0.1)
    with pytest.raises(GraphSSLError, match="one model"):
        paired_difference([*runs, make_record("gat")], rival)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("metric", Classes.metrics)
def test_influence_is_the_effect_of_a_node_on_the_score(metric, classes):
    random = np.random.RandomState(0)
    labels = random.choice(classes, 40, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    values = (random.rand(40, classes) + 0.3 * np.eye(classes)[labels]).round(1)  # rounded, to make ties
    copies = np.repeat(np.arange(40), 200)
    scores = [score(metric, labels[nodes], values[nodes]) for nodes in (np.r_[copies, node] for node in range(40))]
    effects = 200 * (np.array(scores) - score(metric, labels, values))
    assert influence(metric, labels, values, values.argmax(1)) == pytest.approx(effects, abs=3e-4)


def test_grouped_evidence_gives_delongs_interval():
    # The two runs' noise is independent, and each has the variance that Hanley and McNeil give for an AUC of a half.
    a, b = ([rare_label_run(model, 0.0, nodes=50_000, seed=seed)] for seed, model in enumerate(("gcn", "mlp")))
    difference = paired_difference(a, b)
    assert difference.high - difference.mean == pytest.approx(1.96 * np.sqrt(2 * (1 / 2000 + 1 / 48000) / 12), rel=0.1)


@pytest.mark.parametrize(("population", "split_counts"), [(1, (10, 30)), (6, (10,))])
def test_intervals_cover_the_truth_when_models_are_really_trained(population, split_counts):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "interval_coverage.py"))
    result = script["measure"](script["POPULATIONS"][population], split_counts, repetitions=60)
    # Sixty repetitions can show only a gross fault. The script's own run makes 500.
    assert (result[["difference", "cell"]] >= 0.9).all(axis=None)
    assert (result["width"] < result["textbook_width"]).all()


@pytest.mark.parametrize("population", [8, 9])
def test_intervals_in_macro_f1_cover_a_model_that_seldom_answers_the_rare_class(population):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "interval_coverage.py"))
    result = script["measure"](script["POPULATIONS"][population], (20,), repetitions=40)
    assert (result[["difference", "cell"]] >= 0.9).all(axis=None)


@pytest.mark.parametrize("metric", ["macro_f1", "micro_f1"])
def test_a_hit_is_worth_what_the_best_missed_label_would_add(metric):
    labels = np.array([[1, 0]] * 17 + [[1, 1]] * 3)
    missed, hit = labels * [1, 0], np.r_[labels[:-1] * [1, 0], [[1, 1]]]
    gain = score(metric, labels, hit, hit) - score(metric, labels, missed, missed)
    assert worth_of_a_hit(metric, labels, missed) == pytest.approx(gain)
