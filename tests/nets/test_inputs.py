from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from offnormal.nets.examples import Examples
from offnormal.nets.inputs import Kind, learn_inputs
from offnormal.nets.network import Network


def healthy(count=200, length=20, seed=0):
    """Three channels that move together."""
    rng = np.random.default_rng(seed)
    return 50 + rng.normal(size=(count, 1, length)) + rng.normal(0, 0.1, (count, 3, length))


def shown(kind, learned, windows):
    """(windows, planes, channels, time)."""
    inputs = learn_inputs(kind, Examples(learned, np.zeros(len(learned), int)))
    return inputs(torch.tensor(windows).float()).unflatten(1, (inputs.planes, -1)).numpy()


@pytest.mark.parametrize("kind", get_args(Kind))
@given(length=st.integers(1, 9), count=st.integers(1, 5), level=st.sampled_from([0, -3, 1e-6, 1e9]))
def test_any_window_gives_numbers_even_where_a_channel_never_varied(kind, length, count, level):
    learned = healthy(count, length)
    learned[:, 0] = level
    planes = shown(kind, learned, np.concatenate([learned, -healthy(2, length), 0 * learned]))
    assert planes.shape[2:] == (3, length) and np.isfinite(planes).all()


@pytest.mark.parametrize("kind", get_args(Kind)[1:])
@given(units=st.lists(st.sampled_from([1e-12, 1e-3, 7.0, 1e6]), min_size=3, max_size=3))
def test_a_channel_s_unit_does_not_matter(kind, units):
    learned, new, units = healthy(), healthy(3, seed=1), np.array(units)[:, None]
    np.testing.assert_allclose(shown(kind, learned * units, new * units), shown(kind, learned, new), atol=0.1)


def test_faults_do_not_change_what_health_looks_like():
    windows, faulty = healthy(), np.arange(200) >= 100
    mixed = learn_inputs("process planes", Examples(windows + 1000 * faulty[:, None, None], faulty.astype(int)))
    assert mixed.scale.numpy() == pytest.approx(1, abs=0.1)


def test_a_broken_relation_stands_out_in_the_residual_and_a_ramp_in_the_slope():
    window = np.full((2, 3, 20), 50.0)
    window[0, 0] += 1
    window[1] += np.linspace(-2, 2, 20)
    (deviation, residual, flat), (_, _, slope) = shown("process planes", healthy(), window)
    assert residual[0].min() > 5 * deviation[0].max()
    assert np.abs(flat).max() < 0.01 and slope.min() > 1


def test_a_stuck_sensor_a_spike_and_a_gain_each_show_in_their_plane():
    window = healthy(1, seed=1)
    window[0, 0, 10:], window[0, 1, 10], window[0, 2, 10:] = window[0, 0, 10], 75, 1.5 * window[0, 2, 10:]
    ((_, _, sizes, steps, peaks),) = shown("sensor planes", healthy(), window)
    assert sizes[0, 11:].max() < -2 < np.median(sizes[1])
    assert steps[1:].argmax(axis=1).tolist() == [10, 10]
    assert peaks[1, 10] > 2 > peaks[2].max()


def test_mixed_precision_leaves_the_inputs_alone():
    windows = healthy()
    net = Network(learn_inputs("process planes", Examples(windows, np.zeros(200, int))), nn.Identity(), windows)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = net(torch.tensor(windows).float())
    assert torch.equal(mixed, net(torch.tensor(windows).float()))
