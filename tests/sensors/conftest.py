import polars as pl
import pytest
from spine.plants import gas_array

import offnormal


@pytest.fixture(scope="session")
def history():
    return gas_array(8000, 0)


@pytest.fixture(scope="session")
def later():
    return gas_array(3000, 1)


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
