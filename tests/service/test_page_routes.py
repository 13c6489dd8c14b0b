"""The routes with which events are found, noted, closed and exported."""

import csv
import io
from collections import Counter
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

import offnormal
from offnormal.core.run import Clock
from offnormal.core.verdict import Event
from offnormal.store.database import open_store
from offnormal.store.events import EventStore
from offnormal.store.history import EventHistory

NOON = datetime.fromisoformat("2024-03-10T12:00Z").timestamp()
HOUR, DAY = 3600, 86_400
UTC = Clock("dated", "UTC")


def fault(asset, onset, hours=None, state="sensor_fault", severity="warning"):
    cleared = hours and onset + hours * HOUR
    event = Event(asset, int(onset), onset, onset + 60, cleared, state, "dead", ("T",), 0.9, ())
    return replace(event, severity=severity)


def record(store, events, clock=UTC):
    for event in events:
        EventStore(store).save(event, clock)


@pytest.fixture(scope="module")
def service(serve_module, reactor):
    """It starts on a state with a past."""
    service = serve_module(reactor.model, '[http.tokens]\nanna.role = "operator"')
    service.kill()
    store = open_store(service.state)
    record(store, [fault("busy", NOON - day * DAY, 1) for day in range(1100, 30, -1)], UTC)
    record(store, [fault("zoned", NOON + 11 * HOUR, 0.5), fault("long", NOON - 5 * DAY, 24 * 10)], UTC)
    record(store, [fault("wall", NOON + 11 * HOUR, 0.5)], Clock("dated"))
    record(store, [fault("undated", 5, 1)], Clock())
    store.commit()
    store.close()
    return service.start()


def table(answer):
    return list(csv.DictReader(io.StringIO(answer.raise_for_status().text)))


def test_the_worklist_has_the_unacknowledged_and_worst_first_and_keeps_what_cleared_unseen(tmp_path):
    store = open_store(tmp_path)
    events = {
        "urgent": fault("urgent", NOON, severity="urgent"),
        "process": fault("process", NOON, state="process_fault"),
        "sensor": fault("sensor", NOON),
        "cleared unseen": fault("cleared unseen", NOON, 1, "process_fault"),
        "seen": fault("seen", NOON, state="process_fault", severity="urgent"),
        "done": fault("done", NOON, 1),
    }
    record(store, events.values())
    EventStore(store).begin_outage("silence", "silent", NOON, "urgent", "")
    history = EventHistory(store)
    for name in ("seen", "done"):
        history.acknowledge(events[name].id, None, "")
    found = history.worklist(None, None, 10)
    order = ["urgent", "process", "sensor", "silent", "cleared unseen", "seen"]
    assert [event["asset"] for event in found.pop("events")] == order
    assert found.pop("states") == {"process_fault": 3, "sensor_fault": 2, "no_data": 1}
    assert found == {"total": 6, "open": 5, "urgent": 3, "unacknowledged": 5}
    assert [event["asset"] for event in history.worklist(None, "no_data", 10)["events"]] == ["silent"]
    store.close()


def test_a_warning_that_becomes_urgent_must_be_acknowledged_again_once(tmp_path):
    store = open_store(tmp_path)
    history, waiting = EventHistory(store), []
    for severity in ("warning", "warning", "urgent", "urgent"):
        record(store, [event := fault("unit", NOON, severity=severity)], UTC)
        waiting.append(history.worklist(None, None, 1)["unacknowledged"])
        history.acknowledge(event.id, None, "")
    assert waiting == [1, 0, 1, 0]
    assert [action["action"] for action in history.get(event.id)["actions"]] == ["acknowledged"] * 2
    store.close()


@pytest.mark.parametrize(
    ("since", "until", "assets"),
    [
        ("2024-03-10", "2024-03-11", {"zoned", "wall", "long"}),
        ("2024-03-10T00:00+02:00", "2024-03-11T00:00+02:00", {"wall", "long"}),
        ("2024-03-11T00:00+02:00", "2024-03-12T00:00+02:00", {"zoned", "long"}),
        ("2024-04-01", "2100-01-01", {"undated"}),
    ],
)
def test_a_day_holds_the_events_that_stood_in_it_on_any_kind_of_clock(service, since, until, assets):
    found = {event["asset"] for event in service.get("events", until=until, **{"from": since})["events"]}
    assert found & {"zoned", "wall", "long", "undated", "busy"} == assets


def test_the_export_has_every_event_once_and_no_formula(service):
    newest = service.get("events", asset="busy", limit=1)["events"][0]["id"]
    for _ in range(2):
        service.http.post(f"/v1/events/{newest}/notes", json={"note": '=1+1, "é"'}).raise_for_status()
    service.http.put(f"/v1/events/{newest}/outcome", json={"outcome": "fault", "name": "=cmd"}).raise_for_status()
    lines = table(service.http.get("/v1/events.csv?asset=busy"))
    assert len({line["id"] for line in lines}) == len(lines) == 1070
    notes = "\n".join(['admin: =1+1, "é"'] * 2)
    assert [lines[0][name] for name in ("id", "notes", "outcome_name")] == [str(newest), notes, "'=cmd"]
    assert len(table(service.http.get("/v1/events.csv?asset=busy&outcome=fault"))) == 1
    assert table(service.http.get("/v1/events.csv?asset=busy&severity=urgent")) == []


def test_outcomes_label_the_rows_for_fit_and_an_event_without_one_is_left_out(service, reactor, tmp_path):
    service.send("unit", reactor.samples)
    last, *_, first = (f"/v1/events/{event['id']}/outcome" for event in service.events("unit"))

    def labels():
        (tmp_path / "log.csv").write_bytes(service.http.get("/v1/outcomes.csv?asset=unit").content)
        (run,) = offnormal.read(reactor.file, events=tmp_path / "log.csv", ignore=["fault"])
        return run.labels[[10, 200, 690]].tolist()

    assert labels() == ["normal", "", ""]
    service.http.put(last, json={"outcome": "fault", "name": "Fouling, east"}).raise_for_status()
    service.http.put(first, json={"outcome": "sensor", "name": reactor.channels[2]}).raise_for_status()
    assert labels() == ["normal", "", "Fouling, east"]
    assert "Fouling, east" in service.get("assets/unit/names")["faults"]
    service.http.put(first, json={"outcome": "fine"}).raise_for_status()
    service.http.delete(last).raise_for_status()
    assert labels() == ["normal", "normal", ""]
    service.http.put(first, json={"outcome": "serviced"}).raise_for_status()
    assert labels() == ["normal", "", ""]
    assert offnormal.fit(reactor.file, events=tmp_path / "log.csv", ignore=["fault"]).classes == ()
    done = Counter(action["action"] for action in service.get("actions", asset="unit")["actions"])
    assert done == {"acknowledged": 2, "closed": 4, "reopened": 1}


@pytest.mark.parametrize(
    ("body", "status"),
    [({"outcome": "fine"}, 403), ({"outcome": "fault", "name": " "}, 422), ({"outcome": "fault", "name": "OK"}, 422)],
)
def test_an_outcome_that_would_teach_a_fault_as_healthy_is_refused_an_operator(service, body, status):
    anna = {"Authorization": f"Bearer {(service.state / 'anna.token').read_text()}"}
    event = service.events("long")[0]["id"]
    assert service.http.put(f"/v1/events/{event}/outcome", json=body, headers=anna).status_code == status
    assert service.events("long")[0]["acknowledged"] is None


def test_several_are_acknowledged_together_or_not_at_all(service):
    ids = [service.events(asset)[0]["id"] for asset in ("zoned", "wall")]
    assert service.http.post("/v1/events/acknowledge", json={"events": [*ids, 7]}).status_code == 404
    assert service.get("worklist", asset="zoned")["total"] == 1
    service.http.post("/v1/events/acknowledge", json={"events": ids, "note": "Trip"}).raise_for_status()
    assert service.get("worklist", asset="zoned")["total"] == 0
    assert [service.get(f"events/{one}")["note"] for one in ids] == ["Trip", "Trip"]


def test_every_channel_is_given_with_its_newest_reading(service, reactor):
    service.send("gappy", reactor.samples[:62])
    read = {one["name"]: one["measured"] for one in service.get("assets/gappy/channels")["channels"]}
    sent = reactor.samples[61]["values"]
    assert list(read) == list(sent)
    assert np.array(list(read.values()), float) == pytest.approx(np.array(list(sent.values()), float), nan_ok=True)


def test_an_outcome_does_not_replace_that_of_another_person_unseen(service):
    anna = {"Authorization": f"Bearer {(service.state / 'anna.token').read_text()}"}
    route = f"/v1/events/{service.events('undated')[0]['id']}/outcome"
    service.http.put(route, json={"outcome": "fault", "name": "Leak"}, headers=anna).raise_for_status()
    refused = service.http.put(route, json={"outcome": "fine"})
    assert refused.status_code == 409 and "anna" in refused.text and "Leak" in refused.json()["detail"]
    service.http.delete(route).raise_for_status()
    actions = service.http.put(route, json={"outcome": "fine"}).json()["actions"]
    assert [(one["who"], one["detail"]) for one in actions if one["action"] == "closed"] == [
        ("anna", "fault: Leak"),
        ("admin", "fine"),
    ]
