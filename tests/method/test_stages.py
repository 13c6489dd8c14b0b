"""Condition, predict, limits, alarms and isolate, each on arrays alone."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from method.signals import signals
from scipy.signal import lfilter

from offnormal.method.alarms import AlarmRules, Alarms
from offnormal.method.charts import Charted
from offnormal.method.charts.level import Level
from offnormal.method.condition.cycle import learn_cycle
from offnormal.method.condition.modes import find_groups, learn_modes
from offnormal.method.condition.rounding import Rounding
from offnormal.method.condition.scaling import learn_scaling
from offnormal.method.isolate import Isolation
from offnormal.method.learn.plant import Roles, learn_plant
from offnormal.method.learn.time_constant import learn_time_constant
from offnormal.method.limits import LimitRule
from offnormal.method.predict.drivers import choose_drivers
from offnormal.method.predict.gaussian import CURVE, from_covariance, terms_of
from offnormal.method.records import rows_of

ANY = np.array([[-np.inf], [np.inf]])


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_scaling_takes_an_angle_the_short_way_round_and_refuses_what_cannot_be():
    history = np.column_stack([(5 * noise(500)) % 360, 50 + noise(500)])
    scaling = learn_scaling(history, np.array([True, False]), np.array([[0, 0], [360, 100.0]]))
    scaled, impossible = scaling.scaled(np.array([[355.0, 101], [5, 2.0**31 - 1]]))
    assert scaled[:, 0] == pytest.approx([-1, 1], abs=0.1) and np.isnan(scaled[:, 1]).all()
    assert impossible.tolist() == [[False, True]] * 2


def test_only_readings_that_go_on_changing_confirm_a_coarser_rounding():
    rounding, fine = Rounding(0.001), (10 * noise(20, 3)).round(3)
    for rows, excused in ((fine.round(), True), (np.tile(fine[0].round(), (20, 1)), False)):
        grain, sure = rounding.step(rounding.start(3), np.vstack([fine, rows]))
        assert (grain[19], grain[20], grain[-1], sure[-1]) == (0, 1, excused, excused)


def test_a_cycle_is_found_and_followed_from_any_phase():
    scaled = np.column_stack([np.arange(600) % 20 < 7, np.arange(600) % 20 < 13]) * 2.0 + 0.05 * noise(600, 2)
    cycle = learn_cycle(scaled, np.arange(600) == 0)
    phase = cycle.run(scaled[9:], np.arange(591) == 0)
    assert cycle.phases == 20 and (np.diff(phase[20:]) % 20 == 1).all()


def test_a_row_is_judged_in_its_mode_once_that_has_settled():
    scaled = np.repeat([-1.0, 1, -1, 1], 200)[:, None] + 0.05 * noise(800, 3)
    fresh, phase = np.arange(800) == 0, np.zeros(800, int)
    modes = learn_modes(scaled, fresh, phase, find_groups(scaled, 50), 16.0)
    mode = modes.step(modes.start(), scaled, phase, fresh).reshape(4, 200)
    assert not mode[:, :16].any() and {tuple(set(visit)) for visit in mode[:, 16:]} == {(1,), (2,)}


def test_a_plant_with_a_cycle_settles_in_a_mode_for_a_whole_cycle():
    rows, never = np.arange(4000), np.zeros(4, bool)
    shifts = np.repeat([0.0, 5, 0, 5], 1000)
    values = np.column_stack([rows % 50 < 20, rows % 50 < 35, shifts, shifts]) + 0.05 * noise(4000, 4)
    scaling = learn_scaling(values, never, ANY * np.ones(4))
    learned = learn_plant(values, rows == 0, scaling, Roles(never, never, {}, never, False), 200)
    mode = learned.plant.run(values, rows == 0).mode
    assert learned.time_constant == 50 and not mode[1000:1050].any() and mode[1100:2000].all()


def test_the_time_constant_does_not_move_when_the_history_has_a_gap():
    slow, rows = lfilter([0.2], [1, -0.98], noise(20_000, 3), axis=0), np.arange(20_000)
    found = {learn_time_constant(slow, np.isin(rows, [0, gap])) for gap in (0, 1500, 4000, 2500)}
    found |= {learn_time_constant(slow, rows % length == 0) for length in (2000, 2500, 3000)}
    assert len(found) == 1 and 20 < found.pop() < 50


@given(hidden=st.lists(st.booleans(), min_size=4, max_size=4), spans=st.sampled_from([[1.0], [1.0, 3.0, CURVE]]))
def test_a_channel_is_predicted_by_least_squares_on_the_visible_others(hidden, spans):
    readings = (noise(400, 4) @ (np.eye(4) + 0.7)).astype(np.float32)
    extent, first, spans = np.array([[-1e3], [1e3]]) * np.ones(4), np.arange(400) == 0, np.array(spans)
    terms = terms_of(spans, extent, readings, first).astype(float)
    gaussian = from_covariance(spans, terms.mean(axis=0), np.cov(terms.T), extent)
    expected = gaussian.step(gaussian.start(), readings, np.tile(hidden, (400, 1)), np.zeros(400, int), first).expected
    for j in range(4):
        used = np.tile(~np.array(hidden) & (np.arange(4) != j), len(spans))
        given = np.column_stack([np.ones(400), terms[:, used]])
        assert expected[:, j] == pytest.approx(given @ np.linalg.lstsq(given, terms[:, j])[0], abs=0.01)


def test_the_drivers_are_the_causes_and_not_a_channel_that_mixes_them():
    load, weather, *errors = noise(7, 3000)
    effects = [load, weather, load, load + weather, load + 0.8 * weather]
    readings = np.column_stack(effects) + np.transpose(errors) * [0.02, 0.02, 0.1, 0.1, 0.1]
    drivers = choose_drivers(readings / readings.std(axis=0), np.zeros(5, bool), np.ones(5, bool))
    assert np.flatnonzero(drivers).tolist() == [0, 1]


def test_a_limit_has_a_floor_and_grows_with_noise_wander_and_a_short_history():
    def limit(values, resolution=0.0):
        condition = SimpleNamespace(unit=np.ones((1, 1)), scaling=SimpleNamespace(resolution=np.array([resolution])))
        return LimitRule().applied(Level(view="residual"), signals(values), condition, 16.0).limit.item()

    quiet, wave = 0.01 * noise(20_000), np.sin(np.arange(20_000) / 100)
    assert limit(quiet) == pytest.approx(LimitRule.level, rel=0.02)
    assert limit(wave) == pytest.approx(np.hypot(LimitRule.margin, LimitRule.level), rel=0.02)
    assert limit(np.linspace(-1, 1, 20_000)) > 2 * limit(wave)
    assert limit(quiet[:200]) > 1.5 * limit(quiet) and limit(quiet, resolution=4.0) > 2


def alarms(evidence, reading=None, working=-np.inf, rules=AlarmRules()):  # noqa: B008
    evidence = np.array(evidence, np.float32)[:, None]
    time = np.arange(len(evidence), dtype=float)
    reading = (time if reading is None else np.array(reading, float))[:, None].copy()
    found = rules.step(rules.start(1), time, evidence, reading, evidence < 0, np.array([working]))
    return np.flatnonzero(found.raised).tolist(), found.onset[:, 0]


def test_an_alarm_has_an_on_delay_a_hysteresis_an_off_delay_and_an_onset():
    assert alarms([0, 2, 2, 0, 0])[0] == []
    raised, onset = alarms([0, 0.5, 0.7, 0.9, 1.1, 1.1, 1.1, 0.9, 0.9, *[0.7] * 6])
    assert raised == list(range(6, 13)) and onset[6] == 1


def test_an_alarm_stands_while_its_reading_is_missing_or_its_plant_rests():
    evidence = [2] * 3 + [0] * 30
    assert alarms(evidence, [1, 2, 3] + [np.nan] * 30)[0][-1] == 32
    assert alarms(evidence, [9] * 3 + [0] * 20 + [9] * 10, working=5.0)[0][-1] == 26


def test_an_alarm_that_returns_soon_is_held_for_longer():
    burst = [2] * 3 + [0] * 10
    assert alarms(burst * 4)[0][5:] == list(range(15, 52))


ISOLATION = Isolation(
    judged=np.ones(3, bool),
    instrument=np.ones(3, bool),
    states=np.zeros(3, bool),
    ingredients=np.zeros((3, 3), bool),
    process=True,
    sensors=True,
    suspects=1,
    alone=16.0,
)


def isolated(residuals, isolation=ISOLATION):
    """The last row's answer. A residual of 1 is the limit, and nothing else tells against a channel."""
    seen, channels = signals(residuals + 0.01 * noise(*residuals.shape)), isolation.start()
    sizes = np.abs(residuals).astype(np.float32)
    onset = np.where(sizes > 0.4, (sizes > 0.4).argmax(axis=0), np.nan)
    for t in range(len(sizes)):
        row = slice(t, t + 1)
        now = rows_of(seen, row)
        evidence = Charted(sizes[row], 0 * sizes[row], 0 * sizes[row])
        last = isolation.step(channels, AlarmRules(), now, evidence, Alarms(sizes[row] > 1, onset[row]), sizes[row] < 0)
    return np.flatnonzero(last.failed[0]).tolist(), bool(last.sure.any()), bool(last.upset[0])


STEP, CREEP = 3.0 * (np.arange(200) >= 100), np.linspace(0, 3, 200)


@pytest.mark.parametrize(
    ("columns", "answer"),
    [
        ((STEP, 0 * STEP, 0 * STEP), ([0], True, False)),
        ((0 * STEP, CREEP, 0 * STEP), ([1], False, False)),
        ((STEP, STEP, 0 * STEP), ([], False, True)),
        ((CREEP, CREEP / 4, 0 * STEP), ([], False, True)),
        ((STEP, 0 * STEP, 3.0 * (np.arange(200) >= 160)), ([0, 2], True, False)),
    ],
    ids=["one leaps", "one creeps", "two leap", "a creep is shared", "one after another"],
)
def test_one_channel_alone_is_a_sensor_and_several_together_are_the_process(columns, answer):
    assert isolated(np.column_stack(columns)) == answer


def test_an_old_jolt_does_not_make_a_channel_the_suspect_in_a_later_creep():
    array, rows = replace(ISOLATION, process=False), np.arange(400)
    creep = np.interp(rows, [200, 400], [0, 3])
    jolted = 0.41 * (rows >= 20) + 0.47 * creep  # it leapt a little long ago, and now follows the creep
    assert isolated(np.column_stack([creep, jolted, 0 * creep]), array)[0] == [0]


def test_a_command_is_never_a_failed_sensor():
    commands = replace(ISOLATION, instrument=np.zeros(3, bool))
    assert isolated(np.column_stack([STEP, 0 * STEP, 0 * STEP]), commands) == ([], False, True)


def test_a_new_suspect_is_let_go_when_the_sensor_that_misled_it_proves_broken():
    array, off = replace(ISOLATION, process=False), np.array([[2, 1.5, 0]], np.float32)
    channels, seen, alarms = array.start(), signals(off), Alarms(off > 1, np.where(off > 1, 0.0, np.nan))
    array.step(channels, AlarmRules(), seen, Charted(off, 0 * off, 0 * off), alarms, off < 0)
    assert channels["hidden"].tolist() == [True, False, False]
    array.step(channels, AlarmRules(), seen, Charted(off, 0 * off, off * (off < 2)), alarms, off < 0)
    assert channels["hidden"].tolist() == [False, True, False]
