"""Files that follow each other are one stream, and jobs go on from each other."""

import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from spine.plants import pump, upset

import offnormal
from offnormal.core.run import Clock, Run
from offnormal.reader.rows.joining import Piece, Stream, join
from offnormal.store.database import open_store
from offnormal.store.history import EventHistory

ROWS = 900


@pytest.fixture(scope="module")
def model():
    return offnormal.fit(upset(pump(2500, 0), "leak", 2000, 2300), label_column="fault")


@pytest.fixture(scope="module")
def model_file(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("nightly") / "pump.offnormal")
    return path


@pytest.fixture(scope="module")
def table():
    """A known fault comes and goes, readings go missing, three rows are absent, and an unknown fault lasts."""
    table, row = upset(upset(pump(ROWS + 3, 1), "leak", 150, 300), "bearing", 550).drop("fault"), pl.int_range(pl.len())
    table = table.with_columns(pl.when(~row.is_between(400, 420)).then("flow"))
    return table.filter(~row.is_between(460, 462))


@pytest.fixture(scope="module")
def whole(model, table, tmp_path_factory):
    result = model.diagnose(table, state=tmp_path_factory.mktemp("state"))
    assert (result.events["fault"][0], result.events["cleared"][-1]) == ("leak", None)
    assert_frame_equal(result.rows.drop("run"), model.diagnose(table).rows.drop("run"), check_exact=True)
    return result


def write(table, folder, cuts, overlap=0):
    """Named so that neither their letters nor their numbers put them in order."""
    folder.mkdir(exist_ok=True)
    paths = []
    for start, stop in pairwise([0, *sorted(cuts), len(table)]):
        paths.append(folder / f"export-{start * 389 % 9973}.csv")
        table[max(start - overlap, 0) : stop].write_csv(paths[-1])
    return paths


def assert_as_one(jobs, whole, ids=True):
    assert_frame_equal(pl.concat(job.rows for job in jobs).drop("run"), whole.rows.drop("run"), check_exact=True)
    events = pl.concat(job.events for job in jobs).unique("id", keep="last", maintain_order=True)
    unlike = ["run"] if ids else ["run", "id"]
    assert_frame_equal(events.drop(unlike), whole.events.drop(unlike), check_exact=True)


def history(state):
    with closing(open_store(state)) as store:
        return EventHistory(store).find()[::-1]


@given(
    cuts=st.dictionaries(st.integers(1, ROWS - 1), st.booleans(), min_size=1, max_size=8),
    overlap=st.sampled_from([0, 0, 1, 40, 400]),
    growing=st.booleans(),
)
@example(cuts={1: True, 2: False, 459: True, 461: True, 405: False, 410: True, 899: True}, overlap=0, growing=False)
def test_any_cut_into_files_and_jobs_gives_the_rows_and_events_of_the_one_file(
    model, table, whole, tmp_path_factory, cuts, overlap, growing
):
    """A cut that is true also ends a job. A job is given its own files or, in a `growing` folder, all so far."""
    home = tmp_path_factory.mktemp("cut")
    files = write(table, home / "data", cuts, overlap)
    assert_as_one([model.diagnose(home / "data")], whole, ids=False)
    ends = [place for place, cut in enumerate(sorted(cuts), 1) if cuts[cut]]
    nights = [files[0 if growing else start : stop] for start, stop in pairwise([0, *ends, len(files)])]
    assert_as_one([model.diagnose(night, state=home / "state") for night in nights], whole)
    kept = [(event["id"], event["onset"], event["cleared"]) for event in history(home / "state")]
    assert kept == whole.events.select("id", "onset", "cleared").rows()


def test_a_source_that_is_faster_than_the_model_keeps_its_beat_from_job_to_job(model, table, tmp_path):
    fast = table.with_columns(time=pl.col("time").first() + pl.duration(seconds=15 * pl.int_range(ROWS)))
    files = write(fast, tmp_path / "data", [101, 350, 603], overlap=30)
    jobs = [model.diagnose(night, state=tmp_path / "state") for night in (files[:2], files[2], files[3])]
    assert_as_one(jobs, model.diagnose(fast, state=tmp_path / "other"))


def test_rows_and_events_name_their_own_file(model, table, tmp_path):
    files = write(table, tmp_path, [100, 500, 700])
    result = model.diagnose(files[::-1])
    assert result.rows["run"].to_list() == np.repeat([file.stem for file in files], [100, 400, 200, 200]).tolist()
    assert result.events["run"].to_list() == [files[1].stem, files[2].stem]
    assert result.plot(run=files[3].stem).data
    assert f"{files[0].stem} to {files[3].stem}," in (page := result.html())
    assert f'in run <span class="whole">{files[2].stem}.' in page


def test_a_long_job_leaves_the_latest_rows_and_the_end_of_an_earlier_events_trend(model, tmp_path):
    table = upset(pump(3400, 1), "leak", 150, 300).drop("fault")
    cleared = model.diagnose(table).rows["state"].ne("normal").arg_true()[-1] + 1
    for night in write(table, tmp_path / "data", [cleared + 5]):
        model.diagnose(night, state=tmp_path / "long")
    for night in write(table, tmp_path / "days", [cleared + 5, 2000]):
        model.diagnose(night, state=tmp_path / "short")

    def kept(state):
        with closing(open_store(tmp_path / state)) as store:
            return [sorted(map(tuple, store.execute(f"SELECT * FROM {name}"))) for name in ("rows", "trends")]

    assert kept("long") == kept("short")
    assert list(map(len, kept("long"))) == [2000, 1]


def test_a_plain_diagnosis_loads_no_library_that_it_does_not_use(model_file, table, tmp_path):
    table[:100].write_csv(tmp_path / "day.csv")
    command = [sys.executable, "-X", "importtime", "-m", "offnormal", "diagnose", model_file, "day.csv", "-o", "out"]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "polars" in loaded
    assert not loaded & {"sklearn", "plotly", "onnxruntime", "torch", "pandas", "sqlite3", "rich.progress"}


def test_other_runs_stay_apart(model, table):
    first, second = table[:700], table[700:]
    numbered = table.with_columns(time=pl.int_range(ROWS) * 60.0)
    cases = {
        "far apart": [first, second.with_columns(pl.col("time") + timedelta(days=30))],
        "other readings": [table, table.with_columns(pl.col("outside") + (pl.int_range(ROWS) > 800) / 100)],
        "numbers": [numbered[:700], numbered[700:]],
        "no times": [first.drop("time"), second.drop("time")],
    }
    for case, tables in cases.items():
        alone = pl.concat(model.diagnose(one).rows for one in tables)
        assert model.diagnose(tables).rows.drop("run").equals(alone.drop("run")), case
    assert [len(model.diagnose([first, second], apart=apart).events) for apart in (False, True)] == [2, 3]


@pytest.mark.parametrize("side_by_side", ["in files", "in a column"])
def test_two_assets_each_go_on_from_their_own_rows(model, table, whole, tmp_path, side_by_side):
    units = {"north": table, "south": pump(ROWS, 2).drop("fault")}
    for day, rows in enumerate([slice(600), slice(600, None)]):
        parts = {name: unit[rows] for name, unit in units.items()}
        if side_by_side == "in a column":
            parts = {"all": pl.concat(part.with_columns(asset=pl.lit(name)) for name, part in parts.items())}
        for name, part in parts.items():
            part.write_csv(tmp_path / f"{day}-{name}.csv")
    rows = model.diagnose(tmp_path, **{"run_column": "asset"} if side_by_side == "in a column" else {}).rows
    assert rows.filter(pl.col("run").str.contains("north")).drop("run").equals(whole.rows.drop("run"))
    assert (rows["state"] == "warming_up").sum() == 2 * (whole.rows["state"] == "warming_up").sum()


@pytest.mark.parametrize("name", ["{unit}-day{day}", "day{day}-{unit}"])
def test_many_assets_side_by_side_are_each_compared_with_a_few_others(monkeypatch, name):
    def piece(unit, day):
        run = Run("", ("x",), 86_400.0 * day + 3600 * np.arange(24), np.full((24, 1), float(unit)), Clock("dated"))
        return Piece(name.format(unit=f"pump{unit}", day=day), "", run.clock, 3600, None, lambda _: iter([run]))

    admits, asked = Stream.admits, []
    monkeypatch.setattr(Stream, "admits", lambda *given: asked.append(1) or admits(*given))
    streams = join([piece(unit, day) for day in range(2) for unit in range(200)])
    assert [[one.marks[2, 0] for one in stream.pieces] for stream in streams] == [
        [piece(unit, 0).marks[2, 0]] * 2 for unit in range(200)
    ]
    assert len(asked) < 25 * 400


def test_a_file_that_comes_late_is_judged_once(model, table, tmp_path):
    early, late, last = write(table, tmp_path / "data", [100, 400])
    model.diagnose([early, last], state=tmp_path / "state")
    for _ in range(2):
        result = model.diagnose(tmp_path / "data", state=tmp_path / "state")
        assert result.rows["run"].to_list() == [late.stem] * 300
        events = [(event["fault"], event["cleared"] is None) for event in history(tmp_path / "state")]
        assert events == [(events[0][0], True), ("leak", False)]


def test_other_readings_at_the_same_times_leave_the_asset_alone_but_a_revision_goes_on(model, table, whole, tmp_path):
    first = model.diagnose(table[:600], state=tmp_path)
    other = model.diagnose(pump(ROWS, 2).drop("fault"), state=tmp_path)
    assert (len(other.rows), "judged apart" in other.notes[-1]) == (ROWS, True)
    revised = table.with_columns(pl.col("flow") + (pl.int_range(ROWS) == 590))[500:]
    assert_as_one([first, model.diagnose(revised, state=tmp_path)], whole)


def test_a_row_from_a_wrong_clock_stops_the_job_and_spoils_no_later_one(model, table, whole, tmp_path):
    first, wrong = (
        model.diagnose(table[:600], state=tmp_path),
        table[700].with_columns(pl.col("time").dt.offset_by("90y")),
    )
    with pytest.raises(offnormal.InputError, match="leaps to 2114"):
        model.diagnose(pl.concat([table[600:700], wrong]), state=tmp_path)
    assert_as_one([first, model.diagnose(table[600:], state=tmp_path)], whole)


def test_a_reading_that_is_logged_on_a_change_stands_into_the_next_job(tmp_path):
    def log(table):
        long = table.drop("fault").unpivot(index="time", variable_name="tag").sort("time", maintain_order=True)
        return long.filter((pl.col("tag") != "speed") | (pl.col("value").diff().over("tag") != 0).fill_null(True))

    speeds = np.tile(np.repeat([60.0, 62.0], 50), 20)
    model, later = offnormal.fit(log(pump(speeds, 0))), log(pump(speeds[:600], 1))
    early = pl.col("time").dt.hour() < 4
    jobs = [model.diagnose(later.filter(rows), state=tmp_path) for rows in (early, ~early)]
    assert pl.concat(job.rows for job in jobs).equals(model.diagnose(later).rows)


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_a_state_stands_through_the_files_that_have_no_entry_of_it(layout, tmp_path):
    def log(table):
        high, low = ("ON", "OFF") if layout == "wide" else ("boost", "base")
        duty = pl.when(pl.col("speed") > 61).then(pl.lit(high)).otherwise(pl.lit(low))
        wide = table.drop("fault").with_columns(duty=pl.when(duty.ne_missing(duty.shift())).then(duty))
        long = wide.cast({pl.Float64: pl.String}).unpivot(index="time", variable_name="tag").drop_nulls()
        return wide if layout == "wide" else long.sort("time", maintain_order=True)

    speeds = np.tile(np.repeat([60.0, 65.0], 150), 8)
    model, later = offnormal.fit(log(pump(speeds, 0)), inputs="duty"), log(pump(speeds[:600], 1))
    assert "duty" in model.channels
    hours = [(0, 0), (1, 1), (2, 3), (2, 9)]  # the second file has no entry of the duty, and the last two overlap
    files = [later.filter(pl.col("time").dt.hour().is_between(*pair)) for pair in hours]
    whole = model.diagnose(later).expected.drop("run")
    assert whole.filter(channel="duty")["reading"].null_count() == 0
    jobs = [model.diagnose(file, state=tmp_path) for file in files]
    assert_frame_equal(pl.concat(job.expected for job in jobs).drop("run"), whole)
    assert_frame_equal(model.diagnose(files).expected.drop("run"), whole)


@pytest.fixture
def night(command, model_file, tmp_path):
    def run(*data, status=0, model=model_file):
        state, output = tmp_path / "state", tmp_path / "out"
        command("diagnose", model, *data, "-o", output, "--state", state, "--fail-on-fault", status=status)
        return {file.stem: pl.read_csv(file) for file in output.glob("*.csv")}

    return run


def test_a_job_that_is_killed_or_run_twice_loses_and_doubles_nothing(night, model_file, table, whole, tmp_path):
    first, second = write(table, tmp_path / "data", [600])
    before = night(first, status=3)
    dying = "import os, offnormal.api.job_state as m, offnormal.cli as c; m.JobState.save = lambda *_: os._exit(9)"
    arguments = ["diagnose", model_file, second, "-o", tmp_path / "out", "--state", tmp_path / "state"]
    assert subprocess.run([sys.executable, "-c", f"{dying}; c.main()", *arguments], check=False).returncode == 9
    once, twice = night(second, status=3), night(second, status=3)
    assert all(once[name].equals(twice[name]) for name in once)
    assert [*before["rows"]["state"], *twice["rows"]["state"]] == whole.rows["state"].to_list()
    assert twice["history"]["id"].to_list() == before["events"]["id"].to_list()


def test_an_event_keeps_its_id_onset_and_note_also_under_a_new_model(night, model, table, tmp_path):
    first, second, third = write(table, tmp_path / "data", [650, 800])
    event = night(first, status=3)["history"].with_columns(note=pl.lit("Bearing ordered, due Friday"))
    event.write_csv(tmp_path / "out" / "history.csv")
    offnormal.fit(pump(2000, 7).drop("fault")).save(tmp_path / "pump.offnormal")
    for results in (night(second, status=3), night(third, status=3, model=tmp_path / "pump.offnormal")):
        assert results["events"].select("id", "onset").rows() == event.select("id", "onset").rows()[-1:]
        assert results["history"].select("id", "onset", "note").equals(event.select("id", "onset", "note"))


def test_an_accepted_model_goes_on_with_its_parents_asset_and_ends_its_event(night, model, table, tmp_path):
    first, second = write(table, tmp_path / "data", [800])
    night(first, status=3)
    model.accept(table[600:800]).save(tmp_path / "second-version.offnormal")
    kept = night(second, model=tmp_path / "second-version.offnormal")["history"]
    assert (kept["asset"].to_list(), kept["cleared"].null_count()) == (["pump", "pump"], 0)


def test_a_rerun_passes_but_not_a_stalled_export_or_a_job_that_judged_little(night, tmp_path, monkeypatch):
    healthy = pump(600, 2).drop("fault")
    blank = healthy.with_columns(pl.when(pl.int_range(600) < 330).then(pl.exclude("time")).name.keep())
    first, second = write(blank, tmp_path / "data", [300])
    night(first)
    night(first)
    next_hour = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: next_hour)
    night(first, status=4)
    night(second, status=4)


def test_a_users_own_history_file_is_not_written_over(command, model_file, table, tmp_path):
    table.write_csv(tmp_path / "history.csv")
    arguments = "diagnose", model_file, tmp_path / "history.csv", "-o", tmp_path, "--state", tmp_path / "state"
    assert "Move it" in command(*arguments, status=2).stderr
    assert len(pl.read_csv(tmp_path / "history.csv")) == ROWS
