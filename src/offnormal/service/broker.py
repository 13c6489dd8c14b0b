"""The connection to an MQTT broker, which taking samples in and publishing share.

paho runs on the event loop. Its own thread would wait for the interpreter's lock after every read, and cannot watch a
descriptor above 1023. Each connection gets a new client, so nothing waits in paho's queues: callers try again.
"""

import asyncio
import logging
import math
import socket
import ssl
import time
from collections import deque
from contextlib import suppress
from typing import Any, cast
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from offnormal.service.link import Link
from offnormal.service.settings import MqttSettings
from offnormal.service.trust import trusting

log = logging.getLogger(__name__)

UNCONFIRMED = 10_000  # messages that the broker may send ahead of our confirmations; it keeps the rest
# Bytes read and not yet saved. Past it reading pauses, and so does publishing, whose answers are then not read. So it
# has room for UNCONFIRMED messages of a usual size.
BACKLOG = 64 * 2**20
WINDOW = 500  # our messages in flight, unless the broker allows fewer
GROUP = 8  # topics in one subscription: the most that some hosted brokers take
PATIENCE = 30  # seconds for an answer of the broker, and between pings
LULL = 0.002  # seconds without a packet, after which no more messages are awaited
LINGER = 0.05  # seconds that they are awaited at most
FOR_EVER = 2**32 - 1  # a session's expiry
LOST = "the broker is not connected"
TOO_LARGE = "it is larger than the broker takes"
OVERHEAD = 10  # bytes of a packet, at most, beside its topic and payload


class Broker:
    """With an empty `name` it keeps no session and tells no status, so it disturbs no service that is running."""

    def __init__(self, settings: MqttSettings, name: str, link: Link) -> None:
        self._settings, self._name, self.link = settings, name, link
        self.topics: set[str] = set()  # subscribed to at each connection
        self.retaining: set[str] = set()  # those of them whose publisher's retain flag we want to see
        self.connected = asyncio.Event()
        self.more_to_publish = False  # whether further messages follow those that `publish` was given
        self.connections = 0  # so far; what the broker retained may not have outlived the last
        self._version = MQTTv5
        self._qos, self._retains, self._largest = 1, True, math.inf  # what the broker allows, once it has said so
        self._trust = None
        if urlsplit(settings.url).scheme == "mqtts":
            self._trust = trusting(settings.ca)
            if settings.certificate:
                self._trust.load_cert_chain(settings.certificate, settings.key, password="")
        self._unconfirmed: set[int] = set()  # `id` of each message of this connection that is not yet safe
        self._inbox: deque[MQTTMessage] = deque()
        self._arrived = asyncio.Event()
        self._backlog = self._heard = 0  # the bytes that are not yet saved; the packets so far
        self._queued: deque[tuple[str, str | bytes | None, bool, asyncio.Future[str | None]]] = deque()
        self._answers: dict[int, asyncio.Future[Any]] = {}  # by packet identifier; 0 is the connection's own

    async def run(self) -> None:
        """Serve one connection until it breaks."""
        self._loop, self._trouble = asyncio.get_running_loop(), "the connection was lost"
        try:
            self._client = client = await asyncio.to_thread(self._connect)
        except OSError as error:
            self.link.report(False, f"cannot connect: {error}")
            raise ConnectionError(f"cannot connect: {error}") from None
        self._socket = cast(ssl.SSLSocket, client.socket())  # or a plain one
        self._closed = asyncio.Event()
        client.on_socket_register_write = lambda *_: self._loop.add_writer(self._socket, self._write)
        client.on_socket_unregister_write = self._on_written
        client.on_socket_close = self._on_close
        self._loop.add_reader(self._socket, self._read)
        try:
            await self._greet()
            while not self._closed.is_set():
                client.loop_misc()
                await asyncio.sleep(0.25)
        except TimeoutError:
            self._trouble = "the broker does not answer"
        except ConnectionError:
            pass
        finally:
            self._leave()
            self.link.report(False, self._trouble)
        raise ConnectionError(self._trouble)

    def publish(
        self, topic: str, payload: str | bytes | None, retain: bool = False, first: bool = False
    ) -> asyncio.Future[str | None]:
        """Gives None once the broker has the message, or else why not. MQTT 3 cannot tell that one was denied.

        A broker without QoS 1 confirms nothing, so there a message counts as delivered once it is sent.
        """
        answer = asyncio.get_running_loop().create_future()
        content = payload.encode() if isinstance(payload, str) else payload or b""
        if not self.connected.is_set():
            answer.set_result(LOST)
        elif OVERHEAD + len(topic.encode()) + len(content) > self._largest:  # or it would end the connection
            answer.set_result(TOO_LARGE)
        else:
            self._queued.insert(0 if first else len(self._queued), (topic, content, retain and self._retains, answer))
            self._send()
        return answer

    def tell(self, topic: str, payload: bytes) -> None:
        """Publish with QoS 0."""
        self._client.publish(topic, payload)

    async def receive(self, most: int, wait: bool) -> list[MQTTMessage]:
        """The next messages, in order. With `wait` there is at least one, and it lingers while packets keep coming, so
        that messages share a write to disk."""
        while wait and not self._inbox:
            self._arrived.clear()
            await self._arrived.wait()
        deadline, heard = time.monotonic() + LINGER, None
        while wait and heard != self._heard and time.monotonic() < deadline:
            heard = self._heard
            await asyncio.sleep(LULL)
        return [self._inbox.popleft() for _ in range(min(len(self._inbox), most))]

    async def give_way(self, longest: float) -> None:
        """Wait until what there is to publish has gone, for so many seconds at most."""
        deadline = time.monotonic() + longest
        await asyncio.sleep(LULL)
        while self._answers or self._queued or self.more_to_publish:
            if time.monotonic() > deadline or self._backlog >= BACKLOG:  # nothing goes while reading pauses
                return
            await asyncio.sleep(LULL)

    def confirm(self, messages: list[MQTTMessage]) -> None:
        """Tell the broker that messages are safe with us."""
        for message in messages:
            self._backlog -= _size(message)
            if id(message) in self._unconfirmed:  # on a later connection, its number may be another message's
                self._unconfirmed.remove(id(message))
                self._client.ack(message.mid, message.qos)
        self._write()
        if self._client.socket() and self._backlog < BACKLOG:
            self._loop.add_reader(self._socket, self._read)
            self._loop.call_soon(self._read)

    def _connect(self) -> Client:
        settings, kept, new = self._settings, bool(self._name), self._version == MQTTv5
        client = Client(
            CallbackAPIVersion.VERSION2,
            self._name,
            clean_session=None if new else not kept,
            protocol=self._version,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.max_inflight_messages = 0
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_message, client.on_publish, client.on_subscribe = self._on_message, self._on_publish, self._on_answer
        if kept:
            client.will_set(f"{settings.prefix}/status", "offline", qos=self._qos, retain=self._retains)
        if settings.username:
            client.username_pw_set(
                settings.username, settings.password.get_secret_value() if settings.password else None
            )
        if self._trust:
            client.tls_set_context(self._trust)
        session = Properties(PacketTypes.CONNECT)
        session.SessionExpiryInterval, session.ReceiveMaximum = FOR_EVER if kept else 0, UNCONFIRMED
        options: dict[str, Any] = {"clean_start": not kept, "properties": session} if new else {}
        address = urlsplit(settings.url)
        client.connect(address.hostname or "", address.port or (8883 if self._trust else 1883), PATIENCE, **options)
        return client

    async def _greet(self) -> None:
        await self._answer(0)
        self.connections += 1
        self.connected.set()
        status = self.publish(f"{self._settings.prefix}/status", "online", retain=True) if self._name else None
        topics, refused = sorted(self.topics), []
        longest = max((len(topic.encode()) + 3 for topic in topics), default=1)
        most = max(int(min(GROUP * longest, self._largest - OVERHEAD)) // longest, 1)
        for start in range(0, len(topics), most):
            group = topics[start : start + most]
            wishes: list[Any] = [(topic, self._options(topic)) for topic in group]
            reasons = await self._answer(self._client.subscribe(wishes)[1] or 0)
            refused += [topic for topic, reason in zip(group, reasons, strict=False) if reason.is_failure]
        trouble = f"the broker refused {len(refused)} subscriptions, such as {refused[0]}" if refused else None
        if status and (denied := await status) not in (None, LOST):
            trouble = denied
        if trouble:
            log.error("MQTT: %s", trouble)
        log.info("MQTT: connected to %s", self._settings.url)
        self.link.report(True, trouble)

    def _options(self, topic: str) -> SubscribeOptions | int:
        return SubscribeOptions(qos=1, retainAsPublished=topic in self.retaining) if self._version == MQTTv5 else 1

    async def _answer(self, packet: int) -> Any:
        if not self._closed.is_set():
            self._answers[packet] = answer = self._loop.create_future()
            if (said := await asyncio.wait_for(answer, PATIENCE)) is not LOST:
                return said
        raise ConnectionError

    def _leave(self) -> None:
        if self._client.socket():
            if self._name:
                self._client.publish(f"{self._settings.prefix}/status", "offline", retain=self._retains)
            self._client.on_disconnect = None
            self._client.disconnect()
            self._client.loop_write()
        if not self._closed.is_set():
            self._on_close()
            self._client.on_socket_close = self._client.on_socket_unregister_write = None
            self._socket.close()

    def _read(self) -> None:
        """Take what has come. paho does not say whether more has, so its callbacks do."""
        heard = None
        while self._client.socket() and (heard != self._heard or (self._trust and self._socket.pending())):
            if self._backlog >= BACKLOG:
                self._loop.remove_reader(self._socket)
                return
            heard = self._heard
            self._client.loop_read()
        self._send()

    def _write(self) -> None:
        """Send what waits. paho writes each small packet alone, so the system is left to join them until the last."""
        self._delay_packets(True)
        self._client.loop_write()
        self._delay_packets(False)  # or the last one could wait 40 ms

    def _delay_packets(self, delay: bool) -> None:
        """Switch Nagle's algorithm. A socket that has closed is noticed by paho."""
        with suppress(OSError):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, not delay)

    def _send(self) -> None:
        while self._queued and len(self._answers) < self._window:
            topic, payload, retain, answer = self._queued.popleft()
            self._answers[self._client.publish(topic, payload, qos=self._qos, retain=retain).mid] = answer

    def _on_connect(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason == "Unsupported protocol version":
            self._version = MQTTv311
        if reason == "QoS not supported":  # these two are about the will
            self._qos = 0
        if reason == "Retain not supported":
            self._retains = False
        if reason.is_failure:
            self._trouble = f"it refused the connection: {reason}"
        else:
            self._qos = min(getattr(properties, "MaximumQoS", 1), 1)
            self._retains = bool(getattr(properties, "RetainAvailable", True))
            self._largest = getattr(properties, "MaximumPacketSize", math.inf)
            self._window = min(getattr(properties, "ReceiveMaximum", WINDOW), WINDOW)
            self._on_answer(client, _, 0, None)

    def _on_disconnect(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if flags.is_disconnect_packet_from_server and reason.is_failure:
            self._trouble = f"the broker ended the connection: {reason}"

    def _on_written(self, *_: Any) -> None:
        self._loop.remove_writer(self._socket)
        if self._queued and not self._qos:  # no confirmation will come to make room for them
            self._loop.call_soon(self._send)

    def _on_close(self, *_: Any) -> None:
        self._loop.remove_reader(self._socket)
        self._loop.remove_writer(self._socket)
        self._closed.set()
        self.connected.clear()
        for answer in [*self._answers.values(), *(queued[-1] for queued in self._queued)]:
            if not answer.done():
                answer.set_result(LOST)
        for waiting in (self._answers, self._queued, self._unconfirmed):
            waiting.clear()

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        self._heard += 1
        message.properties = None  # they take ten times the memory of a sample
        self._backlog += _size(message)
        self._unconfirmed.add(id(message))
        self._inbox.append(message)
        self._arrived.set()

    def _on_publish(self, client: Client, _: Any, packet: int, reason: Any, properties: Any) -> None:
        self._on_answer(client, _, packet, f"the broker denied a message: {reason}" if reason.is_failure else None)

    def _on_answer(self, client: Client, _: Any, packet: int, said: Any, properties: Any = None) -> None:
        self._heard += 1
        if (answer := self._answers.pop(packet, None)) and not answer.done():
            answer.set_result(said)


def _size(message: MQTTMessage) -> int:
    return len(message.payload) + 2000  # with paho's objects around it
