"""A column of lists such as `Action|Adventure`, as an indicator for each tag."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.encoding.columns import Block, Columns
from graphssl.data.encoding.role import Description, Role, Unassigned, strings_in
from graphssl.data.node_table import Attributes

MOST_TAGS = 10_000
SEPARATORS = "|;,"
_LIST_MARKS = " \t[](){}'\""


@dataclass(frozen=True)
class TagColumn(Role):
    name: str
    separator: str
    tags: list[str]

    key = "tags"
    position = 4

    @classmethod
    def fit(cls, unassigned: Unassigned) -> list[Self]:
        fitted = []
        for name in unassigned.strings:
            if unassigned.is_declared_text(name) or unassigned.is_declared_categorical(name):
                continue
            if role := cls._of_cells(name, unassigned.value_counts(name).index):
                unassigned.take(name)
                fitted.append(role)
        return fitted

    def transform(self, attributes: Attributes) -> Columns:
        """An unseen tag is passed over."""
        codes, cells = pd.factorize(strings_in(attributes, self.name))
        place_of = {tag: place for place, tag in enumerate(self.tags)}
        lists = [sorted(place_of[tag] for tag in _tags_of(cell, self.separator) & place_of.keys()) for cell in cells]
        starts = np.cumsum([0, *map(len, lists)])
        places = np.array([place for each in lists for place in each], np.int32)
        of_cells = sp.csr_array((np.ones(len(places), np.float32), places, starts), (len(cells), len(self.tags)))
        return Columns.of_counts(Block(self.name, of_cells[codes], self.tags))

    def describe(self) -> Description:
        return {"Lists of tags": [f"{self.name} ({len(self.tags):,} tags)"]}

    @property
    def string_columns(self) -> list[str]:
        return [self.name]

    @classmethod
    def _of_cells(cls, name: str, cells: pd.Index) -> Self | None:
        """None unless the distinct cells are lists of short items that recur."""
        cells_with = {mark: cells.str.contains(mark, regex=False).sum() for mark in SEPARATORS}
        separator, fewest_lists = max(cells_with, key=cells_with.__getitem__), max(2, len(cells) / 10)
        if cells_with[separator] < fewest_lists:  # That spares splitting a column of text.
            return None
        lists = [_tags_of(cell, separator) for cell in cells]
        if sum(len(tags) > 1 for tags in lists) < fewest_lists:
            return None
        uses = Counter(tag for tags in lists for tag in tags)
        is_recurring = 2 * sum(count for count in uses.values() if count > 1) >= uses.total()
        is_short = sum(count * len(tag.split()) for tag, count in uses.items()) <= 3 * uses.total()
        if not (is_recurring and is_short):
            return None
        commonest = sorted(uses, key=lambda tag: (-uses[tag], tag))[:MOST_TAGS]
        return cls(name, separator, sorted(commonest))


def _tags_of(cell: str, separator: str) -> set[str]:
    return {tag.strip(_LIST_MARKS).casefold() for tag in cell.split(separator)} - {""}
