"""A detector's findings as users see them: in the channels' units, with a score and a severity."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.detector import Detector, Findings
from offnormal.method.kernel import kernel
from offnormal.method.predict import Predictor
from offnormal.method.predict.signals import Signals


class Assessment(NamedTuple):
    """Consecutive rows. The first four are (rows, channels)."""

    expected: Array
    spread: Array
    evidence: Array  # in limits
    blame: Array  # that, less where only the channel's expected value has moved
    score: Array
    onset: Array  # of the earliest alarm that stands; NaN without one
    urgent: Array  # bool


def assess(detector: Detector, found: Findings) -> Assessment:
    signals, isolated = found.signals, found.isolated
    views = (signals.reading.value, signals.residual.value, signals.drivers.value)
    learned = (*detector.level_limits, detector.plant.condition.unit, detector.urgent)
    rules = (detector.rules.urgency, detector.isolation.process)
    expected, evidence, *rest = _assess(
        *learned, *rules, signals.expected, *views, signals.mode, found.evidence, *found.alarms, *isolated
    )
    if detector.plant.predictor.drivers.spread.size and np.count_nonzero(isolated.upset):
        signals, expected, blame = _given_the_drivers(detector.plant.predictor, found, expected, evidence)
    else:
        blame = evidence
    return Assessment(*detector.plant.in_units(signals, expected), evidence, blame, *rest)


def _given_the_drivers(
    predictor: Predictor, found: Findings, expected: Array, evidence: Array
) -> tuple[Signals, Array, Array]:
    """The spreads, expected values and blame in an upset that the drivers' view shows.

    A channel that is off drags the estimates of the others along, though they have not changed. So such rows show what
    the drivers call for, and a channel takes full blame only if they do not explain it.
    """
    signals, miss = found.signals, found.signals.drivers.value
    spread = predictor.drivers.spread[signals.mode].astype(np.float32)
    sound = ~found.isolated.failed & ~np.isnan(miss)
    changed = np.where(sound, np.abs(miss) / (predictor.caution * spread), 0)
    shown = sound & (found.isolated.upset & (changed > 1).any(axis=1))[:, None]
    return (
        signals._replace(spread=np.where(shown, spread, signals.spread)),
        np.where(shown, signals.reading.value - miss, expected),
        np.where(shown, evidence * changed.clip(max=1), evidence),
    )


@kernel
def _assess(
    residual_limit: Array,
    drivers_limit: Array,
    unit: Array,
    urgent_at: Array,
    urgency: float,
    process: bool,
    estimate: Array,
    reading: Array,
    residual: Array,
    from_drivers: Array,
    mode: Array,
    charted: Array,
    raised: Array,
    onset: Array,
    failed: Array,
    sure: Array,
    upset: Array,
) -> tuple[Array, Array, Array, Array, Array]:
    """A chart stops at its wind-up, so a channel in alarm also shows how far its level is off.

    In an upset process it shows that in whichever view sees more: a bearing and its oil hide each other in one.
    """
    expected, evidence = np.empty(reading.shape, np.float32), charted.copy()
    score, first, urgent = np.zeros(len(mode)), np.full(len(mode), np.nan), np.zeros(len(mode), np.bool_)
    for t in range(len(mode)):
        for j in range(reading.shape[1]):
            miss = residual[t, j]
            if raised[t, j] and (process or failed[t, j]):
                size = abs(miss) / residual_limit[mode[t], j]
                if upset[t] and not failed[t, j] and abs(from_drivers[t, j]) / drivers_limit[mode[t], j] > size:
                    miss, size = from_drivers[t, j], abs(from_drivers[t, j]) / drivers_limit[mode[t], j]
                evidence[t, j] = max(evidence[t, j], 1.0 if np.isnan(size) else size)
                if np.isnan(urgent_at[j]):
                    urgent[t] |= size > urgency and not sure[t, j]
                else:
                    urgent[t] |= urgent_at[j] == 0 or abs(miss) * unit[mode[t], j] >= urgent_at[j]
                first[t] = np.fmin(first[t], onset[t, j])
            expected[t, j] = estimate[t, j] if failed[t, j] or np.isnan(miss) else reading[t, j] - miss
            score[t] = max(score[t], evidence[t, j])
    return expected, evidence, score, first, urgent
