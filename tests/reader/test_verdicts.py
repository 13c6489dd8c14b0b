"""What the reader does for a model: the form of a file changes no verdict, and holes raise no alarm."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from reader.test_forms import NAMES, cells, dialects, encodings, forms, plant, text

import offnormal
from offnormal.api.results import write_results


def frame(times, values):
    return pl.DataFrame({"time": times, **dict(zip(NAMES, values.T, strict=True))})


@pytest.fixture(scope="module")
def model():
    return offnormal.fit(frame(*plant(0, rows=1500)), epochs=1)


def rows_csv(model, content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plant.csv").write_bytes(content)
        write_results(model, Path(folder, "plant.csv"), Path(folder))
        return pl.read_csv(Path(folder, "rows.csv"), infer_schema=False)


@pytest.fixture(scope="module")
def faulty(model):
    times, values = plant(1, rows=120)
    values[70:, 0] += 15
    clean = rows_csv(model, frame(times, values).fill_nan(None).write_csv().encode())
    assert set(clean["state"][20:70]) == {"normal"} != set(clean["state"][100:])
    return times, values, clean


@given(form=forms, dialect=dialects, encoding=encodings)
def test_every_form_gives_the_same_rows_csv(model, faulty, form, dialect, encoding):
    times, values, clean = faulty
    rows = rows_csv(model, text(cells(times, values, **form), **dialect).encode(encoding))
    zoned = form["time"] in ("utc", "offset", "epoch", "milliseconds")  # their rows show the offset
    assert rows.drop(["time"] * zoned).equals(clean.drop(["time"] * zoned))


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize("holes", ["slow", "scattered", "ending"])
def test_a_channel_that_always_moved_is_not_held(model, layout, holes):
    times, values = plant(2, rows=400)
    rows, scattered = np.arange(400), np.random.default_rng(0).random(400) < 0.6
    values[{"slow": rows % 10 > 0, "scattered": scattered, "ending": rows > 100}[holes], 1] = np.nan
    table = frame(times, values).fill_nan(None)
    table = table.unpivot(index="time").drop_nulls() if layout == "long" else table
    assert set(model.diagnose(table).rows["state"]) == {"warming_up", "normal"}


def test_a_state_that_the_history_never_had_is_written_as_unknown():
    history, new = (frame(*plant(seed, rows)) for seed, rows in ((0, 600), (1, 60)))
    model = offnormal.fit(history.with_columns(pl.col("Pump").replace_strict({0: "AUTO", 1: "HAND"})), watch="process")
    diagnosis = model.diagnose(new.with_columns(Pump=pl.Series(["AUTO"] * 30 + ["TRIP"] * 30)))
    assert diagnosis.repaired["Pump"][[29, 30]].to_list() == ["auto", "unknown state"]
    assert "never occurred in the history: &#39;trip&#39;" in diagnosis.html()


def test_the_events_of_a_diagnosis_label_its_rows(model, faulty, tmp_path):
    frame(*faulty[:2]).write_csv(tmp_path / "=plant.csv")
    write_results(model, tmp_path, tmp_path / "results")
    events = pl.read_csv(tmp_path / "results/events.csv", infer_schema=False)
    events.with_columns(state=pl.lit("process_fault"), fault=pl.lit("pump")).write_csv(tmp_path / "corrected.csv")
    (run,) = offnormal.read(tmp_path, events=tmp_path / "corrected.csv")
    assert (set(run.labels[:60]), set(run.labels[80:])) == ({"normal"}, {"pump"})
    assert not any("all runs" in note for note in run.notes)


def metered(rows):
    """A healthy plant with a totaliser that is reset once, and a counter of starts."""
    rng = np.random.default_rng(0)
    flow = 100 + 10 * np.sin(np.arange(rows) / 20) + rng.normal(size=rows)
    volume, starts = flow.cumsum() % 150_000, (rng.random(rows) < 0.004).cumsum()
    return pl.DataFrame({"flow": flow, "power": 3 * flow + rng.normal(size=rows), "V1": volume, "Pump starts": starts})


def test_running_totals_are_left_out_and_raise_no_alarm():
    table = metered(8000)
    model = offnormal.fit(table[:2000], epochs=1)
    assert model.channels == ("flow", "power")
    assert any("running totals" in note and "'V1'" in note for note in model.summary.notes)
    assert model.diagnose(table[2000:]).events.is_empty()


def test_a_total_can_be_kept_and_a_measurement_is_not_taken_for_one():
    at = np.arange(2000)
    table = metered(2000).with_columns(
        pl.col("flow").alias("Total flow"),
        pl.Series("warming", 20.0 + at // 100),
        pl.Series("Count enable", at // 50 % 2),
        pl.Series("relief", np.maximum(at - 1000, 0) / 7),
        pl.Series("fault", at >= 1000),
    )
    (run,) = offnormal.read(table, keep="V1", label_column="fault")
    assert set(table.columns) - set(run.channels) == {"Pump starts", "fault"}
