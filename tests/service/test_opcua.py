import asyncio
import shutil
import threading
import time
from datetime import UTC, datetime, timedelta
from itertools import cycle

import pytest
from asyncua import Server, ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.history import HistoryManager
from asyncua.server.internal_session import InternalSession
from service.times import in_utc

from offnormal.service.sources.timeline import Timeline

NAMESPACE = "urn:test:plant"


class Logins:
    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(UserRole.User) if (username, password) == ("watcher", "s3cret") else None


class Controller:
    """asyncua's server on a thread of its own, with a tag for each channel."""

    def __init__(self, port):
        self.url = f"opc.tcp://127.0.0.1:{port}"
        self._loop = asyncio.new_event_loop()
        self._server, self.lead = None, timedelta()  # of its clock
        self._faults = cycle([ua.StatusCodes.BadSensorFailure, ua.StatusCodes.UncertainSensorNotAccurate])
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def _run(self, job):
        return asyncio.run_coroutine_threadsafe(job, self._loop).result(120)

    def config(self, channels, more=""):
        tags = "\n".join(f"'{name}' = 'nsu={NAMESPACE};s={name}'" for name in channels)
        return f"[[opcua]]\nurl = '{self.url}'\n{more}\n[opcua.tags.unit]\n{tags}\n"

    def start(self, sample, certificates=None, before=(), recorded=()):
        """`before` are namespaces that take the lower indexes."""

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
            for uri in (*before, NAMESPACE):
                self._index = await server.register_namespace(uri)
            for name in sample["values"]:
                await server.nodes.objects.add_variable(self.node(name), name, 0.0)
            self._server = server
            await self._write(sample)
            server.disable_clock()
            await server.start()
            clock = ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime)
            server.set_attribute_value_callback(clock, lambda *_: ua.DataValue(datetime.now(UTC) + self.lead))
            for name in recorded:
                await server.historize_node_data_change(server.get_node(self.node(name)), period=None)

        self._run(start())

    def node(self, name):
        return ua.NodeId(name, self._index)

    def do(self, job):
        """Run a coroutine function on the server."""
        return self._run(job(self._server))

    async def _write(self, sample):
        stamp = datetime.fromisoformat(sample["time"])
        stamp = stamp.replace(tzinfo=stamp.tzinfo or UTC)
        for name, value in sample["values"].items():
            status = ua.StatusCode(next(self._faults) if value is None else ua.StatusCodes.Good)
            reading = ua.DataValue(ua.Variant(value or 0.0), status, SourceTimestamp=stamp)
            await self._server.write_attribute_value(self.node(name), reading)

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


def test_a_tennessee_eastman_run_gives_the_rows_of_diagnose_across_a_restart(serve, eastman, controller, until):
    service = serve(eastman.model, "assets.unit.wait_s = 2\n" + controller.config(eastman.channels, "delay_s = 2"))
    until(lambda: "will be tried again" in service.log)

    def play(start, stop):
        until(lambda: connected(service))
        controller.play(eastman.samples[start:stop])
        until(lambda: len(service.rows("unit")) == stop)

    controller.start(eastman.samples[0])
    play(1, 200)  # the fault begins at 160
    assert service.get("assets/unit")["state"] == eastman.rows[199]["state"]
    controller.stop()
    until(lambda: service.get("assets/unit")["state"] == "no_data")
    controller.start(eastman.samples[199], before=["urn:test:other"])
    play(200, 260)
    eastman.check_rows(in_utc(service.rows("unit")), 260)
    assert service.get("assets/unit")["state"] == eastman.rows[259]["state"] == "process_fault"


def test_encryption_credentials_and_bad_quality(serve, reactor, controller, certificates, until, tmp_path):
    controller.start(reactor.samples[0], certificates)
    for pem, copy in (
        ("client", "client.crt"),
        ("client-key", "client.key"),
        ("server", "server"),
        ("stranger", "stranger"),
    ):
        shutil.copy(f"{certificates}/{pem}.pem", tmp_path / copy)

    def start(server, password):
        more = (
            f"username = 'watcher'\npassword.env = 'PASSWORD'\nserver_certificate = '../{server}'\n"
            "certificate = '../client.crt'\nkey = '../client.key'"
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
    until(lambda: "BadUserAccessDenied" in mistaken.log)
    assert not connected(misled)
    assert misled.rows("unit") == mistaken.rows("unit") == []
    assert "s3cret" not in trusting.log + misled.log + mistaken.log


def test_tags_that_never_change_give_rows_and_a_refused_node_is_missing_data_until_it_is_there(
    serve, undated, controller, until
):
    controller.start({"time": "2020-01-01T00:00:00", "values": {"flow": 1.5, "level": 2.5}})
    began = datetime.now(UTC)
    service = serve(
        undated.model, "assets.unit.period_s = 0.5\n" + controller.config(undated.channels, "delay_s = 0.2")
    )
    until(lambda: len(service.rows("unit")) > 3)
    assert datetime.fromisoformat(service.rows("unit")[0]["time"]) > began
    trend = service.get("assets/unit/trend", channel=undated.channels, limit=1)
    assert [channel["measured"] for channel in trend["channels"]] == [[1.5], [2.5], [None]]
    assert "valve (BadNodeIdUnknown)" in service.get("links")["links"][1]["trouble"]

    async def add_enumeration(server):
        kind = await server.nodes.enum_data_type.add_data_type(controller.node("Position"), "Position")
        await kind.add_property(controller.node("names"), "0:EnumStrings", list(map(ua.LocalizedText, ["On", "Off"])))
        await server.nodes.objects.add_variable(controller.node("valve"), "valve", 0, ua.VariantType.Int32, kind.nodeid)

    controller.do(add_enumeration)
    until(lambda: service.get("assets/unit/trend", channel="valve", limit=1)["channels"][0]["measured"] == [1])
    assert service.get("links")["links"][1]["trouble"] is None


def test_a_subscription_that_is_lost_invents_no_row_and_is_made_anew(serve, undated, controller, until):
    controller.start({"time": "2020-01-01T00:00:00", "values": {"flow": 1.5, "level": 2.5}})
    config = "assets.unit.period_s = 0.1\n" + controller.config(["flow", "level"], "delay_s = 0.2")
    service = serve(undated.model, config)
    until(lambda: service.rows("unit"))

    async def drop_subscriptions(server):
        subscriptions = server.iserver.subscription_service
        await subscriptions.delete_subscriptions(list(subscriptions.subscriptions))
        return datetime.now(UTC).timestamp()

    lost = controller.do(drop_subscriptions)

    def since_then():
        times = [datetime.fromisoformat(row["time"]).timestamp() - lost for row in service.rows("unit")]
        return [time for time in times if time > 1]

    assert until(since_then)[0] > 4
    assert "the subscription was lost" in service.log


@pytest.mark.parametrize("stated", [2, 0])
def test_a_servers_limit_for_one_call_is_kept(serve, reactor, controller, until, monkeypatch, stated):
    create, calls = InternalSession.create_monitored_items, []

    async def limited(session, parameters):
        calls.append(len(parameters.ItemsToCreate))
        if calls[-1] > 2:
            raise ServiceError(ua.StatusCodes.BadTooManyOperations)
        return await create(session, parameters)

    monkeypatch.setattr(InternalSession, "create_monitored_items", limited)
    controller.start(reactor.samples[0])
    limit = ua.NodeId(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall)
    controller.do(lambda server: server.write_attribute_value(limit, ua.DataValue(ua.UInt32(stated))))
    service = serve(reactor.model, controller.config(reactor.channels, "delay_s = 0.2"))
    until(lambda: connected(service))
    assert service.get("links")["links"][1]["trouble"] is None
    assert (max(calls) == 2) == bool(stated)


def test_what_was_missed_is_read_from_the_history(serve, reactor, controller, until):
    controller.start(reactor.samples[0], recorded=reactor.channels)
    service = serve(reactor.model, controller.config(reactor.channels, "delay_s = 2"))
    until(lambda: connected(service))
    controller.play(reactor.samples[1:100])
    until(lambda: len(service.rows("unit")) == 100)
    service.kill()
    controller.play(reactor.samples[100:600])

    async def recorded(server):
        nodes = [server.get_node(controller.node(name)) for name in reactor.channels]
        newest = [(await node.read_raw_history(numvalues=1))[0].SourceTimestamp for node in nodes]
        return {stamp.isoformat()[:19] for stamp in newest} == {reactor.samples[599]["time"][:19]}

    until(lambda: controller.do(recorded))
    service.start()
    until(lambda: connected(service))
    controller.play(reactor.samples[600:])
    until(lambda: len(service.rows("unit")) == 700)
    reactor.check_rows(in_utc(service.rows("unit")))


def restarted(serve, reactor, controller, until, samples, before=lambda: None):
    """A service that has missed the samples from 40 to 80, and has connected again."""
    controller.start(samples[0], recorded=reactor.channels)
    service = serve(reactor.model, controller.config(reactor.channels, "delay_s = 0.5"))
    until(lambda: connected(service))
    controller.play(samples[1:40])
    until(lambda: len(service.rows("unit")) == 40)
    service.kill()
    controller.play(samples[40:80])

    async def recorded(server):
        nodes = [server.get_node(controller.node(name)) for name in reactor.channels]
        newest = {(await node.read_raw_history(numvalues=1))[0].SourceTimestamp for node in nodes}
        return {stamp.isoformat()[:19] for stamp in newest} == {samples[79]["time"][:19]}

    until(lambda: controller.do(recorded))
    before()
    service.start()
    until(lambda: connected(service))
    return service


def test_an_empty_history_is_reported_and_stops_nothing(serve, reactor, controller, until, monkeypatch):
    asked = []

    async def no_data(manager, parameters):
        asked.append(parameters.TimestampsToReturn)
        return [ua.HistoryReadResult(StatusCode=ua.StatusCode(ua.StatusCodes.GoodNoData))]

    def forget():
        monkeypatch.setattr(HistoryManager, "read_history", no_data)

    service = restarted(serve, reactor, controller, until, reactor.samples, forget)
    controller.play(reactor.samples[80:100])
    until(lambda: service.rows("unit")[-1]["time"].startswith(reactor.samples[99]["time"]))
    assert set(asked) == {ua.TimestampsToReturn.Source}
    (gap,) = [event for event in service.get("events", outages=True)["events"] if event["kind"] == "gap"]
    assert "recorded nothing" in gap["remark"] and reactor.samples[39]["time"] in gap["remark"] and gap["cleared"]


def dated(samples, last):
    """A minute apart, with sample 79 at a time."""
    times = (datetime.fromtimestamp(last + 60 * (row - 79), UTC).isoformat() for row in range(len(samples)))
    return [sample | {"time": time} for sample, time in zip(samples, times, strict=True)]


def test_a_server_whose_clock_is_an_hour_ahead_gives_each_row_once(serve, reactor, controller, until):
    controller.lead = timedelta(hours=1)
    now = round(datetime.now(UTC).timestamp())
    service = restarted(serve, reactor, controller, until, dated(reactor.samples[:80], now + 3600))
    rows = until(lambda: len(service.rows("unit")) >= 80 and service.rows("unit"))
    assert datetime.fromisoformat(rows[79]["time"]).timestamp() == now
    assert [row["state"] for row in rows[:80]] == [row["state"] for row in reactor.rows[:80]]


def test_the_history_of_tags_that_are_stamped_ahead_of_their_server_is_not_guessed(serve, undated, controller, until):
    def sample(hours, **values):
        return {"time": (datetime.now(UTC) + timedelta(hours=hours)).isoformat(), "values": values}

    controller.start(sample(1, flow=5.0, level=1.0), recorded=["flow", "level"])
    config = "assets.unit.period_s = 0.1\n" + controller.config(["flow", "level"], "delay_s = 0.2")
    service = serve(undated.model, config)
    until(lambda: service.rows("unit"))
    service.kill()
    time.sleep(0.6)  # a gap
    controller.play([sample(0, level=999.0), sample(1, level=2.0)])  # by its clock, the first is an hour old
    service.start()

    def levels():
        return service.get("assets/unit/trend", channel="level", limit=1000)["channels"][0]["measured"]

    until(lambda: 2 in levels())
    assert 999 not in levels() and "lie in the future" in service.log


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
