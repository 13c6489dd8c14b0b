"""The pages and figures of the demo, as the commands and the API make them."""

import json

import polars as pl
import pytest

from offnormal import InputError, fit, load
from offnormal.report import evaluation_page

SPANS = "plots => plots.map(({_fullLayout: {xaxis}}) => (xaxis.r2l(xaxis.range[1]) - xaxis.r2l(xaxis.range[0])) / 6e4)"


@pytest.fixture(scope="module")
def model(demo):
    return load(demo / "plant.offnormal")


def test_a_reader_goes_from_a_finding_to_its_evidence_and_zooms(demo, show):
    page = show((demo / "results/report.html").read_text(encoding="utf-8"))
    events = pl.read_csv(demo / "results/events.csv").with_row_index("place", 1)
    new = events.row(by_predicate=pl.col("state") == "unknown_fault", named=True)
    last = page.locator(".finding").last.bounding_box()
    assert last["y"] + last["height"] < page.viewport_size["height"]
    finding = page.locator(".finding", has_text=new["onset"][:16].replace("T", " "))
    assert new["evidence"].split(":")[0] in finding.locator("h3").inner_text()

    finding.get_by_text("See the evidence").click()
    event = page.locator(f"#event-{new['place']}")
    plots = event.locator(".js-plotly-plot")
    plots.first.scroll_into_view_if_needed()
    assert new["evidence"].startswith(f"{event.locator('.caption').first.inner_text()}:")
    minutes = plots.evaluate_all(SPANS)[0]

    box = plots.first.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()

    def all_span(length):
        spans = f"({SPANS})([...document.querySelectorAll('#event-{new['place']} .js-plotly-plot')])"
        page.wait_for_function(f"{spans}.every(span => Math.abs(span / {length} - 1) < 0.1)")

    all_span(minutes / 4)
    assert plots.count() > 1
    event.get_by_text("Whole event").click()
    all_span(minutes)


def test_a_named_event_shows_the_taught_occurrences_that_are_like_it(demo, model, show):
    result = model.diagnose(demo / "new/known-fault.csv")
    page = show(result.html())
    [taught] = (one for one in model.diagnoser.classifier.occurrences if one.fault == result.events["fault"][0])
    said = page.locator("#event-1 .taught").inner_text()
    assert f"{taught.fault} in {taught.period.run}, from {taught.period.start.replace('T', ' ')}" in said
    assert all(f"{model.channels[j]} vs expected" in said for j in taught.channels)
    expected, measured = page.locator("#event-1 .taught svg").first.locator("path").all()
    assert expected.get_attribute("d") != measured.get_attribute("d")


def test_a_column_named_with_markup_is_text_in_the_report(demo, show):
    name = "<img src=x onerror=alert(1)>"
    healthy = pl.read_csv(demo / "history/healthy.csv").drop("fault")
    healthy = healthy.rename({healthy.columns[1]: name})
    upset = healthy.head(300).with_columns(pl.col(name) + 50 * (pl.int_range(300) > 150))
    page = show(fit(healthy, watch="process").diagnose(upset).html())
    page.click("text=See the evidence")
    assert page.locator("#event-1 .caption").first.inner_text() == name
    assert name in page.inner_text(".finding h3")
    assert page.locator("img").count() == 0


def test_the_model_page_shows_what_was_learned(demo, model, offnormal, show, tmp_path):
    offnormal("inspect", demo / "plant.offnormal", "-o", tmp_path / "model.html")
    page = show((tmp_path / "model.html").read_text(encoding="utf-8"))
    assert page.inner_text("#training + div").count("Untested: one occurrence") == len(model.classes)
    assert all(channel in page.inner_text("#channels + dl") for channel in model.channels)
    assert f"{model.summary.held_out:,} held-out" in page.inner_text(".tiles")


def test_the_evaluation_page_has_the_figures_of_the_json(demo, offnormal, text, tmp_path):
    done = offnormal("evaluate", demo / "plant.offnormal", demo / "new", "--json", "-o", tmp_path / "page.html")
    figures, said = json.loads(done.stdout), text((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert f"{figures['detection']:.1%} of faulty rows raised an alarm" in said
    assert f"{figures['false_events']} false event" in said
    known = next(score for score in figures["classes"] if score["answer"] == "process_fault")
    assert f"{known['label']} {known['rows']} {known['recall']:.1%}" in said
    assert f"1 of 1 {known['delay'] / 60:.0f} min" in said


def test_the_evaluation_page_names_training_runs_and_the_faults_that_went_untested(demo, model, text):
    def said(data):
        return text(evaluation_page(model.evaluate(data), model.diagnoser))

    assert "This scores training data" in (trained := said(demo / "history"))
    assert "Not tested" not in trained
    fresh = said(demo / "new" / "known-fault.csv")
    assert "training data" not in fresh
    untested = fresh.partition("Not tested")[2].partition(".")[0]
    labels = {score.label for score in model.evaluate(demo / "new" / "known-fault.csv").classes}
    assert {fault for fault in model.classes if fault in untested} == set(model.classes) - labels != set()


def test_training_data_is_known_under_another_name(demo, model, show, tmp_path):
    for number, file in enumerate(sorted((demo / "history").iterdir())[:2]):
        (tmp_path / f"export-{number}.csv").write_bytes(file.read_bytes())
    evaluation = model.evaluate([*sorted(tmp_path.glob("*.csv")), demo / "new"])
    assert evaluation.learned == ("export-0", "export-1")
    assert "This scores training data" in show(evaluation_page(evaluation, model.diagnoser)).inner_text(".banner")


def test_later_rows_of_the_file_that_a_model_was_fitted_on_are_no_training_data(demo, text):
    file = demo / "new" / "known-fault.csv"
    times = pl.read_csv(file)["time"]
    model = fit(file, label_column="fault", until=times[99])
    for start, warned in [(times[50], True), (times[101], False)]:
        page = evaluation_page(model.evaluate(file, start=start), model.diagnoser)
        assert ("This scores training data" in text(page)) == warned


def test_a_notebook_plots_a_run_an_event_and_an_evaluation(demo, model):
    result = model.diagnose(demo / "new")
    score = result.plot(run="known-fault").data[-1]
    assert max(score.y) == pytest.approx(result.rows.filter(run="known-fault")["score"].max(), abs=0.01)
    failed = result.events["state"].to_list().index("sensor_fault")
    assert {"measured", "expected band", "repaired"} == {line.name for line in result.plot(event=failed).data}
    assert model.evaluate(demo / "new").plot().data[0].z.sum(axis=1) == pytest.approx(100)
    for wrong in ({"run": "absent"}, {"event": len(result.events)}, {"run": "known-fault", "event": 0}):
        with pytest.raises(InputError):
            result.plot(**wrong)
