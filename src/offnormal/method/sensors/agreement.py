"""Evidence from the other channels: does it stand, and move, where they say?

A channel disagrees only as far as it does with its most lenient panel, so one failure does not get the others blamed.
"""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.sensors.records import Record
from offnormal.method.sensors.signal import LASTING

GAIN_ERROR = 0.5  # a sound sensor moves by the called-for amount, give or take this share of it
MUTE = 0.3  # a sensor that moves by less than this share has lost its sensitivity
AGEING = 10.0  # the time constant of ageing, in paces
AGED = 1.5  # standard deviations: an offset up to this is ageing, and as much again if it came slowly
BACKED = 0.5  # an estimate must leave less than this share of the variance unexplained
TWINNED = 0.2  # less than this share, and others sense the same thing
SUDDEN = 2.5  # standard deviations from where it has stood lately
ABSURD = 60.0  # standard deviations: no other channel can vouch for a reading beyond this
CALM = 0.3  # of the allowance: a miss under this needs no second opinion
FULLEST = 4.0  # sums of evidence stop at this many limits, so that a recovery shows soon


@kernel
def on_rail(habit: Record, track: Record) -> bool:
    """Whether it rests at an end of its range: a known one, full scale, or a likely one that it reached gently."""
    if not track.repeats or habit.lowest < track.last < habit.highest:
        return False
    full_scale = (track.last == 1 or track.last == 100) and habit.lowest >= 0 and habit.highest > 0.05 * track.last
    likely = (
        track.last % 1 == 0 or 99 < track.last < 100 or habit.rail_rest > 15
    )  # round, or the channel is one that rests
    gently = likely and track.arrival < habit.jump / 3 and not track.abrupt
    return track.last == habit.lowest or track.last == habit.highest or full_scale or gently


@kernel
def judge_level(habits: Array, tracks: Array, related: Array, opinions: Array, pace: float, steady: bool) -> None:
    """Update the evidence of a long rest, and of a level that is apart from its estimate. Follow the ageing."""
    whole, frozen = opinions.shape[2] - 1, 0.0
    for c in range(len(tracks)):
        frozen = max(frozen, tracks[c].repeats if tracks[c].flat >= 1 else 0.0)
    for c in range(len(tracks)):
        habit, track = habits[c], tracks[c]
        if track.absent or not habit.judged:
            continue
        track.expected, track.doubt = opinions[c, 0, whole], opinions[c, 1, whole]
        railed = _judge_rest(habit, track, frozen, pace, steady)

        strange = 1.0  # no estimate is as good where the related channels have left their history too
        for j in range(0 if steady else related.shape[1]):
            if related[c, j] >= 0 and not tracks[related[c, j]].kind:
                strange = max(strange, abs(tracks[related[c, j]].fast) / 3)
        apart = 0.0 if railed or _may_be_a_peak(habit, track, track.doubt, steady) else np.inf
        credit = 0.0 if steady else min(max(track.aged, -AGED), AGED)
        for j in range(whole, -1, -1):
            if apart < CALM:
                break
            estimate, variance = opinions[c, 0, j], opinions[c, 1, j]
            miss = min(abs(track.fast - estimate), abs(track.fast - estimate - credit))
            apart = min(apart, miss / _allowance(habit, track, estimate, variance, strange, j == whole, steady))
        track.apart = max(apart, 0.0 if railed else abs(track.fast) / ABSURD) / habit.apart
        _follow_ageing(track, pace, steady)


@kernel
def _judge_rest(habit: Record, track: Record, frozen: float, pace: float, steady: bool) -> bool:
    """Update `flat`, and say whether it is on a rail. `frozen` is the rest of a channel that is known to be stuck."""
    if not track.repeats:
        track.flat = 0.0
        return False
    beyond, spread = max(habit.lowest - track.last, track.last - habit.highest, 0.0) / habit.scale, np.sqrt(track.doubt)
    railed = on_rail(habit, track) and not (beyond > 1 and track.repeats == frozen)  # one chip, several channels
    if not railed:  # after a leap far out of its range, a shorter rest will do
        track.flat += (min(max((beyond / 3) ** 2, 1.0), 10.0) if track.arrival > habit.jump else 1.0) / habit.rest
    elif abs(track.value) - track.expected * np.sign(track.value) > max(1.0, 3 * spread) and spread < 0.7:
        track.flat += 1 / (pace + steady * habit.rail_rest)  # the others say that it should have left the rail
    elif not steady:
        track.flat += 1 / (4 * habit.rail_rest + 4 * pace)
    return railed


@kernel
def _follow_ageing(track: Record, pace: float, steady: bool) -> None:
    """Also update `displaced`: a failed sensor must come back to where it stood, or where a new one would stand."""
    residual, spread, rows = track.fast - track.expected, np.sqrt(track.doubt), AGEING * pace
    change = residual - track.aged / track.settled if track.settled > 0.1 else 0.0
    track.displaced = min(abs(residual), abs(change)) / min(max(0.5, 4 * spread), 2.5)
    back = track.lasted > LASTING and track.jolt >= 1 and track.displaced < 1
    if back or track.flat >= 1:  # so that a recovery shows soon
        track.discord, track.mute = min(track.discord, 1.0), min(track.mute, 1.0)
    most = abs(change) + 1.5 * spread if track.shift and track.abrupt and not back else 0.0
    track.shift = min(max(track.shift + (change - track.shift) / rows, -most), most)
    track.displaced = max(track.displaced, abs(track.shift) / max(0.5, 2 * spread))  # what jumped must jump back

    if track.since < 1 and not track.kind:
        trust = 1.0
    else:  # under suspicion, it follows only as far as the estimate may be at fault
        trust = 0.0 if steady or track.abrupt else max(min(track.doubt, 1.0), 0.0 if track.kind else 0.2)
    track.aged += trust * (residual - track.aged) / rows
    track.settled += trust * (1 - track.settled) / rows
    track.lately += 0.0 if track.kind else (track.fast - track.lately) / rows


@kernel
def _may_be_a_peak(habit: Record, track: Record, variance: float, steady: bool) -> bool:
    """Whether it runs high on something that no other channel senses, as a new gas makes it do."""
    return not steady and habit.peaky > 0 and variance > TWINNED and track.slow > 1 and not track.kind


@kernel
def _allowance(
    habit: Record, track: Record, estimate: float, variance: float, strange: float, whole: bool, steady: bool
) -> float:
    """How far a sound sensor may stand from an estimate.

    A panel less one member need only show that the sensor, not that member, is the odd one.
    """
    variance += habit.jitter if track.seen < 8 else 0.0  # the running mean is still as noisy as a reading
    spread, sudden = np.sqrt(variance), abs(track.fast - track.lately) > SUDDEN
    extrapolation = 0.5 * abs(estimate) * (1 + (estimate / 5) ** 2)  # no line holds far outside the history
    if steady:
        least = min(max(16 * spread, 1.0), 3.5 if sudden else 6.0)
        usual = habit.slack * habit.wandering * spread * (0.6 if sudden and not whole else 1.0)
        return max(least, extrapolation / 2, usual)
    least = AGED + (1 - track.settled) / 2  # it may have aged before the first row
    usual = habit.slack * (1 + (habit.wandering - 1) * min(variance, 1.0)) * spread * strange
    return max(least, extrapolation, usual * (0.45 if sudden and track.settled > 0.3 and not whole else 1.0))


@kernel
def judge_movement(habits: Array, tracks: Array, opinions: Array, pace: float, steady: bool) -> None:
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
        discord = 0.0 if _may_be_a_peak(habit, track, variance, steady) else 1.0
        strange = 1 + (min(abs(track.slow), abs(track.expected)) / 2) ** 4  # slopes change far from the usual level
        for j in range(whole + 1):
            if j < whole and opinions[c, 2, j] == 0:  # an empty seat
                continue
            miss, unknown = (moved - opinions[c, 0, j]) ** 2, opinions[c, 1, j]
            allowed = (GAIN_ERROR * opinions[c, 0, j]) ** 2 * (1 + (opinions[c, 0, j] / 6) ** 2)
            noise = 3 * unknown * strange + 50 * unknown**3  # what no other channel vouches for may be the process
            total = miss + allowed + noise + 0.01
            discord = min(discord, (miss - allowed - noise * (min(unknown, 1.0) if track.kind else 1.0)) / total)
        track.discord = min(max(track.discord + discord / (pace * habit.discord), 0.0), FULLEST)

        # Where no other channel calls for movement, a part of its usual movement is due while they are lively.
        least = MUTE**2 * max((called**2 - variance) * max(1 - variance, 0.0), habit.due * lively)
        mute = (least - moved**2) / (least + moved**2 + 0.01)
        if abs(track.last) < 0.15 * habit.lowest and abs(moved) < MUTE:  # an open circuit, with a little noise
            mute = 1.0
        track.mute = min(max(track.mute + mute / (pace * habit.mute), 0.0), FULLEST)

        if track.kind and track.since > pace / 2 and not track.pending and variance < TWINNED:
            keep = 1 - 1 / (AGEING * pace)
            track.moved = keep * track.moved + moved**2 / pace
            track.called = keep * track.called + called**2 / pace
            track.both = keep * track.both + moved * called / pace
            track.creep = keep * track.creep + (moved - called) / pace
            track.counted = keep * track.counted + 1 / pace
