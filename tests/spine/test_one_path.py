"""However the same samples come, they get the same rows and events."""

import pickle
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from spine.plants import DECAY, STEP, pump, upset

import offnormal
from offnormal.api.results import collect
from offnormal.datasets import cstr
from offnormal.method.engine import diagnose

ROWS = 900
VERDICT = ["state", "fault", "sensors", "confidence", "score"]


@pytest.fixture(scope="module")
def run(default):
    """One sensor sticks and one turns noisy, data goes missing, a fault comes and goes, time leaps, and one lasts."""
    parts = [cstr.simulate(0, 300, seed=5), cstr.simulate(STEP, 150, 30, seed=6), cstr.simulate(0, 150, seed=7)]
    values = np.concatenate([part.values for part in [*parts, cstr.simulate(DECAY, 300, 40, seed=8)]])
    values[60:160, 2], values[250:256], values[400:420, 1] = values[60, 2], np.nan, np.nan
    values[170:320, 3] += np.random.default_rng(0).normal(0, 3, 150)
    time = parts[0].time[0] + 60.0 * (np.arange(ROWS) + 100 * (np.arange(ROWS) >= 600))
    return replace(parts[0], name="live", channels=default.channels, units={}, time=time, values=values, labels=None)


@pytest.fixture(scope="module")
def whole(default, run):
    result = default.diagnose(run)
    assert {"normal", "warming_up", "no_data", "sensor_fault", "process_fault"} <= set(result.rows["state"])
    assert len(result.events) >= 3
    return result


@pytest.fixture(scope="module")
def table(run):
    time = pl.from_epoch(pl.Series("time", run.time.astype(int)))
    return pl.DataFrame(run.values, list(run.channels), orient="row").insert_column(0, time)


def assert_same(result, wanted):
    for name in ("rows", "events", "repaired"):
        ours, theirs = (getattr(one, name).drop("run", "id", strict=False) for one in (result, wanted))
        assert_frame_equal(ours, theirs, check_exact=True)


def in_chunks(model, run, cuts):
    chunks = [run[start:stop] for start, stop in pairwise([0, *sorted(cuts), len(run)])]
    return collect(model.diagnoser, diagnose(model.diagnoser, chunks))


@given(cuts=st.sets(st.integers(1, ROWS - 1), min_size=1, max_size=20))
def test_any_chunking_gives_the_same_rows_and_events(default, run, whole, cuts):
    assert_same(in_chunks(default, run, cuts), whole)


def test_chunks_of_one_row_give_the_same_rows_and_events(default, run, whole):
    assert_same(in_chunks(default, run, range(1, ROWS)), whole)


@given(cut=st.integers(2, ROWS - 1), later=st.sampled_from([np.nan, 0.0, 1e6, 2.0**31 - 1]))
def test_a_later_sample_never_changes_an_earlier_row(default, run, table, whole, cut, later):
    wanted = whole.rows.head(cut).drop("run")
    changed = table.with_columns(
        pl.when(pl.int_range(ROWS) < cut).then(name).otherwise(later).alias(name) for name in run.channels
    )
    for data in (table.head(cut), changed):
        assert_frame_equal(default.diagnose(data).rows.head(cut).drop("run"), wanted, check_exact=True)


@given(order=st.permutations(range(11)))
def test_column_order_and_extra_columns_are_irrelevant(default, table, whole, order):
    wider = table.with_columns(extra=pl.int_range(ROWS).sin())
    assert_same(default.diagnose(wider[:, order]), whole)


def test_files_and_every_kind_of_table_give_the_same(default, table, whole, tmp_path):
    table.write_csv(tmp_path / "data.csv")
    table.write_parquet(tmp_path / "data.parquet")
    indexed = pd.DataFrame(table.to_dict(as_series=False)).set_index("time")
    for data in (tmp_path / "data.csv", str(tmp_path / "data.parquet"), indexed):
        assert_same(default.diagnose(data), whole)
    bare = default.diagnose(table.head(600).drop("time").to_numpy())
    assert_frame_equal(bare.rows[VERDICT], whole.rows.head(600)[VERDICT])


def test_a_loaded_model_equals_the_fitted_one(history, run, tmp_path):
    fitted = offnormal.fit(history, label_column="fault", epochs=1)
    fitted.save(tmp_path / "model")
    loaded = offnormal.load(tmp_path / "model")
    assert_same(loaded.diagnose(run), fitted.diagnose(run))
    assert (loaded.summary, loaded.diagnoser.schema) == (fitted.summary, fitted.diagnoser.schema)


def test_a_used_model_can_be_sent_to_another_process(default, run, whole):
    assert_same(pickle.loads(pickle.dumps(default)).diagnose(run), whole)


def test_a_thread_that_outlives_the_main_one_can_still_diagnose(demo, table, tmp_path):
    table.write_csv(tmp_path / "live.csv")
    script = """if True:
        import sys, threading, offnormal
        model = offnormal.load(sys.argv[1])
        model.diagnose(sys.argv[2])
        def watch():
            threading.main_thread().join()
            print(len(model.diagnose(sys.argv[2]).rows))
        threading.Thread(target=watch).start()"""
    arguments = [sys.executable, "-c", script, demo / "plant.offnormal", tmp_path / "live.csv"]
    assert int(subprocess.check_output(arguments)) == ROWS


def test_the_command_writes_the_tables_of_the_api(command, demo, table, whole, tmp_path):
    table.write_csv(tmp_path / "live.csv")
    command("diagnose", demo / "plant.offnormal", tmp_path / "live.csv", "-o", tmp_path / "out", "--repair")
    for name in ("rows", "events", "repaired"):
        wanted = getattr(whole, name).with_columns(pl.col(pl.String).replace("", None))
        assert_frame_equal(pl.read_csv(tmp_path / "out" / f"{name}.csv", schema=wanted.schema), wanted)


def test_a_damaged_compiler_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = (
        "import numpy as np; from offnormal.method.charts.level import unexplained as u; print(u(*np.eye(2)[:, None]))"
    )
    first = subprocess.check_output([sys.executable, "-c", script])
    for kept in ("*.nbc", "*.nbi"):
        (path,) = tmp_path.rglob(kept)
        path.write_bytes(path.read_bytes()[:40])
        assert subprocess.check_output([sys.executable, "-c", script]) == first


def test_samples_one_at_a_time_get_the_rows_of_a_file(default, table, whole):
    monitor, rng = default.monitor(), np.random.default_rng(0)
    rows = []
    for sample, time in zip(table.drop("time").to_dicts(), whole.rows["time"], strict=True):
        names = rng.permutation(list(sample)).tolist() if rng.random() < 0.1 else sample
        rows.append(monitor.update({name: sample[name] for name in names}, time))
    assert rows == whole.rows.to_dicts()
    assert (monitor.event.fault, monitor.event.cleared) == (whole.events["fault"][-1], None)


@pytest.mark.parametrize("missing", [None, "Bad Input", -9999, -9999.0, float("inf")])
def test_a_sample_is_read_as_a_row_of_a_file_is(default, table, missing):
    samples = table.head(40).drop("time").to_dicts()
    first, *_ = default.channels
    plain, loose = default.monitor(), default.monitor()
    for sample in samples[:30]:
        spelled = {name.split(" [")[0].lower(): str(value) for name, value in sample.items()}
        assert loose.update(spelled | {"other": "text"}) == plain.update(list(sample.values()))
    for sample in samples[30:]:
        assert loose.update(sample | {first: missing}) == plain.update(sample | {first: np.nan})


def test_samples_faster_than_the_model_are_thinned_as_a_file_is():
    model = offnormal.fit(pump(600, 0).drop("fault"), watch="process")
    fast = upset(pump(800, 1), "leak", 500).drop("fault")
    fast = fast.with_columns(time=pl.col("time").first() + pl.duration(seconds=15 * pl.int_range(800)))
    monitor = model.monitor()
    answers = {row["time"]: row for sample in fast.to_dicts() for row in [monitor.update(sample, sample["time"])]}
    wanted = model.diagnose(fast).rows
    assert [time.isoformat() for time in answers] == wanted["time"].to_list()
    assert_frame_equal(pl.DataFrame(list(answers.values()), wanted[VERDICT].schema), wanted[VERDICT])


def test_a_source_slower_than_the_model_is_refused_but_a_later_lull_is_not(default, table):
    def send(monitor, samples):
        return [monitor.update(sample, sample["time"]) for sample in samples.to_dicts()]

    with pytest.raises(offnormal.InputError, match="120 apart, but the model's period is 60"):
        send(default.monitor(), table[:40:2])
    assert len(send(default.monitor(), pl.concat([table[:10], table[10:50:2]]))) == 30


def test_dated_samples_are_judged_by_a_model_of_undated_rows():
    model = offnormal.fit(pump(600, 0).drop("time", "fault"), watch="process")
    later, monitor = upset(pump(200, 1), "leak", 100), model.monitor()
    states = [monitor.update(sample, sample["time"])["state"] for sample in later.to_dicts()]
    assert states == model.diagnose(later).rows["state"].to_list()
    assert (states[50], states[-1]) == ("normal", "unknown_fault")


def test_a_bad_sample_is_refused_and_changes_nothing(default, table):
    first, second = table.head(2).drop("time").to_dicts()
    now, monitor, undisturbed = datetime(2024, 1, 1), default.monitor(), default.monitor()
    assert monitor.update(first, now) == undisturbed.update(first, now)
    later = now + timedelta(minutes=1)
    for values, time, cause in (
        (second, now, "time order"),
        (second, "yesterday", "not a datetime"),
        ({"other": 1.0}, later, "none of the model's channels"),
        ([1.0, 2.0], later, "2 values for 9 channels"),
        ({"T [°F]": 264.0}, later, "in K"),
    ):
        with pytest.raises(offnormal.InputError, match=cause):
            monitor.update(values, time)
    assert monitor.update(second, later) == undisturbed.update(second, later)
