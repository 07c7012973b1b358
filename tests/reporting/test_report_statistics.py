import tracemalloc

import numpy as np
import pytest
from scipy import stats
from test_report_records import make_record

from graphssl.errors import GraphSSLError
from graphssl.reporting import statistics
from graphssl.reporting.statistics import mean_accuracy, paired_difference


def on_splits(model, correct, masks):
    return [make_record(model, correct[mask], mask, split="random", split_seed=seed) for seed, mask in enumerate(masks)]


def random_masks(random, splits, nodes=28, tested=6):
    return [random.permutation(nodes) < tested for _ in range(splits)]


def test_a_cell_has_students_interval():
    scores = [0.80, 0.81, 0.83]
    estimate = mean_accuracy([make_record(correct=n, seed=n) for n in (800, 810, 830)])
    expected = stats.t.interval(0.95, 2, np.mean(scores), stats.sem(scores))
    assert (estimate.low, estimate.high) == pytest.approx(expected)


def test_seeds_that_share_a_split_count_once():
    runs = [
        make_record(correct=800 + 20 * split, split_seed=split, seed=seed) for split in range(2) for seed in range(10)
    ]
    assert mean_accuracy(runs).margin == pytest.approx(12.706 * 0.01, rel=1e-3)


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
def test_intervals_cover_the_true_difference(monkeypatch, nodes, tested, splits):
    monkeypatch.setattr(statistics, "RESAMPLES", 400)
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


def test_runs_that_cannot_be_paired_are_refused():
    with pytest.raises(GraphSSLError, match="share no test split"):
        paired_difference([make_record(split_seed=1)], [make_record(split_seed=2)])
    with pytest.raises(GraphSSLError, match="different data"):
        paired_difference([make_record()], [make_record(source_fingerprint="other")])
