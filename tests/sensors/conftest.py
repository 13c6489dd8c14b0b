import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import offnormal


def wander(rng, rows, memory):
    """Smooth noise with a standard deviation of about 1."""
    keep = np.exp(-1 / memory)
    rough = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=rows + 500))
    return lfilter([0.2], [1, -0.8], rough)[500:]


def rig(rows, seed):
    """Six sensors of two gases, and channels whose healthy signals look like faults."""
    rng, time = np.random.default_rng(seed), np.arange(rows)
    first, second, third = (wander(rng, rows, 60) for _ in range(3))
    gases = {
        f"g{n}": 100 + 10 * (share * first + (1 - share) * second) + rng.normal(0, 0.2, rows)
        for n, share in enumerate((1, 0.9, 0.8, 0.2, 0.1, 0))
    }
    stored, band = 20 + wander(rng, rows, 60), 0.3
    for row in range(1, rows):
        stored[row] = stored[row] if abs(stored[row] - stored[row - 1]) > band else stored[row - 1]
    return pl.DataFrame(
        {
            "time": time,
            **gases,
            "analyser": (50 + 5 * second + rng.normal(0, 0.1, rows))[time // 10 * 10],
            "coarse": np.round(20 + 1.5 * first),
            "on change": stored,
            "valve": np.clip(70 + 35 * third, 0, 100),
            "heater": np.where(time % 20 < 5, 0.9, 0.2) + rng.normal(0, 0.005, rows),
            "lone": 30 + wander(rng, rows, 60) + rng.normal(0, 0.05, rows),
        }
    )


@pytest.fixture(scope="session")
def history():
    return rig(8000, 0)


@pytest.fixture(scope="session")
def later():
    return rig(3000, 1)


@pytest.fixture(scope="session")
def model(history):
    return offnormal.fit(history, watch="sensors")


@pytest.fixture(scope="session")
def misread():
    """A table with one channel's readings replaced from a row on."""

    def change(table, channel, start, how, stop=None):
        column = table[channel].to_numpy().copy()
        column[start:stop] = how(column[start:stop])
        return table.with_columns(pl.Series(channel, column))

    return change


@pytest.fixture(scope="session")
def named():
    """The share of some rows of a diagnosis that name exactly these sensors."""
    return lambda rows, sensors: (rows["sensors"].fill_null("") == sensors).mean()
