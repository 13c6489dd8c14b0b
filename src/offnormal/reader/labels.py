"""Label columns to labels, and the channels that give them away."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Run
from offnormal.reader.cells import SWITCHES
from offnormal.reader.columns import EMPTY, OTHER, Column
from offnormal.reader.settings import ReadSettings

HEALTHY_WORDS = frozenset({"0", "false", "normal", "healthy", "ok", "no", "none", "no fault"})
_FEW = 30  # a channel with more values than this is a measurement


def bare_label(text: str) -> str:
    """`1.0` is the label `1`."""
    return re.sub(r"^([-+]?\d+)[.,]0*$", r"\1", text.strip())


def label_key(text: str) -> str:
    """The form in which labels are compared."""
    return bare_label(unicodedata.normalize("NFKC", text)).casefold().removesuffix(".")


class Labeller:
    """Gives each fault the spelling in which it was first met."""

    def __init__(self, settings: ReadSettings) -> None:
        self.healthy = HEALTHY_WORDS if settings.healthy is None else {label_key(settings.healthy)}
        self._spelled = dict.fromkeys(map(label_key, ("", *(settings.leave_out or ()))), LEFT_OUT)

    def label(self, text: str) -> str:
        key = label_key(text)
        return HEALTHY if key in self.healthy else self._spelled.setdefault(key, bare_label(text))

    def of_column(self, column: Column, codes: Array) -> Array:
        if column.counts[OTHER]:
            raise InputError(
                f"{column.table.place}: {column.name!r} has over 250 labels. Check that it is the right column."
            )
        labels = [self.label(word) if code > OTHER or not word else LEFT_OUT for word, code in column.words.items()]
        return np.array(labels, object)[codes]

    def marks(self, column: Column, codes: Array) -> Array:
        """The rows that a column marks as anything but healthy."""
        words = set(map(label_key, column.text))
        fine = HEALTHY_WORDS | self.healthy | {pair[0] for pair in (*SWITCHES, ("n", "y")) if words <= set(pair)}
        return np.array([code != EMPTY and label_key(word) not in fine for word, code in column.words.items()])[codes]


def giveaways(chunks: Iterable[Run]) -> tuple[list[str], list[str]]:
    """The channels that copy the label, and those that tell healthy rows from faulty ones almost as well."""
    tallies: dict[str, Counter[tuple[str, float]]] | None = None
    for chunk in chunks:
        tallies = {name: Counter() for name in chunk.channels} if tallies is None else tallies
        for j, name in enumerate(chunk.channels):
            if name in tallies and len(np.unique(chunk.values[:500, j])) > _FEW:
                del tallies[name]
        for label in set() if chunk.labels is None or not tallies else set(chunk.labels.tolist()) - {LEFT_OUT}:
            rows = chunk.values[chunk.labels == label]
            for name, tally in tallies.items():
                column = rows[:, chunk.channels.index(name)]
                values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
                tally.update({(label, value): n for value, n in zip(values.tolist(), counts.tolist(), strict=True)})
        if not (
            tallies := {name: tally for name, tally in tallies.items() if len({value for _, value in tally}) <= _FEW}
        ):
            break
    copies, telling = [], []
    for name, tally in (tallies or {}).items():
        healthy, faulty = Counter[float](), Counter[float]()
        for (label, value), count in tally.items():
            (healthy if label == HEALTHY else faulty)[value] += count
        if min(healthy.total(), faulty.total()) >= 20:
            overlap = sum(
                min(count / healthy.total(), faulty[value] / faulty.total()) for value, count in healthy.items()
            )
            if not overlap and len(tally) == len({label for label, _ in tally}):
                copies.append(name)
            elif overlap < 0.05:
                telling.append(name)
    return copies, telling
