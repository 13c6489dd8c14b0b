"""Plants that are not steady, tidy or linear, and histories that are not clean."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from spine.plants import START, alarmed, changed, machine, minute, pump, timed, upset, valve_rig

import offnormal


@pytest.fixture(scope="module")
def model():
    return offnormal.fit(machine(6000, 0))


def test_a_dropout_of_every_channel_is_one_short_event_and_blames_no_sensor_afterwards(model):
    result = model.diagnose(changed(machine(600, 1), 100, 103, **dict.fromkeys(model.channels, 0.0)))
    (event,) = result.events.to_dicts()
    assert (minute(event["onset"]), event["sensors"]) == (100, "")
    assert minute(event["cleared"]) < 115


@pytest.mark.parametrize("rows", [np.arange(20, 6000, 40), np.arange(3000, 3150)], ids=["scattered", "together"])
def test_zeros_in_the_history_blind_no_channel(model, rows):
    history = machine(6000, 0).with_columns(pl.col("current") * ~pl.int_range(6000).is_in(rows.tolist()))
    marred = offnormal.fit(history)
    assert marred.summary.detectable["current"] == pytest.approx(model.summary.detectable["current"], rel=0.1)
    assert "150 stray readings of 'current'" in " ".join(marred.summary.notes)


def test_bursts_of_rows_are_judged():
    def bursts(table):
        return table.filter(pl.int_range(pl.len()) % 60 < 8)

    model = offnormal.fit(bursts(machine(6000, 0)))
    rows = model.diagnose(bursts(changed(machine(720, 1), 180, oil=pl.col("oil") + 25, flow=pl.col("flow") / 2))).rows
    assert set(rows["state"][2:24]) == {"normal"}
    assert alarmed(rows[30:]) == 1


@given(centre=st.floats(0, 360))
def test_an_angle_is_judged_alike_wherever_north_is(centre):
    def vanes(rows, seed, offset=0.0):
        rng = np.random.default_rng(seed)
        wind = centre + lfilter([7], [1, -0.99], rng.normal(size=rows))
        moved = {"a": offset * (np.arange(rows) >= 200), "b": 0, "c": 0}
        return timed(rows, **{name: (wind + by + rng.normal(0, 2, rows)) % 360 for name, by in moved.items()})

    model = offnormal.fit(vanes(1500, 0), channel={name: {"angle": True} for name in "abc"})
    (event,) = model.diagnose(vanes(400, 1, 40.0)).events.to_dicts()
    assert (event["sensors"], event["cleared"]) == ("a", None) and 200 < minute(event["raised"]) <= 204


def test_angles_that_pass_north_need_no_setting():
    rng = np.random.default_rng(0)
    wind = lfilter([7], [1, -0.99], rng.normal(size=3000))
    table = timed(3000, **{name: (wind + rng.normal(0, 2, 3000)) % 360 for name in "abc"})
    rows = offnormal.fit(table[:2000]).diagnose(changed(table, 2500, b=(pl.col("b") + 40) % 360)[2000:]).rows
    assert alarmed(rows[:500]) == 0 and set(rows["sensors"][504:]) == {"b"}


def test_rows_with_most_channels_missing_are_not_judged_and_clear_no_event(model):
    faulty = changed(machine(900, 1), 200, oil=pl.col("oil") + 25, bearing=pl.col("bearing") + 30)
    result = model.diagnose(changed(faulty, 400, 700, **dict.fromkeys(model.channels[1:])))
    assert set(result.rows["state"][400:700]) == {"no_data"}
    assert result.events["cleared"].to_list() == [None]


def test_an_alarm_stands_while_its_own_channel_is_missing(model):
    faulty = changed(changed(machine(600, 1), 200, bearing=pl.col("bearing") + 30), 400, bearing=None)
    assert alarmed(model.diagnose(faulty).rows[210:]) == 1


@pytest.mark.parametrize(("settings", "least"), [({}, 0.85), ({"settle": 0}, 0.99)])
def test_a_unit_that_starts_daily_is_judged_on_hourly_rows(settings, least):
    def days(count, seed):
        hour = pl.int_range(pl.len()) % 24
        return machine(24 * count, seed).with_columns(
            time=START + pl.duration(hours=pl.int_range(pl.len())), on=hour.is_between(7, 18).cast(int)
        )

    states = offnormal.fit(days(90, 0), run_when="on > 0", **settings).diagnose(days(30, 1)).rows["state"]
    assert (states.filter(states != "off") == "normal").mean() > least


def batches(count, seed, lag=0.0):
    """Fill, heat, hold and drain, with pauses of any length between."""
    rng, parts = np.random.default_rng(seed), []
    for _ in range(count):
        lengths = (rng.integers(10, 60), 15, 20, rng.integers(30, 50), 10)
        knots = np.cumsum([0, *lengths])
        at = np.arange(knots[-1])
        level, heat = np.interp(at, knots, [0, 0, 80, 80, 80, 0]), np.interp(at, knots, [20, 20, 20, 90, 90, 20])
        parts.append(np.column_stack([level, heat, 1 + heat**2 / 4000 + lag, 40.0 * (np.diff(level, append=0) > 0)]))
    values = np.concatenate(parts)
    values += rng.normal(0, [0.3, 0.3, 0.02, 0.2], values.shape)
    return timed(len(values), **dict(zip(("level", "heat", "pressure", "feed"), values.T, strict=True)))


def test_a_batch_process_is_as_quiet_as_its_fit_says():
    model = offnormal.fit(history := batches(60, 0))
    assert model.summary.false_alarms == 0 and model.summary.held_out > 1000
    assert model.diagnose(history).events.is_empty() and model.diagnose(batches(30, 1)).events.is_empty()
    assert alarmed(model.diagnose(batches(5, 2, lag=2.5)).rows) > 0.9


def test_a_fault_that_shows_in_one_row_of_each_cycle_is_found():
    model = offnormal.fit(valve_rig(100, 0))
    assert model.summary.cycle == 40
    assert model.diagnose(valve_rig(30, 1)[17:]).events.is_empty()
    assert alarmed(model.diagnose(valve_rig(30, 2, late=0.3)).rows[100:]) == 1


def test_a_relation_that_curves_and_lags_is_learned():
    def fan(rows, seed):
        rng = np.random.default_rng(seed)
        speed = 60 + lfilter([3], [1, -0.97], rng.normal(size=rows))
        warm = 60 + lfilter([1 / 3], [1, -2 / 3], speed - 60)
        return timed(
            rows, speed=speed, loss=(speed - 60) ** 2 + rng.normal(0, 2, rows), casing=warm + rng.normal(0, 0.1, rows)
        )

    later = fan(1000, 1)
    ((_, said),) = offnormal.fit(fan(6000, 0), inputs="speed").stream(later, labelled=False)
    errors = np.abs(said.expected - later.drop("time").to_numpy())[20:].mean(axis=0)
    assert errors[1] < 0.3 * later["loss"].std() and errors[2] < 0.03 * later["casing"].std()


def test_a_historian_s_straight_lines_are_no_failure():
    def stored(seed):
        table, rng = machine(6000, seed), np.random.default_rng(seed)
        knots = {name: np.sort(rng.choice(6000, 500, replace=False)) for name in table.columns[1:]}
        return table.with_columns(
            pl.Series(name, np.interp(np.arange(6000), at, table[name].to_numpy()[at].round(1)))
            for name, at in knots.items()
        )

    assert offnormal.fit(stored(0)).diagnose(stored(1)).events.is_empty()


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_new_data_that_is_rounded_more_coarsely_raises_no_alarm(decimals):
    def with_trim(rows, seed):
        return machine(rows, seed).with_columns(
            trim=0.8034 + pl.Series(np.random.default_rng(seed).normal(0, 2e-4, rows))
        )

    model, later = (
        offnormal.fit(with_trim(3000, 0)),
        with_trim(1000, 1).with_columns(pl.col(pl.Float64).round(decimals)),
    )
    assert model.diagnose(later).events.is_empty()
    assert alarmed(model.diagnose(changed(later, 500, bearing=pl.col("bearing") + 30)).rows[510:]) == 1


@pytest.mark.parametrize(("was", "now"), [(0.0, 0.03), (80.0, 81.0), (353.15, 354.15), (1e6, 1e6 + 100)])
def test_a_constant_that_changes_alarms_in_any_unit(was, now):
    model = offnormal.fit(machine(1000, 0).with_columns(setting=was))
    result = model.diagnose(changed(machine(300, 1).with_columns(setting=was), 100, setting=now))
    assert result.events["state"].to_list() == ["unknown_fault"] and result.events["evidence"][0].startswith("setting")


@pytest.mark.parametrize("reading", [0.0, 55.0])
def test_a_sensor_that_was_stuck_for_days_is_cleared_when_it_recovers(model, reading):
    result = model.diagnose(changed(machine(6000, 1), 200, 5000, bearing=reading))
    assert result.events["sensors"].to_list() == ["bearing"]
    assert alarmed(result.rows[5020:]) == 0


def creep(start, size, rows=1500):
    return size * (pl.int_range(pl.len()) - start).clip(0) / rows


def test_a_bearing_and_its_oil_that_warm_together_are_the_process():
    model = offnormal.fit(machine(6000, 0), inputs="outside")  # or the weather could stand in for the oil
    later = machine(2000, 1).with_columns(pl.col("bearing") + creep(300, 20), pl.col("oil") + creep(300, 12))
    result = model.diagnose(later)
    (event,) = result.events.to_dicts()
    assert event["state"] == "unknown_fault"
    assert {item.split(":")[0] for item in event["evidence"].split("; ")[:2]} == {"bearing", "oil"}
    assert set(result.rows["sensors"]) <= {"", "bearing"} and result.repaired["bearing"].equals(later["bearing"])


def test_a_lone_creep_may_be_a_hot_bearing_so_it_says_so_and_keeps_the_reading(model):
    later = machine(2000, 1).with_columns(pl.col("bearing") + creep(300, 20))
    result = model.diagnose(later)
    (event,) = result.events.to_dicts()
    assert event["sensors"] == "bearing" and "cannot tell" in event["evidence"]
    assert result.repaired["bearing"].equals(later["bearing"])


def test_a_change_too_small_to_alarm_is_a_notice_with_its_size_and_rate(model):
    ((_, said),) = model.stream(machine(2000, 1).with_columns(pl.col("bearing") + creep(500, 1.8)), labelled=False)
    (notice,) = said.notices
    assert notice.channel == "bearing"
    assert not said.events and notice.stands and notice.size == pytest.approx(1.8, abs=0.3)
    assert notice.rate == pytest.approx(1.8 / 1500 / 60, rel=0.3)
    assert notice.time_to(notice.limit).likely == pytest.approx((notice.limit - 1.8) * 1500 / 1.8 * 60, rel=0.5)
    assert not next(model.stream(machine(2000, 1), labelled=False))[1].notices


def test_an_onset_is_not_that_of_an_earlier_alarm_or_a_small_standing_change(model):
    later = changed(
        changed(machine(4000, 1), 100, 200, flow=0.0), 300, oil=pl.col("oil") + creep(300, 1.2, 2000).clip(0, 1.2)
    )
    events = model.diagnose(changed(later, 3500, bearing=pl.col("bearing") + 30, oil=pl.col("oil") + 25)).events
    assert [minute(onset) for onset in events["onset"]] == pytest.approx([100, 3500], abs=2)


def test_stray_zeros_far_apart_make_no_long_event(model):
    later = machine(6000, 1).with_columns(pl.col("flow") * (pl.int_range(6000) % 1400 != 300))
    assert alarmed(model.diagnose(later).rows) < 0.01


def test_three_days_on_another_product_are_learned_from_a_year():
    def hours(rows, seed):
        return pump(rows, seed).drop("fault").with_columns(time=START + pl.duration(hours=pl.int_range(rows)))

    other = {"flow": pl.col("flow") - 12, "pressure": pl.col("pressure") + 0.9}
    model = offnormal.fit(changed(hours(8760, 0), 5000, 5072, **other))
    assert not model.summary.distrusted
    assert alarmed(model.diagnose(changed(hours(500, 1), 200, 300, **other)).rows) < 0.02


def test_thinning_keeps_the_blocks_that_are_unlike_the_rest():
    values = np.random.default_rng(0).normal(size=(400_000, 3))
    values[4096 * 33 : 4096 * 34, :2] += 20
    model = offnormal.fit(values)
    assert model.summary.rows["normal"] < 200_000 and model.summary.modes == 2


def test_each_channel_alarms_at_about_the_change_that_the_summary_gives(model):
    for name, size in model.summary.detectable.items():
        small, large = (changed(machine(1000, 2), 500, **{name: pl.col(name) + share * size}) for share in (0.4, 1.2))
        assert alarmed(model.diagnose(small).rows) == 0 and alarmed(model.diagnose(large).rows[600:]) > 0.9, name


def test_settings_of_a_channel_give_its_range_direction_limits_and_priority():
    channels = {
        "bearing": {"direction": "up", "warning": 2, "urgent": 8},
        "flow": {"valid": [0, 300]},
        "oil": {"ignore": True},
        "current": {"priority": "high"},
    }
    model = offnormal.fit(machine(3000, 0), channel=channels, inputs="outside")  # or it and the bearing are twins

    def events(**how):
        return model.diagnose(machine(1500, 1).with_columns(**how)).events.select("fault", "severity").rows()

    assert model.summary.detectable["bearing"] == 2
    assert events(bearing=pl.col("bearing") + creep(0, 4)) == [("drift", "warning")]
    assert events(bearing=pl.col("bearing") + creep(0, 12)) == [("drift", "urgent")]
    assert events(bearing=pl.col("bearing") - creep(0, 12)) == events(oil=pl.lit(0.0)) == []
    assert events(flow=pl.col("flow") + 1000) == [("out_of_range", "warning")]
    assert events(current=pl.lit(20.0)) == [("stuck", "urgent")]


def test_a_fault_with_one_occurrence_has_no_recall_and_a_named_event_its_like():
    leaks = [upset(pump(300, seed), "leak", 100) for seed in (1, 2, 3)]
    model = offnormal.fit([pump(2000, 0), *leaks, upset(pump(300, 4), "bearing", 100)], label_column="fault")
    assert model.summary.untested == ("bearing",) and model.summary.recall["leak"] > 0.9
    ((_, said),) = model.stream(upset(pump(400, 5), "leak", 200), labelled=False)
    assert [model.diagnoser.classifier.occurrences[at].fault for at in said.events[0].similar] == ["leak"] * 3


def test_the_only_taught_fault_does_not_lend_its_name_to_another():
    model = offnormal.fit([pump(2000, 0), upset(pump(300, 1), "leak", 100)], label_column="fault")
    rows = model.diagnose(upset(pump(500, 2), "bearing", 200)).rows
    assert alarmed(rows[220:]) == 1 and (rows["fault"] == "leak").mean() < 0.02
