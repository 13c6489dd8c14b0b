"""Label columns and event logs."""

import numpy as np
import polars as pl
import pytest

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Schema

MINUTES = "time,a\n" + "".join(f"2024-01-15 10:{i:02},{i * i}\n" for i in range(12))
OURS = "run,onset,raised,cleared,state,fault,sensors,confidence,evidence\n"


def column(name, cells):
    return f"a,{name}\n" + "".join(f"{i * i},{cell}\n" for i, cell in enumerate(cells))


def short(run):
    """A letter a row: . is healthy, and _ left out."""
    return "".join({"normal": ".", "": "_"}.get(label, label[:1]) for label in run.labels)


def test_labels_are_healthy_left_out_or_faults(load):
    cells = [
        "0",
        "0.0",
        "False",
        "OK",
        " Healthy",
        "normal",
        "",
        "NaN",
        "1.0",
        "1",
        "Leak",
        "leak ",
        "1.10",
        "Shutdown",
    ]
    expected = ["normal"] * 6 + ["", "", "1", "1", "Leak", "Leak", "1.10", "Shutdown"]
    assert load(column("State", cells), label_column="state").labels.tolist() == expected
    assert short(load(column("y", [1.0, 0, 2, "test"]), label_column="y", healthy=1, leave_out="Test")) == ".02_"


def test_a_label_column_must_exist_somewhere(load, save):
    with pytest.raises(InputError, match=r"no column 'falt'.*Did you mean 'fault'"):
        load(column("fault", [0, 1]), label_column="falt")


def test_a_file_without_labels_beside_labelled_ones_is_not_taken_for_healthy(save):
    paths = [save("a\n1\n5\n", "bare.csv"), save(column("fault", [0, 1]))]
    with pytest.raises(InputError, match=r"bare\.csv has no column 'fault'.*unlabelled"):
        reader.read(paths, reader.ReadSettings(label_column="fault"))
    for rule, labels in (("healthy", ".."), ("leave_out", "__")):
        runs = reader.read(paths, reader.ReadSettings(label_column="fault", unlabelled=rule))
        assert list(map(short, runs)) == [labels, ".1"]


def test_faults_in_an_unnamed_label_column_are_not_learned_as_healthy(load):
    text = column("anomaly,changepoint", ["0,0", "1,1", "1,0", "0,0"])
    run = load(text)
    assert (run.channels, short(run)) == (("a",), ".__.")
    assert any("--label-column" in note for note in run.notes)
    assert load(text, ignore=["anomaly", "changepoint"]).labels is None
    assert load(text, Schema(("a",))).labels is None


def test_an_input_that_gives_the_label_away_is_named():
    fault = np.repeat([0, 1, 2], 100)
    noise = np.random.default_rng(0).normal(size=300)
    alarm = np.r_[np.zeros(102), np.ones(198)]
    table = {"flow": noise + fault, "work order": fault * 10, "siren": alarm, "fault": fault}
    (run,) = reader.read(table, reader.ReadSettings(label_column="fault"))
    assert run.channels == ("flow", "siren")
    assert [[name for name in table if repr(name) in note] for note in run.notes[-2:]] == [["work order"], ["siren"]]


def test_long_tables_carry_labels_as_a_column_or_as_a_tag():
    wide = pl.DataFrame({"time": [0, 1, 2], "a": [1.5, 2, 1], "b": [4.0, 3, 9], "fault": [0.0, 1, 0]})
    for index in ("time", ["time", "fault"]):
        (run,) = reader.read(wide.unpivot(index=index), reader.ReadSettings(label_column="fault"))
        assert (run.channels, short(run)) == (("a", "b"), ".1.")


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("start,end,cause\n@01,@06,leak\n@03,@04,blockage\n@00,@09,ok\n", ".llbbll....."),
        ("start,end,cause\n@01,@04,leak\n@03,@05,Maintenance\n@09,,trip\n", ".ll___...ttt"),
        ("Reason,From,To\nleak,@02,@02\n,@04,@05\nwear,@10,ongoing\n", "..l.__....ww"),
        (
            "Event log\n\nid;Start Time;End Time;Category;Description\n1;15.01.2024 10:01;15.01.2024 10:02;leak;seal\n",
            ".ll.........",
        ),
        ("Date,Start,End,Fault\n2024-01-15,10:01,10:02,leak\n", ".ll........."),
        ("start,duration [min],fault\n@01,2,leak\n", ".lll........"),
        ("start,end\n@01,@02\n", ".ff........."),
        ("Beginn;Ende;Ursache\n@01;@02;Leck\n", ".LL........."),
        ("start,end,cause\n2024-01-15,2024-01-15,leak\n", "llllllllllll"),
        ("start,end,cause\n@01:00+02:00,@02:00+02:00,leak\n", ".ll........."),
        ("asset,start,end,cause\nplant,@01,@02,leak\nother,@04,@05,leak\n", ".ll........."),
        ("start,end,cause\n", "............"),
        ("From,To,Message,Billing category\n@01,-,door,free\n@04,@05,leak,paid\n", ".d..ll......"),
        ("# Portal export\n#\n# Unit: 7\n#\nTime start,Time end,Cause\n@01,@02,oil is low\n", ".oo........."),
        (OURS, "............"),
    ],
)
def test_an_event_log_labels_the_rows(load, log, expected):
    assert short(load(MINUTES, events=log.replace("@", "2024-01-15 10:"))) == expected


def test_a_log_may_name_the_folder_of_an_assets_files(save):
    paths = [save(MINUTES, "K7/january.csv"), save(MINUTES, "K8/february.csv")]
    log = save("asset,start,end,cause\nk7,2024-01-15 10:00,2024-01-15 10:01,leak\n", "log.csv")
    assert [short(run)[:3] for run in reader.read(paths, events=log)] == ["ll.", "..."]


def test_our_own_events_teach_what_the_user_corrected(load):
    events = [
        "plant,@00,@01,@02,normal,leak,,0.9,a",
        'plant,@02,@02,@04,unknown_fault,pump,,0.5,"a 3.1, expected 2"',
        "plant,@04,@04,@05,unknown_fault,,,0.5,",
        "plant,@05,@06,@07,sensor_fault,stuck,a,0.9,",
        "plant,@07,@07,@08,sensor_fault,normal,a,0.9,",
        "another,@08,@08,@09,process_fault,leak,,0.9,",
        "plant,@10,@11,,process_fault,leak,,0.9,",
    ]
    log = OURS + "\n".join(events).replace("@", "2024-01-15T10:")
    assert short(load(MINUTES, events=log)) == "..pp___...ll"
    assert short(load("a\n1\n5\n2\n7\n", events=OURS + "plant,1,2,3,unknown_fault,pump,,0.5,\n")) == ".pp."


def test_settings_choose_the_columns_and_rows_of_a_log(load):
    log = "turbine,seen,a,b,kind,part\n21,@00,@01,@02,x,gear\n22,@00,@04,@05,x,blade\n".replace("@", "2024-01-15 10:")
    settings = {"event_start": "a", "event_end": "b", "event_cause": "part", "event_filter": {"turbine": 22}}
    assert short(load(MINUTES, events=log, **settings)) == "....bb......"


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("start,end,cause\n@01,@02,leak\n@05,@03,leak\n", "line 3.*ends before it starts"),
        ("start,end,cause\n@01,@02,leak\nmorning,@03,leak\n@04,@05,leak\n", "line 3.*not a time"),
        ("start,end,cause\nmorning,@03,leak\n@01,@02,leak\n@04,@05,leak\n", "line 2.*not a time"),
        ("asset,start,end,cause\nK7,@01,@02,leak\n", "'K7' in 'asset'.*event_filter"),
        ("start,cause\n@01,leak\n", "no column of end times"),
        ("start,end,cause\n1,3,leak\n", "plain numbers"),
        ("start,end,cause\n03/04/2024 10:00,03/05/2024 10:00,leak\n", "date_order"),
    ],
)
def test_a_log_that_cannot_be_trusted_is_refused(load, log, message):
    with pytest.raises(InputError, match=message):
        load(MINUTES, events=log.replace("@", "2024-01-15 10:"))


def test_a_vague_column_that_says_normal_holds_labels(load):
    run = load(column("Condition", ["Healthy", "Bearing", "Healthy"]))
    assert (run.channels, short(run)) == (("a",), "._.")


def test_a_log_loses_no_event_to_a_stray_comma(load):
    lines = [f"2024-01-15 10:0{i},2024-01-15 10:0{i},leak{', large' * (i == 4)}" for i in range(9)]
    with pytest.raises(InputError, match="line 6 has 4 cells"):
        load(MINUTES, events="\n".join(["start,end,cause", *lines]))


@pytest.mark.parametrize("count", [1, 2, 9])
def test_numbers_in_the_evidence_do_not_pass_for_columns(load, count):
    evidence = "; ".join(["T [K]: 402.125 K, expected 398.125 K"] * 9)
    event = f'plant,@02,@02,@04,unknown_fault,pump,,0.5,"{evidence}"\n'.replace("@", "2024-01-15T10:")
    assert short(load(MINUTES, events=OURS + event * count)) == "..pp........"


def test_an_empty_cell_can_be_named_the_healthy_label(load):
    assert short(load(column("cause", ["", "", "leak", "leak", ""]), label_column="cause", healthy="")) == "..ll."


@pytest.mark.parametrize(("fine", "marked"), [("OFF", "ON"), ("N", "Y"), ("Inactive", "Active")])
def test_a_fault_bit_in_words_marks_only_the_rows_where_it_is_set(load, fine, marked):
    assert short(load(column("Fault", [fine, fine, marked, fine]))) == ".._."
