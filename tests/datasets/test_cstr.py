import numpy as np
import pytest

from offnormal.core.errors import InputError
from offnormal.datasets import cstr


def column(run, name):
    return run.values[:, run.channels.index(name)]


def test_without_noise_the_reactor_rests_at_the_textbook_steady_state():
    run = cstr.simulate(rows=100, noise=0)
    for name, value in {"CA": 0.0372, "T": 402.35, "TC": 345.44, "QC": 15, "Q": 100}.items():
        assert column(run, name) == pytest.approx(value, rel=1e-3)


@pytest.mark.parametrize(
    ("fault", "channel", "sign"), [(1, "CA", 1), (2, "CAF", 1), (3, "CAF", 1), (4, "CA", 1), (5, "TC", -1)]
)
def test_a_fault_moves_the_channel_that_physics_says_and_stays_in_control(fault, channel, sign):
    run = cstr.simulate(fault, 500, 150, seed=1)
    signal = column(run, channel)
    assert sign * (signal[-50:].mean() - signal[:150].mean()) > 5 * signal[:150].std()
    assert np.abs(column(run, "T") - 402.35).max() < 2
    assert column(run, "QC").max() < 100
    assert run.labels.tolist() == ["normal"] * 150 + [cstr.LABELS[fault]] * 350


def test_a_noisy_valve_shakes_the_temperature():
    temperature = column(cstr.simulate(6, 500, 250), "T")
    assert temperature[250:].std() > 2 * temperature[:250].std()


def test_a_seed_repeats_a_run_and_a_fault_changes_nothing_before_its_onset():
    healthy, faulty = cstr.simulate(0, 60, seed=3), cstr.simulate(2, 60, 40, seed=3)
    assert np.array_equal(healthy.values[:40], faulty.values[:40])
    assert not np.array_equal(healthy.values, cstr.simulate(0, 60, seed=4).values)


def test_at_the_papers_size_the_ramp_saturates_the_cooling_and_the_solver_holds():
    run = cstr.simulate(3, 350, sizes=cstr.Sizes(ramp=0.2))
    assert np.isfinite(run.values).all()
    assert column(run, "QC")[-1] > 95


def test_an_unknown_fault_is_refused():
    with pytest.raises(InputError, match="0 to 6"):
        cstr.simulate(7)
