"""What a table's times show: the order of its runs' rows, their period, and rows of several devices among them."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import GAP, Array
from offnormal.reader.cells import SWITCHES
from offnormal.reader.columns import WORD, Column, grouped
from offnormal.reader.layout.check import refusal
from offnormal.reader.layout.parsed import TRACKS, Parsed
from offnormal.reader.layout.preview import REPEATS
from offnormal.reader.names import gist
from offnormal.reader.time.clock import HOUR, to_utc
from offnormal.reader.time.stamps import DAY

_ENOUGH = 200  # samples of a tag that show how often it reports
_TIME_OF_DAY = re.compile(r"\b(time|hour|period|interval|slot)\b")
_SPARSE = 0.6  # a column with a smaller share of filled cells may leave them empty to say `as before`


def usual_step(steps: Array) -> float:
    """The median of the steps that are not zero, without the noise of floating point. NaN where there is none."""
    if not len(steps := steps[steps > 0]):
        return np.nan
    middle = float(np.partition(steps, (len(steps) - 1) // 2)[(len(steps) - 1) // 2])
    return float(f"{middle:.9g}") if middle < 1e-4 else round(middle, 6)


def arrange(parsed: Parsed, zone: str | None) -> dict[str, tuple[Array, Array]]:
    """Each run's rows in time order, and their times. Those on the wall clock of `zone` are turned into UTC."""
    time, keys = np.array(parsed.numbers()[:, 0]), parsed.numbers()[:, 1].astype(int)
    run, names, rows = keys // TRACKS, parsed.runs, np.arange(len(time))
    tracks = [own for _, own in grouped(keys, rows)]  # a run's rows, or a tag's readings in it
    steps = (np.diff(time[own]) for own in tracks)
    if sum(np.sign((one + DAY / 2) % DAY - DAY / 2 if parsed.of_day else one).sum() for one in steps) < 0:
        tracks, rows = [own[::-1] for own in tracks], rows[::-1]
    if parsed.of_day:
        _count_days(time, run, tracks)
    for own in tracks:
        if parsed.clock.kind == "rows":
            time[own] = np.arange(len(own))
        elif zone:
            time[own] = to_utc(time[own], zone)
        elif parsed.clock.kind == "dated" and not parsed.clock.zone:
            _refuse_autumn(time[own], parsed.columns[keys[own[0]] % TRACKS].place)
    if parsed.clock.kind == "numeric" and len(tracks) == 1 and (trial := _trials(time[rows])).any():
        parsed.note("The time starts again, so each pass is a run.")
        run[rows], names = trial, [str(number + 1) for number in range(trial[-1] + 1)]
    runs = [(names[key], own[np.argsort(time[own], kind="stable")]) for key, own in grouped(run[rows], rows)]
    return {name: (own, time[own]) for name, own in runs}


def _count_days(time: Array, run: Array, tracks: list[Array]) -> None:
    """Add to times of day the midnights that have passed. A run's fullest tag shows on which day the others begin."""
    evening: dict[int, float] = {}
    for own in sorted(tracks, key=len, reverse=True):
        start = time[own[0]]
        days = np.cumsum(np.diff(time[own], prepend=start) < -DAY / 2)
        began = evening.setdefault(run[own[0]], start if days[-1] else 0)
        time[own] += DAY * (days + (start < began - DAY / 2))


def _trials(time: Array) -> Array:
    """Each row's trial, from 0. Elapsed time that goes back to its start begins another."""
    steps = np.diff(time, prepend=time[0])
    trial = np.cumsum(steps < 0)
    restarts = (time[steps < 0] <= time[0] + usual_step(steps)).all() and np.bincount(trial).min() > 4
    return trial * restarts


def _refuse_autumn(wall: Array, place: str) -> None:
    """Local times that step back an hour on a weekend's night in spring or autumn are those of an unknown zone."""
    steps = np.diff(wall)
    if not 0 < (steps <= 0).sum() <= 1 + len(steps) / 20:
        return
    period = usual_step(steps)
    for at in np.flatnonzero((steps > -HOUR) & (steps <= (0 if period == HOUR else min(5 * period - HOUR, -1)))):
        when = datetime.fromtimestamp(0, UTC) + timedelta(seconds=wall[at + 1])
        if when.month in (3, 4, 10, 11) and when.weekday() >= 5 and when.hour in (23, 0, 1, 2, 3):
            raise InputError(
                f"{place}: the hour from {when:%Y-%m-%d %H:00} comes twice, as when summer time ends. "
                'Set its zone under [read], such as timezone = "Europe/Berlin".'
            )


class Sampling:
    """How a table's tags are sampled, from the period of its lines and from a run's first chunk.

    `finest` is the short step of its tags: those sent only on a change suit any period down to it. The empty cells
    of `slow` columns are no readings, and `switches` read only 0 and 1. Without the repeats of a time, its
    `samples` are `distinct`.
    """

    def __init__(self, parsed: Parsed, period: float, time: Array, keys: Array, cells: Array) -> None:
        columns, self.period, self.finest = parsed.columns, period, period
        self.slow = {one for one in parsed.channels if one.filled < _SPARSE * one.cells}
        self.switches = set[Column]()
        if parsed.wide:
            sparse = ((j, one) for j, one in enumerate(columns) if one in self.slow and one.filled > 2)
            times = {one: time[~np.isnan(cells[:, j])] for j, one in sparse}
            times = {one: own for one, own in times.items() if not usual_step(np.diff(own)) <= 1.5 * period}
            rare_states = {one for one in self.slow if parsed.channels[one] and one.filled <= 2}  # too few for a step
            self.slow = set(times) | rare_states
        else:
            rows = {columns[j]: own for j, own in grouped(keys, np.arange(len(time))) if columns[j] in parsed.channels}
            times = {one: time[own[~np.isnan(cells[own, 0])] if one in self.slow else own] for one, own in rows.items()}
            measured = (np.abs(cells[:, 0]) < WORD) & (cells[:, 0] != 0) & (cells[:, 0] != 1)
            self.switches = {one for one, own in rows.items() if not measured[own].any()}
        self._times = times  # of the samples of each column that is not in every row
        tracks = [time] if parsed.wide and len(times) < len(parsed.channels) else list(times.values())
        steps = np.concatenate([np.empty(0), *map(np.diff, tracks)])
        steps = steps[steps > 0]
        self.samples, self.distinct = sum(map(len, tracks)), len(steps) + len(tracks)
        if len(steps) and np.count_nonzero(np.diff(time)) > 1.02 * max(map(len, tracks)):
            sizes, counts = np.unique(steps.round(6), return_counts=True)
            exact = counts.max() >= len(steps) / 4 and sizes[counts.argmax()]
            self.period, self.finest = float(exact or f"{usual_step(steps):.2g}"), float(np.quantile(steps, 0.1))
            parsed.note("The tags do not share their times. Each row has their latest values (settings: period, hold).")
        if self.distinct < self.samples:
            counted = f" ({self.samples:,} made {self.distinct:,})" if len(time) == len(parsed.numbers()) else ""
            parsed.note(f"Where a time repeats, the last value counts{counted}.")
        if (np.diff(time) > GAP * self.period).any():
            parsed.note("Gaps in time were found. The rows after a gap are judged without those before it.")

    def overdue_after(self, column: Column, span: float) -> float:
        """How long after a sample the next is overdue: soon if they come on a schedule, late if only on a change."""
        if not len(steps := np.diff(np.unique(self._times.get(column, np.empty(0))[:_ENOUGH]))):
            return GAP * span / max(column.filled, 1)
        short, long = np.quantile(steps, 0.1, method="lower"), np.quantile(steps, 0.9, method="nearest")
        return float(max(1.5 * long, GAP * (long - short)))


def refuse_mixed_runs(parsed: Parsed, time: Array, cells: Array, repeats: bool) -> None:
    """Stop where a column shows a run's sorted rows to come from different things. `repeats` if many times do."""
    readings = [(one, own) for one, own in zip(parsed.columns, cells.T, strict=False) if one.role == "reading"]
    if not parsed.wide:
        names = parsed.unread if repeats else []
    elif repeats:
        names = [one.name for one, own in readings if _tells_repeats_apart(time, own)]
    else:
        names = [one.name for one, own in readings if _takes_turns(parsed.channels.get(one, ()), own)]
    if not names:
        if parsed.wide and repeats:
            _refuse_bare_dates(parsed, time)
        return
    name = next((one for one in names if _TIME_OF_DAY.search(gist(one))), names[0])
    if repeats and _TIME_OF_DAY.search(gist(name)):
        cure = "It is no time of day that can be read: spell its cells as 13:30."
    else:
        cure = (
            f'Under [read], set run_column = "{name}" if it names assets or trials, tag_column if it names sensors, '
            'or run_column = "" to read the rows as one run.'
        )
    raise refusal(
        parsed, f" has several rows for each {'time' if repeats else 'period'}, which {name!r} tells apart. {cure}"
    )


def _refuse_bare_dates(parsed: Parsed, time: Array) -> None:
    """Of many rows a day without their time of day, only each day's last would count."""
    if parsed.clock.kind == "dated" and not (time % DAY).any() and len(time) > 3 * len(np.unique(time)):
        cure = "Add one, spelled as 13:30, or set time_column = [] under [read] to number the rows."
        raise refusal(parsed, f" has many rows for each date, and no time of day that can be read. {cure}")


def _takes_turns(states: tuple[str, ...], cells: Array) -> bool:
    """Whether a column's words come round in a fixed order, as the names of devices that are polled do."""
    if len(states) < 2 or states in SWITCHES:
        return False
    changes, returns = (np.diff(cells) != 0).sum(), (cells[len(states) :] == cells[: -len(states)]).sum()
    return bool(min(changes, returns) > 0.7 * len(cells) > 8)


def _tells_repeats_apart(time: Array, cells: Array) -> bool:
    if np.isnan(cells).any() or len(np.unique(cells)) > len(cells) / 2:
        return False
    groups = pl.DataFrame({"time": time, "name": cells}).group_by("time", "name").len()["len"].to_numpy()
    even = cells[0] >= WORD or np.bincount(groups).max() >= 0.9 * len(groups)  # as the readings of a sensor are not
    return bool(even and len(groups) > max(REPEATS, len(np.unique(cells)) / 2) * len(np.unique(time)))
