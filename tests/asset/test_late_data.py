"""Rows that are not the newest end no alarm, by whichever way they come."""

import shutil
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import polars as pl
import pytest
from asset.unit import CHANNELS, Service, at, history, rows

import offnormal
from offnormal.asset import job as job_module
from offnormal.store.database import open_store
from offnormal.store.stretches import Stretches

HOT = {"bearing": 60}


def dated(table, first):
    return table.with_columns(pl.col("time") + (first - table["time"][0]))


@pytest.mark.parametrize("batch", [1, 25])
def test_a_buffer_that_comes_after_the_live_rows_is_history(service, batch):
    service.send(rows(0, 100))
    service.send(rows(400, 460, **HOT))
    (urgent,) = service.open
    buffer = pl.concat([rows(100, 130), rows(130, 170, oil=-200), rows(170, 400)])
    service.send(buffer[:50], batch)
    service.restart()
    answer = service.send(buffer[50:], batch)
    assert (len(answer.rows), answer.dropped) == (batch, {})
    assert (service.open, service.told) == ({urgent}, [(urgent, "raised")])
    assert service.minutes == list(range(460)) and service.status["state"].endswith("fault")
    past = service.events[1]
    assert past["onset"] < at(140).isoformat() < at(165).isoformat() < past["cleared"] and "late" in past["remark"]
    assert past["evidence"][0]["channel"] == "oil" and len(service.events) == 2


def between_live_rows(batch, live, newest_first=False):
    """What a gateway sends when it resumes at minute 160 with a fault, and has a buffer from minute 100."""
    buffer = list(rows(100, 160).iter_slices(batch))[:: -1 if newest_first else 1]
    yield rows(0, 100)
    for turn in range(12):
        yield rows(160 + live * turn, 160 + live * (turn + 1), **HOT)
        yield from buffer[turn * len(buffer) // 12 : (turn + 1) * len(buffer) // 12]


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(("batch", "live"), [(1, 1), (5, 2), (20, 1), (60, 1)])
def test_a_buffer_between_live_rows_loses_none_of_them(service, batch, live, newest_first):
    for turn, table in enumerate(between_live_rows(batch, live, newest_first)):
        service.send(table)
        if turn == 2:
            service.restart()
    service.send(rows(160 + 12 * live, 190, **HOT))
    (event,) = service.open
    assert service.minutes == list(range(190)) and set(service.told) == {(event, "raised")}
    assert service.events[0]["raised"] < at(170).isoformat()


@pytest.mark.parametrize(("batch", "newest_first", "dropped"), [(5, False, {"clock": 1}), (1, True, {})])
def test_nor_does_it_in_a_monitor(model, batch, newest_first, dropped):
    monitor, made = model.monitor(), set()
    for sample in pl.concat(between_live_rows(batch, 1, newest_first)).to_dicts():
        monitor.update(sample, sample["time"].isoformat())
        made |= {row["time"] for row in monitor.rows}
    assert made == {at(minute).isoformat() for minute in range(172)}
    assert monitor.event.cleared is None and monitor.dropped == dropped


def test_one_row_of_the_present_time_is_no_leap_so_the_buffer_after_it_ends_no_event(service):
    table = pl.concat([rows(0, 60), rows(60, 100, **HOT), rows(100, 400), rows(400, 401, **HOT)])
    table = dated(table, datetime.now().replace(microsecond=0) - timedelta(minutes=400))
    service.send(table[:100])
    service.send(table[400:])
    (event,) = service.open
    service.send(table[100:400], 50)
    assert (service.told, service.status["dropped"], len(service.minutes)) == ([(event, "raised")], {}, 401)


def test_a_row_that_leapt_stays_withdrawn_when_the_source_reaches_its_time(service):
    service.send(rows(0, 100))
    service.send(dated(rows(100, 101), at(130.6)))
    service.send(rows(100, 140), 1)
    assert service.minutes == list(range(140))


@pytest.mark.parametrize("order", [(5, 4, 3, 2, 1, 0), (1, 3, 5, 0, 4, 2)], ids=["newest first", "shuffled"])
def test_a_fault_in_a_buffer_is_one_event_in_whichever_order_the_batches_come(service, order):
    service.send(pl.concat([rows(0, 100), rows(250, 280)]))
    batches = list(pl.concat([rows(100, 130), rows(130, 250, **HOT)]).iter_slices(25))
    for place in order:
        service.send(batches[place])
    (event,) = service.events
    assert event["onset"] <= event["raised"] < at(135).isoformat() and event["cleared"] == at(249).isoformat()


@pytest.mark.parametrize(("batch", "tags"), [(150, CHANNELS), (7, CHANNELS), (150, CHANNELS[:-1])])
def test_a_buffer_that_comes_tag_by_tag_makes_whole_rows(service, batch, tags):
    service.send(pl.concat([rows(0, 100), rows(250, 280)]))
    buffer = pl.concat([rows(100, 200), rows(200, 250, **HOT)])
    for turn, tag in enumerate(tags):
        service.send(buffer.select("time", tag), batch)
        service.send(rows(280 + turn, 281 + turn))
    service.send(rows(280 + len(tags), 350))  # a tag that never comes is not awaited for ever
    values = service.plant.asset("unit").journal.readings(0)[1]
    assert values[100:250, : len(tags)].tolist() == buffer.select(tags).to_numpy().tolist()
    (event,) = service.events
    assert event["evidence"][0]["channel"] == "bearing" and service.status["dropped"] == {}


def test_a_clock_that_has_lost_its_date_withdraws_nothing_and_is_named(service):
    service.send(pl.concat([rows(0, 340), rows(340, 400, **HOT)]))
    before, seen = service.events, service.status["seen"]
    for power_cut in range(2):
        service.send(dated(rows(400, 404, seed=power_cut), datetime(2000, 1, 1)), 1)
    assert (service.events, service.status["seen"], service.minutes[4:]) == (before, seen, list(range(400)))
    assert "Check the source's clock" in service.plant.why_silent("unit")


def test_a_monitor_keeps_its_event_through_a_buffer_and_a_lost_date(model):
    monitor = model.monitor()

    def send(table):
        return [monitor.update(sample, sample["time"]) for sample in table.to_dicts()]

    send(pl.concat([rows(0, 100), rows(200, 260, **HOT)]))
    event, made = monitor.event, []
    for sample in rows(100, 200).to_dicts():
        assert monitor.update(sample, sample["time"])["time"] == at(259)
        made += monitor.rows
    assert [row["time"] for row in made] == list(map(at, range(100, 200)))
    for sample in dated(rows(0, 4), datetime(2000, 1, 1)).to_dicts():
        with pytest.raises(offnormal.InputError, match="time order"):
            monitor.update(sample, sample["time"])
    assert monitor.event == event and event.cleared is None and send(rows(260, 262, **HOT))[-1]["state"] != "normal"


def test_an_event_that_its_monitor_ends_among_doubtful_rows_is_ended_by_later_rows_of_the_same_batch(service):
    service.send(pl.concat([rows(0, 100), rows(100, 1500, **HOT)]))
    (event,) = service.open
    service.send(rows(130, 133, seed=1, **HOT), 1)
    service.send(rows(133, 1600, seed=1))
    assert event not in service.open and service.events[0]["cleared"] > at(1499).isoformat()


def test_after_a_clock_is_set_back_an_event_waits_for_rows_that_are_surely_newer(service):
    service.send(pl.concat([rows(0, 340), rows(340, 400, **HOT)]))
    (event,) = service.open
    service.send(rows(300, 400, seed=1), 1)
    assert service.open == {event} and service.status["row"]["state"] == "normal"
    assert service.status["state"].endswith("fault")
    service.restart()
    service.send(rows(400, 420), 1)
    assert service.told == [(event, "raised"), (event, "cleared")]
    assert service.events[0]["cleared"] > at(400).isoformat()


def test_a_clock_that_ran_ahead_is_followed_when_it_is_put_right(service):
    now = datetime.now().replace(second=0, microsecond=0)
    service.send(dated(rows(0, 60), now - timedelta(minutes=70)))
    service.send(dated(rows(60, 70), now + timedelta(hours=8)))
    service.send(dated(rows(70, 75), now), 1)
    assert service.status["row"]["time"] == (now + timedelta(minutes=4)).isoformat()
    assert service.status["dropped"] == {"clock": 10}


def test_a_new_model_ends_no_event_until_newer_rows_are_normal_to_it(service, models):
    service.send(pl.concat([rows(0, 60), rows(60, 400, **HOT)]))
    (event,) = service.open
    shutil.copy(models["hot"], service.model)
    service.reload()
    assert event in service.open
    service.send(rows(400, 405, **HOT))
    service.restart()
    assert event in service.open
    service.send(rows(405, 1500, **HOT), 50)
    assert event not in service.open and (event, "cleared") in service.told


def test_an_older_healthy_file_leaves_an_open_event_in_the_headline_and_the_exit_status(models, tmp_path, command):
    def night(table, status):
        table.write_csv(tmp_path / "night.csv")
        arguments = "-o", tmp_path / "out", "--state", tmp_path / "state", "--fail-on-fault"
        return command("diagnose", models["first"], tmp_path / "night.csv", *arguments, status=status).stdout

    night(pl.concat([rows(500, 600), rows(600, 700, **HOT)]), 3)
    for _ in range(2):
        said = night(rows(0, 300), 3)
        assert "still open" in said and "bearing" in said and "No fault found" not in said
    assert "No fault found" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_first_file_from_the_future_is_refused(model, tmp_path):
    with pytest.raises(offnormal.InputError, match=r"2099-07-01.* over a day from now"):
        model.diagnose(dated(rows(0, 100), datetime(2099, 7, 1)), state=tmp_path)
    assert "is new" in model.diagnose(rows(0, 100), state=tmp_path).notes[-1]


def test_rows_from_the_future_that_an_earlier_release_took_make_no_later_job_late(model, tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(job_module, "AHEAD", 1e10)
        model.diagnose(dated(rows(0, 100), datetime(2099, 7, 1)), state=tmp_path)
    for night in range(3):
        model.diagnose(rows(100 * night, 100 * night + 100, **HOT), state=tmp_path)
    assert [event["cleared"] for event in history(tmp_path)] == [None]


def test_the_end_that_a_job_saw_is_announced_and_the_job_keeps_the_services_rows(model, models, tmp_path):
    service = Service(models["first"], tmp_path, rows=5000)
    service.send(pl.concat([rows(0, 2500), rows(2500, 2560, **HOT)]))
    (event,) = service.open
    service.stop()
    model.diagnose(rows(2560, 4000), state=tmp_path, asset="unit")
    service.start()
    service.restart()
    assert [change for key, change in service.told if key == event][-2:] == ["raised", "cleared"]
    assert len(service.minutes) == 4000
    service.close()


def test_the_record_adds_up_the_time_running_and_watched_long_after_the_rows_have_gone(tmp_path):
    def stopping(table, start, stop):
        return table.with_columns(running=1.0 - pl.int_range(pl.len()).is_between(start, stop - 1))

    offnormal.fit(stopping(rows(-3000, 0), 1000, 1100), run_when="running > 0.5").save(tmp_path / "unit.offnormal")
    service, table = (
        Service(tmp_path / "unit.offnormal", tmp_path / "state", rows=200),
        stopping(rows(0, 2880), 600, 900),
    )
    service.send(table[:1000], 20)
    service.send(table[1500:], 20)
    service.send(table[1000:1440], 20)
    assert len(service.minutes) < 500
    service.close()
    midnight = (at(1440) - datetime(1970, 1, 1)).total_seconds() - 30
    with closing(open_store(tmp_path / "state")) as store:
        stretches = Stretches(store, "unit", 60)
        first, second = stretches.coverage(until=midnight), stretches.coverage(since=midnight)
    assert (first.running / 60, second.running / 60) == (1440 - 300, 1440 - 60)
    assert 0.8 * first.running < first.watched < first.running
    with closing(sqlite3.connect(tmp_path / "state" / "state.sqlite")) as store:
        assert store.execute("SELECT count(*) FROM stretches").fetchone()[0] <= 3


def test_a_channel_stays_missing_while_the_unit_rests(tmp_path):
    def running(table, on):
        return table.with_columns(running=pl.lit(float(on)))

    history = pl.concat([running(rows(-3000, -100), True), running(rows(-100, 0), False)])
    offnormal.fit(history, run_when="running > 0.5").save(tmp_path / "unit.offnormal")
    service, missing = Service(tmp_path / "unit.offnormal", tmp_path / "state"), []
    for start, on, oil in [(0, False, None), (50, True, None), (100, False, None), (150, True, None), (200, True, 250)]:
        service.send(running(rows(start, start + 50), on).with_columns(oil=pl.lit(oil, pl.Float64)), 10)
        missing.append(service.status["missing"])
        service.restart()
    assert missing == [[], ["oil"], ["oil"], ["oil"], []]
    service.close()
