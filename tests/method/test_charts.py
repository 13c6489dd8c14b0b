"""Each chart on its own, and one that the package has never heard of."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from method.signals import signals
from spine.plants import alarmed, changed, machine

import offnormal
from offnormal.method import charts, parts
from offnormal.method.charts.change import Change
from offnormal.method.charts.chart import CHARTS, Chart, Setting, chart
from offnormal.method.charts.flat_line import FlatLine
from offnormal.method.charts.innovation import Innovation
from offnormal.method.charts.level import Level
from offnormal.method.charts.movement import Movement
from offnormal.method.charts.open_circuit import OpenCircuit
from offnormal.method.charts.recurrence import Recurrence
from offnormal.method.charts.response import Response
from offnormal.method.charts.straight_line import StraightLine
from offnormal.method.charts.swing import Swing
from offnormal.method.records import rows_of

ROWS = np.arange(2000)
LATE, NOISE, WAVE = ROWS >= 1000, np.random.default_rng(0).normal(0, 0.05, 2000), np.sin(ROWS / 10)
EVERY_CHART = [one for array in (False, True) for one in charts.default_charts(Setting(16.0, 5, 0.8, array))]


def ready(one, limit, healthy):
    return replace(one.learn(healthy, 1), limit=np.full((1, healthy.raw.shape[1]), float(limit)))


def evidence(one, seen):
    return one.step(one.start(seen.raw.shape[1]), seen, np.zeros(seen.raw.shape, bool))


@pytest.mark.parametrize(
    ("one", "limit", "healthy", "faulty"),
    [
        (Level(view="residual"), 0.8, signals(NOISE), signals(NOISE + LATE)),
        (Change(view="residual", span=4.0), 0.2, signals(NOISE), signals(NOISE + 0.4 * LATE)),
        (Innovation(view="residual", span=8.0), 0.1, signals(NOISE), signals(NOISE * (1 + 15 * LATE))),
        (Swing(view="reading", span=32.0), 0.3, signals(NOISE), signals(NOISE + 2 * WAVE * LATE)),
        (FlatLine(), 30, signals(NOISE), signals(NOISE * ~LATE)),
        (StraightLine(), 30, signals(NOISE), signals(np.where(LATE, ROWS / 1024, NOISE))),
        (OpenCircuit(), 8, signals(NOISE + 5), signals(NOISE + 5 * ~LATE)),
        (
            Recurrence(view="residual", span=5.0),
            0.5,
            signals(NOISE, phases=5),
            signals(NOISE + LATE * (ROWS % 5 == 2), phases=5),
        ),
        (
            Movement(view="residual", span=16.0),
            0.04,
            signals(NOISE, expected=WAVE),
            signals(NOISE - 2 * WAVE * LATE, expected=WAVE),
        ),
        (
            Response(view="residual", span=96.0),
            0.04,
            signals(NOISE, expected=WAVE),
            signals(NOISE - 0.6 * WAVE * LATE, expected=WAVE),
        ),
    ],
    ids=lambda value: value.kind if isinstance(value, Chart) else "",
)
def test_a_chart_sees_its_own_fault_and_is_quiet_before_it(one, limit, healthy, faulty):
    over = np.abs(evidence(ready(one, limit, healthy), faulty)) > 1
    assert not over[:1000].any() and over[1200:].mean() > 0.95


@pytest.mark.parametrize("one", EVERY_CHART, ids=lambda one: one.name)
@given(cuts=st.sets(st.integers(1, 199), min_size=1, max_size=5))
def test_any_chunking_gives_a_chart_the_same_evidence(one, cuts):
    values = np.where(ROWS % 37 == 0, np.nan, NOISE + (ROWS > 100))[:200].round(1)
    seen = signals(values, expected=WAVE[:200], phases=5)
    one = ready(one, 0.3, seen)
    memory, never = one.start(1), np.zeros((200, 1), bool)
    chunks = [one.step(memory, rows_of(seen, slice(a, b)), never[a:b]) for a, b in pairwise([0, *sorted(cuts), 200])]
    assert np.array_equal(np.concatenate(chunks), evidence(one, seen)) and np.isfinite(chunks[-1]).all()


def test_a_change_within_the_history_s_range_clears_by_itself_and_another_stays():
    one = ready(Change(view="residual", span=4.0), 0.2, signals(np.sin(ROWS / 300)))
    within, beyond = (evidence(one, signals(size * LATE))[:, 0] > 1 for size in (0.6, 1.5))
    assert within[1005] and not within[1200:].any()
    assert beyond[1005:].all()


def test_an_estimate_that_jumps_when_another_sensor_is_hidden_is_no_loss_of_response():
    one = ready(Response(view="residual", span=96.0), 0.04, signals(np.c_[NOISE, NOISE], expected=WAVE))
    jump = 8.0 * LATE
    seen = signals(np.c_[NOISE - jump, NOISE], expected=WAVE + jump)
    assert evidence(one, seen)[:, 0].max() > 1
    assert evidence(one, seen._replace(hidden=np.c_[ROWS < 0, LATE]))[:, 0].max() == 0


def test_a_reading_that_comes_only_now_and_then_is_no_noisier():
    one, read = ready(Innovation(view="reading", span=8.0, reach=4.0), 0.1, signals(NOISE + WAVE)), ROWS % 10 == 0
    assert evidence(one, signals(np.where(read, NOISE + WAVE, np.nan))).max() < 0.4
    others_too = signals((NOISE + WAVE)[read])
    assert evidence(one, others_too).max() > 1
    assert evidence(one, others_too._replace(missed=np.full(read.sum(), 9.0))).max() < 0.4


def test_a_return_to_normal_is_no_change():
    one = ready(Change(view="residual", span=4.0), 0.2, signals(NOISE))
    assert np.abs(evidence(one, signals(NOISE + 3 * ~LATE))).max() < 1


def test_what_a_tolerance_explains_is_no_evidence():
    one = ready(Level(view="residual"), 0.8, signals(NOISE))
    assert not evidence(one, signals(2.0 * LATE, tolerance=2.0)).any()


def test_a_slow_chart_waits_for_a_quick_one_so_a_large_fault_clears_at_once():
    both = [ready(Change(view="residual", span=span, reach=16.0), 0.2, signals(NOISE)) for span in (4.0, 128.0)]
    seen = signals(NOISE + 20 * (LATE & (ROWS < 1500)))
    strongest = charts.step(both, [one.start(1) for one in both], seen, np.zeros(1)).strongest
    assert (strongest[1000:1500] > 1).all() and (strongest[1502:] < 1).all()


@pytest.fixture
def zigzag():
    """A new chart, as a user would write it: how often does the residual turn round?"""

    @chart("zigzag")
    @dataclass(frozen=True, kw_only=True)
    class Zigzag(Chart):
        usual: np.ndarray = field(default_factory=lambda: np.empty(0))

        @classmethod
        def defaults(cls, setting):
            return [cls(view="residual", span=200.0)]

        def learn(self, healthy, modes):
            return replace(self, usual=self.turns(self.start(healthy.raw.shape[1]), healthy).mean(axis=0))

        def start(self, channels):
            return np.zeros((3, channels))  # the evidence, and the last two residuals

        def step(self, memory, signals, waiting):
            turns = self.turns(memory, signals) - self.usual
            return self.averaged(memory, turns.astype(np.float32), signals.mode, waiting)

        def turns(self, memory, signals):
            values = np.vstack([memory[1:], self.seen(signals).value])
            memory[1:], steps = values[-2:], np.diff(values, axis=0)
            return steps[1:] * steps[:-1] < 0

    yield
    CHARTS.remove(Zigzag)
    parts.KINDS.pop("zigzag chart", None)


def test_a_chart_from_outside_the_package_is_fitted_saved_loaded_and_used(request, tmp_path):
    history = machine(20_000, 0)
    ringing = changed(machine(2000, 1), 500, flow=pl.col("flow") + 2.5 * (pl.int_range(2000) % 2 - 0.5) * 1.6)
    offnormal.fit(history).save(tmp_path / "before")
    request.getfixturevalue("zigzag")
    offnormal.fit(history).save(tmp_path / "after")

    before, after = (offnormal.load(tmp_path / name).diagnose(ringing).rows for name in ("before", "after"))
    assert alarmed(before) == alarmed(after[:500]) == 0
    assert set(after["sensors"][1200:]) == {"flow"}
    del parts.KINDS["zigzag chart"]
    with pytest.raises(offnormal.InputError, match=r"zigzag chart.*plug-in"):
        offnormal.load(tmp_path / "after")


def test_a_changed_default_leaves_a_stored_model_as_it_was(tmp_path, monkeypatch):
    offnormal.fit(machine(2000, 0)).save(tmp_path / "model")
    later = changed(machine(300, 1), 100, oil=pl.col("oil") + 2)
    rows = offnormal.load(tmp_path / "model").diagnose(later).rows
    monkeypatch.setitem(Level.__init__.__kwdefaults__, "wind_up", 9.0)
    assert Level(view="residual").wind_up == 9
    assert offnormal.load(tmp_path / "model").diagnose(later).rows.equals(rows)
