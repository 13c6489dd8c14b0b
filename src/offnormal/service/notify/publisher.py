"""MQTT out: rows, expected values and states, all under the service's own prefix."""

import asyncio
import math
import re
import sqlite3
import time
from urllib.parse import quote

from offnormal.service.broker import LOST, TOO_LARGE, WINDOW, Broker
from offnormal.service.plant import LivePlant
from offnormal.service.settings import MqttSettings
from offnormal.store.unpublished import Unpublished

AGAIN = 2.0  # seconds between tries at a topic that the broker denies
TOLD = 3600.0  # seconds for which a message that was too large is a trouble of the link
_RESERVED = re.compile("[%+#]")  # + and # are wildcards


def topic_of(settings: MqttSettings, asset: str, leaf: str) -> str:
    level = _RESERVED.sub(lambda sign: quote(sign[0]), asset)
    return f"{settings.prefix}/{level}/{leaf}"


class Publisher:
    def __init__(self, plant: LivePlant, settings: MqttSettings, broker: Broker) -> None:
        self._plant, self._settings, self._broker = plant, settings, broker
        self._too_large, self._too_large_at = "", -math.inf  # the topic of the last such message, and when that was
        with plant.saving():
            self._unpublished = Unpublished(plant.store, settings.publish)

    async def publish_rows(self) -> None:
        """In order within each topic. One that is denied keeps its messages, and holds up no other."""
        denied: dict[tuple[str, str], sqlite3.Row] = {}  # by asset and leaf: its first message
        sent, tried = 0, 0.0
        while True:
            await self._broker.connected.wait()
            if denied and time.monotonic() > tried + AGAIN:
                tried, firsts = time.monotonic(), list(denied.values())[:WINDOW]
                for row, cause in zip(firsts, await self._publish(firsts), strict=True):
                    del denied[row["asset"], row["leaf"]]
                    if cause:
                        denied[row["asset"], row["leaf"]] = row  # at the end of the line
                    else:
                        sent = min(sent, row["id"])
            due = self._unpublished.after(sent, WINDOW)
            self._broker.more_to_publish = len(due) == WINDOW
            rows = [row for row in due if (row["asset"], row["leaf"]) not in denied]
            causes = await self._publish(rows)
            if LOST in causes:
                continue
            for row, cause in zip(rows, causes, strict=True):
                if cause:
                    denied.setdefault((row["asset"], row["leaf"]), row)
                    self._broker.link.troubles["rows"] = f"{cause} ({topic_of(self._settings, *next(iter(denied)))})"
            if not denied:
                self._broker.link.troubles["rows"] = None
            sent = due[-1]["id"] if due else sent
            await asyncio.sleep(0 if self._broker.more_to_publish else 0.05)

    async def _publish(self, rows: list[sqlite3.Row]) -> list[str | None]:
        topics = [topic_of(self._settings, row["asset"], row["leaf"]) for row in rows]
        answers = [self._broker.publish(topic, row["payload"]) for topic, row in zip(topics, rows, strict=True)]
        causes = [await answer for answer in answers]  # most are ready by their turn, so this is quicker than `gather`
        if large := causes.count(TOO_LARGE):  # they would hold up their topic for ever
            self._plant.counts["rows_unpublished"] += large
            self._too_large, causes = topics[causes.index(TOO_LARGE)], [None if x == TOO_LARGE else x for x in causes]
            self._too_large_at = time.monotonic()
        with self._plant.saving():
            self._unpublished.published(row["id"] for row, cause in zip(rows, causes, strict=True) if not cause)
        return causes

    async def publish_states(self) -> None:
        """Keep each asset's retained state true, since no row tells of a silence."""
        told: dict[str, str] = {}
        connection = 0
        while True:
            await self._broker.connected.wait()
            if connection != self._broker.connections:
                connection, told = self._broker.connections, dict.fromkeys(told, "")
            states = self._plant.states()
            changed = [asset for asset in {*states, *told} if states.get(asset) != told.get(asset)]
            causes = await asyncio.gather(  # an empty message clears a deleted asset's state
                *(self._broker.publish(topic_of(self._settings, a, "state"), states.get(a), True) for a in changed)
            )
            told = states | {asset: "" for asset, cause in zip(changed, causes, strict=True) if cause}
            denials = [f"{cause} (a state)" for cause in causes if cause not in (None, LOST)]
            self._broker.link.troubles["states"] = denials[0] if denials else None
            await asyncio.sleep(1)

    async def trim(self) -> None:
        """Bound what waits for the broker."""
        while True:
            with self._plant.saving():
                dropped = self._unpublished.trim(self._plant.settings.limits.unpublished)
            self._plant.counts["rows_unpublished"] += dropped
            cause = "rows are dropped unpublished, since more wait than limits.unpublished"
            self._broker.link.troubles["backlog"] = cause if dropped else None
            large = f"messages on {self._too_large} are dropped, since they are larger than the broker takes"
            self._broker.link.troubles["size"] = large if time.monotonic() - self._too_large_at < TOLD else None
            await asyncio.sleep(5)
