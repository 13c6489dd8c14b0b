"""The connection to an MQTT broker, which taking samples in and publishing share."""

import asyncio
import logging
import socket
import ssl
import sys
import threading
import zlib
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from offnormal.service.plant import Plant
from offnormal.service.settings import MqttSettings

log = logging.getLogger(__name__)

BACKLOG = 1000  # messages read and not yet saved; past it, the broker keeps the rest
UNSENT = 10_000  # messages kept for a broker that is down


class Broker:
    """Methods named `_on_...` run on paho's thread, and the others on the plant's loop."""

    def __init__(self, plant: Plant, settings: MqttSettings) -> None:
        self._plant, self._settings = plant, settings
        self._room = threading.Semaphore(BACKLOG)
        self.inbox: asyncio.Queue[MQTTMessage] = asyncio.Queue()
        self.topics: set[str] = set()  # subscribed to at each connection
        self.told: dict[str, str] = {}  # asset -> the state that the broker retains
        self._trouble: str | None = None
        # The same name after a restart, so that the broker keeps our messages meanwhile.
        place = f"{socket.gethostname()} {plant.folder.resolve()}".encode(errors="replace")
        name = settings.client_id or f"offnormal{zlib.crc32(place):08x}"
        self.client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False, manual_ack=True)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        client.on_message = self._on_message
        client.max_queued_messages_set(UNSENT)
        client.reconnect_delay_set(1, 15)
        client.will_set(f"{settings.prefix}/status", "offline", qos=1, retain=True)
        if settings.username:
            client.username_pw_set(
                settings.username, settings.password.get_secret_value() if settings.password else None
            )
        address = urlsplit(settings.url)
        if address.scheme == "mqtts":
            trust = ssl.create_default_context(cafile=settings.ca)
            if settings.certificate:
                trust.load_cert_chain(settings.certificate, settings.key, password="")
            client.tls_set_context(trust)
        client.connect_async(address.hostname or "", address.port or (8883 if address.scheme == "mqtts" else 1883), 30)
        plant.links["mqtt"] = False

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.client.loop_start()

    def stop(self) -> None:
        self.client.on_message = self.client.on_disconnect = None
        self._room.release(BACKLOG)
        self.client.publish(f"{self._settings.prefix}/status", "offline", retain=True)
        self.client.disconnect()
        self.client.loop_stop()

    def _on_connect(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._on_trouble(f"it refused the connection: {reason}")
        else:
            client.subscribe([(topic, 1) for topic in self.topics])

    def _on_subscribe(self, client: Client, _: Any, mid: int, reasons: list[Any], properties: Any) -> None:
        if refused := sum(reason.is_failure for reason in reasons):
            log.error("MQTT: the broker refused %d of %d subscriptions", refused, len(reasons))
        log.info("MQTT: connected to %s", self._settings.url)
        self._trouble, self.told = None, {}
        self._plant.links["mqtt"] = True
        client.publish(f"{self._settings.prefix}/status", "online", qos=1, retain=True)

    def _on_connect_fail(self, *_: Any) -> None:
        self._on_trouble(f"cannot connect: {sys.exception()}")  # paho calls this while it handles the error

    def _on_disconnect(self, *_: Any) -> None:
        if self._trouble is None:
            self._on_trouble("the connection was lost")

    def _on_trouble(self, trouble: str) -> None:
        self._plant.links["mqtt"] = False
        if trouble != self._trouble:
            log.warning("MQTT at %s: %s. Trying again.", self._settings.url, trouble)
        self._trouble = trouble

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        self._room.acquire()
        self._loop.call_soon_threadsafe(self.inbox.put_nowait, message)

    def confirm(self, messages: list[MQTTMessage]) -> None:
        """Tell the broker that messages of the inbox are safe with us."""
        for message in messages:
            self.client.ack(message.mid, message.qos)
        self._room.release(len(messages))
