"""What cannot be shown to be understood stops the reading, with advice that works."""

import re
import tomllib
from datetime import datetime, timedelta

import pandas as pd
import pytest

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Clock, Schema

TIMES = [datetime(2024, 2, 13, 21) + timedelta(minutes=10 * i) for i in range(60)]


def rows(row, times=TIMES):
    """`{t}` is a time, and `{a}` a reading."""
    return "".join(row.format(t=time, i=i, a=i * i % 13 + 0.5) + "\n" for i, time in enumerate(times))


def refusal(load, text, **settings):
    with pytest.raises(InputError) as raised:
        load(text, **settings)
    return str(raised.value)


def test_a_refusal_shows_the_first_lines_as_they_were_understood(load):
    message = refusal(load, "Time,Flow,Fault\n" + rows("day {i},{a},no"))
    assert "line 2 has no time, but 'day 0' in 'Time'. Such lines would be lost: 60 of 60" in message
    assert message.splitlines()[2:5] == [
        "       | Time   | Flow      | Fault",
        "  line | (time) | (reading) | (label)",
        "  2    | day 0  | 0.5       | no",
    ]


def test_packed_dates_that_nothing_explains_get_a_time_format_that_works(load):
    text = "Date,Time,a\n" + rows("{t.month}{t:%d%y},{t.hour}{t:%M%S},{a}")
    pattern = re.search(r'set time_format for both cells, such as "(.*?)"', refusal(load, text))[1]
    run = load(text, time_format=pattern)
    assert reader.format_time(run.time, run.clock).to_list() == [time.isoformat() for time in TIMES]


def test_a_spreadsheets_day_beside_a_time_of_day_gets_a_time_format_that_works(load):
    text = "Date,Time,a\n" + rows("45335,{t:%H:%M},{a}", TIMES[:12])
    assert '"excel"' in refusal(load, text)
    assert reader.describe([load(text, time_format="excel")])["last"] == "2024-02-13T22:50:00"


def test_a_time_of_day_that_cannot_be_read_is_never_offered_as_a_run_column(load):
    days = [datetime(2024, 2, 13) + timedelta(hours=hour) for hour in range(72)]
    message = refusal(load, "Date,Period,a,b\n" + rows("{t:%Y-%m-%d},P{t.hour},{a},{i}.5", days))
    assert "'Period'" in message and "13:30" in message and "run_column" not in message


def test_many_rows_a_day_without_a_time_of_day_stop_until_they_are_numbered(load):
    text = "Date,No,a\n" + "".join(f"2024-02-{13 + i // 48},{i % 48 + 1},{i * i % 97 + i / 7}\n" for i in range(240))
    assert "time_column = []" in refusal(load, text)
    assert len(load(text, time_column=[])) == 240


def test_a_second_table_above_the_names_stops_unless_header_row_chooses(load):
    text = rows("{i},{a},7") + "\nTime,Flow,Level\n" + rows("{t},{a},{i}.25", TIMES[:30])
    advice = re.search(r"header_row = \d+", refusal(load, text))[0]
    run = load(text, **tomllib.loads(advice))
    assert (run.channels, len(run)) == (("Flow", "Level"), 30)


@pytest.mark.parametrize("unset", [3, 40])
def test_rows_from_before_the_clock_was_set_are_never_dropped_in_silence(load, unset):
    text = "Time,a\n" + rows("0000-00-00 00:00,{a}", TIMES[:unset]) + rows("{t},{a}")
    said = " ".join(load(text).notes) if unset == 3 else refusal(load, text)
    assert "line 2" in said and ("left out (3)" in said or "lost: 40 of 100" in said)


def test_a_preamble_that_passes_for_data_stops_until_header_row_is_set(load):
    text = "".join(f"gain{i},1.5\n" for i in range(400)) + "x y z\n" + rows("{a} {i}.25 7", TIMES * 8)
    assert "header_row" in refusal(load, text)
    assert load(text, header_row=401).channels == ("x", "y", "z")


def test_a_row_of_data_is_no_header(load, save):
    text = rows("{t},{a},7.25")
    assert "has data for names" in refusal(load, text, header_row=1)
    assert len(load(text, header_row=0)) == 60
    with pytest.raises(InputError, match="has data for names"):
        reader.read(pd.read_csv(save(text)))


def test_numbered_tags_and_wavelengths_are_names(load):
    assert load("time,400.5,410.5\n" + rows("{t},{a},7.25")).channels == ("400.5", "410.5")
    assert reader.read({"400.5": [1, 5, 2], "410.5": [4, 2, 3]})[0].channels == ("400.5", "410.5")


@pytest.mark.parametrize(
    ("name", "clock"),
    [
        ("Stamp", lambda time: f"{(time - datetime(1899, 12, 30)) / timedelta(days=1):.6f}"),
        ("X7", lambda time: f"{(time - datetime(1970, 1, 1)).total_seconds() * 1000:.0f}"),
        ("FRAC_DAYS", lambda time: f"{(time - datetime(2024, 1, 1)) / timedelta(days=1):.5f}"),
    ],
)
def test_a_second_clock_is_left_out_unless_it_is_kept(load, name, clock):
    text = f"Time,{name},a\n" + "".join(f"{time},{clock(time)},{i * i % 7}\n" for i, time in enumerate(TIMES))
    assert load(text).channels == ("a",)
    assert any(name in note and "keep" in note for note in load(text).notes)
    assert load(text, keep=name).channels == (name, "a")


def test_a_ramp_is_a_sensor(load):
    text = "Time,Oven,Pressure\n" + "".join(
        f"{time},{20 + 3.7 * i},{101_000 + 3 * i}\n" for i, time in enumerate(TIMES)
    )
    assert load(text).channels == ("Oven", "Pressure")


def test_a_channel_whose_unit_changes_stops_unless_it_is_not_used(load):
    text = "Time,Temp,a\n" + rows("{t},{a} °C,{a}", TIMES[:30]) + rows("{t},{a} °F,{a}", TIMES[30:])
    assert "'Temp' is both in °C and in °F" in refusal(load, text)
    assert load(text, ignore="Temp").channels == load(text, Schema(("a",), 600, Clock("dated"))).channels == ("a",)


def test_tags_that_fall_into_one_channel_stop_until_they_are_named(load):
    text = "Time,Remark,Mean,Unit,Peak\n" + rows("{t},Flow,{a},m3/h,9.5\n{t},Level,{a},m,4.5")
    assert re.search(r"'Mean' is both in m3/h and in m\. .*tag_column and value_column", refusal(load, text))
    assert load(text, tag_column="Remark", value_column="Mean").units == {"Flow": "m3/h", "Level": "m"}
