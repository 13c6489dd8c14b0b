"""Labelled sensor faults in a healthy run, or in healthy windows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.core.run import HEALTHY, UNKNOWN_STATE, Array, Run, overflowed
from offnormal.datasets.faults import KINDS, LEAST_FAULTY, with_paper_faults
from offnormal.datasets.recording import labels_of
from offnormal.method.learn.injection import fault
from offnormal.reader import format_time, match, split_unit, write_csv

LABEL_COLUMN = "fault"
LEAST_ROWS = 10  # of a fault


def inject(
    run: Run,
    sensors: Sequence[str] = (),
    kinds: Sequence[str] = (),
    *,
    onset: float = 0.5,
    end: float = 1.0,
    size: float = 0.5,
    seed: int = 0,
) -> Run:
    """`run` with sensors that fail from `onset` to `end`, as shares of its rows, and labels such as `s03: dead`.

    Sensors and kinds pair up in order; one kind serves for all sensors. The seed chooses what is not given.
    """
    if not (0 <= onset < end <= 1 and 0 <= size <= 1):
        raise InputError(f"Onset {onset}, end {end} and size {size} must lie from 0 to 1, the onset before the end.")
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"There is no kind of fault called {unknown[0]!r}. Choose from {', '.join(KINDS)}.")
    if sensors and len(kinds) not in (0, 1, len(sensors)):
        raise InputError(f"{len(sensors)} sensors cannot pair with {len(kinds)} kinds. Give one kind, or one for each.")
    rows, labels = slice(int(onset * len(run)), int(end * len(run))), labels_of(run).copy()
    if len(labels[rows]) < LEAST_ROWS:
        raise InputError(
            f"{run.name}: the fault would last under {LEAST_ROWS} rows. Give more rows or an earlier onset."
        )
    if (labels[rows] != HEALTHY).any():
        raise InputError(f"{run.name} has rows that are not healthy where the fault would go. Move the onset or end.")

    rng, values = np.random.default_rng(seed % 2**64), run.values.copy()
    readable = np.isfinite(values) & ~overflowed(values)
    able = [
        c
        for c, name in enumerate(run.channels)
        if name not in run.states and len(np.unique(values[rows, c][readable[rows, c]])) > 1
    ]
    chosen = [_channel(run, name, able) for name in sensors] or rng.permutation(able)[: len(kinds) or 1].tolist()
    if len(set(chosen)) < max(len(sensors), len(kinds), 1):
        raise InputError(f"Each fault needs a sensor of its own, and {run.name} has {len(able)} whose readings vary.")
    truth = []
    for channel, kind in zip(chosen, np.resize(kinds or rng.choice(KINDS, len(chosen)), len(chosen)), strict=True):
        healthy, present = run.values[readable[:, channel], channel], readable[rows, channel]
        signal = values[rows, channel]
        signal[present] = fault(signal[present], kind, healthy.mean(), healthy.std(), size, rng)
        truth.append(f"{run.channels[channel]}: {kind}")
    labels[rows] = "|".join(truth)
    return replace(run, values=values, labels=labels)


def inject_windows(
    healthy: ArrayLike, *, size: float = 1.0, peak: ArrayLike | None = None, seed: int = 0
) -> tuple[Array, Array]:
    """Copies of healthy windows with the MAM-Net paper's five faults, and their labels: `X` and `y` for an estimator.

    A sixth of the windows stay healthy. In each of the others, one sensor fails from a random onset. Split the windows
    by time first, and inject into each part.

    Args:
        healthy: Windows of shape (samples, channels, time), in the sensors' own units.
        size: The size of the faults, as a multiple of the paper's. A broken circuit always reads zero.
        peak: Each sensor's largest healthy value, which sets the height of a spike. By default, that of `healthy`.
        seed: The same seed gives the same faults.

    Returns:
        The windows, and three columns of integers: 1 for a fault; its kind, from 1 to 5 for a broken circuit, bias,
        spikes, noise and gain; and its sensor, from 1. A healthy window has 0 in each.

    Example:
        >>> import numpy as np
        >>> from offnormal.datasets.injection import inject_windows
        >>> X, y = inject_windows(np.random.default_rng(0).uniform(4, 5, (60, 8, 75)))
        >>> X.shape, y.shape
        ((60, 8, 75), (60, 3))
    """
    try:
        windows = np.asarray(healthy, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("The windows must hold numbers alone, and all have one shape.") from error
    if windows.ndim != 3 or not windows.size or windows.shape[2] < LEAST_FAULTY:
        raise InputError(
            f"The windows have shape {windows.shape}. Give (samples, channels, time), with {LEAST_FAULTY} rows or more."
        )
    if not np.isfinite(windows).all():
        raise InputError("A window holds a reading that is not a number. Fill it in, or leave the window out.")
    peaks = np.abs(windows).max(axis=(0, 2)) if peak is None else np.asarray(peak, dtype=float)
    if peaks.shape != windows.shape[1:2] or not np.isfinite(peaks).all():
        raise InputError(f"peak must hold one number for each of the {windows.shape[1]} sensors.")
    if not 0 < size < np.inf:
        raise InputError(f"The size is {size}. Give a number above 0, where 1 is the paper's size.")
    injected = with_paper_faults(windows, peaks, np.random.default_rng(seed % 2**64), size=size)
    return injected.values, injected.answers


def _channel(run: Run, name: str, able: list[int]) -> int:
    (channel,) = match(run.channels, [name])
    if channel is None:
        raise InputError(f"{run.name} has no channel {name!r}. Choose from {', '.join(run.channels)}.")
    if channel not in able:
        raise InputError(
            f"{name!r} in {run.name} is a state, or does not vary where the fault would go. Choose another."
        )
    return channel


def write_injected(run: Run, path: Path) -> None:
    """The run with its units, its words and its labels: Parquet for that suffix, and otherwise CSV."""
    columns = [] if run.clock.kind == "rows" else [format_time(run.time, run.clock)]
    for name, readings in zip(run.channels, run.values.T, strict=True):
        unit = "" if split_unit(name)[1] else run.units.get(name)
        column = pl.Series(f"{name} [{unit}]" if unit else name, readings, nan_to_null=True)
        if words := run.states.get(name):
            spelled = dict(enumerate([*words, UNKNOWN_STATE]))
            column = column.replace_strict(spelled, default=None, return_dtype=pl.String)
        columns.append(column)
    columns.append(pl.Series(LABEL_COLUMN, labels_of(run).tolist(), pl.String))
    if len({column.name for column in columns}) < len(columns):
        raise InputError(f"{run.name} has a channel called time or {LABEL_COLUMN}, as the output's own are. Rename it.")
    with replacing(path) as scratch:
        table = pl.DataFrame(columns)
        table.write_parquet(scratch) if path.suffix.lower() == ".parquet" else write_csv(table, scratch)
