import contextlib
import shutil
import threading
import time

import httpx
import numpy as np
import polars as pl
import pytest

from offnormal import fit, load

STEP = 400  # the row from which the bearing runs cooler


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """A model, and samples in which one level steps and stays."""
    rng = np.random.default_rng(0)
    duty = 50 + 10 * np.sin(np.arange(4500) / 17) + rng.normal(size=4500)
    names = ("power", "flow", "bearing", "casing")
    table = pl.DataFrame({name: (1 + at) * duty + rng.normal(size=4500) / 2 for at, name in enumerate(names)})
    model = tmp_path_factory.mktemp("machine") / "plant.offnormal"
    fit(table[:3000]).save(model)
    new = table[3000:].with_columns(pl.col("bearing") - 30 * (pl.int_range(pl.len()) >= STEP))
    return model, [{"time": time, "values": values} for time, values in enumerate(new.iter_rows(named=True))]


def states(rows):
    return {row["state"] for row in rows} - {"warming_up"}


def faulty(rows):
    return rows[-1]["state"].endswith("fault")


@pytest.mark.parametrize("serviced", [False, True])
def test_an_accept_ends_the_event_outlasts_a_kill_and_can_be_undone(
    serve, machine, receiver, until, tmp_path, serviced
):
    model, samples = machine
    service = serve(model, f"webhook.url = '{receiver.url}'")
    for asset in ("unit", "sister"):
        assert faulty(service.send(asset, samples[:800]))
    event = service.events("unit")[0]
    request = {"event": event["id"], "serviced": serviced} | ({"from": event["onset"]} if serviced else {})

    preview = service.http.post("/v1/assets/unit/accept", json=request | {"preview": True}).raise_for_status().json()
    (touched,) = preview["summary"]["channels"]
    assert (touched["name"], touched["offset"]) == ("bearing", pytest.approx(-30, abs=2))
    assert (preview["from"], preview["until"], service.events("unit")[0]) == (event["onset"], "799", event)
    assert service.http.post("/v1/assets/unit/accept", json=request).json() == preview
    assert service.http.post("/v1/assets/unit/accept", json=request).status_code == 409
    closed = service.get(f"events/{event['id']}")
    assert closed["cleared"] and closed["outcome"] == ("serviced" if serviced else "fine")

    service.kill()
    service.start()
    assert states(service.send("unit", samples[800:1000])) == {"normal"}
    assert faulty(service.send("sister", samples[800:1000]))
    (tmp_path / "now.offnormal").write_bytes(service.http.get("/v1/assets/unit/model").content)
    assert len(load(tmp_path / "now.offnormal").summary.accepted) == 1

    assert service.http.post("/v1/assets/unit/undo", json={"fingerprint": "another"}).status_code == 409
    (undone,) = service.http.post("/v1/assets/unit/undo").json()["accepted"]
    assert (undone["who"], bool(undone["undone"])) == ("admin", True)
    assert service.http.post("/v1/assets/unit/undo").status_code == 409
    (again,) = service.events("unit")
    assert (again["id"], again["cleared"], again["outcome"]) == (event["id"], None, None)
    assert faulty(service.send("unit", samples[1000:1100]))

    def changes():
        return [one["change"] for one in receiver.messages if one["event"]["id"] == event["id"]]

    until(lambda: changes()[-1:] == ["raised"] and "cleared" in changes())


def test_a_kill_during_an_accept_leaves_all_or_nothing(serve, machine):
    model, samples = machine
    service = serve(model)
    for asset in range(4):
        service.send(str(asset), samples[:800])

    def accept(asset):
        with contextlib.suppress(httpx.TransportError):
            service.http.post(f"/v1/assets/{asset}/accept", json={"from": STEP})

    accept(0)
    askers = [threading.Thread(target=accept, args=(asset,)) for asset in range(1, 4)]
    for asker in askers:
        asker.start()
    while all(asker.is_alive() for asker in askers):
        time.sleep(0.001)
    service.kill()
    for asker in askers:
        asker.join()
    service.start()
    outcomes = [
        (
            len(service.get(f"assets/{asset}/models")["accepted"]),
            service.get(f"assets/{asset}")["open_events"],
            faulty(service.send(str(asset), samples[800:900])),
        )
        for asset in range(4)
    ]
    assert outcomes.count((1, 0, False)) >= 2 and set(outcomes) <= {(1, 0, False), (0, 1, True)}


def test_earlier_rows_leave_a_later_event_open_and_a_new_file_sets_accepts_aside(serve, machine, tmp_path):
    model, samples = shutil.copy(machine[0], tmp_path / "plant.offnormal"), machine[1]
    service = serve(model, "http.tokens.anna.role = 'operator'")
    service.send("unit", samples[:800])
    route, operator = "/v1/assets/unit/accept", f"Bearer {(service.state / 'anna.token').read_text()}"
    assert service.http.post(route, json={"from": 0}, headers={"Authorization": operator}).status_code == 403
    for request, status in (({}, 422), ({"from": "soon"}, 422), ({"from": 797}, 409), ({"event": 7}, 404)):
        assert service.http.post(route, json=request).status_code == status
    before = service.events("unit")[0]["id"]
    assert service.http.post(route, json={"from": 0, "until": 300}).json()["summary"]["ends"] == []
    assert [event["id"] for event in service.get("events", open=True)["events"]] == [before]

    fit(pl.DataFrame([sample["values"] for sample in samples[STEP:]])).save(model)
    service.http.post("/v1/models/reload").raise_for_status()
    assert service.get("assets/unit/models")["accepted"][0]["set_aside"]
    assert service.http.post("/v1/assets/unit/undo").status_code == 409


def test_a_change_too_small_to_alarm_is_a_notice_of_the_asset(serve, machine):
    model, samples = machine
    small = load(model).summary.detectable["bearing"] / 2
    service = serve(model)
    shifted = [one["values"] | {"bearing": one["values"]["bearing"] + 30 + small} for one in samples[STEP:]]
    service.send("unit", [{"time": time, "values": values} for time, values in enumerate(shifted)])
    sizes = {notice["channel"]: notice["size"] for notice in service.get("assets/unit")["notices"]}
    assert sizes["bearing"] == pytest.approx(small, rel=0.3)


def test_a_calculated_channel_is_judged_and_kept_as_in_a_file(serve, machine, tmp_path):
    table = pl.DataFrame([sample["values"] for sample in machine[1][:STEP]])
    fit(table, calculated={"rise": "casing - bearing"}).save(tmp_path / "plant.offnormal")
    service = serve(tmp_path / "plant.offnormal")
    scores = [row["score"] for row in service.send("unit", machine[1][:50])]
    assert scores == pytest.approx(
        list(load(tmp_path / "plant.offnormal").diagnose(table[:50]).rows["score"]), abs=1e-3
    )
    (rise,) = service.get("assets/unit/trend", channel="rise")["channels"]
    assert rise["measured"] == pytest.approx(list(table["casing"] - table["bearing"])[:50], rel=1e-3)


def test_a_service_needs_its_time_also_where_it_is_only_recorded(serve, machine):
    service = serve(machine[0])
    service.send("unit", machine[1][:800])
    event = service.events("unit")[0]["id"]
    refused = service.http.post("/v1/assets/unit/accept", json={"event": event, "serviced": True})
    assert refused.status_code == 422 and "time at which the service was done" in refused.text
    route = f"/v1/events/{event}/outcome"
    assert service.http.put(route, json={"outcome": "serviced"}).status_code == 422
    service.http.put(route, json={"outcome": "serviced", "from": 650}).raise_for_status()
    assert "unit,650,650,650,serviced" in service.http.get("/v1/outcomes.csv").text
