"""The table of sensor health, over all runs."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array, Schema
from offnormal.core.verdict import State, Verdicts

AGED = 1.0  # healthy standard deviations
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


class SensorHealth:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._rows = self._judged = 0
        self._failed, self._missing, self._ageing = np.zeros((3, len(schema.channels)))
        self._ageing[:] = np.nan
        self._lasting: Array = np.zeros(len(schema.channels), bool)  # failed at the end of any run
        self._latest, self._failing = self._ageing, self._lasting  # the same, for the run so far

    def add(self, values: Array, verdicts: Verdicts) -> None:
        self._rows += len(values)
        judged = np.flatnonzero(verdicts.state < State.WARMING_UP)
        self._judged += len(judged)
        if len(judged):
            self._failing = verdicts.failed[judged[-1]].copy()
        for total, cells in ((self._failed, verdicts.failed), (self._missing, np.isnan(values))):
            total += cells.sum(axis=0) if cells.any() else 0
        self._latest = verdicts.ageing

    def end_run(self) -> None:
        self._ageing = np.fmax(np.abs(self._latest), self._ageing)
        self._lasting = self._lasting | self._failing

    def silent(self) -> list[str]:
        """The channels that are missing in most of the rows in which others are not."""
        empty = self._missing.min()
        mostly = self._missing - empty > (self._rows - empty) / 2
        return [self._schema.channels[i] for i in np.flatnonzero(mostly)]

    def table(self, watch: str) -> list[Sensor]:
        """Only an array ages: where the process is watched too, a slow change may be its own, and is a notice."""
        rows, sensors = max(self._rows, 1), []
        for name, lasting, failed, missing, ageing in zip(
            self._schema.channels, self._lasting, self._failed, self._missing, self._ageing, strict=True
        ):
            judged = watch != "process" and self._judged > 0 and name not in self._schema.inputs
            aged = judged and watch == "sensors" and ageing >= AGED
            holds = (lasting, failed > 0, missing > rows / 2, aged, judged, True)
            condition = next(condition for condition, true in zip(CONDITIONS, holds, strict=True) if true)
            known = judged and missing <= rows / 2
            sensors.append(Sensor(name, condition, failed / rows, missing / rows, ageing if known else np.nan))
        return sorted(sensors, key=lambda sensor: (list(CONDITIONS).index(sensor.condition), -sensor.failed))
