"""The first pass over a table: what each column holds, and whether the rows are in order."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence

import numpy as np

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.align import usual_step
from offnormal.reader.cells import CUT_SHORT, is_missing
from offnormal.reader.columns import EMPTY, Column
from offnormal.reader.names import listed, match
from offnormal.reader.ordering import Key
from offnormal.reader.table import NotData, Table
from offnormal.reader.tracks import Splitter, Track


class Census:
    """A wide table is `sparse` if each tag has rows of its own. It `streams` if it is large and needs no sorting."""

    def __init__(self, splitter: Splitter) -> None:
        self.wide, place = splitter.layout.kind == "wide", splitter.table.place
        self.sizes: Counter[Key] = Counter()
        self.periods: list[tuple[float, int]] = []
        self.cells, self.span, self.widest = 0, (np.inf, -np.inf), 0.0
        self._rising, self._busy, self._pieces = True, 0, deque[Track]()
        for piece in splitter.pieces():
            self._add(piece, splitter.settings.sentinels)
            plain = self.wide and self._rising and len(self.sizes) == 1
            if not plain and (self.sizes.total() if self.wide else self.cells) > limits.SAMPLES:
                raise InputError(
                    f"{place} has more than {limits.SAMPLES:,} samples to put in order. "
                    "Split it, or export it in time order with a column for each tag."
                )
        if not self.sizes:
            raise NotData(
                f"{place} has no column of readings, or no rows with a time. Check that it is the right file."
            )
        clock, columns = splitter.clock, filter(None, splitter.columns.values())
        filled = [one.counts.sum() - one.counts[EMPTY] for one in columns if one.role == "reading"]
        self.sparse = self.wide and clock.kind != "rows" and max(filled, default=0) < 0.6 * self._busy
        local = clock.kind == "dated" and not clock.zone and splitter.settings.timezone
        self.streams = plain and not (self._pieces or self.sparse or local)

    def take_pieces(self) -> Iterator[Track] | None:
        """The pieces that were read, if there was room to keep them. Each is let go as it is given."""
        return (self._pieces.popleft() for _ in range(len(self._pieces))) if self._pieces else None

    def _add(self, piece: Track, sentinels: tuple[float, ...] | None) -> None:
        self.sizes[piece.run, piece.columns] += len(piece)
        self.cells += piece.values.size
        for column, values, codes in zip(piece.columns, piece.values, piece.codes, strict=True):
            column.count(values, codes, sentinels)
        self._pieces.append(piece)
        if self.wide:
            steps = np.diff(piece.time, prepend=self.span[1])
            self._rising, self.widest = self._rising and steps.min() > 0, steps[steps < np.inf].max(initial=self.widest)
            self.span = min(self.span[0], piece.time[0]), piece.time[-1]
            self.periods.append((usual_step(piece.time), len(piece)))
            sensors = [column.role == "reading" for column in piece.columns]
            self._busy += int((piece.codes[sensors] != EMPTY).any(axis=0).sum())
            if self.cells > limits.KEPT:
                self._pieces.clear()


def choose_channels(columns: Sequence[Column], table: Table, wanted: Sequence[str]) -> dict[Column, tuple[str, ...]]:
    """The columns that hold numbers or states, each with its states. Notes say what is missing data, and why."""
    columns = [column for column in columns if column.role == "reading"]
    expected = set(match([column.name for column in columns], list(dict.fromkeys(wanted))))
    states = {column: column.states(j in expected) for j, column in enumerate(columns)}
    chosen = {column: words for column, words in states.items() if words or column.holds_numbers()}
    if not chosen:
        raise NotData(f"{table.place} has no column of readings. Check that it is the right file, and its separator.")
    if not any(table.names):  # matched by their order, so an empty one keeps its place
        chosen = {
            column: words for column, words in states.items() if column in chosen or all(map(is_missing, column.text))
        }
    if idle := [one.name for one in columns if one not in chosen and (one.text or not one.name.startswith("column_"))]:
        table.note(f"Left out, as they hold no readings: {listed(idle)}.")
    reasons, affected = Counter[str](), []
    for column, words in chosen.items():
        lost = {word: count for word, count in column.text.items() if word.casefold() not in words}
        lost |= {f"{mark:g}": count for mark, count in column.sentinels.items()}
        reasons.update(lost)
        affected += [column.name] * bool(lost)
    if reasons:
        causes = ", ".join(f"{word[:40]!r} ({count:,})" for word, count in reasons.most_common(6))
        setting = " (setting: sentinels)" * any(column.sentinels for column in chosen)
        table.note(f"Read as missing data: {causes}, in {listed(affected)}{setting}.")
    if any(word.casefold() == CUT_SHORT for word in reasons):
        table.note("The export is cut short: it says 'Resize to show all values'.")
    return chosen
