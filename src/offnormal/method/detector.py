"""The stages that know health and no fault by name, one after another.

There is one way back: a channel that `isolate` hides is left out of the predictions from the next row on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method import charts
from offnormal.method.alarms import AlarmRules, Alarms
from offnormal.method.charts.chart import Chart
from offnormal.method.isolate import Isolated, Isolation
from offnormal.method.limits import LimitRule
from offnormal.method.parts import part
from offnormal.method.plant import Plant, PlantMemory
from offnormal.method.predict.signals import Signals
from offnormal.method.records import copied, each, joined

FIRST_BLOCK = 64  # rows; each further block is twice as long, until the hidden channels change
MOST_CELLS = 2**15  # readings in a block, so that its arrays stay in the cache


class DetectorMemory(NamedTuple):
    """What it remembers of one asset."""

    plant: PlantMemory
    charts: tuple[Array, ...]
    latches: Array
    channels: Array


class Findings(NamedTuple):
    """What each stage gave for consecutive rows."""

    signals: Signals
    evidence: Array  # (rows, channels) in limits
    alarms: Alarms
    isolated: Isolated

    @property
    def alarmed(self) -> Array:
        return self.isolated.upset | self.isolated.failed.any(axis=1)


@part("detector")
@dataclass(frozen=True)
class Detector:
    """All that is learned from healthy rows."""

    plant: Plant
    charts: tuple[Chart, ...]
    rule: LimitRule
    rules: AlarmRules
    isolation: Isolation
    direction: Array  # (channels,) 1 or -1 where only a rise or a fall matters, else 0
    urgent: Array  # (channels,) the deviation in its unit that makes an event urgent; NaN for the default

    @cached_property
    def level_limits(self) -> tuple[Array, Array]:
        """(modes, channels) how far the residual, and that given the drivers, may be off, however slowly."""
        limits = {one.view: one.limit for one in self.charts if one.measure == "level"}
        unlimited = np.full(self.plant.condition.unit.shape, np.inf)
        return limits.get("residual", unlimited), limits.get("drivers", unlimited)

    @property
    def least_limits(self) -> Array:
        """(modes, channels) the smallest step that is over some chart's limit, in the channel's unit."""
        limits = [one.limit for one in self.charts if one.signed]
        return self.plant.condition.unit * np.min(limits, axis=0, initial=np.inf)

    def start(self) -> DetectorMemory:
        channels = len(self.direction)
        memories = tuple(one.start(channels) for one in self.charts)
        return DetectorMemory(self.plant.start(), memories, self.rules.start(channels), self.isolation.start())

    def run(self, values: Array, fresh: Array, memory: DetectorMemory | None = None) -> Findings:
        """All these rows, from a new start unless a memory is given."""
        return joined(list(self._findings(memory or self.start(), values, fresh)))

    def alarmed(self, values: Array, fresh: Array) -> Array:
        """Which of these rows alarm, from a new start. It needs much less memory than `run`."""
        return np.concatenate([found.alarmed for found in self._findings(self.start(), values, fresh)])

    def blocks(
        self,
        memory: DetectorMemory,
        time: Array,
        values: Array,
        fresh: Array,
        missed: Array,
        accused: Array | None = None,
    ) -> Iterator[tuple[slice, Findings]]:
        """The next rows and their findings, a block at a time. `accused` readings are wrong according to a network.

        A block goes through stage by stage. If the hidden channels change in it, it is done again up to there.
        """
        start, size = 0, FIRST_BLOCK
        while start < len(time):
            rows, hidden = slice(start, min(start + size, len(time))), memory.channels["hidden"].copy()
            before = copied(memory) if rows.stop - start > 1 else memory
            found = self._stages(memory, rows, time, values, fresh, missed, accused)
            size = min(2 * size, self._longest_block)
            stop = start + len(found.isolated.upset)  # isolation stops at the row that changes the hidden channels
            if stop < rows.stop:
                each(np.copyto, memory, before)
                rows, size = slice(start, stop), FIRST_BLOCK
                found = self._stages(memory, rows, time, values, fresh, missed, accused)
            if np.count_nonzero(memory.channels["hidden"] > hidden):
                misled = ~memory.channels["hidden"] & (memory.channels["leap"] == 0)  # no other makes a reading leap
                charts.forget(self.charts, memory.charts, misled)
            yield rows, found
            start = stop

    def _findings(self, memory: DetectorMemory, values: Array, fresh: Array) -> Iterator[Findings]:
        """Of rows whose time is their number."""
        time, missed = np.arange(len(values), dtype=float), np.zeros(len(values))
        return (found for _, found in self.blocks(memory, time, values, fresh, missed))

    @cached_property
    def _longest_block(self) -> int:
        return max(MOST_CELLS // len(self.direction), FIRST_BLOCK)

    @cached_property
    def _calculates(self) -> bool:
        return bool(self.isolation.ingredients.any())

    def _void(self, memory: DetectorMemory) -> Array:
        """The calculated channels with a failed ingredient. They forget what it did to them."""
        void = self.isolation.ingredients @ memory.channels["void"]
        memory.latches[void] = self.rules.start(1)
        for chart, chart_memory in zip(self.charts, memory.charts, strict=True):
            chart.forget(chart_memory, void)
        return void

    def _stages(
        self,
        memory: DetectorMemory,
        rows: slice,
        time: Array,
        values: Array,
        fresh: Array,
        missed: Array,
        accused: Array | None,
    ) -> Findings:
        hidden = memory.channels["hidden"][None].repeat(rows.stop - rows.start, axis=0)
        readings = np.where(self._void(memory), np.nan, values[rows]) if self._calculates else values[rows]
        signals = self.plant.step(memory.plant, readings, hidden, fresh[rows], missed[rows])
        evidence = charts.step(self.charts, memory.charts, signals, self.direction)
        wrong = signals.impossible & self.isolation.judged
        if accused is not None:
            wrong |= (accused[rows] > 0) & self.isolation.instrument
        seen = (evidence.strongest, signals.raw, wrong, self.plant.condition.scaling.working)
        alarms = self.rules.step(memory.latches, time[rows], *seen)
        isolated = self.isolation.step(memory.channels, self.rules, signals, evidence, alarms, wrong)
        return Findings(signals, evidence.strongest, alarms, isolated)
