"""The connection to an MQTT broker, which taking samples in and publishing share.

Nothing that we publish outlives a connection here: callers try again.
"""

import asyncio
import logging
import ssl
import time
from collections import deque
from typing import Any, NamedTuple, cast
from urllib.parse import urlsplit

from paho.mqtt.packettypes import PacketTypes

from offnormal.service import packets
from offnormal.service.link import Link
from offnormal.service.packets import Message, Packets
from offnormal.service.settings import MqttSettings

log = logging.getLogger(__name__)

UNCONFIRMED = 30_000  # messages that the broker may send ahead of our confirmations; it keeps the rest
BACKLOG = 64 * 2**20  # bytes read and not yet saved; past it, reading pauses
WINDOW = 500  # our messages in flight, unless the broker allows fewer
GROUP = 8  # topics in one subscription: the most that some hosted brokers take
PATIENCE = 30  # seconds for an answer of the broker, and between pings
LULL = 0.002  # seconds without a packet, after which no more messages are awaited
LINGER = 0.05  # seconds that they are awaited at most, for each thousand that have come
FOR_EVER = 2**32 - 1  # a session's expiry
LOST = "the broker is not connected"


class Delivery(NamedTuple):
    message: Message
    arrival: float  # a Unix time
    way: asyncio.Transport  # on a later connection, its number may be another message's


class Broker(asyncio.Protocol):
    """With an empty `name` it keeps no session and tells no status, so it disturbs no service that is running."""

    def __init__(self, settings: MqttSettings, name: str, link: Link) -> None:
        self._settings, self._name, self.link = settings, name, link
        self.topics: set[str] = set()  # subscribed to at each connection
        self.retaining: set[str] = set()  # those of them whose publisher's retain flag we want to see
        self.connected = asyncio.Event()
        self.connections = 0  # so far; what the broker retained may not have outlived the last
        self._packets = Packets(5)
        self._trust = None
        if urlsplit(settings.url).scheme == "mqtts":
            self._trust = ssl.create_default_context(cafile=settings.ca)
            if settings.certificate:
                self._trust.load_cert_chain(settings.certificate, settings.key, password="")
        self._inbox: deque[Delivery] = deque()
        self._arrived = asyncio.Event()
        self._backlog = self._heard = 0  # bytes: those not yet saved, and all that have come
        self._queued: deque[tuple[str, bytes, bool, asyncio.Future[str | None]]] = deque()
        self._answers: dict[int, asyncio.Future[Any]] = {}  # by packet number; 0 is the connection's own
        self._last_number = 0

    async def run(self) -> None:
        """Serve one connection until it breaks."""
        address, self._trouble = urlsplit(self._settings.url), "the connection was lost"
        place = address.hostname or "", address.port or (8883 if self._trust else 1883)
        try:
            async with asyncio.timeout(PATIENCE):
                await asyncio.get_running_loop().create_connection(lambda: self, *place, ssl=self._trust)
        except OSError as error:
            self.link.report(False, trouble := f"cannot connect: {str(error) or 'it does not answer'}")
            raise ConnectionError(trouble) from None
        try:
            await self._greet()
            await self._ping()
        except TimeoutError:
            self._trouble = "the broker does not answer"
        except ConnectionError:
            pass
        finally:
            self._way.abort()  # the broker then publishes our will
            await self._closed
            self.link.report(False, self._trouble)
        raise ConnectionError(self._trouble)

    def publish(
        self, topic: str, text: str | None, retain: bool = False, first: bool = False
    ) -> asyncio.Future[str | None]:
        """Gives None once the broker has the message, or else why not. MQTT 3 cannot tell that one was denied."""
        loop = asyncio.get_running_loop()
        answer = loop.create_future()
        if self.connected.is_set():
            if not self._queued:  # those that follow at once share its write
                loop.call_soon(self._send)
            self._queued.insert(0 if first else len(self._queued), (topic, (text or "").encode(), retain, answer))
        else:
            answer.set_result(LOST)
        return answer

    def tell(self, topic: str, payload: bytes) -> None:
        """Publish with QoS 0."""
        self._way.write(self._packets.publish(0, topic, payload))

    async def receive(self, most: int) -> list[Delivery]:
        """The next messages, in order. It lingers while packets keep coming, so that messages share a write to disk,
        and while ours wait for a broker that takes only a few at a time."""
        while not self._inbox:
            self._arrived.clear()
            await self._arrived.wait()
        deadline, heard = time.monotonic() + LINGER * max(len(self._inbox) / 1000, 1), None
        while (heard != self._heard or self._queued) and time.monotonic() < deadline:
            heard = self._heard
            await asyncio.sleep(LULL)
        return [self._inbox.popleft() for _ in range(min(len(self._inbox), most))]

    def confirm(self, deliveries: list[Delivery]) -> None:
        """Tell the broker that messages are safe with us."""
        self._backlog -= sum(_size(one.message) for one in deliveries)
        if not self._way.is_closing():
            numbers = (message.number for message, _, way in deliveries if message.number and way is self._way)
            self._way.write(b"".join(map(packets.confirmation, numbers)))
            if self._backlog < BACKLOG:
                self._way.resume_reading()

    async def _greet(self) -> None:
        settings, kept, status = self._settings, bool(self._name), f"{self._settings.prefix}/status"
        password = settings.password.get_secret_value() if settings.password else None
        login = tuple(filter(None, (settings.username, password)))
        wishes = {"SessionExpiryInterval": FOR_EVER * kept, "ReceiveMaximum": UNCONFIRMED}
        will = (status, "offline") if kept else None
        await self._ask(0, self._packets.connect(self._name, PATIENCE, will, login, **wishes))
        if self._closed.done():
            raise ConnectionError
        self.connections += 1
        self.connected.set()
        online = self.publish(status, "online", retain=True) if kept else None
        topics, refused = sorted(self.topics), []
        for start in range(0, len(topics), GROUP):
            group, number = {one: one in self.retaining for one in topics[start : start + GROUP]}, self._number()
            granted = await self._ask(number, self._packets.subscribe(number, group))
            refused += [topic for topic, given in zip(group, granted, strict=False) if not given]
        trouble = f"the broker refused {len(refused)} subscriptions, such as {refused[0]}" if refused else None
        if online and (denied := await asyncio.wait_for(online, PATIENCE)) not in (None, LOST):
            trouble = denied
        if trouble:
            log.error("MQTT: %s", trouble)
        log.info("MQTT: connected to %s", settings.url)
        self.link.report(True, trouble)

    async def _ping(self) -> None:
        """Until the connection is closed."""
        heard, silent = self._heard, 0
        while not (await asyncio.wait([self._closed], timeout=self._ping_s / 2))[0]:
            heard, silent = self._heard, silent + 1 if heard == self._heard and self._way.is_reading() else 0
            if silent > 2:
                raise TimeoutError
            self._way.write(packets.PING)

    async def _ask(self, number: int, packet: bytes) -> Any:
        if not self._closed.done():
            self._answers[number] = answer = asyncio.get_running_loop().create_future()
            self._way.write(packet)
            if (said := await asyncio.wait_for(answer, PATIENCE)) is not LOST:
                return said
        raise ConnectionError

    def _number(self) -> int:
        while (number := self._last_number % 0xFFFF + 1) in self._answers:
            self._last_number = number
        self._last_number = number
        return number

    def _send(self) -> None:
        due = []
        while self._queued and len(self._answers) < self._window:
            topic, payload, retain, answer = self._queued.popleft()
            self._answers[number := self._number()] = answer
            due.append(self._packets.publish(number, topic, payload, retain))
        if due:
            self._way.write(b"".join(due))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._way, self._stream = cast(asyncio.Transport, transport), bytearray()
        self._closed = asyncio.get_running_loop().create_future()

    def connection_lost(self, error: Exception | None) -> None:
        if isinstance(error, ssl.SSLError):  # with TLS 1.3, a broker refuses our certificate only now
            self._trouble = f"the connection was lost: {error}"
        self.connected.clear()
        for answer in [self._closed, *self._answers.values(), *(queued[-1] for queued in self._queued)]:
            if not answer.done():
                answer.set_result(LOST)
        self._answers.clear()
        self._queued.clear()

    def data_received(self, data: bytes) -> None:
        self._heard += len(data)
        self._stream += data
        try:
            for packet in packets.cut(self._stream):
                self._take(*packet)
        except Exception as error:
            self._end(f"what it sends is not MQTT: {error!r:.100}")
        self._send()
        if self._backlog >= BACKLOG:
            self._way.pause_reading()

    def _take(self, kind: int, flags: int, body: bytes) -> None:
        match kind:
            case PacketTypes.PUBLISH:
                message = self._packets.message(flags, body)
                self._backlog += _size(message)
                self._inbox.append(Delivery(message, time.time(), self._way))
                self._arrived.set()
            case PacketTypes.PUBACK:
                cause = packets.failure(kind, body[2:3])
                self._answer(int.from_bytes(body[:2]), cause and f"the broker denied a message: {cause}")
            case PacketTypes.SUBACK:
                self._answer(int.from_bytes(body[:2]), self._packets.granted(body))
            case PacketTypes.CONNACK:
                reason, offers = self._packets.greeting(body)
                if reason == "Unsupported protocol version":
                    self._packets = Packets(4)
                if reason.is_failure:
                    return self._end(f"it refused the connection: {reason}")
                self._window = min(getattr(offers, "ReceiveMaximum", WINDOW), WINDOW)
                self._ping_s = min(getattr(offers, "ServerKeepAlive", 0) or PATIENCE, PATIENCE)
                self._answer(0, None)
            case PacketTypes.DISCONNECT:
                self._end(f"the broker ended the connection: {packets.failure(kind, body) or 'it gave no cause'}")

    def _answer(self, number: int, said: Any) -> None:
        if (answer := self._answers.pop(number, None)) and not answer.done():
            answer.set_result(said)

    def _end(self, trouble: str) -> None:
        self._trouble = trouble
        self._way.abort()


def _size(message: Message) -> int:
    return len(message.payload) + 400  # with the objects around it
