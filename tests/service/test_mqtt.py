import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
from collections import defaultdict

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])


class Mosquitto:
    """A broker that keeps its sessions, and a client of it that hears everything."""

    def __init__(self, folder, port, until):
        self.folder, self.port, self._until = folder, port, until
        self.url = f"mqtt://127.0.0.1:{port}"
        self.heard = defaultdict(list)
        self.client = Client(CallbackAPIVersion.VERSION2, "test", clean_session=False)
        self.client.reconnect_delay_set(1, 1)
        self.client.on_connect = lambda client, *_: client.subscribe("#", 1)
        self.client.on_message = lambda _, __, message: self.heard[message.topic].append(message.payload.decode())
        self.client.connect_async("127.0.0.1", port)

    def start(self, more=""):
        (self.folder / "broker.conf").write_text(
            f"per_listener_settings true\nuser {getpass.getuser()}\nmax_queued_messages 30000\n"
            f"persistence true\npersistence_location {self.folder}/\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{more}"
        )
        self.process = subprocess.Popen([shutil.which("mosquitto", path=PATH), "-c", self.folder / "broker.conf"])
        self._until(self._listening)
        self.client.loop_start()
        self._until(self.client.is_connected)

    def _listening(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.terminate()
        self.process.wait()
        self._until(lambda: not self.client.is_connected())

    def publish(self, topic, *messages, retain=False):
        texts = [message if isinstance(message, str) else json.dumps(message) for message in messages]
        for sent in [self.client.publish(topic, text, qos=1, retain=retain) for text in texts]:
            sent.wait_for_publish(90)

    def messages(self, topic):
        """Without the repeats that QoS 1 allows."""
        return [json.loads(text) for text in dict.fromkeys(self.heard[topic].copy())]


@pytest.fixture
def broker(tmp_path, free_port, until):
    if shutil.which("mosquitto", path=PATH) is None:
        pytest.skip("mosquitto is not installed")
    broker = Mosquitto(tmp_path, free_port(), until)
    yield broker
    broker.stop()
    broker.client.disconnect()
    broker.client.loop_stop()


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
