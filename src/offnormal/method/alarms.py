"""An alarm for each channel. Evidence raises it after an on-delay, and an off-delay clears it (ISA-18.2)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.parts import part

LATCH = np.dtype(
    [
        ("raised", bool),
        ("streak", float),  # rows that have called for the other state
        ("quiet", float),  # rows since it cleared
        ("off_delay", float),
        ("reading", float),  # in the last row
        ("size", float),  # and its evidence
        ("onset", float),  # a time; NaN while the evidence is calm
    ],
    align=True,
)


class Alarms(NamedTuple):
    """(rows, channels)"""

    raised: Array  # bool
    onset: Array  # when its evidence was last calm; NaN while it is


@part("alarm rules")
@dataclass(frozen=True)
class AlarmRules:
    """Delays are in rows."""

    on_delay: int = 3
    off_delay: int = 5
    hysteresis: float = 0.8  # an alarm clears under this share of its limit
    time_constant: float = 16.0  # the data's own time scale
    chatter: float = 70.0  # rows, and a time constant: an alarm that returns so soon is then held for up to as long
    calm: float = 0.4  # of the limit: an onset is where the evidence last left this
    urgency: float = 3.0  # limits: a process that is further off is urgent, unless the settings say otherwise

    def start(self, channels: int) -> Array:
        latches = np.zeros(channels, LATCH)
        latches["quiet"], latches["onset"], latches["reading"] = np.inf, np.nan, np.nan
        return latches

    def step(
        self, latches: Array, time: Array, evidence: Array, reading: Array, at_once: Array, working: Array
    ) -> Alarms:
        """A missing `reading` neither raises nor clears, and one that is wrong `at_once` needs no delay.

        A loss of output cannot show while a plant rests. So a channel that rests clears only at its `working` level.
        """
        rules = (self.on_delay, self.off_delay, self.hysteresis, self.chatter + self.time_constant, self.calm)
        return Alarms(*_follow(*rules, latches, time, evidence, reading, at_once, working))


@kernel
def _follow(
    on_delay: int,
    off_delay: int,
    hysteresis: float,
    soon: float,
    calm: float,
    latches: Array,
    time: Array,
    evidence: Array,
    reading: Array,
    at_once: Array,
    working: Array,
) -> tuple[Array, Array]:
    raised, onset = np.empty(evidence.shape, np.bool_), np.empty(evidence.shape)
    for t in range(len(time)):
        for j in range(len(latches)):
            latch, size = latches[j], np.inf if at_once[t, j] else evidence[t, j]
            if np.isnan(reading[t, j]) and not at_once[t, j]:
                pass
            elif latch.raised:
                latch.streak = latch.streak + (reading[t, j] >= working[j]) if size < hysteresis else 0
                if latch.streak >= latch.off_delay:
                    latch.raised, latch.streak, latch.quiet, latch.onset = False, 0, 0, np.nan
            else:
                latch.quiet += 1
                latch.streak = latch.streak + 1 if size > 1 else 0
                moved, leapt = reading[t, j] != latch.reading, size > max(latch.size + calm, 1.0)
                if size <= calm and moved:
                    latch.onset = np.nan
                elif np.isnan(latch.onset) or (leapt and moved and latch.size < hysteresis):  # a leap has its own
                    latch.onset = time[t]
                if at_once[t, j] or latch.streak >= on_delay:
                    held = min(2 * (latch.off_delay + latch.quiet), soon) if latch.quiet < soon else 0
                    latch.raised, latch.streak, latch.off_delay = True, 0, max(off_delay, held)
            latch.reading, latch.size = reading[t, j], size
            raised[t, j], onset[t, j] = latch.raised, latch.onset
    return raised, onset
