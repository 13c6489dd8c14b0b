"""Headers, numbers, states and quality."""

import io

import numpy as np
import polars as pl
import pytest

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Schema

nan = np.nan


def table(header, *columns, separator=","):
    rows = zip(*columns, strict=True)
    return (
        header
        + "\n"
        + "".join(separator.join([f"2024-01-01 00:{i:02}", *map(str, row)]) + "\n" for i, row in enumerate(rows))
    )


def noted(run, *words):
    return any(all(word in note for word in words) for note in run.notes)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234,5", "2.000", "-0,25"], [1.5, 1234.5, 2000, -0.25]),
        (["1.5", "1,234.5", "2,000", "1,000,000"], [1.5, 1234.5, 2000, 1e6]),
        (["1 234,5", "1\u00a0000", "1'234,5", "\u22123,5"], [1234.5, 1000, 1234.5, -3.5]),
        (["1,234", "2,345", "3", "4"], [1.234, 2.345, 3, 4]),
        ([" 1.5 ", "+2", "1.0D+02", "(3.5)"], [1.5, 2, 100, -3.5]),
        (["13.6 °C", "14 °C", "Bad Input", "-2.5 °C"], [13.6, 14, nan, -2.5]),
        (["950 W", "1.2 kW", "980 W", "5 V"], [950, 1200, 980, nan]),
        (["1.5", "Off", "2.5", "3.5"], [1.5, nan, 2.5, 3.5]),
        (["No Data", "Comm Fail", "Shutdown", "2.5"], [nan, nan, nan, 2.5]),
        (["-200", "3.5", "-7999", "inf"], [nan, 3.5, nan, nan]),
        (["-210", "-200", "-195", "-9999"], [-210, -200, -195, nan]),
        (["1", "4294967295", "2147483647", "3"], [1, 4294967295, 2147483647, 3]),
        (["1.5", "", "2.5", "3.5"], [1.5, nan, 2.5, 3.5]),
    ],
)
def test_cells_become_readings(load, cells, expected):
    run = load(table("time;a;b", cells, [1, 7, 3, 5], separator=";"))
    np.testing.assert_array_equal(run.values[:, 0], expected)


def test_missing_data_is_reported_with_its_reason(load):
    run = load(table("time,a,b", [1.5, "I/O Timeout", -9999, 2.5], [1, 2, 2, "Resize to show all values"]))
    assert noted(run, "'I/O Timeout' (1)", "'-9999' (1)", "sentinels")
    assert noted(run, "cut short")


def test_sentinels_can_be_set(load):
    np.testing.assert_array_equal(load(table("time,a", [-200, 9999, 1]), sentinels=[9999]).values.T, [[-200, nan, 1]])


def test_a_comma_that_may_mark_thousands_is_not_guessed(load):
    text = table("time,a", ['"1,234"', '"2,345"', '"1,999"'])
    with pytest.raises(InputError, match=r"1,234.*decimal"):
        load(text)
    assert load(text, decimal=".").values[0, 0] == 1234
    assert load(text, decimal=",").values[0, 0] == 1.234


def test_states_and_constants_are_kept_and_remarks_are_not(load):
    run = load(
        table(
            "time,a,Pump,Mode,Setpoint,Comment",
            [1, 5, 2],
            ["ON"] * 3,
            ["Man", "AUTO", "man"],
            [50] * 3,
            ["", "cleaned", ""],
        )
    )
    assert run.channels == ("a", "Pump", "Mode", "Setpoint")
    assert run.states == {"Pump": ("off", "on"), "Mode": ("auto", "man")}
    np.testing.assert_array_equal(run.values.T[1:], [[1, 1, 1], [1, 0, 1], [50, 50, 50]])


def test_states_keep_the_numbers_of_the_model(load):
    schema = Schema(("Mode", "Pump", "Fan"), states={"Mode": ("auto", "cascade", "man"), "Fan": ("off", "on")})
    run = load(table("time,Mode,Pump,Fan", ["man", "remote", "cascade"], ["On", "Off", "On"], [0, 1, 1]), schema)
    np.testing.assert_array_equal(run.values.T, [[2, 3, 1], [1, 0, 1], [0, 1, 1]])
    assert noted(run, "'remote'")


@pytest.mark.parametrize("words", [("auto", "hand"), ("off", "on")])
def test_a_state_that_the_history_never_had_is_a_reading_in_files_and_live(load, words):
    schema, cells = Schema(("Mode",), states={"Mode": words}), [words[1], "TRIP", "Bad Input", "E-Stop", "", words[0]]
    expected = [1, 2, nan, 2, nan, 0]
    np.testing.assert_array_equal(load(table("time,Mode", cells), schema).values[:, 0], expected)
    np.testing.assert_array_equal([reader.reading(cell, words) for cell in cells], expected)


def test_words_in_a_channel_of_numbers_are_missing_data(load):
    run = load(table("time,Valve,a", ["open", "stuck", "closed"], [1, 5, 2]), Schema(("Valve", "a")))
    np.testing.assert_array_equal(run.values[:, 0], [1, nan, 0])


def test_counters_are_not_sensors_but_a_rising_sensor_is(load):
    rows = range(30)
    text = ",Height,RECORD,Level\n" + "".join(f"{i},{100 + i * i},{500 + i},{i / 2}\n" for i in rows)
    run = load(text)
    assert (run.channels, run.clock.kind) == (("Height", "Level"), "rows")
    assert load(text, keep="record").channels == ("Height", "RECORD", "Level")
    assert load(text, channels="level").channels == load(text, ignore="height").channels == ("Level",)
    assert load("T,P\n" + "".join(f"{300 + i * i / 9},{i % 4}\n" for i in rows)).channels == ("T", "P")


@pytest.mark.parametrize(
    ("header", "channels", "units"),
    [
        ("time,Flow [m3/h],Temp (°C)", ("Flow [m3/h]", "Temp (°C)"), ["m3/h", "°C"]),
        ("Time,FI1,TI1\n,Feed flow,Reactor temperature\n,[t/h],[K]", ("FI1", "TI1"), ["t/h", "K"]),
        ("Tag,FI1,TI1\nDescription,Feed flow,Reactor temperature\nUnits,sccm,K", ("FI1", "TI1"), ["sccm", "K"]),
        (",Pump 1,Pump 2\nTime,Current,Current", ("Pump 1 Current", "Pump 2 Current"), []),
        ("Start,2024-01-01 00:00\nEnd,2024-01-02 00:00\nRate,60\n\ntime,a,b", ("a", "b"), []),
        ("Exported\n2024-02-01 09:00\n\ntime,a,b", ("a", "b"), []),
        ("# logger 7\n# time,a,b", ("a", "b"), []),
        ("sep=,\ntime,101,102", ("101", "102"), []),
        ('time,Pipe 2" flow,"Tank\nlevel"', ('Pipe 2" flow', "Tank level"), []),
        ("time,a,a", ("a", "a #2"), []),
        ("", ("column_2", "column_3"), []),
    ],
)
def test_the_header_is_found(load, header, channels, units):
    run = load(table(header, [1.5, 2.5, 2, 4], [7, 5, 6, 5]))
    assert (run.channels, list(run.units.values()), run.values[0].tolist(), len(run)) == (channels, units, [1.5, 7], 4)


def test_the_header_can_be_named(load):
    assert load(table("time,a,b\ntime,c,d", [1, 5], [3, 2]), header_row=1).channels == ("a", "b")


@pytest.mark.parametrize(
    "text",
    [
        "time a b\n2024-01-01 00:00:00 1.5 2\n2024-01-01 00:01:00 2.5 3\n",
        "time                 a    b\n2024-01-01 00:00:00  1.5  2\n2024-01-01 00:01:00  2.5  3\n",
        '"a" "b"\n"1" 1.5 2\n"2" 2.5 3\n',
        'time, a, b\n"2024-01-01 00:00", "1.5", "2"\n"2024-01-01 00:01", "2.5", "3"\n',
        "time,a,b\n2024-01-01 00:00,1.5,2\ntime,a,b\n2024-01-01 00:01,2.5,3\nAverage,2,2.5\n",
        'time,a,b,note\n2024-01-01 00:00,1.5,2,"two\nlines"\n2024-01-01 00:01,2.5,3,"open\n',
        "a,b\n1.5,2\n\na,b\n2.5,3\nEnd of data\n\0\0\0",
        "a;b\r\r\n1,5;2\r\r\n2,5;3\r\r\n",
    ],
)
def test_untidy_text_is_read(load, text):
    run = load(text)
    assert (run.channels, run.values.tolist()) == (("a", "b"), [[1.5, 2], [2.5, 3]])


def test_a_line_with_too_many_cells_is_not_read(load):
    run = load(table("time,a,b", [1.5] * 12 + ["1,5"] + [1.5] * 12, [7] * 25))
    assert len(run) == 24
    assert noted(run, "line 14", "4 cells under 3 names")
    with pytest.raises(InputError, match="3 names over rows of 5 cells"):
        load(table("time,a,b", ["1,5"] * 5, ["2,5"] * 5))


def test_other_code_pages_take_a_setting(load):
    text = table("time,温度", [1, 5, 2])
    assert load(text.encode("cp932"), encoding="cp932").channels == ("温度",)
    assert noted(load(table("time,°C", [1, 5, 2]).encode("cp1252")), "encoding")


def test_a_file_on_its_side_is_turned(load):
    values = np.random.default_rng(0).normal([1, 500, 40], 0.1, (60, 3)).round(3)
    text = "".join(" ".join(map(str, channel)) + "\n" for channel in values.T)
    np.testing.assert_array_equal(load(text).values, values)
    assert load(text, transposed=False).values.shape == (3, 60)


def test_bad_quality_is_missing_data(load):
    run = load(
        table(
            "time,a,a Quality,b,b.Status,Pump,Pump Status",
            [1, 5, 2],
            ["Good", "Bad", "Good"],
            [4, 9, 6],
            ["Good", "Good", "Uncertain"],
            [3, 1, 3],
            [1, 0, 1],
        )
    )
    assert run.channels == ("a", "b", "Pump", "Pump Status")
    np.testing.assert_array_equal(run.values.T[:2], [[1, nan, 2], [4, 9, nan]])


def test_a_quality_number_is_never_guessed(load):
    text = table("time,tag,value,quality", ["a"] * 3, [1, 5, 2], [192, 0, 192])
    with pytest.raises(InputError, match="good_quality"):
        load(text)
    np.testing.assert_array_equal(load(text, good_quality=192).values.T, [[1, nan, 2]])
    np.testing.assert_array_equal(load(text, good_quality=[0, 4]).values.T, [[nan, 5, nan]])
    assert noted(load(text.replace(",0\n", ",192\n")), "'192'", "good_quality")


def test_written_text_stays_text_and_reads_back(load):
    names, labels = ["=cmd|x", "-4O7", "'@a"], ["=1+1", "@risk", "-1", "'=x"]
    file = io.BytesIO()
    reader.write_csv(pl.DataFrame({**{name: [1.5, -2, 4, 3] for name in names}, "fault": labels}, strict=False), file)
    assert file.getvalue().startswith(b"'=cmd|x,'-4O7,''@a,fault\n1.5,1.5,1.5,'=1+1\n-2.0,-2.0,-2.0,'@risk\n")
    run = load(file.getvalue(), label_column="fault")
    assert (list(run.channels), run.labels.tolist()) == (names, labels)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "#group,false,true,false\n#datatype,string,dateTime:RFC3339,double\n,_field,_time,_value",
            ",a,2024-01-15T10:0{i}:00,{a}",
        ),
        ("Date;Time;a;;", "15/01/2024;10.0{i}.00;{a};;"),
        ("date,time,a", "20240115,100{i}00,{a}"),
        ("t_stamp,a", "{milliseconds},{a}"),
        ("time,a\nMin,1\nMax,5", "2024-01-15 10:0{i},{a}"),
        ("Interval Start,Interval End,a", "2024-01-15 10:0{i},2024-01-15 10:0{i}:59,{a}"),
        ("time,a,Remarks", "2024-01-15 10:0{i},{a},checked"),
    ],
)
def test_other_tools_exports(load, header, row):
    rows = [row.format(i=i, a=i * i + 0.5, milliseconds=1705312800000 + 60_000 * i) for i in range(8)]
    run = load("\n".join([header, *rows]))
    assert (run.channels, run.values[:, 0].tolist()) == (("a",), [i * i + 0.5 for i in range(8)])
    assert run.time.tolist() == [1705312800 + 60 * i for i in range(8)]


def test_cells_never_shift_to_another_name(load):
    lines = [f"2024-01-01 00:{i:02}   {'' if i == 5 else 1.5}   7" for i in range(30)]
    run = load("\n".join(["Time   Feed flow   Level", *lines]))
    assert (run.channels, np.unique(run.values, axis=0).tolist()) == (("Feed flow", "Level"), [[1.5, 7]])
    assert noted(run, "line 7", "2 cells under 3 names")
    with pytest.raises(InputError, match="line 4: a header with other names"):
        load(table("time,a,b", [1, 2], [7, 8]) + table("time,b,a", [7, 8], [1, 2]))


def test_a_comma_after_a_number_between_spaces_is_no_part_of_it(load):
    run = load("".join(f"MQ2 {300 + 2 * i % 7}, MQ3 {200 + 2 * i % 5}\n" for i in range(50)))
    assert run.values[:3, [1, 3]].tolist() == [[300, 200], [302, 202], [304, 204]]


@pytest.mark.parametrize("states", [("Running", "Stopped"), ("RUN", "IDLE", "SETUP")])
def test_a_machine_column_of_states_is_a_channel_and_names_no_runs(load, states):
    rows = (f"2024-01-15 10:{i:02},{states[i // 10 % len(states)]},{i * i % 7}\n" for i in range(60))
    assert load("time,Machine,a\n" + "".join(rows)).channels == ("Machine", "a")


@pytest.mark.parametrize("cell", ["MQ2:{}", "level = {}", "{} pulses"])
def test_numbers_wrapped_in_text_are_never_read_as_states(load, cell):
    run = load("a,b\n" + "".join(f"{i * i % 7},{cell.format(8 + i % 5)}\n" for i in range(50)))
    assert run.channels == ("a",)
    assert any("Left out" in note and "'b'" in note for note in run.notes)
