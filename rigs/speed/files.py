"""Long files, many files and first starts. Each command is timed as a whole process."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from offnormal.benchmarks.process import QUICK_FAULTS, scored
from offnormal.datasets import catalog
from rigs.speed.timing import Command, cost, offnormal, quickest
from rigs.speed.workspace import parse, workspace

FILES, MISSING = 300, 0.1  # the files of a folder, and the share of empty cells
FEW = 100  # the rows of a short job


def long_file(folder: Path, rows: int, **data: Any) -> dict[str, Any]:
    """`diagnose` against Polars parsing the same CSV file, and against itself on a tenth of the rows."""
    with workspace(folder, **data) as space:
        short = cost(space.diagnose(space.write(rows // 10)))
        path = space.write(rows)
        long, (parsing,) = cost(space.diagnose(path)), quickest(2, parse(path))
    return {
        "times Polars parsing it": long.seconds / parsing.seconds,
        "the same in processor time": long.processor / parsing.processor,
        "times the seconds of a tenth": long.seconds / short.seconds,
        "times the peak memory of a tenth": long.peak / short.peak,
        "rows a second": rows / long.seconds,
        "peak MB": long.peak / 1e6,
        "rows": rows,
    }


def file_forms(folder: Path, rows: int, rounds: int, **data: Any) -> dict[str, Any]:
    """`diagnose` on the same rows in other forms, against one wide file."""
    with workspace(folder, **data) as space:
        table, rng = space.table(0, rows), np.random.default_rng(0)
        one, many, holed, long = (space.home / name for name in ("one.csv", "many", "holed.csv", "long.csv"))
        table.write_csv(one)
        many.mkdir()
        for day, part in enumerate(table.iter_slices(rows // FILES)):
            part.write_csv(many / f"{day}.csv")
        holes = (cells.set(pl.Series(rng.random(rows) < MISSING), None) for cells in table.drop("time"))
        table.with_columns(holes).write_csv(holed)
        table.unpivot(index="time", variable_name="tag").sort("time", maintain_order=True).write_csv(long)
        usual, *others = quickest(rounds, *map(space.diagnose, (one, many, holed, long)))
    names = f"in {FILES} files", f"with {MISSING:.0%} of the cells missing", "as a long table"
    ratios = {f"{name}, times one file": one.seconds / usual.seconds for name, one in zip(names, others, strict=True)}
    return ratios | {"seconds for one file": usual.seconds, "rows": rows}


def later_start(folder: Path, rounds: int, **data: Any) -> dict[str, Any]:
    """`diagnose` on a few rows, against the import of the libraries that it stands on."""
    with workspace(folder, **data) as space:
        ours, bare = quickest(rounds, space.diagnose(space.write(FEW)), ["-c", "import numpy, polars, numba"])
    return {"times the import": ours.seconds / bare.seconds, "seconds": ours.seconds, "import seconds": bare.seconds}


def first_start(folder: Path, **data: Any) -> dict[str, Any]:
    """`diagnose` on a few rows with nothing compiled, as after an install, against the same once all is compiled."""
    with workspace(folder, **data) as space:
        return _first_and_later(space.diagnose(space.write(FEW)), space.home)


def first_fit(folder: Path, source: Path) -> dict[str, Any]:
    """`fit` with nothing compiled, as after an install, against the same once all is compiled."""
    with TemporaryDirectory(dir=folder) as scratch:
        home = Path(scratch)
        for run in scored("te-braatz", source, QUICK_FAULTS).train:
            catalog.write_run(run, home / "history" / f"{run.name}.csv")
        return _first_and_later(
            offnormal("fit", home / "history", "--label-column", "fault", "-o", home / "model"), home
        )


def _first_and_later(command: Command, home: Path) -> dict[str, Any]:
    first, later = (cost(command, {"NUMBA_CACHE_DIR": str(home / "compiled")}) for _ in range(2))
    return {
        "seconds of compiling": first.seconds - later.seconds,
        "the same in processor time": first.processor - later.processor,
        "times a later one": first.seconds / later.seconds,
        "seconds": first.seconds,
        "later seconds": later.seconds,
    }
