"""Samples one at a time, from Python."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.verdict import Event
from offnormal.ingest import ReadSettings, channel_key
from offnormal.runtime import monitor
from offnormal.runtime.diagnoser import Diagnoser
from offnormal.runtime.tables import verdict_records

_key = lru_cache(maxsize=8192)(channel_key)


class Monitor:
    """One asset. Its rows are those that `diagnose` gives for a file of the same samples."""

    def __init__(self, diagnoser: Diagnoser, run: str) -> None:
        self._monitor, self._schema = monitor.Monitor(diagnoser, run), diagnoser.schema
        self._reading = ReadSettings(**diagnoser.reading)
        self._places = {_key(name): j for j, name in enumerate(self._schema.channels)}
        self._last: float | None = None
        self.event: Event | None = None  # the latest, open or cleared

    def update(
        self, values: Mapping[str, Any] | Sequence[Any], time: datetime | str | float | None = None
    ) -> dict[str, Any]:
        """The columns of rows.csv for one sample: readings by name, or in the order of `Model.channels`.

        A channel that is absent, None or text such as `Bad Input` is missing. Without `time`, one period has passed.
        """
        row, moment = self._row(values), self._moment(time)
        verdicts = self._monitor.advance(np.array([moment]), row[None])
        self._last, self.event = moment, verdicts.events[-1] if verdicts.events else self.event
        return {"run": self._monitor.run, "time": moment if time is None else time} | verdict_records(
            self._schema, verdicts
        )[0]

    def _row(self, values: Any) -> np.ndarray:
        channels = self._schema.channels
        if hasattr(values, "items"):
            found = {
                place: value
                for name, value in values.items()
                if (place := self._places.get(_key(str(name)))) is not None
            }
            if not found:
                raise InputError(f"The sample names none of the model's channels, such as {channels[0]!r}.")
            values = [found.get(j) for j in range(len(channels))]
        if len(values) != len(channels):
            raise InputError(f"The sample has {len(values)} values for {len(channels)} channels. Give them by name.")
        try:
            return np.array(values, float)
        except (TypeError, ValueError):
            return np.array([self._number(name, value) for name, value in zip(channels, values, strict=True)])

    def _number(self, channel: str, value: Any) -> float:
        words = [word.casefold() for word in self._schema.states.get(channel, ())]
        if str(value).strip().casefold() in words:
            return words.index(str(value).strip().casefold())
        try:
            return float(value)
        except (TypeError, ValueError):
            return math.nan

    def _moment(self, time: datetime | str | float | None) -> float:
        if time is None:
            return 0.0 if self._last is None else self._last + self._schema.period
        try:
            given = datetime.fromisoformat(str(time)) if isinstance(time, str | np.datetime64) else time
            moment = (
                given.replace(tzinfo=given.tzinfo or UTC).timestamp() if isinstance(given, datetime) else float(given)
            )
        except (TypeError, ValueError):
            moment = math.nan
        if not math.isfinite(moment):
            raise InputError(f"The time {time!r} is not a datetime, ISO 8601 text or a number.")
        if self._last is not None and moment <= self._last:
            raise InputError(f"The time {time!r} is not after the last sample's. Give samples in time order.")
        return moment
