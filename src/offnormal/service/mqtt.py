"""MQTT in: whole samples, and tags with bare values."""

import asyncio
import json
import logging
import re
import time
from collections import defaultdict
from itertools import compress
from urllib.parse import unquote

from paho.mqtt.client import MQTTMessage
from pydantic import ValidationError

from offnormal.service.broker import Broker
from offnormal.service.plant import Plant
from offnormal.service.samples import Batch, Refusal, Sample, check_size
from offnormal.service.settings import MqttSettings, asset_name

log = logging.getLogger(__name__)


class Listener:
    def __init__(self, plant: Plant, settings: MqttSettings, broker: Broker) -> None:
        self._plant, self._settings, self._broker, self._inbox = plant, settings, broker, broker.inbox
        self._assets = {topic: asset for asset, topic in settings.topics.items()}
        self._channels: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for asset, tags in settings.tags.items():
            for channel, topic in tags.items():
                self._channels[topic].append((asset, channel))
        self._heard: dict[str, dict[str, str]] = defaultdict(dict)  # asset -> channel -> its value since the last row
        broker.topics |= {f"{settings.prefix}/+/samples", *self._assets, *self._channels}

    async def listen(self) -> None:
        """Take messages in order. The broker hears that one has arrived only when it is on disk."""
        while True:
            messages = [await self._inbox.get()]
            while len(messages) < 50 and not self._inbox.empty():
                messages.append(self._inbox.get_nowait())
            left = messages
            while left := list(compress(left, await asyncio.gather(*map(self._take, left)))):
                await asyncio.sleep(1)
            self._broker.confirm(messages)

    async def _take(self, message: MQTTMessage) -> bool:
        """Whether the message should be tried again."""
        if message.retain:  # the broker's memory of an old message
            return False
        try:
            check_size(message.payload, self._plant.settings.limits.body_bytes)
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


def _samples(payload: bytes | bytearray) -> list[Sample]:
    """A batch as over HTTP, one sample, or one sample with its values beside its time."""
    body = json.loads(payload)
    if isinstance(body, dict) and "samples" not in body:
        body = {"samples": [body if "values" in body else {"time": body.pop("time", None), "values": body}]}
    try:
        return Batch.model_validate(body).samples
    except ValidationError as error:
        raise Refusal(error.errors()[0]["msg"], *error.errors()[0]["loc"]) from None
