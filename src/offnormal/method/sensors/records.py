"""What is known of each channel, as records that compiled code reads by name.

Sizes are in the channel's healthy standard deviations and times are in rows, unless noted.
"""

from typing import Any, TypeAlias

import numpy as np

from offnormal.method.findings import DISAGREES, ERRATIC, RESTS

Record: TypeAlias = Any  # one element of HABITS or TRACK

KINDS = (
    "", "dead", "stuck", "spikes", "noise", "gain", "offset", "drift", "saturation", "low_sensitivity", "dropouts",
    "other", "overflow",
)  # fmt: skip
DEAD, STUCK, SPIKES, NOISE, GAIN, OFFSET, DRIFT, SATURATION, LOW_SENSITIVITY, DROPOUTS, OTHER, OVERFLOW = range(1, 13)
SUSPICION = np.sign(np.arange(len(KINDS), dtype=np.int8)) * np.int8(DISAGREES)  # of each kind
SUSPICION[[SPIKES, NOISE]], SUSPICION[[DEAD, STUCK, SATURATION, DROPOUTS, OVERFLOW]] = ERRATIC, RESTS


def _record(*names: str) -> np.dtype:
    return np.dtype([(name, np.float64) for name in names])


# Learned from healthy rows.
HABITS = _record(
    "blamable",  # 0 for an input
    "judged",  # 0 also for a constant, a state or a channel that is nearly always at rest
    "backed",  # 1 where other channels predict its level
    "mean",  # in the channel's units, as are the next three
    "scale",
    "lowest",
    "highest",
    "peaky",  # 1 where it mostly lies low and now and then runs high, as a concentration does
    "rest",  # the limit on repeats of one value
    "rail_rest",  # the same at either end of its range, where a valve or a hygrometer may sit
    "jump",  # the limit on one step
    "rough",  # the limit on the recent mean of the second difference
    "jitter",  # the variance that smoothing takes away
    "movement",  # the usual size of fast less slow
    "due",  # the share of its usual squared movement that it owes when no other channel can call for any
    "reach",  # the limit on the smoothed level, beyond which the process is upset
    "slack",  # the limit on reading less estimate, in standard deviations of the estimate
    "wandering",  # a factor on that limit, where the history is too short to show how far the level goes
    "apart",  # the limit on each of the three kinds of disagreement
    "discord",
    "mute",
)

# Carried from row to row.
TRACK = _record(
    "last",  # the latest reading, in the channel's units
    "seen",  # readings since the last gap
    "in_step",  # whether its running means have seen what the others' have
    "absent",  # rows since the latest reading
    "value",  # the latest reading, scaled
    "step",
    "bend",  # the second difference
    "fast",  # two running means, whose difference is the movement
    "slow",
    "moving",  # that movement, as it was before a jump
    "expected",  # the latest estimate of the fast mean
    "doubt",  # its variance
    "repeats",  # of the latest reading
    "arrival",  # the size of the step that brought it there
    "rested",  # the value of the last rest that was too long, in the channel's units
    "origin",  # where it stood before a jump
    "pending",  # rows until that jump is known to have lasted
    "jumped",  # rows for which it is still remembered
    "shift",  # the sum of an episode's lasting jumps, slowly corrected by the level
    "spiked",  # whether it came straight back
    "rough",
    "lately",  # a very slow running mean, which stops while it is blamed
    "aged",  # the running mean of reading less estimate, from 0
    "settled",  # the weight that this mean has gathered, 0 to 1
    "upset",  # rows for which it still counts as outside its healthy behaviour
    "stirred",  # the same by a narrower limit, which is enough to bear out a related channel
    # Evidence: 1 is the limit.
    "flat",
    "jolt",
    "apart",
    "discord",
    "mute",
    "displaced",
    # The episode.
    "kind",
    "since",  # rows since the evidence began to rise
    "lasted",  # rows since it was blamed
    "quiet",  # rows since it was last over a limit
    "patience",  # the quiet rows that end an episode
    "abrupt",
    "woke",  # whether it has moved since that rest
    "moved",  # running sums of squares and products of the movement, and of that called for
    "called",
    "both",
    "creep",  # of their difference
    "counted",  # and of the paces in these sums
)
