"""Samples as they are sent, and their check against a model's channels and clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import BaseModel, Field, WithJsonSchema

from offnormal.core.run import Array, Clock, Schema
from offnormal.ingest import ReadSettings, channel_key, drop_sentinels
from offnormal.ingest.channels import SWITCHES
from offnormal.ingest.numbers import is_missing

LAST_DATE = 1e11  # seconds since 1970, in the year 5138: a larger number is surely in milliseconds
_SWITCHED = {word: float(code) for pair in SWITCHES for code, word in enumerate(pair)}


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
        time = np.array([_seconds(sample.time, clock, place) for place, sample in enumerate(samples)])
        time, first, merged = np.unique(time, return_index=True, return_inverse=True)
        values = np.full((len(time), len(self._schema.channels)), np.nan)
        sent = np.zeros(values.shape, bool)
        for place in reversed(range(len(samples))):  # so that the first of two readings stays
            row = self._row(samples[place].values, place, lenient)
            values[merged[place], list(row)] = list(row.values())
            sent[merged[place], list(row)] = True
        return Readings(time, drop_sentinels(values, self._reading), sent, first)

    def _row(self, values: dict[str, Any], place: int, lenient: bool) -> dict[int, float]:
        row: dict[int, float] = {}
        for name, value in values.items():
            column = self._names[name] if name in self._names else self._keys.get(channel_key(name))
            if column is None:
                continue
            if column in row:
                raise Refusal("this channel is given twice", "samples", place, "values", name)
            number = self._number(value, column)
            if number is None and not lenient:
                raise Refusal("send a finite number, or null for missing data", "samples", place, "values", name)
            row[column] = math.nan if number is None else number
        if not row:
            some = ", ".join(self._schema.channels[:5])
            raise Refusal(f"names none of the model's channels, such as {some}", "samples", place, "values")
        return row

    def _number(self, value: Any, column: int) -> float | None:
        number, words = _float(value), self._words.get(column)
        if words or number is None:
            word = "" if value is None else str(value).strip().casefold()
            if words and word in words:
                return words[word]
            if word in _SWITCHED and (not words or tuple(words) in SWITCHES):
                return _SWITCHED[word]
            if number is None and isinstance(value, str | None) and (words or not word or is_missing(word[:200])):
                return math.nan
        return None if number is None or math.isinf(number) else number


def _float(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def zone_of(time: Any) -> str | None:
    """The zone in which to show an asset's times, where its model has none: that of its first sample."""
    try:
        offset = datetime.fromisoformat(time).strftime("%z")
    except (TypeError, ValueError):
        return "UTC"
    return f"{offset[:3]}:{offset[3:5]}" if offset else None


def _tzinfo(zone: str | None) -> tzinfo | None:
    if zone is None or zone == "UTC":
        return UTC
    return datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)


def _seconds(time: Any, clock: Clock, place: int) -> float:
    number = None if isinstance(time, bool) else _float(time)
    if clock.kind != "dated":
        if number is None or not abs(number) < 1e18:
            cause = "the model learned from undated files: send a number, or give this asset a period_s in the settings"
            raise Refusal(cause, "samples", place, "time")
        return number
    if isinstance(time, str):
        try:
            stamp = datetime.fromisoformat(time)
            if stamp.tzinfo is None or clock.zone is None:
                stamp = stamp.replace(tzinfo=_tzinfo(clock.zone))
            number = stamp.timestamp()
        except (ValueError, OverflowError):
            pass  # it may be a number in quotes
    if number is None or not 0 <= number < LAST_DATE:
        raise Refusal("send ISO 8601, such as 2024-03-01T12:00:00Z, or seconds since 1970", "samples", place, "time")
    return round(number, 6)
