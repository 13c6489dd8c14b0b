"""Quality columns, and which of their cells say that a reading is bad."""

import re
from collections import Counter

import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.reader.cells import is_missing
from offnormal.reader.labels import label_key
from offnormal.reader.layout.preview import Preview
from offnormal.reader.names import channel_key, clean, listed
from offnormal.reader.table import Table, each_spelling

QUALITY = re.compile(r"(?i)(.*?)[ ._:/-]{0,3}(quality|validity|status|(?<![a-z])(?:q|qc|flag|is ?good))(?: ?code)?")
_WORDED = re.compile(r"(?i)good|bad|uncertain|\{(ok|fault|down|stale)")
_GOOD = re.compile(r"good.*|ok|valid|normal|")
_BAD = re.compile(r"(bad|uncertain|questionable|suspect|stale|doubtful|fail|not).*")


def says_bad(quality: str) -> bool:
    """Whether a quality is one of the words for a reading that cannot be used."""
    return bool(_BAD.match(quality.strip().lower()))


def take_qualities(preview: Preview) -> dict[int, int]:
    """The quality column of each reading that has one. `Pump Status` in 0 and 1, or a product's `Quality`, is none."""
    names, given = preview.table.names, bool(preview.settings.good_quality)
    readings = {channel_key(re.sub(r"(?i)[ ._]value$", "", names[j])): j for j in preview.free if names[j]}
    counts, found = Counter(names), dict[int, list[int]]()  # for a column of qualities, the readings that it is about
    for j in preview.free:
        if j in preview.kept or not (named := QUALITY.fullmatch(names[j][:300])):
            continue
        tag, word = named.groups()
        owner, repeated = readings.get(channel_key(tag)), counts[names[j]] > 1
        worded = any(map(_WORDED.match, preview.sample(j)))
        coded = word.lower() in ("quality", "validity") and (given or owner is not None or repeated)
        if not (worded or coded or (given and not tag)):
            continue
        if owner is not None:
            found[j] = [owner]
        else:
            found[j] = [j - 1] if tag or repeated else preview.free
    preview.take(list(found))
    return {owner: j for j, owners in found.items() for owner in owners}


def only_says_quality(preview: Preview, j: int) -> bool:
    """Whether a column such as `Status` has no words but those for good and bad readings, such as `OK`."""
    if preview.kinds[j] != "word" or not QUALITY.fullmatch(preview.names[j][:300]):
        return False
    words = (label_key(str(cell)) for cell in preview.cells[j].drop_nulls().unique())
    return all(_GOOD.fullmatch(word) or _BAD.fullmatch(word) for word in words)


class Quality:
    """Words are understood. Numbers contradict each other between systems, so they are never guessed."""

    def __init__(self, table: Table, good: tuple[str, ...]) -> None:
        self.table, self.good = table, {label_key(word) for word in good}
        self.codes: dict[str, None] = {}

    def bad(self, block: pl.DataFrame, column: int) -> Array:
        name = self.table.names[column]
        return each_spelling(block.to_series(column), lambda word: self._is_bad(label_key(clean(word)), name))

    def _is_bad(self, word: str, name: str) -> bool:
        if word.startswith("{") and not self.good:  # Niagara's flags. A point in alarm still reads true
            return bool(re.search("fault|down|stale|disabled|null", word))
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
