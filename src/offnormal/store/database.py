"""The state folder: one SQLite file, which every later release must open. The SQL is that of SQLite 3.26."""

import json
import sqlite3
import time
from datetime import UTC, datetime
from pathlib import Path

from offnormal.core.errors import InputError
from offnormal.store import recent
from offnormal.store.outbox import announcement

VERSION = 2
TABLES = Path(__file__).with_name("tables.sql")
PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = FAST",  # some systems would write every freed page again, with zeros
    "temp_store = MEMORY",
    "cache_size = -32768",  # kB
    "wal_autocheckpoint = 3000",  # pages of 4 kB
    "journal_size_limit = 16777216",
)

SET_ASIDE_1 = """
DROP INDEX events_of_asset;
DROP INDEX open_events;
CREATE TABLE assets_1 AS SELECT * FROM assets;  -- a new name would be taken up by the tables that refer to it
DROP TABLE assets;
ALTER TABLE events RENAME TO events_1;
ALTER TABLE outbox RENAME TO outbox_1;
"""
COPY_1 = """
INSERT INTO assets SELECT name, zone, seen_at, latest, shelved_until, shelved_for FROM assets_1;
INSERT INTO feeds SELECT name, pace FROM assets_1 WHERE pace NOT NULL;
INSERT INTO events (
    serial, id, kind, asset, open, number, onset, raised, cleared, state, severity, record, announced, acknowledged_at,
    clock
)
SELECT id, id, 'fault', asset, number IS NOT NULL, number, moment(field(record, 'onset')), raised,
    moment(field(record, 'cleared')), field(record, 'state'), severity, record, CASE WHEN announced THEN severity END,
    acknowledged_at, clock_of(field(record, 'raised'))
-- An open one must not pass for a warning that has become urgent, which would cost it its acknowledgement.
FROM (SELECT *, CASE WHEN number IS NULL THEN 'warning' ELSE 'urgent' END AS severity FROM events_1);
INSERT INTO notes (event, written_at, text) SELECT id, acknowledged_at, note FROM events_1 WHERE note != '';
INSERT INTO outbox SELECT id, target, renewed(message), now(), NULL FROM outbox_1;
UPDATE monitors SET model = '';  -- that engine's snapshot would start cold, so the kept rows rebuild it
DROP TABLE assets_1;
DROP TABLE events_1;
DROP TABLE outbox_1;
"""


def open_store(folder: Path) -> sqlite3.Connection:
    """Open the state, and hold it against every other process until this one ends."""
    path = folder / "state.sqlite"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # SQLite would let everyone read it
            path.touch(0o600)
        store = sqlite3.connect(path, timeout=2)
        try:
            _prepare(store, path)
        except BaseException:
            store.close()
            raise
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"Another service or job is using {folder}. Stop it, or give another folder with --state."
            ) from None
        raise InputError(f"Cannot keep state in {path}: {error}. Give another folder with --state.") from None
    return store


def _prepare(store: sqlite3.Connection, path: Path) -> None:
    store.row_factory = sqlite3.Row
    store.execute("PRAGMA locking_mode = EXCLUSIVE")
    store.execute("BEGIN EXCLUSIVE").execute("COMMIT")
    version = store.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise InputError(
            f"{path} has schema version {version}, and this release of offnormal reads up to {VERSION}. "
            "Upgrade offnormal, or give another folder with --state."
        )
    for pragma in PRAGMAS:
        store.execute(f"PRAGMA {pragma}")
    if version < VERSION:
        _migrate(store, path, version)
    store.execute("PRAGMA foreign_keys = ON")  # only now: dropping a table would delete what refers to it
    store.executescript(recent.SCRIPT)


def _migrate(store: sqlite3.Connection, path: Path, version: int) -> None:
    script = TABLES.read_text(encoding="utf-8")
    if version == 1:
        for file in path.parent.glob(f"{path.name}*"):  # with its log
            file.chmod(0o600)
        store.create_function("field", 2, lambda record, name: json.loads(record)[name])
        store.create_function("moment", 1, _moment)
        store.create_function("clock_of", 1, clock_of)
        store.create_function("renewed", 1, _renewed)
        store.create_function("now", 0, time.time)
        script = SET_ASIDE_1 + script + COPY_1
    store.executescript(f"PRAGMA foreign_keys = OFF; BEGIN; {script} PRAGMA user_version = {VERSION}; COMMIT;")


def _renewed(message: str) -> str:
    old = json.loads(message)
    return announcement(old["change"], {"kind": "fault", "severity": "warning"} | old["event"])


def _moment(text: str | None) -> float | None:
    """A time as version 1 spelled it."""
    if text is None or "T" not in text:
        return None if text is None else float(text)
    stamp = datetime.fromisoformat(text)
    return stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()


def clock_of(text: str) -> str:
    """The kind of clock on which an event's time is spelled."""
    return "numeric" if "T" not in text else "utc" if datetime.fromisoformat(text).tzinfo else "wall"


def utc_text(seconds: float | None) -> str | None:
    """A time by the machine's own clock."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
