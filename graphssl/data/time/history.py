"""Columns that sum up each row's past: its node's earlier labels, its edges, and its latest partners."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphssl.data.encoding.history_encoder import HistoryRecipe, Strand
from graphssl.data.time.log import Events
from graphssl.data.time.recipe import events_of, values_of
from graphssl.data.time.stream import Series, Stream, ratio
from graphssl.data.time.timeline import Known, Timeline
from graphssl.targets import Target

SHORT_MEMORY, LONG_MEMORY = 3, 10  # Half-lives, in moments.
LATEST_EDGES = 10  # Of each strand. Their other ends are a row's partners.
EARLIER, TIME_SINCE = "earlier", "time since the"
RECENT_PARTNERS, LATEST_PARTNER = "recent partners'", "latest partner's"

Column = tuple[str, np.ndarray]


class Partners(NamedTuple):
    """Pairs of a row and one of its latest partners, sorted by partner.

    Attributes:
        weights: They sum over the pair's edges, and fade with each moment back.
        latest: How many edges the pair has in the row's last moment.
        times: That of the pair's last edge.
    """

    rows: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray
    latest: np.ndarray
    times: np.ndarray


class Course:
    """A strand's edges, in the order of node and time."""

    def __init__(self, strand: Strand, timeline: Timeline) -> None:
        table = timeline.log.tables.get(strand.table)  # A model that reads no edges needs none with new rows.
        self.strand, self.events = strand, Events.none() if table is None else events_of(strand, table)
        partners = self.events.targets
        # Where a moment has more edges than are taken, the ids choose among them, and not the order of the file.
        tie_breaks = None if partners is None else timeline.log.node_hashes[partners]
        self.stream = Stream(self.events.sources, self.events.times, tie_breaks)
        self.noun = "event" if partners is None else "edge"

    def named(self, subject: str) -> str:
        return f"{subject} ({self.strand.title})" if self.strand.title else subject

    def series(self) -> Iterator[tuple[str, bool, Series]]:
        """Each value's name, whether it is 0 or 1, and its statistics."""
        for value in self.strand.values:
            yield (
                self.named(value.title),
                value.is_indicator,
                Series(self.stream, values_of(value, self.events)),
            )

    def counts(self) -> Iterator[Column]:
        """Running totals."""
        stream, events = self.stream, self.events
        yield self.named(f"{self.noun}s"), stream.running("cumsum", stream.sizes)
        yield self.named("active moments"), stream.earlier + 1
        if events.targets is not None:
            pairs = events.sources.astype(np.int64) * (events.targets.max(initial=0) + 1) + events.targets
            is_first = np.zeros(len(events), bool)
            is_first[stream.order[np.unique(pairs[stream.order], return_index=True)[1]]] = True
            yield self.named("new partners"), stream.running("cumsum", stream.sums(is_first))

    def partners(self, nodes: np.ndarray, times: np.ndarray) -> Partners:
        steps = self.stream.last_events(self.stream.before(nodes, times), LATEST_EDGES)
        rows, edges, moments_back = map(np.concatenate, zip(*steps, strict=True))
        if self.events.targets is None:
            return Partners(*[rows[:0]] * 5)
        # An edge that is listed earlier here is no older, so the first of a pair is its last in time.
        keys = self.events.targets[edges].astype(np.int64) * len(nodes) + rows
        keys, firsts, pair = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.bincount(pair, 0.5 ** (moments_back / SHORT_MEMORY))
        latest = np.bincount(pair, moments_back == 0)
        return Partners(keys % len(nodes), keys // len(nodes), weights, latest, self.events.times[edges[firsts]])


@dataclass(frozen=True, eq=False)
class History:
    """The columns come one at a time, so that a long log takes little memory. Each has a value for every row."""

    timeline: Timeline
    recipe: HistoryRecipe
    known: Known
    target: Target

    def of_labels(self) -> Iterator[Column]:
        stream = self._labels
        latest = stream.before(self.timeline.entities, self.timeline.times)
        yield "age of the last known label", self.label_ages()
        yield "known labels, in all", latest.take(stream.earlier + 1, 0)
        for name, values in self._label_values():
            series = Series(stream, values)
            statistics = {**_usual_statistics(series), "last but one": series.last_but_one()}
            if self.target.task == "regression":
                statistics |= {"least": series.least(), "greatest": series.greatest()}
            yield from ((f"{EARLIER} {name}, {title}", latest.take(each)) for title, each in statistics.items())

    def label_ages(self) -> np.ndarray:
        latest = self._labels.before(self.timeline.entities, self.timeline.times)
        return self.timeline.times - latest.take(self.known.times[self._labels.closing_events])

    def of_edges(self) -> Iterator[Column]:
        for place in self.recipe.own:
            yield from self._of_own_edges(self._courses[place])
        rows = self.timeline.num_rows
        for via, partners, columns in self.of_partners():
            is_latest = np.flatnonzero(partners.latest)
            for name, values in columns:
                recent = _means(partners.rows, partners.weights, values, rows)
                latest = _means(partners.rows[is_latest], partners.latest[is_latest], values[is_latest], rows)
                yield f"{RECENT_PARTNERS} {name}{via}", recent
                yield f"{LATEST_PARTNER} {name}{via}", latest

    def of_partners(self) -> Iterator[tuple[str, Partners, Iterator[Column]]]:
        """For each of the rows' strands: how names end, the pairs, and columns with a value for each pair."""
        for place, onward in zip(self.recipe.own, self.recipe.onward, strict=True):
            course = self._courses[place]
            partners = course.partners(self.timeline.entities, self.timeline.times)
            if course.events.targets is not None:
                via = f", via {course.strand.title}" if len(self.recipe.own) > 1 else ""
                yield via, partners, self._of_nodes(partners.nodes, self.timeline.times[partners.rows], onward)

    def latest_labels(self, nodes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Each node's last known label or, failing that, the last that it has heard. It may be blank."""
        heard, tellers = self._heard
        found = np.full(len(nodes), -1)
        for stream, places in ((heard, tellers), (self._labels, np.arange(len(self.known.times)))):
            latest = stream.before(nodes, times).take(places[stream.closing_events], -1)
            found = np.where(latest >= 0, latest, found)
        return np.concatenate([self.known.labels, self.target.blank(1)])[found]

    def _of_own_edges(self, course: Course) -> Iterator[Column]:
        stream, nodes, times = course.stream, self.timeline.entities, self.timeline.times
        latest = stream.before(nodes, times)
        starts = {
            f"last {self.timeline.horizon.in_words(span)}": stream.before(nodes, times - span)
            for span in self.recipe.windows
        }

        def sums(name: str, totals: np.ndarray) -> Iterator[Column]:
            in_all = latest.take(totals, 0)
            yield f"{name}, in all", in_all
            yield from ((f"{name}, {window}", in_all - start.take(totals, 0)) for window, start in starts.items())

        for name, totals in course.counts():
            yield from sums(name, totals)
        since, age = (_elapsed(latest.take(each), times) for each in (stream.times, stream.first_times))
        moments = latest.take(stream.earlier + 1, 0)
        yield course.named(f"{TIME_SINCE} last {course.noun}"), since
        yield course.named(f"{TIME_SINCE} first {course.noun}"), age
        yield course.named(f"rate of {course.noun}s"), moments / (age / self.recipe.windows[1] + 1)
        yield course.named(f"usual gaps since the last {course.noun}"), ratio(since * moments, age)
        for name, is_indicator, series in course.series():
            statistics = _usual_statistics(series)
            if not is_indicator:
                statistics |= {"least": series.least(), "greatest": series.greatest()}
            yield from ((f"{name}, {title}", latest.take(each)) for title, each in statistics.items())
            yield from sums(name, series.total())

    def _of_nodes(self, nodes: np.ndarray, times: np.ndarray, strands: list[int]) -> Iterator[Column]:
        """What was known of these nodes at these times."""
        for course in (self._courses[place] for place in strands):
            stream, span = course.stream, self.recipe.windows[1]
            latest, edges = stream.before(nodes, times), stream.running("cumsum", stream.sizes)
            name, in_all = course.named(f"{course.noun}s"), latest.take(edges, 0)
            in_window = in_all - stream.before(nodes, times - span).take(edges, 0)
            yield f"{name}, in all", in_all
            yield f"{name}, last {self.timeline.horizon.in_words(span)}", in_window
            yield course.named(f"{TIME_SINCE} last {course.noun}"), _elapsed(latest.take(stream.times), times)
            yield course.named(f"{TIME_SINCE} first {course.noun}"), _elapsed(latest.take(stream.first_times), times)
            for name, _, series in course.series():
                yield f"{name}, mean", latest.take(series.mean())
                yield f"{name}, recent mean", latest.take(series.recent_mean(LONG_MEMORY))

        if self.recipe.partner_values:
            records = self.timeline.records(self.known, self.recipe.ids_recur)
            stream = Stream(records.sources, records.times)
            latest = stream.before(nodes, times)
            for value in self.recipe.partner_values:
                yield value.title, latest.take(Series(stream, values_of(value, records)).last())

        heard, tellers = self._heard
        latest_own, latest_heard = self._labels.before(nodes, times), heard.before(nodes, times)
        yield "heard labels, in all", latest_heard.take(heard.running("cumsum", heard.sizes), 0)
        for name, values in self._label_values():
            own, told = Series(self._labels, values), Series(heard, values[tellers])
            yield f"{EARLIER} {name}, last", latest_own.take(own.last())
            yield f"{EARLIER} {name}, mean", latest_own.take(own.mean())
            yield f"heard {name}, mean", latest_heard.take(told.mean())
            yield f"heard {name}, recent mean", latest_heard.take(told.recent_mean(LONG_MEMORY))

    def _label_values(self) -> Iterator[Column]:
        labels, names = self.known.labels, list(map(str, self.target.names))
        if self.target.task == "regression":
            yield "label", labels.astype(float)
            return
        for name in self.recipe.labels:
            has_it = labels == names.index(name) if self.target.has_classes else labels[:, names.index(name)] > 0
            yield f"label = {name}", has_it.astype(float)

    @cached_property
    def _courses(self) -> dict[int, Course]:
        used = {*self.recipe.own, *(place for places in self.recipe.onward for place in places)}
        return {place: Course(self.recipe.strands[place], self.timeline) for place in used}

    @cached_property
    def _labels(self) -> Stream:
        return Stream(self.known.entities, self.timeline.known_from(self.known.times))

    @cached_property
    def _heard(self) -> tuple[Stream, np.ndarray]:
        """A node hears the labels of the rows whose partner it was. The array says which known label each event is."""
        told = [self._courses[place].partners(self.known.entities, self.known.times) for place in self.recipe.own]
        tellers = np.concatenate([np.arange(0), *(partners.rows for partners in told)])
        hearers = np.concatenate([np.arange(0), *(partners.nodes for partners in told)])
        tie_breaks = self.timeline.log.node_hashes[self.known.entities[tellers]]
        return Stream(hearers, self.timeline.known_from(self.known.times)[tellers], tie_breaks), tellers


def _usual_statistics(series: Series) -> dict[str, np.ndarray]:
    return {
        "last": series.last(),
        "mean": series.mean(),
        "recent mean": series.recent_mean(LONG_MEMORY),
        "very recent mean": series.recent_mean(SHORT_MEMORY),
    }


def _elapsed(earlier: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Blank for what has no date."""
    return np.where(np.isfinite(earlier), times - earlier, np.nan)


def _means(rows: np.ndarray, weights: np.ndarray, values: np.ndarray, num_rows: int) -> np.ndarray:
    weights = np.where(np.isnan(values), 0, weights)
    return ratio(np.bincount(rows, weights * np.nan_to_num(values), num_rows), np.bincount(rows, weights, num_rows))
