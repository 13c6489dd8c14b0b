"""The occurrences of the taught faults: what a named event is compared with."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array
from offnormal.core.summary import Period
from offnormal.method.parts import part

SIMILAR = 3  # for each event
CHANNELS, POINTS = 3, 60  # of an occurrence's trends
MOST = 40  # of one fault: the longest are kept


@part("occurrence")
@dataclass(frozen=True)
class Occurrence:
    """One stretch of rows with a fault's label."""

    fault: str
    period: Period
    signature: Array  # (2 * channels,) its mean residuals and their sizes, as a unit vector
    channels: tuple[int, ...]  # those that it disturbed most
    trends: Array  # (channels, 2, points) their readings and expected values, as means over its course


def describe(
    fault: str, period: Period, signature: Array, evidence: Array, values: Array, expected: Array
) -> Occurrence:
    """The arrays are of its rows."""
    mean, channels = signature.mean(axis=0), np.argsort(-evidence.mean(axis=0), kind="stable")[:CHANNELS]
    pairs = np.stack([values[:, channels], expected[:, channels]], axis=2)
    known, starts = np.isfinite(pairs), np.unique(np.arange(POINTS) * len(pairs) // POINTS)
    sums, counts = (np.add.reduceat(one, starts, dtype=float) for one in (np.where(known, pairs, 0), known))
    trends = sums / np.where(counts, counts, np.nan)
    return Occurrence(
        fault, period, mean / (np.linalg.norm(mean) + 1e-9), tuple(channels.tolist()), np.moveaxis(trends, 0, 2).copy()
    )


def most_similar(occurrences: tuple[Occurrence, ...], fault: str, signature: Array) -> list[int]:
    """Places among `occurrences`, by the cosine."""
    places = [at for at, one in enumerate(occurrences) if one.fault == fault]
    return sorted(places, key=lambda at: -float(occurrences[at].signature @ signature))[:SIMILAR]
