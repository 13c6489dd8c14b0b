"""What was read and what was assumed, for the user."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from offnormal.core.run import Run
from offnormal.reader.time.clock import format_time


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
