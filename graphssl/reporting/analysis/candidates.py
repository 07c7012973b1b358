"""Choosing the models that a verdict compares, on equal terms and without looking at test scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

from graphssl.metrics import METRICS
from graphssl.reporting.analysis.cells import Cell, rank
from graphssl.reporting.splits import SplitKey, split_of
from graphssl.runs.record import Record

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
        edge_blind: Those that are not ranked because they equal their controls.
    """

    ranking: list[Cell]
    is_validated: bool
    left_out: list[Cell]
    edge_blind: list[Cell]

    def best(self, *families: str) -> Cell | None:
        return next((cell for cell in self.ranking if cell.row.family in families), None)

    @property
    def graph_user(self) -> Cell | None:
        return self.best("graph", "joint")


def candidates_of(cells: Sequence[Cell]) -> Candidates:
    models = [cell for cell in cells if cell.splits and not (cell.row.control or cell.is_outdated)]
    if not models:
        return Candidates([], False, [], [])
    splits = _fairest_splits(models)
    ranking = [cell.on(splits) for cell in models if cell.splits >= splits]
    metric, scale = models[0].column.metric, models[0].column.scale
    unvalidated = {split_of(run) for cell in ranking for run in cell.runs if run.score("val", metric) is None}
    if validated := splits - unvalidated:
        ranking.sort(key=lambda cell: -scale.merit(round(cell.on(validated).val_mean or 0.0, 9)))
    else:
        ranking.sort(key=_fixed_order)
    edge_blind = [cell for cell in ranking if cell.row.family != "features" and _equals_control(cell, cells)]
    left_out = [cell for cell in models if not cell.splits >= splits]
    return Candidates([cell for cell in ranking if cell not in edge_blind], bool(validated), left_out, edge_blind)


def control_of(model: Cell, cells: Sequence[Cell]) -> Cell | None:
    def is_control(cell: Cell) -> bool:
        row = replace(model.row, control="shuffled", inductive=cell.row.inductive)
        return cell.row == row and not cell.splits.isdisjoint(model.splits)

    return next(filter(is_control, cells), None)


def _equals_control(model: Cell, cells: Sequence[Cell]) -> bool:
    """Every score must agree, since on a few test nodes two unlike models often get the same ones right."""

    def outcomes(runs: Sequence[Record]) -> dict[tuple[SplitKey, int], list[object]]:
        return {
            (split_of(run), run.seed): [
                run.test_correct,
                run.test_calibration_error,
                *(run.score("test", name) for name in METRICS),
            ]
            for run in runs
        }

    control = control_of(model, cells)
    own, shuffled = outcomes(model.runs), outcomes(control.runs if control else ())
    shared = own.keys() & shuffled.keys()
    return bool(shared) and all(own[key] == shuffled[key] for key in shared)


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
