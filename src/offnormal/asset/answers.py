"""Rows one by one, with the columns of rows.csv: as a monitor gives them, and as a state folder holds them."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from offnormal.core.run import Array, Clock, Schema
from offnormal.core.verdict import STATES
from offnormal.reader import time_text

_SCALE = 1000  # three decimals, as in rows.csv


def verdict_records(schema: Schema, columns: Mapping[str, Array]) -> list[dict[str, Any]]:
    """Each row's columns from `state` on, from those of `Verdicts`."""
    rows = zip(
        columns["state"].tolist(),
        columns["fault"].tolist(),
        _named(columns["failed"], schema.channels),
        columns["confidence"].tolist(),
        columns["score"].tolist(),
        _named(columns["outside"], schema.channels),
        strict=True,
    )
    return [
        {
            "state": STATES[state],
            "fault": fault,
            "sensors": sensors,
            "confidence": _rounded(confidence),
            "score": _rounded(score),
            "outside": outside,
        }
        for state, fault, sensors, confidence, score, outside in rows
    ]


def row_answers(run: str, schema: Schema, clock: Clock, time: Array, columns: Mapping[str, Array]) -> list[str]:
    """Each row as the JSON that an asset stores and answers with."""
    rows = zip(time.tolist(), verdict_records(schema, columns), strict=True)
    return [to_json({"run": run, "time": time_text(when, clock), **record}).decode() for when, record in rows]


def _rounded(number: float) -> float | None:
    return round(number * _SCALE) / _SCALE if math.isfinite(number) else None  # as NumPy rounds


def _named(mask: Array, channels: tuple[str, ...]) -> list[str]:
    """For each row, the channels that are true in it, joined by bars."""
    names = [""] * len(mask)
    for at in mask.ravel().nonzero()[0].tolist():
        row, j = divmod(at, len(channels))
        names[row] += f"|{channels[j]}" if names[row] else channels[j]
    return names
