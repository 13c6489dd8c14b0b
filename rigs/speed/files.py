"""The commands that take files, each timed as a whole process with the threads that a user would have."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import psutil

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.process import QUICK_FAULTS, scored
from offnormal.benchmarks.trial import fit_options, shared_model
from offnormal.datasets import catalog
from offnormal.datasets.tennessee import FAULTS_17
from offnormal.reader import format_time

FILES, MISSING = 300, 0.1  # the files of a folder, and the share of empty cells
FEW, MANY = 100, 1000  # the rows of a short job, and of one that is worth compiling for
Command = Sequence[object]  # the arguments of Python


class Cost(NamedTuple):
    seconds: float
    processor: float  # seconds, over all threads
    peak: int  # resident bytes


def cells(options: Options) -> list[Cell]:
    quick, cell = options.quick, partial(Cell, code=(".",))
    data = {"source": catalog.locate("te-braatz", options.source), "fit": fit_options(options, 0)}
    plain, taught = data | {"faults": ()}, data | {"faults": QUICK_FAULTS if quick else FAULTS_17}
    long, rounds = {"rows": 5000 if quick else 5_000_000}, 1 if quick else 3
    return [
        cell("long-file", long_file, plain | long, 70),
        cell("long-file-faults", long_file, taught | long, 120),
        cell("file-forms", file_forms, plain | {"rows": 3000 if quick else 1440 * FILES, "rounds": rounds}, 80),
        cell("later-start", later_start, taught | {"rounds": 2 * rounds - 1}, 10),
        cell("first-start", first_start, taught | {"compiling": not quick}, 40),
        cell("first-fit", first_fit, {"source": data["source"]}, 90),
        cell("commands", commands, plain | {"rows": 1000 if quick else 200_000}, 50),
    ]


def long_file(folder: Path, rows: int, **data: Any) -> dict[str, Any]:
    """`diagnose` against Polars parsing the same CSV file, and against itself on a tenth of the rows."""
    with _Bench.made(folder, **data) as bench:
        short = _cost(bench.diagnose(bench.write(rows // 10)))
        path = bench.write(rows)
        long, (parse,) = _cost(bench.diagnose(path)), _in_turn(2, _parse(path))
    return {
        "times Polars parsing it": long.seconds / parse.seconds,
        "the same in processor time": long.processor / parse.processor,
        "times the seconds of a tenth": long.seconds / short.seconds,
        "times the peak memory of a tenth": long.peak / short.peak,
        "rows a second": rows / long.seconds,
        "peak MB": long.peak / 1e6,
        "rows": rows,
    }


def file_forms(folder: Path, rows: int, rounds: int, **data: Any) -> dict[str, Any]:
    """`diagnose` on the same rows in other forms, against one wide file."""
    with _Bench.made(folder, **data) as bench:
        table, rng = bench.table(0, rows), np.random.default_rng(0)
        one, many, holed, long = (bench.home / name for name in ("one.csv", "many", "holed.csv", "long.csv"))
        table.write_csv(one)
        many.mkdir()
        for day, part in enumerate(table.iter_slices(rows // FILES)):
            part.write_csv(many / f"{day}.csv")
        holes = (cells.set(pl.Series(rng.random(rows) < MISSING), None) for cells in table.drop("time"))
        table.with_columns(holes).write_csv(holed)
        table.unpivot(index="time", variable_name="tag").sort("time", maintain_order=True).write_csv(long)
        usual, *others = _in_turn(rounds, *map(bench.diagnose, (one, many, holed, long)))
    names = f"in {FILES} files", f"with {MISSING:.0%} of the cells missing", "as a long table"
    ratios = {f"{name}, times one file": one.seconds / usual.seconds for name, one in zip(names, others, strict=True)}
    return ratios | {"seconds for one file": usual.seconds, "rows": rows}


def later_start(folder: Path, rounds: int, **data: Any) -> dict[str, Any]:
    """`diagnose` on a few rows, against the import of the libraries that it stands on."""
    with _Bench.made(folder, **data) as bench:
        ours, bare = _in_turn(rounds, bench.diagnose(bench.write(FEW)), ["-c", "import numpy, polars, numba"])
    return {"times the import": ours.seconds / bare.seconds, "seconds": ours.seconds, "import seconds": bare.seconds}


def first_start(folder: Path, compiling: bool, **data: Any) -> dict[str, Any]:
    """`diagnose` on a few rows with nothing compiled, as after an install, against the same once all is compiled."""
    with _Bench.made(folder, **data) as bench:
        command, fresh = bench.diagnose(bench.write(FEW)), {"NUMBA_CACHE_DIR": str(bench.home / "compiled")}
        first, (later,) = _cost(command, fresh).seconds, _in_turn(3 if compiling else 1, command)
        figures = {"times a later one": first / later.seconds, "seconds": first, "later seconds": later.seconds}
        if compiling:
            figures["seconds of the first job that compiles"] = _cost(bench.diagnose(bench.write(MANY)), fresh).seconds
    return figures


def first_fit(folder: Path, source: Path) -> dict[str, Any]:
    """`fit` with nothing compiled, as after an install, against the same once all is compiled."""
    with TemporaryDirectory(dir=folder) as scratch:
        home = Path(scratch)
        for run in scored("te-braatz", source, QUICK_FAULTS).train:
            catalog.write_run(run, home / "history" / f"{run.name}.csv")
        command = [
            "-m",
            "offnormal",
            "fit",
            home / "history",
            "--label-column",
            "fault",
            "-o",
            home / "plant.offnormal",
        ]
        first, later = (_cost(command, {"NUMBA_CACHE_DIR": str(home / "compiled")}) for _ in range(2))
    return {
        "seconds of compiling": first.seconds - later.seconds,
        "the same in processor time": first.processor - later.processor,
        "seconds": first.seconds,
        "later seconds": later.seconds,
    }


def commands(folder: Path, rows: int, **data: Any) -> dict[str, Any]:
    """The other commands and options, against Polars parsing the same file. A workbook has a tenth of the rows."""
    with _Bench.made(folder, **data) as bench:
        path, book, model = bench.home / "labelled.csv", bench.home / "wide.xlsx", bench.model
        bench.table(0, rows).with_columns(fault=pl.lit("normal")).write_csv(path)
        timed = {
            "inspect": ["-m", "offnormal", "inspect", path],
            "evaluate": ["-m", "offnormal", "evaluate", model, path, "--label-column", "fault"],
            "compare": ["-m", "offnormal", "compare", model, model, path],
            "diagnose": bench.diagnose(path),
            "diagnose --repair": bench.diagnose(path, "--repair"),
            "diagnose --expected": bench.diagnose(path, "--expected"),
            "diagnose --state": bench.diagnose(path, "--state", bench.home / "state"),
        }
        (parse,) = _in_turn(2, _parse(path))
        ratios = {name: _cost(command).seconds / parse.seconds for name, command in timed.items()}
        if find_spec("xlsxwriter"):
            bench.table(0, rows // 10).with_columns(pl.exclude("time").cast(float)).write_excel(book)
            ratios["diagnose a workbook"] = _cost(bench.diagnose(book)).seconds / _cost(_parse(book, "excel")).seconds
    return {f"{name}, times parsing": ratio for name, ratio in ratios.items()} | {"parsing seconds": parse.seconds}


class _Bench:
    """A scratch folder, the default model, and files that repeat the healthy test run."""

    def __init__(self, home: Path, model: Path, source: Path) -> None:
        self.home, self.model, self._run = home, model, catalog.load("te-braatz", source).test[0]

    @classmethod
    @contextmanager
    def made(cls, folder: Path, source: Path, faults: Sequence[int], fit: dict[str, Any]) -> Iterator["_Bench"]:
        model, _ = shared_model(folder, scored("te-braatz", source, faults).train, **fit)
        with TemporaryDirectory(dir=folder) as home:
            bench = cls(Path(home), model, source)
            _cost(bench.diagnose(bench.write(MANY)))  # warms the caches
            yield bench

    def table(self, start: int, stop: int) -> pl.DataFrame:
        run, index = self._run, np.arange(start, stop)
        table = pl.DataFrame(run.values, list(run.channels), orient="row").cast(pl.String)[index % len(run)]
        return table.insert_column(0, format_time(run.time[0] + index * run.period, run.clock))

    def write(self, rows: int) -> Path:
        with (path := self.home / "wide.csv").open("wb") as file:
            for start in range(0, rows, 100_000):
                self.table(start, min(start + 100_000, rows)).write_csv(file, include_header=start == 0)
        return path

    def diagnose(self, data: Path, *options: object) -> Command:
        return ["-m", "offnormal", "diagnose", self.model, data, "-o", self.home / "results", *options]


def _parse(path: Path, kind: str = "csv") -> Command:
    return ["-c", f"import polars, sys; polars.read_{kind}(sys.argv[1])", path]


def _in_turn(rounds: int, *contenders: Command) -> list[Cost]:
    """The quickest turn of each: whatever else the machine does can only add to a time."""
    turns = [list(map(_cost, contenders)) for _ in range(rounds)]
    return list(map(min, zip(*turns, strict=True)))


def _cost(command: Command, variables: Mapping[str, str] = {}) -> Cost:
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables}  # an install has its bytecode
    start, processor, peak, quiet = time.perf_counter(), 0.0, 0, subprocess.DEVNULL
    process = psutil.Popen([sys.executable, *map(str, command)], env=environment, stdout=quiet, stderr=quiet)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processor, peak = sum(process.cpu_times()[:2]), max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - start, processor, peak)
