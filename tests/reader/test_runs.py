"""Files, folders and sheets to named runs with the same channels."""

import json
from contextlib import nullcontext
from datetime import datetime

import numpy as np
import pytest
import xlsxwriter

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Clock, Schema

TEXT = "time,Flow,Temp\n0,1.5,7\n1,2.5,9\n2,1.5,8\n"
LOG = "start,end,cause\n2024-01-01 10:00,2024-01-01 11:00,leak\n"


def test_a_folder_gives_its_data_files_under_unique_names(save, tmp_path):
    for name in (
        "a/2.csv",
        "a/10.csv",
        "b/2.csv",
        "b/day.1.tsv",
        ".hidden.csv",
        "README.txt",
        "out/rows.csv",
        "out/events.csv",
        "out/report.html",
    ):
        save(TEXT, name)
    save("Pump cleaned on Monday.\n", "notes.txt")
    save(LOG, "trips.csv")
    runs = reader.read([tmp_path, tmp_path / "a/2.csv"])
    assert [run.name for run in runs] == ["a/2", "10", "b/2", "day.1"]
    assert sum(note.startswith("Skipped") for note in reader.describe(runs)["notes"]) == 2
    assert len(reader.files(tmp_path)) == 6


def test_each_sheet_is_a_run(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("Notes").write("A1", "From the historian")
        book.add_worksheet("Limits").write_column("A1", ["High", 1, 5])
        for month in (1, 2):
            sheet = book.add_worksheet(f"Month {month}")
            sheet.write_row("A1", ["Start", datetime(2024, month, 1)])
            sheet.write_row("B3", ["Leak rate", "Pump"])
            for i, value in enumerate([1.23456789012e-9, "I/O Timeout", 2 / 3, 4294967295]):
                sheet.write_row(3 + i, 0, [datetime(2024, month, 1, i), value, bool(i)])
    runs = reader.read(tmp_path / "book.xlsx")
    assert [run.name for run in runs] == ["book/Month 1", "book/Month 2"]
    np.testing.assert_array_equal(runs[1].values.T, [[1.23456789012e-9, np.nan, 2 / 3, 4294967295], [0, 1, 1, 1]])
    assert [run.name for run in reader.read(tmp_path / "book.xlsx", reader.ReadSettings(sheets="month 2"))] == ["book"]


def test_assets_and_trials_in_one_file_are_runs(save):
    def read(header, rows, **settings):
        runs = reader.read(save("\n".join([header, *rows])), reader.ReadSettings(**settings))
        return {run.name: (run.channels, len(run)) for run in runs}

    rows = [f"2024-01-01 10:0{i},{unit},{i * unit},{i % 3}" for unit in (21, 22) for i in range(6)]
    two = {"plant/21": (("a", "b"), 6), "plant/22": (("a", "b"), 6)}
    assert read("time,turbine,a,b", rows) == read("time,turbine,a,b", sorted(rows)) == two
    with pytest.raises(InputError, match="run_column"):
        read("time,wtg,a,b", rows)
    assert read("time,wtg,a,b", rows, run_column="wtg") == two
    apart = [f"2024-01-01 10:0{i}:{unit},T{unit},{i * unit}.5,{i % 3}" for i in range(6) for unit in (21, 22)]
    assert list(read("time,asset,a,b", apart)) == ["plant/T21", "plant/T22"]
    assert read("time,batch,a", [f"2024-01-01 10:0{i},B{i // 4},{i * i}" for i in range(9)]) == {"plant": (("a",), 9)}
    assert list(read("time,a", [f"{i % 6},{i * i}" for i in range(12)])) == ["plant/1", "plant/2"]


def test_runs_share_channels_states_and_period(save):
    first = "time,Flow,Mode\n" + "".join(f"{10 * i},{i % 4},{'man' if i else 'local'}\n" for i in range(9))
    second = "time,MODE,Level,flow\n" + "".join(f"{5 * i},auto,{i % 3},{i * i}\n" for i in range(5))
    a, b = reader.read([save(first, "a.csv"), save(second, "b.csv")])
    assert a.channels == b.channels == ("Flow", "Mode", "Level")
    assert a.states == b.states == {"Mode": ("auto", "local", "man")}
    np.testing.assert_array_equal(a.values[:2], [[0, 1, np.nan], [1, 2, np.nan]])
    assert (b.period, b.values.tolist()) == (10, [[0, 0, 0], [4, 0, 2], [16, 0, 1]])


def test_channels_are_matched_to_a_model_by_name(load):
    schema = Schema(("Feed Flow [t/h]", "T", "t", "Level"), clock=Clock("numeric"))
    run = load("time,t,extra, FEED_flow ,T\n0,1,2,3,4\n1,5,6,7,8\n", schema)
    np.testing.assert_array_equal(run.values[0], [3, 4, 1, np.nan])
    assert any("Absent" in note and "'Level'" in note for note in run.notes)
    with pytest.raises(InputError, match=r"only 1 of the 4 channels.*Rename 'Levl'"):
        load("time,Levl,T\n0,1,2\n1,5,6\n", Schema(("Level", "T", "a", "b")))


def test_another_unit_is_refused(load):
    schema = Schema(("Temp [°C]",), units={"Temp [°C]": "°C"})
    assert len(load("Temp [deg C]\n20\n22\n", schema)) == 2
    with pytest.raises(InputError, match="is in °F, but the model has it in °C"):
        load("Temp [°F]\n68\n72\n", schema)


@pytest.mark.parametrize(
    ("unit", "spelled", "same"),
    [("mol/L", "MOL/L", True), ("m3/h", "M3/H", True), ("MPa", "MPA", True), ("mW", "MW", False), ("mV", "MV", False)],
)
def test_the_case_of_a_unit_counts_only_between_milli_and_mega(load, unit, spelled, same):
    schema = Schema((f"a [{unit}]",), units={f"a [{unit}]": unit})
    with nullcontext() if same else pytest.raises(InputError, match=f"is in {spelled}"):
        assert len(load(f"A [{spelled}]\n20\n22\n", schema)) == 2


def test_a_description_is_json_and_progress_ends_at_one(save):
    fractions = []
    runs = reader.read([save(TEXT, "a.csv"), save(TEXT.replace("2.5", "Bad"), "b.csv")], progress=fractions.append)
    described = json.loads(json.dumps(reader.describe(runs), allow_nan=False))
    assert [described[key] for key in ("runs", "rows", "channels", "period_s")] == [2, 6, ["Flow", "Temp"], 1]
    assert "b: Read as missing data: 'Bad' (1), in 'Flow'." in described["notes"]
    assert fractions == sorted(fractions) and len(set(fractions)) > 2 and fractions[-1] == 1


def test_a_sheet_may_mix_true_numbers_with_text_in_decimal_commas(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_column("A1", ["Speed", "1,5", "1.177", 1.177, 1e-12])
    assert reader.read(tmp_path / "book.xlsx")[0].values.T.tolist() == [[1.5, 1177, 1.177, 1e-12]]


def test_our_own_tables_in_a_folder_are_no_runs(save, tmp_path):
    save(TEXT, "plant.csv")
    save("run,time,state,fault,sensors,confidence,score\nplant,0,normal,,,0.9,0.2\n", "rows of May.csv")
    save(
        "run,onset,raised,cleared,state,fault,sensors,confidence,evidence\nplant,1,2,,unknown_fault,,,0.5,a\n",
        "events.csv",
    )
    save("run,onset,raised,cleared,state,fault,sensors,confidence,evidence\n", "no events.csv")
    repaired = save(
        "run,time,Flow,Temp,repaired,uncertainty\n" + "".join(f"plant,{i},1.5,{i * i},Temp,0.2\n" for i in range(9)),
        "mended.csv",
    )
    assert [run.name for run in reader.read(tmp_path)] == ["plant"]
    assert [run.channels for run in reader.read(repaired)] == [("Flow", "Temp")]
