"""Which cells of a quality column say that their reading is bad."""

import re

import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.ingest.cells import is_missing
from offnormal.ingest.labels import label_key
from offnormal.ingest.names import listed
from offnormal.ingest.table import Table, texts

_GOOD = re.compile(r"good.*|ok|valid|normal|")
_BAD = re.compile(r"(bad|uncertain|questionable|suspect|stale|doubtful|fail|not).*")


class Quality:
    """Words are understood. Numbers contradict each other between systems, so they are never guessed."""

    def __init__(self, table: Table, good: tuple[str, ...]) -> None:
        self.table, self.good = table, {label_key(word) for word in good}
        self.codes: dict[str, None] = {}

    def bad(self, block: pl.DataFrame, column: int) -> Array:
        cells = texts(block.to_series(column)).fill_null("")
        name = self.table.names[column]
        return cells.is_in([word for word in cells.unique() if self._is_bad(label_key(word), name)]).to_numpy()

    def _is_bad(self, word: str, name: str) -> bool:
        if word in self.good or _GOOD.fullmatch(word):
            return False
        if self.good or _BAD.fullmatch(word) or is_missing(word):
            return True
        self.codes[word] = None
        if len(self.codes) > 1:
            raise InputError(
                f"{self.table.place}: the quality in {name!r} is {listed(sorted(self.codes))}, and systems differ on "
                "which is good. Set good_quality under [read], such as good_quality = [192]."
            )
        self.table.note(f"The only quality code is {word!r}, which was taken as good (setting: good_quality).")
        return False
