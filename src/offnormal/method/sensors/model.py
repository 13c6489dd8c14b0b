"""The sensor model: what was learned, and the one way to apply it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from offnormal.core.run import Array
from offnormal.method.findings import Findings
from offnormal.method.sensors.network import Network
from offnormal.method.sensors.panel import Panels
from offnormal.method.sensors.records import HABITS, KINDS, TRACK
from offnormal.method.sensors.watch import watch


@dataclass(frozen=True)
class SensorModel:
    """Judges each sensor by the shape of its own signal, and by its agreement with the others."""

    habits: dict[str, Array]  # (channels,) for each field of HABITS
    levels: Panels
    movements: Panels
    related: Array  # (channels, some) int: channels that a change in the process would move too; -1 is none
    pace: float  # rows in which the healthy signals typically move; every time constant derives from it
    steady: bool  # whether the process is meant to stay as it is
    network: Network | None = None
    kinds: tuple[str, ...] = KINDS

    @property
    def backed(self) -> Array:
        """Which channels the others can predict."""
        return self.levels.members[:, 0] >= 0

    def start(self) -> dict[str, Array]:
        """The whole state of one asset, before its first row."""
        tracks = np.zeros(len(self.related), TRACK)
        tracks["last"] = tracks["rested"] = np.nan
        return {"tracks": tracks.view(float).reshape(len(tracks), -1)} | (self.network.start() if self.network else {})

    def advance(self, state: dict[str, Array], values: Array, fresh: Array) -> Findings:
        """Judge the next rows, and update `state`. `fresh` marks the first row after a gap."""
        return self.measure(state, values, fresh)[0]

    def measure(self, state: dict[str, Array], values: Array, fresh: Array) -> tuple[Findings, Array]:
        """`advance`, with each channel's highest apart, discord and mute: the limits are set from these."""
        values, fresh = np.array(values, float, order="C"), np.array(fresh, bool)  # one type: one compilation
        state["tracks"] = np.array(state["tracks"], float, order="C")
        peaks = np.zeros((len(self.related), 3))
        columns = [np.empty(values.shape, dtype) for dtype in (np.int8, bool, float, np.int32, float, float)]
        fields = (*columns, np.empty(len(values)), np.full(len(self.related), np.nan))
        watch(*self._learned, state["tracks"].view(TRACK)[:, 0], values, fresh, fields, peaks)
        findings = Findings(*fields)
        if self.network:
            self.network.advance(state, values, fresh, findings.kind)
            if self.network.whole_array:  # what the network alone blames, it blames by the waveform
                alone = (findings.kind > 0) & (findings.confidence < 0.5)
                findings.broken[alone], findings.confidence[alone] = True, self.network.limit
                np.maximum(findings.score, alone.any(axis=1), out=findings.score)
        return findings, peaks

    @cached_property
    def _learned(self) -> tuple[Array, Any, Any, Array, float, bool]:
        levels, movements = (
            (np.array(one.members, np.int64, order="C"), np.array(one.precision, order="C"), np.array(one.excess))
            for one in (self.levels, self.movements)
        )
        habits, related = np.zeros(len(self.related), HABITS), np.array(self.related, np.int64, order="C")
        for field, values in self.habits.items():
            habits[field] = values
        return habits, levels, movements, related, float(self.pace), bool(self.steady)
