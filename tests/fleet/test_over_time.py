"""A fleet from night to night."""

import time
from datetime import timedelta

import polars as pl
import pytest
from spine.plants import machine

import offnormal
from offnormal.core.errors import InputError
from offnormal.fleet.assets import FleetResult, diagnose_jobs, fit_jobs, rank, run_jobs
from offnormal.fleet.cluster import connect

SETTINGS = """
[fit]
inputs = ["outside"]
channel.bearing.warning = 2
[fleet."unit-[12]".fit]
channel.bearing.direction = "up"
[fleet.hot]
sister = "unit-1"
"""
UNITS = ("hot", "unit-1", "unit-2", "unit-3", "unit-4")


def export(table, home, folder, unit, name="data"):
    (home / folder / unit).mkdir(parents=True, exist_ok=True)
    table.with_columns(pl.col("bearing") + 30 * (unit == "hot")).write_csv(home / folder / unit / f"{name}.csv")


@pytest.fixture(scope="module")
def client():
    with connect(workers=1) as client:
        yield client


@pytest.fixture(scope="module")
def home(tmp_path_factory, client):
    """The unit `hot` is new, with a short history, and its bearing has run hot from the first day."""
    home = tmp_path_factory.mktemp("units")
    for seed, unit in enumerate(UNITS):
        export(machine(500 if unit == "hot" else 2500, seed), home, "history", unit)
    (home / "fleet.toml").write_text(SETTINGS)
    assert not run_jobs(client, fitting(home)).errors
    return home


def fitting(home):
    return fit_jobs(home / "history", home / "models", {}, config=home / "fleet.toml")


def test_an_assets_own_settings_are_laid_over_the_shared_ones(home):
    own = {unit: job.args[2].fit for unit, job in fitting(home).items()}
    assert own["unit-2"] == {"inputs": ["outside"], "channel": {"bearing": {"warning": 2, "direction": "up"}}}
    assert own["unit-3"] == {"inputs": ["outside"], "channel": {"bearing": {"warning": 2}}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[fleet.unit-9.fit]", "named for an asset"),
        ("[fleet.hot.fit]\nsead = 1", "fleet.hot.*no such setting"),
        ("[fleet.hot]\nseed = 1", "read, fit, sister"),
        ("[fleet.hot]\nsister = 'hot'", "history of its own"),
    ],
)
def test_a_mistake_in_the_overrides_is_refused_before_any_work(home, tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        fit_jobs(home / "history", home / "models", {}, config=tmp_path / "bad.toml")


def test_a_new_asset_starts_from_its_sister_and_a_rerun_keeps_what_was_accepted(home):
    new, sister = (offnormal.load(home / "models" / f"{unit}.offnormal") for unit in ("hot", "unit-1"))
    assert [(one.parent, one.serviced) for one in new.summary.accepted] == [(sister.diagnoser.fingerprint, True)]
    path = home / "models" / "unit-4.offnormal"
    offnormal.load(path).accept(machine(300, 9)).save(path)
    assert not any(job()[1] for job in fitting(home).values())


def test_a_refit_warns_of_the_accept_that_it_loses(client, tmp_path, capsys):
    export(machine(1200, 0), tmp_path, "history", "unit", "history")
    run_jobs(client, fit_jobs(tmp_path / "history", tmp_path / "models", {}))
    path = tmp_path / "models" / "unit.offnormal"
    offnormal.load(path).accept(machine(300, 9).with_columns(pl.col("time") + timedelta(days=30))).save(path)
    assert "Warning" not in capsys.readouterr().err
    run_jobs(client, fit_jobs(tmp_path / "history", tmp_path / "models", {"seed": 1}))
    assert "knew. Accepted" in capsys.readouterr().err


def test_the_assets_go_on_from_last_night_and_the_ranking_shows_who_needs_a_look(home, client):
    rows = {unit: machine(1200, 10 + seed) for seed, unit in enumerate(UNITS)}
    row = pl.int_range(1200)
    rows["unit-2"] = rows["unit-2"].with_columns(pl.col("bearing") + 8 * (row >= 400))
    rows["unit-3"] = rows["unit-3"].with_columns(
        pl.when(~row.is_between(600, 1150)).then(pl.exclude("time")).name.keep()
    )
    rows["unit-4"] = rows["unit-4"].with_columns(pl.col("time") - timedelta(days=3))
    events = []
    for night in range(2):
        for unit in UNITS:
            export(rows[unit].slice(600 * night, 600), home, "new", unit, f"night-{night}")
        rank(run_jobs(client, diagnose_jobs(home / "models", home / "new", home / "results")), home / "results")
        events.append(pl.read_csv(home / "results" / "unit-2" / "events.csv").select("id", "onset").rows())
    assert events == [events[0][:1]] * 2
    assert pl.read_csv(home / "results" / "unit-2" / "rows.csv")["run"].to_list() == ["night-1"] * 600
    ranking = pl.read_csv(home / "results" / "fleet.csv")
    assert ranking["asset"].to_list() == ["unit-2", "unit-3", "unit-4", "hot", "unit-1"]
    assert [text and text.split()[0] for text in ranking["unwatched"]] == [None, "Little", "Its", None, None]
    assert [text and text.split()[0] for text in ranking["departure"]] == [None, None, None, "bearing", None]
    assert ranking["departure"][3] in (home / "results" / "fleet.html").read_text(encoding="utf-8")


def tonight(home, folder, tables):
    """The ranking, by asset, after these exports."""
    for unit, table in tables.items():
        export(table, home, f"{folder}/new", unit)
    jobs = diagnose_jobs(home / "models", home / folder / "new", home / folder / "results")
    outcome = FleetResult({unit: job()[0] for unit, job in jobs.items()}, (), {})
    return {one.asset: one for one in rank(outcome, home / folder / "results")}


def test_stalled_exports_are_not_watched_however_many_they_are(home, monkeypatch):
    first = {unit: machine(300, 10 + seed) for seed, unit in enumerate(UNITS)}
    assert not any(one.unwatched for one in tonight(home, "stalled", first).values())
    later = {unit: first[unit].with_columns(pl.col("time") + timedelta(days=26)) for unit in UNITS[3:]}
    ranking = tonight(home, "stalled", later)
    assert [bool(ranking[unit].unwatched) for unit in UNITS] == [True] * 3 + [False] * 2
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert all("No new row has come for 24 hours" in one.unwatched for one in tonight(home, "stalled", {}).values())


def test_the_ranking_comes_from_the_record_and_shows_dead_channels(home):
    tables, row = {unit: machine(600, 10 + seed) for seed, unit in enumerate(UNITS)}, pl.int_range(600)
    older = tables["unit-2"].with_columns(pl.col("time") - timedelta(days=2))
    tables["unit-2"] = tables["unit-2"].with_columns(pl.col("bearing") + 20 * (row >= 400))
    tables["unit-3"] = tables["unit-3"].with_columns(pl.when(row < 500).then(pl.col("flow", "oil")).name.keep())
    before, after = tonight(home, "record", tables), tonight(home, "record", {"unit-2": older})
    assert list(before)[:2] == list(after)[:2] == ["unit-2", "unit-3"]
    alarmed = [
        (ranking["unit-2"].state, ranking["unit-2"].since, ranking["unit-2"].latest) for ranking in (before, after)
    ]
    assert alarmed[0] == alarmed[1] and alarmed[0][0].endswith("fault")
    assert after["unit-3"].unwatched == "It has no readings of flow and oil"


def test_an_event_is_still_open_where_rows_without_dates_end_with_no_data(tmp_path):
    table, row = machine(600, 11).drop("time"), pl.int_range(600)
    offnormal.fit(machine(2500, 1).drop("time")).save(tmp_path / "models" / "unit.offnormal")
    table = table.with_columns(pl.col("bearing") + 20 * (row >= 300))
    export(table.with_columns(pl.when(row < 590).then(pl.exclude("load")).name.keep()), tmp_path, "new", "unit")
    (job,) = diagnose_jobs(tmp_path / "models", tmp_path / "new", tmp_path / "results").values()
    (standing,) = rank(FleetResult({"unit": job()[0]}, (), {}), tmp_path / "results")
    assert standing.state.endswith("fault") and standing.severity
    assert "Earlier" not in (tmp_path / "results" / "fleet.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("own_folders", [False, True])
def test_an_export_that_fails_leaves_the_open_event_in_the_ranking(home, client, tmp_path, own_folders):
    state, rankings = tmp_path / "state" if own_folders else None, []
    table = machine(300, 12).with_columns(pl.col("bearing") + 20 * (pl.int_range(300) >= 200))
    for night, rows in enumerate([table, table[:0]]):
        export(rows, tmp_path, "new", "unit-2")
        output = tmp_path / (f"night-{night}" if own_folders else "results")
        outcome = run_jobs(client, diagnose_jobs(home / "models", tmp_path / "new", output, state=state))
        rankings.append(rank(outcome, output, state))
    (before, *_), (after, *others) = rankings
    assert (after.asset, after.since, after.severity) == ("unit-2", before.since, before.severity)
    assert after.state.endswith("fault") and outcome.errors["unit-2"] in after.unwatched
    assert {one.state for one in others} == {"failed"} and not list(tmp_path.glob("**/unit-1"))
    page = (output / "fleet.html").read_text(encoding="utf-8")
    assert "In alarm: 1 of 5" in page and ("unit-2/report.html" in page) != own_folders
