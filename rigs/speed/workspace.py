"""A scratch folder with a model, and files of any length for it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from offnormal.benchmarks.process import scored
from offnormal.benchmarks.trial import shared_model
from offnormal.core.run import HEALTHY, Run
from offnormal.datasets import catalog
from offnormal.reader import format_time
from rigs.speed.timing import Command, cost, offnormal

BLOCK = 100_000  # rows that are written at a time


@dataclass(frozen=True)
class Workspace:
    """Its files repeat one healthy run that the model has not seen."""

    home: Path
    model: Path
    run: Run

    def table(self, start: int, stop: int) -> pl.DataFrame:
        """These rows, as text."""
        run, index = self.run, np.arange(start, stop)
        table = pl.DataFrame(run.values, list(run.channels), orient="row").cast(pl.String)[index % len(run)]
        return table.insert_column(0, format_time(run.time[0] + index * run.period, run.clock))

    def write(self, rows: int) -> Path:
        with (path := self.home / "wide.csv").open("wb") as file:
            for start in range(0, rows, BLOCK):
                self.table(start, min(start + BLOCK, rows)).write_csv(file, include_header=start == 0)
        return path

    def write_labelled(self, rows: int) -> Path:
        path = self.home / "labelled.csv"
        self.table(0, rows).with_columns(pl.lit(HEALTHY).alias(catalog.LABEL_COLUMN)).write_csv(path)
        return path

    def diagnose(self, data: Path, *options: object) -> Command:
        return offnormal("diagnose", self.model, data, "-o", self.home / "results", *options)


@contextmanager
def workspace(
    folder: Path, fit: dict[str, Any], name: str = "te-braatz", source: Path | None = None, faults: Sequence[int] = ()
) -> Iterator[Workspace]:
    """For a data set's default model. Only Tennessee Eastman's is taught `faults`."""
    runs = scored(name, source, faults) if name == "te-braatz" else catalog.load(name)
    model, _ = shared_model(folder, runs.train, **fit)
    with TemporaryDirectory(dir=folder) as home:
        space = Workspace(Path(home), model, runs.test[0])
        cost(space.diagnose(space.write(1000)))  # warms the caches
        yield space


def parse(path: Path, kind: str = "csv") -> Command:
    """Polars reads a file, and does nothing with it."""
    return ["-c", f"import polars, sys; polars.read_{kind}(sys.argv[1])", path]
