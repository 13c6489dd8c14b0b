"""The sources of the load rig."""

import asyncio
import json
import math
import time
from itertools import product
from typing import Any, Self

import numpy as np
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from offnormal.service.routes.connections import descriptors
from rigs.broker import HOST
from rigs.load.service import TOKEN

PATIENCE = 300.0  # seconds after the last sample, past which a row that has not come over MQTT is unanswered


class Load:
    """Asset `n` plays the samples `runs[plays[n]]`, one a second. The assets take turns, evenly."""

    def __init__(self, runs: list[list[dict[str, Any]]], plays: list[int], batch: int) -> None:
        self.assets, self.seconds, self.batch, self._plays = len(plays), len(runs[0]), batch, plays
        self._bodies = [
            [json.dumps({"samples": run[at : at + batch]}).encode() for at in range(0, len(run), batch)] for run in runs
        ]
        self.latency = np.full((self.assets, self.seconds), np.nan)
        self._start = math.nan

    def now(self) -> float:
        if math.isnan(self._start):
            self._start = time.monotonic() + 1
        return time.monotonic() - self._start

    async def until(self, moment: float) -> None:
        if (wait := moment - self.now()) > 0:
            await asyncio.sleep(wait)

    def body(self, asset: int, second: int) -> bytes:
        return self._bodies[self._plays[asset]][second // self.batch]

    def due(self, asset: int, second: int) -> float:
        """When the batch of that sample is to be sent."""
        return (second // self.batch + asset / self.assets) * self.batch

    def answered(self, asset: int, second: int, rows: int) -> None:
        """The latency runs from when they were due, not from when they were sent, so that a backlog counts."""
        self.latency[asset, second : second + rows] = self.now() - self.due(asset, second)


class Http:
    """One connection to the service. A full HTTP client would cost as much as the service does."""

    def __init__(self, port: int) -> None:
        self._port = port

    async def __aenter__(self) -> Self:
        self._reader, self._writer = await asyncio.open_connection(HOST, self._port)
        return self

    async def __aexit__(self, *_: Any) -> None:
        self._writer.close()

    async def ask(self, request: str, body: bytes = b"") -> bytes:
        head = f"{request} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        self._writer.write(f"{head}\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode() + body)
        headers = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        return await self._reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))

    async def get(self, route: str) -> Any:
        return json.loads(await self.ask(f"GET /v1/{route}"))


async def over_http(load: Load, port: int) -> None:
    """Each asset posts on a connection of its own. A sample is answered by its row."""

    async def send(asset: int) -> None:
        await load.until(load.due(asset, 0) - 0.5)
        async with Http(port) as http:
            for second in range(0, load.seconds, load.batch):
                await load.until(load.due(asset, second))
                answer = await http.ask(f"POST /v1/assets/unit-{asset}/samples", load.body(asset, second))
                load.answered(asset, second, len(json.loads(answer).get("rows", [])))

    descriptors(load.assets + 100)
    await asyncio.gather(*map(send, range(load.assets)))


async def over_mqtt(load: Load, port: int) -> None:
    """One gateway publishes with QoS 1. A sample is answered when its row comes back through the broker."""
    rows = [0] * load.assets

    def hear(_: Client, __: Any, message: MQTTMessage) -> None:
        asset = int(message.topic.split("/")[1].removeprefix("unit-"))
        load.answered(asset, rows[asset], 1)
        rows[asset] += 1

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message, client.max_inflight_messages = hear, 0
    client.connect(HOST, port)
    client.subscribe("offnormal/+/rows")
    client.loop_start()
    try:
        for second, asset in product(range(0, load.seconds, load.batch), range(load.assets)):
            await load.until(load.due(asset, second))
            client.publish(f"offnormal/unit-{asset}/samples", load.body(asset, second), qos=1)
        while sum(rows) < load.latency.size and load.now() < load.seconds + PATIENCE:
            await asyncio.sleep(0.05)
    finally:
        client.disconnect()
        client.loop_stop()
