"""A job takes only its asset's own rows, and its status comes from the record."""

import asyncio
import time

import polars as pl
import pytest
from asset.unit import CHANNELS, Service, at, history, rows

import offnormal
from offnormal.service.samples import SentSample

HOT = {"bearing": 60}


def rounded(table, decimals):
    return table.with_columns(pl.col(CHANNELS).round(decimals))


@pytest.fixture
def night(models, tmp_path, command):
    def run(table, status, model=models["first"]):
        table.write_csv(tmp_path / "night.csv")
        arguments = "-o", tmp_path / "out", "--state", tmp_path / "state", "--fail-on-fault"
        return command("diagnose", model, tmp_path / "night.csv", *arguments, status=status).stdout

    return run


@pytest.mark.parametrize("revised", [6, 40])
def test_a_growing_folder_goes_on_though_each_export_revises_the_last_rows(model, tmp_path, revised):
    (folder := tmp_path / "exports").mkdir()
    for start in range(0, 3500, 700):  # until the first revisions are no longer among the kept rows
        offsets = HOT if start == 2800 else {}
        day = pl.concat([rows(start - revised, start, seed=1), rows(start, start + 700, **offsets)])
        day.write_csv(folder / f"{start}.csv")
        result = model.diagnose(folder, state=tmp_path / "state")
        assert result.rows["time"][-1] == at(start + 699).isoformat() and "apart" not in str(result.notes)
    assert history(tmp_path / "state")[-1]["cleared"] is None


@pytest.mark.parametrize(("before", "after"), [(9, 2), (1, 9), (3, 0)])
def test_an_export_with_other_decimals_goes_on(model, tmp_path, before, after):
    table = pl.concat([rows(0, 350), rows(350, 400, **HOT)])
    model.diagnose(rounded(table[:300], before), state=tmp_path)
    assert len(model.diagnose(rounded(table, after), state=tmp_path).rows) == 100
    assert history(tmp_path)[-1]["cleared"] is None


@pytest.mark.parametrize(("start", "stop"), [(0, 400), (250, 550), (0, 4000), (-4000, 400)])
def test_another_machines_file_neither_enters_the_record_nor_ends_its_event(model, tmp_path, start, stop):
    model.diagnose(pl.concat([rows(0, 250), rows(250, 300, **HOT)]), state=tmp_path)
    before, other = history(tmp_path), rounded(rows(start, stop, seed=1), 0)
    for table in (other, other.with_columns(oil=None)):
        assert "judged apart" in str(model.diagnose(table, state=tmp_path).notes)
    assert history(tmp_path) == before
    assert len(model.diagnose(rows(300, 320, **HOT), state=tmp_path).rows) == 20


def test_a_file_that_revises_too_much_goes_on_from_a_later_time(model, tmp_path):
    model.diagnose(rows(0, 300), state=tmp_path)
    revised = pl.concat([rows(200, 300, seed=1), rows(300, 400)])
    assert "goes on from" in str(model.diagnose(revised, state=tmp_path, start=at(300).isoformat()).notes)


def test_an_open_event_counts_though_its_machine_is_not_in_tonights_table(night, tmp_path):
    def of(machine, table):
        return table.with_columns(machine=pl.lit(machine))

    offnormal.fit(of("A", rows(-2000, 0)), run_column="machine").save(model := tmp_path / "unit.offnormal")
    night(pl.concat([of("A", rows(0, 150)), of("B", rows(0, 100)), of("B", rows(100, 150, **HOT))]), 3, model)
    assert "Still open on unit.B" in night(of("A", rows(150, 300)), 3, model)
    assert pl.read_csv(tmp_path / "out" / "history.csv")["asset"].to_list() == ["unit.B"]


def test_an_asset_with_a_longer_name_is_no_part_of_this_one(model, tmp_path):
    model.diagnose(pl.concat([rows(0, 100), rows(100, 150, **HOT)]), state=tmp_path, asset="pump.2")
    assert "Still open" not in str(model.diagnose(rows(0, 150), state=tmp_path, asset="pump").notes)
    assert "Still open" in str(model.diagnose(rows(-200, -100), state=tmp_path, asset="pump.2").notes)


def test_an_open_event_counts_though_tonights_rows_have_no_dates(night):
    night(pl.concat([rows(0, 100), rows(100, 150, **HOT)]), 3)
    assert "still open" in night(rows(150, 300).drop("time"), 3)


def test_an_old_file_does_not_make_a_stalled_asset_pass(night, monkeypatch):
    night(rows(500, 700), 0)
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    for again in (rows(500, 700), rows(0, 200)):
        assert "No fault found, but no new row has come" in night(again, 4)
    night(rows(700, 900), 0)


def test_an_event_that_the_service_raised_on_a_counter_is_not_given_a_date(night, tmp_path):
    offnormal.fit(rows(-2000, 0).drop("time")).save(model := tmp_path / "unit.offnormal")
    service, table = Service(model, tmp_path / "state"), pl.concat([rows(0, 100), rows(100, 150, **HOT)]).drop("time")
    asyncio.run(service.plant.take("unit", [SentSample(time=n, values=row) for n, row in enumerate(table.to_dicts())]))
    service.close()
    assert "Still open on unit since time 100," in night(rows(150, 300).drop("time"), 3, model)
