"""Times that the user wrote beside the data: an event log's intervals as labels of rows, and --from and --until."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, SERVICED, Array, Clock, Run
from offnormal.reader.events.logbook import Logbook
from offnormal.reader.formats.frames import open_frame
from offnormal.reader.labels import Labeller
from offnormal.reader.layout.roles import is_among
from offnormal.reader.names import listed
from offnormal.reader.settings import ReadSettings
from offnormal.reader.time.clock import to_utc
from offnormal.reader.time.columns import AmbiguousDates, TimeReader


@dataclass(frozen=True)
class LocalTime:
    """A table's clock, and the offsets from UTC that its own times gave, by their wall time."""

    clock: Clock
    shifts: Sequence[tuple[float, float]] = ()

    def of(self, wall: Array, offset: Array, zone: str | None = None) -> Array:
        """A time without an offset or a `zone` is local. Where the table has no zone, both are read as written."""
        if self.clock.zone is None:
            return wall
        if not zone and self.shifts and self.clock.zone[0] in "+-" and len({shift for _, shift in self.shifts}) > 1:
            since, shift = np.array(self.shifts).T
            local = wall - shift[np.maximum(np.searchsorted(since, wall, "right") - 1, 0)]
        else:
            local = to_utc(wall, zone or self.clock.zone, by_order=False)
        return np.where(np.isnan(offset), local, wall - offset)

    def bound(self, given: Any, option: str, default: float) -> float:
        """The time that an option names."""
        if given is None:
            return default
        table, kind = replace(open_frame({option: [given]}, option), decimal=""), self.clock.kind
        plain = kind != "dated" and ":" not in str(given)
        timer = TimeReader(table, [0], ReadSettings(time_format="number" if plain else None))
        try:
            timer.settle_order(self.clock.date_order)
        except AmbiguousDates:
            cause = "can be read day first or month first. Write it as 2024-04-03"
            raise InputError(f"{option} {str(given)!r} {cause}.") from None
        (moment,) = self.of(*timer.read(table.head))
        if np.isnan(moment) or (timer.clock.kind == "dated") != (kind == "dated"):
            cure = {"dated": "a time such as '2024-04-03 13:00'", "numeric": "a number of its time column"}
            raise InputError(
                f"{option} {str(given)!r} is not a time on the data's clock. Give {cure.get(kind, 'a row number')}."
            )
        return float(moment)


class LabelledIntervals:
    """Where intervals overlap, a service wins, then one to ignore, then the shortest. `runs` has each run's folder."""

    def __init__(self, log: Logbook, settings: ReadSettings, labeller: Labeller, runs: Mapping[str, str]) -> None:
        self._log, self._owners, self._folders, self.notes = log, log.owners, runs, list[str]()
        self._causes = np.array([one if one == HEALTHY else labeller.label(one) for one in log.causes], object)
        self.services, self._last = self._causes == SERVICED, np.inf  # the time of the last row that was labelled
        named = sorted(set(log.owners) - {""})
        if named and not any(self._names(owner, run) for owner in named for run in runs):
            if not is_among(log.owner_column, tuple(settings.event_filter)):
                raise InputError(
                    f"{log.place} names {listed(named)} in {log.owner_column!r}, but the runs are {listed(runs)}. Use "
                    f'their names, or under [read] set event_filter = {{ "{log.owner_column}" = "{named[0]}" }}.'
                )
            self._owners = [""] * len(log.owners)
        if log.cause_column:
            self.notes.append(f"The log's causes are in {log.cause_column!r} (setting: event_cause).")
        if count := int(np.isnan(log.end[0][(self._causes != HEALTHY) & ~self.services]).sum()):
            self.notes.append(f"Events without an end ({count:,}) last to the end of the data.")

    def check(self, spans: Sequence[tuple[tuple[float, float], LocalTime]]) -> None:
        """Note a log that misses all of these spans: its dates, or their order, may be wrong."""
        if self.services.any():  # it may fall between two files
            spans = [((min(one[0] for one, _ in spans), span[1]), local) for span, local in spans]
        times = [(span, *self._on(local)) for span, local in spans]
        if len(self._causes) and not any(((start <= span[1]) & (end >= span[0])).any() for span, start, end in times):
            self.notes.append(f"No event of {self._log.place} falls within the data. Check its dates.")

    def label(self, chunk: Run, local: LocalTime) -> Run:
        labels = np.full(len(chunk), HEALTHY, object) if chunk.labels is None else chunk.labels.copy()
        start, end = self._on(local)
        first = np.searchsorted(chunk.time, start)
        stop = np.searchsorted(chunk.time, end, "left" if self._log.ours else "right")  # `cleared` is a normal row
        # A service marks at least the next row, also one that fell between two rows, chunks or files.
        before = self._last if self._last < chunk.time[0] else chunk.time[0] - chunk.period
        stop, self._last = np.maximum(stop, first + (self.services & (start > before))), chunk.time[-1]
        order = np.lexsort((start - end, self._causes == LEFT_OUT, self.services, self._causes != HEALTHY))
        for i in order[(first < stop)[order]]:
            if not self._owners[i] or self._names(self._owners[i], chunk.name):
                labels[first[i] : stop[i]] = self._causes[i]
        return replace(chunk, labels=labels)

    def _on(self, local: LocalTime) -> tuple[Array, Array]:
        log = self._log
        if log.dated not in (None, local.clock.kind == "dated"):
            own, other = ("dates", "none") if log.dated else ("plain numbers for times", "dates")
            raise InputError(f"{log.place} has {own}, but the data has {other}. Give both the same kind of time.")
        start, end = (local.of(wall, offset, log.zone) for wall, offset in (log.start, log.end))
        # One of our own events lasted while the new level alarmed, so its service was at its onset.
        end = np.where(self.services & (np.isnan(end) | log.ours), start, end)
        return start, np.nan_to_num(end, nan=np.inf)

    def _names(self, owner: str, run: str) -> bool:
        """A run, or its folder. Its name has the folder only where others need that, so it may have had more then."""
        names = re.sub(r"\.(csv|xlsx|parquet)$", "", owner), run, self._folders[run]
        owner, run, folder = (f"/{name.casefold()}" for name in names)
        return owner.endswith(run) or run.endswith(owner) or owner == folder
