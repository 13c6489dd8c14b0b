"""The row-by-row loop, compiled. Its whole memory is `tracks`, so any chunking gives the same findings."""

import numpy as np
from numba import njit

from offnormal.core.run import Array
from offnormal.runtime.sensors.agreement import judge_level, judge_movement
from offnormal.runtime.sensors.episodes import blame, evidence, is_broken
from offnormal.runtime.sensors.panel import consult
from offnormal.runtime.sensors.records import OVERFLOW
from offnormal.runtime.sensors.signal import follow, judge_shape

BACKED = 0.5  # an estimate must leave less than this share of the variance unexplained


@njit(cache=True, error_model="numpy")
def watch(
    habits: Array,
    levels: tuple[Array, Array, Array],
    movements: tuple[Array, Array, Array],
    related: Array,
    pace: float,
    steady: bool,
    tracks: Array,
    values: Array,
    fresh: Array,
    peaks: Array,
) -> tuple[Array, Array, Array, Array, Array, Array, Array, Array]:
    """The fields of `Findings`. `peaks` (channels, 3) is raised to the highest apart, discord and mute."""
    rows, channels = values.shape
    kind, age = np.zeros((rows, channels), np.int8), np.zeros((rows, channels), np.int32)
    broken, score, ageing = np.zeros((rows, channels), np.bool_), np.zeros(rows), np.zeros(channels)
    confidence, estimate, spread = np.empty((rows, channels)), np.empty((rows, channels)), np.empty((rows, channels))
    level, moved, sound = np.empty(channels), np.empty(channels), np.empty(channels, np.bool_)
    whole = levels[0].shape[1]
    opinions = np.empty((channels, 3, whole + 1))
    for row in range(rows):
        follow(habits, tracks, values[row], fresh[row], pace)
        for c in range(channels):
            track = tracks[c]
            level[c], moved[c] = track.fast, (track.fast - track.slow) / habits[c].movement
            sound[c] = track.in_step and not (track.absent or track.kind or track.pending)
        consult(movements, moved, sound, opinions)
        judge_shape(habits, tracks, movements[0], opinions, pace)
        judge_movement(habits, tracks, opinions, pace)
        _find_sound(tracks, sound)
        consult(levels, level, sound, opinions)
        judge_level(habits, tracks, opinions, pace, steady)
        if blame(habits, tracks, related, values[row], pace, steady):
            _find_sound(tracks, sound)
            consult(levels, level, sound, opinions)

        for c in range(channels):
            habit, track = habits[c], tracks[c]
            strength = max(evidence(track), 1.0) if track.kind else min(evidence(track), 0.99)
            kind[row, c], broken[row, c] = track.kind, is_broken(track.kind)
            age[row, c] = max(track.since - 1, 0) if track.kind else 0
            confidence[row, c] = 1 - 1 / (1 + strength**4) if track.kind != OVERFLOW else 1.0
            score[row] = max(score[row], strength)
            peaks[c, 0], peaks[c, 1] = max(peaks[c, 0], track.apart), max(peaks[c, 1], track.discord)
            peaks[c, 2] = max(peaks[c, 2], track.mute)
            called, variance = track.aged, opinions[c, 1, whole]
            if levels[0][c, 0] < 0 or variance > BACKED:
                estimate[row, c] = spread[row, c] = np.nan
                ageing[c] = np.nan
                continue
            variance += habit.jitter
            for j in range(whole):
                member = levels[0][c, j]
                if member >= 0 and sound[member]:
                    called += opinions[c, 2, j] * tracks[member].value
                    variance += opinions[c, 2, j] ** 2 * habits[member].jitter
            estimate[row, c], spread[row, c] = habit.mean + habit.scale * called, habit.scale * np.sqrt(variance)
            ageing[c] = track.aged / max(track.settled, 0.1)
    return kind, broken, confidence, age, estimate, spread, score, ageing


@njit(cache=True)
def _find_sound(tracks: Array, sound: Array) -> None:
    for c in range(len(tracks)):
        sound[c] = not (tracks[c].absent or tracks[c].kind or tracks[c].pending)
