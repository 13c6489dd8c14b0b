"""A service has a date, and an accept is about one event."""

import shutil

import polars as pl
import pytest
from asset.unit import at, history, rows

import offnormal
from offnormal.service.samples import Refusal
from offnormal.store.database import open_store
from offnormal.store.services import Services

NEW = {"bearing": -60}  # the level after the service


@pytest.fixture(scope="module")
def july():
    """Healthy, then a fault, and from minute 500 the new level."""
    return pl.concat([rows(0, 400), rows(400, 500, bearing=60), rows(500, 1000, **NEW)])


def faulty(result):
    return result.rows["state"].str.ends_with("fault").to_numpy()


def test_the_fault_before_a_service_is_not_learned(service, july):
    service.send(july)
    event = max(service.open)
    assert service.accept(event, 500)["from"] >= at(500).isoformat()
    service.send(rows(1000, 1100, **NEW))
    assert not service.open
    service.send(rows(1100, 1200, bearing=60))
    assert service.open


def test_a_monitor_judges_a_buffer_from_before_a_service_as_it_was_then(model, july):
    monitor, states = model.monitor(), []
    for sample in pl.concat([july[:100], july[300:]]).to_dicts():
        monitor.update(sample, sample["time"])
    monitor.accept(serviced=True, since=at(500))
    for sample in july[100:300].to_dicts():
        monitor.update(sample, sample["time"])
        states += [row["state"] for row in monitor.rows]
    assert states[10:] == ["normal"] * 190


def test_serviced_on_an_old_event_neither_learns_nor_clears_a_later_fault(service):
    service.send(pl.concat([rows(0, 100), rows(100, 140, oil=-200), rows(140, 1600), rows(1600, 1900, bearing=60)]))
    old, later = service.events
    accepted = service.accept(old["id"], 140)
    assert accepted["until"] < later["onset"] and accepted["summary"]["ends"] == []
    service.send(rows(1900, 2000, bearing=60))
    assert service.open == {later["id"]} and service.status["row"]["state"].endswith("fault")
    service.undo()
    with pytest.raises(Refusal, match="another event"):
        service.accept(old["id"], 1700)


def test_rows_from_before_a_service_on_the_page_are_judged_as_they_were_then(service, model, july):
    service.send(july)
    service.accept(max(service.open), 600)
    service.stop()
    again = faulty(model.diagnose(july, state=service.state, asset="unit"))
    assert not again[:400].any() and again[420:500].all() and not again[620:].any()
    service.start()
    assert [(row["time"] % 86_400 / 60, row["who"]) for row in service.plant.history.services.of("unit")] == [
        (600, "anna")
    ]
    service.undo()
    assert not service.plant.history.services.of("unit")


@pytest.mark.parametrize("judged", [300, 1000])
def test_so_are_those_from_before_a_service_in_the_model_file(model, july, tmp_path, judged):
    model.diagnose(july[:judged], state=tmp_path)
    serviced = model.accept(july[500:], serviced=True)
    again = faulty(serviced.diagnose(july, state=tmp_path))[-1000:]
    assert not again[:-600].any() and again[-580:-500].all() and not again[-480:].any()
    assert not faulty(serviced.diagnose(rows(1000, 1100, **NEW), state=tmp_path)).any()
    assert all(event["cleared"] for event in history(tmp_path))
    store = open_store(tmp_path)
    assert [row["time"] % 86_400 / 60 for row in Services(store).of("asset")] == [500]
    store.close()


def test_a_service_that_a_refit_has_set_aside_can_be_accepted_again(service, models, july):
    service.send(july)
    event = max(service.open)
    service.accept(event, 600)
    shutil.copy(models["second"], service.model)
    service.reload()
    service.send(rows(1000, 1050, **NEW))
    assert service.open
    for again in service.open:  # the same change, which the new model sees anew
        service.plant.history.close(again, "anna", "fine")
    service.accept(event, 600)
    service.send(rows(1050, 1300, **NEW))
    assert not service.open


def test_a_monitor_takes_the_new_normal_from_the_time_of_the_service(model, july):
    monitor = model.monitor()
    for sample in july.to_dicts():
        monitor.update(sample, sample["time"])
    with pytest.raises(offnormal.InputError, match="time of the service"):
        monitor.accept(serviced=True)
    assert monitor.accept(serviced=True, since=at(500)).summary.accepted[-1].rows == 500
    assert {monitor.update(one, one["time"])["state"] for one in rows(1000, 1100, **NEW).to_dicts()} <= {
        "normal",
        "warming_up",
    }
