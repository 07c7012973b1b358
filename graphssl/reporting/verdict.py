"""The two questions, answered in plain words: does the graph help, and does joining beat both parts?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from graphssl.reporting.cells import Cell, majority_rate, percent, rank
from graphssl.reporting.statistics import Difference, paired_difference, paired_splits
from graphssl.runs.record import FAMILIES

Answer = Literal["yes", "no", "cannot tell"]

ANSWERS = {"yes": "Yes.", "no": "No.", "cannot tell": "These runs cannot tell."}
KINDS = {"features": "features-only", "graph": "graph-only", "joint": "joint"}
# Without validation scores, the first of these that was run stands for its family.
FIXED_ORDER = (
    *("planetoid_t", "planetoid_i", "gcn", "grand", "semiemb", "manireg"),
    *("planetoid_g", "deepwalk", "label_propagation"),
    *("features", "tsvm"),
)


@dataclass(frozen=True)
class Finding:
    """The answer to one question, the evidence in words, and the differences that it quotes."""

    answer: Answer
    evidence: str
    differences: tuple[Difference, ...] = ()

    def __str__(self) -> str:
        return f"{ANSWERS[self.answer]} {self.evidence}"


@dataclass(frozen=True)
class Verdict:
    """What one data set's runs show. `representatives` maps each family that was run to its model."""

    data: str
    title: str
    representatives: dict[str, str]
    graph_helps: Finding
    joining_wins: Finding
    notes: tuple[str, ...]

    @property
    def lines(self) -> list[str]:
        return [
            f"Does the graph help? {self.graph_helps}",
            f"Does joining beat both parts? {self.joining_wins}",
            *self.notes,
        ]

    def __str__(self) -> str:
        return "\n".join([self.title, *self.lines])


def build_verdict(cells: Sequence[Cell]) -> Verdict:
    """The verdict on the cells of one column."""
    column = cells[0].column
    title = f"{column.title}, {column.protocol}"
    scored = [cell for cell in cells if cell.test is not None]
    if not scored:
        untested = Finding("cannot tell", "They have no test nodes.")
        return Verdict(column.data, title, {}, untested, untested, ())

    validated = all(cell.val_mean is not None for cell in scored)
    ranking = sorted(scored, key=_by_validation if validated else _by_fixed_order)
    best: dict[str, Cell] = {}
    for cell in ranking:
        best.setdefault(cell.row.family, cell)
    graph_user = next((cell for cell in ranking if cell.row.family != "features"), None)
    features = best.get("features")

    if features and graph_user:
        graph_helps = _compare(graph_user, [features])
    else:
        graph_helps = _lacking(["graph-using" if features else KINDS["features"]])
    if missing := [KINDS[family] for family in FAMILIES if family not in best]:
        joining_wins = _lacking(missing)
    else:
        joining_wins = _compare(best["joint"], [best["features"], best["graph"]])

    names = {family: best[family].row.title for family in FAMILIES if family in best}
    chosen = ", ".join(f"{name} ({KINDS[family]})" for family, name in names.items())
    basis = "Chosen on validation" if validated else "Fixed in advance, for lack of validation scores"
    notes = (f"{basis}: {chosen}.", *_cautions(list(best.values())))
    return Verdict(column.data, title, names, graph_helps, joining_wins, notes)


def _by_validation(cell: Cell) -> float:
    return -round(cell.val_mean or 0.0, 9)


def _by_fixed_order(cell: Cell) -> tuple[bool, bool, int]:
    return (cell.row.family != "joint", bool(cell.row.variant), rank(cell.row.model, FIXED_ORDER))


def _lacking(kinds: Sequence[str]) -> Finding:
    return Finding("cannot tell", f"They include no {' or '.join(kinds)} model.")


def _compare(model: Cell, rivals: Sequence[Cell]) -> Finding:
    """Yes if the model is clearly ahead of every rival, and no if it is clearly behind one."""
    for rival in rivals:
        if not paired_splits(model.runs, rival.runs):
            return Finding("cannot tell", f"{model.row.title} and {rival.row.title} share no test split.")
    differences = tuple(paired_difference(model.runs, rival.runs) for rival in rivals)
    answer: Answer = "cannot tell"
    if all(difference.low > 0 for difference in differences):
        answer = "yes"
    elif any(difference.high < 0 for difference in differences):
        answer = "no"
    leads = " and ".join(map(_describe, differences, rivals))
    return Finding(answer, f"{model.row.title} is {leads}.", differences)


def _describe(difference: Difference, rival: Cell) -> str:
    points = percent(abs(difference.mean))
    side = "ahead of" if difference.mean > 0 else "behind"
    lead = "level with" if points == "0.0" else f"{points} points {side}"
    interval = f"{percent(difference.low, signed=True)} to {percent(difference.high, signed=True)}"
    return f"{lead} {rival.row.title} (95% interval {interval})"


def _cautions(representatives: Sequence[Cell]) -> list[str]:
    cautions = []
    if single := [cell.row.title for cell in representatives if len(cell.runs) == 1]:
        cautions.append(f"One run only, so the spread over seeds is not counted: {', '.join(single)}.")
    floor = majority_rate(representatives)
    if floor is not None and all(cell.test and cell.test.mean <= floor + 1e-9 for cell in representatives):
        cautions.append(f"None of them beats always answering the commonest class ({percent(floor)}%).")
    return cautions
