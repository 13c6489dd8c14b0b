"""A detector's findings as users see them: in the channels' units, with a score and a severity."""

import math
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.detector import Detector, Findings
from offnormal.method.kernel import kernel

MEAN_TO_SPREAD = math.sqrt(math.pi / 2)  # a normal error: its standard deviation over its mean size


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
    signals, isolated, predictor = found.signals, found.isolated, detector.plant.predictor
    reading, from_drivers = signals.reading.value, signals.drivers.value
    learned = (*detector.level_limits, detector.plant.condition.unit, detector.urgent)
    rules = (detector.rules.urgency, detector.isolation.process)
    seen = (signals.expected, reading, signals.residual.value, from_drivers, signals.mode, found.evidence)
    expected, evidence, *rest = _assess(*learned, *rules, *seen, *found.alarms, *isolated)
    blame = evidence
    may_be_process = np.count_nonzero(isolated.upset) or np.count_nonzero(isolated.failed > isolated.sure)
    if predictor.drivers.spread.size and may_be_process:
        signals, blame = signals._replace(spread=signals.spread.copy()), evidence.copy()
        rows = (reading, from_drivers, signals.mode, *isolated)
        _given_the_drivers(predictor.drivers.spread, predictor.caution, *rows, expected, signals.spread, blame)
    return Assessment(*detector.plant.in_units(signals, expected), evidence, blame, *rest)


def with_ageing(assessed: Assessment, failed: Array, ageing: Array, scale: Array) -> Assessment:
    """A failed sensor's estimate gains the offset to which it had aged, and its spread the mean error of that.

    It would have gone on ageing, or may have done so unseen. So its error is at least a sound sensor's mean offset.
    """
    offset, error = ageing
    sound = np.where(failed, 0, np.abs(offset) / scale).sum(axis=1, keepdims=True)
    typical = scale * sound / (~failed).sum(axis=1, keepdims=True).clip(1)
    added = np.where(failed, MEAN_TO_SPREAD * np.maximum(error, typical), 0).astype(np.float32)
    return assessed._replace(expected=assessed.expected + failed * offset, spread=np.hypot(assessed.spread, added))


@kernel
def _given_the_drivers(
    usual_spread: Array,
    caution: float,
    reading: Array,
    miss: Array,
    mode: Array,
    failed: Array,
    sure: Array,
    upset: Array,
    expected: Array,
    spread: Array,
    blame: Array,
) -> None:
    """Rewrite the expected values, spreads and blame where the process may be upset, and the drivers' view shows it.

    A channel that is off drags the estimates of the others along, though they have not changed. So such rows show what
    the drivers call for, and a channel takes full blame only if they do not explain it.
    """
    for t in range(len(mode)):
        usual, shows, may_be_process = usual_spread[mode[t]], False, upset[t]
        for j in range(len(usual)):
            shows |= not failed[t, j] and abs(miss[t, j]) > caution * usual[j]
            may_be_process |= failed[t, j] and not sure[t, j]
        if not (may_be_process and shows):
            continue
        for j in range(len(usual)):
            if not (failed[t, j] or np.isnan(miss[t, j])):
                expected[t, j], spread[t, j] = reading[t, j] - miss[t, j], usual[j]
                blame[t, j] *= min(abs(miss[t, j]) / (caution * usual[j]), 1.0)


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
