"""The two questions, answered in plain words: does the graph help, and does joining beat both parts?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from graphssl.families import FAMILIES
from graphssl.metrics import TITLES
from graphssl.reporting.candidates import Candidates, candidates_of
from graphssl.reporting.cells import Cell, build_cells, by_column, counted, floor_of, percent
from graphssl.reporting.comparison import describe, difference_of
from graphssl.reporting.statistics import Difference, NotComparable, mean_score
from graphssl.runs.record import Record

Answer = Literal["yes", "no", "cannot tell"]

ANSWERS = {"yes": "Yes.", "no": "No.", "cannot tell": "These runs cannot tell."}
SMALL_GAIN = 0.01
# Near a perfect score, a gain of under a point can still mend most mistakes. It is small only below this share of them.
SMALL_SHARE_OF_MISTAKES = 0.1


@dataclass(frozen=True)
class Finding:
    """The answer to one question, the evidence in words, and the differences that it quotes.

    Attributes:
        at_most: The most that can be gained, if the answer is "no" because that is small.
    """

    answer: Answer
    evidence: str
    differences: tuple[Difference, ...] = ()
    at_most: float | None = None

    @property
    def headline(self) -> str:
        if self.at_most is None:
            return ANSWERS[self.answer]
        return f"No, at most {percent(max(self.at_most, 0.001))} points."

    def __str__(self) -> str:
        return f"{self.headline} {self.evidence}"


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
    def questions(self) -> dict[str, Finding]:
        return {"Does the graph help?": self.graph_helps, "Does joining beat both parts?": self.joining_wins}

    @property
    def lines(self) -> list[str]:
        return [*(f"{question} {finding}" for question, finding in self.questions.items()), *self.notes]

    def __str__(self) -> str:
        return "\n".join([self.title, *self.lines])


def runs_to_control(records: Iterable[Record]) -> list[Record]:
    """The runs that the verdicts need repeated on the shuffled graph, whether or not that has been done."""
    records = list(records)
    columns = map(candidates_of, by_column(build_cells(records) if records else []).values())
    return [
        run for column in columns if column.best("features") and column.graph_user for run in column.graph_user.runs
    ]


def build_verdict(cells: Sequence[Cell]) -> Verdict:
    """The verdict on the cells of one column."""
    column, candidates = cells[0].column, candidates_of(cells)
    if not candidates.ranking:
        unscored = Finding("cannot tell", _why_unscored(cells))
        return Verdict(column.data, column.full_title, {}, unscored, unscored, ())
    best = {family: cell for family in FAMILIES if (cell := candidates.best(family))}
    graph_helps = _graph_helps(candidates, cells)
    names = {family: cell.row.title for family, cell in best.items()}
    notes = (*_how_chosen(candidates, names), *_cautions(candidates, list(best.values())))
    return Verdict(column.data, column.full_title, names, graph_helps, _joining_wins(candidates, graph_helps), notes)


def _why_unscored(cells: Sequence[Cell]) -> str:
    if any(cell.splits for cell in cells):
        return "They are all controls."
    if all(run.test_accuracy is None for cell in cells for run in cell.runs):
        return "They have no test nodes."
    return f"They have no test score in {TITLES[cells[0].column.metric]}."


def _graph_helps(candidates: Candidates, cells: Sequence[Cell]) -> Finding:
    model, features = candidates.graph_user, candidates.best("features")
    if not (model and features):
        return _lacking(["graph-using" if features else FAMILIES["features"].adjective], candidates)
    if control := next((cell for cell in cells if _is_control_of(model, cell)), None):
        return _compare(model, {features.row.title: features, "itself on the shuffled graph": control})
    finding = _compare(model, {features.row.title: features})
    if finding.answer == "no" or not finding.differences:
        return finding
    remedy = (
        f"There is no control to show what {model.row.title} owes to the graph. To train it on the shuffled graph, "
        f"run graphssl benchmark on this data with {model.row.model} and {features.row.model}, "
        "and without --control false."
    )
    return Finding("cannot tell", f"{finding.evidence} {remedy}", finding.differences)


def _is_control_of(model: Cell, cell: Cell) -> bool:
    row = replace(model.row, control="shuffled", inductive=cell.row.inductive)
    return cell.row == row and not cell.splits.isdisjoint(model.splits)


def _joining_wins(candidates: Candidates, graph_helps: Finding) -> Finding:
    features, graph, joint = map(candidates.best, FAMILIES)
    if not (features and graph and joint):
        return _lacking([FAMILIES[family].adjective for family in FAMILIES if not candidates.best(family)], candidates)
    finding = _compare(joint, {features.row.title: features, graph.row.title: graph})
    if finding.answer != "yes" or graph_helps.answer == "yes":
        return finding
    evidence = f"{finding.evidence} But the graph is not shown to help, so the lead may come from the model alone."
    return Finding(graph_helps.answer, evidence, finding.differences)


def _lacking(kinds: Sequence[str], candidates: Candidates) -> Finding:
    where = " on the same splits as the others" if candidates.left_out else ""
    return Finding("cannot tell", f"They include no {' or '.join(kinds)} model{where}.")


def _compare(model: Cell, rivals: dict[str, Cell]) -> Finding:
    """Yes if the model is clearly ahead of every rival. No if it is clearly behind one, or at best barely ahead."""
    try:
        differences = tuple(difference_of(model, rival) for rival in rivals.values())
    except NotComparable as error:
        return Finding("cannot tell", error.message)
    evidence = f"{model.row.title} is {' and '.join(map(describe, differences, rivals))}."
    tightest = min(differences, key=lambda difference: difference.high)
    is_ahead = all(difference.low > 0 for difference in differences)
    mistakes = 1 - _test_mean(model) + tightest.mean
    small = min(SMALL_GAIN, SMALL_SHARE_OF_MISTAKES * mistakes) if is_ahead else SMALL_GAIN
    if tightest.high < small:
        return Finding("no", evidence, differences, at_most=tightest.high if tightest.high > 0 else None)
    return Finding("yes" if is_ahead else "cannot tell", evidence, differences)


def _test_mean(cell: Cell) -> float:
    return mean_score(cell.runs, "test", cell.column.metric) or 0.0


def _how_chosen(candidates: Candidates, names: dict[str, str]) -> Iterator[str]:
    basis = "Chosen on validation" if candidates.is_validated else "Fixed in advance, for lack of validation scores"
    yield f"{basis}: {', '.join(f'{name} ({FAMILIES[family].adjective})' for family, name in names.items())}."
    if candidates.left_out:
        splits = counted(len(candidates.ranking[0].splits), "split")
        titles = ", ".join(cell.row.title for cell in candidates.left_out)
        yield f"The verdict rests on {splits}. Left out for not having been run on the same: {titles}."


def _cautions(candidates: Candidates, representatives: Sequence[Cell]) -> Iterator[str]:
    features = [cell for cell in candidates.ranking if cell.row.family == "features"]
    if features and candidates.graph_user:
        if all(cell.runs[0].linear for cell in features):
            yield (
                "The features-only side had no non-linear model, so the features may hold more than it shows. "
                "Add mlp or trees to the benchmark's models."
            )
        if not candidates.best("joint"):
            yield "No joint model was compared, so the graph may add more to the features than it shows alone."
    if single := [cell.row.title for cell in representatives if len(cell.runs) == 1]:
        yield f"One run only, so the spread over seeds is not counted: {', '.join(single)}."
    floor = floor_of(representatives)
    if floor is not None and all(_test_mean(cell) <= floor + 1e-6 for cell in representatives):
        yield f"None of them beats always answering the commonest class ({percent(floor)}%)."
