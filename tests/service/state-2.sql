-- A state folder's database in schema version 2. Every later release must open it: never edit this file.
-- It holds what state-1.sql holds, as this version stores it.
BEGIN TRANSACTION;
CREATE TABLE accepted (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE,
    base TEXT NOT NULL,      -- the fingerprint of the model file that it grew from; another file sets it aside
    fingerprint TEXT NOT NULL,
    serviced INTEGER NOT NULL,
    since REAL NOT NULL,     -- the first and last of the rows that were accepted
    until REAL NOT NULL,
    event INTEGER,           -- the id of the event that it closed
    summary TEXT NOT NULL,   -- JSON: what changed
    accepted_at REAL NOT NULL,
    who TEXT,
    undone_at REAL,
    file BLOB                -- a model file; NULL once undone
);
CREATE TABLE actions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    done_at REAL NOT NULL,
    who TEXT,                -- a token's name; NULL where the service has no token
    action TEXT NOT NULL,    -- such as acknowledged, shelved, accepted, deleted
    asset TEXT,
    event INTEGER,
    detail TEXT NOT NULL
);
CREATE TABLE assets (
    name TEXT PRIMARY KEY,
    zone TEXT,               -- in which its times are shown
    seen_at REAL,            -- when the last new reading came
    latest TEXT,             -- the newest row, as answered
    pace BLOB,               -- each channel's newest reading and its time: see Pace.dump
    shelved_until REAL,
    shelved_for TEXT
);
INSERT INTO "assets" VALUES('unit',NULL,1798761600.0,'{"run": "unit", "time": "211", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "score": 1.0}',X'0000000000806A40000000000000F03F0000C0FFFFFFDF418D976E1283C0124000000000000000000000000000606A400000000000606A400000000000606A40',4102444800.0,'overhaul');
CREATE TABLE events (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,  -- the order in which they were recorded
    id INTEGER NOT NULL UNIQUE,                -- see core.verdict.event_id; an event of version 1 has its serial
    kind TEXT NOT NULL,      -- fault, or an outage: silence, not_judged, link_lost, undelivered
    asset TEXT NOT NULL,     -- it may have been deleted; for the last two kinds, the name of the link or receiver
    open INTEGER NOT NULL,
    number INTEGER,          -- the monitor's number for an open fault
    onset REAL NOT NULL,     -- these three are Unix times for an outage
    raised REAL NOT NULL,
    cleared REAL,
    clock TEXT NOT NULL,     -- of those three: utc, wall (dates without a zone) or numeric
    recorded_at REAL,        -- NULL for an event of version 1
    state TEXT NOT NULL,
    severity TEXT NOT NULL,
    record TEXT NOT NULL,    -- JSON, as answered
    announced TEXT,          -- the highest severity with which receivers were told
    acknowledged_at REAL,
    acknowledged_by TEXT,
    outcome TEXT,            -- fault, sensor, fine or serviced
    outcome_name TEXT,       -- of that fault or sensor
    outcome_at REAL,
    outcome_by TEXT
);
INSERT INTO "events" VALUES(1,1,'fault','unit',0,NULL,60.0,60.0,92.0,'numeric',NULL,'sensor_fault','warning','{"run": "unit", "onset": "60", "raised": "60", "cleared": "92", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "evidence": [{"channel": "flow", "measured": 2147483647.0, "expected": 5.868601108312317, "deviation": 1000000.0}], "runner_up": "", "remark": ""}','warning',1798761000.0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "events" VALUES(2,2,'fault','unit',1,1,190.0,190.0,NULL,'numeric',NULL,'sensor_fault','urgent','{"run": "unit", "onset": "190", "raised": "190", "cleared": null, "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "evidence": [{"channel": "flow", "measured": 2147483647.0, "expected": 4.993080387955609, "deviation": 1000000.0}], "runner_up": "", "remark": ""}','urgent',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE jobs (
    asset TEXT PRIMARY KEY REFERENCES assets ON DELETE CASCADE,
    number INTEGER NOT NULL, -- of the asset's last `diagnose --state` that had new rows, from 1
    start TEXT NOT NULL,     -- JSON: the asset as that job found it; see jobs.Start
    state BLOB,              -- and its monitor
    ended REAL NOT NULL,     -- the time of the last row after it
    carry TEXT NOT NULL      -- JSON: the resampler after it
);
CREATE TABLE judged (
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE,
    job INTEGER NOT NULL,
    since REAL NOT NULL,     -- a stretch of rows without a gap
    until REAL NOT NULL
);
CREATE TABLE monitors (
    asset TEXT PRIMARY KEY REFERENCES assets ON DELETE CASCADE,
    model TEXT NOT NULL,     -- its fingerprint
    layout TEXT NOT NULL,    -- JSON: the channels, state words and kind of clock of this asset's arrays
    time REAL NOT NULL,      -- of the last row that `state` has seen, or minus infinity
    state BLOB               -- Monitor.dump, or NULL before any row; one that cannot be used is rebuilt from the rows
);
INSERT INTO "monitors" VALUES('unit','','{"channels": ["flow", "level", "valve"], "states": {"valve": ["off", "on"]}, "dated": false}',211.0,X'00');
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    event INTEGER NOT NULL REFERENCES events (id) ON DELETE CASCADE,
    written_at REAL NOT NULL,
    who TEXT,
    text TEXT NOT NULL
);
INSERT INTO "notes" VALUES(1,1,1798761000.0,NULL,'cable replaced');
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    receiver TEXT NOT NULL,  -- webhook, mqtt, or a name of the settings
    message TEXT NOT NULL,   -- JSON, as sent
    posted_at REAL NOT NULL,
    refused TEXT             -- why the receiver will not take it; it then waits for a person, and holds up no other
);
INSERT INTO "outbox" VALUES(3,'webhook','{"change": "raised", "key": "697eef2c543043bba42734283f9ea01d", "event": {"kind": "fault", "severity": "warning", "id": 2, "asset": "unit", "run": "unit", "onset": "190", "raised": "190", "cleared": null, "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "evidence": [{"channel": "flow", "measured": 2147483647.0, "expected": 4.993080387955609, "deviation": 1000000.0}], "runner_up": "", "remark": "", "acknowledged": null, "note": null}}',1.79878452613412332531e+09,NULL);
CREATE TABLE rows (
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE,
    time REAL NOT NULL,
    answer TEXT NOT NULL,    -- JSON, with the columns of rows.csv
    readings BLOB NOT NULL,  -- (channels,) little-endian float64
    expected BLOB NOT NULL,  -- (2, channels) little-endian float32: the estimate and its standard deviation
    UNIQUE (asset, time)
);
INSERT INTO "rows" VALUES('unit',204.0,'{"run": "unit", "time": "204", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "score": 1.0}',X'0000C0FFFFFFDF415EBA490C022B09400000000000000000',X'23C4A140023D22400000000043FD813E3BB7813F0000003F');
INSERT INTO "rows" VALUES('unit',205.0,'{"run": "unit", "time": "205", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "score": 1.0}',X'0000C0FFFFFFDF418716D9CEF75307400000000000000000',X'B76EA140EE4E1B400000000043FD813E3BB7813F0000003F');
INSERT INTO "rows" VALUES('unit',206.0,'{"run": "unit", "time": "206", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "score": 1.0}',X'0000C0FFFFFFDF410C022B8716D903400000000000000000',X'27CDA0409E330E400000000043FD813E3BB7813F0000003F');
INSERT INTO "rows" VALUES('unit',207.0,'{"run": "unit", "time": "207", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "score": 1.0}',X'0000C0FFFFFFDF41D578E9263108F43F0000000000000000',X'B3049F40C857D23F0000000043FD813E3BB7813F0000003F');
INSERT INTO "rows" VALUES('unit',208.0,'{"run": "unit", "time": "208", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "score": 1.0}',X'0000C0FFFFFFDF41BE9F1A2FDD2404400000000000000000',X'E5DAA04003510F400000000043FD813E3BB7813F0000003F');
INSERT INTO "rows" VALUES('unit',209.0,'{"run": "unit", "time": "209", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "score": 1.0}',X'0000C0FFFFFFDF4125068195430B14400000000000000000',X'CD78A4406E6E5A400000000043FD813E3BB7813F0000003F');
INSERT INTO "rows" VALUES('unit',210.0,'{"run": "unit", "time": "210", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "score": 1.0}',X'0000C0FFFFFFDF418195438B6CE70A400000000000000000',X'BB14A240CEC628400000000043FD813E3BB7813F0000003F');
INSERT INTO "rows" VALUES('unit',211.0,'{"run": "unit", "time": "211", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "score": 1.0}',X'0000C0FFFFFFDF418D976E1283C012400000000000000000',X'D600A44003B350400000000043FD813E3BB7813F0000003F');
CREATE TABLE trends (
    event INTEGER PRIMARY KEY REFERENCES events (id) ON DELETE CASCADE,
    trend BLOB NOT NULL      -- JSON as answered, compressed with zlib; kept here before the event's rows go
);
CREATE TABLE unpublished (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    asset TEXT NOT NULL,
    leaf TEXT NOT NULL,      -- the last level of its MQTT topic
    payload TEXT NOT NULL
);
CREATE INDEX events_of_asset ON events (asset, serial);
CREATE INDEX open_events ON events (asset) WHERE open;
CREATE INDEX unseen_events ON events (state, serial, asset, open, acknowledged_at) WHERE acknowledged_at IS NULL AND NOT open;
CREATE INDEX notes_of_event ON notes (event);
CREATE INDEX outbox_of_receiver ON outbox (receiver, refused, id);
CREATE INDEX accepted_of_asset ON accepted (asset, id);
CREATE INDEX actions_of_asset ON actions (asset, id);
CREATE INDEX judged_of_asset ON judged (asset);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',2);
INSERT INTO "sqlite_sequence" VALUES('outbox',3);
COMMIT;
PRAGMA user_version = 2;
