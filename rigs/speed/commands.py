"""Every command, each timed once as a whole process."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from offnormal.datasets.catalog import LABEL_COLUMN
from rigs.load.service import TOKEN, serving
from rigs.speed.timing import Command, cost, offnormal, quickest, seconds
from rigs.speed.workspace import Workspace, parse, workspace

SLOW_FORMS = 10  # a workbook, a query and a replay have so many times fewer rows


def on_a_file(folder: Path, rows: int, **data: Any) -> dict[str, Any]:
    """The commands that take data, against Polars parsing the same file."""
    with workspace(folder, **data) as space:
        home, model, path = space.home, space.model, space.write_labelled(rows)
        labels = "--label-column", LABEL_COLUMN
        commands = {
            "inspect": offnormal("inspect", path),
            "inspect --suggest": offnormal("inspect", path, *labels, "--suggest", home / "suggested.toml"),
            "fit": offnormal("fit", path, *labels, "-o", home / "fitted.offnormal"),
            "diagnose": space.diagnose(path),
            "diagnose --repair": space.diagnose(path, "--repair"),
            "diagnose --expected": space.diagnose(path, "--expected"),
            "diagnose --state": space.diagnose(path, "--state", home / "state"),
            "summary": offnormal("summary", home / "state", "-o", home / "summary.html"),
            "evaluate": offnormal("evaluate", model, path, *labels),
            "compare": offnormal("compare", model, model, path),
            "accept": offnormal("accept", model, path, "-o", home / "accepted.offnormal"),
            "inject": offnormal("inject", path, *labels, "-o", home / "injected.csv"),
        }
        (parsing,) = quickest(2, parse(path))
        figures = {f"{name}, times parsing": cost(one).seconds / parsing.seconds for name, one in commands.items()}
        figures |= _other_forms(space, rows // SLOW_FORMS)
    return figures | {"parsing seconds": parsing.seconds, "rows": rows}


def _other_forms(space: Workspace, rows: int) -> dict[str, float]:
    """`diagnose` on a workbook and on a query, against their libraries alone; and `replay` into a service."""
    table, book = space.table(0, rows).with_columns(pl.exclude("time").cast(float)), space.home / "wide.xlsx"
    table.write_excel(book)
    pairs = {"a workbook": (space.diagnose(book), parse(book, "excel")), "a query": _query(space, table)}
    figures = {
        f"diagnose {name}, times reading it": cost(ours).seconds / cost(bare).seconds
        for name, (ours, bare) in pairs.items()
    }
    with serving(space.model, space.home) as service:
        replay = offnormal("replay", space.write(rows), "--to", service.address)
        return figures | {"replay, rows a second": rows / cost(replay, {"OFFNORMAL_TOKEN": TOKEN}).seconds}


def _query(space: Workspace, table: pl.DataFrame) -> tuple[Command, Command]:
    """`diagnose` on the table in SQLite, and Polars fetching it."""
    database, file, config = (space.home / name for name in ("plant.db", "plant.sql", "plant.toml"))
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(f"CREATE TABLE plant ({', '.join(f'[{name}]' for name in table.columns)})")
        connection.executemany(f"INSERT INTO plant VALUES ({', '.join('?' * table.width)})", table.iter_rows())
    file.write_text(query := "SELECT * FROM plant ORDER BY time")
    config.write_text(f"[read]\ndatabase = 'sqlite:///{database}'")
    fetch = "import polars, sqlite3, sys; polars.read_database(sys.argv[1], sqlite3.connect(sys.argv[2]))"
    return space.diagnose(file, "--config", config), ["-c", fetch, query, database]


def without_a_file(folder: Path, **data: Any) -> dict[str, Any]:
    """The seconds of the commands that take no data."""
    with workspace(folder, **data) as space, TemporaryDirectory(dir=folder) as scratch:
        commands = {
            "inspect MODEL": offnormal("inspect", space.model, "-o", space.home / "model.html"),
            "models": offnormal("models"),
            "dataset chiller": offnormal("dataset", "chiller", "-o", space.home / "chiller"),
            "demo": offnormal("demo", "-o", scratch),
        }
        figures = {f"{name}, seconds": cost(one).seconds for name, one in commands.items()}

        def start() -> None:
            with serving(space.model, space.home):
                pass

        return figures | {"serve, seconds until it is ready": seconds(start)}
