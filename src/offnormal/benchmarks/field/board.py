"""The field benchmarks' tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from offnormal.benchmarks.cells import Result
from offnormal.core.files import replacing

Figures = dict[str, Any]
DETECTION = ("detected %", "false rows %", "false events")
NAMING = ("macro recall %", "normal called normal %", "normal given a name %")


def write_board(results: Sequence[Result], path: Path) -> str:
    """Whichever tables the finished cells make."""
    cells: defaultdict[str, list[Figures]] = defaultdict(list)
    for result in results:
        cells[result.name].append(result.figures)
    naming, studied, left_out = (cells.pop(name, []) for name in ("naming", "variants", "left-out"))
    tables = [_detection(cells)] if cells else []
    if naming:
        lines = [[one["set"], *(one[name] for name in NAMING)] for one in naming]
        tables.append(_table(["Naming", *NAMING], [*lines, ["**Mean**", *(_mean(naming, name) for name in NAMING)]]))
        thirds = np.sum([one["thirds"] for one in naming], axis=0)
        lines = [
            [name, int(rows), *(100 * np.array(sums) / max(rows, 1))]
            for name, (rows, *sums) in zip(("lowest", "middle", "highest"), thirds, strict=True)
        ]
        tables.append(_table(["Third of the confidence", "named rows", "mean confidence %", "right %"], lines))
    if studied:
        tables.append(_table(["Statistics", *DETECTION], _variants([one["variants"] for one in studied])))
    if left_out:
        names = ("called unknown %", "given a name %")
        tables.append(
            _table(["A fault that was not taught", *names], [["**Mean**", *(_mean(left_out, name) for name in names)]])
        )
    with replacing(path) as scratch:
        scratch.write_text(text := "\n".join(tables), encoding="utf-8")
    return text


def board(sets: Sequence[Figures]) -> list[Any]:
    """The means of the first two figures over the sets, and the sum of the third."""
    return [_mean(sets, DETECTION[0]), _mean(sets, DETECTION[1]), sum(one[DETECTION[2]] for one in sets)]


def _detection(methods: dict[str, list[Figures]]) -> str:
    by_set: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for method, sets in methods.items():
        for one in sets:
            by_set[one["set"]][method] = " / ".join(_cell(one[name]) for name in DETECTION[:2])
    boards = [board(sets) for sets in methods.values()]
    lines = [[name, *(told.get(method) for method in methods)] for name, told in by_set.items()]
    lines += [
        ["**Board**", *(" / ".join(map(_cell, one[:2])) for one in boards)],
        ["False events", *(one[2] for one in boards)],
    ]
    return _table(["Detected / false rows, %", *methods], lines)


def _variants(sets: list[dict[str, Figures]]) -> list[list[Any]]:
    """The last line judges each set by the candidate that did best on the others."""
    candidates = [name for name in sets[0] if name.startswith("candidate")]

    def worth(candidate: str, left_out: dict[str, Figures]) -> float:
        detected, false, events = board([one[candidate] for one in sets if one is not left_out])
        return float((detected or 0) - 2 * (false or 0) - events / 20)

    chosen = [one[max(candidates, key=lambda name, one=one: worth(name, one))] for one in sets]  # type: ignore[misc]
    lines = [[name, *board([one[name] for one in sets])] for name in sets[0] if name not in candidates]
    return [*lines, ["limits chosen by leaving one set out", *board(chosen)]]


def _mean(sets: Iterable[Figures], name: str) -> float | None:
    values = [one[name] for one in sets if one[name] is not None]
    return fmean(values) if values else None


def _cell(value: Any) -> str:
    return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value).replace("|", "\\|")


def _table(header: Sequence[str], lines: Iterable[Sequence[Any]]) -> str:
    return "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in [header, ["---"] * len(header), *lines])
