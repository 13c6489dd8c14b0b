"""The parts of naming, each on arrays alone."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offnormal.method.name.cusum import Cusum
from offnormal.method.name.forest import grow
from offnormal.method.name.likelihoods import BLOCKS, Likelihoods

HEALTH, LEAK, BEARING, UNKNOWN = np.eye(4)
CUSUM = Cusum(patience=np.array([0.0, 20, 20]), unknown=1.5)


def lead(*stretches, alarmed=True, unlikely=(False, False, False)):
    """Each stretch is so many rows with these votes."""
    votes = np.concatenate([np.tile(shares, (rows, 1)) for rows, shares in stretches])
    time, alarms = np.arange(len(votes), dtype=float), np.full(len(votes), alarmed)
    return CUSUM.step(CUSUM.start(), time, votes, np.tile(unlikely, (len(votes), 1)), alarms, alarms)


@pytest.mark.parametrize("lasted", [50, 5000])
def test_clear_evidence_changes_a_name_as_soon_however_long_it_has_stood(lasted):
    said = lead((lasted, LEAK), (50, BEARING))
    assert said.known[lasted + 8 :].all() and said.best[lasted:].tolist() == [1] * 8 + [2] * 42
    assert said.onset[-1] == lasted + 8


def test_doubtful_evidence_leaves_a_name_and_lowers_its_share():
    said = lead((50, LEAK), (50, 0.45 * LEAK + 0.55 * BEARING))
    assert (said.best[1:] == 1).all() and said.second[-1] == 2
    assert said.share[49] > 0.95 and said.share[-1] < 0.6


def test_a_fault_that_only_resembles_a_taught_one_is_unknown_and_that_is_the_runner_up():
    said = lead((50, 0.1 * BEARING + 0.9 * UNKNOWN))
    assert not said.known.any() and said.second[-1] == 2


def test_the_likelihoods_decide_between_faults_that_the_votes_do_not():
    assert lead((50, 0.6 * LEAK + 0.4 * BEARING), unlikely=(True, True, False)).best[-1] == 2


def test_without_an_alarm_a_fault_must_lead_for_its_patience():
    assert lead((50, LEAK), alarmed=False).known.argmax() == 20
    assert not lead((15, LEAK), (5, HEALTH), (15, LEAK), alarmed=False).known.any()


def test_the_trees_that_are_skipped_would_not_have_changed_the_winner():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1200, 5)).astype(np.float32)
    label = (features[:, 0] > 0) + 2 * (features[:, 1] > 0)
    forest = grow(features[:600], label[:600], 4, 100, seed=0)
    quick, whole = forest.tally(features[600:]), replace(forest, first=100).tally(features[600:])
    assert (quick != whole).any() and (quick.argmax(axis=1) == whole.argmax(axis=1)).all()
    assert np.allclose(quick.sum(axis=1), 1) and (whole.argmax(axis=1) == label[600:]).mean() > 0.9


@given(cut=st.integers(1, 29), channels=st.integers(1, 9))
def test_likelihoods_are_student_s_t_and_the_same_bits_in_any_chunks(cut, channels):
    rng = np.random.default_rng(cut)
    weights = rng.uniform(0.1, 1, (3, channels, BLOCKS * channels)).astype(np.float32)
    offsets, past = (rng.normal(size=shape).astype(np.float32) for shape in ((3, channels), (30, BLOCKS * channels)))
    model, hidden = Likelihoods(weights, offsets, np.zeros(3), np.ones(channels)), np.zeros((30, channels), bool)
    whole, misses = model.weigh(past, hidden), np.einsum("kji,ti->tkj", weights, past) - offsets
    assert whole == pytest.approx(-4.5 * np.log1p(misses**2 / 8).sum(axis=2), abs=1e-3)
    assert (whole == np.concatenate([model.weigh(rows, hidden) for rows in (past[:cut], past[cut:])])).all()
