"""Failed sensors are named, sound ones are not, and readings are repaired."""

import re

import numpy as np
import polars as pl
import pytest
from spine.plants import gas_array

import offnormal
from offnormal.benchmarks.sensors_life import kinds
from offnormal.datasets import cstr
from offnormal.datasets.faults import KINDS, lagged
from offnormal.datasets.injection import inject
from offnormal.method.learn.injection import bursts, random_walk


def test_healthy_channels_that_look_odd_are_not_blamed(model, later):
    assert model.diagnose(later).events.is_empty()


def test_fit_says_which_channels_are_backed(model):
    assert {f"g{n}" for n in range(6)} <= set(model.summary.backed)
    assert {"lone", "heater", "valve"} <= set(model.summary.shape_only)


@pytest.mark.parametrize("kind", KINDS)
def test_each_injected_kind_is_found_and_named(model, later, named, kind):
    (run,) = offnormal.read(later)
    rows = model.diagnose(inject(run, ["g1"], [kind], onset=0.4)).rows
    assert named(rows[:1200], "") == 1
    assert named(rows[2000:], "g1") > 0.9
    assert rows[2000:]["fault"].mode()[0] == kind


UNTIDY = {
    "open circuit with noise": lambda x, rng: rng.normal(2, 0.5, len(x)),
    "barely responds": lambda x, rng: 100 + 0.1 * (x - 100),
    "loose contact": lambda x, rng: np.where(bursts(len(x), 1, 40, rng), rng.normal(0, 1, len(x)), x),
    "flickers in its last digit": lambda x, rng: 101 + 0.1 * rng.integers(2, size=len(x)),
    "wanders": lambda x, rng: 95 + random_walk(len(x), 8, rng),
    "sluggish": lambda x, rng: lagged(x, 400),
    "wired to something else": lambda x, rng: x[::-1],
}


@pytest.mark.parametrize("shape", UNTIDY)
def test_an_untidy_failure_is_found_from_the_first_row(model, later, misread, named, shape):
    failed = misread(later, "g4", 0, lambda x: UNTIDY[shape](x, np.random.default_rng(0)))
    assert named(model.diagnose(failed).rows[200:], "g4") > 0.95


def test_three_sensors_fail_at_once(model, later, misread, named):
    failed = misread(misread(later, "g0", 500, lambda x: 0), "g5", 500, lambda x: x + 40)
    failed = misread(failed, "lone", 500, lambda x: x[0])
    assert named(model.diagnose(failed).rows[520:], "g0|g5|lone") > 0.98


@pytest.mark.parametrize("how", [lambda x: 0, lambda x: x[0], lambda x: x + 40, lambda x: 2 * x])
def test_a_sensor_that_recovers_is_cleared(model, later, misread, named, how):
    diagnosis = model.diagnose(misread(later, "g2", 500, how, 1500))
    assert named(diagnosis.rows[520:1500], "g2") == 1
    assert named(diagnosis.rows[1650:], "") == 1
    assert len(diagnosis.events) == 1


def test_an_offset_in_a_channel_that_nothing_backs_stays_blamed(model, later, misread, named):
    assert named(model.diagnose(misread(later, "lone", 500, lambda x: x + 6)).rows[510:], "lone") > 0.95


def test_one_wild_reading_is_soon_forgotten(model, later, misread, named):
    assert named(model.diagnose(misread(later, "g2", 500, lambda x: 5000, 501)).rows[550:], "") == 1


def test_ageing_is_measured_and_not_raised(model, history, later, misread):
    aged = misread(later, "g1", 0, lambda x: x + history["g1"].std() * np.linspace(0.8, 2.4, len(x)))
    ((_, verdicts),) = model.stream(aged, labelled=False)
    assert not verdicts.failed.any()
    assert verdicts.ageing[model.channels.index("g1")] == pytest.approx(2.1, abs=0.4)


def test_a_sensor_that_is_dead_from_the_first_row_is_repaired(model, later, misread):
    repaired = model.diagnose(misread(later, "g1", 0, lambda x: 0.1 * np.sin(np.arange(len(x))))).repaired
    assert (repaired["g1"] - later["g1"])[50:].abs().mean() < 0.3 * later["g1"].std()


def test_a_sensor_that_aged_unseen_has_an_uncertainty_as_large_as_the_others_ageing(model, history, later, misread):
    drifts = {"g0": 0.6, "g1": -0.6, "g2": -0.6, "g3": 0.6, "g4": -0.6, "g5": 0.6}
    aged = later.with_columns(pl.col(name) + drift * history[name].std() for name, drift in drifts.items())
    rows = model.diagnose(misread(aged, "g1", 0, lambda x: 0)).repaired[2000:]
    assert set(rows["repaired"]) == {"g1"}
    assert ((rows["g1"] - aged["g1"][2000:]).abs() < 2 * rows["uncertainty"].cast(float)).mean() > 0.9


def test_a_mixture_stronger_than_any_before_is_not_a_failure(model, later):
    more = 60 * np.sin(np.linspace(0, np.pi, len(later))) ** 2
    gains = {"g0": 1, "g1": 0.9, "g2": 0.8, "g3": 0.2, "g4": 0.1, "coarse": 0.15}
    stronger = later.with_columns(pl.col(name) + gain * more for name, gain in gains.items())
    assert model.diagnose(stronger.with_columns(pl.col("coarse").round())).events.is_empty()


def test_repair_estimates_failed_sensors_with_an_honest_uncertainty(model, later, misread):
    failed = misread(misread(later, "g1", 1000, lambda x: 0), "lone", 1000, lambda x: 0)
    repaired = model.diagnose(failed).repaired
    assert repaired[:1000].select(model.channels).equals(later[:1000].select(model.channels))
    assert repaired["g0"].equals(later["g0"])

    rows = repaired[1010:]
    error = (rows["g1"] - later["g1"][1010:]).abs().to_numpy()
    uncertainty = rows["uncertainty"].str.split("|").list.first().cast(float).to_numpy()
    assert set(rows["repaired"]) == {"g1|lone"}
    assert error.mean() < 0.1 * later["g1"].std()
    assert (error < 2 * uncertainty).mean() > 0.95
    guess, doubt = rows["lone"].to_numpy(), rows["uncertainty"].str.split("|").list.last().cast(float).to_numpy()
    assert (np.abs(guess - later["lone"][1010:].to_numpy()) < 2 * doubt).mean() > 0.9


@pytest.fixture(scope="module")
def reactor():
    return offnormal.fit(cstr.simulate(0, 600, seed=20), epochs=1)


@pytest.mark.parametrize("fault", [1, 2, 3, 5, 6])
def test_a_change_that_related_channels_share_is_the_process(reactor, named, fault):
    rows = reactor.diagnose(cstr.simulate(fault, 400, 150, seed=30 + fault)).rows[250:]
    assert (rows["state"] == "unknown_fault").mean() > 0.8
    assert named(rows, "") > 0.95


@pytest.mark.parametrize("kind", ["dead", "stuck", "offset"])
def test_a_channel_that_breaks_from_a_steady_plant_is_a_sensor(reactor, named, kind):
    delay = 45 if kind == "stuck" else 15  # a plant's reading may rest for 30 rows, as a historian holds it
    rows = reactor.diagnose(inject(cstr.simulate(0, 400, seed=40), ["TC"], [kind])).rows[200 + delay :]
    assert set(rows["state"]) == {"sensor_fault"}
    assert named(rows, "TC") == 1


def poisoned(table, channel, lost):
    """The sensor loses this share of its distance from a baseline of 80."""
    return table.with_columns((pl.col(channel) - 80) * (1 - pl.Series(lost)) + 80)


def test_a_slow_loss_of_response_is_named_and_its_gain_is_corrected(model, named):
    true, lost = gas_array(8000, 2), np.linspace(0, 1.2, 8000).clip(max=0.6)
    result = model.diagnose(poisoned(true, "g1", lost))
    assert named(result.rows[:1500], "") == named(result.rows[4000:], "g1") == 1
    responses = result.ageing.filter(channel="g1")["response"].drop_nulls()
    assert responses[0] > 0.9 and responses[-1] < 0.8
    errors = [(one["g1"] - true["g1"]).abs().mean() for one in (result.corrected, poisoned(true, "g1", lost))]
    assert errors[0] < errors[1] / 2


def test_a_slow_loss_is_called_that_and_leaves_the_sound_sensors_as_they_are(model):
    result = model.diagnose(poisoned(gas_array(8000, 2), "g1", np.linspace(0, 0.7, 8000)))
    assert (result.rows.filter(state="sensor_fault")["fault"] == "low_sensitivity").mean() > 0.9
    assert (result.ageing.filter(pl.col("channel") != "g1")["response"] - 1).abs().max() < 0.1


def test_small_spikes_are_found(model, later, named):
    result = model.diagnose(inject(offnormal.read(later)[0], ["g2"], ["spikes"], size=0.25))
    assert named(result.rows[1700:], "g2") > 0.9


@pytest.mark.parametrize("kind", ["spikes", "dropouts"])
def test_a_repair_keeps_the_good_readings_between_bursts(model, later, kind):
    run = inject(offnormal.read(later)[0], ["g2"], [kind], size=0.5)
    good = run.values[:, 2] == later["g2"].to_numpy()
    result = model.diagnose(run)
    kept = np.isclose(result.repaired["g2"].to_numpy(), run.values[:, 2], rtol=1e-5)
    named = (result.rows["sensors"] == "g2").to_numpy()
    assert named.sum() > 1000 and kept[named & good].mean() > 0.9 and not kept[named & ~good].any()


def test_the_level_of_a_sensor_that_has_surely_failed_has_no_outlook(model, later, misread):
    result = model.diagnose(misread(later, "g1", 500, lambda x: x + 60 + np.arange(len(x)) / 20))
    assert result.events["sensors"].to_list() == ["g1"] and result.notices.is_empty()


def test_a_slow_loss_is_first_a_notice_with_its_rate(model):
    true, lost = gas_array(8000, 2), np.linspace(0, 0.3, 8000)
    assert model.diagnose(true).notices.filter(kind="response").is_empty()
    result = model.diagnose(poisoned(true, "g1", lost))
    (notice,) = result.typed().notices.filter(kind="response").to_dicts()
    assert result.events.is_empty() and notice["channel"] == "g1"
    assert notice["size"] == pytest.approx(-0.3, abs=0.05) and notice["rate"] == pytest.approx(-0.3 / 8000, rel=0.5)
    table = result.report.html().partition('<section id="responses">')[2].partition("</section>")[0]
    (line,) = (line for line in table.splitlines() if "<th>g1</th>" in line)
    first, *_, last = map(int, re.findall(r"(\d+)%", line))
    assert first > 95 and 65 < last < 80 and "in about" in line and table.count("in about") == 1


def test_the_confidence_in_a_kind_is_about_how_often_it_is_right(model, later):
    figures = kinds(model.diagnoser, offnormal.read(later)[0], ["g0", "g2", "g5"], np.random.default_rng(0), each=1)
    assert figures["kinds: right %"] > 90
    assert figures["kinds: confidence %"] == pytest.approx(figures["kinds: right %"], abs=10)


def test_a_monitor_gives_the_expected_and_the_repaired_values_of_each_row(model, later, misread):
    failed = misread(misread(later[:160], "g1", 100, lambda x: 0), "g3", 150, lambda x: np.nan)
    monitor, result = model.monitor(), model.diagnose(failed)
    assert set(monitor.expected.values()) == set(monitor.repaired.values()) == {None}
    for sample in failed.to_dicts():
        monitor.update(sample, sample["time"])
    last = result.expected.tail(len(model.channels))
    assert list(monitor.expected.values()) == pytest.approx(last["expected"].to_list(), abs=0.01)
    assert monitor.repaired == pytest.approx(result.repaired.select(model.channels).row(-1, named=True), abs=0.01)
    assert monitor.repaired["g0"] == later["g0"][159]
    assert [monitor.repaired[name] for name in ("g1", "g3")] == pytest.approx(later["g1", "g3"].row(159), abs=1.5)
