"""A unit beside its sisters. Its own model cannot see what was already wrong when it was fitted; they can."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from offnormal.core.run import Array, Schema, overflowed
from offnormal.core.verdict import State, Verdicts
from offnormal.report.words import number

FEWEST = 3  # units: of two, neither is the odd one
DEPARTS = 5.0  # standard deviations; the spread of a handful of units is itself uncertain
MAD = 1.4826  # standard deviations in the median absolute deviation of a normal distribution

Profile: TypeAlias = dict[str, list[float]]  # each watched channel's mean and standard deviation


class Levels:
    """Of the rows that were judged."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._sums = schema, np.zeros((3, len(schema.channels)))

    def add(self, values: Array, verdicts: Verdicts) -> None:
        known = (verdicts.state < State.WARMING_UP)[:, None] & ~(
            np.isnan(values) | overflowed(values) | verdicts.failed
        )
        values = np.where(known, values, 0.0)
        self._sums += known.sum(axis=0), values.sum(axis=0), (values**2).sum(axis=0)

    def profile(self) -> Profile:
        schema, (mean, square) = self._schema, self._sums[1:] / np.where(self._sums[0], self._sums[0], np.nan)
        levels = np.stack([mean, np.maximum(square - mean**2, 0) ** 0.5], axis=1).tolist()
        return {
            name: own
            for name, own in zip(schema.channels, levels, strict=True)
            if name not in (*schema.inputs, *schema.states)
        }


def departures(profiles: Mapping[str, Profile]) -> dict[str, str]:
    """The units that depart, each with a phrase on its farthest channel. Sisters have the same channels."""
    families, found = defaultdict(list), dict[str, tuple[float, str]]()
    for asset, profile in profiles.items():
        families[tuple(sorted(profile))].append(asset)
    for channels, family in families.items():
        for channel in channels:
            if len(units := [one for one in family if np.isfinite(profiles[one][channel][0])]) < FEWEST:
                continue
            means, spreads = np.array([profiles[one][channel] for one in units]).T
            usual = np.median(means)
            scale = np.hypot(MAD * np.median(np.abs(means - usual)), np.median(spreads))  # between units, and within
            for unit, mean in zip(units, means, strict=True):
                if scale and (far := abs(mean - usual) / scale) > found.get(unit, (DEPARTS,))[0]:
                    found[unit] = far, f"{channel} reads {number(mean, 4)}, and its sisters {number(usual, 4)}"
    return {unit: phrase for unit, (_, phrase) in found.items()}
