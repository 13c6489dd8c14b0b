"""The shapes that historians, loggers and serial ports write. All samples are made up."""

import json

import numpy as np
import pytest
import xlsxwriter

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Clock, Schema

nan = np.nan
ROWS = range(10)
A, B = [i * i % 7 + 0.5 for i in ROWS], [i * 3 % 5 + 20.25 for i in ROWS]


def lines(header, row, rows=ROWS):
    """`@` is a time, and `{a}` and `{b}` are readings."""
    body = (row.replace("@", f"2023-08-17 06:{i:02}:00").format(i=i, a=A[i], b=B[i]) for i in rows)
    return "\n".join([*filter(None, [header]), *body]) + "\n"


def shape(runs):
    return {run.name: (run.channels, len(run), run.period) for run in runs}


LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nX_Columns\t{}\nDate\t2023/08/17\n***End_of_Header***\t\n\t\n"
    "Channels\t2\t\t\nSamples\t10\t10\t\nY_Unit_Label\tkPa\tK\t\nX0\t0.0E+0\t0.0E+0\t\nDelta_X\t60.0\t60.0\t\n"
    "***End_of_Header***\t\t\t\nX_Value\tInlet\tBath\tComment"
)


@pytest.mark.parametrize(
    ("header", "row", "units"),
    [
        ('"#NAMES"\n"when","Inlet","Bath"\n"#TYPES"\n"date","F","D"\n"#ROWS","10"', '"@","{a}","{b}"', []),
        ("Inlet,,Bath,\nNumber of Values:,10,Number of Values:,10", "@,{a},@,{b}", []),
        (
            "TOA5,shed\nTIMESTAMP,RECORD,Inlet,Bath\nTS,RN,litres,kelvin\n,,Avg,Smp",
            "@,{i},{a},{b}",
            ["litres", "kelvin"],
        ),
        ("Time,Label_Tag,Inlet,Bath", "@,0,{a},{b}", []),
        ("Time,Trend Flags,Status,Inlet,Bath", "@,{{ }},{{ok}},{a},{b}", []),
        ("", '{{"time": "@", "Inlet": {a}, "Bath": {b}}}', []),
        ("", '{{"time":"@","values":{{"Inlet":{a},"Bath":"{b}"}},}},', []),
        ("booting...", "06:0{i}:00.5 -> Inlet: {a} kPa, Bath: {b} K", ["kPa", "K"]),
        ("", "[@] Inlet={a}kPa Bath={b}", ["kPa"]),
        (LABVIEW.format("No"), "\t{a}\t{b}", ["kPa", "K"]),
        ("DATE   TIME   Inlet   Bath", "@   {a}   {b}", []),
        ("Site: north yard\nWhen Inlet Bath\n  kPa K", "@ {a} {b}", ["kPa", "K"]),
        (",Time,1,2\nSerial,,77,77\nPlace,,Shed,Shed\nQuantity,,Inlet,Bath", "{i},@,{a},{b}", []),
        ("Point ID,Point Name,Time,Value", "4,Inlet,@,{a}\n9,Bath,@,{b}", []),
        ("When,Buoy,Description,Data,Units", "@,B7,Inlet,{a},kPa\n@,B7,Bath,{b},K", ["kPa", "K"]),
        (
            "When,Description,Data,Units" + "".join(f"\n2023-08-17 06:00:00,Step {i},done," for i in range(12)),
            "@,Inlet,{a},kPa\n@,Bath,{b},K",
            ["kPa", "K"],
        ),
        ("Date,Time,Inlet,Bath\nMMDDYY,HHMMSS,drops,NTU", "81723,60{i}00,{a},{b}", ["drops", "NTU"]),
        ("Time,Inlet,Unit,Bath,Unit", "@,{a},kPa,{b},K", ["kPa", "K"]),
        ("# Bench 4\n" + "# gain 3 = 0.5, 1.5\n" * 700 + "time,Inlet,Bath", "@,{a},{b}", []),
    ],
)
def test_a_tools_export_gives_its_channels_and_units(load, header, row, units):
    run = load(lines(header, row))
    assert (run.channels, list(run.units.values()), run.period) == (("Inlet", "Bath"), units, 60)
    assert run.values.T.tolist() == [A, B]


def test_labview_segments_are_one_run(load):
    header = LABVIEW.format("One")
    run = load(lines(header, "{i}\t{a}\t{b}", ROWS[:5]) + lines(header.split("\n\t\n")[1], "{i}\t{a}\t{b}", ROWS[5:]))
    assert (run.channels, run.time.tolist(), run.values.T.tolist()) == (("Inlet", "Bath"), list(ROWS), [A, B])


@pytest.mark.parametrize(
    ("x0", "clock", "start"), [("7200.0", "10:00:00", 7200), ("0.0", "09:00:00", 3600), ("0.0", "08:00:00", 300)]
)
def test_each_labview_segment_has_its_own_start(load, x0, clock, start):
    first = LABVIEW.format("No").replace("X0", "Time\t08:00:00\t08:00:00\t\nX0")
    second = first.split("\n\t\n")[1].replace("0.0E+0", x0).replace("08:00:00", clock)
    run = load(lines(first, "\t{a}\t{b}", ROWS[:5]) + lines(second, "\t{a}\t{b}", ROWS[5:]))
    assert run.time.tolist() == [begin + 60 * i for begin in (0, start) for i in range(5)]
    assert run.values.T.tolist() == [A, B]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("* Probe\n" + "# span 1 = 0.5, 9.5\n" * 500 + "*END*", "  {i}0.25  {a}  {b}"),
        ("Well logger 12\n[Channel 1]\n  Range   =80.0  cm\n[Data]\n10", "@  {a}  {b}"),
        ("##\tSeries\t0\tTemp(C)\tred\n##\tProbe\t4\tDeep", "{i}\t@\t{a}\t{b}"),
    ],
)
def test_facts_about_the_logger_are_neither_names_nor_data(load, header, row):
    run = load(lines(header, row) + "END OF THE FILE OF THIS LOGGER\n" * ("Well" in header))
    assert all(name.startswith("column_") for name in run.channels)
    assert (run.units, run.values.T.tolist()) == ({}, [A, B])


def test_text_that_is_called_a_workbook_is_read_as_text(save):
    (run,) = reader.read(save(lines("Time\tInlet\tBath", "@\t{a}\t{b}"), "logger.xls"))
    assert run.values.T.tolist() == [A, B]


@pytest.mark.parametrize("row", ["Inlet:{a},Bath:{b}", "Inlet: {a}\nBath: {b}", "Inlet = {a}\tBath = {b}"])
def test_a_serial_log_without_times_has_a_row_for_each_round(load, row):
    run = load(lines("", row))
    assert (run.channels, run.values.T.tolist()) == (("Inlet", "Bath"), [A, B])


def test_a_json_line_that_was_cut_short_is_left_out_with_a_note(load):
    run = load(lines("", '{{"Inlet": {a}}}') + '{"Inlet": 1')
    assert run.values[:, 0].tolist() == A
    assert any("first line 11" in note for note in run.notes)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (json.dumps([{"a": a, "b": 2} for a in A], indent=1), "JSON"),
        (json.dumps({"a": A, "b": B}), "JSON"),
        ("<?xml version='1.0'?>\n<rows>\n" + lines("", "<row> {a} {b} </row>"), "XML"),
        (b"%PDF-1.7\n1 0 obj\n2 0 obj\n", "PDF"),
    ],
)
def test_what_is_no_table_is_refused_by_its_format(load, content, name):
    with pytest.raises(InputError, match=f"plant.csv is (a )?{name}"):
        load(content)


@pytest.mark.parametrize("header", ["Date,Flow,,Date,Hourly", "Date,Flow,Date,Hourly"])
def test_tables_side_by_side_keep_their_own_times(load, header):
    spacer = "," * header.count(",,")
    rows = [
        f"2023-08-17 {i // 2:02}:{i % 2 * 30:02},{A[i]}{spacer}," + (f"2023-08-17 0{i}:00,{B[i]}" if i < 5 else ",")
        for i in ROWS
    ]
    assert load("\n".join([header, *rows])).values.T.tolist() == [A, np.repeat(B[:5], 2).tolist()]


@pytest.mark.parametrize("column", ["location", "Raum"])
@pytest.mark.parametrize("stamp", ["06:{i:02}:00", "06:{i:02}:{n}0", "0{n}:{i:02}:00"])
def test_devices_that_share_their_tags_are_runs(save, column, stamp):
    rows = (
        f"{n},2023-08-17T{stamp.format(i=i, n=n)}Z,{A[i] + n},{tag},meteo,{place}"
        for n, place in enumerate(["attic", "yard"])
        for tag in ("rh", "temp")
        for i in ROWS
    )
    runs = reader.read(save("\n".join([f"table,_time,_value,_field,_measurement,{column}", *rows])))
    assert shape(runs) == {f"plant/{place}": (("rh", "temp"), 10, 60) for place in ("attic", "yard")}
    assert runs[1].values[:, 0].tolist() == [a + 1 for a in A]


def test_devices_with_tags_of_their_own_are_one_run(load):
    text = lines("time,device,tag,value", "@,plc1,a,{a}\n@,plc2,b,{b}")
    assert load(text).values.T.tolist() == [A, B]


@pytest.mark.parametrize(
    "row",
    [
        "@,east,{a}\n@,west,{b}\n@,east,{b}\n@,west,{a}",
        "@,7,{a}\n@,9,{b}\n@,7,{b}\n@,9,{a}",
        "@,east,{a}\n@.5,west,{b}",
    ],
)
def test_rows_of_several_devices_never_merge(save, row):
    path = save(lines("time,Fan,Amps,Volts", row.replace("}", "},{i}.5")))
    with pytest.raises(InputError, match=r"'Fan' tells apart.*run_column"):
        reader.read(path)
    assert [len(run) for run in reader.read(path, reader.ReadSettings(run_column="fan"))] == [10, 10]


def test_a_state_that_changes_in_every_row_names_no_devices(load):
    winds = np.random.default_rng(0).integers(1, 4, 60).cumsum() % 4
    assert len(load("time,Wind,a\n" + "".join(f"{i},{'NESW'[wind]}W,{i % 7}\n" for i, wind in enumerate(winds)))) == 60


def test_the_time_is_the_column_that_changes(load):
    run = load(lines("", "2023-08-17T00:00:00Z,2023-08-18T00:00:00Z,@,{a}"))
    assert (run.period, run.values.T.tolist()) == (60, [A])


def test_a_points_flags_mark_missing_data(load):
    flags = ["ok", "fault", "alarm", "down,stale", *["ok"] * 6]
    run = load("Timestamp;Status;Value\n" + "".join(lines("", f"@;{{{{{flags[i]}}}}};{{a}}", [i]) for i in ROWS))
    np.testing.assert_array_equal(run.values.T, [[A[0], nan, A[2], nan, *A[4:]]])


def test_a_long_file_in_a_code_page_with_cr_line_ends_keeps_its_names(load):
    text = "Zeit;Öl [°C]\r" + "".join(f"{i};{i % 9},5\r" for i in range(20_000))
    assert load(text.encode("cp1252")).channels == load(text.encode()).channels == ("Öl [°C]",)


def test_a_file_in_which_every_reading_failed_says_so(load):
    text = lines("time,a,b", "@,Comm Fail,Comm Fail")
    with pytest.raises(InputError, match="every reading is 'Comm Fail'"):
        load(text)
    assert np.isnan(load(text, Schema(("a", "b"), 60, Clock("dated"))).values).sum() == 20


@pytest.mark.parametrize(
    ("header", "first", "units"),
    [
        ('"Date Time, GMT-05:00","Water, °F (S/N: 4)","Light, lux (S/N: 4)"', "06:00:00-05:00", ["°F", "lux"]),
        ("# Time zone: Asia/Tokyo\ntime,Current (A),Current (B)", "06:00:00+09:00", []),
        ("Time (UTC),Current (A),Temp (C)", "06:00:00+00:00", ["A", "C"]),
    ],
)
def test_units_and_zones_in_the_header_are_kept(load, header, first, units):
    run = load(lines(header, "@,{a},{b}"))
    assert (reader.describe([run])["first"], list(run.units.values())) == (f"2023-08-17T{first}", units)


def test_milliseconds_in_their_own_column_are_part_of_the_time(load):
    run = load(lines("Date,Time,Millitm,Level", "08/17/2023,06:0{i}:00,4{i},{a}"))
    assert (run.channels, reader.describe([run])["last"]) == (("Level",), "2023-08-17T06:09:00.049")


@pytest.mark.parametrize("tags", [["sensor.attic"], ["sensor.attic", "sensor.yard"]])
def test_every_sample_of_a_home_servers_entities_is_in_a_row(load, tags):
    rows = (f"{tag},{A[i]},2023-08-17T06:0{i}:00.{(i + n) * 37 % 10}Z" for n, tag in enumerate(tags) for i in ROWS)
    run = load("\n".join(["entity_id,state,last_changed", *rows]))
    assert (list(run.channels), run.values.T.tolist()) == (tags, [A] * len(tags))


@pytest.mark.parametrize("names", [("value", "value"), ("Inlet", "Bath")])
def test_a_folder_with_a_file_for_each_tag_is_one_run(save, tmp_path, names):
    for unit in ("north", "south"):
        save(lines(f"at,{names[0]}", "@,{a}"), f"{unit}/Inlet.csv")
        save(lines(f"at,{names[1]}", "@,{b}", ROWS[::-1]), f"{unit}/Bath.csv")
    runs = reader.read(tmp_path)
    assert shape(runs) == dict.fromkeys(["north", "south"], (("Bath", "Inlet"), 10, 60))
    assert runs[1].values.T.tolist() == [B, A]


@pytest.mark.parametrize("rows", [ROWS[:1], ROWS[:2], ROWS[6:]])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("at,value", "@,{a}"),
        ("at,value,status", "@,{a},OK"),
        ("at,Value,Unit", "@,{a},bar"),
        ("id,at,{tag}", "{i},@,{a}"),
        ("t,{tag}", "{i}0,{a}"),
    ],
)
def test_one_tags_file_may_be_shorter(save, tmp_path, header, row, rows):
    for tag in ("Bath", "Inlet", "Outlet"):
        save(lines(header.format(tag=tag), row, rows if tag == "Bath" else ROWS), f"{tag}.csv")
    (run,) = reader.read(tmp_path)
    assert (run.channels, run.values[:, 1].tolist()) == (("Bath", "Inlet", "Outlet"), A)
    assert run.values[list(rows), 0].tolist() == [A[i] for i in rows]
    (judged,) = reader.read(tmp_path, schema=Schema(run.channels, run.period, run.clock))
    np.testing.assert_array_equal(judged.values, run.values)


def test_a_model_knows_the_files_of_its_tags_even_if_they_share_no_time(save, tmp_path):
    save(lines("at,value", "@,{a}", ROWS[:3]), "Bath.csv")
    save(lines("at,value", "@,{b}", ROWS[3:]), "Inlet.csv")
    (run,) = reader.read(tmp_path, schema=Schema(("Bath", "Inlet"), 60, Clock("dated")))
    assert (run.values[:3, 0].tolist(), run.values[3:, 1].tolist()) == (A[:3], B[3:])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines("at,Bath", "@,{a}"), r"Bath\.csv and .*odd\.csv both hold 'Bath'"),
        ("at,Outlet\n" + "".join(f"2023-10-29 02:{i % 6}0,{i}.5\n" for i in range(12)), r"odd\.csv: the hour"),
    ],
)
def test_a_refusal_names_the_tags_file_that_caused_it(save, tmp_path, text, cause):
    for tag in ("Bath", "Inlet"):
        save(lines(f"at,{tag}", "@,{a}"), f"{tag}.csv")
    save(text, "odd.csv")
    with pytest.raises(InputError, match=cause):
        reader.read(tmp_path)


def test_the_settings_know_tags_by_the_names_of_their_files(save, tmp_path):
    for name in ("Inlet", "Bath", "fault"):
        save(lines("at,value", "@,{a}"), f"{name}.csv")
    save(lines("at,value", "@,{b}", [4]), "Setpoint.csv")
    chosen = ({}, {"ignore": "bath"}, {"channels": ["bath", "inlet"]})
    assert [run.channels for one in chosen for run in reader.read(tmp_path, reader.ReadSettings(**one))] == [
        ("Bath", "Inlet", "Setpoint"),
        ("Inlet", "Setpoint"),
        ("Bath", "Inlet"),
    ]


def test_a_sheet_for_each_tag_is_one_run(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for name, row in (("Inlet", "@,{a}"), ("Bath", "@,{b}")):
            sheet = book.add_worksheet(name)
            for i, line in enumerate(lines("Time,Value", row).split("\n")):
                sheet.write_row(i, 0, line.split(","))
    assert shape(reader.read(tmp_path / "book.xlsx")) == {"book": (("Inlet", "Bath"), 10, 60)}


@pytest.mark.parametrize(
    ("header", "row", "later"), [("at,value", "@,{a}", 5), ("at,Flow", "@,{a}", 0), ("time,value", "{i},{a}", 0)]
)
def test_files_of_one_tag_stay_runs(save, header, row, later):
    paths = [save(lines(header, row, ROWS[:5]), "1.csv"), save(lines(header, row, ROWS[later : later + 5]), "2.csv")]
    assert {run.name: run.channels for run in reader.read(paths)} == dict.fromkeys("12", (header.split(",")[1],))


@pytest.mark.parametrize(
    ("heads", "stamps", "cause"),
    [
        (("Time (UTC)", "Time (GMT+02:00)"), ("2024-06-01 10:0{}", "2024-06-01 12:0{}"), r"in \+02:00, but .* \+00:00"),
        (("Time", "Time"), ("2024-06-01 10:0{}Z", "2024-06-01 12:0{}"), "dates, but .* an offset"),
        (("time [s]", "time [ms]"), ("{}", "{}000"), "units of 0.001 s, but .* of 1 s"),
    ],
)
def test_tags_on_different_clocks_share_no_rows(save, load, heads, stamps, cause):
    a, b = (
        [f"{head},{tag}", *(f"{stamp.format(i)},{A[i]}" for i in ROWS)]
        for head, stamp, tag in zip(heads, stamps, "ab", strict=True)
    )
    with pytest.raises(InputError, match=cause):
        reader.read([save("\n".join(a), "a.csv"), save("\n".join(b), "b.csv")])
    with pytest.raises(InputError, match=cause):
        load("\n".join(map(",".join, zip(a, b, strict=True))), layout="pairs")


def test_a_tag_that_changes_its_case_is_one_channel_unless_both_spellings_share_a_time(load):
    assert load(lines("time,tag,value", "@,Flow,{a}").replace("Flow", "FLOW", 4)).values.T.tolist() == [A]
    assert load(lines("time,tag,value", "@,Flow,{a}\n@,FLOW,{b}")).values.T.tolist() == [A, B]


def test_a_tag_of_a_long_table_keeps_to_one_unit(load):
    def table(units):
        return "time,tag,value,unit\n" + "".join(f"{i},a,{A[i]},{units[i % 3]}\n{i},b,{A[i]},V\n" for i in ROWS)

    assert load(table(["", "°C", "degC"])).units == {"a": "°C", "b": "V"}
    with pytest.raises(InputError, match="'a' is both in kW and in W"):
        load(table(["kW", "kW", "W"]))


@pytest.mark.parametrize("row", ["T: {a}, T: {b}", '{{"fields": {{"T": {a}}}, "values": {{"T": {b}}}}}'])
def test_a_name_that_a_line_gives_twice_is_two_channels(load, row):
    run = load(lines("", row))
    assert (run.channels, run.values.T.tolist()) == (("T", "T #2"), [A, B])


def test_numbers_with_an_unknown_unit_are_no_states(load):
    run = load(lines("time,a,b", "@,{a}NTU,{b}"))
    assert run.channels == ("b",)
    assert "Left out, as they hold no readings: 'a'." in run.notes


def test_a_tag_that_begins_after_midnight_is_on_the_second_day(load):
    rows = (f"{(21 + i) % 24:02}:00:00,{tag},{A[i]}\n" for i in ROWS for tag in ("ab" if i > 3 else "a"))
    run = load("time,tag,value\n" + "".join(rows))
    assert (run.time / 3600).tolist() == [21 + i for i in ROWS]
    np.testing.assert_array_equal(run.values.T, [A, [nan] * 4 + A[4:]])
