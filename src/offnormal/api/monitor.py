"""Samples one at a time, from Python."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar

import numpy as np

from offnormal import reader
from offnormal.api.repair import between_bursts, replaced
from offnormal.asset.accepting import choose
from offnormal.asset.answers import verdict_records
from offnormal.asset.intake import Delivery, Intake
from offnormal.asset.life import Asset
from offnormal.asset.lineage import Lineage
from offnormal.asset.record import MemoryRecord
from offnormal.core.errors import InputError
from offnormal.core.run import Array, Clock
from offnormal.core.verdict import Event
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader.time.clock import as_datetime, read_time

KEPT = 3000  # rows, for `accept`, and to rebuild the monitor when the source's clock goes back
_NO_ROW = {"state": "warming_up", "fault": "", "sensors": "", "confidence": None, "score": None, "outside": ""}
Time = datetime | np.datetime64 | str | float
Model = TypeVar("Model")


class Monitor(Generic[Model]):
    """Judges the samples of one asset as they arrive. You get one from `Model.monitor`, and it belongs to one thread.

    Its rows are those that `diagnose` gives for a file of the same samples.

    Attributes:
        rows: The rows that the last call made. A sample that fills an earlier gap shows only here, and ends no event.

    Example:
        >>> import offnormal
        >>> monitor = offnormal.load("demo/plant.offnormal").monitor()
        >>> for values in offnormal.read("demo/new/failed-sensor.csv")[0].values:
        ...     row = monitor.update(values)
        >>> row["state"], monitor.event.sensors
        ('sensor_fault', ('TC [K]',))
        >>> monitor.repaired["TC [K]"] == monitor.expected["TC [K]"]
        True
    """

    def __init__(self, diagnoser: Diagnoser, run: str, as_model: Callable[[Diagnoser], Model]) -> None:
        self._schema, self._as_model = diagnoser.schema, as_model
        self._record, settings = MemoryRecord(self._schema.period, KEPT), reader.ReadSettings(**diagnoser.reading)
        self._replaced: dict[str, Diagnoser] = {}  # by fingerprint: they judge late rows from before a service
        lineage = Lineage(diagnoser, self._schema.clock, self._schema.period, self._replaced.get)
        self._asset = Asset(run, lineage, self._record)
        self._samples, self._intake = reader.SampleReader(self._schema, settings), Intake(self._asset, settings)
        self._feed = self._intake.feed
        self._given: dict[float, Time] = {}  # the times of the samples that may yet make a row, as they were given
        self._standing: dict[str, Any] = {}
        self._latest: tuple[Array, Mapping[str, Array]] | None = None  # the newest rows' readings and verdicts
        self.rows: list[dict[str, Any]] = []

    @property
    def event(self) -> Event | None:
        """The latest `Event`, whether it is open or has cleared, or None."""
        return next(reversed(self._asset.review()), self._record.ended)

    @property
    def expected(self) -> dict[str, float | None]:
        """What each channel should have read in the newest row. It is None where that row was not judged."""
        return self._by_channel(None if self._latest is None else self._latest[1]["expected"][-1])

    @property
    def repaired(self) -> dict[str, float | None]:
        """The newest row's readings, with estimates for those that are missing or have surely failed.

        A file's repair reaches back to a failure's onset. This cannot, so it begins with the alarm.
        """
        if self._latest is None:
            return self._by_channel(None)
        readings, columns = self._schema.completed(self._latest[0][-1:]), self._latest[1]
        last = {name: column[-1:] for name, column in columns.items()}
        wrong = last["repairable"] & ~between_bursts(readings, last)
        estimated = replaced(self._schema, readings, last["expected"], wrong)
        return self._by_channel(self._schema.completed(np.where(estimated, last["expected"], readings))[0])

    @property
    def dropped(self) -> Counter[str]:
        """How many samples and values went into no row, by cause."""
        return self._feed.dropped.copy()

    def update(self, values: Mapping[str, Any] | Sequence[Any], time: Time | None = None) -> dict[str, Any]:
        """Take one sample.

        Tags may come one by one. Their row then waits for the others, and until then the answer is the row before.
        If samples come faster than the model's period, one in each period is judged. A sample whose row has already
        been made raises `InputError`.

        Args:
            values: The readings, by name or in the order of `Model.channels`. None, or text such as `Bad Input`, is
                missing data.
            time: A datetime, ISO 8601 text or a number. It is in the model's zone unless it has an offset. Without a
                time, one period has passed since the last call.

        Returns:
            The newest row, as a dictionary with the columns of `rows.csv`.

        Example:
            >>> import offnormal, polars
            >>> monitor = offnormal.load("demo/plant.offnormal").monitor()
            >>> for sample in polars.read_csv("demo/new/known-fault.csv").iter_rows(named=True):
            ...     row = monitor.update(sample, time=sample["time"])
            >>> row["state"], row["fault"]
            ('process_fault', 'catalyst decay')
        """
        feed, period, moment = self._feed, self._schema.period, self._moment(time)
        counted = moment is None
        moment = (feed.newest + period if feed.readings else 0.0) if moment is None else moment
        sample = self._samples.read(values, moment)
        if (step := feed.slow_step([moment])) and not feed.was_fast_enough:
            raise InputError(
                f"The samples are {step:g} apart, but the model's period is {period:g}. "
                f"Sample at that rate, or fit with period={step:g}."
            )
        self._given[moment] = moment if time is None else time
        taken = self._intake.take([self._whole(sample) if counted else sample])
        self._judge(taken)
        # A fast source's samples between rows are not kept, so one that comes again cannot be told from a late one.
        if (
            "late" in taken.dropped
            and len(sample.channels) == len(self._samples.schema.channels)
            and not feed.dropped["fast"]
        ):
            raise InputError(f"The time {time!r} is not after the last sample's. Give samples in time order.")
        return self._standing.copy() or {"run": self._asset.name, "time": time} | _NO_ROW

    def flush(self) -> list[dict[str, Any]]:
        """Judge the rows that still wait for a tag. Call it when the source ends or falls silent.

        Returns:
            Those rows, as `update` gives them.

        Example:
            >>> import offnormal
            >>> monitor = offnormal.load("demo/plant.offnormal").monitor()
            >>> row = monitor.update({"T": 402.3}, time="2024-03-01 12:00")
            >>> [row["time"] for row in monitor.flush()]
            ['2024-03-01 12:00']
        """
        self._judge(self._intake.flush())
        return self.rows

    def accept(self, serviced: bool = False, since: Time | None = None) -> Model:
        """Accept the rows of the open event as healthy, which closes it.

        Args:
            serviced: If true, the rows are the new normal, and the old levels alarm if they return.
            since: The time of the first row to learn. After a service you must give the time of the work, so that the
                fault before it is not learned.

        Returns:
            The new `Model`, with which the monitor goes on. Save it if you want to keep it.

        Example:
            >>> import offnormal, polars
            >>> monitor = offnormal.load("demo/plant.offnormal").monitor()
            >>> for sample in polars.read_csv("demo/year/2-serviced.csv", n_rows=300).iter_rows(named=True):
            ...     row = monitor.update(sample, time=sample["time"])
            >>> monitor.accept(serviced=True, since="2000-01-02 00:00").save("serviced.offnormal")
        """
        from offnormal.method.accept import accepted

        if not (events := self._asset.review()):
            raise InputError("There is no open event to accept. Give the rows to Model.accept.")
        if (first := self._moment(since)) is None and since is not None:
            first = read_time(since, self._samples.clock)
        if first is None and (serviced or since is not None):
            raise InputError("Give the time of the service as `since`, so that the fault before it is not learned.")
        choice = choose(self._asset, events, (), first, None)
        earlier = self._asset.lineage.newest
        model = accepted(earlier, [choice.rows], serviced)
        if serviced:
            self._replaced[earlier.fingerprint] = earlier
        self._asset.adopt(model, choice.ends)
        return self._as_model(model)

    def _by_channel(self, values: Array | None) -> dict[str, float | None]:
        numbers = [math.nan] * len(self._schema.channels) if values is None else values.tolist()
        return {
            name: None if math.isnan(one) else one for name, one in zip(self._schema.channels, numbers, strict=True)
        }

    def _judge(self, taken: Delivery) -> None:
        self.rows = []
        for verdicts in taken.late:
            self.rows += self._rows(verdicts.time, vars(verdicts))
        if len(taken.time):
            for rows in self._asset.judge(taken.time, taken.values, describe=False):
                self._asset.keep(rows)
                self.rows += self._rows(rows.time, rows.columns)
            self._standing, self._latest = self.rows[-1].copy(), (taken.values, rows.columns)
        if not self._intake.waiting:
            self._given.clear()
        elif len(taken.time):
            self._given = {time: given for time, given in self._given.items() if time > taken.time[-1]}

    def _rows(self, times: Array, columns: Mapping[str, Array]) -> list[dict[str, Any]]:
        given, clock = self._given, self._samples.clock
        return [
            {"run": self._asset.name, "time": given[time] if time in given else reader.time_text(time, clock)} | record
            for time, record in zip(times.tolist(), verdict_records(self._schema, columns), strict=True)
        ]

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
            self._asset.lineage = self._asset.lineage.on(self._samples.clock, self._schema.period)
        clock = self._samples.clock
        foreign = clock.kind != "dated" and as_datetime(time) is not None
        number = read_time(time, Clock("dated", "UTC") if foreign else clock, self._feed.newest)
        if number is None:
            raise InputError(f"The time {time!r} is not a datetime, ISO 8601 text or a number.")
        if clock.kind == "rows" or (foreign and not clock.seconds):
            return None
        return number / clock.seconds if foreign and clock.seconds else number
