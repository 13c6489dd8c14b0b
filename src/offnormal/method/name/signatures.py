"""Faults that are named by their pattern, with no example: "approach up and pressure up" is fouling.

A signature raises no alarm. It names one that would otherwise be unknown, or be an unsure sensor fault.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, Array, Schema
from offnormal.core.verdict import State
from offnormal.method.charts.level import Level
from offnormal.method.detector import Detector, Findings
from offnormal.method.formulas import find_channel
from offnormal.method.limits import sizes_of, trace
from offnormal.method.parts import part
from offnormal.method.predict.regression import LEAST_SPREAD
from offnormal.method.predict.signals import Signals
from offnormal.method.settings import SignatureSettings


class Matches(NamedTuple):
    """Consecutive rows."""

    best: Array  # the place of the signature that fits, or -1
    moved: Array  # (rows, channels) 1 for a channel that is up, -1 for one that is down, else 0


@part("signatures")
@dataclass(frozen=True)
class Signatures:
    names: tuple[str, ...]
    patterns: Array  # (signatures, channels) 1 for up, -1 for down, else 0
    chart: Level  # of each channel given the drivers. Its limit is as far as healthy rows go, with no margin

    def start(self) -> Array:
        return self.chart.start(self.patterns.shape[1])

    def match(self, memory: Array, found: Findings, state: Array) -> Matches:
        """A signature fits if most of its parts match, none goes the other way, and one of them is in alarm."""
        sizes = self.chart.step(memory, found.signals, np.zeros(found.evidence.shape, bool))
        moved = np.where((np.abs(sizes) > 1) & ~found.isolated.sure, np.sign(sizes), 0)
        agreement = moved[:, None] * self.patterns  # (rows, signatures, channels)
        matched = (agreement > 0).sum(axis=2)
        parts = np.count_nonzero(self.patterns, axis=1)
        alarming = ((agreement > 0) & found.alarms.raised[:, None]).any(axis=2)
        unnamed = (state == State.UNKNOWN_FAULT) | (state == State.SENSOR_FAULT)
        fits = (2 * matched > parts) & ~(agreement < 0).any(axis=2) & alarming & unnamed[:, None]
        best = np.where(fits, matched + matched / parts, 0).argmax(axis=1)
        return Matches(np.where(fits.any(axis=1), best, -1), moved)

    def described(self, matches: Matches, row: int, channels: tuple[str, ...]) -> str:
        """Which parts matched in a row, as a sentence."""
        pattern, moved = self.patterns[matches.best[row]], matches.moved[row]
        parts = [
            f"{channels[j]} is {'' if moved[j] == pattern[j] else 'not '}{'up' if pattern[j] > 0 else 'down'}"
            for j in sorted(np.flatnonzero(pattern), key=lambda j: moved[j] != pattern[j])
        ]
        return f"Named by its signature: {', '.join(parts)}."


def patterns_of(signatures: Mapping[str, SignatureSettings], schema: Schema) -> Array:
    """(signatures, channels) as in `Signatures`."""
    patterns = np.zeros((len(signatures), len(schema.channels)), np.int8)
    for pattern, (name, signature) in zip(patterns, signatures.items(), strict=True):
        setting = f"The signature {name!r}"
        if name.strip() in ("", HEALTHY):
            raise InputError(f"{setting} needs the name of a fault. Rename it.")
        for sign, channels in ((1, signature.up), (-1, signature.down)):
            for j in (find_channel(channel, schema, setting) for channel in channels):
                if pattern[j] == -sign:
                    raise InputError(f"{setting} has {schema.channels[j]!r} both up and down. Choose one.")
                if schema.channels[j] in schema.inputs:
                    raise InputError(f"{setting} names {schema.channels[j]!r}, an input, which is not judged. Drop it.")
                pattern[j] = sign
    return patterns


def learn_signatures(names: tuple[str, ...], patterns: Array, detector: Detector, held_out: Signals) -> Signatures:
    chart, modes = Level(view="drivers", span=detector.rules.time_constant), len(detector.plant.condition.unit)
    sizes = sizes_of(chart, trace(chart, held_out, modes))
    limit = [np.hypot(detector.rule.seen(sizes[held_out.mode == mode]), LEAST_SPREAD) for mode in range(modes)]
    return Signatures(names, patterns, replace(chart, limit=np.array(limit, float)))
