import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from offnormal import fit
from offnormal.core.run import Clock
from offnormal.reader import format_time, time_text

CONFIG = """
limits = { batch = 1000, body_bytes = 1000000 }
assets.brief.silence_s = 0.5
assets.idle = {}
assets.patient.hold_s = 420
assets.hasty.wait_s = 0.2
"""


@pytest.fixture(scope="module")
def service(serve_module, reactor):
    return serve_module(reactor.model, f"{CONFIG}\nassets.tagged.tags = {{ '{reactor.channels[0]}' = 'FI-101.PV' }}")


def shifted(sample, **step):
    return sample | {"time": (datetime.fromisoformat(sample["time"]) + timedelta(**step)).isoformat()}


def test_a_tennessee_eastman_run_gives_the_rows_and_events_of_diagnose(serve, eastman, command):
    service = serve(eastman.model)
    eastman.check_rows([row for sample in eastman.samples for row in service.send("single", [sample])])
    eastman.check_events(service.events("single"))
    assert "unit: 960 samples" in command("replay", eastman.file, "--to", service.link)
    eastman.check_rows(service.rows("unit"))


@settings(max_examples=8)
@given(cuts=st.lists(st.integers(1, 699), unique=True, max_size=12), overlap=st.integers(0, 30))
def test_any_batching_with_repeats_gives_the_rows_of_diagnose(service, reactor, cuts, overlap):
    edges = [0, *sorted(cuts), len(reactor.samples)]
    for start, stop in pairwise(edges):
        service.send("batched", reactor.samples[max(0, start - overlap) : stop][::-1])
    reactor.check_rows(service.rows("batched"))
    reactor.check_events(service.events("batched")[: len(reactor.events)])
    assert service.http.delete("/v1/assets/batched").status_code == 204


def test_requests_that_come_together_give_the_rows_of_diagnose(service, reactor):
    def play(asset):
        rows = []
        for start in range(0, 250, 10):
            assert service.post(asset, [reactor.samples[start] | {"time": "soon"}]).status_code == 422
            rows += service.send(asset, reactor.samples[start : start + 10])
        return rows

    with ThreadPoolExecutor(6) as pool:
        for rows in pool.map(play, ["one", "two", "three"] * 2):  # each asset has two sources
            reactor.check_rows(rows, 250)


def test_a_retry_gets_the_same_answer_and_changes_nothing(service, reactor):
    first = service.send("retried", reactor.samples[:300])
    before = service.events("retried"), service.get("assets/retried")
    assert service.send("retried", reactor.samples[:300]) == first
    assert (service.events("retried"), service.get("assets/retried")) == before
    other = reactor.samples[299] | {"values": dict.fromkeys(reactor.channels, 0)}
    assert service.post("retried", [other]).json() == {"rows": first[-1:], "dropped": {"late": 1}}
    reactor.check_rows(first + service.send("retried", reactor.samples[300:]))


def test_a_late_sample_makes_no_row_and_changes_none(service, reactor):
    service.send("late", reactor.samples[:100])
    late = shifted(reactor.samples[90], seconds=20) | {"values": dict.fromkeys(reactor.channels, 0)}
    assert service.post("late", [late]).json() == {"rows": [], "dropped": {"late": 1}}
    assert service.get("assets/late")["dropped"] == {"late": 1}
    assert service.metric('dropped_total{asset="late",cause="late"}') == 1
    assert "'late': 1 dropped so far as late" in service.log
    service.send("late", reactor.samples[100:])
    reactor.check_rows(service.rows("late"))


@pytest.mark.parametrize(("asset", "held"), [("partial", 0), ("patient", 7)])
def test_a_restless_channel_that_is_left_out_is_missing_or_held_as_set(service, reactor, asset, held):
    name = reactor.channels[1]
    partial = [s | {"values": {k: v for k, v in s["values"].items() if k != name}} for s in reactor.samples[20:28]]
    service.send(asset, reactor.samples[:20] + partial)
    measured = service.get(f"assets/{asset}/trend", channel=name, limit=8)["channels"][0]["measured"]
    assert measured == [reactor.samples[19]["values"][name]] * held + [None] * (8 - held)


def test_partial_samples_of_a_healthy_plant_give_the_rows_of_a_file_with_empty_cells(serve, tmp_path):
    rng = np.random.default_rng(0)
    flow = 100 + 10 * np.sin(np.arange(1500) / 10) + rng.normal(size=1500) / 10
    table = pl.DataFrame({"flow": flow, "power": 3 * flow + rng.normal(size=1500) / 10})
    table = table.with_columns(analyser=rng.normal(size=250).repeat(6))
    model = fit(table[:1200], watch="process")
    model.save(tmp_path / "plant.offnormal")
    new = table[1200:].with_columns(
        pl.when(pl.Series(rng.random(300) > 0.3)).then("flow"), pl.when(pl.int_range(300) % 6 == 0).then("analyser")
    )
    values = [{name: value for name, value in row.items() if value is not None} for row in new.iter_rows(named=True)]
    rows = serve(tmp_path / "plant.offnormal").send("unit", [{"time": t, "values": v} for t, v in enumerate(values)])
    assert {row["state"] for row in rows} == {"warming_up", "normal"}
    assert [row["score"] for row in rows] == pytest.approx(model.diagnose(new).rows["score"].to_list(), abs=1e-3)


def test_a_row_waits_for_its_tags_but_not_for_ever(service, reactor, until):
    first, *rest = reactor.samples[0]["values"].items()
    assert service.send("hasty", [reactor.samples[0] | {"values": dict(rest)}]) == []
    until(lambda: service.rows("hasty"))
    assert service.get("assets/hasty/trend", channel=first[0])["channels"][0]["measured"] == [None]


def test_samples_of_one_time_in_a_batch_make_one_row(service, reactor):
    pieces = [s | {"values": {name: s["values"][name]}} for s in reactor.samples[:70] for name in reactor.channels]
    reactor.check_rows(service.send("pieces", pieces), 70)


def test_names_match_as_in_files_and_by_the_tags_of_the_settings(service, reactor):
    def renamed(values):
        first, *rest = values.items()
        return {"FI-101.PV": first[1], "operator": "Bad Input"} | {f" {k.upper()}": v for k, v in rest[::-1]}

    reactor.check_rows(service.send("tagged", [s | {"values": renamed(s["values"])} for s in reactor.samples]))


def test_values_and_units_are_read_as_in_files(serve, tmp_path):
    noise = np.random.default_rng(0).normal(size=(2, 300)).round(3)
    table = pl.DataFrame({"Power [W]": 900 + noise[0], "T": noise[1], "t": noise.sum(0)})
    table.write_csv(tmp_path / "unit.csv", separator=";", decimal_comma=True)
    fit(tmp_path / "unit.csv", decimal=",", watch="process").save(tmp_path / "plant.offnormal")
    service = serve(tmp_path / "plant.offnormal")
    sent = {"1,250": 1.25, "1.250": 1.25, "1,2 kW": 1200, "I/O Timeout": None, "-9999": None, -9999: None, "": None}
    service.send("unit", [{"time": i, "values": {"power": value, "t": 7}} for i, value in enumerate(sent)])
    trend = service.get("assets/unit/trend", channel=["Power [W]", "T", "t"])
    assert [channel["measured"] for channel in trend["channels"]] == [list(sent.values()), [None] * 7, [7] * 7]
    for values in ({"Power [hp]": 1.2}, {"Power": "5 V"}):
        assert service.post("unit", [{"time": 7, "values": values}]).json()["detail"][0]["loc"][3:] == list(values)


def test_seconds_since_1970_are_times_too(service, reactor):
    def seconds(text):
        stamp = datetime.fromisoformat(text)
        return stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()

    rows = service.send("epoch", [s | {"time": seconds(s["time"])} for s in reactor.samples])
    assert [(seconds(r["time"]), r["state"]) for r in rows] == [(seconds(r["time"]), r["state"]) for r in reactor.rows]


def test_state_words_and_row_numbers_give_the_rows_of_diagnose(serve, undated, command):
    service = serve(undated.model)
    undated.check_rows(service.send("words", undated.samples))
    command("replay", undated.file, "--to", service.link)
    undated.check_rows(service.rows("unit"))
    words = ["on", True, "Closed", 1, "ajar", "Bad Input"]
    service.send("words", [{"time": 900 + i, "values": {"valve": word}} for i, word in enumerate(words)])
    trend = service.get("assets/words/trend", channel="valve", limit=6)
    assert trend["channels"][0]["measured"] == [1, 1, 0, 1, 2, None]  # an unknown state is a reading
    service.send("words", [{"time": 906 + i, "values": {"flow": 5} if i else {"valve": "on"}} for i in range(9)])
    assert service.get("assets/words/trend", channel="valve", limit=9)["channels"][0]["measured"] == [1] * 9
    assert "period_s" in service.post("words", [{"time": "2024-01-01T00:00:00", "values": {"flow": 1}}]).text


@pytest.mark.parametrize("odd", ["fast", "jittered", "sentinels"])
def test_an_odd_file_sent_as_it_stands_gives_the_rows_of_diagnose(service, reactor, case, tmp_path, odd):
    table = pl.read_csv(reactor.file, try_parse_dates=True).fill_null(strategy="forward")
    row = pl.int_range(pl.len())
    seconds = {"fast": 20 * row, "jittered": 60 * row + row * 7 % 11}.get(odd, 60 * row)
    table = table.with_columns(time=pl.col("time").first() + pl.duration(seconds=seconds))
    if odd == "sentinels":
        name = reactor.channels[3]
        table = table.with_columns(pl.when(row.is_between(100, 110)).then(-9999).otherwise(name).alias(name))
    table.write_csv(tmp_path / "unit.csv")
    made = case(reactor.model, tmp_path / "unit.csv")
    made.check_rows([row for start in range(0, 700, 7) for row in service.send(odd, made.samples[start : start + 7])])


def test_a_source_slower_than_the_model_is_refused_until_it_speeds_up(service, reactor):
    service.send("slow", reactor.samples[:16:2])
    refused = service.post("slow", reactor.samples[16:30:2])
    assert refused.status_code == 422 and "period is 60" in refused.text
    assert len(service.rows("slow")) == 8
    assert len(service.send("slow", reactor.samples[29:31])) == 2


@pytest.mark.parametrize(("minutes", "count"), [(45, 1), (480, 2), (4320, 1)])
def test_samples_from_a_clock_that_leapt_are_withdrawn(service, reactor, minutes, count):
    name = f"leap-{minutes}"
    service.send(name, reactor.samples[:180])
    assert service.post(name, [shifted(reactor.samples[180], days=30000)]).status_code == 422
    for sample in reactor.samples[180 : 180 + count]:
        assert service.send(name, [shifted(sample, minutes=minutes)])
    assert service.post(name, reactor.samples[180:181]).json()["dropped"] == {"clock": count}
    service.send(name, reactor.samples[181:])
    reactor.check_rows(service.rows(name))
    reactor.check_events(service.events(name))


def test_a_wrong_first_sample_does_not_lock_the_asset_out(service, reactor):
    service.send("leap-first", [shifted(reactor.samples[0], days=30000)])
    reactor.check_rows(service.send("leap-first", reactor.samples))


def test_a_clock_that_is_set_back_is_followed_and_a_second_playing_is_not(service, reactor):
    service.send("back", reactor.samples[:120])
    for sample in reactor.samples[10:20]:
        assert service.post("back", [sample]).json()["dropped"] == {}
    answers = [service.send("back", [shifted(sample, hours=-1)]) for sample in reactor.samples[120:130]]
    assert [row["time"] for (row,) in answers[2:]] == [row["time"] for row in reactor.rows[62:70]]
    assert (len(service.rows("back")), service.get("assets/back")["dropped"]) == (70, {"late": 2, "clock": 58})


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"time": "yesterday"}, ["time"]),
        ({"time": None}, ["time"]),
        ({"time": True}, ["time"]),
        ({"time": -5}, ["time"]),
        ({"time": float("nan")}, ["time"]),
        ({"values": [1, 2]}, ["values"]),
        ({"values": {}}, ["values"]),
        ({"values": {"no such tag": 1}}, ["values"]),
        *(({"value": value}, ["values", 0]) for value in ("high", [1], {"v": 1}, float("inf"), 10**400)),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_bad_sample_is_named_and_its_batch_changes_nothing(service, reactor, change, field):
    if "value" in change:
        change, field = {"values": {reactor.channels[0]: change["value"]}}, ["values", reactor.channels[0]]
    body = json.dumps({"samples": [*reactor.samples[:2], reactor.samples[2] | change]})
    answer = service.http.post("/v1/assets/bad/samples", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == 422
    assert answer.json()["detail"][0]["loc"] == ["samples", 2, *field]
    assert service.http.get("/v1/assets/bad").status_code == 404


@example(seconds=840510491, fraction=0.153, clock=Clock("numeric"))
@example(seconds=0, fraction=0.1 + 0.2, clock=Clock("numeric"))
@given(
    seconds=st.integers(0, 2**31),
    fraction=st.sampled_from([0, 0.5, 0.05, 0.123456, 0.00025, 0.1 + 0.2]),
    clock=st.sampled_from([Clock("numeric"), *(Clock("dated", z) for z in (None, "UTC", "-03:30", "Europe/Berlin"))]),
)
def test_one_time_is_spelled_as_in_rows_csv(seconds, fraction, clock):
    assert time_text(seconds + fraction, clock) == format_time(np.array([seconds + fraction]), clock)[0]


def test_a_large_batch_or_body_is_refused(service, reactor):
    assert service.post("large", reactor.samples[:1] * 1001).status_code == 413
    assert service.post("large", [reactor.samples[0] | {"padding": "x" * 1_000_000}]).status_code == 413
    assert service.http.post("/v1/assets/large/samples", content=iter([b" " * 600_000] * 2)).status_code == 413
    assert service.http.get("/v1/assets/large").status_code == 404


def test_a_silent_source_has_no_data_even_if_it_repeats_itself(service, reactor, until):
    assert service.get("assets/idle")["state"] == "no_data"
    assert service.send("brief", reactor.samples[:140])[-1]["state"] == "normal"
    until(lambda: service.send("brief", reactor.samples[139:140]) and service.get("assets/brief")["state"] == "no_data")
    assert service.metric('asset_state{asset="brief",state="normal"}') == 0
    assert service.metric('asset_state{asset="brief",state="no_data"}') == 1


def test_an_event_is_acknowledged_once(service, reactor):
    service.send("seen", reactor.samples)
    (event,) = service.get("events", asset="seen", open=True)["events"]
    assert event["evidence"]
    assert service.get("assets/seen")["unacknowledged"] == 1
    route = f"/v1/events/{event['id']}/acknowledge"
    first = service.http.post(route, json={"note": "on my way"}).json()
    assert first["acknowledged"]
    assert service.http.post(route).json() == first == service.events("seen")[0]
    assert service.get("assets/seen")["unacknowledged"] == 0
    assert service.http.post("/v1/events/999999/acknowledge").status_code == 404


def test_metrics_keep_an_assets_name_as_text(service, reactor):
    name = 'Kühler "2"} \\n +#'
    service.send(name, reactor.samples)
    families = {family.name: family for family in text_string_to_metric_families(service.http.get("/metrics").text)}
    of = {key: [s.value for s in family.samples if s.labels == {"asset": name}] for key, family in families.items()}
    assert of["offnormal_asset_open_events"] == [1]
    assert 0 < of["offnormal_asset_last_sample_timestamp_seconds"][0] <= time.time()
    assert families["offnormal_rows"].samples[0].value >= len(reactor.rows)


def test_replay_says_why_it_cannot_play(service, reactor, command, tmp_path, free_port):
    (tmp_path / "other.csv").write_text("time,x,y\n2024-01-01T00:00:00,1,2\n2024-01-01T00:01:00,2,3\n")
    assert "none of the model's" in command("replay", tmp_path / "other.csv", "--to", service.link, status=2)
    nobody = f"http://127.0.0.1:{free_port()}"
    assert "does not answer" in command("replay", reactor.file, "--to", nobody, status=2)


def test_schemathesis_finds_no_server_error(serve, reactor):
    service = serve(reactor.model)
    service.send("unit", reactor.samples)
    schema = schemathesis.openapi.from_url(f"{service.url}/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 10
    session = requests.Session()  # one connection for all
    session.trust_env = False
    for operation in sorted(operations, key=lambda operation: operation.method.upper() == "DELETE"):
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @settings(max_examples=40, suppress_health_check=list(HealthCheck))
        @given(case=st.one_of(modes), real=st.booleans())
        def check(case, real):
            if real and "asset" in (case.path_parameters or {}):
                case.path_parameters["asset"] = "unit"
            case.call_and_validate(
                session=session,
                headers={"Authorization": f"Bearer {service.token}"},
                checks=[not_a_server_error, response_schema_conformance],
            )

        check()
    session.close()


ANYTHING = st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=5)


@settings(max_examples=150)
@given(data=st.data())
def test_odd_readings_of_real_channels_give_no_server_error(service, reactor, data):
    times = st.sampled_from([s["time"] for s in reactor.samples]) | st.datetimes().map(str) | ANYTHING
    values = st.dictionaries(st.sampled_from(reactor.channels), st.floats(allow_infinity=False) | ANYTHING, min_size=1)
    body = json.dumps(
        {"samples": data.draw(st.lists(st.fixed_dictionaries({"time": times, "values": values}), max_size=2))}
    )
    answer = service.http.post("/v1/assets/odd/samples", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code in (200, 422)
    json.loads(answer.text, parse_constant=pytest.fail)
    assert service.http.get("/v1/assets/odd/trend").status_code in (200, 404)
