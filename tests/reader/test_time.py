"""Spellings of time, order, summer time and alignment."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Clock, Schema

nan = np.nan


def table(times, header="time,a"):
    return header + "\n" + "".join(f"{time},{i * i}\n" for i, time in enumerate(times))


def shown(run):
    return reader.format_time(run.time, run.clock).to_list()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2024-01-15 13:05:07.25", "2024-01-15T13:05:07.250"),
        ("2024/1/15 13:05", "2024-01-15T13:05:00"),
        ("2024-01-15T13:05:07.123456789-0330", "2024-01-15T13:05:07.123457-03:30"),
        ("2024-01-15 13:05:07 +0100 CET", "2024-01-15T13:05:07+01:00"),
        ("2024-01-15 13:05:07 UTC", "2024-01-15T13:05:07+00:00"),
        ("2024-01-15 24:00", "2024-01-16T00:00:00"),
        ("2024-01-15_13-05-07", "2024-01-15T13:05:07"),
        ("2024年1月15日 13:05", "2024-01-15T13:05:00"),
        ("20240115T130507Z", "2024-01-15T13:05:07+00:00"),
        ("1/15/24 12:05:07 am", "2024-01-15T00:05:07"),
        ("03.04.2024 13.05.07", "2024-04-03T13:05:07"),
        ('"15.01.2024 13:05:07,5"', "2024-01-15T13:05:07.500"),
        ("01-Jan-24 1:05:07 PM EST", "2024-01-01T13:05:07-05:00"),
        ("01JAN2024:13:05:07", "2024-01-01T13:05:07"),
        ("3. März 2024 13:05", "2024-03-03T13:05:00"),
        ('"Monday, January 15, 2024 1:05 PM"', "2024-01-15T13:05:00"),
        ("Mon Jan 15 13:05:07 2024", "2024-01-15T13:05:07"),
        ("01/01/2024", "2024-01-01T00:00:00"),
        ("1705323907000000000", "2024-01-15T13:05:07+00:00"),
        ("2024/1/15 下午 1:05:07", "2024-01-15T13:05:07"),
        ("2024. 1. 15 오전 12:05", "2024-01-15T00:05:00"),
        ("15.Jan.2024 13:5:7", "2024-01-15T13:05:07"),
        ("13:05:07 15/Jan/2024", "2024-01-15T13:05:07"),
        ("1:05 PM 1/15/2024", "2024-01-15T13:05:00"),
        ("13:5:7", "47107"),
        ("13:05:07", "47107"),
        ("0 days 00:00:05.5", "5.5"),
    ],
)
def test_spellings_of_time(load, written, expected):
    assert shown(load(table([written]))) == [expected]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("Date,Time", ["15/01/2024,23:00:00", "16/01/2024,00:00:00"]),
        ("Time,Date", ["11:00 PM,2024-01-15", "12:00 AM,2024-01-16"]),
        ("Date,Hour", ["2024-01-15,23", "2024-01-15,24"]),
        ("Date (MMDDYY),Time", ["11524,230000", "11624,0"]),
        ("Date,Time", ["45306,0.9583333333", "45307,0"]),
        ("year,month,day,hour", ["2024,1,15,23", "2024,1,16,0"]),
    ],
)
def test_a_time_may_span_columns(load, header, times):
    run = load(table(times, header + ",a"))
    assert (run.channels, shown(run)) == (("a",), ["2024-01-15T23:00:00", "2024-01-16T00:00:00"])


@pytest.mark.parametrize(("header", "gap"), [("Date,Period", ","), ("Interval", " ")])
@pytest.mark.parametrize("dash", ["-", " - "])
def test_an_interval_has_the_time_of_its_start(load, header, gap, dash):
    run = load(table([f"2024-01-15{gap}{hour:02}:00{dash}{hour:02}:59" for hour in range(24)], f"{header},a"))
    assert shown(run) == [f"2024-01-15T{hour:02}:00:00" for hour in range(24)]


def sheet(path, times, number_format):
    with xlsxwriter.Workbook(path) as book:
        page = book.add_worksheet()
        page.write_row("A1", ["Time", "a"])
        page.write_column("A2", times, book.add_format({"num_format": number_format}))
        page.write_column("B2", [i * i % 11 + 0.5 for i in range(len(times))])
    return path


@pytest.mark.parametrize(("first", "hours"), [(0, 0.25), (20, 1), (30, 18)])
def test_a_spreadsheets_elapsed_time_may_pass_a_day(tmp_path, first, hours):
    elapsed = first + hours * np.arange(150)
    (run,) = reader.read(sheet(tmp_path / "rig.xlsx", elapsed / 24, "[h]:mm:ss"))
    assert (run.clock, run.time.tolist()) == (Clock("numeric", seconds=1), (3600 * elapsed).tolist())


@pytest.mark.parametrize("swapped", [True, False])
@pytest.mark.parametrize("spelling", ["%m/%d/%Y %H:%M", "%d.%m.%Y %H:%M"])
def test_dates_that_excel_half_converted_are_read_as_they_were_typed(tmp_path, spelling, swapped):
    times = [datetime(2023, 6, 7) + timedelta(hours=8 * i) for i in range(130)]
    converted = [time.replace(month=time.day, day=time.month) if swapped and time.day <= 12 else time for time in times]
    cells = [cell if time.day <= 12 else time.strftime(spelling) for time, cell in zip(times, converted, strict=True)]
    (run,) = reader.read(sheet(tmp_path / "book.xlsx", cells, "dd/mm/yyyy hh:mm"))
    assert shown(run) == [time.isoformat() for time in times]


def test_an_ambiguous_date_among_iso_dates_is_not_guessed(load):
    with pytest.raises(InputError, match="date_order"):
        load(table(["2024-03-04 09:58", "2024-03-04 09:59", "03/04/2024 10:00"]))


def test_elapsed_time_keeps_its_own_numbers(load):
    run = load(table([45000, 45000.5, 45001], "Time (min),a"))
    assert (shown(run), reader.describe([run])["period_s"]) == (["45000", "45000.5", "45001"], 30)
    assert load(table(["23:59:59", "00:00:00", "00:00:01"])).time.tolist() == [86399, 86400, 86401]


@pytest.mark.parametrize(("unit", "seconds"), [("ms", 0.001), ("s", 1), ("minutes", 60), ("d", 86_400)])
def test_time_unit_says_what_a_numeric_time_counts(load, unit, seconds):
    assert load(table([0, 5, 10])).clock == Clock("numeric")
    assert load(table([0, 5, 10]), time_unit=unit).clock == Clock("numeric", seconds=seconds)


def test_time_unit_tells_a_long_uptime_from_a_count_since_1970(load):
    assert load(table([900_000_000, 900_001_000]), time_unit="ms").clock == Clock("numeric", seconds=0.001)
    assert shown(load(table([1705323907000]), time_unit="ms")) == ["2024-01-15T13:05:07+00:00"]


def test_an_ambiguous_date_names_its_setting(load):
    text = table(["03/04/2024 10:00", "03/04/2024 10:01"])
    with pytest.raises(InputError, match=r"plant\.csv.*03/04/2024.*date_order"):
        load(text)
    assert shown(load(text, date_order="dmy"))[0] == "2024-04-03T10:00:00"
    assert shown(load(text, time_format="%m/%d/%Y %H:%M"))[0] == "2024-03-04T10:00:00"


def test_other_dates_settle_an_ambiguous_one(load, save):
    assert shown(load(table(["03/04/2024 23:59", "03/05/2024 00:00"])))[0] == "2024-03-04T23:59:00"
    unclear, clear = (save(table([f"{day}/04/2024 10:0{i}" for i in range(3)]), f"{day}.csv") for day in ("03", "13"))
    assert shown(reader.read([unclear, clear])[0])[0] == "2024-04-03T10:00:00"
    schema = Schema(("a",), 60, reader.read(clear)[0].clock)
    assert shown(reader.read(unclear, schema=schema)[0])[0] == "2024-04-03T10:00:00"


def test_times_that_cannot_be_read_are_refused(load):
    with pytest.raises(InputError, match=r"line 2.*'week 1 shift A'.*time_format"):
        load(table([f"week {i} shift A" for i in range(1, 30)]))


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(("zone", "day"), [("Europe/Berlin", (2024, 10, 26)), ("America/New_York", (2024, 11, 2))])
def test_the_repeated_autumn_hour_keeps_its_order(load, zone, day, newest_first, minutes):
    instants = [datetime(*day, 20, tzinfo=UTC) + timedelta(minutes=minutes * i) for i in range(90)]
    local = [instant.astimezone(ZoneInfo(zone)) for instant in instants]
    wide = [f"{time:%Y-%m-%d %H:%M},{i * i}" for i, time in enumerate(local)]
    for header, rows in (("time,a", wide), ("time,value,tag", [f"{row},{tag}" for tag in "ab" for row in wide])):
        text = "\n".join([header, *(rows[::-1] if newest_first else rows)])
        for run in (load(text, timezone=zone), load(text, Schema(("a",), 60 * minutes, Clock("dated", zone)))):
            assert shown(run) == [time.isoformat() for time in local]
            assert run.values[:, 0].tolist() == [i * i for i in range(90)]
        with pytest.raises(InputError, match=r"comes twice.*timezone"):
            load(text)


def test_offsets_that_change_name_no_zone_but_place_local_times(load):
    text = table(
        ["2024-03-30T12:00+01:00", "2024-03-31T01:00+01:00", "2024-03-31T12:00+02:00", "2024-04-01T00:00+02:00"]
    )
    assert shown(load(text, start="2024-03-31 12:00")) == ["2024-03-31T11:00:00+01:00", "2024-03-31T23:00:00+01:00"]


def test_jitter_and_gaps_keep_their_rows(load):
    times = [0, 1, 2, 4, 5, 6, 7, 60, 61, 62]
    run = load(table(times))
    assert (run.time.tolist(), run.period) == (times, 1)
    assert any("Gaps" in note for note in run.notes)


def test_a_file_whose_rate_changes_keeps_its_rows_unless_a_model_sets_the_period(load):
    times = [*range(0, 300, 10), *range(300, 320)]
    assert (load(table(times)).time.tolist(), load(table(times)).period) == (times, 10)
    thinned = load(table(times), Schema(("a",), 10, Clock("numeric")))
    assert len(thinned) < 36 and any("faster than the period" in note for note in thinned.notes)


@pytest.mark.parametrize("skipped", range(4))
def test_the_period_of_bursts_is_that_within_them(skipped):
    time = (3600 * np.arange(900)[:, None] + 60 * np.arange(4)).ravel()[skipped:]
    assert reader.read({"time": time, "a": np.sin(time)})[0].period == 60


def test_the_last_of_a_repeated_time_counts(load):
    run = load("time,a,b\n0,1,1\n2,3,3\n1,2,2\n2,4,\n3,5,5\n4,6,6\n")
    assert run.values.tolist() == [[1, 1], [2, 2], [4, 3], [5, 5], [6, 6]]


def test_a_stray_time_costs_one_row(load):
    times = [f"2024-01-01 00:00:{i:02}" for i in range(30)]
    assert len(load(table([*times[:9], "1970-01-01 00:00:00", *times[9:]]))) == 31
    long = "".join(f"{tag},{time}.{i},1.5\n" for i, tag in enumerate("ab") for time in ["1970-01-01 00:00:00", *times])
    assert len(load("tag,time,value\n" + long)) < 40


def test_tags_are_held_from_the_past_for_a_limited_time(load):
    fast = [("fast", t, t) for t in range(0, 400, 2)]
    slow = [("slow", t, "Bad" if t == 21 else t) for t in (1, 11, 21, 31, 41)]
    text = "tag,time,value\nsetpoint,0,7\n" + "".join(f"{tag},{t},{value}\n" for tag, t, value in fast + slow)
    run = load(text)
    at = dict(zip(run.time, run.values[:, 2], strict=True))
    np.testing.assert_array_equal([at[t] for t in (1, 2, 10, 12, 22, 32, 56, 58)], [1, 1, 1, 11, nan, 31, 41, nan])
    assert (run.values[:, 0] == 7).all()
    assert np.isnan(load(text, hold=4).values[3, 2])


def test_a_slow_column_is_held_and_a_hole_is_not(load):
    rows = [f"{t},{'' if t == 5 else t},{'' if t % 4 else 'No Data' if t == 8 else t}\n" for t in range(16)]
    run = load("time,Flow,Lab\n" + "".join(rows), keep="flow")
    np.testing.assert_array_equal(run.values[4:7, 0], [4, nan, 6])
    np.testing.assert_array_equal(run.values[:, 1], np.repeat([0, 4, nan, 12], 4))


def test_changes_alone_give_back_the_samples():
    values = np.random.default_rng(0).choice([0, 0, 1], (300, 3)).cumsum(axis=0) % 9 + 0.5
    values[-1], values[1] = 20, values[0] + [9, 0, 0]
    wide = pl.DataFrame({"time": np.arange(300) * 10 + 7, **dict(zip("abc", values.T, strict=True))})
    changes = wide.unpivot(index="time").filter(pl.col("value").diff().over("variable").fill_null(1) != 0)
    (run,) = reader.read(changes, reader.ReadSettings(period=10))
    np.testing.assert_array_equal(run.time, wide["time"])
    np.testing.assert_array_equal(run.values, values)


def test_unsynchronised_tags_make_a_row_when_the_last_has_come_and_none_in_a_gap(load):
    seconds = [t for t in range(0, 3000, 10) if not 1000 <= t < 2000]
    run = load("time,a,time,b\n" + "".join(f"{t + 1.3},{t},{t + 5.7},{-t}\n" for t in seconds))
    assert run.period == 10
    assert run.time.tolist() == [t + 5.7 for t in seconds]
    assert run.values.tolist() == [[t, -t] for t in seconds]


@pytest.mark.parametrize(
    "header",
    ["FI1 Time;FI1 ValueY;TI1 Time;TI1 ValueY", "FI1;;TI1;", "FI1;;TI1;\nTime;Value;Time;Value", ";FI1;;TI1"],
)
def test_pairs_find_their_tags(load, header):
    rows = "".join(f"2024-01-01 00:0{i};{i},5;2024-01-01 00:0{i};7\n" for i in range(5))
    run = load(f"{header}\n{rows}2024-01-01 00:05;5,5;;\n".encode("utf-16"))
    assert (run.channels, run.values[5].tolist()) == (("FI1", "TI1"), [5.5, 7])


def test_another_sampling_period_is_thinned_or_refused(load):
    text = table(f"2024-01-01 00:{i:02}:30" for i in range(12))
    run = load(text, Schema(("a",), 180, Clock("dated")))
    assert (run.values.T.tolist(), run.period) == ([[0, 9, 36, 81]], 180)
    assert any("sampling period is 60 s" in note for note in run.notes)
    with pytest.raises(InputError, match=r"sampling period of 60 s.*period = 60"):
        load(text, Schema(("a",), 30, Clock("dated")))
    assert len(load(table(range(12), "time [min],a"), Schema(("a",), 180, Clock("dated")))) == 4


def test_from_and_until_pick_a_period(load):
    text = table(f"2024-01-{day}T12:00:00+01:00" for day in range(10, 20))
    assert shown(load(text, start="2024-01-12", until="14/01/2024 12:00")) == [
        f"2024-01-{d}T12:00:00+01:00" for d in (12, 13)
    ]
    assert load("a\n5\n1\n7\n2\n", start="1", until="3").time.tolist() == [1, 2]
    with pytest.raises(InputError, match="no rows within --from 2025-01-01"):
        load(text, start="2025-01-01")
    with pytest.raises(InputError, match="--until 'soon'"):
        load(text, until="soon")


def test_jitter_around_the_minute_repeats_no_sample():
    rng = np.random.default_rng(0)
    time = np.tile(np.arange(1, 301) * 60, 3) + rng.uniform(-2, 2, 900)
    (run,) = reader.read({"time": time, "tag": np.repeat(list("abc"), 300), "value": np.tile(np.arange(300) * 1.5, 3)})
    assert run.period == 60
    assert (np.diff(run.values, axis=0) == 1.5).all()
