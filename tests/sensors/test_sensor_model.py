"""The sensor model by itself: streams, sizes, and outdoor nodes."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from offnormal.core.run import Schema
from offnormal.datasets.faults import KINDS, fault
from offnormal.train.sensors.fit import fit_evidence


def fitted(values, steady=False, **schema):
    names = tuple(map(str, range(values.shape[1])))
    return fit_evidence(values, np.arange(len(values)) == 0, Schema(names, **schema), steady)[0]


def blamed(sensors, values):
    return sensors.advance(sensors.start(), values, np.arange(len(values)) == 0).kind > 0


def slow(rng, rows, columns, memory):
    keep = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=(rows, columns)), axis=0)


@given(st.sampled_from(KINDS), st.integers(0, 2**16), st.lists(st.integers(1, 599), max_size=8, unique=True))
def test_any_chunking_gives_the_same_findings(model, later, kind, seed, cuts):
    sensors, rng = model.diagnoser.sensors, np.random.default_rng(seed)
    values, channel = later.select(model.channels).to_numpy()[:600].copy(), rng.integers(len(model.channels))
    signal = values[100:400, channel]
    signal[:] = fault(signal, kind, signal.mean(), signal.std(), rng.random(), rng)
    values[rng.random(values.shape) < 0.002] = rng.choice([np.nan, 2.0**32 - 1, -1e20])
    fresh = (np.arange(600) == 0) | (rng.random(600) < 0.003)

    whole, state = sensors.advance(sensors.start(), values, fresh), sensors.start()
    chunks = zip(np.split(values, sorted(cuts)), np.split(fresh, sorted(cuts)), strict=True)
    parts = [astuple(sensors.advance(state, *chunk)) for chunk in chunks]
    for expected, pieces in list(zip(astuple(whole), zip(*parts, strict=True), strict=True))[:-1]:
        np.testing.assert_array_equal(np.concatenate(pieces), expected)
    np.testing.assert_array_equal(parts[-1][-1], whole.ageing)
    assert np.isfinite(whole.score).all()


@pytest.mark.parametrize("channels", [2, 500])
def test_the_smallest_and_largest_arrays(channels):
    rng = np.random.default_rng(0)
    values = 10 + np.repeat(slow(rng, 2600, 50, 20), 10, axis=1)[:, :channels] + rng.normal(0, 0.05, (2600, channels))
    sensors, later = fitted(values[:2000]), values[2000:]
    later[200:, 1] = 10 + 0.05 * (later[200:, 1] - 10)
    said = blamed(sensors, later)
    assert said[300:, 1].all()
    assert not said[:200].any()
    assert not np.delete(said, 1, axis=1).any()


def nodes(days, seed, warmer=0.0):
    """Three temperature and three humidity sensors outdoors: whole numbers every half hour, with a few missing."""
    rng, rows = np.random.default_rng(seed), days * 48
    sun = np.sin(2 * np.pi * np.arange(rows) / 48)[:, None] * (4 + slow(rng, rows, 1, 100))
    air = 15 + np.linspace(0, warmer, rows)[:, None] + sun + 3 * slow(rng, rows, 1, 150)
    humidity = 72 - 4 * sun + 8 * slow(rng, rows, 1, 100) + 2 * slow(rng, rows, 3, 10)
    values = np.column_stack([air + 0.4 * slow(rng, rows, 3, 5), np.minimum(humidity, 95)]).round()
    return np.where(rng.random(values.shape) < 0.02, np.nan, values)


@pytest.fixture(scope="module")
def outdoors():
    return fitted(nodes(10, 0))


def test_fog_and_a_new_season_are_not_failures(outdoors):
    assert not blamed(outdoors, nodes(90, 1, warmer=18)).any()


@pytest.mark.parametrize(
    "how", [lambda x: 0 * x + 95, lambda x: 0 * x + 1, lambda x: np.roll(x, 500), lambda x: x - 50]
)
def test_a_hygrometer_that_failed_before_the_file_began(outdoors, how):
    values = nodes(30, 2)
    values[:, 4] = how(values[:, 4])
    said = blamed(outdoors, values)[96:]
    assert said[:, 4].mean() > 0.9
    assert not np.delete(said, 4, axis=1).any()


def test_a_node_whose_channels_fail_together_is_not_the_process():
    values = nodes(20, 2)
    values[480:, [0, 3]] += np.linspace(0, 1, 480)[:, None] * [100, -200]
    said = blamed(fitted(nodes(10, 0), steady=True), values)[720:]
    assert said[:, 0].mean() > 0.9
    assert not said[:, [1, 2, 4, 5]].any()


def test_a_restless_channel_that_sticks_just_outside_its_range():
    values = np.random.default_rng(0).normal(size=(700, 3))
    sensors, later = fitted(values[:500], steady=True), values[500:]
    later[99:, 0] = values[:500, 0].max() + 0.1
    later[99, 0] -= 0.5
    assert blamed(sensors, later)[110:, 0].all()


def test_an_input_is_never_blamed():
    values = nodes(10, 2)
    values[:, 0] = 0
    assert not blamed(fitted(nodes(10, 0), inputs=("0",)), values)[:, 0].any()


def test_a_concentration_that_only_one_channel_senses_may_run_high():
    rng = np.random.default_rng(0)
    values = np.exp(0.5 * lfilter([0.2], [1, -0.8], slow(rng, 5000, 3, 50), axis=0))
    sensors, later = fitted(values[:4000]), values[4000:]
    later[:, 0] *= 1 + 9 * np.sin(np.linspace(0, np.pi, 1000)) ** 2
    assert not blamed(sensors, later).any()


def test_a_setting_that_rested_once_in_the_history_may_rest_again():
    values = 10 + slow(np.random.default_rng(0), 3000, 2, 30)
    values[1000:1100, 0] = 10
    assert not blamed(fitted(values), values).any()
