-- The tables of a state folder. A change after a release needs a new version, and a migration in migrations.py.
-- Times that end in `_at` or `_until` are Unix times. The others are on the asset's clock.
CREATE TABLE assets (
    name TEXT PRIMARY KEY,
    zone TEXT,               -- in which its times are shown
    seen_at REAL,            -- when the last new reading came
    latest TEXT,             -- the newest row, as answered
    shelved_until REAL,
    shelved_for TEXT,
    period REAL,             -- of its rows
    kept INTEGER,            -- the rows that the last service was told to keep; jobs keep as many
    missing TEXT             -- JSON: the channels that give no readings
);
CREATE TABLE feeds (
    asset TEXT PRIMARY KEY REFERENCES assets ON DELETE CASCADE,
    state BLOB NOT NULL      -- reader.Feed.dump, with the readings that wait for a row; later rows bring it up to date
);
CREATE TABLE IF NOT EXISTS monitors (
    asset TEXT PRIMARY KEY REFERENCES assets ON DELETE CASCADE,
    model TEXT NOT NULL,     -- its fingerprint
    layout TEXT NOT NULL,    -- JSON: the channels, state words and kind of clock of this asset's arrays
    time REAL NOT NULL,      -- of the last row that `state` has seen, or minus infinity
    state BLOB               -- Monitor.dump, or NULL before any row; one that cannot be used is rebuilt from the rows
);
CREATE TABLE IF NOT EXISTS rows (
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE,
    time REAL NOT NULL,
    answer TEXT NOT NULL,    -- JSON, with the columns of rows.csv
    readings BLOB NOT NULL,  -- (channels,) little-endian float64
    expected BLOB NOT NULL,  -- (2, channels) little-endian float32: the estimate and its standard deviation
    UNIQUE (asset, time)
);
CREATE TABLE recent (        -- as `rows`; one that is later than all of its asset's there is not yet copied to it
    id INTEGER PRIMARY KEY,
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE,
    time REAL NOT NULL,
    answer TEXT NOT NULL,
    readings BLOB NOT NULL,
    expected BLOB NOT NULL
);
CREATE TABLE events (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,  -- the order in which they were recorded
    id INTEGER NOT NULL UNIQUE,                -- see core.verdict.event_id; an event of version 1 has its serial
    kind TEXT NOT NULL,      -- fault, or an outage: silence, not_judged, missing, gap, link_lost, undelivered
    asset TEXT NOT NULL,     -- it may have been deleted; for the last two kinds, the name of the link or receiver
    open INTEGER NOT NULL,
    number INTEGER,          -- the monitor's number for an open fault; NULL where the present monitor does not see it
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
    outcome_by TEXT,
    held_until REAL,         -- these two say what it takes to end an open fault: see asset.alarms.Alarm
    normal_rows INTEGER,
    end_owed INTEGER         -- 1 where receivers were told of it, and a job, which tells nobody, saw it end
);
CREATE INDEX owed_events ON events (serial) WHERE end_owed;
CREATE INDEX events_of_asset ON events (asset, serial);
CREATE INDEX open_events ON events (asset) WHERE open;
-- With all that counting them needs: where nobody uses the page, no event is ever acknowledged.
CREATE INDEX unseen_events ON events (state, serial, asset, open, acknowledged_at) WHERE acknowledged_at IS NULL AND NOT open;
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    event INTEGER NOT NULL REFERENCES events (id) ON DELETE CASCADE,
    written_at REAL NOT NULL,
    who TEXT,
    text TEXT NOT NULL
);
CREATE INDEX notes_of_event ON notes (event);
CREATE TABLE trends (
    event INTEGER PRIMARY KEY REFERENCES events (id) ON DELETE CASCADE,
    trend BLOB NOT NULL      -- JSON as answered, compressed with zlib; kept here before the event's rows go
);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    receiver TEXT NOT NULL,  -- webhook, mqtt, or a name of the settings
    message TEXT NOT NULL,   -- JSON, as sent
    posted_at REAL NOT NULL,
    refused TEXT             -- why the receiver will not take it; it then waits for a person, and holds up no other
);
CREATE INDEX outbox_of_receiver ON outbox (receiver, refused, id);
CREATE TABLE unpublished (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    asset TEXT NOT NULL,
    leaf TEXT NOT NULL,      -- the last level of its MQTT topic
    payload TEXT NOT NULL
);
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
CREATE INDEX accepted_of_asset ON accepted (asset, id);
CREATE TABLE actions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    done_at REAL NOT NULL,
    who TEXT,                -- a token's name; NULL where the service has no token
    action TEXT NOT NULL,    -- such as acknowledged, shelved, accepted, deleted
    asset TEXT,
    event INTEGER,
    detail TEXT NOT NULL
);
CREATE INDEX actions_of_asset ON actions (asset, id);
CREATE INDEX actions_of_event ON actions (event) WHERE event NOT NULL;
CREATE TABLE jobs (
    asset TEXT PRIMARY KEY REFERENCES assets ON DELETE CASCADE,
    number INTEGER NOT NULL, -- of the asset's last `diagnose --state` that had new rows, from 1
    start TEXT NOT NULL,     -- JSON: the asset as that job found it; see jobs.Start
    state BLOB,              -- and its monitor
    ended REAL NOT NULL,     -- the time of the last row after it
    carry TEXT NOT NULL      -- JSON: the resampler after it
);
CREATE TABLE stretches (     -- all that was ever judged: rows without a gap, within one day
    asset TEXT NOT NULL REFERENCES assets ON DELETE CASCADE,
    since REAL NOT NULL,
    until REAL NOT NULL,
    running REAL,            -- how much of that time it was not off; NULL where an earlier release judged it
    watched REAL             -- and how much of it had a verdict
);
CREATE INDEX stretches_of_asset ON stretches (asset, until);
CREATE TABLE services (
    asset TEXT NOT NULL,     -- it may have been deleted
    time REAL NOT NULL,      -- when the work was done
    event INTEGER,           -- the id of the event that it dealt with
    who TEXT
);
CREATE INDEX services_of_asset ON services (asset, time);
CREATE TABLE models (        -- the model files in use, and those that judge the rows before a service
    fingerprint TEXT PRIMARY KEY,
    before_service INTEGER NOT NULL,
    file BLOB NOT NULL
);
