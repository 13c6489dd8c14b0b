"""Which of the runs that are scored a model has learned from."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from offnormal.core.run import Run, Schema
from offnormal.core.summary import Summary
from offnormal.core.verdict import Verdicts
from offnormal.reader.rows.joining import marks


class LearnedRuns:
    """A run is known by the checksum of one of its rows. Experiments may share a name and times, and still differ."""

    def __init__(self, summary: Summary, schema: Schema) -> None:
        self._summary, self._measured = summary, len(schema.measured.channels)
        self.runs: dict[str, None] = {}

    def among(self, pairs: Iterable[tuple[Run, Verdicts]]) -> Iterator[tuple[Run, Verdicts]]:
        known = self._by_rows if self._summary.checksums else self._by_name
        for chunk, verdicts in pairs:
            if len(chunk) and chunk.name not in self.runs and known(chunk):
                self.runs[chunk.name] = None
            yield chunk, verdicts

    def _by_name(self, chunk: Run) -> bool:
        """A model of an earlier release has no checksums, and one of the first knows only the names of its runs."""
        first, last = self._summary.spans.get(chunk.name, (-math.inf, math.inf))
        return chunk.name in self._summary.runs and chunk.time[0] <= last and first <= chunk.time[-1]

    def _by_rows(self, chunk: Run) -> bool:
        rows = np.isin(chunk.time, [time for time, _ in self._summary.checksums])
        time, _, checksum = marks(chunk.time[rows], chunk.values[rows, : self._measured]).tolist()
        return not set(self._summary.checksums).isdisjoint(zip(time, checksum, strict=True))
