"""How long a label takes to be known, and how spans of time are written."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import short_number

DAY = 86_400
SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
MONTHS = {"month": 1, "year": 12}
SHORT_FORMS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}
USUAL_MONTH = 30 * DAY
UNIX_SECONDS = (3e8, 4e9)  # The years 1980 to 2096.
FARTHEST_ZONES = (-12, 14)  # In hours ahead of UTC.
MOST_WEEKS = 53
_WRITTEN = re.compile(r"(?P<amount>\d+\.?\d*(e\+?\d+)?)\s*(?P<unit>[a-z]*)")


@dataclass(frozen=True)
class Horizon:
    """The time from a row's date until its label is known.

    Attributes:
        length: In the unit of the times, if it is not in calendar `months`.
        second: The length of a second in the unit of the times, unless they are mere numbers.
    """

    length: float = 0.0
    months: int = 0
    second: float | None = None

    @classmethod
    def parse(cls, written: str | float | None, times: np.ndarray, are_dates: bool) -> Self:
        example = "90d if a label says what happens in the next 90 days"
        if not are_dates:
            example = "3 if a label says what happens in the next 3 units of time"
        if written is None:
            raise GraphSSLError(
                "How long after a row's date is its label known? Until then, it may not help to predict later rows. "
                f"Use --data.horizon {example}, or --data.horizon 0 if a label is known at once."
            )
        match = _WRITTEN.fullmatch(str(written).strip().lower())
        unit = SHORT_FORMS.get(match["unit"], match["unit"].removesuffix("s")) if match else ""
        if not match or unit not in ("", *SECONDS, *MONTHS):
            raise GraphSSLError(
                f"--data.horizon '{written}' is no length of time. Give a number with one of the units "
                f"{', '.join(SHORT_FORMS)}, or with none if the times are plain numbers, such as {example}."
            )
        amount = float(match["amount"])
        if not are_dates and (unit or amount > 1):
            _refuse_numbered_periods(times)
        if not unit:
            if are_dates and amount:
                raise GraphSSLError(f"The times are dates, so the horizon needs a unit: --data.horizon {amount:g}d.")
            return cls(amount, second=1.0 if are_dates else None)
        second = 1.0 if are_dates else _second_of_unix_times(times, written)
        if unit in SECONDS:
            return cls(amount * SECONDS[unit] * second, second=second)
        months = amount * MONTHS[unit]
        if months % 1:
            raise GraphSSLError(f"Months differ in length. Use --data.horizon {round(months * USUAL_MONTH / DAY)}d.")
        return cls(months=int(months), second=second)

    @property
    def usual_length(self) -> float:
        return self.length + self.months * USUAL_MONTH * (self.second or 0)

    def end(self, times: np.ndarray) -> np.ndarray:
        """When the labels of rows at these times become known."""
        if not (self.months and self.second):
            return times + self.length
        # The first of March in Berlin starts in February by UTC, and the month that follows must not be cut short.
        seconds = times / self.second
        is_whole_day = seconds % DAY == 0
        lengths = []
        for hours in FARTHEST_ZONES:
            dates = pd.to_datetime(np.where(is_whole_day, seconds, seconds + hours * SECONDS["hour"]), unit="s")
            lengths.append(((dates + pd.DateOffset(months=self.months)) - dates).total_seconds().to_numpy())
        return times + np.max(lengths, axis=0) * self.second

    def in_words(self, span: float) -> str:
        """A span in the unit of the times, such as "90 days"."""
        if self.second is None:
            return f"{short_number(span)} units of time"
        seconds = span / self.second
        unit = next((name for name in ("day", "hour", "minute") if seconds >= 2 * SECONDS[name]), "second")
        return f"{short_number(seconds / SECONDS[unit])} {unit}s"

    def rounded(self, span: float) -> float:
        """A nearby span that `in_words` gives exactly."""
        if self.second is None:
            return float(f"{span:.3g}")
        units = [SECONDS[name] * self.second for name in ("day", "hour", "minute", "second")]
        return next((round(span / unit) * unit for unit in units if span >= 2 * unit), span)

    def __str__(self) -> str:
        if self.months:
            return "a month" if self.months == 1 else f"{self.months} months"
        return self.in_words(self.length)


def _refuse_numbered_periods(times: np.ndarray) -> None:
    """202412 + 3 is less than 202501, so a label of December would seem to be known in January."""
    years, periods = np.divmod(times, 100)
    if years.min() >= 1900 and years.max() <= 2100 and np.isin(periods, range(1, MOST_WEEKS + 1)).all():
        raise GraphSSLError(
            f"Times such as {times.max():.0f} seem to be a year with its month or week, so no horizon can be added to "
            "them. Write the times of all tables as dates, such as 2024-11 or 2024-11-04, and give the horizon a unit."
        )


def _second_of_unix_times(times: np.ndarray, written: str | float) -> float:
    for second in (1.0, 1e3, 1e6, 1e9):
        if UNIX_SECONDS[0] < times.min() / second and times.max() / second < UNIX_SECONDS[1]:
            return second
    raise GraphSSLError(
        f"--data.horizon {written} has a unit, but the times are plain numbers, from {times.min():.15g} to "
        f"{times.max():.15g}. Give the horizon as a plain number in their unit, or write the times as dates."
    )
