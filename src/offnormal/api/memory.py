"""A state folder in the hands of a scheduled job, and the history of events that it gives out."""

import csv
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl

from offnormal import reader
from offnormal.api.job import Job, noted
from offnormal.api.streams import Judged, afresh
from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader.rows.joining import Stream
from offnormal.reader.writing import FORMULA
from offnormal.store.database import open_store
from offnormal.store.history import History

HISTORY = "history.csv"
STALLED = 1800  # seconds
COLUMNS = ("id", "asset", "onset", "raised", "cleared", "state", "fault", "sensors", "severity", "outcome", "note")


class Memory:
    """`asset` names the asset. Without it, the store's name for the model's asset is taken, or else `default`."""

    def __init__(self, store: sqlite3.Connection, asset: str | None, default: str) -> None:
        self._store, self._asset, self._default, self._jobs = store, asset, default, list[Job]()

    @property
    def stalled(self) -> bool:
        """Whether no new row has come for so long that this is the next job, and not a rerun of the last."""
        return bool(self._jobs) and not any(job.fresh or time.time() - job.seen_at < STALLED for job in self._jobs)

    def judge(self, model: Diagnoser, streams: Sequence[Stream]) -> Judged:
        """A table's run column makes an asset of each of its values."""
        name, devices = self._asset or self._name_for(model), defaultdict(list)
        for stream in streams:
            devices[stream.first.device if stream.first.clock.kind == "dated" else None].append(stream)
        for device, own in devices.items():
            if device is None:
                yield from noted(afresh(model, own), "Rows without dates cannot go on from an earlier job.")
            else:
                asset = f"{name}.{device}" if device else name
                self._jobs.append(Job(self._store, asset.replace("/", "-"), model, own[0].first))
                yield from self._jobs[-1].judge(own)

    def write_history(self, path: Path) -> None:
        """Every event of its assets, oldest first."""
        events = [event for job in self._jobs for event in History(self._store).find(job.name)[::-1]]
        rows = [event | {"note": event["notes"][-1]["text"] if event["notes"] else None} for event in events]
        if self._jobs:
            with replacing(path) as scratch:
                reader.write_csv(pl.DataFrame(rows, dict.fromkeys(COLUMNS, pl.String) | {"id": pl.Int64}), scratch)

    def take_notes(self, path: Path) -> None:
        """Keep what was typed into the `note` column of a history, which is about to be written again."""
        history, cure = History(self._store), "Move it, or choose another folder."
        with path.open(encoding="utf-8-sig", newline="") as file:
            try:
                table = csv.DictReader(file, restval="")
                rows = list(table) if {"id", "note"} <= set(table.fieldnames or ()) else None
            except (UnicodeDecodeError, csv.Error):
                rows = None
        if rows is None:
            raise InputError(f"{path} is not a history of events, in UTF-8 with commas. {cure}")
        for row in rows:
            if note := re.sub(f"^'({FORMULA})", r"\1", ",".join([row["note"], *row.get(None, ())])).strip():
                if not (event := re.fullmatch("[0-9]{1,18}", row["id"]) and history.get(int(row["id"]))):
                    raise InputError(f"{path} has a note for the id {row['id']!r}, which no event has. {cure}")
                if note not in (old["text"].strip() for old in event["notes"]):
                    history.add_note(event["id"], None, note)

    def _name_for(self, model: Diagnoser) -> str:
        models = dict(map(tuple, self._store.execute("SELECT asset, model FROM monitors")))
        lineage = {model.fingerprint, *(one.parent for one in model.summary.accepted)}
        kin = [name for name, fingerprint in models.items() if fingerprint in lineage]
        if not kin or any(f"{name}.".startswith(f"{self._default}.") for name in models):
            return self._default
        if len(kin) > 1:
            raise InputError(f"The state folder has {len(kin)} assets with this model. Name one with --asset.")
        return kin[0]


@contextmanager
def remembering(
    folder: Path, asset: str | None, default: str = "asset", output: Path | None = None
) -> Iterator[Memory]:
    """The state changes only once the block has ended well, with the history in the folder `output`."""
    if asset is not None and not (0 < len(asset) <= 100 and asset.isprintable() and "/" not in asset):
        raise InputError(f"{asset!r} cannot name an asset. Give 1 to 100 printable characters, without a slash.")
    with closing(open_store(folder)) as store:
        try:
            memory = Memory(store, asset, default)
            if output and (output / HISTORY).exists():
                memory.take_notes(output / HISTORY)
            yield memory
            if output:
                memory.write_history(output / HISTORY)
            store.commit()
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot keep state in {folder}: {error}. It is as the last job left it.") from error
