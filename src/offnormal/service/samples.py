"""Samples as they are sent, and their check against a model's channels and clock."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, WithJsonSchema

from offnormal.core.run import Array, Clock, Schema
from offnormal.reader import ReadSettings, drop_sentinels, is_missing, match, reading, split_unit, unit_key
from offnormal.service.times import read_time

_PLAIN = re.compile(r"\s*-?[0-9]+\.[0-9]+\s*")

Column = tuple[str, int, tuple[str, ...], str]  # a name in a sample; its channel's place, states and unit


class Refusal(Exception):
    """A request that changes nothing. `field` is the path of the value at fault."""

    def __init__(self, cause: str, *field: str | int, status: int = 422) -> None:
        super().__init__(f"{'.'.join(map(str, field))}: {cause}" if field else cause)
        self.cause, self.field, self.status = cause, field, status


class Sample(BaseModel):
    """Their types are checked in `Intake`, which knows the model and so can say what it needs."""

    time: Annotated[Any, WithJsonSchema({"type": ["string", "number"]})] = Field(
        description="ISO 8601 or seconds since 1970; for a model learned from undated files, their kind of number"
    )
    values: dict[str, Annotated[Any, WithJsonSchema({"type": ["number", "string", "boolean", "null"]})]] = Field(
        description="By channel: a number, a state's word, or null for missing data. Other names are ignored"
    )


class Batch(BaseModel):
    samples: list[Sample] = Field(fail_fast=True)


@dataclass(frozen=True)
class Readings:
    """Checked samples in rising time, with those of one time merged."""

    time: Array  # (samples,)
    values: Array  # (samples, channels) NaN is missing data
    sent: Array  # (samples, channels) bool: the sample named the channel
    place: Array  # (samples,) where each stood in the request

    def __getitem__(self, which: slice | Array) -> "Readings":
        return Readings(self.time[which], self.values[which], self.sent[which], self.place[which])


class Intake:
    """Reads samples for one model, as a file's names and cells are read. `tags` gives other names for its channels."""

    def __init__(self, schema: Schema, settings: ReadSettings, tags: dict[str, str]) -> None:
        self._schema, self._settings = schema, settings
        self._literal = settings.model_copy(update={"sentinels": ()})  # they are dropped later, all at once
        self._channel_of = {tag: channel for channel, tag in tags.items()}
        self._numeric = np.array([channel not in schema.states for channel in schema.channels])
        self._names: list[str] | None = None  # those of the last sample, which the next is likely to share
        self._columns: list[Column] = []

    def read(self, samples: Sequence[Sample], clock: Clock, lenient: bool) -> Readings:
        """With `lenient`, for sources that cannot be answered, a value that cannot be read is missing data."""
        merged: dict[float, tuple[int, dict[int, float]]] = {}
        for place, sample in enumerate(samples):
            time, row = _time(sample.time, clock, place), self._row(sample.values, place, lenient)
            merged[time] = (merged[time][0], row | merged[time][1]) if time in merged else (place, row)
        times = sorted(merged)
        values = np.full((len(times), len(self._schema.channels)), np.nan)
        sent = np.zeros(values.shape, bool)
        for at, time in enumerate(times):
            row = merged[time][1]
            columns = np.fromiter(row, int, len(row))
            values[at, columns], sent[at, columns] = list(row.values()), True
        values[:, self._numeric] = drop_sentinels(values[:, self._numeric], self._settings)
        return Readings(np.array(times), values, sent, np.array([merged[time][0] for time in times]))

    def _row(self, values: dict[str, Any], place: int, lenient: bool) -> dict[int, float]:
        names = list(values)
        if names != self._names:
            self._names, self._columns = names, self._matched(names, place)
        row: dict[int, float] = {}
        for name, column, words, unit in self._columns:
            value = values[name]
            plain = type(value) is float and not words and math.isfinite(value)  # most are, so it saves time
            number = value if plain else self._number(value, words, unit)
            if number is None and not lenient:
                raise Refusal("send a finite number, or null for missing data", "samples", place, "values", name)
            row[column] = math.nan if number is None else number
        return row

    def _matched(self, names: list[str], place: int) -> list[Column]:
        schema, columns = self._schema, []
        spelled = [self._channel_of.get(name, name) for name in names]
        if len(set(spelled)) < len(spelled):
            raise Refusal("a channel is given both by its name and by its tag", "samples", place, "values")
        for column, (channel, at) in enumerate(zip(schema.channels, match(spelled, schema.channels), strict=True)):
            if at is not None:
                unit = schema.units.get(channel, "")
                if spelled[at] != channel and units_differ(spelled[at], unit):
                    raise Refusal(f"the model learned it in {unit}: convert it", "samples", place, "values", names[at])
                columns.append((names[at], column, schema.states.get(channel, ()), unit))
        if not columns:
            some = ", ".join(schema.channels[:5])
            raise Refusal(f"names none of the model's channels, such as {some}", "samples", place, "values")
        return columns

    def _number(self, value: Any, words: Sequence[str], unit: str) -> float | None:
        """A reading, NaN for missing data, or None for what is neither."""
        if isinstance(value, list | dict):
            return None
        if isinstance(value, str) and not words and _PLAIN.fullmatch(value):
            value = float(value)  # programs write a decimal point, whatever mark the model's files had
        number = reading(value, self._literal, words, unit)
        missing = words or value is None or value != value or (isinstance(value, str) and is_missing(value))
        return None if math.isnan(number) and not missing else number


def units_differ(name: str, unit: str) -> bool:
    """Whether a name ends in another unit than this one."""
    own = split_unit(name)[1]
    return bool(own and unit) and unit_key(own) != unit_key(unit)


def _time(time: Any, clock: Clock, place: int) -> float:
    number = read_time(time, clock)
    if number is None:
        cause = "the model learned from undated files: send a number, or give this asset a period_s in the settings"
        if clock.kind == "dated":
            cause = "send ISO 8601, such as 2024-03-01T12:00:00Z, or seconds since 1970"
        raise Refusal(cause, "samples", place, "time")
    return number
