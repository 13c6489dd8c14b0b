"""The intervals of an event log as labels of rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Clock, Run
from offnormal.reader.labels import Labeller
from offnormal.reader.logbook import Logbook
from offnormal.reader.moments import on_clock
from offnormal.reader.names import listed


class Events:
    """Where intervals overlap, one to ignore wins, then the shortest fault. `runs` are the names of all runs."""

    def __init__(self, log: Logbook, labeller: Labeller, runs: Sequence[str]) -> None:
        self._log, self._owners, self.notes = log, log.owners, list[str]()
        self._causes = np.array([one if one == HEALTHY else labeller.label(one) for one in log.causes], object)
        named = sorted(set(log.owners) - {""})
        if named and not any(_is_run(owner, run) for owner in named for run in runs):
            if not log.dated and len(named) + len(runs) > 2:
                raise InputError(f"{log.place} names the runs {listed(named)}, not {listed(runs)}. Use these names.")
            self.notes.append(f"The log names {listed(named)}, and each applies to all runs (setting: event_filter).")
            self._owners = [""] * len(log.owners)
        if log.cause_column:
            self.notes.append(f"The log's causes are in {log.cause_column!r} (setting: event_cause).")
        if count := int(np.isnan(log.end[0][self._causes != HEALTHY]).sum()):
            self.notes.append(f"Events without an end ({count:,}) last to the end of the data.")

    def check(self, spans: Sequence[tuple[tuple[float, float], Clock]]) -> None:
        """Note a log that misses all of these spans: its dates, or their order, may be wrong."""
        found = [
            ((start <= last) & (end >= first)).any()
            for (first, last), clock in spans
            for start, end in [self._on(clock)]
        ]
        if len(self._causes) and not any(found):
            self.notes.append(f"No event of {self._log.place} falls within the data. Check its dates.")

    def label(self, chunk: Run) -> Run:
        labels = np.full(len(chunk), HEALTHY, object) if chunk.labels is None else chunk.labels.copy()
        start, end = self._on(chunk.clock)
        first = np.searchsorted(chunk.time, start)
        stop = np.searchsorted(chunk.time, end, "left" if self._log.ours else "right")  # `cleared` is a normal row
        order = np.lexsort((start - end, self._causes == LEFT_OUT, self._causes != HEALTHY))
        for i in order[(first < stop)[order]]:
            if not self._owners[i] or _is_run(self._owners[i], chunk.name):
                labels[first[i] : stop[i]] = self._causes[i]
        return replace(chunk, labels=labels)

    def _on(self, clock: Clock) -> tuple[Array, Array]:
        log = self._log
        if log.dated not in (None, clock.kind == "dated"):
            own, other = ("dates", "none") if log.dated else ("plain numbers for times", "dates")
            raise InputError(f"{log.place} has {own}, but the data has {other}. Give both the same kind of time.")
        start, end = (on_clock(wall, offset, clock) for wall, offset in (log.start, log.end))
        return start, np.nan_to_num(end, nan=np.inf)


def _is_run(owner: str, run: str) -> bool:
    """A run's name has its folder only where others need that, so it may have had more or less of it then."""
    owner, run = (f"/{name.casefold()}" for name in (re.sub(r"\.(csv|xlsx|parquet)$", "", owner), run))
    return owner.endswith(run) or run.endswith(owner)
