"""From evidence to blame: when an episode begins, what it is called, and when it ends."""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.sensors import records as r
from offnormal.method.sensors.agreement import ABSURD, BACKED, TWINNED, on_rail
from offnormal.method.sensors.records import Record
from offnormal.method.sensors.signal import overflows, smoothing


@kernel
def evidence(track: Record) -> float:
    """The strongest evidence against a sensor; 1 is the limit."""
    return max(track.flat, track.jolt, track.rough, track.apart, track.discord, track.mute)


@kernel
def is_broken(kind: float) -> bool:
    """Whether a kind shows in the channel's own signal."""
    return _is_flat(kind) or kind == r.SPIKES or kind == r.NOISE


@kernel
def blame(habits: Array, tracks: Array, related: Array, readings: Array, pace: float, steady: bool) -> bool:
    """Begin, name and end episodes. Returns whether one began."""
    began, upset = False, 0
    for c in range(len(tracks)):
        upset += _speaks_for_process(tracks[c], pace)
    for c in range(len(tracks)):
        habit, track = habits[c], tracks[c]
        overflow = habit.blamable > 0 and overflows(readings[c])
        if track.absent and not overflow:
            continue
        strongest = evidence(track)
        track.since = track.since + 1 if strongest > 0.5 or track.pending or track.kind else 0
        track.lasted = track.lasted + 1 if track.kind else 0
        relapsed = track.kind > 0 and track.repeats > 0 and track.last == track.rested and not on_rail(habit, track)
        resting = track.flat >= 1 or relapsed
        held = track.apart > 0.7 or (track.displaced > 1 and np.isnan(track.rested))  # a rest may end at any level
        over = overflow or resting or strongest >= 1 or (track.kind > 0 and held)
        track.abrupt = track.since > 0 and (track.abrupt > 0 or (not track.kind and _is_abrupt(track, pace)))
        doubtful = steady and (over or track.kind > 0) and not (overflow or resting or _stands_alone(track, pace))
        if doubtful and _may_be_the_process(habit, tracks, c, related[c], upset, pace):
            track.kind, over = 0, False
        if not over:
            track.quiet += 1
            if track.quiet > track.patience:
                track.kind = 0
            elif track.kind == r.OFFSET and track.spiked and track.jumped:
                track.kind = r.SPIKES
            track.woke = True
            continue

        # A fault that comes and goes earns a longer wait each time, and so stays one episode.
        relapse = track.quiet < 8 * track.patience
        track.patience = min(max(track.patience, 3 * track.quiet), 16 * pace) if relapse else pace / 2
        track.quiet = 0
        if not track.kind:
            began = True
            track.since = max(track.since, track.repeats + 1 if resting else 1)
            track.moved = track.called = track.both = track.creep = track.counted = 0.0
            track.rested = track.rested if relapse else np.nan
        track.kind = r.OVERFLOW if overflow else _name(habit, track, resting)
    if began:  # what the others seemed to call for may have come from the failed one
        for c in range(len(tracks)):
            if not tracks[c].kind:
                tracks[c].mute /= 2
    return began


@kernel
def _is_flat(kind: float) -> bool:
    return kind == r.DEAD or kind == r.STUCK or kind == r.SATURATION or kind == r.DROPOUTS or kind == r.OVERFLOW


@kernel
def _is_abrupt(track: Record, pace: float) -> bool:
    """Whether it jumped, or its level parted from the estimate as quickly as the running mean can."""
    parted = track.apart >= 1 or (track.doubt > BACKED and abs(track.fast - track.slow) > 1.5)
    return track.jolt >= 1 or track.pending > 0 or (parted and track.since <= 3 * smoothing(pace)[0])


@kernel
def _may_be_the_process(habit: Record, tracks: Array, c: int, related: Array, upset: int, pace: float) -> bool:
    """Whether other channels share the change, or it is gradual and no channel can contradict it."""
    track = tracks[c]
    if track.doubt < TWINNED / 4 and track.apart >= 2 and related[0] >= 0 and not tracks[related[0]].stirred:
        return False  # its twin would have felt the process too
    shared = upset - _speaks_for_process(track, pace) >= 2 + len(tracks) // 50
    clean = (track.jolt >= 1 or track.kind == r.OFFSET) and track.rough < 0.9 and not track.spiked
    for j in related:
        moved = tracks[j].upset if clean else tracks[j].stirred  # a clean step is a sensor's way to fail
        shared |= j >= 0 and moved > 0 and not _stands_alone(tracks[j], pace)
    plausible = not track.kind and max(track.rough, track.mute) < 1 and not track.abrupt
    return shared or (plausible and (track.doubt > BACKED or not habit.backed) and abs(track.fast) < ABSURD)


@kernel
def _stands_alone(track: Record, pace: float) -> bool:
    """A failure that came by itself and has lasted: a later upset of the process does not clear it."""
    return track.flat >= 1 or (track.lasted > 2 * pace and (track.abrupt > 0 or is_broken(track.kind)))


@kernel
def _speaks_for_process(track: Record, pace: float) -> bool:
    return track.upset > 0 and not _stands_alone(track, pace)


@kernel
def _name(habit: Record, track: Record, resting: bool) -> float:
    """The kind of fault, from the evidence so far."""
    if resting or (track.abrupt and track.last == 0 and not habit.lowest <= 0 <= habit.highest):
        again = track.last == track.rested and (
            track.woke > 0 or track.kind == r.DROPOUTS or track.kind == r.SATURATION
        )
        track.rested, track.woke = track.last, False
        if again:
            return r.DROPOUTS if track.arrival > habit.jump else r.SATURATION
        if track.last == 0:
            return r.DEAD
        return r.STUCK if track.abrupt or habit.lowest < track.last < habit.highest else r.SATURATION
    track.woke = True
    if track.kind == r.DROPOUTS or (_is_flat(track.kind) and max(track.rough, track.apart) < 1):
        return track.kind
    if track.rough >= 1 or (track.kind == r.NOISE and track.rough > 0.5):
        return r.NOISE
    if track.spiked and track.jumped:
        return r.SPIKES
    if abs(track.last) < 0.15 * habit.lowest and (track.abrupt or track.mute >= 1):
        return r.DEAD
    miss = track.moved - 2 * track.both + track.called
    if track.counted > 0.5 and track.creep**2 > 0.6 * track.counted * miss and not track.abrupt and track.mute < 1:
        return r.DRIFT
    if track.called > 1:  # enough movement to tell how it follows the others
        slope = track.both / track.called
        if track.moved < 0.2 * track.called:
            return r.LOW_SENSITIVITY
        if track.both < 0.7 * np.sqrt(track.moved * track.called):
            return r.OTHER
        if not 0.7 < slope < 1.3:
            return r.GAIN if slope > 1 else r.LOW_SENSITIVITY
        return r.OFFSET if track.abrupt else r.DRIFT
    if track.mute >= 1:
        return r.LOW_SENSITIVITY
    if track.abrupt:
        return r.OFFSET
    return track.kind or (r.DRIFT if track.apart >= 1 else r.OTHER)
