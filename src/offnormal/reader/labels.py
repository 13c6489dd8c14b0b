"""Label columns to labels."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, SERVICED, Array
from offnormal.reader.cells import SWITCHES
from offnormal.reader.columns import OTHER, Column
from offnormal.reader.settings import ReadSettings

HEALTHY_WORDS = frozenset({"0", "false", "normal", "healthy", "ok", "no", "none", "no fault"})


def bare_label(text: str) -> str:
    """`1.0` is the label `1`."""
    return re.sub(r"^([-+]?\d+)[.,]0*$", r"\1", text.strip())


def label_key(text: str) -> str:
    """The form in which labels are compared."""
    return bare_label(unicodedata.normalize("NFKC", text)).casefold().removesuffix(".")


class Labeller:
    """Gives each fault the spelling in which it was first met.

    With `suspects`, columns that only look like labels count too.
    """

    def __init__(self, settings: ReadSettings, suspects: bool) -> None:
        self._suspects = suspects
        self.healthy = HEALTHY_WORDS if settings.healthy is None else {label_key(settings.healthy)}
        self._spelled = dict.fromkeys(map(label_key, ("", *(settings.leave_out or ()))), LEFT_OUT)
        self._spelled.setdefault(SERVICED, SERVICED)

    def label(self, text: str) -> str:
        key = label_key(text)
        return HEALTHY if key in self.healthy else self._spelled.setdefault(key, bare_label(text))

    def of_rows(self, columns: Sequence[Column], cells: Array) -> Array | None:
        """The labels in the column that was named, or else LEFT_OUT where any other marks a row as not healthy."""
        marks = []
        for column, codes in zip(columns, cells.T, strict=True):
            if column.role == "label":
                if "\0other" in column.text:
                    raise InputError(
                        f"{column.place}: {column.name!r} has over 250 labels. Check that it is the right column."
                    )
                labels = [LEFT_OUT if code <= OTHER else self.label(word) for word, code in column.words.items()]
                return column.meanings(codes, labels, self.label(""), object)
            words = set(map(label_key, column.text))
            fine = HEALTHY_WORDS | self.healthy | {pair[0] for pair in (*SWITCHES, ("n", "y")) if words <= set(pair)}
            marks.append(column.meanings(codes, [label_key(word) not in fine for word in column.words], False, bool))
        if not marks or not self._suspects:
            return None
        return np.array([HEALTHY, LEFT_OUT], object)[np.any(marks, axis=0).astype(int)]
