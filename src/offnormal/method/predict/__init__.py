"""Predict: a row and the channels not to trust, to what each channel should read. It is the only such estimate."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.predict.cycle import Cycle, follow_cycle
from offnormal.method.predict.linear import Factors, Linear, estimate
from offnormal.method.predict.modes import Modes, Whereabouts, locate
from offnormal.method.predict.scaling import TURN, Scaling, scale
from offnormal.method.row import MODE, PHASE, Row, shrink


class Predictor(NamedTuple):
    """A healthy plant."""

    scaling: Scaling
    cycle: Cycle
    modes: Modes
    linear: Linear
    jitter: Array  # (modes, phases, channels) the variance that a phase adds to the residual, as at a steep edge
    levels: Array  # (levels, channels) scaled offsets that were accepted as healthy too; the first is 0
    inputs: Array  # (channels,) bool
    caution: float = 2.5  # standard deviations of a doubt that are taken off a residual
    bending: float = 0.1  # the doubt for each standard deviation beyond the history, where relations may bend

    def start(self) -> "Past":
        count = len(self.inputs)
        counters = np.array([-1, 0])
        return Past(self.cycle.start(), self.modes.start(), self.linear.start(), np.ones(count, bool), counters)


class Past(NamedTuple):
    """What the predictor remembers of an asset."""

    costs: Array
    whereabouts: Whereabouts
    means: Array
    unseen: Array  # (channels,) bool: it has had no reading since the last gap or change of mode
    place: Array  # (2,) the last row's mode, and the accepted level in force


IN_FORCE = 1  # of `Past.place`


@step
def take(predictor: Predictor, past: Past, values: Array, masked: Array, fresh: bool, row: Row) -> None:
    """Scale the next row, and find its phase and mode."""
    scale(predictor.scaling, values, row)
    level = predictor.levels[past.place[IN_FORCE]]
    for j in range(len(values)):
        row.scaled[j] -= level[j]
        row.hidden[j] = row.absent[j] | masked[j] | (row.coarse[j] > 0.5)
    row.place[PHASE] = follow_cycle(predictor.cycle, past.costs, row.scaled, row.hidden, fresh)
    row.place[MODE] = locate(predictor.modes, past.whereabouts, row.scaled, row.hidden, row.place[PHASE], fresh)
    fresh, past.place[MODE] = fresh or row.place[MODE] != past.place[MODE], row.place[MODE]
    for j in range(len(values)):
        row.restart[j] = fresh or past.unseen[j]
        past.unseen[j] = row.restart[j] and row.absent[j]


@step
def predict(predictor: Predictor, past: Past, work: Factors, row: Row) -> None:
    """Write what each channel should read, and its residual. It changes no state, so it may be asked again."""
    mode, phase, count = row.place[MODE], row.place[PHASE], len(row.scaled)
    centre, unit, extent = (
        predictor.modes.centre[mode, phase],
        predictor.modes.scale[mode],
        predictor.linear.extent[mode],
    )
    strange = 0.0  # how far the inputs are beyond the history
    for j in range(count):
        value = row.deviation[j] = (row.scaled[j] - centre[j]) / unit[j]
        if predictor.inputs[j] and not row.hidden[j]:
            strange += min(max(extent[0, j] - value, value - extent[1, j], 0.0), 10.0)
    estimate(predictor.linear, past.means, work, mode, row)
    for j in range(count):
        value, held, low, high = row.deviation[j], _held(extent, row, j), extent[0, j], extent[1, j]
        blur = predictor.jitter[mode, phase, j] + (row.coarse[j] / unit[j]) ** 2 / 16
        added = blur + (predictor.bending * (max(low - held, held - high, 0.0) + strange)) ** 2
        row.slack[j] = predictor.caution * np.sqrt(blur) + 2 * strange
        row.spread[j] = np.sqrt(row.spread[j] ** 2 + added)
        row.doubt[j] = predictor.caution * np.sqrt(row.doubt[j] + added)
        row.residual[j] = 0.0 if row.absent[j] else shrink(value - held, row.doubt[j])


@step
def _held(extent: Array, row: Row, j: int) -> float:
    """Beyond the history an estimate may only bear a reading out. So a wild channel accuses no calm one."""
    return min(max(row.expected[j], min(extent[0, j], row.deviation[j])), max(extent[1, j], row.deviation[j]))


@step
def in_units(predictor: Predictor, past: Past, row: Row, out: Array) -> None:
    """Write what each channel should read. An angle is given within half a turn of its reading."""
    mode, scaling, level = row.place[MODE], predictor.scaling, predictor.levels[past.place[IN_FORCE]]
    centre, unit = predictor.modes.centre[mode, row.place[PHASE]], predictor.modes.scale[mode]
    for j in range(len(out)):
        expected = row.expected[j] if row.hidden[j] else _held(predictor.linear.extent[mode], row, j)
        out[j] = scaling.mean[j] + (level[j] + centre[j] + expected * unit[j]) * scaling.scale[j]
        if scaling.angle[j]:
            out[j] += TURN * np.rint(((TURN / 2 if row.absent[j] else row.reading[j]) - out[j]) / TURN)
