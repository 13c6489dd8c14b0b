"""Whenever an asset is not watched, or an announcement has not arrived, someone is told; and again when that ends."""

import asyncio
import contextlib
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from pydantic_core import from_json

from offnormal.report.words import listing
from offnormal.service.notify.courier import Courier
from offnormal.service.plant import STORE, LivePlant
from offnormal.service.samples import Refusal
from offnormal.store.database import try_writing
from offnormal.store.events import unsaved_outage

CHATTER = 3  # silences. One that comes sooner after the last ends only when data has come for as long
UNJUDGED = "Samples come, but without the readings that the model or its run condition needs."


class Sign(NamedTuple):
    """Something is amiss. It is an outage once that has lasted for `patience` seconds."""

    kind: str
    name: str
    patience: float
    severity: str
    remark: str
    since: float | None = None  # by default, when it was first seen


class Outages:
    def __init__(self, plant: LivePlant, couriers: dict[str, Courier]) -> None:
        self._plant, self._couriers, self._patience = plant, couriers, plant.settings.limits.outage_s
        self._started = time.time()
        self._seen: dict[tuple[str, str], float] = {}  # when each present sign was first seen
        self._silent: dict[str, float] = {}  # when each asset was last found silent
        self._chattering: set[str] = set()
        self._unsaved: float | None = None  # since when receivers know that the store fails

    async def watch(self) -> None:
        while True:
            with contextlib.suppress(Refusal), self._plant.saving():
                self._review(time.time())
            self._watch_store(time.time())
            await asyncio.sleep(min(1.0, self._patience / 2))

    def _review(self, now: float) -> None:
        events = self._plant.events
        standing = events.outages()
        signs = [*self._assets(now, set(standing)), *self._links(), *self._receivers()]
        self._seen = {sign[:2]: self._seen.get(sign[:2], now) for sign in signs}
        for sign in signs:
            since = sign.since or self._seen[sign[:2]]
            # Sources get their time to come back after a start of ours.
            if sign[:2] in standing:
                events.reword_outage(standing[sign[:2]], sign.remark)
            elif now - max(since, self._started) >= sign.patience:
                events.begin_outage(sign.kind, sign.name, since, sign.severity, sign.remark)
        for key in standing.keys() - self._seen.keys():
            events.end_outage(standing[key]["id"])

    def _assets(self, now: float, standing: set[tuple[str, str]]) -> Iterator[Sign]:
        for row in self._plant.records.statuses():
            name, seen, latest = row["name"], row["seen_at"], row["latest"]
            silence, told = self._plant.silence(name), ("silence", name) in standing
            lately = now - self._silent.get(name, -math.inf) < CHATTER * silence
            if silent := not seen or now - seen > silence:
                if told:
                    self._silent[name] = now
                elif lately:
                    self._chattering.add(name)
            elif not lately:
                self._chattering.discard(name)
            unjudged = bool(latest) and from_json(latest)["state"] == "no_data"
            if silent or (told and name in self._chattering):
                yield Sign("silence", name, silence, "urgent", self._plant.why_silent(name), seen)
            elif unjudged:
                yield Sign("not_judged", name, silence, "urgent", UNJUDGED)
            missing = from_json(row["missing"] or "[]")
            # A worse outage keeps this one from beginning, but does not end it.
            if missing and (("missing", name) in standing or not (silent or unjudged)):
                yield Sign("missing", name, 0, "warning", f"No readings come of {listing(missing, 10)}.")

    def _links(self) -> Iterator[Sign]:
        for link in self._plant.links.values():
            if link.name != STORE and link.trouble:
                severity = "warning" if link.connected else "urgent"
                yield Sign("link_lost", link.name, self._patience, severity, _sentence(link.trouble))

    def _receivers(self) -> Iterator[Sign]:
        for name, counts in self._plant.outbox.counts().items():
            trouble = self._couriers[name].trouble if name in self._couriers else "it is no longer in the settings"
            if counts["refused"]:
                yield Sign("undelivered", name, 0, "urgent", _sentence(f"it refuses messages: {counts['cause']}"))
            elif counts["waiting"] and (trouble or counts["since"] < self._started):
                yield Sign("undelivered", name, self._patience, "urgent", _sentence(trouble or "messages wait"))

    def _watch_store(self, now: float) -> None:
        """An outage of the store cannot wait in the store, so it goes to the couriers directly."""
        plant, link = self._plant, self._plant.links[STORE]
        if link.connected:
            return
        cause = _sentence(link.trouble or "")
        with contextlib.suppress(Refusal), plant.saving():  # a write, in case no other comes
            try_writing(plant.store)
        over = self._unsaved is not None and now - plant.failed_at > self._patience
        if self._unsaved is None or over:
            self._unsaved = self._unsaved or plant.failed_at
            message = unsaved_outage("not_saved", STORE, self._unsaved, now if over else None, cause)
            for courier in self._couriers.values():
                courier.unsaved.append(message)
        if over:
            self._unsaved = None
            link.report(True, None)


def _sentence(cause: str) -> str:
    return f"{cause[0].upper()}{cause[1:].rstrip('.')}."
