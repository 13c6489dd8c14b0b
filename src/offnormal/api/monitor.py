"""Samples one at a time, from Python."""

import math
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Array, Clock, Run
from offnormal.core.verdict import Event
from offnormal.method import monitor
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader.time.clock import as_datetime, read_time
from offnormal.report.tables import verdict_records

if TYPE_CHECKING:
    from offnormal.api.model import Model

KEPT = 3000  # rows, for `accept`, and to rebuild the monitor when the source's clock goes back
_NO_ROW = {"state": "warming_up", "fault": "", "sensors": "", "confidence": 0.0, "score": None}
Time = datetime | np.datetime64 | str | float


class Monitor:
    """One asset. Its rows are those that `diagnose` gives for a file of the same samples."""

    def __init__(self, diagnoser: Diagnoser, run: str) -> None:
        self._monitor, self._schema = monitor.Monitor(diagnoser, run), diagnoser.schema
        settings = reader.ReadSettings(**diagnoser.reading)
        self._samples, self._feed = reader.SampleReader(self._schema, settings), reader.Feed(self._schema, settings)
        self._kept: deque[tuple[float, Array]] = deque(maxlen=KEPT)
        self._given: dict[float, Time] = {}  # the times of the samples that may yet make a row, as they were given
        self._standing: dict[str, Any] = {}
        self._cleared: Event | None = None
        self.rows: list[dict[str, Any]] = []  # those that the last call made

    @property
    def event(self) -> Event | None:
        """The latest, open or cleared."""
        return next(iter(self._monitor.standing), self._cleared)

    @property
    def dropped(self) -> Counter[str]:
        """How many samples and values went into no row, by cause."""
        return self._feed.dropped.copy()

    def update(self, values: Mapping[str, Any] | Sequence[Any], time: Time | None = None) -> dict[str, Any]:
        """The newest row, with the columns of rows.csv. `values` are by name, or in the order of `Model.channels`.

        None, or text such as `Bad Input`, is missing data. Without `time`, one period has passed. With it, tags may
        come one by one, and their row waits for them. Of faster samples than the model's, one a period is judged.
        """
        feed, period, moment = self._feed, self._schema.period, self._moment(time)
        counted = moment is None
        moment = (feed.newest + period if feed.readings else 0.0) if moment is None else moment
        sample = self._samples.read(values, moment)
        if (step := feed.slow_step([moment])) and not feed.kept_pace:
            raise InputError(
                f"The samples are {step:g} apart, but the model's period is {period:g}. "
                f"Sample at that rate, or fit with period={step:g}."
            )
        self._given[moment] = moment if time is None else time
        taken = feed.take([self._whole(sample) if counted else sample], self._recall)
        self._judge(taken)
        # A fast source's samples between rows are not kept, so one that comes again cannot be told from a late one.
        if (
            "late" in taken.dropped
            and len(sample.channels) == len(self._samples.schema.channels)
            and not feed.dropped["fast"]
        ):
            raise InputError(f"The time {time!r} is not after the last sample's. Give samples in time order.")
        return self._standing.copy() or {"run": self._monitor.run, "time": time} | _NO_ROW

    def flush(self) -> list[dict[str, Any]]:
        """Judge the rows that still wait for a tag, and give them. Call it when the source ends or falls silent."""
        self._judge(self._feed.flush())
        return self.rows

    def accept(self, serviced: bool = False) -> "Model":
        """The rows of the open event are healthy too or, if `serviced`, the new normal. It closes the event.

        The monitor goes on with the model that this gives, which you may save.
        """
        from offnormal.api.model import Model
        from offnormal.method.accept import accepted

        if (event := self.event) is None or event.cleared is not None:
            raise InputError("There is no open event to accept. Give the rows to Model.accept.")
        time, values = map(np.array, zip(*(row for row in self._kept if row[0] >= event.onset), strict=True))
        rows = Run(self._monitor.run, self._schema.channels, time, values, self._samples.clock, self._schema.period)
        model = accepted(self._monitor.diagnoser, [rows], serviced)
        (self._cleared,) = self._monitor.adopt(model, "It was accepted.")
        return Model(model)

    def _judge(self, taken: reader.Taken) -> None:
        if taken.rewound is not None:
            self._rewind(taken.rewound)
        self.rows = []
        if len(taken.time):
            judged = self._monitor.judge(taken.time, taken.values)
            self._cleared = judged.events[-1] if judged.events else self._cleared
            for at, record in enumerate(verdict_records(self._schema, judged.columns)):
                self._kept.append((time := taken.time.item(at), taken.values[at]))
                given = self._given[time] if time in self._given else reader.time_text(time, self._samples.clock)
                self.rows.append({"run": self._monitor.run, "time": given} | record)
            self._standing = self.rows[-1].copy()
        if not self._feed.waiting:
            self._given.clear()
        elif len(taken.time):
            self._given = {time: given for time, given in self._given.items() if time > taken.time[-1]}

    def _recall(self, time: float) -> tuple[float, Array] | None:
        at = bisect_left(self._kept, time, key=itemgetter(0))
        return self._kept[at] if at < len(self._kept) else None

    def _rewind(self, time: float) -> None:
        kept = [row for row in self._kept if row[0] < time]
        self._feed.dropped["clock"] += len(self._kept) - len(kept)
        self._kept, self._monitor = deque(kept, KEPT), monitor.Monitor(self._monitor.diagnoser, self._monitor.run)
        events = self._monitor.judge(*map(np.array, zip(*kept, strict=True))).events if kept else []
        self._cleared = events[-1] if events else None

    def _whole(self, sample: reader.Sample) -> reader.Sample:
        """No other sample can be of its period, so the channels that it leaves out are missing."""
        if len(sample.channels) == len(self._samples.schema.channels):
            return sample
        values = np.full(len(self._samples.schema.channels), np.nan)
        values[sample.channels] = sample.values
        return sample._replace(channels=np.arange(len(values)), values=values)

    def _moment(self, time: Time | None) -> float | None:
        """On the model's clock. A time that cannot be put on it only names the sample, and one period has passed."""
        if time is None:
            return None
        if self._feed.newest == -math.inf:
            self._samples.adopt_zone(time)
        clock = self._samples.clock
        foreign = clock.kind != "dated" and as_datetime(time) is not None
        number = read_time(time, Clock("dated", "UTC") if foreign else clock, self._feed.newest)
        if number is None:
            raise InputError(f"The time {time!r} is not a datetime, ISO 8601 text or a number.")
        if clock.kind == "rows" or (foreign and not clock.seconds):
            return None
        return number / clock.seconds if foreign and clock.seconds else number
