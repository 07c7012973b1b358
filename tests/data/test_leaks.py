from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toy import toy_source

from graphssl.data.leaks import label_copies


def copies(labels, **columns):
    source = replace(toy_source(), labels=np.array(labels, int))
    return list(label_copies(pd.DataFrame(columns), source, np.arange(len(labels))))


@pytest.mark.parametrize("size", [15, 300])
def test_a_copy_is_found_despite_blanks_and_a_few_mismatches(size):
    labels = np.arange(size) % 3
    wrong, gaps = np.arange(size) % 100 == 4, np.arange(size) % 5 == 0
    columns = {
        "exact": labels * 10,
        "gaps": np.where(gaps, np.nan, labels),
        "markers": np.where(gaps, "Unknown", np.array(["p", "q", "r"])[labels]),
        "slips": np.where(wrong, 0, labels),
        "blank_class": np.array(["", "q", "r"])[labels],
    }
    assert copies(labels, **columns) == list(columns)


def test_the_classes_own_names_are_a_copy_however_few():
    assert copies([0, 1, 2, 0], species=["ANT", "BEE", "CAT", "ANT"], size=["s", "m", "l", "s"]) == ["species"]


def test_honest_columns_stay():
    random = np.random.default_rng(0)
    assert copies(range(12), height=random.random(12)) == []
    assert copies([0, 1] * 5, **{f"word{word}": random.integers(0, 2, 10) for word in range(1000)}) == []
    assert copies(np.arange(500) < 5, constant=np.ones(500), rare=np.arange(500) == 0) == []
    labels = np.arange(500) % 2
    assert copies(labels, strong=labels ^ (random.random(500) < 0.08)) == []


@pytest.mark.filterwarnings("error")
def test_a_class_that_a_column_has_no_value_for_raises_no_warning():
    assert copies([1, 2, 1, 2, 0], size=[np.nan, 1, 1, 1, np.nan], other=[3, 4, 4, 4, np.nan]) == []


def test_a_column_that_only_one_of_two_classes_fills_in_is_a_copy():
    labels, fees = np.arange(100) % 2, np.arange(100) + 0.5
    source = replace(toy_source(), labels=labels, class_names=["stayed", "left"])
    columns = pd.DataFrame({"exit_fee": np.where(labels, fees, np.nan), "fee": np.where(fees < 50, fees, np.nan)})
    assert label_copies(columns, source, np.arange(100)) == {"exit_fee": 0}
