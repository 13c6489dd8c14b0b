"""What a report remembers of each run while its rows stream by."""

import heapq
from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array, Run, Schema, after_gap
from offnormal.core.verdict import Event, Evidence, Notice, State, Verdicts
from offnormal.report.lanes import Lane, sensor_lanes, state_lane
from offnormal.report.thinning import BAND, Intervals, ThinnedRows, join, single_rows, thin

STEP = 4096  # rows taken at a time, whatever the size of a chunk
MARGIN = 100  # rows drawn before an onset, and after an alarm or its end
TRENDS = 4  # channels drawn for an event
DETAILED = 250  # events that keep their trends
WATCHED = 32  # open events whose onset is held in full detail, on every channel
POINTS = 600  # intervals kept of a run's score, or an event's course


@dataclass(frozen=True)
class Detail:
    """The channels behind an event."""

    channels: tuple[int, ...]
    before: Intervals  # a long event needs more of the healthy past than `onset` holds
    onset: Intervals
    course: Intervals

    def thinned(self, most: int, period: float) -> Intervals:
        early = join([thin(self.before, most // 10, period), thin(self.onset, most * 2 // 5, period)])
        return join([early, thin(self.course, most - len(early.start), period)])


class Shortlist:
    """The details of the weightiest events: those that never cleared, then the longest."""

    def __init__(self) -> None:
        self._heap: list[tuple[tuple[bool, float], str, int]] = []
        self.details: dict[tuple[str, int], Detail] = {}

    def admits(self, weight: tuple[bool, float]) -> bool:
        return len(self._heap) < DETAILED or weight > self._heap[0][0]

    def add(self, event: Event, weight: tuple[bool, float], detail: Detail) -> None:
        self.details[event.run, event.number] = detail
        heapq.heappush(self._heap, (weight, event.run, event.number))
        if len(self._heap) > DETAILED:
            self.details.pop(heapq.heappop(self._heap)[1:], None)


class RunLog:
    """One run. `overview` and `lanes` are there once it is closed."""

    overview: Intervals
    lanes: list[Lane]  # the run's states, then its sensors'

    def __init__(self, run: Run, schema: Schema, shortlist: Shortlist) -> None:
        self.name, self.clock, self.period = run.whole, run.clock, run.period
        self.files: dict[str, None] = {}  # in order, as rows.csv names them
        self.first = self.last = float(run.time[0])
        self.judged_from = np.inf  # the time of the first row that was judged
        self.events: dict[int, Event] = {}
        self.notices: dict[tuple[float, str, str], Notice] = {}  # by their start, channel and kind
        self.states = np.zeros(len(State), int)  # rows in each
        self.gaps, self.gap_time = 0, 0.0
        self.longest_gap = (self.first, self.first)
        self._schema, self._shortlist = schema, shortlist
        self._history = ThinnedRows(run.period)
        self._pending: set[int] = set()  # events not yet drawn
        self._onsets: dict[int, tuple[float, float, Intervals]] = {}  # the onset, the view's end, the view

    def add(self, values: Array, verdicts: Verdicts) -> None:
        self._count_gaps(verdicts.time)
        self.states += np.bincount(verdicts.state, minlength=len(State))
        self.judged_from = verdicts.time[verdicts.state < State.WARMING_UP].min(initial=self.judged_from)
        self.events.update((event.number, event) for event in verdicts.events)
        self.notices = {key: notice for key, notice in self.notices.items() if not notice.stands}  # they come again
        self.notices.update(((one.since, one.channel, one.kind), one) for one in verdicts.notices)
        self._pending.update(event.number for event in verdicts.events)
        for row in range(0, len(values), STEP):
            rows = single_rows(values, verdicts, slice(row, row + STEP))
            self.last = float(rows.end[-1])
            self._history.add(rows)
            for number in sorted(self._pending):
                self._follow(self.events[number])
            self._history.age(pins=[until for _, until, _ in self._onsets.values()])

    def close(self) -> None:
        self.notices = dict(sorted(self.notices.items()))
        for number in sorted(self._pending):
            self._keep(self.events[number])
        whole = thin(self._history.between(), POINTS, self.period)
        self.overview = whole.channels([])._replace(states=whole.states[:, []])  # the score alone: runs may be many
        self.lanes = [state_lane(self.title, whole, self.period), *sensor_lanes(self._schema, whole, self.period)]
        del self._history

    @property
    def title(self) -> str:
        """A stream is named for its first file, which says too little where it has more."""
        first, *rest = self.files
        return f"{first} to {rest[-1]}" if rest and self.name == first else self.name

    def length(self, event: Event) -> float:
        return (self.last + self.period if event.cleared is None else event.cleared) - event.onset

    def weight(self, event: Event) -> tuple[bool, float]:
        return event.cleared is None, self.length(event) / self.period

    @property
    def heaviest(self) -> tuple[bool, float]:
        return max(map(self.weight, self.events.values()), default=(False, 0))

    def _count_gaps(self, time: Array) -> None:
        before = np.r_[self.last, time[:-1]]
        gaps = after_gap(time, self.period, self.last)
        if gaps.any():
            steps = time - before
            self.gaps += int(gaps.sum())
            self.gap_time += float((steps[gaps] - self.period).sum())
            longest = (float(before[steps.argmax()]), float(time[steps.argmax()]))
            self.longest_gap = max(self.longest_gap, longest, key=lambda gap: gap[1] - gap[0])

    def _follow(self, event: Event) -> None:
        margin = MARGIN * self.period
        if event.cleared is not None and event.cleared + margin <= self.last:
            self._keep(event)
        elif event.raised + margin <= self.last and event.number not in self._onsets and len(self._onsets) < WATCHED:
            # On every channel, since the evidence may yet change.
            view = self._history.between(event.onset - margin, event.raised + margin)
            self._onsets[event.number] = (event.onset, event.raised + margin, thin(view, POINTS // 2, self.period))

    def _keep(self, event: Event) -> None:
        self._pending.remove(event.number)
        onset, until, view = self._onsets.pop(event.number, (None, 0.0, None))
        if not self._shortlist.admits(self.weight(event)):
            return
        names = list(dict.fromkeys([*(evidence.channel for evidence in leads(event)), *event.sensors]))
        channels = tuple(map(self._schema.channels.index, names[:TRENDS]))
        margin = MARGIN * self.period
        if view is not None and onset == event.onset:
            view = view.channels(channels)
        else:
            until = event.raised + margin
            view = thin(self._history.between(event.onset - margin, until, channels), POINTS // 2, self.period)
        length = self.length(event)
        before = self._history.between(event.onset - length / 4, event.onset - margin, channels)
        course = self._history.between(until, event.onset + length + margin, channels)
        if len(view.end):  # an interval that lies in two parts stays with the onset
            before, course = before.take(before.end < view.start[0]), course.take(course.start > view.end[-1])
        detail = Detail(channels, thin(before, POINTS // 8, self.period), view, thin(course, POINTS, self.period))
        self._shortlist.add(event, self.weight(event), detail)


def leads(event: Event) -> list[Evidence]:
    """The evidence that is worth a look: the strongest, failed sensors, and any other that left its band."""
    return [
        evidence
        for place, evidence in enumerate(event.evidence)
        if place == 0 or evidence.channel in event.sensors or evidence.deviation >= BAND
    ]
