"""Thinning keeps what matters, and the page and the memory stay small."""

import tracemalloc
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from offnormal.core.summary import Acceptance, Period
from offnormal.core.verdict import Notice, State


def test_one_odd_row_survives_thinning_wherever_it_and_the_chunks_fall(plant, drawn):
    unit = plant()

    @given(st.integers(0, 39_999), st.integers(700, 50_000), st.sampled_from([-500.0, 500.0]))
    def check(row, size, spike):
        chunks = list(unit.chunks(40_000, [unit.event(50)], size))
        run, verdicts = chunks[row // size]
        run.values[row % size, 0], verdicts.score[row % size] = spike, 99
        html = unit.report(chunks).html()
        [trend], [score] = drawn(html, "trend"), drawn(html, "score")
        place = trend["peak" if spike > 0 else "measured"].index(spike)
        assert abs(trend["time"][place] - unit.time(row)) < 400 * 60
        assert 99 in score["peak"]
        assert trend["time"] == sorted(trend["time"])
        assert len(trend["time"]) < 1000

    check()


def test_a_one_row_fault_shows_on_a_long_timeline_and_a_one_row_hole_does_not_swell(plant, drawn):
    unit = plant()
    chunks = list(unit.chunks(200_000))
    chunks[1][1].state[7], chunks[9][1].state[7] = State.UNKNOWN_FAULT, State.NO_DATA
    spans = drawn(unit.report(chunks).html(), "timeline")[0]["lanes"][0]["spans"]
    assert [state for _, _, state in spans] == ["normal", "unknown_fault", "normal"]
    assert spans[1][0] <= unit.time(10_007) < spans[1][1]


def test_a_long_event_keeps_every_row_of_its_onset_even_on_evidence_that_comes_later(plant, drawn):
    unit = plant()
    chunks = list(unit.chunks(100_000, [unit.event(998, channels=["flow", "heat"])], size=1000))
    for i, (run, verdicts) in enumerate(chunks[:50]):
        chunks[i] = run, replace(verdicts, events=tuple(replace(e, evidence=e.evidence[:1]) for e in verdicts.events))
    _, heat = drawn(unit.report(chunks).html(), "trend")
    onset = heat["time"].index(unit.time(998))
    assert heat["time"][onset - 50 : onset + 50] == [unit.time(row) for row in range(948, 1048)]
    assert np.allclose(heat["measured"][onset - 50 : onset + 2], chunks[0][0].values[948:, 2], atol=0.01)
    assert min(heat["measured"][onset:]) > 55


def test_memory_hardly_grows_with_ten_times_the_rows(plant):
    unit = plant([f"c{i}" for i in range(10)])

    def peak(rows):
        tracemalloc.start()
        unit.report(unit.chunks(rows, [unit.event(500)])).runs()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(1_000_000) < 1.3 * peak(100_000)


def test_a_million_rows_with_200_events_are_a_small_page_that_draws_only_what_is_in_view(plant, show):
    unit = plant([f"c{i}" for i in range(50)])
    channels = unit.schema.channels
    events = [
        unit.event(5000 * i + 500, 5000 * i + 3500, number=i, channels=channels[i % 40 :][:5]) for i in range(200)
    ]
    html = unit.report(unit.chunks(1_000_000, events)).html()
    assert len(html.encode()) < 15e6
    page = show(html)
    page.click("#event-200 summary")
    page.locator("#event-200 .scatterlayer .trace").first.wait_for(state="attached")
    assert page.locator(".js-plotly-plot").count() <= 15  # two open events, the score and three channels over time


def test_of_thousands_of_events_the_weightiest_are_shown_and_the_rest_are_counted(plant, text):
    unit = plant()
    events = [unit.event(20 * i + 1, 20 * i + 10, number=i) for i in range(2000)]
    events += [unit.event(40_100, 41_000, number=2000), unit.event(41_990, number=2001)]
    html = unit.report(unit.chunks(42_000, events)).html()
    assert "250 of the 2,002 events are shown" in text(html)
    assert 'id="event-2001"' in html
    assert 'id="event-2002"' in html
    assert len(html.encode()) < 15e6


def test_of_hundreds_of_runs_those_with_events_are_drawn(plant, text, drawn):
    unit = plant()
    quiet = [unit.chunks(50, name=f"day {i}") for i in range(400)]
    html = unit.report(*quiet, unit.chunks(50, [unit.event(20, run="last")], name="last")).html()
    assert "300 of the 401 runs are drawn" in text(html)
    assert "last" in [timeline["lanes"][0]["name"] for timeline in drawn(html, "timeline")]


def test_the_long_view_has_running_rows_only_and_marks_services_and_notices(plant, drawn, text):
    unit = plant(inputs=("level",), units={"flow": "kg/h"})
    service = Acceptance("0", True, Period("unit", "2024-01-15T00:00:00", "2024-01-17T00:00:00"), 2880, ("flow",))
    unit.model.summary = replace(unit.model.summary, accepted=(service,))
    [(run, verdicts)] = unit.chunks(40_000, [unit.event(39_000)], size=40_000)
    stopped = np.arange(40_000) % 1440 < 500
    run.values[:, 0] += np.linspace(0, 4, 40_000)
    run.values[stopped], verdicts.state[stopped], verdicts.score[stopped] = 7, State.OFF, np.nan
    run.values[::20, 0] = 0
    notice = Notice("unit", "flow", unit.time(9000), unit.time(38_000), 4, 1 / 86400, 0.1 / 86400, 8, True)
    html = unit.report([(run, replace(verdicts, notices=(notice,)))]).html()
    trend, load = (next(one for one in drawn(html, kind) if one["name"] == "flow") for kind in ("residual", "load"))
    known = [(time, median) for time, median in zip(trend["time"], trend["median"], strict=True) if median is not None]
    errors = [abs(median - (time - unit.time(0)) / 6e5) for time, median in known if time < unit.time(38_500)]
    assert np.mean(errors) < 0.3
    assert trend["marks"] == [{"time": unit.time(14 * 1440), "label": "serviced"}]
    assert trend["limit"] == notice.limit
    assert trend["notices"] == [[notice.since, notice.until]]
    assert load["load"]["name"] == "level" and min(load["x"]) > 48
    assert load["extents"][1][0] > 45 and drawn(html, "trend")[0]["extent"][0] > 40
    assert "+4 kg/h +8 kg/h +1 kg/h a day; at the warning level in 4 days (2.8 to 5)" in text(html)
