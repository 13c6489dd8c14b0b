"""Running a benchmark's cells, here or on Dask, and writing their figures."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from statistics import fmean
from typing import Any

from offnormal.benchmarks import BENCHMARKS
from offnormal.benchmarks.cells import Cell, Options, Result, finished, folder_of, measure
from offnormal.core.errors import InputError
from offnormal.core.files import prepare, replacing
from offnormal.fleet.cluster import connect, spread


def plan(name: str, options: Options) -> list[Cell]:
    """A benchmark's cells."""
    if name not in BENCHMARKS:
        raise InputError(f"There is no benchmark called {name!r}. Choose from {', '.join(BENCHMARKS)}.")
    module, function = BENCHMARKS[name].split(":")
    try:
        cells = getattr(import_module(module), function)
    except ModuleNotFoundError:
        import_module("offnormal.nets")  # says how to install that extra, if it is what is missing
        raise
    return list(cells(options))


def run_benchmark(name: str, options: Options, patterns: Sequence[str] = ("*",), scheduler: str | None = None) -> str:
    """Run a benchmark, as the command `benchmark` does. A network that this process has registered can take part.

    Args:
        name: The name of the benchmark.
        options: An `Options` of `offnormal.benchmarks.cells`, with the `output` folder and perhaps the `budget`,
            `source` and `device`.
        patterns: Run only the cells that match one of these. Every finished cell is written out.
        scheduler: The address of a Dask scheduler, or `local`.

    Returns:
        The results, as a table in Markdown.

    Example:
        >>> from pathlib import Path
        >>> from offnormal.benchmarks.cells import Options
        >>> from offnormal.benchmarks.runner import run_benchmark
        >>> table = run_benchmark("cstr", Options(Path("runs"), budget="quick"))
    """
    cells = plan(name, options)
    prepare(options.output / "results.json")
    results, errors = run_cells(cells, options, patterns, scheduler)
    table = write_results(name, options, cells, results)
    # A benchmark's module may add pages of its own, and give a better table.
    publish = getattr(import_module(BENCHMARKS[name].split(":")[0]), "publish", None)
    if publish and results:
        table = publish(results, options) or table
    if errors:
        raise errors[0]
    return table


def choose(cells: Sequence[Cell], patterns: Sequence[str]) -> list[Cell]:
    """The cells whose name or title matches a shell pattern, in the order of the patterns."""
    chosen: dict[str, Cell] = {}
    for pattern in patterns:
        matches = [cell for cell in cells if fnmatchcase(cell.name, pattern) or fnmatchcase(cell.title, pattern)]
        if not matches:
            raise InputError(f"No cell matches {pattern!r}. See their names with --list.")
        chosen |= {cell.title: cell for cell in matches}
    return list(chosen.values())


def run_cells(
    cells: Sequence[Cell], options: Options, patterns: Sequence[str] = ("*",), scheduler: str | None = None
) -> tuple[list[Result], list[Exception]]:
    """All finished cells, chosen now or before, and the errors of those that failed. A failure stops no other."""
    output = options.output.resolve()
    folders = {cell.title: folder_of(cell) for cell in cells}
    results = {title: finished(output, folder) for title, folder in folders.items()}
    chosen = choose(cells, patterns)
    pending = [cell for cell in chosen if results[cell.title] is None]
    minutes = sum(cell.seconds for cell in pending) / 60
    estimate = f", in roughly {max(round(minutes), 1)} min of one core" if minutes else ""
    print(f"Cells: {len(chosen) - len(pending)} already done, {len(pending)} to run{estimate}.", file=sys.stderr)
    jobs = {cell.title: partial(measure, cell, output, folders[cell.title]) for cell in pending}
    errors = []
    for number, (title, outcome) in enumerate(_outcomes(jobs, scheduler), 1):
        if isinstance(outcome, Exception):
            errors.append(outcome)
            news = f"failed: {outcome}"
        else:
            results[title], news = outcome, f"{outcome.seconds:.0f} s"
        print(f"[{number}/{len(jobs)}] {title}: {news}", file=sys.stderr)
    return [result for result in results.values() if result is not None], errors


def _outcomes(
    jobs: Mapping[str, Callable[[], Result]], scheduler: str | None
) -> Iterator[tuple[str, Result | Exception]]:
    if scheduler and jobs:
        with connect(scheduler) as client:
            yield from spread(client, jobs)
        return
    for title, job in jobs.items():
        try:
            yield title, job()
        except Exception as error:  # raised again once the other cells have run
            yield title, error


def write_results(name: str, options: Options, cells: Sequence[Cell], results: Sequence[Result]) -> str:
    """`results.json` with every figure, and `results.md` with the mean of each that is one number."""
    numbers: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        for figure, value in result.figures.items():
            if isinstance(value, int | float):
                numbers[result.name][figure].append(value)
    lines = [f"# {name}", "", f"Budget: {options.budget}. Finished cells: {len(results)} of {len(cells)}."]
    if options.quick:
        lines.append("A quick run only proves that the cells run: do not publish its figures.")
    lines += ["", "| Cell | Figure | Mean | Range | Cells |", "|---|---|---|---|---|"]
    for cell, figures in numbers.items():
        for figure, values in figures.items():
            extremes = f"{min(values):.5g} to {max(values):.5g}" if len(values) > 1 else ""
            lines.append(f"| {cell} | {figure} | {fmean(values):.5g} | {extremes} | {len(values)} |")
    record: dict[str, Any] = {
        "benchmark": name,
        "budget": options.budget,
        "unfinished": len(cells) - len(results),
        "means": {cell: {key: fmean(values) for key, values in figures.items()} for cell, figures in numbers.items()},
        "cells": [vars(result) for result in results],
    }
    table = "\n".join(lines) + "\n"
    for file, text in (("results.json", json.dumps(record, indent=1)), ("results.md", table)):
        with replacing(options.output / file) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return table
