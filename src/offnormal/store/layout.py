"""The channels of an asset's stored arrays, and how those pass to a model with other channels."""

from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import UNKNOWN_STATE, Array, Schema
from offnormal.reader import match, reading, units_differ


def layout_of(schema: Schema) -> dict[str, Any]:
    """What gives meaning to stored arrays and times, as JSON."""
    states = {channel: list(words) for channel, words in schema.states.items()}
    return {"channels": list(schema.channels), "states": states, "dated": schema.clock.kind == "dated"}


def _places(old: dict[str, Any], schema: Schema) -> list[int]:
    """Where each channel stood in the layout `old`, or -1."""
    return [
        -1 if at is None or units_differ(old["channels"][at], schema.units.get(channel, "")) else at
        for channel, at in zip(schema.channels, match(old["channels"], schema.channels), strict=True)
    ]


def check_successor(old: dict[str, Any], schema: Schema) -> None:
    """Refuse a model that cannot go on from rows with the layout `old`."""
    if old["dated"] != layout_of(schema)["dated"]:
        raise InputError("one model counts time by dates, and the other by plain numbers")
    shared = sum(at >= 0 for at in _places(old, schema))
    if 2 * shared < len(schema.channels):
        raise InputError(f"the old model has only {shared} of the new one's {len(schema.channels)} channels")


def by_name(array: Array, old: dict[str, Any], schema: Schema, absent: float = np.nan) -> Array:
    """The last axis of `array`, from the channels of the layout `old` to those of `schema`."""
    return np.concatenate([array, np.full((*array.shape[:-1], 1), absent)], axis=-1)[..., _places(old, schema)]


def rearranged(readings: Array, old: dict[str, Any], schema: Schema) -> Array:
    """As `by_name`, with each state's word given the code that it has in `schema`."""
    readings = by_name(readings, old, schema)
    for column, (channel, at) in enumerate(zip(schema.channels, _places(old, schema), strict=True)):
        before = readings[..., column].copy()
        words = old["states"].get(old["channels"][at])
        for code, word in enumerate([*words, UNKNOWN_STATE] if words else ()):
            now = reading(word, schema.states.get(channel, ()))
            readings[..., column] = np.where(before == code, np.nan if now is None else now, readings[..., column])
    return readings
