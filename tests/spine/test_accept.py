"""What a person accepts becomes healthy, and the model stays as sharp as it was."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from spine.plants import SERVICE, alarmed, machine, minute

import offnormal
from offnormal.datasets import cstr


@pytest.fixture(scope="module")
def model():
    return offnormal.fit(machine(20_000, 0))


def caught_at(model, table):
    """The size at which a slow rise of the bearing alarms."""
    events = model.diagnose(table.with_columns(pl.col("bearing") + pl.int_range(pl.len()) / 200)).events
    return minute(events["raised"][0]) / 200


def test_two_days_after_a_service_make_the_new_normal(model):
    later = machine(6000, 2).with_columns(**SERVICE)
    serviced = model.accept(machine(2880, 1).with_columns(**SERVICE), serviced=True)
    assert alarmed(model.diagnose(later).rows) > 0.99 and alarmed(serviced.diagnose(later).rows) < 0.01
    assert caught_at(serviced, later) < 1.3 * caught_at(
        offnormal.fit(machine(20_000, 3).with_columns(**SERVICE)), later
    )
    assert alarmed(serviced.diagnose(machine(500, 4)).rows[20:]) == 1  # the old levels have gone
    (record,) = serviced.summary.accepted
    assert (record.parent, record.serviced, record.rows) == (model.diagnoser.fingerprint, True, 2880)
    assert set(record.channels) == set(SERVICE)


def test_what_is_fine_stands_beside_the_old_normal(model, tmp_path):
    model.accept(machine(1500, 1).with_columns(**SERVICE)).save(tmp_path / "model")
    both = offnormal.load(tmp_path / "model")
    moved = {
        name: pl.when(pl.int_range(3000) // 500 % 2 == 1).then(value).otherwise(name) for name, value in SERVICE.items()
    }
    assert both.diagnose(machine(3000, 2).with_columns(**moved)).events.is_empty()
    assert caught_at(both, machine(6000, 3)) < 1.3 * caught_at(model, machine(6000, 3))


@pytest.mark.parametrize(
    "oddity", [pl.col("flow").gather(400), pl.col("flow") + 60 * (pl.int_range(1500) % 2 - 0.5)], ids=["rests", "rings"]
)
def test_what_comes_and_goes_is_healthy_once_it_is_accepted(model, oddity):
    def odd(seed):
        passing = pl.int_range(1500).is_between(400, 480)
        return machine(1500, seed).with_columns(flow=pl.when(passing).then(oddity).otherwise("flow"))

    accepted = model.accept(odd(1))
    assert not model.diagnose(odd(1)).events.is_empty() and accepted.diagnose(odd(1)).events.is_empty()
    assert "flow" in accepted.summary.accepted[0].channels
    assert caught_at(accepted, machine(6000, 3)) < 1.3 * caught_at(model, machine(6000, 3))


@pytest.mark.parametrize(
    "step", [{"bearing": pl.col("bearing") - 5}, SERVICE], ids=["hidden by the load", "two levels"]
)
def test_a_history_with_a_logged_service_is_as_sharp_as_one_without(step):
    history = machine(20_000, 0).with_columns(
        **{name: pl.when(pl.int_range(20_000) >= 12_000).then(value).otherwise(name) for name, value in step.items()}
    )
    log = pl.DataFrame({"start": history["time"][[11_999]], "end": "-", "cause": "serviced"})
    model, later = offnormal.fit(history, events=log), machine(6000, 2).with_columns(**step)
    assert alarmed(model.diagnose(later).rows) == 0
    assert caught_at(model, later) < 1.3 * caught_at(offnormal.fit(machine(20_000, 3).with_columns(**step)), later)


def test_a_monitor_accepts_its_open_event_and_closes_it(model):
    monitor, samples = model.monitor(), machine(900, 1).with_columns(**SERVICE).to_dicts()
    with pytest.raises(offnormal.InputError, match="no open event"):
        monitor.accept()
    for sample in samples[:300]:
        row = monitor.update(sample, sample["time"])
    assert row["state"] == "unknown_fault"
    accepted = monitor.accept()
    assert monitor.event.cleared is not None and len(accepted.summary.accepted) == 1
    assert {monitor.update(sample, sample["time"])["state"] for sample in samples[300:]} == {"normal"}


def test_too_few_rows_are_refused(model):
    with pytest.raises(offnormal.InputError, match="5 running, healthy rows"):
        model.accept(machine(5, 1))


def test_a_model_moves_to_a_sister_on_one_day_of_her_rows():
    history = [
        cstr.simulate(0, 3000, seed=1),
        *(cstr.simulate(fault, 450, 100, seed=10 + fault) for fault in range(1, 7)),
    ]
    mean, spread, rng = history[0].values.mean(axis=0), history[0].values.std(axis=0), np.random.default_rng(0)
    gains, levels = rng.uniform(0.7, 1.4, 9), mean + spread * rng.uniform(-20, 20, 9)

    def sister(run):
        return replace(run, values=levels + gains * (run.values - mean))

    model = offnormal.fit(history).accept(sister(cstr.simulate(0, 1440, seed=2)), serviced=True)
    assert alarmed(model.diagnose(sister(cstr.simulate(0, 5000, seed=3))).rows) < 0.02
    runs = [sister(cstr.simulate(fault, 500, 150, seed=20 + fault)) for fault in range(1, 7)]
    assert np.mean([(model.diagnose(run).rows["fault"][150:] == run.labels[-1]).mean() for run in runs]) > 0.9
