"""Track: the one state machine. Evidence raises a latch after an on-delay; an off-delay clears it (ISA-18.2)."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import step


class AlarmRules(NamedTuple):
    """Delays are in rows."""

    on_delay: int = 3
    off_delay: int = 5
    hysteresis: float = 0.8  # a raised latch clears under this share of its limit
    pace: float = 16.0  # the data's own time scale
    period: float = 1.0  # of the rows
    chatter: float = 70.0  # rows, and a pace: a latch that is raised again so soon is then held for up to as long
    calm: float = 0.4  # of the limit: an onset is where the evidence last left this


class Latches(NamedTuple):
    """One for each channel."""

    raised: Array  # bool
    streak: Array  # rows that have called for the other state
    clear: Array  # rows since it cleared
    patience: Array  # its off-delay
    onset: Array  # a time; NaN while the evidence is calm

    @classmethod
    def blank(cls, count: int) -> "Latches":
        return cls(np.zeros(count, bool), np.zeros(count), np.full(count, 1e9), np.zeros(count), np.full(count, np.nan))


@step
def track(rules: AlarmRules, latches: Latches, j: int, evidence: float, sure: bool, time: float) -> None:
    """Follow one latch through a row. `sure` evidence needs no delay. A latch that chatters is held for longer."""
    if latches.raised[j]:
        latches.streak[j] = latches.streak[j] + 1 if evidence < rules.hysteresis else 0
        if latches.streak[j] >= latches.patience[j]:
            latches.raised[j], latches.streak[j], latches.clear[j], latches.onset[j] = False, 0, 0, np.nan
        return
    latches.clear[j] += 1
    latches.streak[j] = latches.streak[j] + 1 if evidence > 1 else 0
    if evidence <= rules.calm:
        latches.onset[j] = np.nan
    elif np.isnan(latches.onset[j]):
        latches.onset[j] = time
    if sure or latches.streak[j] >= rules.on_delay:
        soon = rules.chatter + rules.pace
        pause = min(2 * (latches.patience[j] + latches.clear[j]), soon) * (latches.clear[j] < soon)
        latches.raised[j], latches.streak[j], latches.patience[j] = True, 0, max(rules.off_delay, pause)
