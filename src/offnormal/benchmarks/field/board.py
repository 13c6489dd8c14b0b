"""The field benchmarks' tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from offnormal.benchmarks.cells import Result
from offnormal.benchmarks.field import injected, textbook
from offnormal.core.files import replacing

Figures = dict[str, Any]
DETECTION = ("detected %", "false rows %", "false events", "injected %")
NAMING = ("macro recall %", "normal called normal %", "normal given a name %")


def write_board(results: Sequence[Result], path: Path) -> str:
    """Whichever tables the finished cells make."""
    cells: defaultdict[str, list[Figures]] = defaultdict(list)
    for result in results:
        cells[result.name].append(result.figures)
    naming, studied, left_out = (cells.pop(name, []) for name in ("naming", "variants", "left-out"))
    recurring = cells.pop("by-occurrence", [])
    outlooks = [_outlook(name, cells.pop(name)) for name in ("ramps", "wear") if name in cells]
    tables = [*(_detection(cells) if "offnormal" in cells else []), *outlooks]
    for title, sets in (("Naming", naming), ("Naming, one occurrence left out", recurring)):
        tables += _naming(title, sets) if sets else []
    if studied:
        tables.append(_table(["Alone", *DETECTION, "sets that lose"], _ablation([one["variants"] for one in studied])))
    if left_out:
        names = ("called unknown %", "given a name %")
        tables.append(
            _table(["A fault that was not taught", *names], [["**Mean**", *(_mean(left_out, name) for name in names)]])
        )
    with replacing(path) as scratch:
        scratch.write_text(text := "\n".join(tables), encoding="utf-8")
    return text


def board(sets: Sequence[Figures]) -> list[Any]:
    """The sum of the false events over the sets, and the means of the other figures."""
    return [sum(one[name] for one in sets) if name == "false events" else _mean(sets, name) for name in DETECTION]


def _detection(methods: dict[str, list[Figures]]) -> list[str]:
    """The board, and offnormal's figures on each set."""
    ours = methods.pop("offnormal")
    alone = [one["alone"] for one in ours]
    small = [{name: one[name] for name in ("injected %", "injected by size %")} for one in alone]
    attended = [one["attended"] | found for one, found in zip(ours, small, strict=True)]
    rivals = {"offnormal, attended": attended, "offnormal, alone": alone}
    for method, sets in methods.items():
        choices = dict(zip(textbook.MARGINS, zip(*(one["margins"] for one in sets), strict=True), strict=True))
        margin = min(choices, key=lambda margin: abs(_false_rows(choices[margin]) - _false_rows(alone)))
        rivals[f"{method}, alone, with {margin:g} times its limit"] = list(choices[margin])
    sizes = [f"at {size:g} SD" for size in injected.SIZES]
    by_set = [
        [one["set"], *(figures[name] for name in DETECTION), one["alone"]["false rows %"]]
        for one, figures in zip(ours, attended, strict=True)
    ]
    return [
        _table(["Board", *DETECTION, *sizes], [[name, *board(sets), *_by_size(sets)] for name, sets in rivals.items()]),
        _table(["Attended", *DETECTION, "false rows alone %"], by_set),
    ]


def _naming(title: str, sets: list[Figures]) -> list[str]:
    """Each set's figures, and the confidence of all their names."""
    by_set = [[one["set"], *(one[name] for name in NAMING)] for one in sets]
    thirds = np.sum([one["thirds"] for one in sets], axis=0)
    by_third = [
        [name, int(rows), *(100 * np.array(sums) / max(rows, 1))]
        for name, (rows, *sums) in zip(("under 67", "67 to 83", "over 83"), thirds, strict=True)
    ]
    return [
        _table([title, *NAMING], [*by_set, ["**Mean**", *(_mean(sets, name) for name in NAMING)]]),
        _table(["Confidence %", "named rows", "mean confidence %", "right %"], by_third),
    ]


def _outlook(title: str, sets: list[Figures]) -> str:
    names = [name for name in sets[0] if name.endswith("%")]
    lines = [[one["set"], *(one[name] for name in names)] for one in sets if one["range holds %"] is not None]
    return _table([title.capitalize(), *names], [*lines, ["**Mean**", *(_mean(sets, name) for name in names)]])


def _false_rows(sets: Sequence[Figures]) -> float:
    return _mean(sets, "false rows %") or 0.0


def _by_size(sets: Sequence[Figures]) -> list[Any]:
    found = [one["injected by size %"] for one in sets if one["injected by size %"]]
    return list(np.mean(found, axis=0)) if found else [None] * len(injected.SIZES)


def _ablation(sets: list[dict[str, Figures]]) -> list[list[Any]]:
    """The board with each chart left out, and the sets that then find a point less of real or of injected faults."""

    def loses(one: dict[str, Figures], variant: str) -> bool:
        return any((one["all"][name] or 0) - (one[variant][name] or 0) >= 1 for name in ("detected %", "injected %"))

    variants = dict.fromkeys(name for one in sets for name in one)
    return [
        [
            name,
            *board([one.get(name, one["all"]) for one in sets]),
            sum(loses(one, name) for one in sets if name in one),
        ]
        for name in variants
    ]


def _mean(sets: Iterable[Figures], name: str) -> float | None:
    values = [one[name] for one in sets if one[name] is not None]
    return fmean(values) if values else None


def _cell(value: Any) -> str:
    return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value).replace("|", "\\|")


def _table(header: Sequence[str], lines: Iterable[Sequence[Any]]) -> str:
    return "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in [header, ["---"] * len(header), *lines])
