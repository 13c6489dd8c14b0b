"""Real files, checked against their raw text."""

import csv
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from offnormal import reader
from offnormal.core.errors import InputError


def raw(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.reader(file, delimiter=separator) if row]


def numbers(rows, columns):
    return [[float(cell) if cell[-1:].isdigit() else np.nan for cell in row[columns]] for row in rows]


def seconds(rows, form):
    return [datetime.strptime(row[0], form).replace(tzinfo=UTC).timestamp() for row in rows]


@pytest.mark.parametrize(
    ("pattern", "separator", "names", "start", "columns", "form"),
    [
        ("exports/cr-line-ends.csv", ",", 0, 1, slice(1, None), "%m/%d/%y %H:%M"),
        ("exports/toa5-hourly.dat", ",", 1, 4, slice(2, None), "%Y-%m-%d %H:%M:%S"),
        ("skab/*/*.csv", ";", 0, 1, slice(1, 9), "%Y-%m-%d %H:%M:%S"),
        ("air-handlers/*.csv", ",", 0, 1, slice(1, -1), "%m/%d/%Y %H:%M"),
        ("gas-modulated/first-15-min.csv", ",", 0, 1, slice(1, None), None),
        ("smellnet/*/*/*.csv", ",", 0, 1, slice(None), None),
    ],
)
def test_wide_recordings_need_no_setting(data, pattern, separator, names, start, columns, form):
    paths = sorted(data.glob(pattern))
    for path, run in zip(paths, reader.read(paths), strict=True):
        rows = raw(path, separator)
        assert list(run.channels) == [name.strip() for name in rows[names][columns]]
        np.testing.assert_array_equal(run.values, numbers(rows[start:], columns))
        if form:
            np.testing.assert_array_equal(run.time, seconds(rows[start:], form))


def test_one_ambiguous_day_needs_one_setting(data):
    path = data / "exports/four-header-rows.csv"
    with pytest.raises(InputError, match="date_order"):
        reader.read(path)
    (run,), rows = reader.read(path, reader.ReadSettings(date_order="mdy")), raw(path)
    assert (list(run.channels), list(run.units.values())) == (rows[2][1:], rows[3][2:])
    assert run.time.tolist() == seconds(rows[4:], "%m/%d/%Y %I:%M %p")
    assert run.values.tolist() == numbers(rows[4:], slice(1, None))


def test_grafana_gives_the_last_value_of_each_second(data):
    path = data / "exports/grafana-long.csv"
    (run,), last = reader.read(path), {(tag, time): value for tag, time, value in raw(path, ";")[1:] if value != "null"}
    rows = [[last.get((tag, time), "") for tag in run.channels] for time in reader.format_time(run.time, run.clock)]
    assert run.values.shape == (301, 4)
    np.testing.assert_array_equal(run.values, numbers(rows, slice(None)))


def test_an_unsorted_historian_export_gives_each_tag_its_latest_value(data):
    path = data / "exports/long-with-status.csv"
    (run,) = reader.read(path)
    rows = [[time.strip(), tag, value] for tag, time, _, value in raw(path)[1:]]
    assert set(run.channels) == {tag for _, tag, _ in rows}
    assert np.isnan(run.values).mean() < 0.4
    for tag, column in zip(run.channels, run.values.T, strict=True):
        own = sorted((row for row in rows if row[1] == tag), key=lambda row: row[0])
        latest = np.searchsorted(seconds(own, "%Y-%m-%d %H:%M:%S.%f"), run.time, "right") - 1
        known = ~np.isnan(column)
        assert (latest[known] >= 0).all()
        assert column[known].tolist() == [float(own[i][2]) for i in latest[known]]


def test_bare_numbers_are_read_whichever_way_they_lie(data):
    normal, faulty = reader.read([data / "te-braatz/d00.dat", data / "te-braatz/d01.dat"])
    np.testing.assert_array_equal(normal.values, np.loadtxt(data / "te-braatz/d00.dat").T)
    np.testing.assert_array_equal(faulty.values, np.loadtxt(data / "te-braatz/d01.dat"))


def test_the_turbine_log_labels_rows(data):
    path = data / "exports/turbine-event-log.csv"
    times = [datetime(2015, 11, 1) + timedelta(minutes=10 * i) for i in range(8000)]
    table = {"time": times, "power": np.random.default_rng(0).normal(size=len(times))}
    (run,) = reader.read(table, reader.ReadSettings(event_filter={"turbine_num": 21}), events=path)
    events = [row for row in raw(path) if row[0] == "21" and row[5] != "ok"]
    for time, label in zip(map(str, times[::7]), run.labels[::7], strict=True):
        causes = {row[5] for row in events if row[2] <= time <= row[3]}
        assert label in ({""} if causes & {"test", "maintenance"} else causes or {"normal"})
    assert Counter(run.labels)["fault_pt"] > 10
    with pytest.raises(InputError, match="--events"):
        reader.read(path)
