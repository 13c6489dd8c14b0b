"""The state folder: one SQLite file, which every later release must open."""

import sqlite3
from pathlib import Path

from offnormal.core.errors import InputError

VERSION = 1

# Times named `time` or `raised` are on the asset's clock. Those that end in `_at` or `_until` are Unix times.
TABLES = f"""
BEGIN;
CREATE TABLE assets (
    name TEXT PRIMARY KEY,
    zone TEXT,               -- in which its times are shown
    seen_at REAL,            -- when the last new reading came
    latest TEXT,             -- the newest row, as answered
    pace BLOB,               -- each channel's newest reading and its time: see Pace.dump
    shelved_until REAL,
    shelved_for TEXT
);
CREATE TABLE monitors (
    asset TEXT PRIMARY KEY REFERENCES assets ON DELETE CASCADE,
    model TEXT NOT NULL,     -- its fingerprint
    layout TEXT NOT NULL,    -- JSON: the channels, state words and kind of clock of this asset's arrays
    time REAL NOT NULL,      -- of the last row that `state` has seen, or minus infinity
    state BLOB               -- Monitor.dump, or NULL before any row; one that cannot be used is rebuilt from the rows
);
CREATE TABLE rows (
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE,
    time REAL NOT NULL,
    answer TEXT NOT NULL,    -- JSON, with the columns of rows.csv
    readings BLOB NOT NULL,  -- (channels,) little-endian float64
    expected BLOB NOT NULL,  -- (2, channels) little-endian float32: the estimate and its standard deviation
    UNIQUE (asset, time)
);
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE,
    number INTEGER,          -- the monitor's number for it; NULL once it has cleared
    raised REAL NOT NULL,
    record TEXT NOT NULL,    -- JSON, as answered
    announced INTEGER NOT NULL DEFAULT 0,
    acknowledged_at REAL,
    note TEXT
);
CREATE INDEX events_of_asset ON events (asset, id);
CREATE INDEX open_events ON events (asset) WHERE number IS NOT NULL;
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    target TEXT NOT NULL,    -- webhook or mqtt
    message TEXT NOT NULL    -- JSON, as sent
);
PRAGMA user_version = {VERSION};
COMMIT;
"""


def open_store(folder: Path) -> sqlite3.Connection:
    """Open the state, and hold it against every other process until this one ends."""
    path = folder / "state.sqlite"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        store = sqlite3.connect(path, timeout=2)
        store.row_factory = sqlite3.Row
        store.execute("PRAGMA locking_mode = EXCLUSIVE")
        store.execute("BEGIN EXCLUSIVE").execute("COMMIT")
        version = store.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            store.close()
            raise InputError(
                f"{path} has schema version {version}, and this release of offnormal reads up to {VERSION}. "
                "Upgrade offnormal, or give another folder with --state."
            )
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "foreign_keys = ON",
            "journal_size_limit = 16777216",
        ):
            store.execute(f"PRAGMA {pragma}")
        if version == 0:
            store.executescript(TABLES)
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"Another service is using {folder}. Stop it, or give another folder with --state."
            ) from None
        raise InputError(f"Cannot keep state in {path}: {error}. Give another folder with --state.") from None
    return store
