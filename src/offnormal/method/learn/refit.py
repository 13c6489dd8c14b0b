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
SETTLING = 200  # rows
MOST_ACCEPTED = 7  # levels; the oldest goes
GAIN_CHANGED = 1.1  # in a unit whose channels have mostly changed: a sister


def refitted(detector: Detector, values: Array, fresh: Array, serviced: bool) -> tuple[Detector, Array]:
    """The new detector, and the channels that it had to touch.

    The offsets at which the changed channels have settled become a further level beside the old ones or, if `serviced`,
    take their place. The relations stay. A limit widens only where every quarter of the rows would still set its chart
    off, so the upset with which a change began blinds nothing. Rows without any lasting change were given for something
    that comes and goes, so the limits then widen to allow for all of them.
    """
    plant, offsets = detector.plant, _offsets(detector, values, fresh)
    if not serviced:
        original, *accepted = [*accepted_levels(plant), offsets]
        plant = with_levels(plant, np.array([original, *accepted[-MOST_ACCEPTED:]]))
    elif 2 * offsets.any(axis=0).sum() > detector.isolation.judged.sum() > 1:  # too few are left to vouch for them
        gains, offsets = _sister(plant, values, fresh)
        plant = _moved(plant, offsets, gains)
    else:
        plant = _moved(plant, offsets, np.ones(values.shape[1]))

    whole = plant.run(values, fresh)  # repeated rows may seem to rest for longer than they did
    quarters = [_repeated(plant, values, fresh, rows) for rows in np.array_split(np.arange(len(values)), 4)]
    charts, touched = _allowing(detector, quarters, whole)
    if not (offsets.any() or touched.any()):
        charts, touched = _allowing(detector, [whole], whole)
    return replace(detector, plant=plant, charts=charts), touched | offsets.any(axis=0)


def _moved(plant: Plant, offsets: Array, gains: Array) -> Plant:
    """With a new normal for the channels that have `offsets` (modes, channels). Their old levels are forgotten."""
    changed, scaling, modes = offsets.any(axis=0), plant.condition.scaling, plant.condition.modes
    scaling = replace(
        scaling,
        mean=scaling.mean + offsets[0],
        scale=scaling.scale * gains,
        rails=np.where(changed, [[-np.inf], [np.inf]], scaling.rails),
        working=np.where(changed, -np.inf, scaling.working),
    )
    modes = replace(modes, centre=modes.centre + ((offsets - offsets[0]) / scaling.scale)[:, None])
    moved = replace(plant, condition=replace(plant.condition, scaling=scaling, modes=modes))
    return with_levels(moved, np.where(changed, 0.0, accepted_levels(plant)))


def _allowing(detector: Detector, stretches: list[Signals], whole: Signals) -> tuple[tuple[Chart, ...], Array]:
    """The charts, widened where each of the stretches sets them off; and the channels whose limits that changed."""
    charts = tuple(
        widened(chart, [*stretches, whole] if chart.measure == "rows" else stretches, detector.rules.hysteresis)
        for chart in detector.charts
    )
    wider = [(new.limit != old.limit).any(axis=0) for new, old in zip(charts, detector.charts, strict=True)]
    return charts, np.any(wider, axis=0)


def accepted_levels(plant: Plant) -> Array:
    """(levels, modes, channels) the offsets that are healthy, in the channels' units. The first are 0."""
    levels, unit = plant.predictor.levels, plant.condition.unit
    return levels.offsets * unit if levels else np.zeros((1, *unit.shape))


def with_levels(plant: Plant, levels: Array) -> Plant:
    distinct = levels[np.sort(np.unique(levels, axis=0, return_index=True)[1])]
    known = levels_of(plant.predictor.gaussian, distinct / plant.condition.unit) if distinct[1:].size else None
    return replace(plant, predictor=replace(plant.predictor, levels=known))


def long_enough(rows: Array) -> Array:
    """These rows, repeated until a slow chart can show where it would settle."""
    return np.tile(rows, 1 + SETTLING // max(len(rows), 1))


def _repeated(plant: Plant, values: Array, fresh: Array, rows: Array) -> Signals:
    again = long_enough(rows)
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
    """(modes, channels) in their units. A mode that the rows hardly visit gets those of the commonest.

    Channels are reconstructed one by one, the least likely first, until the rest agree.
    """
    plant = replace(detector.plant, predictor=replace(detector.plant.predictor, levels=None))
    hidden, limits, unit = np.zeros(values.shape[1], bool), np.array(detector.level_limits), plant.condition.unit
    while True:
        signals = plant.run(values, fresh, hidden)
        settled = _settled(signals.mode, len(unit), detector.rules.time_constant)
        unlikely = np.full(len(hidden), -1.0)
        for mode, rows in settled.items():
            misses = np.abs([_median(view.value[rows]) for view in (signals.residual, signals.drivers)])
            off = ~hidden & (misses > CHANGED * limits[:, mode]).any(axis=0)
            unlikely = np.maximum(unlikely, np.where(off, misses[0] / np.median(signals.spread[rows], axis=0), -1))
        if unlikely.max() < 0:
            break
        hidden[unlikely.argmax()] = True
    errors = np.where(hidden, (signals.reading.value - signals.expected) * unit[signals.mode], 0.0)
    commonest = next(iter(settled.values()))
    return np.array([_median(errors[settled.get(mode, commonest)]) for mode in range(len(unit))])


def _settled(mode: Array, modes: int, fewest: float) -> dict[int, Array]:
    """The later half of the rows of the commonest mode, and then of each other that has enough, but for mode 0."""
    counts = np.bincount(mode, minlength=modes)
    chosen = [int(counts.argmax()), *(k for k in range(1, modes) if counts[k] >= 2 * fewest)]
    return {k: np.flatnonzero(mode == k)[counts[k] // 2 :] for k in chosen}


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
    return gains, np.broadcast_to((known.mean(axis=0) - centre).filled(0.0), plant.condition.unit.shape)
