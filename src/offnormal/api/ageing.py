"""How far each sensor of an array has aged, block by block, and the readings without that.

A sensor ages in its offset and in its gain. Either shows in the residuals of all that are predicted from it. So each is
solved for in all sensors together, as the fewest that explain a block's residuals: a lasso, by iteratively reweighted
least squares.
"""

from dataclasses import replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.method.diagnoser import Diagnoser
from offnormal.report.tables import Aged, Repaired

BLOCK, LONGEST = 16, 10_000  # time constants in a block; and rows, at most
PENALTY = 3.0  # on an error of one standard deviation. The process, which moves sensors together, stays under it
ROUNDS = 30
WEAKEST = 0.1  # response: a correction never multiplies a sensor's noise by more than the inverse of this


class Ageing:
    """How ageing shows in the residuals of a model. It takes the pieces of each stream in order."""

    def __init__(self, model: Diagnoser) -> None:
        if model.watch != "sensors":
            raise InputError("Only a model that was fitted with --watch sensors follows ageing. See the notices.")
        plant = model.detector.plant
        self.block = min(round(BLOCK * model.detector.rules.time_constant), LONGEST)
        self._unit, self._sensors = plant.condition.unit[0], model.detector.isolation.judged
        self._weight = 1 / np.maximum(plant.predictor.gaussian.spread[0], 1e-3)
        self._shown = plant.predictor.gaussian.influence(0) * self._weight[:, None]
        self._stream, self._last_offset = "", np.zeros(len(self._unit))

    def measure(self, piece: Repaired) -> Aged:
        """A piece that starts with a block. A sensor that was sound in under half of a block has no figures there."""
        found = [
            self._errors(piece.residual[rows] / self._unit, piece.run.values[rows] / self._unit)
            for rows in self._blocks(piece)
        ]
        size, response = np.reshape(found, (-1, 2, len(self._unit))).transpose(1, 0, 2)
        return Aged(piece.names[:: self.block], piece.run.time[:: self.block], size * self._unit, size, response)

    def correct(self, piece: Repaired, aged: Aged) -> Repaired:
        """Take each block's ageing off its readings. A failed sensor's estimate has the offset that it had last."""
        if piece.run.whole != self._stream:
            self._stream, self._last_offset = piece.run.whole, np.zeros(len(self._unit))
        values = piece.run.values.copy()
        for rows, offset, response in zip(self._blocks(piece), aged.offset, aged.response, strict=True):
            self._last_offset = np.where(np.isnan(offset), self._last_offset, offset)
            measured = np.ma.masked_invalid(np.where(piece.estimated[rows], np.nan, values[rows]))
            movement = (measured - measured.mean(axis=0)).filled(0.0)
            values[rows] += movement * np.nan_to_num(1 / response.clip(WEAKEST) - 1) - self._last_offset
        return piece._replace(run=replace(piece.run, values=values))

    def _blocks(self, piece: Repaired) -> list[slice]:
        return [slice(start, start + self.block) for start in range(0, len(piece.run), self.block)]

    def _errors(self, residuals: Array, readings: Array) -> Array:
        """(2, channels) each sensor's offset in standard deviations, and its response as a share of the healthy one."""
        known = self._sensors & (np.isfinite(residuals).mean(axis=0) > 0.5)
        shown, found = self._shown[np.ix_(known, known)], np.full((2, len(known)), np.nan)
        misses, expected = residuals[:, known], (readings - residuals)[:, known]
        offsets = _fewest(shown.T @ shown, shown.T @ (np.nanmean(misses, axis=0) * self._weight[known]))

        # An error of gain is an offset that comes and goes with the movement that the other sensors call for.
        called = np.nan_to_num(expected - np.nanmean(expected, axis=0))
        swing = np.maximum(called.std(axis=0), 1e-9)
        called, misses = called / swing, np.nan_to_num(misses - np.nanmean(misses, axis=0)) * self._weight[known]
        normal, pull = (shown.T @ shown) * (called.T @ called), (misses @ shown * called).sum(axis=0)
        found[:, known] = offsets, 1 + _fewest(normal / len(called), pull / len(called)) / swing
        return found.round(3) + 0.0  # no negative zero


def _fewest(normal: Array, pull: Array) -> Array:
    """The lasso's solution of these normal equations."""
    size = np.ones(len(pull))
    for _ in range(ROUNDS):
        size = np.linalg.solve(normal + np.diag(PENALTY / (np.abs(size) + 1e-6)), pull)
    return np.where(np.abs(size) > 1e-4, size, 0.0)
