"""Each channel given the drivers alone: the few channels, such as the load and the weather, that move the rest.

A bearing and its oil explain each other, so they can warm together unseen by the view from all the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.parts import part
from offnormal.method.predict.regression import SCARCE

MOST = 4  # drivers: few machines have more independent causes, and a further one would be an effect
WORTH = 0.1  # of one channel's variance: what a driver must explain in the others
RIDGE = 1e-3  # of a channel's variance, so that exact relations can be inverted


@part("drivers")
@dataclass(frozen=True)
class Drivers:
    """A linear regression on the terms of `gaussian`, for each mode."""

    weights: Array  # (modes, terms * channels, channels) float32; 0 for the terms that a channel does not use
    offsets: Array  # (modes, channels)
    sole: Array  # (channels,) bool: this is its only prediction, since the user chose its sources or it is calculated
    spread: Array = field(default_factory=lambda: np.empty((0, 0)))  # (modes, channels) of held-out residuals, if known

    @cached_property
    def _used(self) -> Array:
        return np.flatnonzero(self.weights.any(axis=(0, 2)))

    @property
    def chosen(self) -> Array:
        """(channels,) bool: those that some channel is predicted from."""
        return np.isin(np.arange(len(self.sole)), self._used % len(self.sole))

    def predict(self, terms: Array, unknown: Array, mode: Array) -> tuple[Array, Array]:
        """The expected values, and how far off they may be if each reading is off by what is `unknown` of it."""
        return _predict(self.weights, self.offsets, self._used, terms, unknown, mode)


def choose_drivers(deviations: Array, inputs: Array, candidates: Array) -> Array:
    """The inputs, and then one by one the candidate that leaves the least variance unexplained.

    The first choice tends to be a channel that mixes several causes, so each is chosen again given the others. A cause
    then wins, since its effects carry its noise and their own.
    """
    known, chosen = np.nan_to_num(deviations).astype(float), list[int]()
    covariance = known.T @ known / len(known)
    candidates = candidates & (np.isnan(deviations).mean(axis=0) < SCARCE)  # all rests on a driver

    def best(given: list[int]) -> int | None:
        used = [*np.flatnonzero(inputs), *given]
        through = np.linalg.solve(covariance[np.ix_(used, used)] + RIDGE * np.eye(len(used)), covariance[used])
        left = covariance - covariance[:, used] @ through
        shares = left**2 / (left.diagonal() + RIDGE)  # what the column's channel would explain of the row's
        others = shares - np.diag(shares.diagonal())
        twin = others.max(axis=0) * (left.diagonal() < 0.5)  # an effect earns nothing by its twin, as oil by a bearing
        worthy = candidates & ~inputs & (others.sum(axis=0) - twin > WORTH)
        worthy[given] = False
        return int(np.where(worthy, shares.sum(axis=0), 0.0).argmax()) if worthy.any() else None

    while inputs.sum() + len(chosen) < MOST and (driver := best(chosen)) is not None:
        chosen.append(driver)
    for _ in range(2 * len(chosen)):
        rest = chosen[1:]
        chosen = rest if not chosen or (driver := best(rest)) is None else [*rest, driver]
    return inputs | np.isin(np.arange(len(inputs)), chosen)


def regress(terms: Array, deviations: Array, sources: Array, blocks: Sequence[slice]) -> list[tuple[Array, Array]]:
    """Weights and offsets without each block of one mode's rows, and then from all of them.

    `sources` (channels, channels) says which channels the one of each row may be predicted from.
    """
    channels = deviations.shape[1]
    fits = [(np.zeros((terms.shape[1], channels), np.float32), np.zeros(channels)) for _ in range(len(blocks) + 1)]
    for allowed in np.unique(sources, axis=0):
        targets = np.flatnonzero((sources == allowed).all(axis=1))
        used = np.flatnonzero(np.tile(allowed, terms.shape[1] // channels))
        x, y = np.insert(terms[:, used].astype(float), 0, 1, axis=1), deviations[:, targets]
        squares, products = (np.array([x[block].T @ other[block] for block in blocks]) for other in (x, y))
        for (weights, offsets), kept in zip(fits, 1 - np.eye(len(fits), len(blocks)), strict=True):
            square, product = np.tensordot(kept, squares, 1), np.tensordot(kept, products, 1)
            solution = np.linalg.solve(square + RIDGE * square[0, 0] * np.eye(len(square)), product)
            offsets[targets], weights[np.ix_(used, targets)] = solution[0], solution[1:]
    return fits


@kernel
def _predict(
    weights: Array, offsets: Array, used: Array, terms: Array, unknown: Array, mode: Array
) -> tuple[Array, Array]:
    expected, spread = np.empty(unknown.shape, np.float32), np.zeros(unknown.shape, np.float32)
    channels = unknown.shape[1]
    for t in range(len(terms)):
        for j in range(channels):
            expected[t, j] = offsets[mode[t], j]
        for place in used:
            line, term, error = weights[mode[t], place], terms[t, place], unknown[t, place % channels]
            for j in range(channels):
                expected[t, j] += line[j] * term
                spread[t, j] += abs(line[j]) * error
    return expected, spread
