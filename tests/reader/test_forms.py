"""One data set, saved in every form that we read, is one run."""

import gzip
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from offnormal import reader
from offnormal.core.run import Schema
from offnormal.reader import limits

NAMES = ["Flow", "Kühler Temp", "PI-101.PV", "Pump"]
START = datetime(2024, 3, 13, 11, 50)
TIMES = {
    "iso": lambda t: t.isoformat(),
    "spaced": lambda t: f"{t:%Y-%m-%d %H:%M:%S}.000",
    "utc": lambda t: f"{t.isoformat()}Z",
    "offset": lambda t: f"{(t + timedelta(hours=5.5)).isoformat()}+05:30",
    "day first": lambda t: f"{t:%d/%m/%Y %H:%M:%S}",
    "dotted": lambda t: f"{t:%d.%m.%y %H:%M:%S}",
    "american": lambda t: f"{t.month}/{t.day}/{t.year} {t:%I:%M:%S %p}",
    "historian": lambda t: f"{t:%d-%b-%y %H:%M:%S}",
    "compact": lambda t: f"{t:%Y%m%d%H%M%S}",
    "epoch": lambda t: f"{t.replace(tzinfo=UTC).timestamp():.0f}",
    "milliseconds": lambda t: f"{t.replace(tzinfo=UTC).timestamp():.0f}000",
    "serial": lambda t: f"{(t - datetime(1899, 12, 30)) / timedelta(days=1):.8f}",
}


def plant(seed, rows=40, period=60):
    rng = np.random.default_rng(seed)
    values = np.round(rng.normal([12, 80, -1500, 0], [1, 5, 300, 1], (rows, 4)), 2)
    values[:, 3] = np.arange(rows) // 7 % 2
    values[rng.integers(1, rows, 3), rng.integers(0, 3, 3)] = np.nan
    return [START + timedelta(seconds=period * i) for i in range(rows)], values


def cells(times, values, *, layout="wide", time="iso", decimal=".", missing="NaN", states=False, **extras):
    def cell(value, column):
        if column == 3 and states:
            return ["OFF", "ON"][int(value)]
        return missing if np.isnan(value) else f"{value:.2f}".replace(".", decimal)

    stamps = [TIMES[time](t).replace(".", decimal) if time == "serial" else TIMES[time](t) for t in times]
    grid = [[cell(value, i) for i, value in enumerate(row)] for row in values]
    if layout == "wide":
        head, body = [["Timestamp", *NAMES]], [[stamp, *row] for stamp, row in zip(stamps, grid, strict=True)]
        if extras.get("units"):
            head.append(["", "m³/h", "°C", "kPa", ""])
        if extras.get("counter"):
            head = [[name, *row] for name, row in zip(["No.", ""], head, strict=False)]
            body = [[str(i + 1), *row] for i, row in enumerate(body)]
    elif layout == "long":
        head = [["Tag", "Timestamp", "Value", "Quality"]]
        body = [
            [name, stamp, *(["7", "Bad"] if row[i] == missing else [row[i], "Good"])]
            for i, name in enumerate(NAMES)
            for stamp, row in zip(stamps, grid, strict=True)
        ]
    else:
        head = [[part for name in NAMES for part in ("Timestamp", name)]]
        body = [[part for value in row for part in (stamp, value)] for stamp, row in zip(stamps, grid, strict=True)]
    if extras.get("repeats"):
        body = [row for i, row in enumerate(body) for _ in range(1 + (i % 9 == 4))]
    if extras.get("newest_first"):
        body = (
            [body[i] for i in np.argsort([-stamps.index(row[1]) for row in body], kind="stable")]
            if layout == "long"
            else body[::-1]
        )
    if extras.get("empty_rows"):
        body = [*body[:5], [], *body[5:], [""] * len(body[0])]
    return [["Plant export"], ["Interval", "60"], []] * bool(extras.get("title")) + head + body


def text(rows, separator=",", end="\n", quoted=False, trailing=False):
    def quote(cell):
        return f'"{cell}"' if quoted or separator in cell else cell

    return "".join(separator.join([*map(quote, row), *[""] * trailing]) + end for row in rows)


def assert_same(run, times, values):
    assert run.channels == tuple(NAMES)
    np.testing.assert_array_equal(run.time, [t.replace(tzinfo=UTC).timestamp() for t in times])
    np.testing.assert_array_equal(run.values, values)
    assert run.period == (times[1] - times[0]).seconds


flags = dict.fromkeys(["units", "counter", "repeats", "newest_first", "empty_rows", "title", "states"], st.booleans())
forms = st.fixed_dictionaries(
    {
        "layout": st.sampled_from(["wide", "long", "pairs"]),
        "time": st.sampled_from(list(TIMES)),
        "decimal": st.sampled_from(".,"),
        "missing": st.sampled_from(["NaN", "I/O Timeout", "#VALUE!", "null", "-9999", "Shutdown", "Calc Failed"]),
        **flags,
    }
)
dialects = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoted": st.booleans(),
        "trailing": st.booleans(),
    }
)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])


@settings(max_examples=150)
@given(st.integers(0, 99), st.sampled_from([1, 60, 900]), forms, dialects, encodings)
def test_every_form_of_text_gives_the_same_run(seed, period, form, dialect, encoding):
    times, values = plant(seed, period=period)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plant.csv")
        path.write_bytes(text(cells(times, values, **form), **dialect).encode(encoding))
        assert_same(*reader.read(path), times, values)


@given(st.integers(0, 99), forms)
def test_every_form_of_sheet_gives_the_same_run(seed, form):
    times, values = plant(seed)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plant.xlsx")
        with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
            sheet = book.add_worksheet()
            for i, row in enumerate(cells(times, values, **form | {"decimal": "."})):
                sheet.write_row(i + 1, 1, row)
        assert_same(*reader.read(path), times, values)


@pytest.mark.parametrize("kind", ["parquet", "gzip", "polars", "lazy", "pandas", "indexed", "dict", "melted", "run"])
def test_tables_take_the_same_way_in(kind, tmp_path):
    times, values = plant(1)
    frame = pl.DataFrame({"time": times, **dict(zip(NAMES, values.T, strict=True))})
    frame.write_parquet(tmp_path / "plant [1].parquet")
    (tmp_path / "plant.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    data = {
        "parquet": tmp_path / "plant [1].parquet",
        "gzip": tmp_path / "plant.csv.gz",
        "polars": frame,
        "lazy": frame.lazy(),
        "pandas": pd.DataFrame(frame.to_dict(as_series=False)),
        "indexed": pd.DataFrame(values, pd.DatetimeIndex(times, tz="UTC"), NAMES),
        "dict": frame.to_dict(as_series=False),
        "melted": frame.unpivot(index="time"),
        "run": reader.read(frame),
    }
    assert_same(*reader.read(data[kind]), times, values)


def test_bare_numbers_are_matched_by_position(save):
    _, values = plant(2)
    path = save("".join("".join(f"{value:14.6e}" for value in row) + "\n" for row in values), "logger.dat")
    for data in (path, values, pd.DataFrame(values)):
        (run,) = reader.read(data, schema=Schema(tuple(NAMES)))
        np.testing.assert_array_equal(run.values, values)
        np.testing.assert_array_equal(run.time, np.arange(40))


@settings(max_examples=20)
@given(forms, st.integers(3000, 9000), st.sampled_from([None, 180.0]))
def test_any_block_size_gives_the_same_run(form, block, period):
    times, values = plant(3, rows=700)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        path = Path(folder, "plant.csv")
        path.write_text(text(cells(times, values, **form), ";"), encoding="utf-8")
        (whole,) = reader.read(path, reader.ReadSettings(period=period))
        patch.setattr(limits, "BLOCK", block)
        patch.setattr(limits, "KEPT", 500)
        chunks = list(reader.stream(path, reader.ReadSettings(period=period)))
    assert max(chunk.values.size for chunk in chunks) <= block
    np.testing.assert_array_equal(np.concatenate([chunk.time for chunk in chunks]), whole.time)
    np.testing.assert_array_equal(np.concatenate([chunk.values for chunk in chunks]), whole.values)


@given(st.integers(0, 99), st.integers(700, 1100))
def test_a_later_sample_never_changes_an_earlier_row(seed, cut):
    rng = np.random.default_rng(seed)
    rates = {"a": 9, "b": 10, "c": 12}
    parts = [
        pl.DataFrame({"time": np.cumsum(rng.uniform(0.7, 1.3, 400) * rate), "tag": tag, "value": rng.normal(size=400)})
        for tag, rate in rates.items()
    ]
    samples = pl.concat(parts).sort("time")
    schema = Schema(tuple(rates), 10.0, reader.read(samples)[0].clock)
    (early,), (late,) = (reader.read(part, schema=schema) for part in (samples[:cut], samples))
    early = early[:-1]  # live, the last would still wait for its tags
    np.testing.assert_array_equal(early.time, late.time[: len(early)])
    np.testing.assert_array_equal(early.values, late.values[: len(early)])
