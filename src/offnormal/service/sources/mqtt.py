"""MQTT in: whole samples, tags with a topic each, and Sparkplug B."""

import asyncio
import logging
import math
import re
import time
from collections import defaultdict, deque
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

from paho.mqtt.client import MQTTMessage

from offnormal.reader import match
from offnormal.service.broker import Broker
from offnormal.service.plant import LivePlant, Order
from offnormal.service.samples import Refusal, SentSample, check_size
from offnormal.service.settings import MqttSettings, asset_name
from offnormal.service.sources.payloads import samples_in, tag_in
from offnormal.service.sources.sparkplug import NAMESPACE, Host

log = logging.getLogger(__name__)

TOGETHER = 10_000  # messages that are read at a time, when so many wait
TURN = 300  # assets that share a write to disk, when so many wait
LOG_EVERY = 60.0  # seconds between two lines on the refused messages of a topic


class Listener:
    def __init__(self, plant: LivePlant, settings: MqttSettings, broker: Broker) -> None:
        self._plant, self._broker = plant, broker
        self.sparkplug = Host(plant, settings, broker)
        self._own = re.compile(f"{re.escape(settings.prefix)}/([^/]*)/samples")
        self._assets = {topic: asset for asset, topic in settings.topics.items()}
        self._asset_of = lru_cache(plant.settings.limits.assets)(self._find_asset)
        self._channels: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for asset, tags in settings.tags.items():
            for channel, topic in tags.items():
                self._channels[topic].append((asset, channel))
        # asset -> channel -> the value that the broker retains, and when it must go into a sample again
        self._retained: dict[str, dict[str, tuple[Any, float]]] = defaultdict(dict)
        self._connections: dict[tuple[str, str], int] = {}  # in which each tag was last heard
        self._logged: dict[str, float] = {}
        broker.topics |= {f"{settings.prefix}/+/samples", *self._assets, *self._channels}
        broker.retaining |= self._channels.keys() - self._assets.keys()

    async def listen(self) -> None:
        """Take each asset's messages in order. The broker hears that one has arrived only when it is on disk.

        Where many assets wait, they take turns, the longest waiting first. Each then has all of its samples judged at
        once, which costs little more than one does, and its rows are published without waiting for the other assets.
        """
        waiting: dict[str, list[Order]] = defaultdict(list)
        unconfirmed: deque[tuple[list[MQTTMessage], list[Order]]] = deque()
        while True:
            messages = await self._broker.receive(TOGETHER, wait=not waiting)
            began, orders = time.monotonic(), self._orders(messages)
            unconfirmed.append((messages, orders))
            for order in orders:
                waiting[order.asset].append(order)
            await self._save([order for name in list(islice(waiting, TURN)) for order in waiting.pop(name)])
            # MQTT wants its confirmations in the order of the messages.
            while unconfirmed and all(order.outcome is not None for order in unconfirmed[0][1]):
                self._broker.confirm(unconfirmed.popleft()[0])
            await self._broker.give_way(time.monotonic() - began)  # or it would make rows faster than it publishes them

    def _orders(self, messages: list[MQTTMessage]) -> list[Order]:
        most = self._plant.settings.limits.batch
        tags: dict[str, list[SentSample]] = defaultdict(list)
        whole = [(*batch, message.dup) for message in messages for batch in self._read(message, tags)]
        again = any(message.dup for message in messages)
        return [
            Order(name, samples[at : at + most], lenient=True, again=repeated)
            for name, samples, repeated in [*whole, *((name, own, again) for name, own in tags.items())]
            for at in range(0, len(samples), most)
        ]

    async def _save(self, orders: list[Order]) -> None:
        await self._plant.take_all(orders)
        while orders := list(filter(self._unsaved, orders)):
            await asyncio.sleep(1)
            await self._plant.take_all(orders)

    def _read(self, message: MQTTMessage, tags: dict[str, list[SentSample]]) -> list[tuple[str, list[SentSample]]]:
        """The message's samples with their asset. Single tags are added to `tags`, to go in together."""
        arrival, topic = time.time() - (time.monotonic() - message.timestamp), ""
        try:
            topic = message.topic
            check_size(message.payload, self._plant.settings.limits.body_bytes)
            if topic.startswith(NAMESPACE) and not message.retain:
                self.sparkplug.take(topic, message.payload, arrival)
            if message.payload:  # an empty one only clears what the broker retains
                for asset, channel in self._channels.get(topic, ()):
                    tags[asset] += self._tag(asset, channel, message, arrival)
            name, dated = self._asset_of(topic)
            if name and message.payload and not message.retain:  # a retained sample is an old one
                return [(name, samples_in(message.payload, arrival if dated else None))]
        except (Refusal, ValueError, RecursionError) as error:
            self._refuse(f"a message on {topic!r:.200}", error)
        except Exception:  # left unanswered, the broker would send it for ever
            log.exception("MQTT: failed on a message on %.200r", topic)
        return []

    def _find_asset(self, topic: str) -> tuple[str | None, bool]:
        """The asset whose whole samples come on a topic, and whether it counts by dates, which no new model changes."""
        own = self._own.fullmatch(topic)
        name = self._assets.get(topic) or (asset_name(unquote(own[1])) if own else None)
        return name, name is not None and self._plant.models.of(name).schema.clock.kind == "dated"

    def _tag(self, asset: str, channel: str, message: MQTTMessage, arrival: float) -> list[SentSample]:
        """A retained value is the tag's present one: it joins the asset's samples for as long as others come."""
        (value, stamp), retained = tag_in(message.payload), self._retained[asset]
        first = self._connections.get((asset, channel)) != self._broker.connections
        self._connections[asset, channel] = self._broker.connections
        if message.retain or channel in retained:
            retained[channel] = value, -math.inf
        if message.retain and first and stamp is not None:  # it says when the value last changed, not what the time is
            return []
        due = {name: value for name, (value, again) in retained.items() if again <= arrival}
        for name in due:
            retained[name] = due[name], arrival + (self._hold(asset, name) / 2 or math.inf)
        return [SentSample(time=arrival if stamp is None else stamp, values=due | {channel: value})]

    def _hold(self, name: str, channel: str) -> float:
        asset = self._plant.asset(name)
        if channel in asset.model.schema.channels:  # as it mostly is, which saves time
            return float(asset.holds[asset.model.schema.channels.index(channel)])
        return float(asset.holds[match(asset.model.schema.channels, [channel])[0] or 0])

    def _unsaved(self, order: Order) -> bool:
        """Whether it should be tried again. Any other failure is told."""
        if isinstance(error := order.outcome, Refusal):
            if error.status == 503:
                return True
            self._refuse(f"samples of {order.asset!r}", error)
            for channel, (value, _) in self._retained.get(order.asset, {}).items():  # they may have been among them
                self._retained[order.asset][channel] = value, -math.inf
        elif isinstance(error, Exception):
            log.error("MQTT: failed on samples of %r", order.asset, exc_info=error)
        return False

    def _refuse(self, what: str, error: Exception) -> None:
        self._plant.counts["refusals"] += 1
        now = time.monotonic()
        if len(self._logged) > 1000:
            self._logged = {key: when for key, when in self._logged.items() if now - when < LOG_EVERY}
        if now - self._logged.get(what, -math.inf) > LOG_EVERY and len(self._logged) <= 1000:
            self._logged[what] = now
            log.warning("MQTT: refused %s: %.300r", what, str(error))
