import json
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import ANY

import polars as pl
import psutil
import pytest

import offnormal
from offnormal.core.run import Clock
from offnormal.core.verdict import event_id
from offnormal.store.database import open_store
from offnormal.store.events import EventStore
from offnormal.store.history import EventHistory
from offnormal.store.migrations import VERSION
from offnormal.store.outbox import Outbox, Route


def test_acknowledgements_shelves_and_a_lone_sample_after_a_gap_survive_a_kill(serve, reactor):
    service = serve(reactor.model)
    service.send("unit", reactor.samples[:351])
    service.http.post(f"/v1/events/{service.events('unit')[0]['id']}/acknowledge", json={"note": "mended"})
    service.http.post("/v1/assets/unit/shelve", json={"seconds": 3600, "reason": "overhaul"})
    before = service.events("unit"), service.get("assets/unit")
    service.kill()
    service.start()
    assert (service.events("unit"), service.get("assets/unit")) == before
    assert (before[0][0]["note"], before[1]["shelved_for"]) == ("mended", "overhaul")
    service.send("unit", reactor.samples[351:])
    reactor.check_rows(service.rows("unit"))


def test_what_a_source_has_shown_of_itself_survives_a_kill(serve, reactor):
    """Between two saves of the feed, only the rows remember that all tags come together, and how often."""
    service, name, count = serve(reactor.model), reactor.channels[0], 50
    for sample in reactor.samples[:count]:
        service.send("unit", [sample])
    for sample in reactor.samples[:18:2]:
        service.send("slow", [sample])
    service.kill()
    service.start()
    last, due = reactor.samples[count - 1 : count + 1]
    assert service.post("unit", [last | {"values": {name: 0}}]).json()["dropped"] == {"late": 1}
    assert service.send("unit", [due | {"values": {name: due["values"][name]}}]) == []
    service.kill()
    service.start().send("unit", reactor.samples[count:])
    reactor.check_rows(service.rows("unit"))
    assert service.get("assets/unit")["dropped"] == {"late": 1}
    assert "period is 60" in service.post("slow", reactor.samples[18:24:2]).text


def test_a_new_model_takes_over_an_open_event_and_a_bad_one_is_refused(serve, reactor, refitted, tmp_path, until):
    model = shutil.copy(reactor.model, tmp_path / "plant.offnormal")
    service = serve(model)
    rows = service.send("unit", reactor.samples[:600])
    events, (old,) = service.events("unit"), service.get("models")["models"]

    model.write_bytes(reactor.model.read_bytes()[:-100])
    assert service.http.post("/v1/models/reload").status_code == 409
    assert service.metric("models_refused") == 1
    rows += service.send("unit", reactor.samples[600:620])
    reactor.check_rows(rows, 620)

    shutil.copy(refitted, model)
    rows += [row for sample in reactor.samples[620:660] for row in service.send("unit", [sample])]
    until(lambda: service.get("models")["models"][0]["fingerprint"] != old["fingerprint"])
    rows += service.send("unit", reactor.samples[660:680])
    assert rows[-1]["state"] == "unknown_fault"  # the new model has learned no fault
    assert service.metric("models_refused") == 0

    service.kill()
    service.model = reactor.model
    rows += service.start().send("unit", reactor.samples[680:])
    assert [row["time"] for row in rows] == [row["time"] for row in reactor.rows]
    assert all(row["state"].endswith("fault") for row in rows[600:])
    identity = ("id", "onset", "raised", "cleared")
    assert [[e[key] for key in identity] for e in service.events("unit")] == [[e[k] for k in identity] for e in events]
    name = reactor.channels[3]
    measured = service.get("assets/unit/trend", channel=name, limit=700)["channels"][0]["measured"]
    assert measured == [sample["values"][name] for sample in reactor.samples]


def test_each_asset_can_have_its_own_model_but_not_that_of_another_plant(serve, reactor, eastman, tmp_path, command):
    model = shutil.copy(reactor.model, tmp_path / "plant.offnormal")
    service = serve(model, f"assets.eastman.model = '{eastman.model}'")
    eastman.check_rows(service.send("eastman", eastman.samples[:200]), 200)
    shutil.copy(eastman.model, model)
    assert "channels" in service.http.post("/v1/models/reload").json()["detail"]
    reactor.check_rows(service.send("unit", reactor.samples))
    service.kill()
    assert "cannot go on" in command("serve", model, "--port", 0, "--state", service.state, status=2)


def test_a_state_that_is_in_use_newer_or_damaged_is_refused(serve, reactor, command):
    service = serve(reactor.model)
    arguments = "serve", reactor.model, "--port", 0, "--state", service.state
    assert "Another service or job is using" in command(*arguments, status=2)
    reactor.check_rows(service.send("unit", reactor.samples))
    service.kill()
    with closing(sqlite3.connect(service.state / "state.sqlite")) as store:
        store.execute("PRAGMA user_version = 999")
    assert "Upgrade offnormal" in command(*arguments, status=2)
    (service.state / "state.sqlite").write_text("not a database" * 100)
    assert "Cannot keep state" in command(*arguments, status=2)


def test_a_snapshot_of_another_release_is_rebuilt_from_the_rows(serve, reactor):
    service = serve(reactor.model)
    rows = service.send("unit", reactor.samples[:600])
    service.kill()
    with closing(sqlite3.connect(service.state / "state.sqlite")) as store, store:
        store.execute("UPDATE monitors SET state = x'00'")
    reactor.check_rows(rows + service.start().send("unit", reactor.samples[600:]))
    reactor.check_events(service.events("unit"))


def stored(folder, version):
    folder.mkdir(parents=True)
    if version != 1:
        shutil.copy(Path(__file__).with_name(f"state-{version}") / "state.sqlite", folder)
    else:
        with closing(sqlite3.connect(folder / "state.sqlite")) as store:
            store.executescript(Path(__file__).with_name("state-1.sql").read_text(encoding="utf-8"))
    return folder


@pytest.mark.parametrize("version", [*range(2, VERSION + 1), "2-worked"])
def test_a_stored_state_opens_whole_and_goes_on(serve, receiver, broker, until, tmp_path, version):
    """It answers as the service that wrote it did, and delivers what waited. See write_state.py."""
    folder = Path(__file__).with_name(f"state-{version}")
    record = json.loads((folder / "record.json").read_text(encoding="utf-8"))
    with closing(sqlite3.connect(stored(tmp_path / "service-0" / "state", version) / "state.sqlite")) as store, store:
        for (table,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            assert store.execute(f"SELECT 1 FROM {table}").fetchone(), table
        unpublished = store.execute("SELECT 'offnormal/' || asset || '/' || leaf, payload FROM unpublished").fetchall()
        store.execute("UPDATE assets SET shelved_until = shelved_until + 1e10")  # it would have run out by now
    record["answers"]["assets/open"]["shelved_until"] = ANY
    receiver.fails = lambda message: True
    service = serve(folder / "plant.offnormal", record["settings"].format(webhook=receiver.url, broker=broker.url))
    for route, answer in record["answers"].items():
        assert holds(service.http.get(f"/v1/{route}").json(), answer), route
    for asset, samples in record["samples"].items():
        assert holds(service.send(asset, samples), record["rows"][asset]), asset
    assert service.get("assets/tagged/trend", channel="b", limit=5)["channels"][0]["measured"][0] is None
    service.http.post("/v1/assets/accepted/undo").raise_for_status()

    receiver.fails = lambda message: False
    broker.start()
    waited = {one["message"]["key"] for one in record["answers"]["receivers/webhook/messages"]["messages"]}
    service.kill()
    service.start()  # so that neither waits for its next try
    until(lambda: waited <= {message["key"] for message in receiver.messages})
    until(lambda: all(payload in broker.heard[topic] for topic, payload in unpublished))

    table = pl.DataFrame([{"time": one["time"]} | one["values"] for one in record["samples"]["nightly"]])
    model = offnormal.load(folder / "plant.offnormal")
    job = model.diagnose(table, state=stored(tmp_path / "job", version), asset="nightly")
    assert holds(job.rows.to_dicts(), record["rows"]["nightly"][1:])


def holds(given, wanted):
    """A later release may add fields, and another processor may round otherwise."""
    if isinstance(wanted, dict):
        return all(holds(given[name], value) for name, value in wanted.items())
    if isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(holds, given, wanted))
    return given == (pytest.approx(wanted, rel=1e-3, abs=1e-3) if isinstance(wanted, float) else wanted)


def test_a_state_of_version_1_opens_and_goes_on(serve, undated, receiver, until, tmp_path):
    stored(tmp_path / "service-0" / "state", 1)
    service = serve(undated.model, f"webhook.url = '{receiver.url}'")
    assert service.get("assets/unit")["shelved_for"] == "overhaul"
    assert [row["time"] for row in service.rows("unit")] == [str(time) for time in range(204, 212)]
    service.send("unit", [{"time": time, "values": {"flow": 2**31 - 1}} for time in (212, 213)])
    level, valve = service.get("assets/unit/trend", channel=["level", "valve"], limit=3)["channels"]
    assert (level["measured"], valve["measured"]) == ([3.363, 4.688, 4.688], [0, 0, 0])
    assert level["expected"][0] == pytest.approx(2.637, abs=1e-3)
    assert [[event[key] for key in ("id", "raised", "cleared", "note")] for event in service.events("unit")] == [
        [2, "190", None, None],
        [1, "60", "92", "cable replaced"],
    ]
    assert until(lambda: receiver.messages)[0]["event"]["id"] == 2
    assert service.http.post("/v1/events/2/acknowledge").json()["acknowledged"]
    assert [event["id"] for event in service.get("events", before=2)["events"]] == [1]
    assert service.get("events/2/trend")["time"][0] == "204"


def test_an_open_event_of_version_1_stays_acknowledged_whatever_severity_it_is_given(tmp_path):
    with closing(sqlite3.connect(stored(tmp_path / "old", 1) / "state.sqlite")) as store, store:
        store.execute("UPDATE events SET acknowledged_at = 1, note = 'seen' WHERE id = 2")
    with closing(open_store(tmp_path / "old")) as store:
        outbox = Outbox(store, {"mqtt": Route()})
        log = EventStore(store, outbox)
        log.save(replace(log.fault(2), severity="urgent"), Clock())
        assert EventHistory(store).get(2)["acknowledged"] and not outbox.due("mqtt", 1)


def test_a_migrated_state_has_the_tables_of_a_new_one(tmp_path):
    def tables(folder):
        with closing(open_store(folder)) as store:
            texts = [row["sql"] for row in store.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL")]
        return {"".join(re.sub("--.*", "", text).split()) for text in texts}

    assert tables(tmp_path / "new") == tables(stored(tmp_path / "1", 1)) == tables(stored(tmp_path / "2", 2))


def test_an_event_has_the_id_of_its_asset_and_time_and_keeps_its_trends_when_both_rows_and_asset_go(serve, reactor):
    service = serve(reactor.model, "limits.rows = 200")
    service.send("unit", reactor.samples[:300])
    (first,) = service.events("unit")
    assert first["id"] == event_id("unit", datetime.fromisoformat(first["raised"]).replace(tzinfo=UTC).timestamp())
    trend = service.get(f"events/{first['id']}/trend")
    assert trend["time"][0] < first["onset"] < first["cleared"] < trend["time"][-1]
    assert trend["channels"][0]["name"] == reactor.channels[2]
    for start in range(300, 700, 20):
        service.send("unit", reactor.samples[start : start + 20])
    assert service.rows("unit")[0]["time"] > first["cleared"]
    assert service.get(f"events/{first['id']}/trend") == trend

    last = service.events("unit")[0]
    recent = service.get(f"events/{last['id']}/trend")
    service.http.delete("/v1/assets/unit")
    assert service.get(f"events/{last['id']}")["remark"] == "The asset was deleted."
    assert service.get(f"events/{last['id']}/trend") == recent
    service.send("unit", reactor.samples)
    assert len({event["id"] for event in service.events("unit")}) == 2 * len(reactor.events)


def test_the_sql_is_that_of_old_systems():
    """RHEL 8 has SQLite 3.26, and RHEL 9 has 3.34."""
    newer = re.compile(
        r"RETURNING|DROP COLUMN|MATERIALIZED|STRICT\b|FILTER ?\(|NULLS [FL]|RIGHT JOIN|\biif\(|unixepoch|->>"
    )
    files = [file for kind in ("*.py", "*.sql") for file in Path(offnormal.__file__).parent.rglob(kind)]
    texts = {file.name: file.read_text(encoding="utf-8") for file in files}
    assert not [name for name, text in texts.items() if re.search("SELECT|CREATE TABLE", text) and newer.search(text)]


def test_rows_events_and_assets_are_bounded(serve, reactor):
    service = serve(reactor.model, "limits = { assets = 1, rows = 200, events = 1 }")
    sizes = []
    for day in range(8):
        for start in range(0, 700, 50):
            batch = enumerate(reactor.samples[start : start + 50], start)
            service.send("unit", [sample | {"time": 1e9 + 86400 * day + 60 * i} for i, sample in batch])
        assert 200 <= len(service.rows("unit")) <= 450
        assert len(service.events("unit")) <= 2
        if day in (1, 7):
            service.kill()
            with closing(sqlite3.connect(service.state / "state.sqlite")) as store:
                sizes.append(store.execute("PRAGMA page_count").fetchone()[0])
            service.start()
    assert sizes[1] <= 1.2 * sizes[0]
    assert service.post("second", reactor.samples[:2]).status_code == 409
    service.http.delete("/v1/assets/unit")
    assert service.post("second", reactor.samples[:2]).status_code == 200


@pytest.mark.skipif(not psutil.LINUX, reason="it limits another process's file size")
def test_a_full_disk_refuses_samples_and_loses_none(serve, reactor):
    service = serve(reactor.model)
    rows = service.send("unit", reactor.samples[:140])
    process = psutil.Process(service.process.pid)
    unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (10_000, unlimited[1]))
    assert service.post("unit", reactor.samples[140:300]).status_code == 503
    assert service.post("other", reactor.samples[:10]).status_code == 503
    process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    assert service.rows("unit") == rows
    reactor.check_rows(rows + service.send("unit", reactor.samples[140:]))
    reactor.check_events(service.events("unit"))
    assert service.http.get("/v1/assets/other").status_code == 404


def test_the_webhook_is_retried_in_order_and_a_shelf_holds_it_back(serve, reactor, receiver, until):
    secrets = {"HOOK": f"{receiver.url}/secret-path", "KEY": "secret-key"}
    service = serve(reactor.model, "webhook = { url.env = 'HOOK', token.env = 'KEY' }", env=secrets)
    receiver.answers += [500, 503]

    def told(asset):
        return [(m["event"]["id"], m["change"]) for m in receiver.messages if m["event"]["asset"] == asset]

    service.send("shelved", reactor.samples[:10])
    assert service.http.post("/v1/assets/shelved/shelve", json={"seconds": 3600}).json()["shelved_until"]
    assert service.http.post("/v1/assets/shelved/shelve", json={}).status_code == 422
    service.send("shelved", reactor.samples)
    service.send("unit", reactor.samples)
    changes = [(e["id"], change) for e in service.events("unit")[::-1] for change in ("raised", "cleared") if e[change]]
    until(lambda: told("unit") == changes)
    assert receiver.messages[0]["headers"]["Authorization"] == "Bearer secret-key"
    assert told("shelved") == []
    reactor.check_events(service.events("shelved"))

    service.http.post("/v1/assets/shelved/shelve", json={"seconds": 0.2})
    until(lambda: told("shelved") == [(service.events("shelved")[0]["id"], "raised")])
    assert service.get("assets/shelved")["shelved_until"] is None
    assert "answered 500" in service.log
    assert "secret" not in service.log
