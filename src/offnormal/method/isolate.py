"""Isolate: is it these sensors, or the process? This is the only place that asks.

The channel whose reconstruction best explains the others' residuals is the *suspect* (Alcala and Qin, 2009). It is
hidden from the predictor. If the rest is then normal, that sensor has failed; if another channel is off too, it is the
process. A sensor is *broken* if its own signal shows that: it is frozen or impossible, or it leapt and then stood
alone. Any number may be broken, and a broken one makes room for the next suspect.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.alarms import AlarmRules, Alarms
from offnormal.method.charts import Charted
from offnormal.method.kernel import kernel, subroutine
from offnormal.method.parts import part
from offnormal.method.predict.signals import Signals

CHANNEL = np.dtype(
    [
        ("hidden", bool),
        ("broken", bool),
        ("void", bool),  # an ingredient that is hidden for more than the creep which a formula is there to see
        ("shares", bool),  # it is visible, and off enough to share in a suspect's change
        ("reading", float),  # in the last row
        ("residual", float),
        ("rested", float),  # rows since that changed
        ("baseline", float),  # the slow mean of its residual while that is calm
        ("step", float),  # and the usual size of its steps
        ("activity", float),  # the recent size of its reading's steps
        ("usual_activity", float),  # and its slow mean
        ("surprise", float),  # the running mean square of its residual about the baseline, in spreads
        ("leap", float),  # the largest step since its onset that the others did not call for
        ("farthest", float),  # from the baseline, since its onset
        ("off_for", float),  # rows: the age of its problem. Until its alarm, a leap begins a new one
        ("alone", float),  # rows for which it has explained every alarm
    ],
    align=True,
)


class Isolated(NamedTuple):
    """The rows up to the first that changes which channels are hidden. The first two are (rows, channels)."""

    failed: Array  # bool
    sure: Array  # bool: the process cannot have done that
    upset: Array  # (rows,) bool: the process is not normal


@part("isolation")
@dataclass(frozen=True, kw_only=True)
class Isolation:
    judged: Array  # (channels,) bool: not an input
    instrument: Array  # (channels,) bool: not a command, a flag or a formula, which only the process can upset
    states: Array  # (channels,) bool: it holds words, and one that the history never had is the process's doing
    ingredients: Array  # (channels, channels) bool: those of each calculated channel
    process: bool  # whether that is watched
    sensors: bool  # and whether they are
    suspects: int  # at one time
    alone: float  # rows: long enough for the rest of the plant to have answered a real change
    leap: float = 6.0  # usual steps: a larger one is a leap
    shared: float = 0.6  # limits: another channel that has gone this far off since the suspect did makes it the process
    backed: float = 0.5  # the others can vouch for a channel if they leave less than this of its standard deviation

    @cached_property
    def _roles(self) -> tuple[Array, Array, Array]:
        """The channels that may be suspected, those that may be blamed, and those that others are calculated from."""
        return (
            self.judged & ~self.ingredients.any(axis=1),
            self.instrument & self.sensors,
            self.ingredients.sum(axis=0) > 0,
        )

    def start(self) -> Array:
        channels = np.zeros(len(self.judged), CHANNEL)
        channels["reading"] = channels["residual"] = np.nan
        return channels

    def step(
        self, channels: Array, rules: AlarmRules, signals: Signals, evidence: Charted, alarms: Alarms, wrong: Array
    ) -> Isolated:
        """`wrong` readings are known to be so: they are impossible, or a network says it."""
        roles = (*self._roles, self.process, self.suspects)
        constants = (self.alone, self.leap, self.shared, self.backed, rules.calm, rules.hysteresis, rules.time_constant)
        seen = (signals.reading.value, *signals.residual, signals.spread, signals.restart)
        return Isolated(*_isolate(*roles, *constants, channels, *seen, *evidence, *alarms, wrong & ~self.states))


@subroutine
def _observe(
    one: np.record,
    reading: float,
    residual: float,
    spread: float,
    restart: bool,
    calm: bool,
    raised: bool,
    leap_steps: float,
    rate: float,
) -> None:
    """Follow a channel's residual through a row. `rate` is 1 over the time constant."""
    one.rested = one.rested + 1 if reading == one.reading else 0
    if np.isnan(one.residual):
        one.step = spread
    if restart or np.isnan(one.residual):
        one.reading, one.residual = reading, residual
    step = abs(residual - one.residual)
    own_step = min(step, abs(reading - one.reading))
    leapt = own_step if own_step > leap_steps * one.step + spread else 0.0
    one.leap = leapt if calm else max(one.leap, leapt)
    one.off_for = 0 if calm or (leapt and not raised) else one.off_for + 1
    if calm:
        one.farthest = 0.0
        one.step += (step - one.step) * rate
        one.usual_activity += (one.activity - one.usual_activity) * (rate / 8)
        one.baseline += (residual - one.baseline) * (rate / 8)
    one.activity += (abs(reading - one.reading) - one.activity) * 2 * rate
    one.farthest = max(one.farthest, abs(residual - one.baseline))
    surprise = ((residual - one.baseline) / spread) ** 2
    one.surprise += (surprise - one.surprise) * 2 * rate
    one.reading, one.residual = reading, residual


@subroutine
def _abrupt(one: np.record) -> bool:
    """Whether it got most of the way in one leap."""
    return one.leap > one.farthest / 2


@subroutine
def _void(one: np.record, ingredient: bool) -> bool:
    return ingredient and one.hidden and (one.broken or one.leap > 0 or one.rested > 1)


@subroutine
def _blame(one: np.record, own_evidence: float, off: bool) -> tuple[float, float]:
    """A change that came in a leap counts first.

    Of two that explain a row as well, the one whose own signal is odd or still wins.
    """
    oddness = own_evidence + (one.activity < one.usual_activity / 2)
    return one.leap * (off and _abrupt(one)), one.surprise * (1 + oddness)


@subroutine
def _suspected(channels: Array, within: float) -> int:
    """The suspects that went off within so many rows."""
    count = 0
    for j in range(len(channels)):
        count += channels[j].hidden and not channels[j].broken and channels[j].off_for <= within
    return count


@subroutine
def _is_upset(channels: Array, blamable: Array, raised: Array, onset: Array) -> bool:
    """Whether the hidden sensors leave an alarm unexplained, or another channel has gone off since a suspect did."""
    unexplained, suspected_since, shared_since = False, np.inf, -np.inf
    for j in range(len(channels)):
        one = channels[j]
        if one.shares:
            shared_since = max(shared_since, onset[j])
        if raised[j] and not one.broken:
            unexplained |= not (one.hidden and blamable[j])
            suspected_since = min(suspected_since, onset[j])
    return unexplained or shared_since >= suspected_since


@kernel
def _isolate(
    suspectable: Array,
    blamable: Array,
    ingredient: Array,
    process: bool,
    suspects: int,
    alone_rows: float,
    leap_steps: float,
    shared: float,
    backed: float,
    calm: float,
    hysteresis: float,
    time_constant: float,
    channels: Array,
    reading: Array,
    residual: Array,
    tolerance: Array,
    spread: Array,
    restart: Array,
    strongest: Array,
    own: Array,
    conclusive: Array,
    raised: Array,
    onset: Array,
    wrong: Array,
) -> tuple[Array, Array, Array]:
    failed, sure = np.zeros(reading.shape, np.bool_), np.zeros(reading.shape, np.bool_)
    upset = np.zeros(len(reading), np.bool_)
    for t in range(len(reading)):
        frozen_for, anything_off = np.inf, False
        for j in range(len(channels)):
            one = channels[j]
            if not np.isnan(residual[t, j]):
                seen = (reading[t, j], residual[t, j], spread[t, j], restart[t], np.isnan(onset[t, j]), raised[t, j])
                _observe(one, *seen, leap_steps, 1 / time_constant)
            if conclusive[t, j] > 1 and one.rested > 1:
                frozen_for = min(frozen_for, one.rested)
            anything_off |= (strongest[t, j] > shared) | raised[t, j] | wrong[t, j] | one.hidden | one.shares
        if not anything_off:
            continue

        # Is a channel broken, or sound again? In an array, one that is off and stopped with a frozen one shares its
        # chip. In a plant, the process may have stopped it.
        changed, broken_for = False, -np.inf
        for j in range(len(channels)):
            one, before = channels[j], (channels[j].hidden, channels[j].void)
            frozen_too = not process and strongest[t, j] > calm and abs(one.rested - frozen_for) <= 1
            if wrong[t, j] or (blamable[j] and (conclusive[t, j] > 1 or frozen_too)):
                broken_for = broken_for if one.hidden else max(broken_for, one.off_for)
                one.hidden = one.broken = True
            elif not raised[t, j] and strongest[t, j] < hysteresis:
                one.hidden = one.broken = False
            one.shares = not one.hidden and strongest[t, j] > (calm if one.shares else shared)
            one.void = _void(one, ingredient[j])
            changed |= (one.hidden, one.void) != before

        # A sensor that has only now proved broken may have misled the suspects that went off with it, but for leaps.
        for j in range(len(channels)):
            one = channels[j]
            if one.off_for <= broken_for + alone_rows and not (one.broken or one.leap):
                one.hidden = one.void = False

        # The next suspect. A leap is a new problem, for which those that went off well before it make room.
        leader, most = -1, (0.0, 0.0)
        for j in range(len(channels)):
            off = strongest[t, j] > calm
            blame = _blame(channels[j], own[t, j], off)
            if suspectable[j] and not channels[j].hidden and (off or not process) and blame > most:
                leader, most = j, blame
        if leader >= 0 and strongest[t, leader] > 1 and not changed:
            leapt = most[0] > 0
            if _suspected(channels, channels[leader].off_for + alone_rows if leapt else np.inf) < suspects:
                channels[leader].hidden = changed = True
                channels[leader].void = _void(channels[leader], ingredient[leader])

        # The verdict.
        upset[t] = process and _is_upset(channels, blamable, raised[t], onset[t])
        for j in range(len(channels)):
            one, accused = channels[j], raised[t, j] and channels[j].hidden
            # In an array the process is meant to change, so a creep counts only once the others could vouch for it.
            vouched = one.alone > 0 or spread[t, j] + tolerance[t, j] / 3 < backed
            certain = one.broken or _abrupt(one) or (vouched and not process)
            is_the_sensor = not upset[t] if process else certain
            failed[t, j] = accused and (one.broken or (blamable[j] and is_the_sensor))
            sure[t, j] = failed[t, j] and certain
            one.alone = one.alone + 1 if failed[t, j] else 0
            one.broken |= one.alone > alone_rows and _abrupt(one)
        if changed:
            return failed[: t + 1], sure[: t + 1], upset[: t + 1]
    return failed, sure, upset
