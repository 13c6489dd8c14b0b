"""The row-by-row loop, compiled. Its whole memory is `tracks`, so any chunking gives the same findings."""

from typing import TypeAlias

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.sensors.agreement import BACKED, judge_level, judge_movement
from offnormal.method.sensors.episodes import blame, evidence, is_broken
from offnormal.method.sensors.panel import consult
from offnormal.method.sensors.records import OVERFLOW, Record
from offnormal.method.sensors.signal import follow, judge_shape

Three: TypeAlias = tuple[Array, Array, Array]


@kernel
def watch(
    habits: Array,
    levels: Three,
    movements: Three,
    related: Array,
    pace: float,
    steady: bool,
    tracks: Array,
    values: Array,
    fresh: Array,
    findings: tuple[Array, ...],
    peaks: Array,
) -> None:
    """Fill `findings`, the fields of `Findings`. Raise `peaks` (channels, 3): apart, discord and mute."""
    kind, broken, confidence, age, estimate, spread, score, ageing = findings
    channels = len(tracks)
    view, sound = np.empty(channels), np.empty(channels, np.bool_)
    opinions = np.empty((channels, 3, levels[0].shape[1] + 1))
    for row in range(len(values)):
        follow(habits, tracks, values[row], fresh[row], pace)
        for c in range(channels):
            view[c] = (tracks[c].fast - tracks[c].slow) / habits[c].movement
            sound[c] = tracks[c].in_step > 0 and _is_sound(tracks[c])
        consult(movements, view, sound, opinions)
        judge_shape(habits, tracks, movements[0], opinions, pace)
        judge_movement(habits, tracks, opinions, pace, steady)
        for c in range(channels):
            view[c], sound[c] = tracks[c].fast, _is_sound(tracks[c])
        consult(levels, view, sound, opinions)
        judge_level(habits, tracks, related, opinions, pace, steady)
        if blame(habits, tracks, related, values[row], pace, steady):
            for c in range(channels):
                sound[c] &= _is_sound(tracks[c])
            consult(levels, view, sound, opinions)

        _estimate(habits, tracks, levels[0], sound, opinions, estimate[row], spread[row], ageing)
        score[row] = 0.0
        for c in range(channels):
            track = tracks[c]
            strength = max(evidence(track), 1.0) if track.kind else min(evidence(track), 0.99)
            kind[row, c], broken[row, c] = track.kind, is_broken(track.kind)
            age[row, c] = max(track.since - 1, 0.0) if track.kind else 0.0
            confidence[row, c] = 1.0 if track.kind == OVERFLOW else 1 - 1 / (1 + strength**4)
            score[row] = max(score[row], strength)
            for column, level in enumerate((track.apart, track.discord, track.mute)):
                peaks[c, column] = max(peaks[c, column], level)


@kernel
def _is_sound(track: Record) -> bool:
    return not (track.absent or track.kind or track.pending)


@kernel
def _estimate(
    habits: Array,
    tracks: Array,
    members: Array,
    sound: Array,
    opinions: Array,
    estimate: Array,
    spread: Array,
    ageing: Array,
) -> None:
    """What each channel should read now, in its own units and as it has aged, from unsmoothed sound readings."""
    whole = members.shape[1]
    for c in range(len(tracks)):
        habit, track = habits[c], tracks[c]
        ageing[c] = track.aged / max(track.settled, 0.1) if members[c, 0] >= 0 else np.nan
        called, variance, heard = track.aged, opinions[c, 1, whole] + habit.jitter, False
        for j in range(whole):
            member = members[c, j]
            if member >= 0 and sound[member]:
                called += opinions[c, 2, j] * tracks[member].value
                variance += opinions[c, 2, j] ** 2 * habits[member].jitter
                heard = True
        backed = heard and opinions[c, 1, whole] < BACKED
        estimate[c] = habit.mean + habit.scale * called if backed else np.nan
        spread[c] = habit.scale * np.sqrt(variance) if backed else np.nan
