"""Accept: these rows are healthy too, or are the new normal. It needs them alone, and not the history."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, SERVICED, Array, Run, after_gap, overflowed
from offnormal.core.summary import Acceptance, Period
from offnormal.method import calculated
from offnormal.method.calibrate import HABIT, habit_of, trace
from offnormal.method.detector import Detector
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.measure import FLAT_LINE, LEVEL, TREND
from offnormal.method.parts import sealed
from offnormal.method.predict.scaling import TURN
from offnormal.reader import format_time

CHANGED = 0.5  # of its limit: a level that is further off has changed. After a service, a notice's limit counts
FEWEST, MOST_CELLS = 10, 2_000_000  # rows; and rows times channels, of which the newest are taken
MOST_LEVELS = 32  # the oldest goes
GAIN_CHANGED = 1.1  # in a unit whose channels have mostly changed: a sister


def accepted(model: Diagnoser, chunks: Iterable[Run], serviced: bool) -> Diagnoser:
    """The model after `accept` of these runs' healthy rows, which are in its schema's order.

    Where the labels tell of a service, the rows after the last one are the new normal.
    """
    kept: deque[tuple[str, Array, Array, Array]] = deque()
    name, schema = None, model.schema
    for chunk in chunks:
        if chunk.name != name:
            name, last, waited = chunk.name, -np.inf, np.array([2**40])
        rows = (~np.isnan(chunk.values) & model.detector.roles.judged).sum(axis=1) >= model.quorum
        if model.condition and len(chunk):
            rows &= model.condition.running(chunk.values, waited)[0] > model.condition.settle
        if chunk.labels is not None and len(at := np.flatnonzero(chunk.labels == SERVICED)):
            rows[: at[-1]], serviced = False, True
            kept.clear()
        if (rows := rows if chunk.labels is None else rows & (chunk.labels == HEALTHY)).any():
            kept.append((name, chunk.time[rows], chunk.values[rows], after_gap(chunk.time[rows], chunk.period, last)))
            last, clock = chunk.time[rows][-1], chunk.clock
        while sum(part[2].size for part in kept) - (kept[0][2].size if kept else 0) > MOST_CELLS:
            kept.popleft()
    if (count := sum(len(part[1]) for part in kept)) < FEWEST:
        raise InputError(
            f"There are {count} running, healthy rows to accept, and it takes {FEWEST}. Give a longer stretch."
        )
    time, values, fresh = (np.concatenate(column) for column in list(zip(*kept, strict=True))[1:])
    own = [(one, calculated.own_values(model, one, values)) for one in model.calculated]
    low, high = model.detector.predictor.scaling.valid
    values[overflowed(values) | (values < low) | (values > high)], fresh[0] = np.nan, True
    detector, touched = accept(model.detector, values, fresh, serviced)
    detectable, others = detector.detectable(schema.channels), []
    for one, seen in own:
        other, changed = accept(calculated.moved(one, model.detector, detector), seen, fresh, serviced)
        detectable, touched = detectable | other.detectable(schema.channels), touched | changed
        others.append(other)
    period, channels = Period(kept[0][0], *format_time(time[[0, -1]], clock)), tuple(compress(schema.channels, touched))
    record = Acceptance(model.fingerprint, serviced, period, count, channels)
    summary = replace(model.summary, accepted=(*model.summary.accepted, record), detectable=detectable)
    old, new = (one.predictor.scaling for one in (model.detector, detector))
    probe = np.where(detector.roles.judged, new.mean + (model.probe - old.mean) * new.scale / old.scale, model.probe)
    return sealed(replace(model, detector=detector, calculated=tuple(others), summary=summary, probe=probe))


def accept(detector: Detector, values: Array, fresh: Array, serviced: bool) -> tuple[Detector, Array]:
    """A detector that these rows leave quiet, and the channels that it had to touch.

    Their offsets become a further level beside the old one or, if `serviced`, take its place. The relations stay.
    Limits are then widened where the rows still pass them.
    """
    predictor, scaling = detector.predictor, detector.predictor.scaling
    offsets = _offsets(_on_level(detector, 0 * scaling.mean), values, fresh, serviced)
    if serviced:
        gains = np.ones(len(offsets))
        if 2 * np.count_nonzero(offsets) > detector.roles.judged.sum() > 1:  # too few are left to vouch for the rest
            gains, offsets = _sister(detector, values, fresh)
        moved = scaling._replace(mean=scaling.mean + offsets, scale=scaling.scale * gains)
        kept = np.where(offsets != 0, 0.0, predictor.levels)
        detector = detector._replace(predictor=predictor._replace(scaling=moved, levels=_distinct(kept)))
        level = 0 * offsets
    else:
        level = offsets / scaling.scale
        levels = _distinct(np.vstack([predictor.levels, level]))
        levels = levels if len(levels) <= MOST_LEVELS else np.delete(levels, 1, axis=0)
        detector = detector._replace(predictor=predictor._replace(levels=levels))

    charts, mode = trace(_on_level(detector, level), values, fresh)
    limits, touched = detector.limits._replace(limit=detector.limits.limit.copy()), offsets != 0
    for k in np.unique(mode):
        peak = habit_of(charts[mode == k], detector.rules.on_delay)
        peak[FLAT_LINE] = 2 * np.fmax.reduce(charts[mode == k, FLAT_LINE], initial=0.0)
        needed = HABIT * (peak - limits.usual[k]) / detector.rules.hysteresis
        wider = peak - limits.usual[k] > detector.rules.hysteresis * limits.limit[k]
        limits.limit[k, wider], touched = needed[wider], touched | wider[:TREND].any(axis=0)
    return detector._replace(limits=limits), touched


def _on_level(detector: Detector, level: Array) -> Detector:
    return detector._replace(predictor=detector.predictor._replace(levels=level[None]))


def _distinct(levels: Array) -> Array:
    return levels[np.sort(np.unique(levels, axis=0, return_index=True)[1])]


def _misses(detector: Detector, values: Array, fresh: Array, hidden: Array) -> tuple[Array, Array, int]:
    """With these channels reconstructed: the median of reading less expected, its spread, and the usual mode."""
    blind = detector._replace(
        limits=detector.limits._replace(limit=np.full(detector.limits.limit.shape, np.inf)), ageing=0.0
    )
    found = blind.judge(blind.start(), np.zeros(len(values)), np.where(hidden, np.nan, values), fresh)
    misses = values - found.expected
    misses = np.where(detector.predictor.scaling.angle, (misses + TURN / 2) % TURN - TURN / 2, misses)
    miss = np.ma.median(np.ma.masked_invalid(misses), axis=0).filled(0.0)
    return miss, np.median(found.spread, axis=0), int(np.bincount(found.mode).argmax())


def _offsets(detector: Detector, values: Array, fresh: Array, serviced: bool) -> Array:
    """In each channel's unit. Channels are reconstructed one by one, the least likely first, until the rest agree."""
    hidden, predictor = np.zeros(values.shape[1], bool), detector.predictor
    while True:
        miss, spread, mode = _misses(detector, values, fresh, hidden)
        limit = detector.limits.limit[mode] * predictor.modes.scale[mode] * predictor.scaling.scale
        least = np.minimum(limit[TREND], CHANGED * limit[LEVEL]) if serviced else CHANGED * limit[LEVEL]
        off = ~hidden & (np.abs(miss) > least)
        if not off.any():
            return np.where(hidden, miss, 0.0)
        for _ in range(1 + hidden.sum() // 8):
            hidden[np.where(off & ~hidden, np.abs(miss) / spread, -1).argmax()] = True


def _sister(detector: Detector, values: Array, fresh: Array) -> tuple[Array, Array]:
    """Gains and offsets that give every channel its old mean, and steps of their old size."""
    predictor, known = detector.predictor, np.ma.masked_invalid(values)
    scaling, mode = predictor.scaling, _misses(detector, values, fresh, np.zeros(values.shape[1], bool))[2]
    steps = np.abs(np.diff(known, axis=0))[~fresh[1:]].mean(axis=0).filled(0.0) / scaling.scale
    ratio = np.where((steps > 0) & (scaling.step > 0), steps / np.maximum(scaling.step, 1e-30), 1.0)
    gains = np.where(np.abs(np.log(ratio)) > np.log(GAIN_CHANGED), ratio, 1.0)
    centre = scaling.mean + predictor.modes.centre[mode].mean(axis=0) * scaling.scale * gains
    return gains, (known.mean(axis=0) - centre).filled(0.0)
