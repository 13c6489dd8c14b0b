"""Announcements on their way to one receiver: in order, at least once, and across restarts."""

import asyncio
import contextlib
import json
import logging
import sqlite3
import time
from collections import deque

from offnormal.service.notify.delivery import Receiver, Undelivered
from offnormal.service.plant import LivePlant
from offnormal.service.samples import Refusal
from offnormal.store.outbox import announcement

log = logging.getLogger(__name__)

LONGEST_WAIT = 30.0  # seconds between two tries, unless the receiver asks for more
AGAIN = 600.0  # seconds between tries at the messages that were set aside
STUCK = 4  # failures of one message, after which the next is tried


class Courier:
    def __init__(self, plant: LivePlant, name: str, receiver: Receiver) -> None:
        self._plant, self.name, self.receiver = plant, name, receiver
        self.unsaved: deque[str] = deque()  # messages that the store does not hold; they go first
        self.trouble: str | None = None  # why the last try failed
        self._failures = 0
        self._settled: dict[int, str | None] = {}  # id -> why it was refused, or None; until the store has it
        self.retry()

    def retry(self) -> None:
        """Go through the messages that were set aside, whenever no other waits."""
        self._retried, self._retry_at = 0, time.monotonic() + AGAIN

    async def run(self) -> None:
        while True:
            self._save()
            due = self._plant.outbox.due(self.name, len(self._settled) + 100)
            due = [row for row in due if row["id"] not in self._settled]
            try:
                if self.unsaved:
                    await self._send([self.unsaved[0]])
                    self.unsaved.popleft()
                elif due and self._failures >= STUCK:
                    await self._pass(due)
                elif due:
                    await self._deliver(due[: 1 if self._failures else self.receiver.most])
                elif row := self._plant.outbox.next_refused(self.name, self._retried):
                    await self._redeliver(row)
                else:
                    self._failures, self._retried = 0, 2**62
                    if time.monotonic() > self._retry_at:
                        self.retry()
                    await asyncio.sleep(0.1)
            except Undelivered as error:
                self._failures += 1
                await asyncio.sleep(max(error.delay, min(0.25 * 2 ** min(self._failures, 10), LONGEST_WAIT)))

    async def _pass(self, due: list[sqlite3.Row]) -> None:
        """Set the first message aside if the receiver fails on it alone, just after taking one of another event."""
        first, events = due[0], [json.loads(row["message"])["event"]["id"] for row in due]
        other = next((row for row, event in zip(due, events, strict=True) if event != events[0]), None)
        if other is None or self._failures % 2:  # in turn, for it may be the other that fails
            return await self._deliver([first])
        await self._deliver([other])
        try:
            await self._deliver([first])
        except Undelivered as error:
            if error.delay or self._settled[other["id"]]:
                raise
            self._settled[first["id"]] = str(error)

    async def _redeliver(self, row: sqlite3.Row) -> None:
        """An event may have cleared while its beginning was set aside. The receiver must hear the end last."""
        self._retried, message = row["id"], json.loads(row["message"])
        await self._deliver([row])
        event = self._plant.history.get(message["event"]["id"])
        if not self._settled[row["id"]] and message["change"] == "raised" and event and event["cleared"]:
            self.unsaved.append(announcement("cleared", event))

    async def _deliver(self, rows: list[sqlite3.Row]) -> None:
        refused = await self._send([row["message"] for row in rows])
        if refused and len(rows) > 1:  # it may object to only one of them, or to their length together
            return await self._deliver(rows[:1])
        self._settled |= {row["id"]: refused for row in rows}

    async def _send(self, messages: list[str]) -> str | None:
        """Why the receiver refuses them, if it does."""
        try:
            await self.receiver.send(messages)
        except Undelivered as error:
            if str(error) != self.trouble:
                log.warning("An announcement is kept, since %s did not take it: %s", self.name, error)
            self.trouble = str(error)
            if not error.refused:
                raise
        else:
            self.trouble = None
        self._failures = 0
        return self.trouble

    def _save(self) -> None:
        """A full disk must neither stop the messages that wait nor repeat them."""
        if not self._settled:
            return
        with contextlib.suppress(Refusal):
            with self._plant.saving():
                self._plant.outbox.settle(self._settled)
            self._settled = {}
