"""What the top of a report says."""

import re
from dataclasses import replace

import numpy as np
import pytest

from offnormal.core.verdict import Evidence, State


def test_a_finding_says_what_since_when_how_sure_and_where_to_look(plant, text):
    unit = plant(units={"flow": "kg/h"})
    said = text(unit.report(unit.chunks(600, [unit.event(400, runner_up="fouling")])).html())
    top = said[: said.index("See the evidence")]
    assert "1 fault event, still present at the end of the data" in top
    assert "Process fault leak Since 2024-01-01 06:40." in top
    assert "Still present after 3 h 20 min. Confidence 93%. Runner-up: fouling." in top
    assert "flow read 60 kg/h, expected 50 kg/h" in top


def test_a_fault_that_lasts_comes_before_longer_ones_and_repeats_are_one_finding(plant, text):
    unit = plant()
    events = [unit.event(100, 500), unit.event(600, 700, number=1), unit.event(950, number=2, fault="surge")]
    said = text(unit.report(unit.chunks(1000, events)).html())
    assert "3 fault events, 1 still present" in said
    assert said.index("surge") < said.index("leak")
    assert "1 more event like it" in said


def test_a_fault_that_keeps_returning_comes_before_one_longer_event(plant, text):
    unit = plant()
    events = [unit.event(100 * i + 10, 100 * i + 70, number=i, fault="surge") for i in range(4)]
    said = text(unit.report(unit.chunks(1000, [*events, unit.event(600, 700, number=4)])).html())
    assert said.index("surge") < said.index("leak")


def test_an_urgent_event_is_marked_and_comes_before_longer_ones(plant, text):
    unit = plant()
    events = [unit.event(100, 500), unit.event(600, 650, number=1, fault="surge", severity="urgent")]
    said = text(unit.report(unit.chunks(900, events)).html())
    assert "1 event is urgent" in said
    assert said.index("Urgent surge") < said.index("Process fault leak")


def test_an_onset_in_the_warm_up_may_have_been_earlier(plant, text):
    unit = plant()
    [(run, verdicts)] = unit.chunks(300, [unit.event(5)])
    assert "or earlier" not in text(unit.report([(run, verdicts)]).html())
    verdicts.state[:10] = State.WARMING_UP
    assert "Since 2024-01-01 00:05 or earlier" in text(unit.report([(run, verdicts)]).html())


def test_a_verdict_that_wavers_is_owned_up_to(plant, text):
    unit = plant()
    [(run, verdicts)] = unit.chunks(300, [unit.event(95)])
    assert "wavers" not in text(unit.report([(run, verdicts)]).html())
    verdicts.state[220:] = State.UNKNOWN_FAULT
    assert "for 40% of the alarm it is “unknown fault”" in text(unit.report([(run, verdicts)]).html())


def test_the_thumbnail_leaves_its_band_at_the_onset_and_breaks_at_missing_readings(plant):
    unit = plant()
    [(run, verdicts)] = unit.chunks(101, [unit.event(40)])
    run.values[70:80, 0] = np.nan
    band, onset, measured = re.findall(r'<path d="([^"]*)" [fs]', unit.report([(run, verdicts)]).html())[:3]
    line, edges = (np.array(re.findall(r"([\d.]+),([\d.]+)", path), float) for path in (measured, band))
    assert onset == "M40.0,0V100"
    assert set(line[line[:, 1] < edges[:, 1].min(), 0]) == {*range(40, 70), *range(80, 101)}
    assert measured.count("M") == 2


def test_no_fault_found_says_what_the_model_cannot_see(plant, text):
    unit = plant()
    unit.model.watch = "process"
    unit.model.summary = replace(unit.model.summary, confusable=(("normal", "fouling"), ("leak", "surge")))
    said = text(unit.report(unit.chunks(100)).html())
    assert "This model does not look for failed sensors. The model often takes fouling for normal." in said


def test_sensors_share_a_lane_until_one_is_in_trouble(plant, drawn):
    unit = plant()
    for events, names in (([], ["All 3 sensors"]), ([unit.event(50, state="sensor_fault")], ["flow", "level", "heat"])):
        _, sensors = drawn(unit.report(unit.chunks(100, events)).html(), "timeline")
        assert [lane["name"] for lane in sensors["lanes"]] == names


def test_a_unit_in_a_name_is_not_repeated(plant, text):
    unit = plant(["flow [kg/h]"], units={"flow [kg/h]": "kg/h"})
    assert "flow [kg/h] read 60, expected 50 " in text(unit.report(unit.chunks(100, [unit.event(50)])).html())


def test_a_healthy_file_says_so(plant, text):
    unit = plant()
    html = unit.report(unit.chunks(500)).html()
    assert '<div class="banner normal">' in html
    assert "No fault found unit, from 2024-01-01 00:00 to 2024-01-01 08:19. All 500 rows" in text(html)


@pytest.mark.parametrize(
    ("rows", "tone", "headline"),
    [(350, "normal", "while the unit ran"), (480, "off", "while the unit ran"), (500, "caution", "Nothing could be")],
)
def test_a_unit_that_was_merely_off_is_no_failure_to_judge(plant, text, rows, tone, headline):
    unit = plant()
    [(run, verdicts)] = unit.chunks(500)
    verdicts.state[:rows] = State.OFF
    html = unit.report([(run, verdicts)]).html()
    assert f'<div class="banner {tone}">' in html
    assert headline in text(html) and f"The machine was off in {rows // 5}% of the rows" in text(html)


@pytest.mark.parametrize(("state", "cause"), [(State.NO_DATA, "no readings"), (State.WARMING_UP, "warming up")])
@pytest.mark.parametrize(("rows", "headline"), [(350, "could not be judged"), (500, "Nothing could be judged")])
def test_rows_that_were_not_judged_are_no_clean_bill_of_health(plant, text, state, cause, rows, headline):
    unit = plant()
    [(run, verdicts)] = unit.chunks(500)
    verdicts.state[:rows] = state
    html = unit.report([(run, verdicts)]).html()
    assert '<div class="banner caution">' in html
    assert headline in text(html)
    assert cause in text(html)


def test_a_long_gap_is_no_clean_bill_of_health_and_is_not_drawn_as_normal(plant, text, drawn):
    unit = plant()
    chunks = list(unit.chunks(1000, size=100))
    html = unit.report([chunks[0], chunks[-1]]).html()
    assert "Gaps with no rows take up 80% of the time" in text(html)
    assert "the longest is from 2024-01-01 01:39 to 2024-01-01 15:00" in text(html)
    assert drawn(html, "timeline")[0]["lanes"][0]["spans"][1] == [unit.time(100), unit.time(900), "no_data"]
    assert None in drawn(html, "score")[0]["score"]


def test_an_absent_channel_and_what_was_assumed_are_reported(plant, text):
    unit = plant()
    [(run, verdicts)] = unit.chunks(500)
    run.values[:, 1] = np.nan
    said = text(unit.report([(replace(run, notes=("Dates were read day first.",)), verdicts)]).html())
    assert "Readings are mostly missing for level" in said
    assert "Missing readings level (100%)" in said
    assert "Dates were read day first." in said


def test_no_rows_at_all_still_make_a_page(plant, text):
    assert "Nothing could be judged" in text(plant().report().html())


def test_the_sensor_table_tells_failed_from_recovered_from_aged(plant, text):
    unit = plant(["a", "b", "c", "d", "e"], inputs=("e",))
    unit.model.watch = "sensors"
    dead = {"state": "sensor_fault", "fault": "dead"}
    events = [unit.event(95, 200, channels=["c"], **dead), unit.event(495, number=1, channels=["d"], **dead)]
    [(run, verdicts)] = unit.chunks(1000, events)
    verdicts.ageing[1] = -12.5
    said = text(unit.report([(run, verdicts)]).html())
    lines = ["d Failed 50%", "c Failed, recovered 10%", "b Aged 0% 0% 12.5", "a Sound", "e Not judged"]
    places = [said.index(line) for line in lines]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("measured", "expected", "clue"),
    [
        (2705.21, 2705.04, "read 2,705.21, expected 2,705.04"),
        (np.nan, 3.0, "gave no usable reading"),
        (0.0, np.nan, "read 0 See"),
        (5.0, 5.0, "departed from its usual pattern"),
    ],
)
def test_a_clue_never_compares_two_figures_that_read_alike(plant, text, measured, expected, clue):
    unit = plant()
    event = replace(unit.event(100), evidence=(Evidence("flow", measured, expected, 4.0),))
    assert f"flow {clue}" in text(unit.report(unit.chunks(300, [event])).html())


@pytest.mark.parametrize(
    ("zone", "hour", "offset"), [("America/New_York", "2023-12-31 20:40", -5), ("+05:30", "07:10", 5.5)]
)
def test_times_are_in_the_zone_of_the_data(plant, text, drawn, zone, hour, offset):
    unit = plant(zone=zone)
    html = unit.report(unit.chunks(300, [unit.event(100)])).html()
    assert f"{hour} (estimated)" in text(html)
    assert drawn(html, "trend")[0]["clock"]["offset"] == offset * 3600
