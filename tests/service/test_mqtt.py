import json
import re
import signal
import socketserver
import subprocess
import threading
import time
from datetime import UTC, datetime

import numpy as np
import polars as pl
import psutil
import pytest
from paho.mqtt.client import MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.publish import multiple
from service.times import in_utc, seconds

from offnormal import fit
from offnormal.service.sources.mqtt import TURN


def connected(service):
    return service.metric('connected{link="mqtt"}') == 1


def test_a_tennessee_eastman_run_gives_the_rows_of_diagnose_across_restarts(serve, eastman, broker, until):
    service = serve(eastman.model, f"mqtt.url = '{broker.url}'")
    until(lambda: "cannot connect" in service.log)
    broker.start()
    until(lambda: connected(service))
    broker.publish("offnormal/unit/samples", *eastman.samples[:300], *eastman.samples[280:300])
    until(lambda: len(broker.messages("offnormal/unit/rows")) == 300)

    broker.stop()
    until(lambda: not connected(service))
    broker.start()
    broker.publish("offnormal/unit/samples", {"samples": eastman.samples[300:600]})
    until(lambda: len(broker.messages("offnormal/unit/rows")) == 600)
    eastman.check_rows(broker.messages("offnormal/unit/rows"), 600)

    broker.publish("offnormal/unit/samples", *eastman.samples[600:800])
    service.kill()
    until(lambda: broker.heard["offnormal/status"][-1:] == ["offline"])
    broker.publish("offnormal/unit/samples", *eastman.samples[800:])
    service.start()
    until(lambda: len(service.rows("unit")) == 960)
    eastman.check_rows(service.rows("unit"))
    eastman.check_events(service.events("unit"))
    raised = {event["id"] for event in service.events("unit")}
    until(lambda: {message["event"]["id"] for message in broker.messages("offnormal/unit/events")} == raised)
    until(lambda: broker.heard["offnormal/unit/state"][-1:] == [eastman.rows[-1]["state"]])


def test_retained_and_bad_messages_are_passed_over_and_silence_is_published(serve, reactor, broker, until):
    broker.start()
    broker.publish("plant/line", reactor.samples[100], retain=True)
    service = serve(
        reactor.model, f"limits.silence_s = 1\n[mqtt]\nurl = '{broker.url}'\ntopics.'A+B #1' = 'plant/line'"
    )
    until(lambda: connected(service))
    broker.publish("plant/line", "not JSON", "[" * 5000, [1], {"values": 3}, {"time": "soon", reactor.channels[0]: 1})
    flat = [
        {"time": sample["time"]} | {name: "Bad Input" if x is None else x for name, x in sample["values"].items()}
        for sample in reactor.samples[:140]
    ]
    broker.publish("plant/line", *flat)
    until(lambda: len(broker.messages("offnormal/A%2BB %231/rows")) == 140)
    reactor.check_rows(service.rows("A+B #1"), 140)
    assert service.metric("refusals_total") == 5
    until(lambda: service.get("assets")["assets"][0]["state"] == "no_data")
    until(lambda: broker.heard["offnormal/A%2BB %231/state"][-1:] == ["no_data"])
    assert {topic for topic in broker.heard if not topic.startswith("offnormal/")} == {"plant/line"}


def test_bare_values_on_a_topic_each_become_rows(serve, undated, broker, until):
    broker.start()
    tags = "\n".join(f"'{name}' = 'plant/{i}'" for i, name in enumerate(undated.channels))
    config = (
        f"assets.unit.period_s = 0.25\nlimits.silence_s = 1\n[mqtt]\nurl = '{broker.url}'\n[mqtt.tags.unit]\n{tags}"
    )
    service = serve(undated.model, config)
    until(lambda: connected(service))
    values = undated.samples[0]["values"]

    def newest_row():
        for i, value in enumerate(values.values()):
            broker.publish(f"plant/{i}", str(value))
        trend = service.get("assets/unit/trend", channel=undated.channels, limit=1)
        return [channel["measured"] for channel in trend["channels"]]

    until(lambda: newest_row() == [[values["flow"]], [values["level"]], [0]])
    until(lambda: service.get("assets/unit")["state"] == "no_data")


def test_tls_and_credentials(serve, reactor, broker, certificates, free_port, until, tmp_path):
    port = free_port()
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "users", "watcher", "s3cret"], check=True)
    broker.start(
        f"listener {port} 127.0.0.1\nallow_anonymous false\npassword_file {tmp_path}/users\nrequire_certificate true\n"
        f"cafile {certificates}/client.pem\ncertfile {certificates}/server.pem\nkeyfile {certificates}/server-key.pem\n"
    )

    def start(ca, password):
        config = (
            f"[mqtt]\nurl = 'mqtts://127.0.0.1:{port}'\nusername = 'watcher'\npassword.env = 'PASSWORD'\n"
            f"ca = '{certificates}/{ca}.pem'\ncertificate = '{certificates}/client.pem'\n"
            f"key = '{certificates}/client-key.pem'"
        )
        return serve(reactor.model, config, env={"PASSWORD": password})

    trusting, misled, mistaken = start("server", "s3cret"), start("stranger", "s3cret"), start("server", "not s3cret")
    until(lambda: connected(trusting))
    broker.publish("offnormal/unit/samples", {"samples": reactor.samples})
    reactor.check_rows(until(lambda: trusting.rows("unit")))
    until(lambda: "CERTIFICATE_VERIFY_FAILED" in misled.log and "Not authorized" in mistaken.log)
    assert not connected(misled)
    assert not connected(mistaken)
    assert "s3cret" not in trusting.log + misled.log + mistaken.log


def test_a_lost_link_is_announced_and_rows_wait_for_the_broker_across_a_kill(serve, reactor, broker, receiver, until):
    broker.start()  # so that its listener's session is kept
    broker.stop()
    config = f"mqtt.url = '{broker.url}'\nlimits = {{ outage_s = 0.5, rows = 200 }}\nwebhook.url = '{receiver.url}'"
    service = serve(reactor.model, config)
    times = [1e9 + 60 * minute for minute in range(10_800)]
    for start in range(0, len(times), 3600):
        service.send("unit", [reactor.samples[i % 140] | {"time": times[i]} for i in range(start, start + 3600)])

    def told():
        return [message["change"] for message in receiver.messages if message["event"]["kind"] == "link_lost"]

    until(lambda: told() == ["raised"])
    assert "cannot connect" in service.get("links")["links"][1]["trouble"]
    service.kill()
    service.start()
    broker.start()
    until(lambda: len(set(broker.heard["offnormal/unit/rows"].copy())) == len(times))
    until(lambda: told()[-1] == "cleared")
    assert broker.heard["offnormal/status"][-1] == "online"


def test_what_the_broker_denies_is_kept_until_it_is_allowed(serve, reactor, broker, until, tmp_path, command):
    (tmp_path / "acl").write_text("topic read #\ntopic write offnormal/status\ntopic write offnormal/open/#\n")
    broker.start(f"acl_file {tmp_path}/acl")
    service = serve(
        reactor.model, f"limits.outage_s = 0.5\n[mqtt]\nurl = '{broker.url}'\npublish = ['rows', 'expected']"
    )
    rows = {asset: service.send(asset, reactor.samples[:200]) for asset in ("closed", "open")}
    until(lambda: broker.messages("offnormal/open/rows") == rows["open"] and broker.messages("offnormal/open/events"))
    expected = service.get("assets/open/expected")["rows"]
    until(lambda: broker.messages("offnormal/open/expected") == expected)
    name = reactor.channels[2]
    trend = service.get("assets/open/trend", channel=name)["channels"][0]
    assert [row["values"][name] for row in expected] == trend["expected"] and any(trend["expected"])
    until(lambda: "Not authorized" in (service.get("links")["links"][1]["trouble"] or ""))
    assert service.get("receivers")["receivers"][0]["refused"]
    test = "serve", reactor.model, "--config", service.state.with_name("live.toml"), "--send-test"
    assert "Not authorized" in command(*test, status=1)

    (tmp_path / "acl").write_text("topic readwrite #\n")
    broker.process.send_signal(signal.SIGHUP)
    until(lambda: broker.messages("offnormal/closed/rows") == rows["closed"])
    service.http.post("/v1/receivers/mqtt/retry").raise_for_status()
    until(lambda: broker.messages("offnormal/closed/events") and broker.heard["offnormal/closed/state"])
    until(lambda: not service.get("events", outages=True, open=True)["events"])
    assert "mqtt: delivered" in command(*test)
    assert broker.heard["offnormal/status"] == ["online"]


FORMS = {
    "telegraf": lambda t, values: {"name": "reactor", "tags": {"host": "gw"}, "timestamp": t, "fields": values},
    "telegraf-batch": lambda t, values: {
        "metrics": [{"name": "cpu", "timestamp": t, "fields": {"idle": 99}}]
        + [
            {
                "name": "opcua",
                "timestamp": t,
                "fields": {name: x or 0, "Quality": f"Status{'Bad' if x is None else 'Good'}"},
            }
            for name, x in values.items()
        ]
    },
    "wrapped": lambda t, values: (
        {"ts": 1000 * t}
        | {name: {"value": x or 0, "quality": "UNCERTAIN" if x is None else "GOOD"} for name, x in values.items()}
    ),
    "named": lambda t, values: [{"name": name, "Value": x, "Timestamp": 1000 * t} for name, x in values.items()],
    "kepware": lambda t, values: {
        "timestamp": 1,
        "values": [{"id": name, "v": x or 0, "q": x is not None, "t": 1000 * t} for name, x in values.items()],
    },
}


def test_what_gateways_send_gives_the_rows_of_diagnose(serve, reactor, broker, until):
    broker.start()
    tags = "\n".join(f"'{name}' = 'plant/{i}'" for i, name in enumerate(reactor.channels))
    service = serve(reactor.model, f"[mqtt]\nurl = '{broker.url}'\n[mqtt.tags.tags]\n{tags}")
    until(lambda: connected(service))
    samples = reactor.samples[:200]
    for asset, form in FORMS.items():
        broker.publish(f"offnormal/{asset}/samples", *(form(seconds(one), one["values"]) for one in samples))
    service.kill()  # single tags wait at the broker as whole samples do
    for sample in samples:
        for i, value in enumerate(sample["values"].values()):
            broker.client.publish(f"plant/{i}", json.dumps({"value": value, "timestamp": sample["time"]}), qos=1)
    service.start()
    for asset in (*FORMS, "tags"):
        until(lambda asset=asset: len(service.rows(asset)) == 200)
        reactor.check_rows(in_utc(service.rows(asset)), 200)
    before = datetime.now(UTC)
    broker.publish("offnormal/timeless/samples", samples[0]["values"])
    assert datetime.fromisoformat(until(lambda: service.rows("timeless"))[0]["time"]) >= before


def test_a_retained_value_stands_while_other_tags_come(serve, broker, until, tmp_path):
    noise = np.random.default_rng(0).normal(size=(2, 900))
    table = pl.DataFrame({"flow": 5 + noise[0], "level": noise.sum(0), "running": np.arange(900) // 3 % 20 > 0})
    fit(table.cast(pl.Float64), watch="process", run_when="running > 0.5").save(tmp_path / "plant.offnormal")
    broker.start()
    broker.publish("plant/running", "1", retain=True)
    tags = "\n".join(f"{name} = 'plant/{name}'" for name in table.columns)
    config = f"assets.unit = {{ period_s = 0.3, hold_s = 2 }}\n[mqtt]\nurl = '{broker.url}'\n[mqtt.tags.unit]\n{tags}"
    service = serve(tmp_path / "plant.offnormal", config)
    until(lambda: connected(service))
    began = time.monotonic()

    def scan():
        broker.publish("plant/flow", "5.1")
        broker.publish("plant/level", '"0.2"')
        return time.monotonic() - began > 3 and len(service.rows("unit")) > 5

    until(scan)
    running = service.get("assets/unit/trend", channel="running", limit=5)["channels"][0]["measured"]
    assert running == [1] * 5
    assert "off" not in {row["state"] for row in service.rows("unit")}


@pytest.mark.skipif(not psutil.LINUX, reason="it limits another process's file size")
def test_a_bare_value_is_confirmed_only_when_it_is_on_disk(serve, reactor, broker, until):
    broker.start()
    tags = "\n".join(f"'{name}' = 'plant/{i}'" for i, name in enumerate(reactor.channels))
    service = serve(reactor.model, f"assets.unit.wait_s = 0.5\n[mqtt]\nurl = '{broker.url}'\n[mqtt.tags.unit]\n{tags}")
    until(lambda: connected(service))
    psutil.Process(service.process.pid).rlimit(psutil.RLIMIT_FSIZE, (10_000, 10_000))
    broker.publish("plant/0", "12.5")
    until(lambda: service.metric('connected{link="store"}') == 0)
    service.kill()
    service.start()
    until(lambda: service.rows("unit"))
    assert service.get("assets/unit/trend", channel=reactor.channels[0])["channels"][0]["measured"] == [12.5]


def test_an_old_broker_that_takes_few_topics_at_a_time_is_served(serve, reactor, until):
    """It speaks MQTT 3.1.1 alone, and refuses one topic."""
    topics = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while kind := self.rfile.read(1):
                length = self.rfile.read(1)[0]
                body = self.rfile.read(length if length < 128 else length - 128 + 128 * self.rfile.read(1)[0])
                if kind[0] == 0x10:
                    self.wfile.write(bytes([0x20, 2, 0, body[6] != 4]))
                elif kind[0] == 0x82:
                    topics.append(group := re.findall(rb"plant/\d+|offnormal/\+/samples", body))
                    granted = [0x80 if topic == b"plant/7" else 1 for topic in group]
                    self.wfile.write(bytes([0x90, 2 + len(granted), *body[:2], *granted]))
                elif kind[0] & 0xF6 == 0x32:
                    self.wfile.write(bytes([0x40, 2, *body[2 + body[1] :][:2]]))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        config = "\n".join(f"mqtt.topics.unit-{i} = 'plant/{i}'" for i in range(20))
        service = serve(reactor.model, f"mqtt.url = 'mqtt://127.0.0.1:{server.server_address[1]}'\n{config}")
        until(lambda: connected(service))
        assert list(map(len, topics)) == [8, 8, 5]
        assert "plant/7" in service.get("links")["links"][1]["trouble"]
        service.kill()
        server.shutdown()


def test_a_backlog_gives_what_its_messages_give_one_by_one(serve, reactor, broker, until):
    """They are judged together, although some repeat, come late, are refused or come from a clock that leapt."""
    samples = [sample | {"time": seconds(sample)} for sample in reactor.samples[:260]]
    late = samples[90] | {"time": samples[90]["time"] + 20}
    leapt, refused = (samples[180] | {"time": samples[180]["time"] + step} for step in (5000, 3e9))
    messages = [*samples[:100], late, *samples[95:180], refused, leapt, *samples[180:], refused]
    broker.start()
    service = serve(reactor.model, f"mqtt.url = '{broker.url}'")
    until(lambda: connected(service))
    for message in messages:
        service.post("single", [message])
    service.kill()
    broker.publish("offnormal/together/samples", *messages)
    service.start()
    until(lambda: service.metric("refusals_total") == 2)
    reactor.check_rows(in_utc(service.rows("together")), 260)
    single, together = (service.get(f"assets/{name}")["dropped"] for name in ("single", "together"))
    assert together == single | {"refused": 2} == {"late": 1, "clock": 1, "refused": 2}
    assert service.metric("rows_total") == 261
    assert [one["onset"] for one in service.events("together")] == [one["onset"] for one in service.events("single")]


def test_more_assets_than_fit_a_turn_each_get_their_rows_in_order(serve, reactor, broker, until):
    broker.start()
    service = serve(reactor.model, f"mqtt.url = '{broker.url}'")
    until(lambda: connected(service))
    service.kill()
    assets, samples = [f"offnormal/unit-{number}" for number in range(TURN + 20)], reactor.samples[:3]
    backlog = [(f"{asset}/samples", json.dumps(sample), 1) for sample in samples for asset in assets]
    multiple(backlog, hostname="127.0.0.1", port=broker.port)
    service.start()
    until(lambda: all(len(broker.messages(f"{asset}/rows")) == 3 for asset in assets))
    for asset in assets:
        reactor.check_rows(broker.messages(f"{asset}/rows"), 3)


def test_a_message_with_properties_or_a_byte_order_mark_is_read(serve, reactor, broker, until):
    broker.start()
    service = serve(reactor.model, f"mqtt.url = '{broker.url}'")
    until(lambda: connected(service))
    for qos, sample in enumerate(reactor.samples[:3]):
        properties = Properties(PacketTypes.PUBLISH)
        properties.UserProperty = "site", "x" * 100 * qos
        message = "offnormal/unit/samples", json.dumps(sample).encode("utf-8-sig"), qos, False, properties
        multiple([message], "127.0.0.1", broker.port, protocol=MQTTv5)
        until(lambda qos=qos: len(service.rows("unit")) > qos)
    reactor.check_rows(service.rows("unit"), 3)


def test_a_brokers_limits_on_qos_retain_and_packet_size_are_kept(serve, reactor, broker, until):
    broker.start("max_qos 0\nretain_available false\nmax_packet_size 400\n")
    service = serve(reactor.model, f"[mqtt]\nurl = '{broker.url}'\npublish = ['rows', 'expected']")
    until(lambda: connected(service))
    rows = service.send("unit", reactor.samples)
    until(lambda: broker.messages("offnormal/unit/rows") == rows and broker.heard["offnormal/unit/state"])
    until(lambda: "larger than the broker takes" in (service.get("links")["links"][1]["trouble"] or ""))
    assert service.metric("rows_unpublished_total") > 0 and service.get("receivers")["receivers"][0]["refused"]
    assert service.log.count("MQTT: connected") == 1 and broker.heard["offnormal/status"] == ["online"]


def test_the_other_tags_of_a_gateway_are_ignored_and_not_refused(serve, reactor, broker, until):
    broker.start()
    service = serve(reactor.model, f"mqtt.url = '{broker.url}'")
    until(lambda: connected(service))
    for sample in reactor.samples[:5]:
        when, values = seconds(sample), sample["values"]
        broker.publish("offnormal/kepware/samples", FORMS["kepware"](when, values | {"Other.Tag": 1}))
        broker.publish("offnormal/telegraf/samples", *(FORMS["telegraf"](when, one) for one in ({"idle": 9}, values)))
    until(lambda: len(service.rows("kepware")) == len(service.rows("telegraf")) == 5)
    assert [one["dropped"] for one in service.get("assets")["assets"]] == [{}, {}]
    assert service.metric("refusals_total") == 0
