"""The table of sensor health, over all runs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array, Schema
from offnormal.core.summary import Summary
from offnormal.core.verdict import Event, State, Verdicts

AGED = 3.0  # healthy standard deviations
# What is said of a sensor and in which tone, the most pressing first.
CONDITIONS = {
    "Failed": "sensor_fault",
    "Failed, recovered": "sensor_fault",
    "Mostly missing": "no_data",
    "Aged": "caution",
    "Sound": "normal",
    "Not judged": "warming_up",
}


@dataclass(frozen=True)
class Sensor:
    name: str
    condition: str  # one of CONDITIONS
    failed: float  # share of rows
    missing: float  # share of rows
    ageing: float
    check: str  # what it is judged by


class Health:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._rows = self._judged = 0
        self._failed, self._missing, self._ageing = np.zeros((3, len(schema.channels)))
        self._latest: Array = self._ageing

    def add(self, values: Array, verdicts: Verdicts) -> None:
        self._rows += len(values)
        self._judged += int((verdicts.state < State.WARMING_UP).sum())
        self._failed += verdicts.failed.sum(axis=0)
        self._missing += np.isnan(values).sum(axis=0)
        self._latest = verdicts.ageing

    def end_run(self) -> None:
        self._ageing = np.where(np.abs(self._latest) > np.abs(self._ageing), self._latest, self._ageing)

    def silent(self) -> list[str]:
        """The channels that are missing in most of the rows in which others are not."""
        empty = self._missing.min()
        mostly = self._missing - empty > (self._rows - empty) / 2
        return [self._schema.channels[i] for i in np.flatnonzero(mostly)]

    def table(self, summary: Summary, events: Iterable[Event], watched: bool) -> list[Sensor]:
        lasting = {sensor for event in events if event.cleared is None for sensor in event.sensors}
        rows, sensors = max(self._rows, 1), []
        for name, failed, missing, ageing in zip(
            self._schema.channels, self._failed, self._missing, self._ageing, strict=True
        ):
            judged = watched and self._judged > 0 and name not in self._schema.inputs
            holds = (name in lasting, failed > 0, missing > rows / 2, judged and abs(ageing) >= AGED, judged, True)
            condition = next(condition for condition, true in zip(CONDITIONS, holds, strict=True) if true)
            check = checked_by(name, self._schema, summary)
            sensors.append(Sensor(name, condition, failed / rows, missing / rows, ageing if judged else np.nan, check))
        return sorted(sensors, key=lambda sensor: (list(CONDITIONS).index(sensor.condition), -sensor.failed))


def checked_by(channel: str, schema: Schema, summary: Summary) -> str:
    if channel in schema.inputs:
        return "nothing: it is an input"
    if channel in summary.backed:
        return "the other channels"
    return "its own shape only" if channel in summary.shape_only else "nothing"
