"""How far each sensor of an array has aged, block by block, and the readings without that."""

from dataclasses import replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.notices.ageing import AgeingMeter
from offnormal.report.tables import Aged, Repaired

BLOCK, LONGEST = 16, 10_000  # time constants in a block; and rows, at most
WEAKEST = 0.1  # response: a correction never multiplies a sensor's noise by more than the inverse of this


class Ageing:
    """It takes the pieces of each stream in order."""

    def __init__(self, model: Diagnoser) -> None:
        if model.watch != "sensors":
            raise InputError("Only a model that was fitted with --watch sensors follows ageing. See the notices.")
        self.block = min(round(BLOCK * model.detector.rules.time_constant), LONGEST)
        self._meter = AgeingMeter(model.detector)
        self._unit = self._meter.unit
        self._stream, self._last_offset = "", np.zeros(len(self._unit))

    def measure(self, piece: Repaired) -> Aged:
        """A piece that starts with a block. A sensor that was sound in under half of a block has no figures there."""
        found = [self._meter.measure(piece.residual[rows], piece.run.values[rows]) for rows in self._blocks(piece)]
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
