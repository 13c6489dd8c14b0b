"""Faults that stay within a plant's usual range, or that a plant's habits could hide."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from spine.plants import alarmed, changed, machine, minute, timed, wander

import offnormal
from offnormal.method.engine import Engine

HISTORY, ONSET = 3000, 500
TEN_MINUTES = timedelta(minutes=10)


def events(table, faults, **settings):
    """Learn the first rows of a table, and diagnose the rest with these readings from ONSET on."""
    model = offnormal.fit(table[:HISTORY], **settings)
    assert model.diagnose(table[HISTORY:]).events.is_empty()
    return [model.diagnose(changed(table[HISTORY:], ONSET, **fault)).typed().events.to_dicts() for fault in faults]


def channels(event):
    return [one["channel"] for one in event["evidence"]]


@pytest.fixture(scope="module")
def model():
    return offnormal.fit(machine(6000, 0))


@pytest.mark.parametrize("ramp", [1, 100])
def test_half_a_standard_deviation_is_found_and_stays_open(model, ramp):
    size = machine(6000, 0)["current"].std() / 2
    later = machine(3000, 1).with_columns(pl.col("current") + size * ((pl.int_range(3000) - 500) / ramp).clip(0, 1))
    (event,) = model.diagnose(later).events.to_dicts()
    assert (event["sensors"], event["cleared"]) == ("current", None) and minute(event["raised"]) < 500 + ramp + 10


def test_one_spike_raises_no_alarm(model):
    assert model.diagnose(changed(machine(600, 1), 300, 301, flow=5000.0)).events.is_empty()


def test_a_standing_alarm_hides_no_new_one(model):
    hot = changed(machine(1500, 1), 200, bearing=pl.col("bearing") + 9, oil=pl.col("oil") + 7)
    first, second = model.diagnose(changed(hot, 900, flow=pl.col("flow") - 40)).typed().events.to_dicts()
    assert set(channels(first)[:2]) == {"bearing", "oil"} and first["cleared"] == second["raised"]
    assert channels(second)[0] == "flow" and {"bearing", "oil"} <= set(channels(second))
    assert second["cleared"] is None


def test_an_event_that_follows_a_standing_one_has_an_onset_of_its_own(model):
    dead = changed(machine(2000, 1), 200, current=pl.lit(0.0))
    passing = pl.int_range(pl.len()).is_between(900, 960)
    table = dead.with_columns(pl.col("bearing") + 9 * passing, pl.col("oil") + 7 * passing)
    first, second, *_ = model.diagnose(table).typed().events.to_dicts()
    assert (second["onset"] - first["onset"]).total_seconds() / 60 == pytest.approx(700, abs=10)


def test_an_accept_leaves_the_model_as_sharp_at_both_levels(model):
    def moved(rows, seed):
        return machine(rows, seed).with_columns(pl.col("bearing") - 12)

    accepted = model.accept(moved(1000, 1))
    assert accepted.summary.detectable == model.summary.detectable
    for name, size in accepted.summary.detectable.items():
        for table in (machine(900, 2), moved(900, 2)):
            rows = accepted.diagnose(changed(table, 500, **{name: pl.col(name) + 1.2 * size})).rows
            assert alarmed(rows[:500]) == 0 and alarmed(rows[600:]) > 0.9, name


def solar(rows=4000):
    rng, hour = np.random.default_rng(3), np.arange(rows) % 144 / 6
    sun = 900 * np.where(np.abs(hour - 12) < 6, np.cos((hour - 12) / 12 * np.pi), 0)
    sun *= (0.8 + 0.1 * wander(rng, rows, 80)).clip(0.2, 1)
    air = 14 + 4 * np.cos((hour - 15) / 12 * np.pi) + 2 * wander(rng, rows, 150)
    direct = sun / 8 * rng.normal(1, 0.01, rows)
    readings = {
        "sun": sun * rng.normal(1, 0.01, rows),
        "air": air + rng.normal(0, 0.1, rows),
        "panel": air + sun / 35 + rng.normal(0, 0.3, rows),
        "direct": direct,
        "grid": direct * rng.normal(0.96, 0.003, rows),
    }
    return timed(rows, TEN_MINUTES, **readings)


def test_a_solar_plant_that_loses_output_has_one_event_on_the_power_through_the_nights():
    losses = [{name: pl.col(name) * left for name in ("direct", "grid")} for left in (0.8, 0.5, 0.0)]
    for (event,) in events(solar(), losses, inputs=["sun", "air"]):
        assert event["cleared"] is None and channels(event)[0] in ("direct", "grid")


def test_a_loop_that_misses_its_setpoint_alarms_and_a_new_setpoint_does_not():
    setpoint = np.repeat(np.random.default_rng(1).choice([40.0, 43, 45], 40), 100)
    value = pl.Series(setpoint).ewm_mean(alpha=0.3) + np.random.default_rng(2).normal(0, 0.1, 4000)
    table = machine(4000, 0).with_columns(setpoint=setpoint, value=value)
    (found,) = events(table, [{"value": pl.col("value") - 3}], inputs="setpoint")
    assert channels(found[0])[0] == "value" and found[-1]["cleared"] is None


def test_an_input_that_leaves_its_history_blinds_no_other_channel():
    model = offnormal.fit(machine(3000, 0).with_columns(setpoint=7.1), inputs="setpoint")
    later = changed(machine(1000, 1).with_columns(setpoint=7.2), 500, oil=pl.col("oil") + 3)
    assert model.diagnose(later).events.select("sensors", "cleared").rows() == [("oil", None)]


def test_weather_that_freezes_at_a_rail_or_is_far_off_stays_open():
    rng = np.random.default_rng(4)
    table = timed(
        4000,
        TEN_MINUTES,
        wind=(4 + 2.5 * wander(rng, 4000, 30) + rng.normal(0, 0.1, 4000)).clip(0),
        humidity=(85 + 9 * wander(rng, 4000, 40) + rng.normal(0, 0.5, 4000)).clip(max=100),
        pressure=1005 + 6 * wander(rng, 4000, 300),
    )
    faults = [{"wind": 0.0}, {"humidity": 100.0}, {"pressure": pl.col("pressure") - 100}]
    for fault, found in zip(faults, events(table, faults), strict=True):
        assert (channels(found[-1]), found[-1]["cleared"]) == (list(fault), None)


def test_a_line_that_a_historian_drew_across_an_outage_is_not_health(model):
    table, row = machine(800, 1), pl.int_range(800)
    drawn = {name: pl.when(~row.is_between(300, 500)).then(name).interpolate() for name in model.channels}
    rows = model.diagnose(table.with_columns(**drawn)).rows
    assert set(rows["state"][340:500]) == {"sensor_fault"} and alarmed(rows[600:]) == 0


@pytest.mark.parametrize("frozen", [["bearing"], ["load", "outside", "current", "flow", "bearing", "oil"]], ids=len)
def test_readings_that_freeze_on_whole_numbers_are_not_taken_for_rounding(model, frozen):
    table = machine(600, 1)
    rows = model.diagnose(changed(table, 300, **{name: float(round(table[name][299])) for name in frozen})).rows
    assert set(rows["sensors"][340:]) == {"|".join(frozen)}


def test_a_fault_is_found_while_the_channel_that_backs_it_is_missing(model):
    later = changed(machine(900, 1).with_columns(outside=None), 500, bearing=pl.col("bearing") + 6)
    rows = model.diagnose(later).rows
    assert alarmed(rows[:500]) == 0 and alarmed(rows[520:]) == 1


def test_a_state_that_the_history_never_had_is_an_event():
    table = machine(4000, 0).with_columns(mode=pl.Series(np.where(np.arange(4000) // 70 % 2, "AUTO", "HAND")))
    ((event,),) = events(table, [{"mode": pl.lit("TRIP")}])
    assert (event["state"], channels(event)[0], event["cleared"]) == ("unknown_fault", "mode", None)


def alike(rows, seed, channels="abcde"):
    """Channels about 50 that share one movement."""
    rng = np.random.default_rng(seed)
    shared = 50 + rng.normal(size=rows)
    return pl.DataFrame({name: shared + 0.2 * rng.normal(size=rows) for name in channels})


def dated(table, step=timedelta(minutes=1)):
    return timed(len(table), step, **table.to_dict())


@pytest.fixture(scope="module")
def five():
    return offnormal.fit(dated(alike(1000, 0)), channel={"a": {"priority": "high", "valid": (0, 100)}})


@pytest.mark.parametrize("unit", [1e-4, 1.0])
def test_small_readings_are_not_taken_for_rounded_ones(unit):
    model = offnormal.fit(dated(alike(600, 0, "abc") * unit))
    rows = model.diagnose(dated((alike(300, 1, "abc") - 45) * unit)).rows
    assert (rows["state"][20:] != "normal").all()


@pytest.mark.parametrize("later", [34, 38, 42])
@pytest.mark.parametrize("slope", [0.4, 0.7, 1.0])
def test_a_second_sensor_that_leaps_and_then_creeps_gives_the_same_events_live(five, later, slope):
    table = changed(dated(alike(300, 1)), 100, c=pl.col("c") + 20)
    table = changed(table, 100 + later, b=pl.col("b") + 6 + slope * (pl.int_range(300) - 100 - later))
    monitor, live = five.monitor(), {}
    for sample in table.to_dicts():
        monitor.update(sample, sample["time"])
        live |= {monitor.event.number: monitor.event} if monitor.event else {}
    assert len(five.diagnose(table).events) == len(live)


def test_a_noisy_sensor_clears_while_it_reads_in_every_second_row(five):
    values = alike(1000, 1).to_numpy().copy()
    values[100:200, 1] += 2 * np.random.default_rng(2).normal(size=100)
    values[200::2, 1] = np.nan
    state = Engine(five.diagnoser).advance(60.0 * np.arange(1000), values).state
    assert state[150:200].all() and not state[-200:].any()


def test_an_impossible_reading_of_a_channel_with_high_priority_is_urgent(five):
    assert five.diagnose(changed(dated(alike(200, 1)), 100, a=999.0)).events["severity"].to_list() == ["urgent"]


def test_a_short_accept_leaves_a_frozen_sensor_as_easy_to_see():
    def held(rows, seed):
        return dated(alike(rows, seed).with_columns(pl.col("a").gather(pl.int_range(rows) // 12 * 12)))

    model = offnormal.fit(held(1200, 0))
    frozen = changed(held(300, 2), 100, a=50.0)
    assert (model.accept(held(10, 1)).diagnose(frozen).rows["sensors"][180:] == "a").all()


def test_a_new_state_is_not_accepted_in_vain():
    valve = pl.Series("valve", np.where(np.arange(600) // 20 % 2, "OPEN", "SHUT"))
    model = offnormal.fit(dated(alike(600, 0).with_columns(valve)))
    with pytest.raises(offnormal.InputError, match="'valve' is in a state that its history never had"):
        model.accept(dated(alike(100, 1).with_columns(valve=pl.lit("MANUAL"))))


@pytest.mark.parametrize("days", [3, 5])
def test_a_few_bad_days_of_a_daily_history_are_not_learned(days):
    def upset(table, start):
        return changed(dated(table, timedelta(days=1)), start, a=pl.col("a") + 15, b=pl.col("b") + 15)

    model = offnormal.fit(upset(alike(1000, 0), 1000 - days))
    assert (model.diagnose(upset(alike(100, 1), 50)).rows["state"][60:] != "normal").all()


def test_a_plant_that_stands_at_zero_is_not_taken_for_a_rounded_one():
    model = offnormal.fit(dated(alike(1000, 0) / 100))
    rows = model.diagnose(changed(dated(alike(500, 1) / 100), 200, 225, **dict.fromkeys("abcde", 0.0))).rows
    assert alarmed(rows[205:225]) == 1 and alarmed(rows[245:]) == 0


def test_a_second_problem_that_has_passed_stays_in_its_event(model):
    table = changed(machine(3000, 1), 300, outside=16.03)
    result = model.diagnose(changed(table, 800, 900, flow=pl.col("flow") - 150, current=pl.col("current") + 10))
    first, second = result.typed().events.to_dicts()
    assert (first["state"], second["state"]) == ("sensor_fault", "unknown_fault")
    assert set(channels(second)[:2]) == {"flow", "current"}


def test_channels_that_come_to_rest_with_a_frozen_one_are_not_blamed_for_it():
    def solar(days, seed):
        rng, rows = np.random.default_rng(seed), 144 * days
        sun = 1000 * (-np.cos(2 * np.pi * np.arange(rows) / 144)).clip(0) * rng.uniform(0.6, 1, days).repeat(144)
        shares = {"sun": 1, "east": 0.01, "south": 0.01, "west": 0.01}
        readings = {name: share * sun * rng.normal(1, 0.01, rows) for name, share in shares.items()}
        return timed(rows, TEN_MINUTES, **readings)

    rows = offnormal.fit(solar(40, 0)).diagnose(changed(solar(10, 1), 500, sun=pl.col("sun") + 100)).rows
    assert set(rows["sensors"]) == {"", "sun"}
