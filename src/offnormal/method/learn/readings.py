"""Readings in a healthy history that a sound sensor did not give. Left in, each would widen its channel's limits.

They are sought in this order: frozen stretches, strays, and stretches at another level or in another unit.
"""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array, spans
from offnormal.core.summary import Omission
from offnormal.method.learn.history import FEWEST_READINGS, History
from offnormal.method.learn.services import find_step, levelled, spoken
from offnormal.method.learn.stops import RARE, RECURS, ZERO, spread
from offnormal.method.limits import LimitRule

FAR_LONGER = 10  # times as long as a channel's other rests: it is frozen
NOISY = 0.25  # of a channel's steps turn back: with pure noise two in three do, and between stored points few
FULL = 100.0  # percent, at which a valve or a humidity rests
APART = 3.0  # times the range of a channel's bulk: the clear space beyond which a reading is a stray
APART_AT_ZERO = 0.3  # likewise for a zero, which is what a lost signal reads
BRIEF = 3  # rows: what is far off for longer, and moves, is the process
NEW_UNIT = 3.0  # the least factor between two units, as from l/s to m3/h: a smaller one may be a failed sensor
MOST_STEPS = 3  # more are the plant's own ways
LOG_IT = "If that was a service, log it with the cause 'serviced' in a file for --events."


class Checked(NamedTuple):
    values: Array  # of all rows, with NaN for what is left out
    omissions: list[Omission]
    notes: list[str]


def check_readings(history: History, process: bool) -> Checked:
    """Steps are sought only where the `process` is watched, since elsewhere it is meant to change."""
    checked, healthy = Checked(history.values.copy(), [], []), history.label == 0
    places, schema = np.flatnonzero(healthy), history.schema
    for j, name in enumerate(schema.channels):
        checked.notes.extend(_tag_notes(history, j, places))
        if name not in schema.states and name not in schema.inputs:
            for rows in _frozen(checked.values[places, j]):
                _omit(history, checked, j, places[rows], f"was frozen at {checked.values[places[rows.start], j]:g}")
    stray = _strays(checked.values[healthy])
    checked.values[healthy] = np.where(stray, np.nan, checked.values[healthy])
    counts = zip(schema.channels, stray.sum(axis=0).tolist(), strict=True)
    checked.notes.extend(f"{count:,} stray readings of {name!r} were not learned." for name, count in counts if count)
    if process:
        checked.values[:], services = levelled(history, checked.values, healthy)
        checked.notes.extend(services)
        _omit_steps(history, checked, places)
    return checked


def _omit(history: History, checked: Checked, channel: int, rows: Array, cause: str, advice: str = "") -> None:
    schema = history.schema
    made_of_it = [j for j in range(len(schema.channels)) if j == channel or channel in schema.ingredients(j)]
    checked.values[rows[:, None], made_of_it] = np.nan
    for run in np.unique(history.run[rows]):
        first, last = rows[history.run[rows] == run][[0, -1]]
        checked.omissions.append(Omission(schema.channels[channel], history.period(first, last + 1), cause))
    stretch = f"from {history.moment(rows[0])} to {history.moment(rows[-1])}"
    checked.notes.append(f"{schema.channels[channel]!r} {cause} {stretch}, which was not learned. {advice}".strip())


def _tag_notes(history: History, channel: int, places: Array) -> list[str]:
    """A tag that was added, removed or renamed is learned from the rows that have it."""
    read, notes = np.flatnonzero(~np.isnan(history.values[places, channel])), []
    name, few = history.schema.channels[channel], RARE * len(places)
    if 0 < len(read) < FEWEST_READINGS:
        return [f"The tag {name!r} is not watched, since it has too few healthy readings: {len(read)}."]
    if len(read) and read[0] > few:
        notes.append(f"The tag {name!r} begins at {history.moment(places[read[0]])}, and is learned from there on.")
    if len(read) and read[-1] < len(places) - 1 - few:
        when = history.moment(places[read[-1]])
        notes.append(f"The tag {name!r} ends at {when}. If it was renamed or removed, set it to be ignored.")
    return notes


def _frozen(column: Array) -> list[slice]:
    """Long rests of a noisy channel, unless they recur at readings that are possible.

    A rest at zero, at 100% or at an end of its range is the process. A setpoint is not noisy, and neither are the
    lines between a historian's stored points.
    """
    starts = np.flatnonzero(np.diff(column, prepend=np.nan) != 0)
    lengths, readings = np.diff(starts, append=len(column)), column[starts]
    long = lengths > max(LimitRule.rows, FAR_LONGER * np.quantile(lengths, LimitRule.quantile))
    moving = readings[~long & ~np.isnan(readings)]
    if not long.any() or len(moving) < 3 or np.mean(np.diff(np.sign(np.diff(moving))) != 0) < NOISY:
        return []
    scale = np.quantile(np.abs(moving), 1 - RARE)
    beyond = np.maximum(moving.min() - readings, readings - moving.max())
    at_an_end = (np.abs(readings) <= ZERO * scale) | (readings == FULL) | (beyond >= 0) & (beyond <= ZERO * scale)
    impossible, stuck = np.abs(readings) > APART * scale, long & ~at_an_end
    frozen = stuck & (impossible | (np.count_nonzero(stuck & ~impossible) < RECURS))
    for at in np.flatnonzero(frozen & ~impossible):  # a coarse sensor has rested at that reading before
        frozen[at] = lengths[at] > FAR_LONGER * lengths[~long & (readings == readings[at])].max(initial=0)
    return [slice(start, start + length) for start, length in zip(starts[frozen], lengths[frozen], strict=True)]


def _strays(values: Array) -> Array:
    """Readings with clear space between them and the rest of their channel, while the other channels are as usual."""
    apart, lone = np.column_stack([_apart(column) for column in values.T]), np.zeros(values.shape, bool)
    alone = apart.sum(axis=1) == 1
    for j in np.flatnonzero(apart.any(axis=0)):
        if len(np.unique(values[~apart[:, j] & ~np.isnan(values[:, j]), j])) > 2:  # a flag's rare state is no stray
            for start, stop in spans(apart[:, j] & alone):
                lone[start:stop, j] = stop - start <= BRIEF or np.ptp(values[start:stop, j]) == 0
    return lone


def _apart(column: Array) -> Array:
    """The readings beyond a wide gap in either tail."""
    ranked = np.sort(column[~np.isnan(column)])
    if not (tail := int(RARE * len(ranked))):
        return np.zeros(len(column), bool)
    bulk, low, high = ranked[-1 - tail] - ranked[tail], ranked[: tail + 1], ranked[-1 - tail :]
    below = low[:-1][np.diff(low) > np.where(low[:-1] == 0, APART_AT_ZERO, APART) * bulk]
    above = high[1:][np.diff(high) > APART * bulk]
    return (column <= below.max(initial=-np.inf)) | (column >= above.min(initial=np.inf))


def _omit_steps(history: History, checked: Checked, places: Array) -> None:
    """One channel that steps alone has failed, been mended or changed its unit. Only one of its levels is learned."""
    measured = len(history.schema.measured.channels)
    for _ in range(MOST_STEPS):
        if not (step := find_step(checked.values[places, :measured])):
            return
        channel, *others = np.flatnonzero(step.sizes).tolist()
        if 2 * len(others) >= measured:
            return  # another way of running
        if others or history.schema.channels[channel] in history.schema.inputs:
            steps = f"The readings step at {history.moment(places[step.rows.start])}: {spoken(history, step.sizes)}."
            checked.notes.append(f"{steps} Both levels were learned as healthy. {LOG_IT}")
            return
        wrong, cause, advice = _wrong_side(checked.values[places, channel], step.rows, step.sizes[channel])
        _omit(history, checked, channel, places[wrong], cause, advice)


def _wrong_side(column: Array, rows: slice, size: float) -> tuple[Array, str, str]:
    """Which rows, what was wrong with them, and what to do. The newest unit is right, and else the usual level."""
    inside = np.zeros(len(column), bool)
    inside[rows] = True
    if factor := _unit_factor(column[inside], column[~inside]):
        old, factor = (~inside, 1 / factor) if inside[-1] else (inside, factor)
        return old, f"was in another unit, and read about {float(f'{factor:.1g}'):g} times as much", ""
    wrong, size = (~inside, -size) if inside[-1] and inside.mean() > 0.5 else (inside, size)
    cause = f"read {abs(size):.3g} {'higher' if size > 0 else 'lower'} than elsewhere"
    return wrong, cause, LOG_IT if wrong[-1] or wrong[0] else ""


def _unit_factor(one: Array, other: Array) -> float | None:
    """A new unit multiplies a channel's level and its spread alike. A failed sensor seldom does."""
    with np.errstate(all="ignore"):
        level, width = np.nanmedian(one) / np.nanmedian(other), np.divide(spread(one), spread(other))
    alike = 0 < width / 2 < level < 2 * width
    return float(level) if alike and not 1 / NEW_UNIT < level < NEW_UNIT else None
