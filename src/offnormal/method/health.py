"""Healthy rows to a detector."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.calibrate import HABIT, OWN, Healthy, limit_of, summarise, trace
from offnormal.method.decide import Roles
from offnormal.method.detector import Detector
from offnormal.method.kernel import record_of
from offnormal.method.measure import FLAT_LINE, STATISTICS, Limits
from offnormal.method.predict import Predictor
from offnormal.method.predict.cycle import by_phase, learn_cycle
from offnormal.method.predict.modes import find_groups, learn_modes
from offnormal.method.predict.pace import LEAST, learn_pace
from offnormal.method.predict.regression import in_folds, joined, learn_linear
from offnormal.method.predict.scaling import Scaling, scaled
from offnormal.method.track import AlarmRules

AGEING = 1.5  # standard deviations, where only the sensors are watched
ARRAY_RIDGE = 0.01  # the least ridge there: each estimate then rests on several sensors, which age apart
WANDERS = 1 / 3  # see `Healthy.wander`
RAIL = 3  # rows that a channel must have rested at an end of its range


class HeldOut(NamedTuple):
    """One mode's rows, and what judged them without having seen them."""

    rows: Array  # places in the history
    fresh: Array
    folds: list[Detector]
    charts: Array  # (rows, statistics, channels)
    own: Array  # the same, of the readings alone
    deviations: Array
    healthy: Healthy


def learn_health(
    values: Array, fresh: Array, scaling: Scaling, roles: Roles, rules: AlarmRules, rate: float, lasting: float
) -> tuple[Detector, list[HeldOut]]:
    """Find the cycle, the modes and the pace; fit each mode's relations; and set its limits on held-out rows."""
    standard, count = scaled(scaling, values), values.shape[1]
    cycle, phase = learn_cycle(standard, fresh)
    phases = cycle.profile.shape[1]
    steady = standard - by_phase(standard, phase, phases, np.zeros(1))[phase]
    groups = find_groups(np.nan_to_num(steady), max(50, 3 * count)) if roles.process else [np.arange(len(values))]
    for rows in groups:
        steady[rows] -= np.nansum(steady[rows], axis=0) / len(rows)
    groups = [rows for rows in groups if len(rows) >= lasting]  # a shorter visit may have been a fault
    pace = learn_pace(steady / np.sqrt(np.nansum(steady**2, axis=0) / len(steady)).clip(1e-9), fresh)
    pace = min(pace, max(float(phases), LEAST)) if phases > 1 else pace  # a cycle is a time scale of its own
    modes, mode = learn_modes(standard, fresh, phase, groups, pace)
    members = [np.flatnonzero((mode == k) | (k == 0)) for k in range(len(modes.scale))]
    parts = [
        (
            (standard[rows] - modes.centre[k, phase[rows]]) / modes.scale[k],
            fresh[rows] | (np.diff(rows, prepend=-2) > 1),
        )
        for k, rows in enumerate(members)
    ]
    fits = learn_linear(parts, pace, 0.0 if roles.process else ARRAY_RIDGE)
    linear, jitter = joined([fit.whole for fit in fits]), np.zeros(modes.centre.shape)
    predictor = Predictor(scaling, cycle, modes, linear, jitter, np.zeros((1, count)), ~roles.judged)
    limits = blank_limits(len(members), count, pace)._replace(rails=_rails(values))
    detector = Detector(predictor, limits, roles, rules._replace(pace=pace), 0.0 if roles.process else AGEING)

    held_out = []
    for k, (rows, (deviations, starts), fit) in enumerate(zip(members, parts, fits, strict=True)):
        seen, blocks = values[rows], in_folds(len(rows))
        single = predictor._replace(modes=modes.only(k), jitter=jitter[k : k + 1])  # a view, which fills in below
        charted = limits._replace(usual=limits.usual[k : k + 1], limit=limits.limit[k : k + 1])
        folds = [detector._replace(predictor=single._replace(linear=fold), limits=charted) for fold in fit.folds]
        starts = starts | np.isin(np.arange(len(rows)), [block.start for block in blocks])
        if phases > 1:
            squares = by_phase(_misses(folds, seen, starts) ** 2, phase[rows], phases, np.zeros(1))
            jitter[k] = (squares - 2 * np.median(squares, axis=0)).clip(0)
        charts = np.concatenate([trace(fold, seen[at], starts[at])[0] for fold, at in zip(folds, blocks, strict=True)])
        alone = single._replace(linear=fit.whole._replace(trust=0 * fit.whole.trust))
        own = trace(folds[0]._replace(predictor=alone), seen, starts)[0]
        healthy = summarise(charts, own, deviations, fit.whole.spread[0], detector.rules)
        limits.usual[k], limits.limit[k] = healthy.usual, limit_of(healthy, roles.process, rate)
        held_out.append(HeldOut(rows, starts, folds, charts, own, deviations, healthy))
    for rows in members[1:]:  # mode 0 judges the first rows in every other, however rare that is
        seen = np.quantile(np.nan_to_num(held_out[0].charts[rows]), OWN, axis=0) - limits.usual[0]
        limits.limit[0] = np.maximum(limits.limit[0], HABIT * seen / rules.hysteresis)
    limits.limit[:, FLAT_LINE] = np.maximum(limits.limit[:, FLAT_LINE], 20 * _straight(standard))
    limits.limit[:, FLAT_LINE, ~roles.sensor] = np.inf
    limits.limit[:, :, ~(roles.judged if roles.process else roles.sensor)] = np.inf
    return detector, held_out


def blank_limits(modes: int, count: int, pace: float) -> Limits:
    """Charts for this pace, which judge nothing yet."""
    spans = [np.array([getattr(one, name) for one in STATISTICS]) @ [1.0, pace] for name in ("memory", "averaged")]
    shape, signed = (modes, len(STATISTICS), count), np.array([one.signed for one in STATISTICS])
    return record_of(
        Limits,
        *spans,
        signed,
        np.array([one.wind_up for one in STATISTICS]),
        np.zeros(shape),
        np.full(shape, np.inf),
        np.zeros(count),
        np.full((2, count), np.nan),
    )


def _misses(folds: list[Detector], values: Array, fresh: Array) -> Array:
    """Held-out residuals, in the mode's standard deviations."""
    unit = folds[0].predictor.modes.scale[0] * folds[0].predictor.scaling.scale
    expected = [
        fold.judge(fold.start(), np.zeros(len(fresh[at])), values[at], fresh[at]).expected
        for fold, at in zip(folds, in_folds(len(values)), strict=True)
    ]
    return (values - np.concatenate(expected)) / unit


def _rails(values: Array) -> Array:
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    rested = [((values[1:] == end) & (values[:-1] == end)).sum(axis=0) >= RAIL for end in ends]
    return np.where(rested, ends, np.nan)


def _straight(scaled: Array) -> Array:
    """The longest sloping straight line of each channel. A historian draws one between stored points, and the next
    two points may be equal."""
    steps = np.diff(scaled, axis=0)
    straight = np.abs(np.diff(steps, axis=0)) < 0.02 * np.abs(steps[1:])
    rows = np.arange(len(straight))[:, None]
    longest = (rows - np.maximum.accumulate(np.where(straight, -1, rows))).max(axis=0)
    return longest * (straight.sum(axis=0) > 0.3 * (steps != 0).sum(axis=0))
