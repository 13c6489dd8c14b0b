"""A detector to one that some rows leave quiet. It needs those rows alone, and not the history."""

from dataclasses import replace

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, by_mode
from offnormal.method.detector import Detector
from offnormal.method.limits import sizes_of, trace
from offnormal.method.plant import Plant
from offnormal.method.predict.levels import levels_of
from offnormal.method.predict.signals import Signals

CHANGED = 0.25  # of the limit on its level: a channel that is further off has changed
HEADROOM = 1.5  # times the peak of a chart that the rows still set off: its new limit
SETTLING = 200  # rows: a shorter stretch is repeated, so that a slow chart can show where it would settle
MOST_ACCEPTED = 7  # levels; the oldest goes
GAIN_CHANGED = 1.1  # in a unit whose channels have mostly changed: a sister


def refitted(detector: Detector, values: Array, fresh: Array, serviced: bool) -> tuple[Detector, Array]:
    """The new detector, and the channels that it had to touch.

    The offsets at which the changed channels have settled become a further level beside the old ones or, if `serviced`,
    take their place. The relations stay. A limit widens only where every quarter of the rows would still set its chart
    off, so the upset with which a change began blinds nothing. Rows without any lasting change were given for something
    that comes and goes, so the limits then widen to allow for all of them.
    """
    plant, scaling, settled = detector.plant, detector.plant.condition.scaling, slice(len(values) // 2, None)
    levels, offsets = accepted_levels(plant), _offsets(detector, values[settled], fresh[settled])
    if serviced:
        gains = np.ones(len(offsets))
        if 2 * np.count_nonzero(offsets) > detector.isolation.judged.sum() > 1:  # too few are left to vouch for them
            gains, offsets = _sister(plant, values, fresh)
        rails = np.where(offsets != 0, [[-np.inf], [np.inf]], scaling.rails)
        working = np.where(offsets != 0, -np.inf, scaling.working)
        moved = replace(scaling, mean=scaling.mean + offsets, scale=scaling.scale * gains, rails=rails, working=working)
        plant = replace(plant, condition=replace(plant.condition, scaling=moved))
        levels = np.where(offsets != 0, 0.0, levels)
    else:
        original, *accepted = [*levels, offsets]
        levels = np.array([original, *accepted[-MOST_ACCEPTED:]])
    plant = with_levels(plant, levels)

    whole = plant.run(values, fresh)  # repeated rows may seem to rest for longer than they did
    quarters = [_repeated(plant, values, fresh, rows) for rows in np.array_split(np.arange(len(values)), 4)]
    charts, touched = _allowing(detector, quarters, whole)
    if not (offsets.any() or touched.any()):
        charts, touched = _allowing(detector, [whole], whole)
    return replace(detector, plant=plant, charts=charts), touched | (offsets != 0)


def _allowing(detector: Detector, stretches: list[Signals], whole: Signals) -> tuple[tuple[Chart, ...], Array]:
    """The charts, widened where each of the stretches sets them off; and the channels whose limits that changed."""
    charts = tuple(
        widened(chart, [*stretches, whole] if chart.measure == "rows" else stretches, detector.rules.hysteresis)
        for chart in detector.charts
    )
    wider = [(new.limit != old.limit).any(axis=0) for new, old in zip(charts, detector.charts, strict=True)]
    return charts, np.any(wider, axis=0)


def accepted_levels(plant: Plant) -> Array:
    """(levels, channels) the offsets that are healthy, in the channels' units. The first are 0."""
    levels, unit = plant.predictor.levels, plant.condition.unit[0]
    return levels.offsets[:, 0] * unit if levels else np.zeros((1, len(unit)))


def with_levels(plant: Plant, levels: Array) -> Plant:
    distinct = levels[np.sort(np.unique(levels, axis=0, return_index=True)[1])]
    known = levels_of(plant.predictor.gaussian, distinct[:, None] / plant.condition.unit) if distinct[1:].size else None
    return replace(plant, predictor=replace(plant.predictor, levels=known))


def _repeated(plant: Plant, values: Array, fresh: Array, rows: Array) -> Signals:
    again = np.tile(rows, 1 + SETTLING // len(rows))
    return plant.run(values[again], fresh[again] | (again == rows[0]))


def widened(chart: Chart, quarters: list[Signals], hysteresis: float) -> Chart:
    """With a wider limit where each of these stretches would set it off."""
    modes = len(chart.limit)
    peaks = [
        by_mode(lambda rows: rows.max(axis=0, initial=0), sizes_of(chart, trace(chart, one, modes)), one.mode, modes)
        for one in quarters
    ]
    peak = np.min(peaks, axis=0)
    return replace(chart, limit=np.where(peak > hysteresis * chart.limit, HEADROOM * peak, chart.limit))


def _offsets(detector: Detector, values: Array, fresh: Array) -> Array:
    """In each channel's unit. Channels are reconstructed one by one, the least likely first, until the rest agree."""
    plant = replace(detector.plant, predictor=replace(detector.plant.predictor, levels=None))
    hidden, limits = np.zeros(values.shape[1], bool), np.array(detector.level_limits)
    while True:
        signals = plant.run(values, fresh, hidden)
        mode = np.bincount(signals.mode).argmax()
        misses = np.abs([_median(view.value) for view in (signals.residual, signals.drivers)])
        off = ~hidden & (misses > CHANGED * limits[:, mode]).any(axis=0)
        if not off.any():
            unit = plant.condition.unit[signals.mode]
            return np.where(hidden, _median((signals.reading.value - signals.expected) * unit), 0.0)
        unlikely = misses[0] / np.median(signals.spread, axis=0)
        hidden[np.where(off, unlikely, -1).argmax()] = True


def _median(values: Array) -> Array:
    return np.ma.median(np.ma.masked_invalid(values), axis=0).filled(0.0)


def _sister(plant: Plant, values: Array, fresh: Array) -> tuple[Array, Array]:
    """Gains and offsets that give every channel its old mean, and steps of their old size."""
    scaling, known = plant.condition.scaling, np.ma.masked_invalid(values)
    mode = np.bincount(plant.run(values, fresh).mode).argmax()
    steps = np.abs(np.diff(known, axis=0))[~fresh[1:]].mean(axis=0).filled(0.0) / scaling.scale
    ratio = np.divide(steps, scaling.step, out=np.ones(len(steps)), where=(steps > 0) & (scaling.step > 0))
    gains = np.where(np.abs(np.log(ratio)) > np.log(GAIN_CHANGED), ratio, 1.0)
    centre = scaling.mean + plant.condition.modes.centre[mode].mean(axis=0) * scaling.scale * gains
    return gains, (known.mean(axis=0) - centre).filled(0.0)
