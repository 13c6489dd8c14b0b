"""Samples one at a time: values, times, and what is dropped."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offnormal
from offnormal import reader
from offnormal.core.run import Clock, Schema
from offnormal.reader.rows.resample import Resampler, holds

nan = np.nan
START = 1_700_000_000


class Source:
    """A feed whose rows are kept, and whose state goes through bytes after every delivery."""

    def __init__(self, channels="abc", clock=None, quiet=None, units=None, states=None, **settings):
        self.schema = Schema(
            tuple(channels), 60.0, clock or Clock("numeric"), units or {}, states or {}, (), quiet or {}
        )
        self.settings, self.rows = reader.ReadSettings(**settings), {}
        self.samples = reader.SampleReader(self.schema, self.settings)
        self.feed = reader.Feed(self.schema, self.settings)

    def send(self, *samples):
        read = [self.samples.read(values, self.samples.time(time, self.feed.newest)) for time, values in samples]
        taken = self.feed.take(read, self.recall) if read else self.feed.flush()
        if taken.rewound is not None:
            self.rows = {time: row for time, row in self.rows.items() if time < taken.rewound}
        assert self.rows.keys().isdisjoint(taken.time.tolist())
        self.rows |= dict(zip(taken.time.tolist(), taken.values, strict=True))
        state, self.feed = self.feed.dump(), reader.Feed(self.schema, self.settings)
        self.feed.restore(state, len(self.schema.channels))
        return taken.time.tolist()

    def recall(self, time):
        return next(((made, row) for made, row in self.rows.items() if made >= time), None)

    @property
    def values(self):
        return np.array(list(self.rows.values()))


@pytest.mark.parametrize(
    "cell",
    ["1.5", " 2 ", "1,5", "\u22123", "4-", "\uff15", "1 000", "Bad Input", "high", "-9999", "inf", "1.2 kW", "3 V"],
)
def test_a_live_value_is_read_as_a_cell_is(load, cell):
    source = Source("a", units={"a": "W"})
    source.send((0, {"a": cell}))
    np.testing.assert_equal(source.values[0, 0], load(f"time;a\n0;7.25 W\n1;{cell}\n").values[1, 0])


def test_values_of_any_type_are_read_and_lost_ones_are_counted():
    source = Source("ab", states={"b": ("off", "on")})
    numbers = [1.5, 2, True, np.float32(-999.9), None, [1], 10**400, nan]
    states = ["ON", False, 1.0, "running", "half", 7, "Bad Input", ["on"]]
    source.send(*((60 * i, values) for i, values in enumerate(zip(numbers, states, strict=True))))
    np.testing.assert_array_equal(source.values.T, [[1.5, 2, 1, *[nan] * 5], [1, 0, 1, 1, 2, *[nan] * 3]])
    assert source.feed.dropped == {"unreadable": 4, "sentinel": 1}


def test_a_sentinel_is_a_reading_among_others_of_its_size():
    source, told = Source("ab"), Source("ab", sentinels=[0])
    for i, values in enumerate([[-195, 3], [-203, 0], [-200, -200], [-9999, 4]]):
        source.send((60 * i, values))
        told.send((60 * i, values))
    np.testing.assert_array_equal(source.values.T, [[-195, -203, -200, nan], [3, 0, nan, 4]])
    np.testing.assert_array_equal(told.values.T, [[-195, -203, -200, -9999], [3, nan, -200, 4]])


def test_local_times_are_in_the_models_zone_through_the_repeated_hour():
    instants = [datetime(2024, 10, 26, 23, tzinfo=UTC) + timedelta(minutes=i) for i in range(240)]
    source = Source("a", Clock("dated", "Europe/Berlin"))
    for i, instant in enumerate(instants):
        local = instant.astimezone(ZoneInfo("Europe/Berlin")).replace(tzinfo=None)
        source.send(([local, str(local), f"{local:%d.%m.%Y %H:%M}", instant.timestamp() * 1000][i % 4], [i]))
    assert list(source.rows) == [instant.timestamp() for instant in instants]


@given(st.sampled_from([0, 0.1, 6, 20]), st.integers(1, 2), st.integers(3, 20))
def test_tags_that_come_one_by_one_make_whole_rows_even_after_one_was_lost(skew, lost_tag, lost_row):
    source, values = Source(), np.arange(90.0).reshape(30, 3)
    values[lost_row, lost_tag % 2 * 2] = nan
    for (row, tag), value in np.ndenumerate(values):
        if not np.isnan(value):
            made = source.send((60 * row + skew * tag, {"abc"[tag]: value}))
            assert tag < 2 or row == lost_row or made[-1] == 60 * row + 2 * skew
    np.testing.assert_array_equal(source.values, values)


def test_a_start_in_the_middle_of_a_scan_mixes_no_scans():
    source = Source()
    for row, tag in list(np.ndindex(9, 3))[1:]:
        source.send((60 * row + tag / 10, {"abc"[tag]: row}))
    np.testing.assert_array_equal(source.values, [[nan, 0, 0], *([row] * 3 for row in range(1, 9))])


def test_rows_wait_for_a_gateway_that_lags_and_its_first_readings_are_counted():
    source = Source()
    for row in range(10, 200):
        source.send((60 * row, {"a": row, "b": row}))
        if row < 100:
            source.send((60 * (row - 10), {"c": row - 10}))
    np.testing.assert_array_equal(source.values[1:80], [[row] * 3 for row in range(11, 90)])
    assert source.feed.dropped == {"late": 10}
    assert max(source.rows) == 60 * 199  # it has gone, so nothing waits for it


def test_a_slow_tag_is_held_and_delays_no_row():
    source = Source("ab", quiet={"b": 6})
    for row in range(60):
        made = source.send((60 * row, {"a": row} | ({"b": row} if row in range(0, 20, 6) else {})))
        assert row < 4 or made == [60 * row]
    np.testing.assert_array_equal(source.values[:, 1], [*np.repeat([0, 6, 12], 6), *[18] * 31, *[nan] * 11])


def test_bursts_are_answered_at_once():
    source, times = Source("a"), [3600 * hour + 60 * row for hour in range(20) for row in range(8)]
    assert [source.send((time, [time])) for time in times] == [[time] for time in times]
    assert not source.feed.dropped
    assert source.feed.slow_step(times) is None


def test_one_tag_stamped_far_ahead_costs_one_scan():
    source = Source()
    for row, tag in np.ndindex(30, 3):
        source.send((60 * row + 2700 * ((row, tag) == (10, 0)), {"abc"[tag]: row}))
    np.testing.assert_array_equal(source.values, [[row] * 3 for row in range(30) if row != 10])


@pytest.fixture(scope="module")
def pump():
    rng = np.random.default_rng(0)
    flow = 100 + 10 * np.sin(np.arange(700) / 5) + rng.normal(size=700) / 10
    time = pl.from_epoch(pl.Series(START + 60 * np.arange(700))).dt.replace_time_zone("UTC")
    table = pl.DataFrame({"time": time.dt.convert_time_zone("Europe/Berlin"), "flow": flow})
    table = table.with_columns(power=3 * flow + rng.normal(size=700) / 10)
    return offnormal.fit(table[:600], watch="process", timezone="Europe/Berlin"), table[600:]


def test_a_monitor_takes_tags_one_by_one_in_local_time(pump):
    model, table = pump
    monitor, rows = model.monitor(), []
    for sample in table.to_dicts():
        monitor.update({"flow": sample["flow"]}, sample["time"].replace(tzinfo=None))
        assert not monitor.rows
        rows.append(monitor.update({"power": sample["power"]}, sample["time"].timestamp()))
    assert [row["score"] for row in rows] == model.diagnose(table).rows["score"].to_list()
    monitor.update({"flow": "high"}, rows[-1]["time"] + 60)
    assert ([row["time"] for row in monitor.flush()], monitor.dropped) == ([rows[-1]["time"] + 60], {"unreadable": 1})


def test_a_monitor_goes_on_after_a_sample_from_a_wrong_clock(pump):
    model, table = pump
    monitor, rows = model.monitor(), []
    for at, sample in enumerate(table.to_dicts()):
        if at == 50:
            monitor.update(sample, sample["time"] + timedelta(minutes=45))
        rows.append(monitor.update(sample, sample["time"]))
    assert [row["score"] for row in rows] == model.diagnose(table).rows["score"].to_list()
    assert monitor.dropped == {"clock": 1}


STEPS = st.sampled_from([0, 0, 0.1, 6, 20, 44, 60, 60, 61, 130, 400, 3600])
TAGS = st.sampled_from(["a", "b", "c", "ab", "bc", "abc", "abc"])


@given(st.lists(st.tuples(STEPS.filter(bool), TAGS), min_size=1, max_size=60), st.sampled_from([1, 4]))
def test_samples_in_time_order_give_the_rows_of_a_long_table(steps, quiet):
    source, time, readings = Source(quiet=dict.fromkeys("abc", quiet)), 0.0, []
    for at, (step, tags) in enumerate(steps):
        source.send((time := round(time + step, 1), dict.fromkeys(tags, at + 2)))
        readings += [(time, "abc".index(tag), at + 2.0) for tag in tags]
    source.send()
    whole = Resampler(60.0, holds(source.schema))
    rows = whole.add_readings(*map(np.array, zip(*readings, strict=True)))
    time, values = map(np.concatenate, zip(rows, whole.flush(), strict=True))
    assert list(source.rows) == time.tolist()
    np.testing.assert_array_equal(source.values, values)


@given(st.lists(st.lists(st.tuples(STEPS, st.booleans(), TAGS), min_size=1, max_size=4), max_size=40))
def test_rows_rise_whatever_the_clock_does_and_the_source_is_heard_again(deliveries):
    source, time = Source(quiet=dict.fromkeys("bc", 4)), 0.0
    for at, delivery in enumerate(deliveries):
        source.send(
            *((time := time + (-step if back else step), dict.fromkeys(tags, at)) for step, back, tags in delivery)
        )
        assert (np.diff(list(source.rows)) > 0).all()
    made = [source.send((time + 60 * row, [-row] * 3)) for row in range(1, 12)]
    assert made[-1][-1:] == [time + 660]


@pytest.mark.parametrize("skew", [-20, 0.1, 5])
def test_a_seldom_sent_tag_that_misses_its_row_is_in_the_next_or_is_counted(skew):
    source = Source("ab", quiet={"b": 6})
    for row in range(20):
        source.send((60 * row, {"a": row} | ({"b": row} if row in (0, 16) else {})))
        if row in (8, 15):
            source.send((60 * row + skew, {"b": row}))
    np.testing.assert_array_equal(source.values[:, 1], [0] * 9 + [8] * 7 + [16] * 4)
    assert source.feed.dropped == {"replaced": 1}


def test_a_reading_that_its_row_lacks_is_counted_but_a_repeat_of_missing_data_is_not():
    source = Source("ab")
    for row, values in enumerate([[0, 0], [1, -9999], [2, None], {"a": 3}, [4, 4], [5, 5]]):
        source.send((60 * row, values))
    source.send((60, [1, -9999]), (120, [2, None]), (180, {"b": 3}))
    assert source.feed.dropped == {"sentinel": 1, "late": 1}


@pytest.mark.parametrize(("decimal", "value"), [(None, nan), (",", 1.234), (".", 1234)])
def test_a_comma_that_may_mark_decimals_or_thousands_is_not_guessed(decimal, value):
    source = Source("a", decimal=decimal)
    source.send((0, ["1,234"]))
    np.testing.assert_equal((source.values[0, 0], source.feed.dropped["unreadable"]), (value, int(decimal is None)))


@pytest.mark.parametrize(("cell", "unit"), [("45%", "%RH"), ("45 °C", "C"), ("45 bar", "barg")])
def test_a_unit_may_be_briefer_than_the_channels_in_a_file_and_live(load, cell, unit):
    source = Source("a", units={"a": unit})
    source.send((0, [cell]))
    assert source.values[0, 0] == load(f"time;a [{unit}]\n0;7.25\n1;{cell}\n").values[1, 0] == 45
