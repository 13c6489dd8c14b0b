"""How far each sensor of an array has aged, block by block, and the readings without that.

One sensor's offset shows in the residuals of all that are predicted from it. So the offsets are solved for together,
as the fewest that explain a block's mean residuals: a lasso, by iteratively reweighted least squares.
"""

from dataclasses import replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.method.diagnoser import Diagnoser
from offnormal.report.tables import Aged, Repaired

BLOCK, LONGEST = 16, 10_000  # paces in a block; and rows, at most
PENALTY = 3.0  # on an offset of one standard deviation. The process, which moves sensors together, stays under it
ROUNDS = 30


class Ageing:
    """How offsets show in the residuals of a model. Sizes are in the channels' standard deviations."""

    def __init__(self, model: Diagnoser) -> None:
        if model.watch != "sensors":
            raise InputError("Only a model that was fitted with --watch sensors follows ageing. See the notices.")
        plant = model.detector.plant
        self.block = min(round(BLOCK * model.detector.rules.pace), LONGEST)
        self._unit, self._sensors = plant.condition.unit[0], model.detector.isolation.judged
        self._weight = 1 / np.maximum(plant.predictor.gaussian.spread[0], 1e-3)
        self._shown = plant.predictor.gaussian.influence(0) * self._weight[:, None]

    def measure(self, piece: Repaired) -> Aged:
        """A piece that starts with a block. A sensor that was sound in under half of a block has no offset there."""
        blocks = [piece.residual[start : start + self.block] for start in range(0, len(piece.run), self.block)]
        sizes = np.array([self._offsets(block / self._unit) for block in blocks]).reshape(-1, len(self._unit))
        return Aged(piece.names[:: self.block], piece.run.time[:: self.block], sizes * self._unit, sizes)

    def correct(self, piece: Repaired, aged: Aged) -> Repaired:
        """Take each block's offsets off the readings that were not replaced."""
        offsets = np.nan_to_num(aged.offset).repeat(self.block, axis=0)[: len(piece.run)]
        return piece._replace(run=replace(piece.run, values=piece.run.values - offsets * ~piece.estimated))

    def _offsets(self, residuals: Array) -> Array:
        rows = np.isfinite(residuals).sum(axis=0)
        known, sizes = self._sensors & (rows > len(residuals) / 2), np.full(len(rows), np.nan)
        shown = self._shown[np.ix_(known, known)]
        means = np.nansum(residuals[:, known], axis=0) / rows[known] * self._weight[known]
        normal, pull, size = shown.T @ shown, shown.T @ means, np.ones(len(means))
        for _ in range(ROUNDS):
            size = np.linalg.solve(normal + np.diag(PENALTY / (np.abs(size) + 1e-6)), pull)
        sizes[known] = size.round(3) + 0.0  # no negative zero
        return sizes
