"""One table, read through once to learn what it holds, and then given out in chunks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Run, after_gap
from offnormal.ingest import align, limits
from offnormal.ingest.align import Tags
from offnormal.ingest.cells import CUT_SHORT
from offnormal.ingest.columns import EMPTY, NUMBER, Column
from offnormal.ingest.labels import Labeller
from offnormal.ingest.names import listed, match
from offnormal.ingest.ordering import Key, arrange
from offnormal.ingest.settings import ReadSettings
from offnormal.ingest.table import NotData, Table
from offnormal.ingest.tracks import Splitter, Track


class Recording:
    """`outline` is a run without rows that has its channels, units, states, clock and period.

    A large wide table that is already in order is read again a block at a time. Any other is put in order first.
    """

    def __init__(self, table: Table, settings: ReadSettings, wanted: Sequence[str], date_order: str | None) -> None:
        self.table, self.settings, self.place = table, settings, table.place
        self._splitter = Splitter(table, settings, wanted, date_order)
        self._sizes: Counter[Key] = Counter()
        self._runs: dict[str, Track | Tags] | None = None
        period, kept = self._survey()
        self._columns = list(filter(None, self._splitter.columns.values()))
        self.names = [*table.names, *(name for name in self._splitter.columns if isinstance(name, str))]
        self.labelled = any(column.role == "label" for column in self._columns)
        self.suspects = [column.name for column in self._columns if column.role == "suspect"]
        self._states = self._choose_channels(wanted)
        self._zone, self.runs = None, [run for run, _ in self._sizes][:1]
        if not self._streamed:
            runs = self._arranged(kept)
            self.runs = list(runs)
            self.span = min(run.time[0] for run in runs.values()), max(run.time[-1] for run in runs.values())
            period = align.commonest((_period(run), len(run.time)) for run in runs.values())
            self._note_gaps((run.time for run in runs.values() if isinstance(run, Track)), period)
        self.rows = self._sizes.total() if self._streamed else sum(len(run.time) for run in runs.values())
        units = {column.name: column.unit for column in self._states if column.unit}
        states = {column.name: words for column, words in self._states.items() if words}
        names = tuple(column.name for column in self._states)
        clock = replace(self._splitter.clock, zone=self._zone or self._splitter.clock.zone)
        self.outline = Run("", names, np.empty(0), np.empty((0, len(names))), clock, period, None, units, states)
        self._unshared = [run for run in (self._runs or {}).values() if isinstance(run, Tags) and not run.shared][:1]
        if self._unshared:
            table.note("The tags do not share their times. Each row has their latest values (settings: period, hold).")

    def pace(self, target: float) -> float:
        """The period of the rows that `chunks` gives when those of `target` are wanted."""
        own = self._unshared[0].pace(target) if self._unshared else self.outline.period
        return own if own > 0 else target

    def run_names(self, name: str) -> list[str]:
        """The names of its runs, if the table's is `name`."""
        return [f"{name}/{key}" for key in self.runs] if len(self.runs) > 1 else [name]

    def forget(self) -> None:
        """Free its memory. It is read again when it is needed."""
        self._runs = None
        self.table.forget()

    def chunks(self, name: str, target: float, labeller: Labeller, wary: bool) -> Iterator[Run]:
        """Its runs in time order. If `wary`, rows that an unnamed label column marks are left out."""
        for key, run in zip(self.runs, self.run_names(name), strict=True):
            named = replace(self.outline, name=run, period=self.pace(target))
            for track in self._rows(key, named.period):
                values = np.empty((len(track), len(self._states)))
                place = {column: j for j, column in enumerate(track.columns)}
                for at, (column, words) in enumerate(self._states.items()):
                    values[:, at] = column.readings(track.values[place[column]], track.codes[place[column]], words)
                yield replace(
                    named, time=np.array(track.time), values=values, labels=self._labels(track, labeller, wary)
                )

    def _survey(self) -> tuple[float, list[Track] | None]:
        """Count what each column holds. Gives the period, and the pieces if they are few enough to keep."""
        wide, kept, steps = self._splitter.layout.kind == "wide", [], []
        self.cells, self._busy, last, ordered, gaps = 0, 0, -np.inf, wide, []
        for piece in self._splitter.pieces():
            self._sizes[piece.run, piece.columns] += len(piece)
            self.cells += piece.values.size
            for column, values, codes in zip(piece.columns, piece.values, piece.codes, strict=True):
                column.count(values, codes, self.settings.sentinels)
            if wide:
                sensors = [column.role == "reading" for column in piece.columns]
                self._busy += int((piece.codes[sensors] != EMPTY).any(axis=0).sum())
                ordered, last = ordered and bool((np.diff(piece.time, prepend=last) > 0).all()), piece.time[-1]
                steps.append((align.usual_step(piece.time), len(piece)))
                widest = np.diff(piece.time, prepend=piece.time[0]).argmax()
                gaps.append(piece.time[max(widest - 1, 0) : widest + 1].copy())
            elif self.cells > limits.SAMPLES:
                raise InputError(
                    f"{self.place} has over {limits.SAMPLES:,} samples. Split it, or export a column per tag."
                )
            if not wide or self.cells <= limits.KEPT:
                kept.append(piece)
        if not self._sizes:
            raise NotData(
                f"{self.place} has no column of readings, or no rows with a time. Check that it is the right file."
            )
        clock, large = self._splitter.clock, wide and self.cells > limits.KEPT
        local = clock.kind == "dated" and not clock.zone and self.settings.timezone
        fullest = max(
            (one.counts.sum() - one.counts[EMPTY] for one in piece.columns if one.role == "reading"), default=0
        )
        self._sparse = wide and clock.kind != "rows" and fullest < 0.6 * self._busy
        self._streamed = large and ordered and len(self._sizes) == 1 and not local and not self._sparse
        if self._streamed:
            self.span = kept[0].time[0] if kept else gaps[0][0], last
            self._note_gaps(gaps, align.commonest(steps))
        return align.commonest(steps), None if large else kept

    def _choose_channels(self, wanted: Sequence[str]) -> dict[Column, tuple[str, ...]]:
        """The columns that hold numbers or states, with their states, and a note of all that is missing data."""
        columns = [column for column in self._columns if column.role == "reading"]
        expected = set(match([column.name for column in columns], list(dict.fromkeys(wanted))))
        chosen, reasons, affected = {}, Counter[str](), []
        for j, column in enumerate(columns):
            words = column.states(j in expected)
            if (
                words
                or column.counts[NUMBER] > max(column.counts[NUMBER + 3 :].sum() / 1000, 0)
                or not any(self.table.names)
            ):
                chosen[column] = words
                lost = {word: count for word, count in column.text.items() if word.casefold() not in words}
                lost |= {f"{mark:g}": count for mark, count in column.sentinels.items()}
                reasons.update(lost)
                affected += [column.name] * bool(lost)
        if not any(words or column.counts[NUMBER] for column, words in chosen.items()):
            raise NotData(
                f"{self.place} has no column of readings. Check that it is the right file, and its separator."
            )
        if idle := [one.name for one in columns if one not in chosen and (one.text or one.name in self.table.names)]:
            self.table.note(f"Left out, as they hold no readings: {listed(idle)}.")
        if reasons:
            causes = ", ".join(f"{word[:40]!r} ({count:,})" for word, count in reasons.most_common(6))
            setting = " (setting: sentinels)" * any(column.sentinels for column in chosen)
            self.table.note(f"Read as missing data: {causes}, in {listed(affected)}{setting}.")
        if any(word.casefold() == CUT_SHORT for word in reasons):
            self.table.note("The export is cut short: it says 'Resize to show all values'.")
        return chosen

    def _note_gaps(self, times: Iterable[Array], period: float) -> None:
        if any(after_gap(time, period)[1:].any() for time in times):
            self.table.note("Gaps in time end every window: the rows after one start afresh.")

    def _arranged(self, kept: list[Track] | None = None) -> dict[str, Track | Tags]:
        if self._runs is None:
            runs, self._zone = arrange(kept or self._splitter.pieces(), self._sizes, self._splitter)
            self._runs = {}
            for key, tracks in runs.items():
                if self._sparse:  # each tag has rows of its own
                    tracks = [tracks[0].only(j)[codes != EMPTY] for j, codes in enumerate(tracks[0].codes)]
                wide = self._splitter.layout.kind == "wide" and not self._sparse
                self._runs[key] = tracks[0] if wide else Tags(tracks, self.place)
        return self._runs

    def _rows(self, key: str, period: float) -> Iterator[Track]:
        run = None if self._streamed else self._arranged()[key]
        if isinstance(run, Tags):
            return run.rows(period, self._columns, self.settings.hold)

        def slices() -> Iterator[Track]:
            for whole in self._splitter.pieces() if run is None else [run]:
                step = align.chunk_rows(len(whole.columns))
                yield from (whole[at : at + step] for at in range(0, len(whole), step))

        return align.fill_slow(slices(), self._slow_columns(slices(), period))

    def _slow_columns(self, chunks: Iterator[Track], period: float) -> dict[int, float]:
        """The columns whose empty cells mean `as before`, each with the time for which that holds."""
        holed = [j for j, column in enumerate(self._columns) if column in self._states and column.counts[EMPTY]]
        if self.settings.hold is not None:
            return dict.fromkeys(holed, self.settings.hold)
        seen = {j: np.empty(0) for j in holed}
        while any(len(time) < align.HABIT for time in seen.values()) and (chunk := next(chunks, None)):
            seen = {j: np.r_[time, chunk.time[chunk.codes[j] != EMPTY]][: align.HABIT] for j, time in seen.items()}
        return {j: align.patience(time) for j, time in seen.items() if align.is_slow(time, period)}

    def _labels(self, track: Track, labeller: Labeller, wary: bool) -> Array | None:
        columns = list(zip(track.columns, track.codes, strict=True))
        for column, codes in columns:
            if column.role == "label":
                return labeller.of_column(column, codes)
        marks = [labeller.marks(column, codes) for column, codes in columns if column.role == "suspect" and wary]
        return np.array([HEALTHY, LEFT_OUT], object)[np.any(marks, axis=0).astype(int)] if marks else None


def _period(run: Track | Tags) -> float:
    return run.period if isinstance(run, Tags) else align.usual_step(run.time)
