import asyncio
import threading
from datetime import UTC, datetime

import pytest
from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole

from offnormal.service.timeline import Timeline


class Logins:
    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(UserRole.User) if (username, password) == ("watcher", "s3cret") else None


class Controller:
    """asyncua's server on a thread of its own, with a tag for each channel."""

    def __init__(self, port):
        self.url = f"opc.tcp://127.0.0.1:{port}"
        self._loop = asyncio.new_event_loop()
        self._server = None
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def _run(self, job):
        return asyncio.run_coroutine_threadsafe(job, self._loop).result(120)

    def config(self, channels, more=""):
        tags = "\n".join(f"'{name}' = 'ns=1;s={name}'" for name in channels)
        return f"[[opcua]]\nurl = '{self.url}'\n{more}\n[opcua.tags.unit]\n{tags}\n"

    def start(self, sample, certificates=None):
        async def start():
            server = Server(user_manager=Logins() if certificates else None)
            await server.init()
            server.set_endpoint(self.url)
            server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
            if certificates:
                await server.set_application_uri("urn:test:server")
                await server.load_certificate(f"{certificates}/server.pem")
                await server.load_private_key(f"{certificates}/server-key.pem")
                server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
            for name in sample["values"]:
                await server.nodes.objects.add_variable(ua.NodeId(name, 1), name, 0.0)
            self._server = server
            await self._write(sample)
            await server.start()

        self._run(start())

    async def _write(self, sample):
        stamp = datetime.fromisoformat(sample["time"])
        stamp = stamp.replace(tzinfo=stamp.tzinfo or UTC)
        for name, value in sample["values"].items():
            status = ua.StatusCode(ua.StatusCodes.BadSensorFailure if value is None else ua.StatusCodes.Good)
            reading = ua.DataValue(ua.Variant(value or 0.0), status, SourceTimestamp=stamp)
            await self._server.write_attribute_value(ua.NodeId(name, 1), reading)

    def play(self, samples):
        for sample in samples:
            self._run(self._write(sample))

    def stop(self):
        if self._server:
            self._run(self._server.stop())
        self._server = None


@pytest.fixture
def controller(free_port):
    controller = Controller(free_port())
    yield controller
    controller.stop()


def connected(service):
    return service.metric('connected{link="opcua-1"}') == 1


def in_utc(rows):
    return [row | {"time": row["time"].removesuffix("+00:00")} for row in rows]


def test_a_tennessee_eastman_run_gives_the_rows_of_diagnose_across_a_restart(serve, eastman, controller, until):
    service = serve(eastman.model, "assets.unit.wait_s = 2\n" + controller.config(eastman.channels, "delay_s = 5"))
    until(lambda: "will be tried again" in service.log)

    def play(start, stop):
        until(lambda: connected(service))
        controller.play(eastman.samples[start:stop])
        until(lambda: len(service.rows("unit")) == stop)

    controller.start(eastman.samples[0])
    play(1, 500)
    assert service.get("assets/unit")["state"] == eastman.rows[499]["state"]
    controller.stop()
    until(lambda: service.get("assets/unit")["state"] == "no_data")
    controller.start(eastman.samples[499])
    play(500, 960)
    eastman.check_rows(in_utc(service.rows("unit")))
    assert service.get("assets/unit")["state"] == eastman.rows[-1]["state"]


def test_encryption_credentials_and_bad_quality(serve, reactor, controller, certificates, until):
    controller.start(reactor.samples[0], certificates)

    def start(server, password):
        more = (
            f"username = 'watcher'\npassword.env = 'PASSWORD'\nserver_certificate = '{certificates}/{server}.pem'\n"
            f"certificate = '{certificates}/client.pem'\nkey = '{certificates}/client-key.pem'"
        )
        return serve(
            reactor.model,
            "assets.unit.wait_s = 2\n" + controller.config(reactor.channels, more),
            env={"PASSWORD": password},
        )

    misled, mistaken, trusting = start("stranger", "s3cret"), start("server", "not s3cret"), start("server", "s3cret")
    until(lambda: connected(trusting))
    controller.play(reactor.samples[1:400])
    until(lambda: len(trusting.rows("unit")) == 400)
    reactor.check_rows(in_utc(trusting.rows("unit")), 400)
    measured = trusting.get("assets/unit/trend", channel=reactor.channels[1], limit=400)["channels"][0]["measured"]
    assert measured[60:63] == [None] * 3
    until(lambda: "BadUserAccessDenied" in mistaken.log and "will be tried again" in misled.log)
    assert misled.rows("unit") == mistaken.rows("unit") == []
    assert "s3cret" not in trusting.log + misled.log + mistaken.log


def test_tags_that_never_change_give_rows_and_an_unknown_node_is_missing_data(serve, undated, controller, until):
    controller.start({"time": "2020-01-01T00:00:00", "values": {"flow": 1.5, "level": 2.5}})
    began = datetime.now(UTC)
    service = serve(
        undated.model, "assets.unit.period_s = 0.5\n" + controller.config(undated.channels, "delay_s = 0.2")
    )
    until(lambda: len(service.rows("unit")) > 3)
    assert datetime.fromisoformat(service.rows("unit")[0]["time"]) > began
    trend = service.get("assets/unit/trend", channel=undated.channels, limit=1)
    assert [channel["measured"] for channel in trend["channels"]] == [[1.5], [2.5], [None]]
    assert "ns=1;s=valve is missing data" in service.log


NOW = 1_700_000_000


def rows_of(changes, seconds):
    """The value of x at each row, for changes of (arrival, stamp, value) in seconds from now, and rows 10 s apart."""
    timeline, rows = Timeline(delay=2), {}
    timeline.add("x", "resting", NOW - 86400, NOW)
    for second in range(1, seconds):
        for arrival, stamp, value in changes:
            if arrival == second:
                timeline.add("x", value, NOW + stamp, NOW + arrival)
        rows |= {sample.time - NOW: sample.values["x"] for sample in timeline.samples(NOW + second, period=10)}
    return rows


def test_the_clock_carries_rows_on_between_changes():
    assert rows_of([(1, 1, "a"), (25, 25, "b")], 45) == {1: "a", 11: "a", 25: "b", 35: "b"}


def test_a_row_waits_for_a_change_that_comes_a_little_late():
    assert rows_of([(1, 1, "a"), (12, 11.5, "b")], 20) == {1: "a", 11.5: "b"}


def test_a_new_value_under_an_old_timestamp_counts_from_its_arrival():
    assert rows_of([(1, -86400, "a"), (15, -86400, "b")], 35) == {1: "a", 15: "b", 25: "b"}


def test_a_timestamp_far_in_the_future_moves_no_row():
    assert rows_of([(1, 1, "a"), (5, 1e9, "b"), (15, 15, "c")], 35) == {1: "a", 5: "b", 15: "c", 25: "c"}


def test_a_source_clock_that_is_put_right_leaves_a_gap():
    assert rows_of([(1, -3599, "a"), (5, 5, "b")], 25) == {-3599: "a", 5: "b", 15: "b"}
