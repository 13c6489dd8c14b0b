"""Samples as they are sent, and their check against a model's channels and clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, WithJsonSchema

from offnormal.core.run import Array, Clock, Schema
from offnormal.ingest import ReadSettings, channel_key
from offnormal.service.times import read_time

_key = lru_cache(maxsize=8192)(channel_key)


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
    """Reads samples for one model. `tags` gives other names for its channels."""

    def __init__(self, schema: Schema, reading: ReadSettings, tags: dict[str, str]) -> None:
        self._schema, self._reading = schema, reading
        self._keys = {channel_key(name): column for column, name in enumerate(schema.channels)}
        self._names = {name: column for column, name in enumerate(schema.channels)}
        self._names |= {tag: self._keys[channel_key(channel)] for channel, tag in tags.items()}
        self._words = {
            self._keys[channel_key(channel)]: {word.casefold(): float(code) for code, word in enumerate(words)}
            for channel, words in schema.states.items()
        }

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
        places = np.array([merged[time][0] for time in times])
        return Readings(np.array(times), values, sent, places)

    def _row(self, values: dict[str, Any], place: int, lenient: bool) -> dict[int, float]:
        row: dict[int, float] = {}
        for name, value in values.items():
            column = self._names.get(name)
            if column is None and (column := self._keys.get(_key(name[:500]))) is None:
                continue
            if column in row:
                raise Refusal("this channel is given twice", "samples", place, "values", name)
            number = value if type(value) is float and math.isfinite(value) else self._number(value, column)
            if number is None and not lenient:
                raise Refusal("send a finite number, or null for missing data", "samples", place, "values", name)
            row[column] = math.nan if number is None else number
        if not row:
            some = ", ".join(self._schema.channels[:5])
            raise Refusal(f"names none of the model's channels, such as {some}", "samples", place, "values")
        return row

    def _number(self, value: Any, column: int) -> float | None:
        number, words = _float(value), self._words.get(column)
        if value is None or (words and number is None):
            return (words or {}).get(str(value).strip().casefold(), math.nan)
        return None if number is None or math.isinf(number) else number


def _float(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _time(time: Any, clock: Clock, place: int) -> float:
    number = read_time(time, clock)
    if number is None:
        cause = "the model learned from undated files: send a number, or give this asset a period_s in the settings"
        if clock.kind == "dated":
            cause = "send ISO 8601, such as 2024-03-01T12:00:00Z, or seconds since 1970"
        raise Refusal(cause, "samples", place, "time")
    return number
