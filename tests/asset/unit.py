"""A small machine with one plain fault, and a service in this process that needs no port."""

import asyncio
import json
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from offnormal.service import accepting
from offnormal.service.plant import LivePlant
from offnormal.service.samples import SentSample
from offnormal.service.settings import Settings
from offnormal.store.database import open_store
from offnormal.store.history import EventHistory

START = datetime(2024, 7, 1)
CHANNELS = ("power", "flow", "bearing", "casing", "oil")


def at(minute):
    return START + timedelta(minutes=minute)


def rows(start, stop, seed=0, **offsets):
    """The rows of these minutes, with some channels off. The readings of a minute are always the same for a seed."""
    minutes = np.arange(start, stop)
    noise = np.array([np.random.default_rng([seed, minute + 10**8]).normal(size=6) for minute in minutes.tolist()]).T
    duty = 50 + 10 * np.sin(minutes / 17) + noise[5]
    table = {name: (1 + j) * duty + noise[j] / 2 + offsets.get(name, 0) for j, name in enumerate(CHANNELS)}
    return pl.DataFrame({"time": list(map(at, minutes.tolist()))} | table)


def history(state):
    """Every fault, oldest first."""
    with closing(open_store(state)) as store:
        return EventHistory(store).find()[::-1]


class Service:
    """Its announcements stay in the outbox."""

    def __init__(self, model, state, **limits):
        self.model, self.state = model, state
        self._settings = Settings.model_validate({"webhook": {"url": "http://127.0.0.1:9"}, "limits": limits})
        self._loop = asyncio.new_event_loop()
        self.start()

    def start(self):
        self.plant = LivePlant(self.model, self.state, self._settings)
        with self.plant.saving():
            self.plant.events.announce()  # as its upkeep does within a second

    def stop(self):
        self.plant.close()

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        self._loop.close()

    def send(self, table, batch=5000):
        for part in table.iter_slices(batch):
            samples = [SentSample(time=row.pop("time").isoformat(), values=row) for row in part.to_dicts()]
            answer = self._loop.run_until_complete(self.plant.take("unit", samples))
        return answer

    def accept(self, event, serviced=None):
        """`serviced` is the minute of a service."""
        span = None if serviced is None else at(serviced).isoformat(), None
        job = accepting.accept(self.plant, "unit", "anna", serviced is not None, event, span, preview=False)
        return self._loop.run_until_complete(job)

    def undo(self):
        self._loop.run_until_complete(accepting.undo(self.plant, "unit", "anna", None))

    def reload(self):
        self._loop.run_until_complete(self.plant.renew_models(force=True))

    @property
    def status(self):
        return self.plant.statuses("unit")[0]

    @property
    def events(self):
        return self.plant.history.find("unit")[::-1]

    @property
    def open(self):
        return {event["id"] for event in self.events if not event["cleared"]}

    @property
    def told(self):
        messages = [json.loads(row["message"]) for row in self.plant.outbox.undelivered("webhook", -1)]
        return [(message["event"]["id"], message["change"]) for message in messages]

    @property
    def minutes(self):
        """Those that have a row."""
        times = self.plant.asset("unit").journal.readings(-np.inf)[0]
        return np.rint((times - (START - datetime(1970, 1, 1)).total_seconds()) / 60).astype(int).tolist()
