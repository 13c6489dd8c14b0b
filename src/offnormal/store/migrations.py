"""The tables of a new state folder, and the way to them from each released version."""

import json
import sqlite3
import time
from datetime import UTC, datetime
from pathlib import Path

from offnormal.store.outbox import announcement
from offnormal.store.times import clock_of

VERSION = 3
TABLES = Path(__file__).with_name("tables.sql")

SET_ASIDE_1 = """
DROP INDEX events_of_asset;
DROP INDEX open_events;
CREATE TABLE assets_1 AS SELECT * FROM assets;  -- a new name would be taken up by the tables that refer to it
DROP TABLE assets;
ALTER TABLE events RENAME TO events_1;
ALTER TABLE outbox RENAME TO outbox_1;
"""
COPY_1 = """
INSERT INTO assets (name, zone, seen_at, latest, shelved_until, shelved_for)
SELECT name, zone, seen_at, latest, shelved_until, shelved_for FROM assets_1;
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
WIDEN_2 = """
ALTER TABLE assets ADD COLUMN period REAL;
ALTER TABLE assets ADD COLUMN kept INTEGER;
ALTER TABLE assets ADD COLUMN missing TEXT;
ALTER TABLE events ADD COLUMN held_until REAL;
ALTER TABLE events ADD COLUMN normal_rows INTEGER;
ALTER TABLE events ADD COLUMN end_owed INTEGER;
CREATE INDEX owed_events ON events (serial) WHERE end_owed;
CREATE INDEX actions_of_event ON actions (event) WHERE event NOT NULL;
CREATE TABLE stretches (
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE, since REAL NOT NULL, until REAL NOT NULL,
    running REAL, watched REAL
);
CREATE INDEX stretches_of_asset ON stretches (asset, until);
CREATE TABLE services (asset TEXT NOT NULL, time REAL NOT NULL, event INTEGER, who TEXT);
CREATE INDEX services_of_asset ON services (asset, time);
CREATE TABLE models (fingerprint TEXT PRIMARY KEY, before_service INTEGER NOT NULL, file BLOB NOT NULL);
INSERT INTO stretches SELECT asset, since, until, NULL, NULL FROM judged;
DROP TABLE judged;
INSERT INTO services SELECT asset, since, event, who FROM accepted WHERE serviced AND undone_at IS NULL;
INSERT INTO services SELECT asset, coalesce(cleared, onset), id, outcome_by FROM events
    WHERE outcome = 'serviced' AND id NOT IN (SELECT event FROM services WHERE event NOT NULL);
"""
# The service of those versions kept no account of what it had judged, or of its limit. Its rows tell the least of both.
FROM_ROWS = """
INSERT INTO stretches SELECT name, since, first - 1e-6, NULL, NULL FROM (
    SELECT name, coalesce((SELECT ended FROM jobs WHERE asset = name), -9e999) AS since,
        (SELECT min(time) FROM rows WHERE asset = name) AS first FROM assets
) WHERE first > since;
UPDATE assets SET kept = (SELECT count(*) FROM rows WHERE asset = name);
UPDATE assets SET kept = NULL WHERE kept <= 2200;  -- the default, and the rows between two snapshots
"""


def migrate(store: sqlite3.Connection, version: int) -> None:
    """All or nothing. Version 0 has no tables."""
    tables = TABLES.read_text(encoding="utf-8")
    store.create_function("field", 2, lambda record, name: json.loads(record)[name])
    store.create_function("moment", 1, _moment)
    store.create_function("clock_of", 1, clock_of)
    store.create_function("renewed", 1, _renewed)
    store.create_function("now", 0, time.time)
    script = {0: tables, 1: SET_ASIDE_1 + tables + COPY_1 + FROM_ROWS, 2: WIDEN_2 + FROM_ROWS}[version]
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
