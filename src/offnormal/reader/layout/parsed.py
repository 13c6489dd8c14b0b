"""Tables as numbers, which are kept in memory or in a scratch file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Clock
from offnormal.reader import limits
from offnormal.reader.columns import Column

TRACKS = 2**14  # more than a table's columns: a reading's key is its run times this, plus its column


@dataclass
class Parsed:
    """A table as numbers, in the file's order.

    A row of `numbers()` has a time and a key, and then a cell for each column if `wide`, or else one reading.
    """

    place: str
    columns: list[Column]
    runs: list[str]  # what the run column says
    numbers: Callable[[], Array]
    wide: bool
    excerpt: list[list[str]]  # its first cells as they were understood, for a refusal
    channels: dict[Column, tuple[str, ...]] = field(default_factory=dict)  # the columns of readings, and their states
    unread: list[str] = field(default_factory=list)  # columns of a long table that might tell devices apart
    generic: str | None = None  # what its one channel was called, where that took the name of the file
    clock: Clock = field(default_factory=Clock)
    in_order: bool = False  # it has one run, whose times never fall, and in a wide table always rise
    steps: Array = field(default_factory=lambda: np.empty(0))  # a fair sample of those from line to line
    of_day: bool = False  # its times may be those of a day, which start again at midnight
    shifts: list[tuple[float, float]] = field(default_factory=list)  # wall times, each with its offset from UTC
    zone: str | None = None  # of its local times, where the header gives one
    notes: dict[str, None] = field(default_factory=dict)

    def note(self, text: str) -> None:
        self.notes[text] = None


class Spool:
    """Keeps the numbers of all tables. Past `limits.KEPT` cells they go to a scratch file, which has no name."""

    def __init__(self) -> None:
        self._room = limits.KEPT
        self._file: IO[bytes] | None = None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def keep(self, blocks: Iterable[Array]) -> Callable[[], Array]:
        """Gives what to call for the rows. Each call maps them afresh, so that those read leave the memory."""
        held, rows = list[Array](), 0
        start = self._file.tell() if self._file else 0
        for block in blocks:
            held.append(block)
            rows += len(block)
            self._room -= block.size
            if self._room < 0:
                file = self._write(held)
        if held or not rows:
            whole = held[0] if len(held) == 1 else np.concatenate(held or [np.empty((0, 3))])
            return lambda: whole
        shape = rows, block.shape[1]
        return lambda: np.asarray(np.memmap(file, float, "r", start, shape))

    def _write(self, blocks: list[Array]) -> IO[bytes]:
        """Move the blocks from the list to the scratch file, and give that file."""
        try:
            self._file = self._file or TemporaryFile()  # noqa: SIM115
            while blocks:
                self._file.write(np.ascontiguousarray(blocks.pop(0)).data)
            self._file.flush()
        except OSError as error:
            cure = "Set TMPDIR to a folder with room."
            raise InputError(f"Cannot write a scratch file: {error.strerror}. {cure}") from None
        return self._file
