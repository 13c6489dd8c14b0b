"""Has a service write the stored state of the present schema: `pytest tests/service/write_state.py`.

Run it before a schema is released, and never after: every later release must open that folder as it is.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from offnormal import fit
from offnormal.store.migrations import VERSION

FOLDER = Path(__file__).with_name(f"state-{VERSION}")
SETTINGS = """\
limits = {{ silence_s = 1e10, outage_s = 1e10 }}
assets.tagged.wait_s = 1e10
http.tokens.anna.role = 'operator'
http.tokens.ben.role = 'engineer'
webhook.url = '{webhook}'
mqtt = {{ url = '{broker}', publish = ['rows', 'expected'] }}
"""
NEXT = 5  # samples of each asset that are sent only to the service that opens the state


def test_write(serve, receiver, broker, until, command, tmp_path):
    rng = np.random.default_rng(0)
    duty = 50 + 10 * np.sin(np.arange(1300) / 17) + rng.normal(size=1300)
    table = {name: ((1 + at) * duty + rng.normal(size=1300) / 2).round(2) for at, name in enumerate(("a", "b", "c"))}
    table = pl.DataFrame(table | {"time": np.datetime64("2024-03-01", "ms") + 60_000 * np.arange(1300)})
    FOLDER.mkdir(exist_ok=True)
    fit(table[:1000]).save(FOLDER / "plant.offnormal")
    new = table[1000:].with_columns(pl.col("c") - 40 * (pl.int_range(300) >= 20))
    samples = [{"time": row.pop("time").isoformat(), "values": row} for row in new.iter_rows(named=True)]
    new[:30].write_csv(tmp_path / "night.csv")
    job = [FOLDER / "plant.offnormal", tmp_path / "night.csv", "-o", tmp_path / "night", "--asset", "nightly"]
    job += ["--state", tmp_path / "service-0" / "state"]
    command("diagnose", *job)
    history = tmp_path / "night" / "history.csv"
    pl.read_csv(history).with_columns(note=pl.lit("typed into the history")).write_csv(history)
    command("diagnose", *job)

    receiver.answers += [400]
    receiver.fails = lambda message: True
    settings = SETTINGS.format(webhook=receiver.url, broker=broker.url)
    broker.start()
    service = serve(FOLDER / "plant.offnormal", settings)

    def post(route, method="POST", who="admin", **body):
        headers = {"Authorization": f"Bearer {(service.state / f'{who}.token').read_text()}"}
        service.http.request(method, f"/v1/{route}", json=body or None, headers=headers).raise_for_status()

    sent = {"nightly": 30, "open": 40, "accepted": 90, "fine": 90, "sensor": 30, "deleted": 30, "tagged": 10}
    for asset in list(sent)[1:]:
        if asset == "sensor":  # only the rows from here on wait for the broker, which keeps the state small
            until(lambda: len(broker.messages("offnormal/fine/expected")) == sent["fine"])
            broker.stop()
        for sample in samples[: sent[asset]]:
            service.send(asset, [sample])
    assert service.send("tagged", [samples[10] | {"values": {"a": "Bad Input", "b": -9999}}]) == []
    event = {asset: service.events(asset)[0]["id"] for asset in ("open", "accepted", "fine", "sensor", "deleted")}
    post(f"events/{event['open']}/acknowledge", note="on my way")
    post(f"events/{event['open']}/notes", note="Kühler undicht")
    post(f"events/{event['deleted']}/outcome", "PUT", outcome="fault", name="Fouling")
    post(f"events/{event['open']}/notes", who="anna", note='=1+1, "spare" ordered')
    post(f"events/{event['sensor']}/outcome", "PUT", "anna", outcome="fault", name="Leak")
    post(f"events/{event['sensor']}/outcome", "PUT", "anna", outcome="sensor", name="c", note="the cable")
    post("assets/open/shelve", seconds=3600, reason="overhaul")
    post("assets/accepted/accept", event=event["accepted"])
    post("assets/accepted/undo")
    post("assets/accepted/accept", event=event["accepted"], serviced=True, **{"from": samples[30]["time"]})
    post("assets/deleted", "DELETE")
    post("assets/fine/accept", who="ben", event=event["fine"])
    del sent["deleted"]
    until(lambda: service.get("events", outages=True)["events"])  # for the message that was refused

    routes = [
        "events",
        "events?outages=true",
        "actions",
        *(f"receivers/{name}/messages" for name in ("webhook", "mqtt")),
    ]
    routes += [f"events/{key}/trend" for key in event.values()]
    routes += [f"assets/{asset}{leaf}" for asset in sent for leaf in ("", "/rows", "/expected?limit=3", "/models")]
    answers = {route: service.http.get(f"/v1/{route}").raise_for_status().json() for route in routes}
    service.kill()
    with closing(sqlite3.connect(service.state / "state.sqlite")) as store:
        store.execute("PRAGMA wal_checkpoint")
    shutil.copyfile(service.state / "state.sqlite", FOLDER / "state.sqlite")

    service.start()
    later = {asset: samples[count : count + NEXT] for asset, count in sent.items()}
    later["nightly"].insert(0, samples[29])  # which its job has judged
    later["tagged"][0] = samples[10] | {"values": {"c": samples[10]["values"]["c"]}}
    rows = {
        asset: [{name: row[name] for name in ("time", "state", "sensors")} for row in service.send(asset, own)]
        for asset, own in later.items()
    }
    record = {"settings": SETTINGS, "answers": answers, "samples": later, "rows": rows}
    (FOLDER / "record.json").write_text(json.dumps(record) + "\n", encoding="utf-8")
