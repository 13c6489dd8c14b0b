"""What every data set gives, and the parts that loaders share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Clock, Run

EPOCH = 946_684_800.0  # 2000-01-01: where a run starts if it has a period but no dates


@dataclass(frozen=True)
class Dataset:
    """Labelled runs to fit on, and others to test on."""

    train: tuple[Run, ...]
    test: tuple[Run, ...]


def regular_run(
    name: str, units: Mapping[str, str], values: Array, period: float, fault: str = HEALTHY, onset: int = 0
) -> Run:
    """A run of evenly spaced rows, with `fault` from row `onset` on. The keys of `units` are its channels."""
    labels = np.full(len(values), HEALTHY, dtype=object)
    labels[onset:] = fault
    time = EPOCH + period * np.arange(len(values))
    known = {channel: unit for channel, unit in units.items() if unit}
    return Run(name, tuple(units), time, np.asarray(values, dtype=float), Clock("dated"), period, labels, known)


def labels_of(run: Run) -> Array:
    """A run's labels. Without any, every row counts as healthy."""
    return np.full(len(run), HEALTHY, dtype=object) if run.labels is None else run.labels


def leave_out(run: Run, rows: slice | Array) -> Run:
    """The same run, with `rows` diagnosed but not scored."""
    labels = labels_of(run).copy()
    labels[rows] = LEFT_OUT
    return replace(run, labels=labels)
