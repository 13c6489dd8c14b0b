"""Every asset that the service watches. All of it runs on one event loop, so nothing here needs a lock."""

import asyncio
import logging
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, starmap, zip_longest
from pathlib import Path
from typing import Any, cast

from pydantic_core import from_json

from offnormal.asset.standing import state_of
from offnormal.core.errors import InputError
from offnormal.core.run import GAP
from offnormal.service.asset import Answer, LiveAsset
from offnormal.service.link import Link
from offnormal.service.models import ModelFiles
from offnormal.service.samples import Refusal, SentSample
from offnormal.service.settings import Settings
from offnormal.store import recent
from offnormal.store.accepted import AcceptedModels
from offnormal.store.actions import Actions
from offnormal.store.assets import Assets
from offnormal.store.database import open_store, opening
from offnormal.store.events import EventStore
from offnormal.store.history import EventHistory
from offnormal.store.outbox import Outbox
from offnormal.store.times import utc_text

log = logging.getLogger(__name__)

STORE = "store"  # the name of the link to the state folder
LONGEST_WAIT = 600.0  # seconds for which samples wait in memory for a full disk
SHORTEST_SILENCE = 10.0  # seconds; a network delays a sample by less


@dataclass(slots=True)
class Order:
    """Samples to be judged. See `LiveAsset.take`."""

    asset: str
    samples: Sequence[SentSample]
    lenient: bool = False
    again: bool = False
    outcome: Answer | Exception | None = None


def _unsaved(error: Exception) -> Refusal:
    return Refusal(f"the state could not be saved, so nothing was changed ({error}): try again", status=503)


class LivePlant:
    def __init__(self, model: Path, folder: Path, settings: Settings) -> None:
        self.settings, self.folder = settings, folder
        self.models = ModelFiles(model, settings)
        self.store = open_store(folder)
        self.outbox = Outbox(self.store, settings.routes())
        self.events = EventStore(self.store, self.outbox, settings.limits.events)
        self.history, self.actions = EventHistory(self.store), Actions(self.store)
        self.accepted, self.records = AcceptedModels(self.store), Assets(self.store)
        self.counts: Counter[str] = Counter()
        self.links = {STORE: Link(STORE, connected=True, troubles={})}
        self.failed_at = 0.0  # when the store last failed
        self.refused: dict[str, str] = {}  # asset -> why its last samples were refused
        self.cut_off: set[str] = set()  # assets whose server is known to be gone
        self._assets: dict[str, LiveAsset] = {}
        self._waiting: dict[str, list[Order]] = defaultdict(list)
        self._turned = asyncio.Event()  # set when those are done
        self._silences: dict[str, float] = {}
        self._outdated = False  # whether some asset may still have the model of an earlier file
        self.renewing = asyncio.Lock()  # held while a model changes
        with opening(folder):
            self.records.add(settings.names())
            for name in self.records.names():
                try:
                    self.asset(name)
                except InputError as error:
                    raise InputError(
                        f"{self.models.path(name)} cannot go on with the asset {name!r} in {folder}: {error}. "
                        "Give the earlier model, or another folder with --state."
                    ) from None
            self.store.commit()

    def close(self) -> None:
        self.store.close()

    def add_link(self, name: str, assets: list[str]) -> Link:
        self.links[name] = Link(name, assets)
        return self.links[name]

    @contextmanager
    def saving(self) -> Iterator[None]:
        """A block without `await` whose changes are on disk when it ends, or else undone."""
        try:
            yield
            self.store.commit()
        except Refusal:  # it comes before any change
            raise
        except Exception as error:
            self.store.rollback()
            if not isinstance(error, sqlite3.Error):
                raise
            if self.links[STORE].connected:
                log.error("Cannot save the state in %s: %r", self.folder, error)
            self.failed_at = time.time()
            self.links[STORE].report(False, f"the state cannot be saved: {error}")
            raise _unsaved(error) from None

    @contextmanager
    def changing(self) -> Iterator[None]:
        """As `saving`, for a block that may change assets."""
        with self.saving():
            try:
                yield
                self.store.commit()
            except Exception as error:
                if not isinstance(error, Refusal):
                    self._assets.clear()  # they are ahead of the disk; each comes back from it when next needed
                raise

    def _build(self, name: str) -> LiveAsset:
        base = self.models.files[self.models.path(name)].model
        return LiveAsset(name, base, self.models.of(name), self.store, self.events, self.settings)

    def asset(self, name: str) -> LiveAsset:
        if name not in self._assets:
            if not self.records.exists(name):
                raise Refusal(f"there is no asset {name!r}", status=404)
            self._assets[name] = self._build(name)
        return self._assets[name]

    async def take(self, name: str, samples: Sequence[SentSample], lenient: bool = False) -> Answer:
        """The samples' rows, once they are on disk. An asset begins with its first sample."""
        if len(samples) > (most := self.settings.limits.batch):
            raise Refusal(f"more than {most} in one batch: send fewer at a time", "samples", status=413)
        await self.take_all([order := Order(name, samples, lenient)])
        if isinstance(order.outcome, Answer):
            return order.outcome
        raise cast(Exception, order.outcome)

    async def take_all(self, orders: Sequence[Order]) -> None:
        """Give each its outcome."""
        if orders:
            if not self._waiting:
                asyncio.get_running_loop().call_soon(self._turn)
            for order in orders:
                self._waiting[order.asset].append(order)
            await self._turned.wait()

    async def hand_in(self, name: str, samples: list[SentSample]) -> None:
        """For a source that can be neither answered nor asked again: wait for the disk, and count what is refused."""
        most, deadline = self.settings.limits.batch, time.monotonic() + LONGEST_WAIT
        while samples:
            try:
                await self.take(name, samples[:most], lenient=True)
            except Refusal as error:
                if error.status == 503 and time.monotonic() > deadline:  # its later samples fill the memory
                    raise
                if error.status == 503:
                    await asyncio.sleep(1)
                    continue
                self.counts["refusals"] += 1
            samples = samples[most:]

    def _turn(self) -> None:
        """Take all the batches that wait. They share one commit, and go through each step together: that keeps the
        step's code in the processor's cache, so a sample costs less the busier the service is."""
        waiting, self._waiting = self._waiting, defaultdict(list)
        turned, self._turned = self._turned, asyncio.Event()
        orders = list(chain.from_iterable(waiting.values()))
        try:
            with self.changing():
                for _ in zip_longest(*starmap(self._steps, waiting.items())):  # each pass is one step of every asset
                    pass
        except Exception as error:
            for order in orders:
                if order.outcome is not error:
                    order.outcome = error if isinstance(error, Refusal) else _unsaved(error)
        for order in orders:
            if isinstance(order.outcome, Answer):
                self.counts["samples"] += len(order.samples)
        for name in waiting:
            if (asset := self._assets.get(name)) and asset.made:
                self.counts["rows"] += asset.made
                asset.made = 0
                self.cut_off.discard(name)
        turned.set()

    def _steps(self, name: str, orders: list[Order]) -> Iterator[None]:
        for order in orders:
            try:
                asset = self._admit(name)
                order.outcome = yield from asset.take(order.samples, order.lenient, order.again)
                if order.samples and not asset.stored.new:
                    self._assets[name] = asset
                    self.refused.pop(name, None)
            except Exception as error:
                order.outcome = error
                if not isinstance(error, Refusal):
                    raise
                if name in self._assets:
                    self.refused[name] = str(error)[:300]
        try:
            if name in self._assets:
                yield from self._assets[name].settle()
        except Exception as error:
            for order in orders:
                order.outcome = error
            raise

    def _admit(self, name: str) -> LiveAsset:
        if name in self._assets or self.records.exists(name):
            return self.asset(name)
        if self.records.count() >= (most := self.settings.limits.assets):
            raise Refusal(f"there are {most} assets already: delete one, or raise limits.assets", status=409)
        return self._build(name)

    def why_silent(self, name: str) -> str:
        """A sentence for an asset that has had no new reading."""
        if cause := self.refused.get(name):
            return f"Its samples are refused: {cause}."
        return (name in self._assets and self._assets[name].why_nothing_new) or "No new reading has come."

    def silence(self, name: str) -> float:
        """The seconds without a new reading after which the asset has no data."""
        if name not in self._silences:
            own, schema = self.settings.asset(name), self.models.of(name).schema
            period = own.period_s or schema.period * (schema.clock.seconds or 1)
            self._silences[name] = (
                own.silence_s or self.settings.limits.silence_s or max(GAP * period, SHORTEST_SILENCE)
            )
        return self._silences[name]

    def states(self) -> dict[str, str]:
        """Each asset's state, for less work than its status."""
        now, rows = time.time(), self.records.statuses()
        return {row["name"]: self._state(row, now) for row in rows}

    def _state(self, row: sqlite3.Row, now: float) -> str:
        live = row["latest"] and row["name"] not in self.cut_off and now - row["seen_at"] <= self.silence(row["name"])
        return state_of(row["latest"], row["alarm"]) if live else "no_data"

    def statuses(self, name: str | None = None) -> list[dict[str, Any]]:
        """How each asset stands now, or only the one named."""
        now = time.time()
        statuses = []
        for row in self.records.statuses(name):
            shelved = (row["shelved_until"] or 0) > now
            statuses.append(
                {
                    "asset": row["name"],
                    "state": self._state(row, now),
                    "row": from_json(row["latest"] or "null"),
                    "seen": utc_text(row["seen_at"]),
                    "dropped": dict(self.asset(row["name"]).dropped),
                    "missing": from_json(row["missing"] or "[]"),
                    "open_events": row["events"],
                    "unacknowledged": row["events"] - row["acknowledged"],
                    "shelved_until": utc_text(row["shelved_until"]) if shelved else None,
                    "shelved_for": row["shelved_for"] if shelved else None,
                }
            )
        if name is not None and not statuses:
            raise Refusal(f"there is no asset {name!r}", status=404)
        return statuses

    def shelve(self, name: str, seconds: float, reason: str, who: str | None) -> None:
        """Hold back the announcements of the asset's events for a time."""
        with self.changing():
            self.records.shelve(self.asset(name).name, time.time() + seconds, reason)
            detail = f"until {utc_text(time.time() + seconds)} {reason}".strip() if seconds else ""
            self.actions.add(who, "shelved" if seconds else "unshelved", name, detail=detail)

    def forget(self, name: str, who: str | None) -> None:
        """Drop the asset with its rows. Its events stay."""
        with self.changing():
            self.asset(name).stored.delete()
            self.actions.add(who, "deleted", name)
            if name in self.settings.names():
                self.records.add([name])
            del self._assets[name]
            for kept in (self._silences, self.refused):
                kept.pop(name, None)

    async def renew_models(self, force: bool = False) -> None:
        """Take up changed model files. Assets pass to the new model one by one, while samples keep coming."""
        async with self.renewing:
            for path in self.models.files:
                if await self.models.renew(path, force):
                    log.info("Taking up the new %s", path)
                    self._silences.clear()
                    self._outdated = True
            for name in list(self._assets) if self._outdated else ():
                if name in self._assets and self._assets[name].base != self.models.of(name).fingerprint:
                    with self.changing():
                        self._assets[name] = self._build(name)
                    await asyncio.sleep(0)
            self._outdated = False

    async def tend(self) -> None:
        """Do what no sample sets off: take up new model files, end waits and shelves, and sort rows."""
        for turn in count():
            await self.take_all([Order(name, []) for name, asset in self._assets.items() if asset.overdue])
            await self.renew_models()
            with self.saving():
                self.events.announce()
                recent.sort_some(self.store, turn)
            await asyncio.sleep(1)
