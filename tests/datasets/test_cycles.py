import numpy as np
import pytest

from offnormal.core.errors import InputError
from offnormal.datasets import catalog, mox
from offnormal.datasets.cycles import Cycles, cut_cycles, paper_set


@pytest.fixture(scope="module")
def real(data):
    runs = catalog.load("gas-modulated", data / "gas-modulated")
    return cut_cycles(runs.train + runs.test)


@pytest.fixture(scope="module")
def simulated():
    runs = catalog.load("gas-simulated")
    return cut_cycles(runs.train + runs.test)


def test_the_real_excerpt_gives_its_long_cycles_each_starting_hot(real):
    assert real.values.shape == (18, 14, 75)  # of 19: one spans the cut between training and test
    assert not real.level.any()
    assert real.values[:, :, 2:12].max() < 0.2 < 20 < real.values[:, :, 20].min()


def test_the_simulated_heater_keeps_the_real_timing(data):
    def lengths(heater):
        return np.diff(np.flatnonzero(np.diff((heater > 0.55).astype(int)) > 0))

    run = mox.simulate(2)
    ours = lengths(run.values[:, run.channels.index("Heater voltage")])
    theirs = lengths(np.loadtxt(data / "gas-modulated" / "heater-day-1.csv", skiprows=1))
    assert np.quantile(ours, [0.25, 0.75]) == pytest.approx(np.quantile(theirs, [0.25, 0.75]), abs=1)


@pytest.mark.parametrize("family", [slice(0, 7), slice(7, 14)])
def test_simulated_clean_air_has_the_real_levels(real, family):
    def levels(cycles):
        mean = cycles.values[:, family].mean(axis=0)
        return np.median([mean[:, 8], mean.max(axis=1), mean[:, 30]], axis=1)  # hot, the peak, relaxed

    assert levels(cut_cycles([mox.simulate(0)])) == pytest.approx(levels(real), rel=0.25)


def test_more_co_lowers_every_cold_resistance(simulated):
    means = [simulated.values[simulated.level == level, :, 25].mean(axis=0) for level in (0, 2, 9)]
    assert (np.diff(means, axis=0) < 0).all()


def test_cycles_just_after_a_change_of_gas_are_dropped(simulated):
    assert np.bincount(simulated.level)[1:].max() <= 3 * 10 * 18  # of 20 long cycles an exposure


@pytest.mark.parametrize(("name", "windows"), [("Ds1", 12_768), ("Ds2", 6720), ("Ds3", 3360), ("imbalanced", 8064)])
def test_the_sets_have_the_papers_sizes_and_balanced_faults(simulated, name, windows):
    parts = paper_set(simulated, name)
    assert sum(len(part.values) for part in parts) == windows
    for part, share in zip(parts, (0.8, 0.1, 0.1), strict=True):
        assert part.values.shape[1:] == (14, 75)
        assert len(part.values) == pytest.approx(share * windows, rel=0.03)
        assert np.bincount(part.kind).tolist() == [len(part.kind) // 6] * 6


def test_every_test_window_is_later_than_every_training_window(simulated):
    order = np.broadcast_to(np.arange(len(simulated.level))[:, None, None], simulated.values.shape)
    parts = paper_set(Cycles(order, simulated.level), "Ds3")
    train, validation, test = (np.median(part.values[:, :, 0], axis=1) for part in parts)
    assert train.max() < validation.min() <= validation.max() < test.min()


def test_too_short_a_recording_is_explained(real):
    with pytest.raises(InputError, match="all of its days"):
        paper_set(real, "Ds3")
