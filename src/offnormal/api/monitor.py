"""Samples one at a time, from Python."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.core.verdict import Event
from offnormal.method import monitor
from offnormal.method.diagnoser import Diagnoser
from offnormal.report.tables import verdict_records
from offnormal.service.pace import Pace
from offnormal.service.samples import units_differ

TRIAL = 10  # first steps which, if all are slower than the model's period, show a source that is too slow
Time = datetime | np.datetime64 | str | float


class Monitor:
    """One asset. Its rows are those that `diagnose` gives for a file of the same samples."""

    def __init__(self, diagnoser: Diagnoser, run: str) -> None:
        self._monitor, self._schema = monitor.Monitor(diagnoser, run), diagnoser.schema
        self._settings, self._pace = reader.ReadSettings(**diagnoser.reading), Pace(0)
        self._names: tuple[Any, ...] | None = None  # those of the last sample, which the next is likely to share
        self._places: list[int | None] = []
        self._last = -math.inf
        self._trial: float = TRIAL
        self._standing: dict[str, Any] = {}
        self.event: Event | None = None  # the latest, open or cleared

    def update(self, values: Mapping[str, Any] | Sequence[Any], time: Time | None = None) -> dict[str, Any]:
        """The columns of rows.csv for one sample: readings by name, or in the order of `Model.channels`.

        A channel that is absent, None or text such as `Bad Input` is missing. Without `time`, one period has passed.
        Of samples that come faster than the model's period, one a period is judged; the others get its row again.
        """
        row, moment = self._row(values), self._moment(time)
        if moment <= self._last:
            raise InputError(f"The time {time!r} is not after the last sample's. Give samples in time order.")
        step, period = moment - self._last, self._schema.period
        self._trial = self._trial - 1 if step > reader.SAME * period else math.inf
        if self._trial < 0:  # a healthy plant moves too far between such samples
            raise InputError(
                f"The samples are {step:g} apart, but the model's period is {period:g}. "
                f"Sample at that rate, or fit with period={step:g}."
            )
        self._last = moment
        if self._pace.is_due(moment, step, period):
            verdicts = self._monitor.advance(np.array([moment]), row[None])
            self.event = verdicts.events[-1] if verdicts.events else self.event
            self._standing = {"run": self._monitor.run, "time": moment if time is None else time}
            self._standing |= verdict_records(self._schema, verdicts)[0]
        return self._standing.copy()

    def _row(self, values: Any) -> Array:
        schema = self._schema
        if hasattr(values, "keys"):
            named = dict(values)
            if (names := tuple(named)) != self._names:
                self._places, self._names = self._matched([str(name) for name in names]), names
            cells = list(named.values())
            values = [None if at is None else cells[at] for at in self._places]
        if len(values) != len(schema.channels):
            raise InputError(
                f"The sample has {len(values)} values for {len(schema.channels)} channels. Give them by name."
            )
        if not schema.states and set(map(type, values)) <= {float, int, np.float64}:  # most are, so it saves time
            return reader.drop_sentinels(values, self._settings)
        return np.array(
            [
                reader.reading(value, self._settings, schema.states.get(name, ()), schema.units.get(name, ""))
                for name, value in zip(schema.channels, values, strict=True)
            ]
        )

    def _matched(self, names: list[str]) -> list[int | None]:
        channels, units = self._schema.channels, self._schema.units
        places = reader.match(names, channels)
        if all(at is None for at in places):
            raise InputError(f"The sample names none of the model's channels, such as {channels[0]!r}.")
        for channel, at in zip(channels, places, strict=True):
            if at is not None and names[at] != channel and units_differ(names[at], units.get(channel, "")):
                raise InputError(f"The model has {names[at]!r} in {units[channel]}. Convert it.")
        return places

    def _moment(self, time: Time | None) -> float:
        """On the model's clock. A time that cannot be put on it only names the sample, and one period has passed."""
        clock, following = self._schema.clock, self._last + self._schema.period if self._standing else 0.0
        if time is None:
            return following
        number, dated = _number(time)
        if clock.kind == "rows" or (dated and clock.kind == "numeric" and not clock.seconds):
            return following
        return number / clock.seconds if dated and clock.kind == "numeric" and clock.seconds else number


def _number(time: Any) -> tuple[float, bool]:
    """A time as a number, and whether it was a date, which gives seconds since 1970."""
    try:
        if isinstance(time, np.datetime64) or (isinstance(time, str) and "-" in time[1:]):
            time = datetime.fromisoformat(str(time))
        dated = isinstance(time, datetime)
        number = time.replace(tzinfo=time.tzinfo or UTC).timestamp() if dated else float(time)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"The time {time!r} is not a datetime, ISO 8601 text or a number.")
    return number, dated
