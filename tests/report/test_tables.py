"""The tables of a diagnosis: expected values, notices, repairs and ageing."""

import tracemalloc
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.signal import lfilter
from typer.testing import CliRunner

import offnormal
from offnormal.api import repair
from offnormal.api.results import collect
from offnormal.api.tables import REPAIRED, pieces
from offnormal.cli import app
from offnormal.method.engine import diagnose

START = datetime(2024, 3, 1)
GAINS = {"a": 1.0, "b": 0.9, "c": 0.8, "d": 0.2, "e": 0.1, "f [ppm]": 0.0}


def array(rows, seed):
    """A row a minute of six sensors of two gases."""
    rng = np.random.default_rng(seed)
    one, other = (lfilter([0.25], [1, -0.97], rng.normal(size=rows + 300))[300:] for _ in range(2))
    readings = {
        name: 100 + 10 * (gain * one + (1 - gain) * other) + rng.normal(0, 0.3, rows) for name, gain in GAINS.items()
    }
    return pl.DataFrame({"time": pl.datetime_range(START, minute(rows - 1), "1m", eager=True), **readings})


def minute(row):
    return START + timedelta(minutes=row)


def misread(table, channel, start, stop, how):
    column = table[channel].to_numpy().copy()
    column[start:stop] = how(column[start:stop])
    return table.with_columns(pl.Series(channel, column, nan_to_null=True))


@pytest.fixture(scope="module")
def model():
    return offnormal.fit(array(6000, 0))


@pytest.fixture(scope="module")
def sensors():
    return offnormal.fit(array(6000, 0), watch="sensors")


@pytest.fixture(scope="module")
def later():
    return array(6000, 1)


@pytest.fixture(scope="module")
def creeping(model, later):
    """A ramp from row 1000 that would reach the channel's limit at row 7000."""
    rate = model.diagnoser.notices.warning[0, 0, -1] / 6000
    return misread(later, "f [ppm]", 1000, None, lambda x: x + rate * np.arange(len(x)))[:5500], rate


def test_expected_values_follow_the_truth_and_shares_point_at_the_channel(model, later):
    table = model.diagnose(misread(later, "c", 5000, None, lambda x: x + 30)).expected
    assert table.schema["time"] == pl.Datetime("us") and len(table) == 6 * len(later)
    own = table.filter(channel="c")
    assert own["time"].equals(later["time"])
    assert (own["reading"] - later["c"])[5000:].to_numpy() == pytest.approx(30)
    assert ((own["expected"] - later["c"]) / own["spread"]).std() == pytest.approx(1, abs=0.15)
    assert own["share"][5010:].min() > 0.6
    assert table.group_by("time").agg(pl.sum("share"))["share"].median() == pytest.approx(1, abs=0.01)


def test_a_notice_has_its_size_rate_and_time_to_the_limit(model, creeping):
    table, rate = creeping
    result = model.diagnose(table)
    notice = result.notices.row(by_predicate=(pl.col("channel") == "f [ppm]") & pl.col("ended").is_null(), named=True)
    assert minute(1000) < notice["since"] < minute(5000)
    assert (notice["unit"], notice["time_unit"]) == ("ppm", "day")
    assert notice["size"] == pytest.approx(4500 * rate, rel=0.15)
    assert notice["rate"] == pytest.approx(1440 * rate, rel=0.2)
    assert notice["time_to_limit"] == pytest.approx(1500 / 1440, rel=0.4)
    assert notice["soonest"] < notice["time_to_limit"] < notice["latest"]


def test_the_command_writes_the_new_tables_and_shows_notices(model, sensors, creeping, tmp_path):
    creeping[0].write_parquet(tmp_path / "data.parquet")

    def command(fitted, *options):
        fitted.save(tmp_path / "model")
        words = ["diagnose", tmp_path / "model", tmp_path / "data.parquet", "-o", tmp_path / "out", *options]
        return CliRunner().invoke(app, list(map(str, words)))

    assert "ppm" in command(model, "--expected").output.partition("Outlook")[2].partition("at the warning level in")[0]
    for fitted, names in ((model, ["expected", "notices"]), (sensors, ["ageing"])):
        result = fitted.diagnose(tmp_path / "data.parquet")
        for name in names:
            if name == "ageing":
                assert "give --expected to write it again" in command(sensors, "--ageing").output
            wanted = getattr(result, name).with_columns(pl.col(pl.String).replace("", None))
            assert_frame_equal(pl.read_csv(tmp_path / "out" / f"{name}.csv", schema=wanted.schema), wanted)
    assert (tmp_path / "out/corrected.csv").exists()
    with pytest.raises(offnormal.InputError, match="--watch sensors"):
        _ = model.diagnose(creeping[0]).ageing


def test_typed_tables_have_times_in_their_zone_lists_and_numbers(model, later):
    table = misread(later[:600], "b", 300, None, lambda x: 0)
    result = model.diagnose(table.with_columns(pl.col("time").dt.replace_time_zone("Asia/Tokyo")))
    typed, began = result.typed(), minute(300).replace(tzinfo=ZoneInfo("Asia/Tokyo"))
    [event] = typed.events.to_dicts()
    assert (event["onset"], event["cleared"], event["sensors"]) == (began, None, ["b"])
    assert event["evidence"][0]["measured"] == 0
    assert typed.rows["time"][300] == began and typed.rows["sensors"].gather([0, -1]).to_list() == [[], ["b"]]
    assert typed.repaired["uncertainty"][-1].to_list() == [float(result.repaired["uncertainty"][-1])]
    assert result.events["onset"][0] == result.rows["time"][300] == began.isoformat()


def test_a_repair_goes_back_to_the_onset_fills_holes_and_blanks_nothing(model, later):
    table = misread(misread(later, "b", 1000, 2000, lambda x: x[0]), "e", 3000, 3100, lambda x: np.nan)
    result = model.diagnose(table).typed()
    [event], repaired = result.events.to_dicts(), result.repaired
    assert event["onset"] < event["raised"]
    marked = {name: repaired.filter(pl.col("repaired").list.contains(name))["time"] for name in ("b", "e")}
    assert marked["b"][0] == event["onset"] and marked["b"].diff().max() == timedelta(minutes=1)
    assert marked["e"].equals(later["time"][3000:3100])
    for name in GAINS:
        assert (repaired[name] - later[name]).abs().max() < 3 and not repaired[name].null_count()
    assert repaired["a"].equals(later["a"])


def test_a_repair_reaches_back_into_the_file_before(model, later, tmp_path):
    table = misread(later[:2000], "b", 1000, None, lambda x: x[0])
    table[:1002].write_parquet(tmp_path / "monday.parquet")
    table[1002:].write_parquet(tmp_path / "tuesday.parquet")
    whole, parts = model.diagnose(table).repaired, model.diagnose(tmp_path).repaired
    assert_frame_equal(parts.drop("run"), whole.drop("run"))
    assert parts[1001:1003].select("run", "repaired").rows() == [("monday", "b"), ("tuesday", "b")]


def test_a_reading_stays_where_there_is_no_estimate_or_the_process_could_explain_it(plant):
    unit = plant()
    [(run, verdicts)] = unit.chunks(400, [unit.event(100, state="sensor_fault")])
    verdicts = replace(verdicts, repairable=verdicts.failed & (np.arange(400) >= 200)[:, None])
    verdicts.expected[300:] = np.nan
    [(_, table)] = pieces(unit.model, [(run, verdicts)], [REPAIRED])
    assert np.flatnonzero(table["flow"].to_numpy() != run.values[:, 0]).tolist() == list(range(200, 300))


@pytest.mark.parametrize("moved", [0.0, 0.5], ids=["as in the history", "after the plant has moved on"])
@pytest.mark.parametrize("how", [lambda x: np.nan, lambda x: 0], ids=["missing", "dead"])
def test_about_one_error_in_twenty_is_over_twice_the_uncertainty(model, later, moved, how):
    rng, over = np.random.default_rng(0), []
    truth = later.with_columns(pl.col(name) + rng.normal(0, moved, len(later)) for name in GAINS)
    for name in GAINS:
        repaired = model.diagnose(misread(truth, name, 3000, None, how)).typed().repaired[3000:]
        assert repaired["repaired"].list.contains(name).mean() > 0.99
        over.append(((repaired[name] - truth[name][3000:]).abs() > 2 * repaired["uncertainty"].list.first()).mean())
    assert 0.03 < np.mean(over) < 0.07


def test_any_chunks_give_the_same_repair_and_ageing(sensors, later, monkeypatch):
    monkeypatch.setattr(repair, "REACH", 300)
    monkeypatch.setattr(repair, "SETTLING", 100)
    for channel, start in (("a", 700), ("e", 1900), ("c", 2000), ("a", 4000)):
        later = misread(later, channel, start, start + 600, lambda x: x[0])
    [run] = offnormal.read(misread(later, "d", 3000, 3050, lambda x: np.nan))
    monkeypatch.setattr(repair, "SETTLING", 10**6)
    wanted = {name: getattr(sensors.diagnose(run), name) for name in ("repaired", "ageing", "corrected", "expected")}
    monkeypatch.setattr(repair, "SETTLING", 100)

    @settings(max_examples=8)
    @given(st.sets(st.integers(1, len(run) - 1), max_size=40))
    def check(cuts):
        chunks = [run[start:stop] for start, stop in pairwise([0, *sorted(cuts), len(run)])]
        result = collect(sensors.diagnoser, diagnose(sensors.diagnoser, chunks))
        for name, table in wanted.items():
            assert_frame_equal(getattr(result, name), table, check_exact=True)

    check()


def test_a_repair_holds_no_more_for_ten_times_the_rows(plant):
    unit = plant()

    def peak(rows):
        tracemalloc.start()
        stream = unit.chunks(rows, [unit.event(500, state="sensor_fault")])
        assert sum(len(piece) for _, piece in pieces(unit.model, stream, [REPAIRED])) == rows
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(500_000) < 1.3 * peak(50_000)


def test_ageing_is_put_on_the_sensor_that_aged_and_taken_off_its_readings(sensors, later):
    result = sensors.diagnose(misread(later, "b", 0, None, lambda x: x + np.linspace(0, 6, len(x))))
    assert result.events.is_empty()
    offsets = result.ageing.pivot("channel", index="time", values="offset")
    assert offsets["b"].to_numpy() == pytest.approx(np.linspace(0, 6, len(offsets)), abs=0.6)
    for name in GAINS:
        assert (result.corrected[name] - later[name]).abs().mean() < 0.25


def test_a_calculated_channel_has_expected_values_from_job_to_job_and_follows_a_repair(later, tmp_path):
    model = offnormal.fit(array(2000, 0), calculated={"gap": "a - b"})
    jobs = [model.diagnose(part, state=tmp_path, asset="rig").expected for part in (later[:200], later[200:400])]
    assert_frame_equal(pl.concat(jobs).drop("run"), model.diagnose(later[:400]).expected.drop("run"))
    repaired = model.diagnose(misread(later[:400], "b", 200, None, lambda x: 0)).repaired
    assert (repaired["gap"] - (later["a"] - later["b"])[:400]).abs().max() < 2
