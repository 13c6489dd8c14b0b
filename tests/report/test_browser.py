"""Pages in Chromium, with no network. The `page` fixture fails a test on any console error."""

from dataclasses import replace

import numpy as np
import pytest

from offnormal.core.summary import Period
from offnormal.evaluate import evaluate_rows
from offnormal.report import evaluation_page, model_page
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
