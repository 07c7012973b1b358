"""What a report's table shows, beyond the scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from graphssl.runs.record import Record
from graphssl.utils.errors import unknown

SPREADS = ("interval", "std")


class Cost(NamedTuple):
    title: str
    field: str
    text: Callable[[float], str]

    def mean(self, runs: Sequence[Record]) -> float | None:
        known = [value for run in runs if (value := getattr(run, self.field)) is not None]
        return fmean(known) if known else None


COSTS = {
    "parameters": Cost("Parameters", "parameters", lambda count: f"{count:,.0f}"),
    "time": Cost("Training time (s)", "train_seconds", lambda seconds: f"{seconds:,.1f}"),
    "peak_memory": Cost("Peak memory (MiB)", "peak_memory", lambda size: f"{size / 2**20:,.0f}"),
}


@dataclass(frozen=True)
class TableOptions:
    """The arguments of `graphssl.report` that have these names."""

    spread: str = "interval"
    ranks: bool = False
    against: str | None = None
    costs: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.spread not in SPREADS:
            raise unknown("spread", str(self.spread), SPREADS)
        self.shown_costs()

    def shown_costs(self) -> list[Cost]:
        names = self.costs.replace(",", " ").split() if isinstance(self.costs, str) else self.costs
        if strangers := [name for name in names if name not in COSTS]:
            raise unknown("cost", str(strangers[0]), COSTS)
        return [COSTS[name] for name in dict.fromkeys(names)]
