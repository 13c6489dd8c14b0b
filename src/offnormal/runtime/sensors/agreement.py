"""Evidence from the other channels: does it stand, and move, where they say?

A channel disagrees only as far as it does with its most lenient panel, so one failure does not get the others blamed.
"""

import numpy as np

from offnormal.core.run import Array
from offnormal.runtime.kernel import kernel

GAIN_ERROR = 0.5  # a sound sensor moves by the called-for amount, give or take this share of it
MUTE = 0.3  # a sensor that moves by less than this share has lost its sensitivity
AGEING = 10.0  # the time constant of ageing, in paces
AGED = 1.5  # standard deviations: an offset up to this is ageing, however exact the estimate
SUDDEN = 2.5  # standard deviations from where it has stood lately
ABSURD = 60.0  # standard deviations: no other channel can vouch for a reading beyond this
FULLEST = 4.0  # sums of evidence stop at this many limits, so that a recovery shows soon


@kernel
def on_rail(habit: Array, track: Array) -> bool:
    """Whether it rests at an end of its range: a known one, full scale, or a new one that it reached gently."""
    if not track.repeats or habit.lowest < track.last < habit.highest:
        return False
    full_scale = (track.last == 1 or track.last == 100) and habit.lowest >= 0 and habit.highest > 0.05 * track.last
    gently = track.arrival < habit.jump / 3 and not track.abrupt
    return track.last == habit.lowest or track.last == habit.highest or full_scale or gently


@kernel
def judge_level(habits: Array, tracks: Array, opinions: Array, pace: float, steady: bool) -> None:
    """Update the evidence of a long rest, and of a level that is apart from its estimate. Follow the ageing."""
    whole = opinions.shape[2] - 1
    for c in range(len(tracks)):
        habit, track = habits[c], tracks[c]
        if track.absent or not habit.judged:
            continue
        residual, spread = track.fast - opinions[c, 0, whole], np.sqrt(opinions[c, 1, whole])
        railed = on_rail(habit, track)
        if not track.repeats:
            track.flat = 0.0
        elif not railed:  # far outside its range, a shorter rest will do
            beyond = max(habit.lowest - track.last, track.last - habit.highest, 0.0) / habit.scale
            track.flat += min(max((beyond / 3) ** 2, 1.0), 10.0) / habit.rest
        elif abs(track.value) - opinions[c, 0, whole] * np.sign(track.value) > max(1.0, 3 * spread) and spread < 0.7:
            track.flat += 1 / (habit.rail_rest + pace)  # the others say that it should have left the rail
        elif not steady:
            track.flat += 1 / (4 * habit.rail_rest + 4 * pace)

        track.apart, sudden = 0.0 if railed else np.inf, abs(track.fast - track.lately) > SUDDEN
        for j in range(whole, -1, -1):
            estimate, variance = opinions[c, 0, j], opinions[c, 1, j]
            if track.seen < 8:  # the running mean is still as noisy as a reading
                variance += habit.jitter
            allowed = _allowance(estimate, np.sqrt(variance), habit.slack, j == whole, sudden, steady)
            track.apart = min(track.apart, abs(track.fast - estimate) / allowed / habit.apart)
        if not railed:
            track.apart = max(track.apart, abs(track.fast) / ABSURD / habit.apart)

        # A failed sensor stays failed until it is back where it stood, or where a new one would stand.
        before = track.aged / track.settled if track.settled > 0.1 else residual
        track.displaced = min(abs(residual), abs(residual - before)) / max(0.5, 4 * spread)
        trust = 1.0 if track.since < 1 and not track.kind else 0.0 if steady else min(spread, 1.0) ** 2
        track.aged += trust * (residual - track.aged) / (AGEING * pace)
        track.lately += (track.fast - track.lately) / (AGEING * pace) if not track.kind else 0.0
        track.settled += trust * (1 - track.settled) / (AGEING * pace)


@kernel
def _allowance(estimate: float, spread: float, slack: float, whole: bool, sudden: bool, steady: bool) -> float:
    """How far a sound sensor may stand from an estimate.

    After a sudden departure, a panel less one member need only show that the sensor, not that member, is the odd one.
    """
    extrapolation = 0.5 * abs(estimate) * (1 + (estimate / 5) ** 2)  # no line holds far outside the history
    if steady:
        least = min(max(16 * spread, 1.0), 3.5 if sudden else 6.0)
        return max(least, extrapolation / 2, slack * spread * (0.6 if sudden and not whole else 1.0))
    return max(AGED, extrapolation, slack * spread * (0.35 if sudden and not whole else 1.0))


@kernel
def judge_movement(habits: Array, tracks: Array, opinions: Array, pace: float) -> None:
    """Sum the evidence that it moves otherwise than the others call for, and that it hardly moves at all.

    Each row adds at most 1 / pace, so a glitch counts for little, and rows in which nothing moves count for nothing.
    """
    whole, lively, count = opinions.shape[2] - 1, 0.0, 0
    for c in range(len(tracks)):
        if habits[c].judged and not (tracks[c].absent or tracks[c].kind):
            lively, count = lively + min(((tracks[c].fast - tracks[c].slow) / habits[c].movement) ** 2, 1.0), count + 1
    lively = min(4 * lively / max(count, 1), 1.0)
    for c in range(len(tracks)):
        habit, track = habits[c], tracks[c]
        if track.absent or not habit.judged or not track.in_step or on_rail(habit, track):
            continue
        moved = (track.fast - track.slow) / habit.movement
        called, variance = opinions[c, 0, whole], opinions[c, 1, whole]
        discord = 1.0
        for j in range(whole + 1):
            miss, unknown = (moved - opinions[c, 0, j]) ** 2, opinions[c, 1, j]
            allowed = (GAIN_ERROR * opinions[c, 0, j]) ** 2 * (1 + (opinions[c, 0, j] / 6) ** 2)
            noise = 3 * unknown + 50 * unknown**3  # what no other channel vouches for may be the process
            total = miss + allowed + noise + 0.01
            discord = min(discord, (miss - allowed - noise * (min(unknown, 1.0) if track.kind else 1.0)) / total)
        track.discord = min(max(track.discord + discord / (pace * habit.discord), 0.0), FULLEST)

        # Where no other channel calls for movement, a part of its usual movement is due while they are lively.
        least = MUTE**2 * max((called**2 - variance) * max(1 - variance, 0.0), habit.due * lively)
        mute = (least - moved**2) / (least + moved**2 + 0.01)
        if abs(track.last) < 0.15 * habit.lowest and abs(moved) < MUTE:  # an open circuit, with a little noise
            mute = 1.0
        track.mute = min(max(track.mute + mute / (pace * habit.mute), 0.0), FULLEST)

        if track.kind and track.since > 2 * pace and variance < 0.2:  # the step at the onset has died away
            keep = 1 - 1 / (AGEING * pace)
            track.moved = keep * track.moved + moved**2 / pace
            track.called = keep * track.called + called**2 / pace
            track.both = keep * track.both + moved * called / pace
