"""Slow change. A sure one that is too small to alarm is a notice, and in a sensor array it is ageing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import clip, kernel, shrink, subroutine
from offnormal.method.parts import part
from offnormal.method.predict.signals import Signals

NOTICE = np.dtype([(name, float) for name in ("channel", "since", "until", "size", "rate", "rate_spread", "limit")])
DRIFT = np.dtype(
    [
        ("trend", float),  # the slow mean of the residual, in the notice's limits
        ("offset", float),  # that of the reading less its expected value, in the channel's unit
        ("variance", float),  # about the offset
        ("rows", float),  # in those two
        ("since", float),  # when the trend was last calm
        ("noticed", bool),
        *((name, float) for name in ("n", "t", "tt", "r", "tr", "rr")),  # sums for a least-squares line since then
    ],
    align=True,
)


@part("notices")
@dataclass(frozen=True)
class Notices:
    span: float  # rows
    limit: Array  # (modes, channels) of the residual's mean over that span
    alarm: Array  # (modes, channels) the lasting change that alarms however slowly it came, in the channel's unit
    influence: Array  # (channels, channels) how far each one's residual moves when the column's is off by 1, in units
    spread: Array  # (channels,) of the residual, in the channel's unit
    direction: Array
    pace: float

    def start(self) -> tuple[Array, Array]:
        """Each channel's drift, and its notice as it last stood."""
        return np.zeros(len(self.spread), DRIFT), np.zeros(len(self.spread), NOTICE)

    @cached_property
    def _constants(self) -> tuple[object, ...]:
        return self.span, self.pace, self.limit, self.alarm, self.influence, self.spread, self.direction

    def step(
        self, memory: tuple[Array, Array], time: Array, signals: Signals, expected: Array, upset: Array, raised: Array
    ) -> tuple[Array, Array]:
        """The notices that end in these rows; and (rows, channels) each channel's offset."""
        seen = (*signals.residual, signals.raw, expected, signals.hidden, signals.mode)
        return _follow(*self._constants, *memory, time, *seen, upset, raised)  # type: ignore[arg-type, call-arg]


@subroutine
def _misled(influence: Array, spread: Array, drifts: Array, j: int) -> bool:
    """Whether a clearer drift of another channel gives this one half of its own."""
    own = abs(drifts[j].offset)
    for i in range(len(drifts)):
        other = abs(drifts[i].offset)
        if other / spread[i] > own / spread[j] and 2 * other * abs(influence[j, i]) > own:
            return True
    return False


@subroutine
def _extend(drift: np.record, age: float, miss: float) -> None:
    """Add a point to the line. Its older half fades."""
    keep = 1 - 1 / (2 * drift.n) if drift.n else 0.0
    drift.n, drift.t, drift.tt = keep * drift.n + 1, keep * drift.t + age, keep * drift.tt + age * age
    drift.r, drift.tr, drift.rr = keep * drift.r + miss, keep * drift.tr + age * miss, keep * drift.rr + miss * miss


@subroutine
def _describe(drift: np.record, notice: np.record, time: float, pace: float) -> None:
    when, mean = drift.t / drift.n, drift.r / drift.n
    width = drift.tt / drift.n - when**2
    rate = (drift.tr / drift.n - when * mean) / width if width > 0 else 0.0
    scatter = max(drift.rr / drift.n - mean**2 - rate**2 * width, 0.0)
    notice.since, notice.until, notice["size"] = drift.since, time, mean + rate * (time - drift.since - when)
    notice.rate = rate
    notice.rate_spread = np.sqrt(scatter / width * pace / drift.n) if width > 0 else 0.0  # one sample in each pace


@kernel
def _follow(
    span: float,
    pace: float,
    limit: Array,
    alarm: Array,
    influence: Array,
    spread: Array,
    direction: Array,
    drifts: Array,
    notices: Array,
    time: Array,
    residual: Array,
    tolerance: Array,
    raw: Array,
    expected: Array,
    hidden: Array,
    mode: Array,
    upset: Array,
    raised: Array,
) -> tuple[Array, Array]:
    ended, count = np.empty(len(drifts) * (2 + int(len(time) / pace)), NOTICE), 0
    offsets = np.empty(raw.shape, np.float32)
    for t in range(len(time)):
        for j in range(len(drifts)):
            drift = drifts[j]
            offsets[t, j] = drift.offset
            if upset[t] or raised[t, j] or hidden[t, j]:  # what a fault does to it is no drift
                continue
            miss, drift.rows = raw[t, j] - expected[t, j], min(drift.rows + 1, span)
            drift.offset += (miss - drift.offset) / drift.rows
            drift.variance += ((miss - drift.offset) ** 2 - drift.variance) / drift.rows
            signal = clip(shrink(residual[t, j], tolerance[t, j]) / limit[mode[t], j], -3, 3)
            drift.trend += (signal - drift.trend) / span
            trend = drift.trend * direction[j] if direction[j] else abs(drift.trend)
            if trend < 0.5:
                if drift.noticed:
                    ended[count], count = notices[j], count + 1
                drift.since, drift.noticed, drift.n = time[t], False, 0.0
                continue
            _extend(drift, time[t] - drift.since, miss)
            drift.noticed = drift.noticed or (trend > 1 and not _misled(influence, spread, drifts, j))
            if drift.noticed:
                _describe(drift, notices[j], time[t], pace)
                notices[j].channel, notices[j].limit = j, alarm[mode[t], j]
    return ended[:count], offsets
