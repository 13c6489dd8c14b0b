"""`inject`, and the paper's windows."""

import numpy as np
import polars as pl
import pytest

from offnormal import read
from offnormal.core.errors import InputError
from offnormal.datasets.faults import paper_windows
from offnormal.datasets.injection import inject, inject_windows, write_injected


def test_it_changes_only_what_it_labels(offnormal, later, tmp_path):
    later.rename({"g0": "g0 [ppm]"}).write_csv(tmp_path / "in.csv")
    faults = ("--sensor", "g0", "--kind", "dead", "--sensor", "lone", "--kind", "stuck")
    offnormal("inject", "in.csv", "-o", "out.csv", *faults, "--onset", 0.2, "--end", 0.6, cwd=tmp_path)
    written = pl.read_csv(tmp_path / "out.csv", infer_schema_length=None).rename({"g0 [ppm]": "g0"})
    assert written["fault"].to_list() == ["normal"] * 600 + ["g0 [ppm]: dead|lone: stuck"] * 1200 + ["normal"] * 1200
    changed = written.drop("fault").to_numpy() != later.to_numpy()
    assert np.flatnonzero(changed.any(axis=1))[[0, -1]].tolist() == [600, 1799]
    assert np.array(later.columns)[changed.any(axis=0)].tolist() == ["g0", "lone"]


def test_it_never_overwrites_its_input(offnormal, later, tmp_path):
    later.write_csv(tmp_path / "in.csv")
    offnormal("inject", "in.csv", "-o", "in.csv", status=2, cwd=tmp_path)
    offnormal("inject", "in.csv", "-o", "out.xlsx", status=2, cwd=tmp_path)
    assert pl.read_csv(tmp_path / "in.csv").equals(later)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_evaluate_reads_the_truth(model, later, tmp_path, suffix):
    write_injected(inject(read(later)[0], ["g3"], ["dead"]), tmp_path / f"out{suffix}")
    evaluation = model.evaluate(tmp_path / f"out{suffix}", label_column="fault")
    assert (evaluation.macro_recall, evaluation.false_alarms) == (pytest.approx(1, abs=0.002), 0)


def test_a_seed_gives_the_same_fault(later):
    (run,) = read(later)
    first, again, other = (inject(run, seed=seed).values for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sensors": ["g9"]}, "no channel 'g9'"),
        ({"kinds": ["bias"]}, "no kind of fault called 'bias'"),
        ({"sensors": ["g0", "g0"]}, "a sensor of its own"),
        ({"sensors": ["g0"], "kinds": ["dead", "gain"]}, "cannot pair"),
        ({"onset": 0.7, "end": 0.3}, "the onset before the end"),
        ({"size": float("nan")}, "must lie from 0 to 1"),
        ({"onset": 0.999}, "under 10 rows"),
    ],
)
def test_a_mistake_is_named(later, options, cause):
    with pytest.raises(InputError, match=cause):
        inject(read(later)[0], **options)


def test_paper_windows_are_balanced_and_change_one_sensor():
    ramp = 100 + np.arange(200.0)[:, None] + np.zeros(4)
    windows = paper_windows([ramp], 600, np.random.default_rng(0))
    assert np.bincount(windows.kind).tolist() == [100] * 6
    odd = (windows.values != np.median(windows.values, axis=1, keepdims=True)).any(axis=2)
    assert np.array_equal(odd, windows.sensor[:, None] == np.arange(1, 5))


def test_one_s_own_windows_each_get_at_most_one_fault_of_the_size_asked_for():
    healthy = np.random.default_rng(0).uniform(4, 5, (120, 3, 20)).astype(np.float32)
    kept = healthy.copy()
    (full, y), (small, same) = inject_windows(healthy, seed=1), inject_windows(healthy.tolist(), size=0.25, seed=1)
    assert np.array_equal(healthy, kept) and np.array_equal(y, same)
    assert np.bincount(y[:, 1]).tolist() == [20] * 6 and np.array_equal(y[:, 0], y[:, 1] > 0)
    assert np.array_equal((full != healthy).any(axis=2), y[:, 2:] == [1, 2, 3])
    sized = y[:, 1] > 2  # spikes, noise and gain
    assert (small - healthy)[sized] == pytest.approx((full - healthy)[sized] / 4, abs=1e-5)


@pytest.mark.parametrize(
    ("windows", "options", "message"),
    [
        (np.ones((6, 20)), {}, "samples, channels, time"),
        (np.ones((0, 2, 20)), {}, "samples, channels, time"),
        (np.ones((6, 2, 2)), {}, "8 rows or more"),
        ([np.ones((2, 20)), np.ones((2, 19))], {}, "one shape"),
        (np.full((6, 2, 20), np.nan), {}, "not a number"),
        (np.ones((6, 2, 20)), {"peak": [1, 2, 3]}, "each of the 2 sensors"),
        (np.ones((6, 2, 20)), {"size": 0}, "above 0"),
    ],
)
def test_windows_that_cannot_take_the_paper_s_faults_are_refused(windows, options, message):
    with pytest.raises(InputError, match=message):
        inject_windows(windows, **options)
