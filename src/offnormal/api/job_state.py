"""A state folder in the hands of a scheduled job."""

import math
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from offnormal.api.history_file import take_notes, write_history
from offnormal.api.streams import Judged, afresh
from offnormal.api.tables import HISTORY
from offnormal.asset.job import Job, noted
from offnormal.asset.standing import Standing, standing
from offnormal.core.errors import InputError
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader import NoNewRows, to_datetime
from offnormal.reader.rows.joining import Stream
from offnormal.store.assets import Assets
from offnormal.store.database import explained, open_store
from offnormal.store.history import EventHistory

STALLED = 1800  # seconds


class JobState:
    """`asset` names the asset. Without it, the store's name for the model's asset is taken, or else `default`."""

    def __init__(self, store: sqlite3.Connection, asset: str | None, default: str) -> None:
        self._store, self._asset, self._default, self._jobs = store, asset, default, list[Job]()
        self._began = time.time()
        self.standings: list[Standing] = []  # once all rows are judged; also of its assets that had none this time

    @property
    def stalled(self) -> bool:
        """Whether no newer row has come for so long that this is the next job, and not a rerun of the last."""
        given = {job.name for job in self._jobs}
        seen = [one.seen_at for one in self.standings if one.asset in given]
        return bool(seen) and self._began - max(seen) >= STALLED

    def since(self, model: Diagnoser) -> datetime | None:
        """The time of the asset's newest row, for a query. Of several assets from one table, that of the slowest."""
        assets = Assets(self._store)
        names = [name for name in _named(assets, self._name_for(model)) if assets.last_time(name) > -math.inf]
        if not names:
            return None
        slowest = standing(self._store, min(names, key=assets.last_time))
        return to_datetime(slowest.time, slowest.clock) if slowest.clock.kind == "dated" else None

    def has_events(self, model: Diagnoser) -> bool:
        """Whether an earlier job left an event open."""
        return any(standing(self._store, name).events for name in _named(Assets(self._store), self._name_for(model)))

    def judge(self, model: Diagnoser, streams: Sequence[Stream]) -> Judged:
        """A table's run column makes an asset of each of its values."""
        name, devices = self._name_for(model), defaultdict(list)
        for stream in streams:
            devices[stream.first.device if stream.first.clock.kind == "dated" else None].append(stream)
        for device, own in devices.items():
            if device is None:
                yield from noted(afresh(model, own), "Rows without dates cannot go on from an earlier job.")
            else:
                asset = f"{name}.{device}" if device else name
                self._jobs.append(Job(self._store, asset.replace("/", "-"), model, own[0].first))
                yield from self._jobs[-1].judge(own)
        if self._jobs and all(stream.first.queried for stream in streams) and not any(job.fresh for job in self._jobs):
            # A query gives too little of the last job's rows for its results to be made again.
            raise NoNewRows(f"{streams[0].first.name} has no new rows after {self.since(model)}.")
        # Without a run column, `pump.2` is another job's asset, and no part of `pump`.
        has_parts = model.reading.get("run_column") or any(stream.first.device for stream in streams)
        own_assets = [one for one in _named(Assets(self._store), name) if has_parts or one == name]
        self.standings = [standing(self._store, one) for one in own_assets]

    def write_history(self, units: Mapping[str, str], path: Path) -> None:
        write_history(EventHistory(self._store), [one.asset for one in self.standings], units, path)

    def save(self) -> None:
        """Call it when the results are whole, and before they replace those of the last job."""
        self._store.commit()

    def _name_for(self, model: Diagnoser) -> str:
        if self._asset:
            return self._asset
        models = Assets(self._store).models()
        lineage = {model.fingerprint, *(one.parent for one in model.summary.accepted)}
        related = [name for name, fingerprint in models.items() if fingerprint in lineage]
        if not related or any(f"{name}.".startswith(f"{self._default}.") for name in models):
            return self._default
        if len(related) > 1:
            raise InputError(f"The state folder has {len(related)} assets with this model. Name one with --asset.")
        return related[0]


def recorded(folder: Path, asset: str) -> list[Standing]:
    """How an asset stands in a state folder, or each of those that its tables' run column made."""
    with closing(open_store(folder)) as store, explained(folder):
        return [standing(store, name) for name in _named(Assets(store), asset)]


def _named(assets: Assets, name: str) -> list[str]:
    return sorted(one for one in assets.models() if f"{one}.".startswith(f"{name}."))


@contextmanager
def remembering(
    folder: Path, asset: str | None, default: str = "asset", output: Path | None = None
) -> Iterator[JobState]:
    """The state changes only with `JobState.save`. It takes the notes of the history in the folder `output`."""
    if asset is not None and not (0 < len(asset) <= 100 and asset.isprintable() and "/" not in asset):
        raise InputError(f"{asset!r} cannot name an asset. Give 1 to 100 printable characters, without a slash.")
    with closing(open_store(folder)) as store, explained(folder):
        if output and (output / HISTORY).exists():
            take_notes(EventHistory(store), output / HISTORY)
        yield JobState(store, asset, default)
