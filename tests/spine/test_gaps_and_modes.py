"""Plants whose data has short gaps, or that move between operating modes."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from spine.plants import alarmed, changed, timed

import offnormal

SPEEDS = (0.5, 0.75, 1.0)


def pump(speed, seed, lag=12):
    """A pump at these speeds. Its bearing follows them within `lag` rows."""
    rng, rows = np.random.default_rng(seed), len(speed)
    speed = speed + lfilter([0.003], [1, -0.95], rng.normal(size=rows))
    outside = 20 + lfilter([0.2], [1, -0.99], rng.normal(size=rows))
    heat = speed[0] + lfilter([1 / lag], [1, 1 / lag - 1], speed - speed[0])
    means = {
        "speed": (1500 * speed, 3),
        "flow": (100 * speed, 0.5),
        "pressure": (6 * speed**2, 0.03),
        "vibration": (1 + 3 * speed, 0.03),
        "outside": (outside, 0.1),
        "bearing": (outside + 30 * heat, 0.15),
    }
    return timed(rows, **{name: mean + rng.normal(0, noise, rows) for name, (mean, noise) in means.items()})


def in_modes(visits, seed):
    return np.random.default_rng(seed).choice(SPEEDS, visits).repeat(300)


def with_gaps(table, length, every=107):
    return table.filter(pl.int_range(pl.len()) % every < every - length)


@pytest.fixture(scope="module")
def model():
    model = offnormal.fit(pump(in_modes(30, 0), 0))
    assert model.summary.modes == len(SPEEDS)
    return model


@pytest.mark.parametrize("length", [1, 3, 8])
def test_a_cycle_goes_on_through_a_short_gap(length):
    cycle = np.repeat([0.5, 1.0, 0.7, 0.4], [18, 12, 18, 12])
    model, later = offnormal.fit(pump(np.tile(cycle, 100), 0)), pump(np.tile(cycle, 30), 1)
    assert model.summary.cycle == len(cycle) and model.diagnose(with_gaps(later, length)).events.is_empty()
    faulty = with_gaps(changed(later, 900, flow=pl.col("flow") + 8), length)
    assert alarmed(model.diagnose(faulty).rows[-500:]) == 1


def test_a_gap_raises_no_alarm_in_a_plant_that_lags():
    loads = [np.random.default_rng(seed).uniform(0.4, 1, 300).repeat(25) for seed in (0, 1)]
    model = offnormal.fit(pump(loads[0], 0))
    assert model.diagnose(with_gaps(pump(loads[1], 1), 8)).events.is_empty()


def test_a_change_of_mode_raises_no_alarm_while_the_bearing_follows(model):
    assert model.diagnose(pump(in_modes(12, 1), 1)).events.is_empty()


def test_a_change_of_mode_is_seen_while_a_channel_that_shows_it_is_missing():
    def air_handler(days, seed):
        rng, rows = np.random.default_rng(seed), 96 * days
        occupied = 1.0 * (np.arange(rows) % 96 // 44 == 1) * (np.arange(rows) // 96 % 7 < 5)
        slow = lfilter([1 / 6], [1, -5 / 6], occupied)
        means = {"fan": (30 + 50 * occupied, 1), "flow": (3 + 5 * occupied, 0.1), "co2": (420 + 400 * slow, 15)}
        means["room"] = (18 + 3 * slow, 0.1)
        return timed(rows, **{name: mean + rng.normal(0, noise, rows) for name, (mean, noise) in means.items()})

    model = offnormal.fit(air_handler(70, 0))
    assert model.diagnose(changed(air_handler(21, 1), 500, flow=None)).events.is_empty()


@pytest.mark.parametrize("serviced", [True, False])
def test_a_change_that_differs_from_mode_to_mode_is_accepted(model, serviced):
    def quieter(speeds, seed):
        return pump(speeds, seed).with_columns(pl.col("vibration") * 0.7)

    accepted = model.accept(quieter(np.repeat(SPEEDS, 600), 1), serviced=serviced)
    later = quieter(in_modes(10, 2), 2)
    assert alarmed(model.diagnose(later).rows) > 0.9 and accepted.diagnose(later).events.is_empty()
    assert alarmed(accepted.diagnose(changed(later, 100, vibration=pl.col("vibration") + 0.5)).rows[150:]) > 0.9
