"""The edge node here writes its own bytes, with the field numbers of the specification."""

import struct
import time

import pytest
from service.times import in_utc, seconds

INT16, DOUBLE, STRING = 2, 10, 12


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def metric(value, name=None, alias=None, quality=None, historical=False):
    """With a name, as in a birth."""
    kind, number = {int: (INT16, 10), float: (DOUBLE, 13), str: (STRING, 15), bytes: (19, 18)}[type(value)]
    parts = [field(1, name) + field(4, kind) if name else b"", b"" if alias is None else field(2, alias)]
    parts.append(field(number, value % 2**32 if kind == INT16 else value) + field(5, int(historical)))
    if quality is not None:
        parts.append(field(9, field(1, "Quality") + field(2, field(1, 3) + field(3, quality))))
    return field(2, b"".join(parts))


class Node:
    def __init__(self, broker):
        self._broker, self.seq = broker, 0

    def send(self, kind, when, *metrics, device="unit"):
        self.seq = 0 if kind == "NBIRTH" else (self.seq + 1) % 256
        topic = f"spBv1.0/Plant/{kind}/Gateway" + f"/{device}" * kind.startswith("D")
        self._broker.publish(topic, field(1, round(1000 * when)) + b"".join(metrics) + field(3, self.seq))

    def birth(self, when, *metrics, session=1):
        self.send("NBIRTH", when, metric(session, "bdSeq"))
        self.send("DBIRTH", when, *metrics)

    @property
    def requests(self):
        return sum("Node Control/Rebirth" in text for text in self._broker.heard["spBv1.0/Plant/NCMD/Gateway"])


@pytest.fixture
def node(broker):
    broker.start()
    return Node(broker)


def config(broker):
    return f"[mqtt]\nurl = '{broker.url}'\nsparkplug.unit = 'Plant/Gateway/unit'\n"


def test_births_aliases_quality_and_stored_values_give_the_rows_of_diagnose(serve, reactor, broker, node, until):
    service = serve(reactor.model, config(broker))
    until(lambda: node.requests)

    def birth(sample, session):
        own = [metric(x, name, alias) for alias, (name, x) in enumerate(sample["values"].items(), session)]
        node.birth(seconds(sample), metric("v1", "Firmware"), *own, session=session)

    def play(samples, session, historical=False):
        for sample in samples:
            values = enumerate(sample["values"].values(), session)
            own = [metric(x or 0.0, None, alias, 500 if x is None else None, historical) for alias, x in values]
            node.send("DDATA", seconds(sample), *own)

    birth(reactor.samples[0], 1)
    play(reactor.samples[1:140], 1)
    node.send("DDATA", 0, metric(1.0, None, 1), device="other")
    broker.publish("spBv1.0/Plant/NDEATH/Gateway", metric(0, "bdSeq"))  # the will of an earlier session
    play(reactor.samples[140:300], 1)
    until(lambda: len(service.rows("unit")) == 300)
    assert service.get("assets/unit")["state"] == reactor.rows[299]["state"]

    broker.publish("spBv1.0/Plant/NDEATH/Gateway", metric(1, "bdSeq"))
    until(lambda: service.get("assets/unit")["state"] == "no_data")
    assert "Plant/Gateway is offline" in service.get("links")["links"][1]["trouble"]
    birth(reactor.samples[320], 2)
    play(reactor.samples[300:320], 2, historical=True)
    play(reactor.samples[321:400], 2)
    until(lambda: len(service.rows("unit")) == 400)
    reactor.check_rows(in_utc(service.rows("unit")), 400)


def test_values_stand_until_they_change_and_a_lost_message_asks_for_a_birth(serve, undated, broker, node, until):
    own = "assets.unit = { period_s = 0.2, tags = { level = 'Tank/level' } }\n"
    service = serve(undated.model, own + config(broker))
    until(lambda: node.requests)

    def newest():
        trend = service.get("assets/unit/trend", channel=undated.channels, limit=1)
        return [value for channel in trend["channels"] for value in channel["measured"]]

    node.birth(time.time(), metric(-3, "Flow", 1), metric(metric(2.5, "level"), "Tank", 2), metric("ON", "valve", 3))
    until(lambda: node.send("DDATA", time.time(), metric(-4, None, 1)) or newest() == [-4, 2.5, 1])
    node.send("DDEATH", time.time())
    until(lambda: service.get("assets/unit")["state"] == "no_data")
    node.send("DBIRTH", time.time(), metric(1, "Flow", 1))
    until(lambda: node.send("DDATA", time.time(), metric(2, None, 1)) or newest() == [2, None, None])

    asked = node.requests
    node.seq += 1
    node.send("DDATA", time.time(), metric(5, None, 1))
    until(lambda: node.requests > asked and service.get("assets/unit")["state"] == "no_data")
    until(lambda: "lost a message" in (service.get("links")["links"][1]["trouble"] or ""))
    broker.publish("spBv1.0/Plant/DDATA/Gateway/unit", b"\xff\xff\xff")
    until(lambda: service.metric("refusals_total") == 1)


def test_swapped_messages_are_put_in_order_without_a_rebirth(serve, reactor, broker, node, until):
    service = serve(reactor.model, config(broker) + "reorder_s = 60")
    until(lambda: node.requests)
    first, asked = reactor.samples[0], node.requests
    node.birth(seconds(first), *(metric(x, name, alias) for alias, (name, x) in enumerate(first["values"].items())))
    for row in (number + (1 if number % 2 else -1) for number in range(1, 41)):  # 2, 1, 4, 3 and so on
        node.seq, sample = row, reactor.samples[row]
        node.send("DDATA", seconds(sample), *(metric(x, None, j) for j, x in enumerate(sample["values"].values())))
    until(lambda: len(service.rows("unit")) >= 41)
    reactor.check_rows(in_utc(service.rows("unit"))[:41], 41)
    assert node.requests == asked


@pytest.mark.parametrize("members", [metric(3.5, "level"), b""], ids=["with its members", "alone"])
def test_a_templates_bad_quality_is_that_of_its_members(serve, undated, broker, node, until, members):
    service = serve(undated.model, "assets.unit = { period_s = 0.2, tags.level = 'Tank/level' }\n" + config(broker))
    until(lambda: node.requests)

    def level():
        node.send("DDATA", time.time(), metric(-4, None, 1))
        return service.get("assets/unit/trend", channel="level", limit=1)["channels"][0]["measured"]

    node.birth(time.time(), metric(-3, "Flow", 1), metric(metric(2.5, "level"), "Tank", 2), metric("ON", "valve", 3))
    until(lambda: level() == [2.5])
    node.send("DDATA", time.time(), metric(members, None, 2, quality=0))
    until(lambda: level() == [None])
