"""Decide: is it these sensors, or the process?

Mask a suspect and reconstruct it from the rest (Dunia and Qin, 1996). If the rest is then normal, it is that sensor.
A sensor is *broken* if its own signal shows that: it rests, overflows, or leapt and then stood alone for a pace. Any
number may be broken. One more may be a suspect; where only the sensors are watched, up to half of them.
"""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method import failure
from offnormal.method.kernel import record_of, step
from offnormal.method.measure import (
    EXCURSION,
    FLAT_LINE,
    GAIN,
    LEVEL,
    RELATIVE,
    ROUGHNESS,
    SPIKES,
    STEP,
    Charts,
    Limits,
)
from offnormal.method.measure.leap import HOLDING
from offnormal.method.predict.scaling import overflows
from offnormal.method.row import MODE, Row
from offnormal.method.track import AlarmRules, Latches


class Roles(NamedTuple):
    """What may be said of each channel."""

    judged: Array  # (channels,) bool: not an input
    sensor: Array  # (channels,) bool: it may be blamed for a reading that is possible
    urgent: Array  # (channels,) the deviation in its unit that makes an event urgent; NaN for the default
    suspects: int  # at one time
    process: bool  # whether it is watched
    backed: float = 0.5  # the others can vouch for a channel if they leave less than this of its standard deviation
    stirred: float = 0.6  # limits: another channel this far off makes it a matter of the process
    urgency: float = 3.0  # limits, by default


class Suspects(NamedTuple):
    """Each array but `waits` is (channels,)."""

    masked: Array  # bool
    hidden: Array  # bool: in the last row, for whatever reason
    broken: Array  # bool
    leap: Array  # the largest step since its evidence was calm
    alone: Array  # rows for which it has been the only one in alarm
    surprise: Array  # the running mean square of its standardised residual
    last: Array  # (2, channels) its last deviation and residual
    waits: Array  # (2,) rows until the next suspect may be masked, and until the process counts as calm
    record: failure.Record

    @classmethod
    def blank(cls, count: int) -> "Suspects":
        flags, floats = np.zeros((3, count), bool), np.zeros((3, count))
        return record_of(cls, *flags, *floats, np.zeros((2, count)), np.zeros(2), failure.Record.blank(count))


@step
def outlier(roles: Roles, limits: Limits, suspects: Suspects, row: Row) -> int:
    """The channel to mask before this row misleads the others' charts, or -1.

    It is the one that leapt or, failing that, the one with the largest standardised residual.
    """
    limit, worst, most, room = limits.limit[row.place[MODE]], -1, 0.0, roles.suspects
    needed = False
    for j in range(len(row.residual)):
        room -= suspects.masked[j] and not suspects.broken[j]
        if row.hidden[j] or (
            abs(row.residual[j]) <= roles.stirred * limit[LEVEL, j] and abs(row.leap[j]) <= limit[STEP, j]
        ):
            continue
        off = abs(row.residual[j]) / limit[LEVEL, j]
        blame, needed = abs(row.residual[j]) / row.spread[j] if off > roles.stirred else 0.0, needed or off > 1
        size = abs(row.leap[j]) / limit[STEP, j]
        if size > 1 and max(abs(row.residual[j]), limit[LEVEL, j]) > abs(suspects.last[1, j]):  # and not back
            blame, needed = 1e6 * size, True
        if blame > most:
            worst, most = j, blame
    return worst if needed and room > 0 else -1


@step
def note_leaps(suspects: Suspects, row: Row) -> None:
    """Write each channel's step from the last row."""
    for j in range(len(row.residual)):
        own, unexplained = row.deviation[j] - suspects.last[0, j], row.residual[j] - suspects.last[1, j]
        row.change[j], row.leap[j] = (
            unexplained,
            0.0 if row.restart[j] else own if abs(own) < abs(unexplained) else unexplained,
        )


@step
def suspect(
    roles: Roles,
    limits: Limits,
    rules: AlarmRules,
    suspects: Suspects,
    charts: Charts,
    latches: Latches,
    row: Row,
    variance: Array,
) -> None:
    """Mask and release channels by their charts. When one is masked, the others' charts forget what it did to them."""
    mode, room, leader, worst = row.place[MODE], roles.suspects, -1, 0.0
    rests, frozen = charts.memory[FLAT_LINE, 1], -np.inf
    for j in range(len(rests)):
        frozen = max(frozen, rests[j]) if charts.value[FLAT_LINE, j] > 1 else frozen
    for j in range(len(row.residual)):
        moved, called = row.moved[j], row.called[j]
        surprise = min(((moved - called) ** 2 + (row.residual[j] / 4) ** 2 * roles.process) / variance[j], 1e4)
        surprise *= 1.5 if abs(moved) < abs(called) else 1.0  # of twins, the quieter has likelier failed
        suspects.surprise[j] += 0.0 if row.absent[j] else (surprise - suspects.surprise[j]) * 2 / rules.pace
    for j in range(len(row.residual)):
        if row.absent[j]:
            continue
        if not roles.process and abs(charts.value[EXCURSION, j]) > 1:  # no other sensor can vouch for that
            suspects.masked[j] = suspects.broken[j] = True
        if abs(rests[j] - frozen) <= 1 and charts.evidence[j] > 1:  # one chip, or one link, has several channels
            charts.value[FLAT_LINE, j] = limits.wind_up[FLAT_LINE]
            suspects.masked[j], suspects.broken[j] = True, roles.sensor[j]
        if rests[j] > limits.limit[mode, FLAT_LINE, j] and charts.value[FLAT_LINE, j] > 1:
            # Its other charts would say nothing new, and outlast its recovery.
            suspects.masked[j], suspects.broken[j] = True, roles.sensor[j]
            for s in range(FLAT_LINE):
                charts.value[s, j] = 0.0
            charts.memory[STEP, HOLDING, j] = False
        elif charts.evidence[j] < rules.hysteresis and not latches.raised[j]:
            suspects.masked[j] &= abs(row.residual[j]) > roles.stirred * limits.limit[mode, LEVEL, j]
            suspects.broken[j] = False
        room -= suspects.masked[j] and not suspects.broken[j]
        if not suspects.masked[j] and charts.evidence[j] > rules.calm:
            worst = max(worst, charts.evidence[j])
            leader = j if leader < 0 or suspects.surprise[j] > suspects.surprise[leader] else leader
    suspects.waits[0] = max(suspects.waits[0] - 1, 0)
    if room <= 0 or worst <= 1 or suspects.waits[0]:
        return
    if charts.evidence[leader] <= 1 and abs(row.residual[leader]) < roles.stirred * limits.limit[mode, LEVEL, leader]:
        return  # it explains the others' alarm, but is too near to normal to stay masked
    suspects.masked[leader], suspects.waits[0] = True, rules.pace / 2
    for j in range(len(row.residual)):
        for s in range(0 if suspects.masked[j] else RELATIVE):
            charts.value[s, j] = min(max(charts.value[s, j], -rules.calm), rules.calm)


@step
def observe(
    limits: Limits,
    rules: AlarmRules,
    suspects: Suspects,
    charts: Charts,
    latches: Latches,
    row: Row,
    time: float,
    expected: Array,
) -> None:
    """Keep each channel's record. A leap dates its onset, since whatever crept before it was something else."""
    mode = row.place[MODE]
    for j in range(len(row.residual)):
        if row.absent[j]:
            continue
        size = abs(row.leap[j])
        leapt = size > 1.5 * (limits.usual[mode, ROUGHNESS, j] + limits.limit[mode, ROUGHNESS, j])
        if leapt and abs(row.residual[j]) < abs(suspects.last[1, j]) / 3:  # back: it need not move to show that
            charts.value[GAIN, j] = min(charts.value[GAIN, j], rules.calm)
        suspects.last[0, j], suspects.last[1, j] = row.deviation[j], row.residual[j]
        if not suspects.masked[j] and charts.evidence[j] <= rules.calm:
            suspects.leap[j] = 0.0
        if leapt:
            latches.onset[j] = latches.onset[j] if latches.raised[j] or suspects.leap[j] else time
            suspects.leap[j] = max(suspects.leap[j], size)
        if suspects.masked[j]:
            zero = abs(row.reading[j]) < 0.05 * abs(expected[j])
            off = abs(row.residual[j]) > limits.limit[mode, LEVEL, j]
            resting, flat = charts.memory[FLAT_LINE, 1, j] > 0, charts.value[FLAT_LINE, j] > 1
            failure.note(suspects.record, j, row, leapt, zero, resting, flat, off, 16 * rules.pace)
        else:
            suspects.record.rows[j] = 0


@step
def blame(
    roles: Roles,
    limits: Limits,
    rules: AlarmRules,
    suspects: Suspects,
    charts: Charts,
    latches: Latches,
    row: Row,
    kinds: Array,
    sure: Array,
) -> bool:
    """Write the kind of each failed sensor, and whether the process could not have done that. Is the process upset?"""
    others, since, leapt = 0, np.inf, False
    first = np.inf
    for j in range(len(kinds)):
        first = min(first, latches.onset[j]) if latches.raised[j] and suspects.masked[j] else first
        if latches.raised[j] and not suspects.broken[j]:
            others, since = others + (1 if suspects.masked[j] and roles.sensor[j] else 2), min(since, latches.onset[j])
            leapt = abs(charts.value[STEP, j]) > 1
    for j in range(len(kinds) if others == 1 and not leapt else 0):  # has the rest stirred since the suspect did?
        stirred = charts.evidence[j] > roles.stirred and not latches.raised[j] and not row.absent[j]
        others += stirred and latches.onset[j] >= since - rules.pace * rules.period
    upset = others > 1 or (others > 0 and suspects.waits[1] > 0)
    suspects.waits[1] = (
        min(suspects.waits[1] + 2, 16 * rules.pace) if others > 1 else max(suspects.waits[1] - 1, 0) if others else 0
    )
    for j in range(len(kinds)):
        kinds[j], sure[j] = 0, False
        if not (latches.raised[j] and suspects.masked[j]):
            suspects.alone[j] = 0
            continue
        abrupt, rough = suspects.leap[j] > abs(row.residual[j]) / 2, charts.value[ROUGHNESS, j] > rules.hysteresis
        if not roles.process:  # a process that is meant to change leaps too, so it takes more
            abrupt &= rough or max(abs(charts.value[STEP, j]), charts.value[SPIKES, j]) > roles.stirred
        suspects.alone[j] = suspects.alone[j] + 1 if abrupt and roles.sensor[j] and not upset else 0
        suspects.broken[j] |= suspects.alone[j] > rules.pace
        # Beside an earlier failure, its estimate may have lost the one channel that truly backed it.
        backed = row.spread[j] + row.doubt[j] / 5 * (latches.onset[j] > first) < roles.backed
        sure[j] = suspects.broken[j] or abrupt or (backed and not roles.process)
        if row.absent[j] and not np.isnan(row.reading[j]):
            kinds[j] = failure.OVERFLOW if overflows(row.reading[j]) else failure.INVALID
        elif suspects.broken[j] or (roles.sensor[j] and (not upset if roles.process else sure[j])):
            long, lively = suspects.record.rows[j] > 2 * rules.pace, suspects.record.called[j] > row.spread[j] ** 2 / 4
            compared = backed and long and lively
            kinds[j] = failure.name(suspects.record, j, charts.value[FLAT_LINE, j] > 1, rough, abrupt, compared)
    return upset and roles.process
