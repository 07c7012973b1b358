"""Choosing the models that a verdict compares, on equal terms and without looking at test scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

from graphssl.reporting.cells import Cell, rank
from graphssl.reporting.splits import SplitKey, split_of

# Without validation scores, the first of these that was run stands for its family. Other models follow by name.
FIXED_ORDER = (
    *("planetoid_t", "planetoid_i", "gcn", "grand", "semiemb", "manireg"),
    *("planetoid_g", "deepwalk", "label_propagation"),
    *("features", "tsvm"),
)


@dataclass(frozen=True)
class Candidates:
    """The models of one column that were tested on the same splits.

    Attributes:
        ranking: Their cells on those splits alone, the best first.
        left_out: The models that lack some of those splits.
    """

    ranking: list[Cell]
    is_validated: bool
    left_out: list[Cell]

    def best(self, *families: str) -> Cell | None:
        return next((cell for cell in self.ranking if cell.row.family in families), None)

    @property
    def graph_user(self) -> Cell | None:
        return self.best("graph", "joint")


def candidates_of(cells: Sequence[Cell]) -> Candidates:
    models = [cell for cell in cells if cell.splits and not cell.row.control]
    if not models:
        return Candidates([], False, [])
    splits = _fairest_splits(models)
    ranking = [cell.on(splits) for cell in models if cell.splits >= splits]
    metric = models[0].column.metric
    unvalidated = {split_of(run) for cell in ranking for run in cell.runs if run.score("val", metric) is None}
    if validated := splits - unvalidated:
        ranking.sort(key=lambda cell: -round(cell.on(validated).val_mean or 0.0, 9))
    else:
        ranking.sort(key=_fixed_order)
    return Candidates(ranking, bool(validated), [cell for cell in models if not cell.splits >= splits])


def _fairest_splits(models: Sequence[Cell]) -> frozenset[SplitKey]:
    """The splits that keep the most results in play, and both sides of the question if any do."""

    def merit(splits: frozenset[SplitKey]) -> tuple[int, int, int, list[SplitKey]]:
        sides = [cell.row.family == "features" for cell in models if cell.splits >= splits]
        return len(set(sides)), len(sides) * len(splits), len(sides), sorted(splits)

    sets = {cell.splits for cell in models}
    options = {a & b for a, b in combinations_with_replacement(sets, 2)} | {frozenset.intersection(*sets)}
    return max(filter(None, options), key=merit)


def _fixed_order(cell: Cell) -> tuple[bool, bool, bool, int]:
    return (cell.row.family != "joint", bool(cell.row.variant), cell.runs[0].linear, rank(cell.row.model, FIXED_ORDER))
