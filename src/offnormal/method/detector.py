"""The loop that takes each row through predict, measure, decide and track. It knows health, and no fault by name."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.bench import Bench
from offnormal.method.decide import Roles, Suspects, blame, note_leaps, observe, outlier, suspect
from offnormal.method.drift import NOTICE, Drift, follow_drift
from offnormal.method.kernel import kernel, record_of, step
from offnormal.method.measure import FLAT_LINE, LEVEL, TREND, Charts, Limits, measure
from offnormal.method.predict import IN_FORCE, Past, Predictor, in_units, predict, take
from offnormal.method.predict.linear import Factors, remember
from offnormal.method.row import MODE, SHIFTED, Row, shrink
from offnormal.method.track import AlarmRules, Latches, track

NOBODY, UNTRACED = np.empty((0, 0), np.int8), np.empty((0, 0, 0), np.float32)
FITS = 0.5  # a row whose squared residuals, in limits, add up to less needs no other accepted level


class Detector(NamedTuple):
    """All that is learned from healthy rows."""

    predictor: Predictor
    limits: Limits
    roles: Roles
    rules: AlarmRules
    ageing: float = 0.0  # standard deviations by which a sensor may slowly leave the others, and stay sound

    def start(self) -> "Memory":
        count, charts = len(self.roles.judged), self.limits.start(self.predictor.modes.centre.shape[1])
        return Memory(self.predictor.start(), charts, Suspects.blank(count), Latches.blank(count), Drift.blank(count))

    def detectable(self, channels: tuple[str, ...]) -> dict[str, float]:
        """For each judged channel, the smallest lasting change that alarms, in its unit. Modes give their median."""
        predictor = self.predictor
        sizes = self.limits.limit[:, LEVEL] * predictor.modes.scale
        sizes = np.median(sizes[len(sizes) > 1 :], axis=0) + np.ptp(predictor.levels, axis=0)
        named = zip(channels, sizes * predictor.scaling.scale, strict=True)
        return {name: float(f"{size:.3g}") for name, size in named if np.isfinite(size)}

    def judge(
        self, memory: "Memory", time: Array, values: Array, fresh: Array,
        accused: Array = NOBODY, traced: bool = False, bench: Bench | None = None,
    ) -> "Findings":  # fmt: skip
        """The next rows. `fresh` marks those without a past, and `accused` holds the failures that a network sees."""
        bench, empty, (rows, count) = bench or Bench(self.predictor.linear), np.empty, values.shape
        cells = values.shape
        found = Findings(
            empty(cells), empty(cells, np.float32), empty(cells, np.float32), empty(cells, np.int8), empty(cells, bool),
            empty(rows, bool), empty(rows, bool), empty(rows), empty(rows), empty(rows, int), empty(rows, int),
            empty((rows, len(self.limits.span), count), np.float32) if traced else UNTRACED,
            empty(((rows // 16 + 2) * count, NOTICE)),
        )  # fmt: skip
        ended = bench.call(_judge, self, memory, bench.work, bench.row, time, values, fresh, accused, found)
        return record_of(Findings, *found[:-1], found.ended[:ended])


class Memory(NamedTuple):
    """What it remembers of one asset."""

    past: Past
    charts: Charts
    suspects: Suspects
    latches: Latches
    drift: Drift


class Findings(NamedTuple):
    """Consecutive rows. The first five are (rows, channels), and the next six (rows,)."""

    expected: Array  # in the channels' units
    spread: Array
    evidence: Array  # in limits
    kind: Array  # of a failed sensor's failure: an index into `failure.KINDS`
    sure: Array  # bool: the process cannot have done that
    upset: Array  # bool: the process is not normal
    urgent: Array  # bool
    score: Array
    onset: Array  # of the earliest alarm that stands; NaN without one
    newest: Array  # the failed sensor whose onset is latest, or -1
    mode: Array
    trace: Array  # (rows, statistics, channels) the charts, if asked for
    ended: Array  # notices that ended in these rows

    @property
    def alarmed(self) -> Array:
        return self.upset | (self.newest >= 0)


@kernel
def _judge(
    detector: Detector, memory: Memory, work: Factors, row: Row,
    time: Array, values: Array, fresh: Array, accused: Array, found: Findings,
) -> int:  # fmt: skip
    (predictor, limits, roles, rules, _), (past, charts, suspects, latches, _), ended = detector, memory, 0
    for t in range(len(values)):
        take(predictor, past, values[t], suspects.masked, fresh[t], row)
        _explain(detector, memory, work, row)
        in_units(predictor, past, row, found.expected[t])
        measure(limits, charts, row)
        for s in range(found.trace.shape[1] if len(found.trace) else 0):
            for j in range(values.shape[1]):
                found.trace[t, s, j] = np.nan if row.absent[j] else charts.value[s, j]
        remember(predictor.linear, past.means, row.place[MODE], row)
        suspect(roles, limits, rules, suspects, charts, latches, row, work.variance)
        observe(limits, rules, suspects, charts, latches, row, time[t], found.expected[t])
        for j in range(values.shape[1]):
            impossible = row.absent[j] and not np.isnan(row.reading[j]) and roles.judged[j]
            if impossible or (len(accused) > 0 and accused[t, j] > 0 and roles.sensor[j]):
                suspects.masked[j] = suspects.broken[j] = True
                track(rules, latches, j, limits.reach, True, time[t])
            elif not row.absent[j]:  # a missing reading neither raises nor clears
                track(rules, latches, j, charts.evidence[j], False, time[t])
                if latches.streak[j] == 1 and not latches.raised[j] and charts.value[FLAT_LINE, j] > 1:
                    latches.onset[j] = time[t] - charts.memory[FLAT_LINE, 1, j] * rules.period
        found.upset[t] = blame(roles, limits, rules, suspects, charts, latches, row, found.kind[t], found.sure[t])
        for j in range(values.shape[1] if len(accused) else 0):
            found.kind[t, j] = accused[t, j] if accused[t, j] and found.kind[t, j] else found.kind[t, j]
        ended = _report(detector, memory, row, time[t], found, t, ended)
    return ended


@step
def _explain(detector: Detector, memory: Memory, work: Factors, row: Row) -> None:
    """Predict a row. If it is off, try the accepted levels, and then mask the channels that explain it."""
    predictor, past, suspects = detector.predictor, memory.past, memory.suspects
    levels, limit, unit = predictor.levels, detector.limits.limit[row.place[MODE]], predictor.scaling.scale
    best, least, tried = past.place[IN_FORCE], np.inf, 0
    while True:
        predict(predictor, past, work, row)
        for j in range(len(unit) if detector.ageing else 0):
            aged = min(max(memory.drift.offset[j] / unit[j], -detector.ageing), detector.ageing)
            if aged * row.residual[j] > 0:
                row.residual[j] = shrink(row.residual[j], abs(aged) / predictor.modes.scale[row.place[MODE], j])
        if 1 < len(levels) > tried:
            misfit = 0.0
            for j in range(len(unit)):
                misfit += (row.residual[j] / limit[LEVEL, j]) ** 2
            if misfit < least:
                best, least = past.place[IN_FORCE], misfit * FITS
            if tried or misfit > FITS:
                tried += 1
                level = (past.place[IN_FORCE] + 1) % len(levels) if tried < len(levels) else best
                for j in range(len(unit)):
                    row.scaled[j] += levels[past.place[IN_FORCE], j] - levels[level, j]
                past.place[IN_FORCE] = level
                continue
        note_leaps(suspects, row)
        tried, worst = len(levels), outlier(detector.roles, detector.limits, suspects, row)
        if worst < 0:
            break
        suspects.masked[worst] = row.hidden[worst] = True
    shifted = False
    for j in range(len(unit)):
        shifted |= row.hidden[j] != suspects.hidden[j]
        suspects.hidden[j] = row.hidden[j]
    row.place[SHIFTED] = shifted


@step
def _report(detector: Detector, memory: Memory, row: Row, time: float, found: Findings, t: int, ended: int) -> int:
    """Write the rest of row `t`, and follow the drift of the sound channels. Gives the count of ended notices."""
    (predictor, limits, roles, rules, _), (_, charts, suspects, latches, drift) = detector, memory
    mode, score, onset, urgent, newest = row.place[MODE], 0.0, np.inf, False, -1
    for j in range(len(row.reading)):
        unit, miss = predictor.modes.scale[mode, j] * predictor.scaling.scale[j], row.reading[j] - found.expected[t, j]
        evidence, spread = charts.evidence[j], row.spread[j] * unit
        if latches.raised[j] and (roles.process or found.kind[t, j]):  # a chart stops at its wind-up, and this does not
            evidence = max(evidence, abs(row.residual[j]) / limits.limit[mode, LEVEL, j], 1.0 * row.absent[j])
            far = np.isnan(roles.urgent[j]) and evidence > roles.urgency and not (found.kind[t, j] and found.sure[t, j])
            urgent, onset = urgent or far or abs(miss) >= roles.urgent[j], min(onset, latches.onset[j])
            if found.kind[t, j] and (newest < 0 or latches.onset[j] > latches.onset[newest]):
                newest = j
        if detector.ageing and suspects.masked[j]:  # it had aged, and the others go on ageing
            found.expected[t, j] += drift.offset[j]
            spread = np.sqrt(spread**2 + 2 * drift.variance[j] + drift.offset[j] ** 2)
        if found.upset[t] or latches.raised[j]:
            charts.value[TREND, j] *= drift.noticed[j]  # what a fault does to it is no drift
        elif not row.hidden[j] and follow_drift(predictor, limits, drift, charts, row, j, miss, rules.pace, time):
            for k in range(NOTICE):
                found.ended[ended, k] = drift.notices[j, k]
            ended = min(ended + 1, len(found.ended) - 1)
        found.evidence[t, j], found.spread[t, j], score = evidence, spread, max(score, evidence)
    found.score[t], found.urgent[t], found.newest[t], found.mode[t] = score, urgent, newest, mode
    found.onset[t] = onset if onset < np.inf else np.nan
    return ended
