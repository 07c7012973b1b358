"""The figures of `published.csv`."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple

BEST = "best published"  # stands in the file in place of a model's name


class Published(NamedTuple):
    score: float
    source: str


def find_published(model: str, data: str, split: str, metric: str) -> Published | None:
    return _figures().get((model, data, split, metric))


@cache
def _figures() -> dict[tuple[str, ...], Published]:
    rows = csv.DictReader(files("graphssl.reporting").joinpath("published.csv").read_text("utf-8").splitlines())
    return {
        (row["model"], row["data"], row["split"], row["metric"]): Published(float(row["score"]) / 100, row["source"])
        for row in rows
    }
