"""Pages in Chromium, with no network. The `page` fixture fails a test on any console error."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from offnormal.core.run import Clock
from offnormal.core.summary import Period
from offnormal.core.verdict import Evidence, Notice, State
from offnormal.evaluate import evaluate_rows
from offnormal.report import evaluation_page, model_page
from offnormal.report.comparison import comparison_page, verdict
from offnormal.report.figures import plot, plot_evaluation

MARKUP = "<img src=x onerror=alert(1)>"
HOSTILE = f"{MARKUP}</script><!--<a href='https://example.invalid'>\"%{{x}}"


@pytest.fixture
def hostile(plant):
    """A plant in which every name that a user can choose is markup."""
    unit = plant([HOSTILE, MARKUP], units={HOSTILE: HOSTILE}, states={MARKUP: (HOSTILE,) * 70})
    told = {"run": HOSTILE, "fault": HOSTILE, "runner_up": HOSTILE, "remark": HOSTILE}
    events = [
        unit.event(100, 200, channels=[HOSTILE, MARKUP], **told),
        unit.event(300, number=1, state="sensor_fault", **told),
    ]
    [(run, verdicts)] = unit.chunks(400, events, name=HOSTILE)
    return unit.report([(replace(run, notes=(HOSTILE,)), verdicts)], title=HOSTILE)


@pytest.fixture
def evaluation(plant):
    unit = plant()
    [(run, verdicts)] = unit.chunks(100, [unit.event(50)])
    labels = np.array(["normal"] * 50 + [HOSTILE] * 50, object)
    return evaluate_rows([(replace(run, labels=labels), verdicts)], ())


def test_names_stay_text_on_the_page_on_axes_and_in_tooltips(hostile, show):
    page = show(hostile.html())
    page.click("#event-1 summary")
    for trend in page.locator("#event-1 [data-draw=trend]").all():
        trend.hover()
        trend.locator(".nsewdrag").hover(force=True)
        trend.locator(".hoverlayer text").first.wait_for()
    assert page.title() == f"Diagnosis: {HOSTILE}"
    assert page.locator("#event-1 .caption").all_text_contents() == [f"{HOSTILE} ({HOSTILE})", MARKUP]
    assert HOSTILE in page.locator("#event-1 .ytick").all_text_contents()
    assert page.locator(".lane-name").first.get_attribute("title") == HOSTILE
    assert page.locator("figcaption").first.text_content() == f"{HOSTILE} vs expected"
    assert page.locator("img, svg a, a[href^=http]").count() == 0


def test_names_stay_text_on_the_pages_of_a_model_and_its_evaluation(hostile, evaluation, show):
    model = hostile.diagnoser
    model.classes = (HOSTILE,)
    model.summary = replace(
        model.summary,
        runs=(HOSTILE,),
        rows={HOSTILE: 5},
        confusion={HOSTILE: {MARKUP: 5}},
        confusable=((HOSTILE, MARKUP),),
        distrusted=(Period(HOSTILE, HOSTILE, HOSTILE),),
        curves={HOSTILE: [{"loss": 1.0, "validation_loss": np.nan}]},
    )
    for html in (model_page(model, HOSTILE), evaluation_page(evaluation, model, HOSTILE)):
        page = show(html)
        assert HOSTILE in page.locator(".matrix tbody th").all_text_contents()
        assert page.locator("img, svg a, a[href^=http]").count() == 0


def test_names_stay_text_in_a_notebook(hostile, evaluation, show):
    figures = [plot(hostile), plot(hostile, event=0), plot_evaluation(evaluation)]
    page = show("".join(one.to_html(full_html=False, include_plotlyjs=not i) for i, one in enumerate(figures)))
    for figure in page.locator(".plotly-graph-div").all():
        assert MARKUP in " ".join(figure.locator("svg text").all_text_contents())
    assert page.locator("img, svg a").count() == 0


def test_long_names_do_not_make_a_phone_scroll_sideways(hostile, show, page):
    page.set_viewport_size({"width": 360, "height": 700})
    show(hostile.html()).click("#event-1 summary")
    page.locator("#event-1 [data-draw=trend]").first.scroll_into_view_if_needed()
    page.locator("#event-1 .js-plotly-plot").first.wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_printing_draws_the_trends_that_were_never_opened(hostile, show):
    page = show(hostile.html())
    assert page.locator("#event-1 .js-plotly-plot").count() == 0
    page.pdf()
    assert page.locator("#events .js-plotly-plot").count() == 3
    assert page.locator("#event-1[open]").count() == 0


def test_a_failed_sensor_shows_its_repair_and_odd_values_draw(plant, show):
    unit = plant()
    [(run, verdicts)] = unit.chunks(300, [unit.event(100, state="sensor_fault", fault="other")])
    run.values[150:153, 0] = np.nan, np.inf, 2**32 - 1
    verdicts.score[150:153] = np.nan, np.inf, 0
    verdicts.expected[200:] = np.nan
    page = show(unit.report([(run, verdicts)]).html())
    page.click("text=See the evidence")
    lines = page.locator("#event-1 .js-plotly-plot").evaluate("plot => plot.data.map(line => [line.name, line.y])")
    assert [value for value in dict(lines)["repaired"] if value is not None] == [50] * 95


def test_a_tooltip_calls_a_value_repaired_only_in_a_row_that_was(plant, show):
    unit = plant()
    page = show(unit.report(unit.chunks(200, [unit.event(95, state="sensor_fault", fault="other")])).html())
    page.click("text=See the evidence")
    trend = page.locator("#event-1 .js-plotly-plot")
    box = trend.locator(".nsewdrag").bounding_box()
    for row, time, word, other in ((98, "01:38", "expected", "repaired"), (101, "01:41", "repaired", "expected")):
        page.mouse.move(box["x"] + box["width"] * row / 199, box["y"] + box["height"] / 2)
        tip = trend.locator(".hoverlayer", has_text=f"{time}:00")
        assert f"{word} : 50" in tip.text_content() and other not in tip.text_content()


def test_the_long_view_draws_with_names_as_text(plant, show):
    unit = plant([HOSTILE, MARKUP], units={HOSTILE: HOSTILE})
    page = show(unit.report(unit.chunks(1000, name=HOSTILE), unit.chunks(1000, name=MARKUP)).html())
    page.click("nav >> text=Over time")
    assert page.locator("[data-draw=residual] .annotation-text").first.text_content() == HOSTILE
    assert page.locator("[data-draw=load] .xtitle").first.text_content() in (MARKUP, f"{HOSTILE} ({HOSTILE})")
    assert page.locator("img, svg a, a[href^=http]").count() == 0


CUT = """() => [...document.querySelectorAll(".scroll")].filter((box) => box.scrollWidth > box.clientWidth).length"""


def test_a_finding_gives_the_worst_channel_in_its_unit_its_outlook_and_links_to_its_like_also_on_a_phone(plant, show):
    unit = plant(units={"flow": "kg/h", "heat": "kW"})
    sensor = {"state": "sensor_fault", "channels": ["level"]}
    evidence = Evidence("flow", 57.6, 50.0, 7.6), Evidence("heat", 10.0, 50.0, 40.0)
    events = [
        *(
            unit.event(100 * i + 50, 100 * i + 90, number=i, fault=kind, **sensor)
            for i, kind in enumerate(["dead"] * 2)
        ),
        unit.event(300, 330, number=2, fault="spike", **sensor),
        replace(unit.event(500, number=3), evidence=evidence),
    ]
    [(run, verdicts)] = unit.chunks(700, events)
    verdicts.state[:200:50] = State.OFF
    day, times = 86_400, (unit.time(500), unit.time(699))
    notices = (
        Notice("unit", "flow", *times, 7.0, 2 / day, 0.1 / day, 5.0, True, urgent=15.0, alarmed=True),
        Notice("unit", "level", *times, -0.3, -0.01 / day, 0.001 / day, 0.5, True, "response"),
    )
    page = show(unit.report([(run, replace(verdicts, notices=notices))]).html())
    finding = page.locator(".finding").first
    expect(finding.locator("li").nth(1)).to_have_text("heat read 10 kW, expected 50 kW (-40 kW)")
    expect(finding).to_contain_text("Getting worse: flow +2 kg/h a day; at the urgent level in 4 days")
    expect(page.locator("#event-4 tbody tr").first.locator("td")).to_have_text(["10 kW", "50 kW", "-40 kW", "40"])
    expect(page.locator("#notices tbody tr").last).to_contain_text(
        "-1% of its response a day; at the warning level in 20 days"
    )

    expect(page.locator(".finding h3 .whole")).to_have_text(["leak", "level: dead", "level: spike"])
    page.locator(".finding p", has_text="1 more event like it").get_by_role("link").click()
    expect(page.locator(".event:target[open] > summary")).to_contain_text("level: dead")

    assert page.locator(".stacked").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("#notices .stacked")).to_be_visible()
    assert page.evaluate(CUT) == 0
    assert page.locator("#notices td").nth(1).get_attribute("data-title") == "Off by"


def test_a_zoom_in_time_refits_the_other_axis_and_numeric_time_has_one_axis_everywhere(plant, show):
    unit, clock = plant(), Clock("numeric", seconds=1.0)
    unit.time = lambda row: 60.0 * row
    runs = [next(unit.chunks(1000, [unit.event(500, run=name)], name=name)) for name in "ab"]
    runs[0][0].values[900:, 0] += 100
    page = show(unit.report(*([(replace(run, clock=clock), verdicts)] for run, verdicts in runs)).html())
    expect(page.locator(".finding").first).to_contain_text("Since time 30,000 s")
    expect(page.locator(".finding").first).to_contain_text("Still present after 8\xa0h\xa020\xa0min")
    expect(page.locator(".lane-ends").first).to_contain_text("60,000 s")
    page.click("nav >> text=Over time")
    expect(page.locator("[data-draw=residual] .xtitle").first).to_have_text("time (s), with the runs end to end")

    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("location.hash = 'event-1'")
    page.locator("#event-1 .chart").scroll_into_view_if_needed()
    expect(page.locator("#event-1 .xtitle")).to_have_text("time (s)")

    def fits(test):
        page.wait_for_function(f"({test})(document.querySelector('#event-1 .canvas').layout.yaxis.range)")

    fits("([low, high]) => low < 50 && high > 150")
    page.locator("#event-1").get_by_text("Around the onset").click()
    fits("([low, high]) => low > 40 && low < 48 && high > 61 && high < 70")
    page.locator("#event-1").get_by_text("Whole event").click()
    fits("([low, high]) => low < 50 && high > 150")
    page.locator("#event-1 [data-title='Zoom in']").dispatch_event("click")
    fits("([low, high]) => low < 58 && high > 61 && high < 70")


def test_an_evaluation_without_faults_has_no_f1(plant, show):
    unit = plant()
    [(run, verdicts)] = unit.chunks(100)
    page = show(evaluation_page(evaluate_rows([(run, verdicts)], ()), unit.model))
    expect(page.locator(".tiles")).to_contain_text("no row is labelled faulty")
    expect(page.locator(".tiles")).not_to_contain_text("F1")


def compared(old, new):
    def side(detection, false_alarms, judged=100):
        made = {"fingerprint": "0", "version": "0", "runs": ["a"], "learned_rows": 1, "accepted": [], "events": []}
        counts = {"rows": 100, "judged_rows": judged, "alarmed": false_alarms or 0.0, "held_out_false_alarms": 0.0}
        return made | counts | {"detection": detection, "false_alarms": false_alarms}

    return {"old": side(*old), "new": side(*new), "channels": []}


def test_a_comparison_leads_with_its_verdict(show):
    page = show(comparison_page(compared((0.8, 0.0), (1.0, 0.975)), {"old": "a", "new": "b"}))
    expect(page.locator("main > :first-child")).to_contain_text("The new model is worse: it raises more false alarms")
    expect(page.locator("main > :first-child")).to_contain_text("False alarms: 97.5% with the new model, and 0% with")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ((1.0, 0.975), (0.8, 0.0), "better: it raises fewer false alarms"),
        ((0.6, 0.0), (0.9, 0.005), "better: it detects more"),
        ((0.6, 0.0), (0.95, 0.1), "raises more false alarms, but detects more"),
        ((0.9, 0.05), (0.2, 0.0), "detects less, but raises fewer false alarms"),
        ((0.9, 0.01), (0.92, 0.012), "about as well"),
        ((None, 0.0), (None, 0.0, 40), "worse: it judges fewer rows"),
        ((None, None), (None, None), "Without labels"),
    ],
)
def test_the_verdict_weighs_detection_against_false_alarms(old, new, said):
    assert said in verdict(compared(old, new)).headline
