"""MQTT out: rows, states and events, all under the service's own prefix."""

import asyncio
import json
import re
from urllib.parse import quote

from offnormal.service.broker import Broker
from offnormal.service.plant import Plant
from offnormal.service.settings import MqttSettings
from offnormal.service.webhook import deliver


class Publisher:
    def __init__(self, plant: Plant, settings: MqttSettings, broker: Broker) -> None:
        self._plant, self._settings, self._broker, self._client = plant, settings, broker, broker.client
        plant.listeners.append(self._publish_rows)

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
                told = self._broker.told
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
