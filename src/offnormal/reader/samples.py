"""One live sample, read as a row of a file is: its names, its values and its time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Schema
from offnormal.reader.cells import reading
from offnormal.reader.names import match, units_differ
from offnormal.reader.settings import ReadSettings
from offnormal.reader.time.clock import as_datetime, offset_name, read_time

_PLAIN = {float, int, np.float64}


class BadSample(InputError):
    """`field` is the path of the value at fault within the sample."""

    def __init__(self, cause: str, *field: str) -> None:
        super().__init__(f"{'.'.join(field)}: {cause}")
        self.cause, self.field = cause, field


class UnknownTags(BadSample):
    """A sample names none of the model's channels."""


class Sample(NamedTuple):
    time: float
    channels: Array  # the places of those that it names, rising
    values: Array  # NaN is missing data
    unreadable: int = 0  # how many of those were neither a reading nor a known word for none


class SampleReader:
    """Reads samples for one model. `tags` gives other names for its channels."""

    def __init__(self, schema: Schema, settings: ReadSettings, tags: Mapping[str, str] | None = None) -> None:
        self.schema, self.clock, self._decimal = schema.measured, schema.clock, settings.decimal
        self._channel_of = {tag: channel for channel, tag in (tags or {}).items()}
        self._columns = lru_cache(2 * len(schema.channels))(self._matched)  # a source repeats its sets of names

    def adopt_zone(self, time: Any) -> None:
        """Where the model has no zone, an asset's times are shown as its first sample gave them."""
        if self.schema.clock.kind == "dated" and self.schema.clock.zone is None:
            date = as_datetime(time, self.clock.date_order)
            offset = date.utcoffset() if date else None
            zone = "UTC" if date is None else None if offset is None else offset_name(offset.total_seconds())
            self.clock = replace(self.clock, zone=zone)

    def time(self, time: Any, after: float) -> float:
        if (number := read_time(time, self.clock, after)) is not None:
            return number
        if self.clock.kind == "dated":
            raise BadSample("send ISO 8601, such as 2024-03-01T12:00:00Z, or seconds since 1970", "time")
        cure = "send a number, or give this asset a period_s in the settings"
        raise BadSample(f"the model learned from undated files: {cure}", "time")

    def read(self, values: Mapping[Any, Any] | Sequence[Any], time: float, strict: bool = False) -> Sample:
        """A value that cannot be read is missing data. If `strict`, it is refused unless its channel holds states."""
        if hasattr(values, "keys"):
            names, channels, worded = self._columns(tuple(values.keys()))
            cells = list(map(values.__getitem__, names))
        else:
            (names, channels, worded), cells = self._columns(self.schema.channels), list(values)
            if len(cells) != len(names):
                raise BadSample(f"there are {len(cells)} values for {len(names)} channels: give them by name", "values")
        if not worded and set(map(type, cells)) <= _PLAIN and _finite(cells):  # as in most samples
            return Sample(time, channels, np.fromiter(cells, float, len(cells)))
        numbers = []
        for name, channel, cell in zip(names, channels.tolist(), cells, strict=True):
            own = self.schema.channels[channel]
            words = self.schema.states.get(own, ())
            number = reading(cell, words, self.schema.units.get(own, ""), self._decimal)
            if number is None and strict and not (words and isinstance(cell, str | int | float)):
                raise BadSample("send a finite number, or null for missing data", "values", name)
            numbers.append(number)
        return Sample(time, channels, np.array(numbers, float), numbers.count(None))

    def _matched(self, names: tuple[Any, ...]) -> tuple[list[Any], Array, bool]:
        """The names that are channels, in the model's order, their places, and whether any holds states."""
        schema, written = self.schema, [self._channel_of.get(name, str(name)) for name in names]
        if len(set(written)) < len(written):
            raise BadSample("a channel is given both by its name and by its tag", "values")
        places = {j: at for j, at in enumerate(match(written, schema.channels)) if at is not None}
        if not places:
            raise UnknownTags(f"names none of the model's channels, such as {', '.join(schema.channels[:5])}", "values")
        for j, at in places.items():
            unit = schema.units.get(schema.channels[j], "")
            if written[at] != schema.channels[j] and units_differ(written[at], unit):
                raise BadSample(f"the model learned it in {unit}: convert it", "values", str(names[at]))
        worded = any(schema.channels[j] in schema.states for j in places)
        return [names[at] for at in places.values()], np.array(list(places)), worded


def _finite(numbers: list[float]) -> bool:
    try:
        return math.isfinite(sum(numbers, 0.0))
    except OverflowError:  # an integer of over 308 digits
        return False
