"""Evidence from a channel's own signal: rests, jumps and roughness."""

import numpy as np

from offnormal.core.run import OVERFLOWS, Array
from offnormal.method.kernel import kernel

FARTHEST = 1e3  # standard deviations; an absurd reading must not linger in the running means
ROUGH_ROWS = 16.0
LASTING = 3  # rows after which a jump is no spike


@kernel
def overflows(reading: float) -> bool:
    """`core.run.overflowed`, for one reading."""
    return reading == OVERFLOWS[0] or reading == OVERFLOWS[1] or abs(reading) > 1e30


@kernel
def smoothing(pace: float) -> tuple[float, float]:
    """The time constants of the fast and the slow running mean, in rows."""
    return max(pace / 16, 4.0), pace / 2


@kernel
def follow(habits: Array, tracks: Array, readings: Array, fresh: bool, pace: float) -> None:
    """Take one row into each channel's differences and running means."""
    (fast, slow), oldest = smoothing(pace), 0.0
    for c in range(len(tracks)):
        habit, track, reading = habits[c], tracks[c], readings[c]
        if fresh:
            track.seen = 0
        if np.isnan(reading) or overflows(reading):
            track.absent += 1
            continue
        value = min(max((reading - habit.mean) / habit.scale, -FARTHEST), FARTHEST)
        track.repeats = track.repeats + 1 if reading == track.last else 0
        if not track.pending:
            track.moving = track.fast - track.slow
        if track.seen == 0 or track.absent > fast:
            track.seen = track.step = track.bend = track.pending = 0
            track.fast = track.slow = value
        else:
            step = (value - track.value) / (1 + track.absent)
            track.bend = step - track.step if track.seen > 1 else 0.0
            track.step = step
            for _ in range(int(track.absent) + 1):
                track.value += step
                track.fast += (track.value - track.fast) / fast
                track.slow += (track.value - track.slow) / slow
        if not track.repeats:
            track.arrival = abs(track.step) if track.seen else np.inf
        track.last, track.value, track.absent = reading, value, 0
        track.seen += 1
        oldest = max(oldest, track.seen)
    for c in range(len(tracks)):
        tracks[c].in_step = tracks[c].seen >= min(pace, oldest)


@kernel
def judge_shape(habits: Array, tracks: Array, members: Array, opinions: Array, pace: float) -> None:
    """Update the evidence of jumps and roughness. What the other channels call for is excused."""
    judged = jumping = 0
    for c in range(len(tracks)):
        if habits[c].judged and not tracks[c].absent:
            judged += 1
            jumping += abs(tracks[c].step) > habits[c].jump
    for c in range(len(tracks)):
        habit, track = habits[c], tracks[c]
        if track.absent or not habit.judged:
            continue
        called_step = called_bend = 0.0
        for j in range(members.shape[1]):
            if members[c, j] >= 0:
                called_step += opinions[c, 2, j] * tracks[members[c, j]].step
                called_bend += opinions[c, 2, j] * tracks[members[c, j]].bend
        step = min(abs(track.step), abs(track.step - called_step))
        if 2 * jumping <= judged:  # twins that fail together cannot excuse each other without end
            step = max(step, abs(track.step) / 4)
        bend = min(abs(track.bend), abs(track.bend - called_bend))
        if habit.peaky:  # its noise grows with its level
            growth = max((habit.mean + habit.scale * track.slow) / habit.highest, 1.0)
            step, bend = step / growth, bend / growth
        track.rough += (min(bend / habit.rough, 3.0) - track.rough) / ROUGH_ROWS

        # One modest spike is let pass. A second, a huge one, or a jump that lasts is not.
        track.jolt = 0.0
        if track.pending:
            track.pending -= 1
            if not track.pending:
                track.jolt = abs(track.value - track.origin) / habit.jump
                track.spiked, track.shift = track.jolt < 1, track.shift + track.value - track.origin
                track.fast, track.slow = track.value, track.value - track.moving  # a jump is no movement
        elif step > habit.jump:
            track.jolt = step / habit.jump / (1 if track.jumped else 3)
            track.origin, track.pending, track.jumped = track.value - track.step, LASTING, 4 * pace
        track.jumped = max(track.jumped - 1, 0)
        upset = abs(track.fast) > habit.reach or abs(track.step) > habit.jump or track.rough > 1
        stirred = upset or abs(track.fast) > 0.8 * habit.reach or track.rough > 0.55
        track.upset = pace / 2 if upset else max(track.upset - 1, 0)
        track.stirred = pace / 2 if stirred else max(track.stirred - 1, 0)
