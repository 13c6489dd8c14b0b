"""`offnormal summary`, on the state folders that nightly jobs leave."""

import json
import shutil
from contextlib import closing

import polars as pl
import pytest
from playwright.sync_api import expect
from spine.plants import machine
from typer.testing import CliRunner

import offnormal
from offnormal.cli import app
from offnormal.store.database import open_store
from offnormal.store.history import EventHistory

DAY, ROW = 1440, pl.int_range(pl.len())
NOTE = "<b>seal</b> replaced"


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Ten days from 1 March, in two jobs. `worn` drifts, `hot` has three faults, and `mute` stops sending."""
    folder, model = tmp_path_factory.mktemp("summary"), offnormal.fit(machine(6000, 0), run_when="load > 5")
    model.save(folder / "model")
    limit = model.diagnoser.notices.warning[0, 0, model.channels.index("flow")]
    faulty = ROW.is_between(DAY, DAY + 200) | ROW.is_between(5 * DAY, 5 * DAY + 120) | (ROW >= 9 * DAY)
    tables = {
        "worn": machine(10 * DAY, 1).with_columns(
            pl.col("flow") + limit * ROW / (20 * DAY), pl.col("load") * ~ROW.is_between(4 * DAY, 5 * DAY - 1)
        ),
        "hot": machine(10 * DAY, 2).with_columns(pl.col("bearing", "oil") + 40 * faulty),
        "mute": machine(5 * DAY, 3),
    }
    for name, table in tables.items():
        for part in (table[: 4 * DAY], table[4 * DAY :]):
            part.write_parquet(folder / "rows.parquet")
            state = "--state", folder / "results" / name / "state", "--asset", name
            run("diagnose", folder / "model", folder / "rows.parquet", "-o", folder / "results" / name, *state)
    with closing(open_store(folder / "results/hot/state")) as store, store:
        history = EventHistory(store)
        mended = history.find("hot")[1]["id"]
        history.close(mended, "anna", "serviced", serviced=tables["hot"]["time"].dt.epoch("s")[5 * DAY + 120])
        history.add_note(mended, "anna", NOTE)
    return folder / "results"


def test_the_last_week_of_a_fleet_has_its_hours_events_services_and_outlook(fleet):
    found = json.loads(run("summary", fleet, "--json"))
    assert found["headline"] == "2 events in the period; 1 open now, 1 urgent"
    hot, mute, worn = found["assets"]
    assert (hot["asset"], hot["from"], hot["until"]) == ("hot", "2024-03-04T00:00:00", "2024-03-11T00:00:00")
    assert [event["outcome"] for event in hot["events"]] == ["serviced", None]
    assert hot["services"] == [{"time": "2024-03-06T02:00:00", "who": "anna"}]
    assert [event["id"] for event in hot["open"]] == [hot["events"][1]["id"]]
    assert (mute["hours"]["recorded"], mute["unwatched"]) == (48, "It has no rows for 71% of the period")
    assert (worn["hours"]["recorded"], worn["hours"]["running"]) == (168, 144)
    assert 143 < worn["hours"]["watched"] < 144
    (notice,) = worn["notices"]
    assert notice["channel"] == "flow" and notice["soonest"] < 10 * 86_400 < notice["latest"]


def test_a_period_is_given_for_one_asset_and_one_without_rows_is_not_called_quiet(fleet):
    said = run("summary", fleet / "hot/state", "--from", "2024-03-01", "--until", "2024-03-03")
    assert said.startswith("From 2024-03-01 00:00 to 2024-03-03 00:00. 1 event in the period; 1 open now")
    assert "No event in the period, but not all was watched" in run(
        "summary", fleet / "mute/state", "--until", "2024-04-01"
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["--from", "soon"], "Cannot read --from"), (["--from", "2025-01-01"], "period is empty"), (["-o"], "an input")],
)
def test_a_mistake_is_named_and_changes_nothing(fleet, tmp_path, words, cause):
    state = shutil.copytree(fleet / "worn/state", tmp_path / "state")
    with pytest.raises(offnormal.InputError, match=cause):
        run("summary", state, *words, *[state / "state.sqlite"] * (words == ["-o"]))
    with pytest.raises(offnormal.InputError, match="holds no state"):
        run("summary", tmp_path / "elsewhere")
    assert list(tmp_path.iterdir()) == [state]


def test_the_page_has_the_worst_first_fits_a_phone_and_prints_on_one_sheet(fleet, show, tmp_path):
    run("summary", fleet, "-o", tmp_path / "week.html")
    page = show((tmp_path / "week.html").read_text(encoding="utf-8"))
    expect(page.locator("#open tbody tr")).to_contain_text("Urgent")
    expect(page.locator("#worsening tbody tr")).to_contain_text("at the warning level in")
    expect(page.locator("#events tbody tr").last).to_contain_text(f"Serviced{NOTE}")
    expect(page.locator("#services")).to_contain_text("2024-03-06 02:00")
    expect(page.locator("#hours tbody th")).to_have_text(["hot", "mute", "worn"])
    expect(page.locator("#hours tbody tr").nth(1)).to_contain_text("Not watched")
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("#hours .stacked")).to_be_visible()
    assert page.locator(".scroll").evaluate_all("all => all.every((box) => box.scrollWidth <= box.clientWidth)")


def test_the_history_of_a_job_has_each_events_evidence(fleet):
    evidence = pl.read_csv(fleet / "hot/history.csv")["evidence"]
    assert len(evidence) == 3 and evidence.str.contains(r"^(bearing|oil): [\d.]+, expected [\d.]+, off by \+").all()
