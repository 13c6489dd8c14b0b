"""Rows from a query, in SQLite and in the PostgreSQL that OFFNORMAL_POSTGRES names."""

import json
import os
import subprocess
import sys
import uuid
import zipfile
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
import sqlalchemy

import offnormal
from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.fleet.assets import diagnose_jobs
from offnormal.reader import limits

START = datetime(2024, 3, 1)
DAY = 144  # rows
CUT_OFF = "the query failed.*(connection|integer overflow)"
WIDE = "-- :since is bound; no 'export'\nSELECT time, flow, power, mode FROM plant WHERE time > :since ORDER BY time;\n"
LONG = """
    WITH samples AS (
        SELECT time, 'flow' AS tag, CAST(flow AS text) AS value FROM plant
        UNION ALL SELECT time, 'power', CAST(power AS text) FROM plant
        UNION ALL SELECT time, 'mode', mode FROM plant
    )
    SELECT * FROM samples WHERE time > :since AND tag <> 'a; :b' ORDER BY time, tag = 'mode', tag
"""


def plant(days, seed=0, start=START):
    rng, rows = np.random.default_rng(seed), days * DAY
    flow = 50 + 5 * np.sin(np.arange(rows) * 2 * np.pi / DAY) + rng.normal(0, 1, rows)
    return pl.DataFrame(
        {
            "time": [start + timedelta(minutes=10 * i) for i in range(rows)],
            "flow": flow.round(3),
            "power": (3 * flow + rng.normal(0, 0.3, rows)).round(3),
            "mode": np.where(np.arange(rows) // 30 % 2, "AUTO", "HAND"),
        }
    )


def faulty_week():
    """From noon of the fifth day, the power is far too high."""
    return plant(7).with_columns((pl.col("power") + 60 * (pl.int_range(pl.len()) > 4.5 * DAY)).round(3))


class Historian:
    """An empty database with a table `plant`, and a settings file that names it through the environment."""

    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.address = url.render_as_string(hide_password=False)
        self.engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        self.config = folder / "plant.toml"
        self.config.write_text('[read]\ndatabase = { env = "HISTORIAN" }\n')
        self.run("CREATE TABLE plant (time timestamp, flow double precision, power numeric(9, 3), mode text)")

    def run(self, statement, rows=None):
        with self.engine.begin() as connection:
            result = connection.execute(sqlalchemy.text(statement), rows)
            return result.all() if result.returns_rows else None

    def add(self, table):
        rows = [row | {"time": str(row["time"])} for row in table.to_dicts()]
        self.run("INSERT INTO plant VALUES (:time, :flow, :power, :mode)", rows)

    def query(self, text=WIDE):
        (self.folder / "plant.sql").write_text(text)
        return self.folder / "plant.sql"

    def read(self, text=WIDE, since=None, start=None, **settings):
        settings = reader.ReadSettings(database=self.address, **settings)
        (run,) = reader.read(self.query(text), settings, since=since, start=start)
        return run

    def cut_off(self, text, time):
        """The query, made to fail once it reaches a time. PostgreSQL's server then drops the connection."""
        failure = "abs(-9223372036854775807 - (time = time)) > 0"
        if self.engine.name == "postgresql":
            failure = "pg_terminate_backend(pg_backend_pid())"
        return f"{text.partition(' ORDER BY')[0]} AND CASE WHEN time = '{time}' THEN {failure} ELSE true END"


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    historian = Historian(sqlalchemy.make_url(f"sqlite:///{tmp_path / 'hidden plant #1.db'}"), tmp_path)
    monkeypatch.setenv("HISTORIAN", historian.address)
    return historian


@pytest.fixture
def postgres(tmp_path, monkeypatch):
    """A schema of its own, so that tests can share the server."""
    if not os.environ.get("OFFNORMAL_POSTGRES"):
        pytest.skip("OFFNORMAL_POSTGRES is not set")
    server, schema = sqlalchemy.make_url(os.environ["OFFNORMAL_POSTGRES"]), f"test_{uuid.uuid4().hex}"
    with sqlalchemy.create_engine(server, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    historian = Historian(server.update_query_dict({"options": f"-csearch_path={schema}"}), tmp_path)
    monkeypatch.setenv("HISTORIAN", historian.address)
    yield historian
    historian.run(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def historian(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def model():
    return offnormal.fit(plant(14, seed=1, start=START - timedelta(days=14)), watch="process")


@pytest.mark.parametrize("query", [WIDE, LONG], ids=["wide", "long"])
def test_a_query_a_file_and_live_samples_give_the_same_rows(historian, model, tmp_path, monkeypatch, query):
    monkeypatch.setattr(limits, "FETCHED", 200)
    table = plant(2).with_columns(pl.when(pl.int_range(pl.len()) // 60 != 1).then("flow"))  # a whole batch has none
    historian.add(table)
    table.write_csv(tmp_path / "plant.csv")
    fetched = model.diagnose(historian.query(query), config=historian.config)
    assert fetched.rows.equals(model.diagnose(tmp_path / "plant.csv").rows)
    monitor = model.monitor()
    live = [monitor.update(row, row.pop("time")) for row in table.to_dicts()]
    assert [(row["state"], row["score"]) for row in live] == fetched.rows["state", "score"].rows()


@pytest.mark.parametrize("query", [WIDE, LONG], ids=["wide", "long"])
def test_a_week_of_nightly_jobs_judges_each_row_once(historian, model, tmp_path, monkeypatch, query):
    monkeypatch.setattr(limits, "FETCHED", 200)
    week, state, jobs = faulty_week(), tmp_path / "state", []

    def job(text=query):
        return model.diagnose(historian.query(text), state=state, config=historian.config)

    for night, day in enumerate(week.iter_slices(DAY)):
        historian.add(day)
        if night == 2:  # this night's job is lost, and the next catches up
            with pytest.raises(InputError, match=CUT_OFF):
                job(historian.cut_off(query, day["time"][100]))
            continue
        jobs.append(job())
        with pytest.raises(offnormal.NoNewRows):
            job()
        historian.run(f"UPDATE plant SET flow = 0 WHERE time <= '{day['time'][-1]}'")  # it would show, if fetched again
    assert [len(one.rows) for one in jobs] == [DAY, DAY, 2 * DAY, DAY, DAY, DAY]
    judged = pl.concat(one.rows for one in jobs)["time", "state", "score"]
    assert judged.equals(model.diagnose(week).rows["time", "state", "score"])
    assert set(judged["state"][-DAY:]) <= {"sensor_fault", "unknown_fault"}
    assert set(jobs[-1].events["id"]) & set(jobs[-3].events["id"])


def test_a_job_without_new_rows_never_looks_healthy(sqlite, model, offnormal, tmp_path):
    model.save(tmp_path / "plant.offnormal")
    week, results = faulty_week(), tmp_path / "results"

    def job(status):
        options = "-o", results, "--state", tmp_path / "state", "--config", sqlite.config, "--fail-on-fault"
        return offnormal("diagnose", tmp_path / "plant.offnormal", sqlite.query(), *options, status=status).stdout

    sqlite.add(week[:DAY])
    model.diagnose(sqlite.query(), state=tmp_path / "state", asset="plant", config=sqlite.config)
    assert "no new rows after 2024-03-01 23:50" in job(status=4)
    sqlite.add(week[DAY:])
    printed = job(status=3)
    written = {path: path.read_bytes() for path in results.iterdir()}
    assert "no new rows" in job(status=3)  # the event is still open
    assert written == {path: path.read_bytes() for path in results.iterdir()}
    kept = [printed.encode(), *written.values(), *(path.read_bytes() for path in (tmp_path / "state").iterdir())]
    assert not any(b"hidden plant" in content for content in kept)


def test_a_query_that_only_repeats_judged_rows_has_no_new_rows(sqlite, model, tmp_path):
    sqlite.add(plant(1))
    query, options = sqlite.query(WIDE.replace(">", ">=")), {"state": tmp_path / "state", "config": sqlite.config}
    model.diagnose(query, **options)
    with pytest.raises(offnormal.NoNewRows):
        model.diagnose(query, **options)


def test_a_query_that_reaches_back_fetches_the_rows_that_were_stored_late(sqlite, model, tmp_path):
    query = sqlite.query(WIDE.replace("time > :since", "time > datetime(:since, '-1 day')"))
    days, options = plant(2), {"state": tmp_path / "state", "config": sqlite.config}
    late = days[40:80]
    sqlite.add(days[:DAY].join(late, on="time", how="anti"))
    first = model.diagnose(query, **options)
    sqlite.add(pl.concat([late, days[DAY:]]))
    second = model.diagnose(query, **options)
    assert sorted([*first.rows["time"], *second.rows["time"]]) == [time.isoformat() for time in days["time"]]


def test_a_fleet_runs_its_queries_every_night(sqlite, model, save, tmp_path):
    save(WIDE, "assets/pump/rows.sql")
    model.save(tmp_path / "models/pump.offnormal")
    (job,) = diagnose_jobs(
        tmp_path / "models", tmp_path / "assets", tmp_path / "results", config=sqlite.config
    ).values()
    for day in plant(2).iter_slices(DAY):
        sqlite.add(day)
        assert job()[0]["rows"] == DAY
    assert job()[0]["unwatched"] == "Its query has no new rows"


def test_only_rows_after_since_are_fetched(historian):
    historian.add(plant(3))
    assert len(historian.read()) == 3 * DAY
    assert len(historian.read(since=START + timedelta(days=2))) == DAY - 1
    assert len(historian.read(start="2024-03-03")) == DAY
    with pytest.raises(offnormal.NoNewRows, match="no new rows after 2024-03-03 23:50"):
        historian.read(since=START + timedelta(days=3, minutes=-10))


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Denver"])
def test_since_suits_local_times(historian, zone):
    historian.add(plant(2))
    since = (START + timedelta(days=1)).replace(tzinfo=ZoneInfo(zone))
    assert historian.read(since=since, timezone=zone).time[0] == since.timestamp() + 600


def test_since_suits_times_with_a_zone(postgres):
    postgres.add(plant(2))
    query = "SELECT * FROM (SELECT time AT TIME ZONE 'UTC' AS time, flow FROM plant) zoned WHERE time > :since"
    since = (START + timedelta(days=1)).replace(tzinfo=ZoneInfo("Asia/Tokyo"))
    for text in (query, f"{query}::timestamptz"):
        assert postgres.read(text, since=since).time[0] == since.timestamp() + 600


def test_since_is_a_count_where_the_times_are(historian):
    historian.run("CREATE TABLE counted (time bigint, flow real)")
    historian.run("INSERT INTO counted VALUES (1700000000000, 1), (1700000060000, 5), (1700000120000, 2)")
    query, since = "SELECT * FROM counted WHERE time > :since", datetime.fromtimestamp(1700000000, UTC)
    assert historian.read(query, since, time_format="epoch", time_unit="ms").values.tolist() == [[5], [2]]


def test_words_among_sqlites_numbers_are_missing_data(sqlite):
    sqlite.add(plant(1))
    sqlite.run("UPDATE plant SET flow = 'Bad Input' WHERE time < '2024-03-01 00:20'")
    np.testing.assert_array_equal(sqlite.read().values[:, 0], [np.nan, np.nan, *plant(1)["flow"][2:]])


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM plant",
        "SELECT 1; DELETE FROM plant",
        "WITH one AS (SELECT 1) DELETE FROM plant RETURNING time, flow",
        "WITH gone AS (DELETE FROM plant RETURNING *) SELECT * FROM gone",
    ],
)
def test_a_query_cannot_write(historian, query):
    historian.add(plant(1))
    with pytest.raises(InputError, match=r"plant\.sql"):
        historian.read(query)
    assert historian.run("SELECT count(*) FROM plant") == [(DAY,)]


def test_a_function_cannot_write_either(postgres):
    postgres.run("CREATE SEQUENCE counter")  # no rollback would undo its step
    with pytest.raises(InputError, match="read-only"):
        postgres.read("SELECT nextval('counter') AS a")


def test_a_query_that_is_cut_off_gives_no_rows(historian, monkeypatch):
    monkeypatch.setattr(limits, "FETCHED", 200)
    historian.add(plant(3))
    query = historian.query(historian.cut_off(WIDE, START + timedelta(days=2)))
    with pytest.raises(InputError, match=CUT_OFF):
        next(reader.stream(query, reader.ReadSettings(database=historian.address)))


def test_a_missing_sqlite_file_is_neither_made_nor_named(save, tmp_path):
    with pytest.raises(InputError, match="unable to open") as raised:
        offnormal.read(save(WIDE, "plant.sql"), database=f"sqlite:///{tmp_path / 'hidden.db'}")
    assert "hidden" not in str(raised.value) and not (tmp_path / "hidden.db").exists()


@pytest.mark.parametrize("wrong", [{"password": "not-the-one"}, {"database": "elsewhere"}])
def test_a_refused_connection_tells_no_part_of_the_address(postgres, wrong):
    url = postgres.url.set(**wrong)
    with pytest.raises(InputError, match=r"authentication failed|does not exist") as raised:
        offnormal.read(postgres.query(), database=url.render_as_string(hide_password=False))
    message = str(raised.value).removeprefix(str(postgres.query()))
    for part in (url.username, url.password, url.host, url.port, url.database, "127.0.0.1"):
        assert str(part) not in message


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("", "name its database"),
        ('database = "postgresql://me:hunter2@plant/history"', "a secret stays out of this file"),
        ('database = { env = "OFFNORMAL_UNSET" }', "OFFNORMAL_UNSET is empty or not set"),
        ('database = { file = "address.txt" }', "no address such as"),
        ('database = { url = "hunter2" }', "VARIABLE"),
    ],
)
def test_a_wrong_database_setting_is_named_but_not_shown(save, setting, cause):
    save("hunter2", "address.txt")
    with pytest.raises(InputError, match=cause) as raised:
        offnormal.read(save(WIDE, "plant.sql"), config=save(f"[read]\n{setting}\n", "plant.toml"))
    assert "hunter2" not in str(raised.value)


def test_a_model_does_not_store_the_address(sqlite, tmp_path):
    sqlite.add(plant(7))
    offnormal.fit(sqlite.query(), database=sqlite.address, watch="process").save(tmp_path / "plant.offnormal")
    with zipfile.ZipFile(tmp_path / "plant.offnormal") as stored:
        assert not any(b"sqlite" in stored.read(name) or b"hidden" in stored.read(name) for name in stored.namelist())


def test_the_query_beside_an_export_is_skipped_until_a_database_is_named(save, tmp_path):
    save(plant(1).write_csv())
    save(WIDE, "export.sql")
    (run,) = reader.read(tmp_path)
    assert any("export.sql is a query" in note for note in run.notes)


PEAK = """
import json, re, sys
from offnormal import reader
reader.limits.KEPT = reader.limits.BLOCK = 100_000
for path in sys.argv[1:]:
    rows = sum(map(len, reader.stream(path, reader.ReadSettings(database={"env": "HISTORIAN"}))))
    print(json.dumps([rows, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="measures memory as Linux does")
def test_ten_times_the_rows_take_no_more_memory(historian, save):
    columns = ", ".join(f"i * {factor} % 97 + 0.5 AS tag{factor}" for factor in range(2, 11))
    counting = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {} - 1)"
    queries = [save(f"{counting.format(n)} SELECT i AS time, {columns} FROM n", f"{n}.sql") for n in (40_000, 400_000)]
    done = subprocess.run([sys.executable, "-c", PEAK, *queries], capture_output=True, text=True, check=True)
    (few, small), (many, large) = map(json.loads, done.stdout.splitlines())
    assert (few, many) == (40_000, 400_000)
    assert large - small < 15  # MB. The further rows are 29 MB as numbers, and over 100 MB as they come
