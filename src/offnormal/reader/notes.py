"""What was read and what was assumed, for the user."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from offnormal.core.run import Run
from offnormal.reader.clock import format_time
from offnormal.reader.names import listed


def describe(chunks: Iterable[Run]) -> dict[str, Any]:
    """The facts that `inspect` shows, as plain values. It takes runs, or a stream of chunks."""
    names, notes, labels = set[str](), dict[str, None](), Counter[str]()
    ends, rows, missing = [], 0, np.int64(0)
    for run in chunks:
        names.add(run.name)
        notes |= dict.fromkeys(run.notes)
        labels.update([] if run.labels is None else run.labels.tolist())
        ends += [(run.time[0], run.clock), (run.time[-1], run.clock)]
        rows, missing = rows + len(run), missing + np.isnan(run.values).sum(axis=0)
    first, last = (end(ends, key=lambda one: one[0]) for end in (min, max))
    return {
        "runs": len(names),
        "rows": rows,
        "channels": list(run.channels),
        "period_s": None if run.clock.kind == "rows" else run.period * (run.clock.seconds or 1),
        "first": format_time(np.array([first[0]]), first[1])[0],
        "last": format_time(np.array([last[0]]), last[1])[0],
        "units": dict(run.units),
        "states": {name: list(words) for name, words in run.states.items()},
        "missing": {name: int(n) for name, n in zip(run.channels, np.atleast_1d(missing), strict=True) if n},
        "labels": {label or "(left out)": count for label, count in labels.items()},
        "notes": list(notes),
    }


def addressed(names: Sequence[str], notes: Sequence[list[str]]) -> list[list[str]]:
    """Each table's notes, naming the tables that a note is about unless it is about all."""
    about = defaultdict(list)
    for name, own in zip(names, notes, strict=True):
        for note in own:
            about[note].append(name)
    spoken = {}
    for note, some in about.items():
        more = f" and {len(some) - 3:,} more" if len(some) > 3 else ""
        spoken[note] = note if len(some) == len(names) else f"{', '.join(some[:3])}{more}: {note}"
    return [[spoken[note] for note in own] for own in notes]


def on_labels(absent: str | None, suspects: Sequence[str], labelled: bool) -> list[str]:
    notes = [f"There is no column {absent!r}, so the rows count as healthy."] if absent else []
    if suspects:
        cure = "" if labelled else " Rows that they mark are left out: give --label-column to learn their faults."
        notes.append(f"Labels are not sensors: {listed(suspects)} (settings: keep, ignore).{cure}")
    return notes


def on_totals(dropped: Sequence[str]) -> list[str]:
    return [f"Left out, as running totals that only rise: {listed(dropped)} (setting: keep)."] if dropped else []


def on_giveaways(dropped: Sequence[str], telling: Sequence[str]) -> list[str]:
    notes = [f"Left out, as copies of the label: {listed(dropped)} (setting: keep)."] if dropped else []
    if telling:
        cure = "If they are filled in after the fact, a model that uses them fails when live (setting: ignore)."
        notes.append(f"These nearly give the label away: {listed(telling)}. {cure}")
    return notes
