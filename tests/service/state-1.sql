-- A state folder's database in schema version 1. Every later release must open it: never edit this file.
-- The monitor's own snapshot is left out, as one that another release wrote would be of no use.
BEGIN TRANSACTION;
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
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE,
    number INTEGER,          -- the monitor's number for it; NULL once it has cleared
    raised REAL NOT NULL,
    record TEXT NOT NULL,    -- JSON, as answered
    announced INTEGER NOT NULL DEFAULT 0,
    acknowledged_at REAL,
    note TEXT
);
INSERT INTO "events" VALUES(1,'unit',NULL,60.0,'{"run": "unit", "onset": "60", "raised": "60", "cleared": "92", "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "evidence": [{"channel": "flow", "measured": 2147483647.0, "expected": 5.868601108312317, "deviation": 1000000.0}], "runner_up": "", "remark": ""}',1,1798761000.0,'cable replaced');
INSERT INTO "events" VALUES(2,'unit',1,190.0,'{"run": "unit", "onset": "190", "raised": "190", "cleared": null, "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "evidence": [{"channel": "flow", "measured": 2147483647.0, "expected": 4.993080387955609, "deviation": 1000000.0}], "runner_up": "", "remark": ""}',1,NULL,NULL);
CREATE TABLE monitors (
    asset TEXT PRIMARY KEY REFERENCES assets ON DELETE CASCADE,
    model TEXT NOT NULL,     -- its fingerprint
    layout TEXT NOT NULL,    -- JSON: the channels, state words and kind of clock of this asset's arrays
    time REAL NOT NULL,      -- of the last row that `state` has seen, or minus infinity
    state BLOB               -- Monitor.dump, or NULL before any row; one that cannot be used is rebuilt from the rows
);
INSERT INTO "monitors" VALUES('unit','0000000000000000','{"channels": ["flow", "level", "valve"], "states": {"valve": ["off", "on"]}, "dated": false}',211.0,X'00');
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    target TEXT NOT NULL,    -- webhook or mqtt
    message TEXT NOT NULL    -- JSON, as sent
);
INSERT INTO "outbox" VALUES(3,'webhook','{"change": "raised", "event": {"id": 2, "asset": "unit", "run": "unit", "onset": "190", "raised": "190", "cleared": null, "state": "sensor_fault", "fault": "overflow", "sensors": "flow", "confidence": 1.0, "evidence": [{"channel": "flow", "measured": 2147483647.0, "expected": 4.993080387955609, "deviation": 1000000.0}], "runner_up": "", "remark": "", "acknowledged": null, "note": null}}');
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
CREATE INDEX events_of_asset ON events (asset, id);
CREATE INDEX open_events ON events (asset) WHERE number IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',2);
INSERT INTO "sqlite_sequence" VALUES('outbox',3);
COMMIT;
PRAGMA user_version = 1;
