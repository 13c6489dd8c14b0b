"""The packets of MQTT 5 and 3.1.1 that a client with QoS 1 needs.

paho's client builds several tables and locks for each packet, and makes a system call for each of its parts. That costs
more than judging the sample does, so only its tables of properties and reasons are used.
"""

from typing import NamedTuple

from paho.mqtt.client import convert_connack_rc_to_reason_code
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

FAILURE = 0x80  # the least reason code of one
PING = bytes([PacketTypes.PINGREQ << 4, 0])

Packet = tuple[int, int, bytes]  # its type, its flags and its body


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool
    again: bool  # it may have come before
    number: int  # by which it is confirmed; 0 with QoS 0


class Packets:
    """Of one version of the protocol: 5, or 4 for 3.1.1."""

    def __init__(self, version: int) -> None:
        self.version, self._no_properties = version, b"\0" * (version == 5)

    def connect(
        self, name: str, ping_s: int, will: tuple[str, str] | None = None, login: tuple[str, ...] = (), **wishes: int
    ) -> bytes:
        """With a `name`, the session is kept. `will` is a topic and its retained text; `wishes` are properties."""
        properties = Properties(PacketTypes.CONNECT)
        for wish in wishes.items():
            setattr(properties, *wish)
        flags = (0, 0x80, 0xC0)[len(login)] | 0x2C * bool(will) | 0x02 * (not name)
        head = _text("MQTT") + bytes([self.version, flags]) + ping_s.to_bytes(2)
        head += properties.pack() * (self.version == 5)
        last_will = self._no_properties + b"".join(map(_text, will)) if will else b""
        return _packet(PacketTypes.CONNECT, 0, head + _text(name) + last_will + b"".join(map(_text, login)))

    def subscribe(self, number: int, topics: dict[str, bool], qos: int = 1) -> bytes:
        """For each topic: whether we want to see its publisher's retain flag, which only MQTT 5 can show."""
        wishes = (_text(topic) + bytes([qos | 8 * (own and self.version == 5)]) for topic, own in topics.items())
        return _packet(PacketTypes.SUBSCRIBE, 2, number.to_bytes(2) + self._no_properties + b"".join(wishes))

    def publish(self, number: int, topic: str, payload: bytes, retain: bool = False) -> bytes:
        """With QoS 1, or with QoS 0 where `number` is 0."""
        body = _text(topic) + (number.to_bytes(2) if number else b"") + self._no_properties + payload
        return _packet(PacketTypes.PUBLISH, 2 * bool(number) | retain, body)

    def message(self, flags: int, body: bytes) -> Message:
        end = 2 + int.from_bytes(body[:2])
        rest = end + 2 * bool(flags & 6)
        topic, number = body[2:end].decode(errors="replace"), int.from_bytes(body[end:rest])
        return Message(topic, body[self._past_properties(body, rest) :], bool(flags & 1), bool(flags & 8), number)

    def greeting(self, body: bytes) -> tuple[ReasonCode, Properties]:
        """The broker's answer to `connect`. One that knows only 3.1.1 answers in that."""
        properties = Properties(PacketTypes.CONNACK)
        if len(body) > 2:
            properties.unpack(body[2:])
        if body[1] < FAILURE:
            return convert_connack_rc_to_reason_code(body[1]), properties  # type: ignore[arg-type]
        return ReasonCode(PacketTypes.CONNACK, identifier=body[1]), properties

    def granted(self, body: bytes) -> list[bool]:
        """For each topic of a subscription."""
        return [code < FAILURE for code in body[self._past_properties(body, 2) :]]

    def _past_properties(self, body: bytes, at: int) -> int:
        return sum(_size(body, at)) if self.version == 5 else at


def confirmation(number: int) -> bytes:
    return _packet(PacketTypes.PUBACK, 0, number.to_bytes(2))


def failure(kind: int, code: bytes) -> str | None:
    """What a packet's reason code says, where it has one that is a failure."""
    return str(ReasonCode(kind, identifier=code[0])) if code and code[0] >= FAILURE else None


def cut(stream: bytearray) -> list[Packet]:
    """Take the whole packets off the front of what has come."""
    packets, at = [], 0
    while True:
        try:
            size, start = _size(stream, at + 1)
        except IndexError:
            break
        if start + size > len(stream):
            break
        packets.append((stream[at] >> 4, stream[at] & 15, bytes(stream[start : start + size])))
        at = start + size
    del stream[:at]
    return packets


def _size(data: bytes | bytearray, at: int) -> tuple[int, int]:
    """A number written in seven bits a byte, the lowest first; and where it ends."""
    size = 0
    for place in range(4):
        size |= (data[at + place] & 127) << 7 * place
        if data[at + place] < 128:
            return size, at + place + 1
    raise ValueError("a length of more than four bytes")


def _packet(kind: int, flags: int, body: bytes) -> bytes:
    head, size = [kind << 4 | flags], len(body)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    head.append(size)
    return bytes(head) + body


def _text(text: str) -> bytes:
    return len(raw := text.encode()).to_bytes(2) + raw
