import numpy as np
import pytest

from offnormal import InputError
from offnormal.core.training import Training
from offnormal.nets.injected import train_sensor_network


def array(seed, rows):
    rng = np.random.default_rng(seed)
    gas = 1 + 0.3 * np.sin(np.arange(rows) / 40 + seed)[:, None]
    return gas * [200, 3000, 50] * rng.normal(1, 0.01, (rows, 3))


def test_a_network_learns_an_array_from_its_healthy_rows_and_reads_plain_windows():
    stretches = [array(0, 500), array(1, 20), array(2, 400)]
    network = train_sensor_network("shape-net", stretches, channels=[0, 1], training=Training(epochs=3))
    windows = np.stack([array(3, network.window).T] * 2)
    windows[1, 1, 30:] = 0
    detect, identify, locate = (logits.argmax(axis=1) for logits in network.graph(windows))
    assert (detect.tolist(), locate.tolist(), network.kinds[identify[1] - 1]) == ([0, 1], [0, 2], "dead")
    assert network.accuracy > 0.8 and 0.99 <= network.limit <= 1 and len(network.curve) == 3


def test_too_few_rows_for_a_held_out_window_are_refused():
    with pytest.raises(InputError, match="75 healthy rows without a gap"):
        train_sensor_network("mlp", [array(0, 300)])
