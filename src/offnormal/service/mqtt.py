"""MQTT: samples and tags in; rows, states and events out. It publishes only under its own prefix."""

import asyncio
import json
import logging
import re
import socket
import ssl
import sys
import threading
import time
import zlib
from collections import defaultdict
from itertools import compress
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import ValidationError

from offnormal.service.outbox import deliver
from offnormal.service.plant import Plant
from offnormal.service.samples import Batch, Refusal, Sample
from offnormal.service.settings import MqttSettings, asset_name

log = logging.getLogger(__name__)

BACKLOG = 1000  # messages read and not yet saved; past it, the broker keeps the rest
UNSENT = 10_000  # messages kept for a broker that is down


class Broker:
    """Methods named `_on_...` run on paho's thread, and the others on the plant's loop."""

    def __init__(self, plant: Plant, settings: MqttSettings) -> None:
        self._plant, self._settings = plant, settings
        self._room = threading.Semaphore(BACKLOG)
        self._inbox: asyncio.Queue[MQTTMessage] = asyncio.Queue()
        self._assets = {topic: asset for asset, topic in settings.topics.items()}
        self._channels: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for asset, tags in settings.tags.items():
            for channel, topic in tags.items():
                self._channels[topic].append((asset, channel))
        self._heard: dict[str, dict[str, str]] = defaultdict(dict)  # asset -> channel -> its value since the last row
        self._told: dict[str, str] = {}  # asset -> the state that the broker retains
        self._trouble: str | None = None
        # The same name after a restart, so that the broker keeps our messages meanwhile.
        place = f"{socket.gethostname()} {plant.folder.resolve()}".encode(errors="replace")
        name = settings.client_id or f"offnormal{zlib.crc32(place):08x}"
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False, manual_ack=True)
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
        plant.listeners.append(self._publish_rows)

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._client.loop_start()

    def stop(self) -> None:
        self._client.on_message = self._client.on_disconnect = None
        self._room.release(BACKLOG)
        self._client.publish(f"{self._settings.prefix}/status", "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._on_trouble(f"it refused the connection: {reason}")
        else:
            topics = {f"{self._settings.prefix}/+/samples", *self._assets, *self._channels}
            client.subscribe([(topic, 1) for topic in topics])

    def _on_subscribe(self, client: Client, _: Any, mid: int, reasons: list[Any], properties: Any) -> None:
        if refused := sum(reason.is_failure for reason in reasons):
            log.error("MQTT: the broker refused %d of %d subscriptions", refused, len(reasons))
        log.info("MQTT: connected to %s", self._settings.url)
        self._trouble, self._told = None, {}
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
        self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)

    async def listen(self) -> None:
        """Take messages in order. The broker hears that one has arrived only when it is on disk."""
        while True:
            messages = [await self._inbox.get()]
            while len(messages) < 50 and not self._inbox.empty():
                messages.append(self._inbox.get_nowait())
            left = messages
            while left := list(compress(left, await asyncio.gather(*map(self._take, left)))):
                await asyncio.sleep(1)
            for message in messages:
                self._client.ack(message.mid, message.qos)
            self._room.release(len(messages))

    async def _take(self, message: MQTTMessage) -> bool:
        """Whether the message should be tried again."""
        if message.retain:  # the broker's memory of an old message
            return False
        try:
            if len(message.payload) > self._plant.settings.limits.body_bytes:
                raise Refusal("larger than limits.body_bytes")
            for asset, channel in self._channels.get(message.topic, ()):
                self._heard[asset][channel] = message.payload[:200].decode(errors="replace").strip().strip('"')
            own = re.fullmatch(f"{re.escape(self._settings.prefix)}/([^/]*)/samples", message.topic)
            if name := self._assets.get(message.topic) or (own and asset_name(unquote(own[1]))):
                await self._plant.take(name, _samples(message.payload), lenient=True)
        except (Refusal, ValueError, RecursionError) as error:
            if isinstance(error, Refusal) and error.status == 503:
                return True
            self._plant.counts["refusals"] += 1
            log.warning("MQTT: refused a message on %.200r: %.300r", message.topic, str(error))
        except Exception:  # left unanswered, the broker would send it for ever
            log.exception("MQTT: failed on a message on %.200r", message.topic)
        return False

    async def gather(self, asset: str) -> None:
        """Once a period, make a sample of the asset's tags that have spoken."""
        while True:
            period = self._plant.models.of(asset).schema.period
            due = (time.time() // period + 1) * period
            await asyncio.sleep(due - time.time())
            if values := self._heard.pop(asset, None):
                await self._plant.take(asset, [Sample(time=due, values=values)], lenient=True)

    def _topic(self, asset: str, leaf: str) -> str:
        level = re.sub("[%+#]", lambda sign: quote(sign[0]), asset)  # + and # are wildcards
        return f"{self._settings.prefix}/{level}/{leaf}"

    def _publish_rows(self, asset: str, rows: list[str]) -> None:
        for row in rows:
            self._client.publish(self._topic(asset, "rows"), row, qos=1)

    async def publish_states(self) -> None:
        """Keep each asset's retained state true. No row tells of a silence."""
        while True:
            if self._plant.links["mqtt"]:
                told = self._told
                states = {status["asset"]: status["state"] for status in self._plant.statuses()}
                for asset in {*states, *told}:
                    if states.get(asset) != told.get(asset):  # an empty message clears a deleted asset's state
                        self._client.publish(self._topic(asset, "state"), states.get(asset), qos=1, retain=True)
                told.clear()
                told.update(states)
            await asyncio.sleep(1)

    async def publish_events(self) -> None:
        async def send(message: str) -> None:
            while not self._plant.links["mqtt"]:
                await asyncio.sleep(0.25)
            sent = self._client.publish(self._topic(json.loads(message)["event"]["asset"], "events"), message, qos=1)
            async with asyncio.timeout(60):
                while not sent.is_published():
                    await asyncio.sleep(0.02)

        await deliver(self._plant, "mqtt", send)


def _samples(payload: bytes | bytearray) -> list[Sample]:
    """A batch as over HTTP, one sample, or one sample with its values beside its time."""
    body = json.loads(payload)
    if isinstance(body, dict) and "samples" not in body:
        body = {"samples": [body if "values" in body else {"time": body.pop("time", None), "values": body}]}
    try:
        return Batch.model_validate(body).samples
    except ValidationError as error:
        raise Refusal(error.errors()[0]["msg"], *error.errors()[0]["loc"]) from None
