"""Readings that stand from one file into the next.

A historian logs a state or a setpoint only when it changes, so a day's file may have no entry of it for hours, or none
at all. The readings are in a model's terms here, since each file numbers its own words.
"""

import math

import numpy as np

from offnormal.core.run import Array, Schema
from offnormal.reader.rows.resample import Carry


class Held:
    """Each channel's latest reading, and since when it has stood. `hold` is how long each may stand."""

    def __init__(self, schema: Schema, hold: Array, carry: Carry) -> None:
        # With its states, since a later model may number them otherwise.
        names = ["|".join((name, *schema.states.get(name, ()))) for name in schema.channels]
        self._names = {j: names[j] for j in np.flatnonzero(hold > 0).tolist()}
        self._hold, self._carry = hold, carry
        self._before: dict[str, list[float]] = carry.get("held", {})
        self.left_at: float | None = carry["held_at"] if self._before else None  # the last row of the file before

    def fill(self, time: Array, values: Array, first_entries: Array) -> None:
        """Put the readings of the file before into the rows that precede each channel's first entry in this one."""
        for j, name in self._names.items():
            if name in self._before:
                reading, since = self._before[name]
                waiting = (time < first_entries[j]) & (time <= since + self._hold[j]) & np.isnan(values[:, j])
                values[waiting, j] = reading

    def remember(self, time: Array, values: Array) -> None:
        """Leave the readings of the last row to the next file."""
        earlier, latest = self._carry.get("held", {}), {}
        for j, name in self._names.items():
            if not math.isnan(reading := values.item(-1, j)):
                others = np.flatnonzero(values[:, j] != reading)
                if len(others):
                    latest[name] = [reading, time.item(others[-1] + 1)]
                elif name in earlier and earlier[name][0] == reading:
                    latest[name] = earlier[name]
                else:
                    latest[name] = [reading, time.item(0)]
        self._carry.update(held=latest, held_at=time.item(-1))
