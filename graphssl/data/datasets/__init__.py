"""The built-in data sets, by name."""

from collections.abc import Callable
from pathlib import Path

from graphssl.data.datasets import heterophilous, planetoid
from graphssl.data.datasets.downloads import data_folder
from graphssl.data.datasets.love_island import read_love_island
from graphssl.data.graph import Source

DOWNLOADED: dict[str, Callable[[str, Path], Source]] = {
    **dict.fromkeys((*planetoid.CITATION_GRAPHS, *planetoid.NELL_GRAPHS), planetoid.read_planetoid),
    **dict.fromkeys(heterophilous.METRIC_OF, heterophilous.read_heterophilous),
}
DATA_SETS = ("love_island", *DOWNLOADED)


def read_data_set(name: str, root: str | None, series: int) -> Source:
    return DOWNLOADED[name](name, data_folder(root)) if name in DOWNLOADED else read_love_island(series)
