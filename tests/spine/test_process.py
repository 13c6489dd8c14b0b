"""What the operator is told of a process, and when."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from spine.plants import DECAY, FOULING, NOISE, STEP, alarmed, changed, minute, pump, reactor_history, upset

import offnormal
from offnormal.datasets import cstr


def fit(*tables, **settings):
    return offnormal.fit(list(tables), label_column="fault", **{"watch": "process"} | settings)


def named(rows, fault):
    return (rows["fault"] == fault).mean()


@pytest.fixture(scope="module")
def unlabelled():
    return fit(pump(2000, 0))


@pytest.fixture(scope="module")
def labelled():
    return fit(pump(2000, 0), upset(pump(300, 1), "leak", 100), upset(pump(300, 2), "bearing", 100))


@pytest.mark.parametrize("model", ["reactor", "default"])
def test_a_healthy_plant_raises_no_event(model, request):
    result = request.getfixturevalue(model).diagnose(cstr.simulate(0, 3000, seed=99))
    assert result.events.is_empty()
    assert result.rows["state"].rle().struct["value"].to_list() == ["warming_up", "normal"]


@pytest.mark.parametrize("model", ["reactor", "default"])
@pytest.mark.parametrize("fault", [STEP, DECAY, NOISE])
def test_a_known_fault_is_one_event_with_its_name(model, fault, request):
    result = request.getfixturevalue(model).diagnose(cstr.simulate(fault, 400, 150, seed=50 + fault))
    assert result.events.select("state", "fault", "cleared").rows() == [("process_fault", cstr.LABELS[fault], None)]
    assert alarmed(result.rows[:150]) == 0
    assert named(result.rows[200:], cstr.LABELS[fault]) > 0.95


def test_a_fault_never_seen_is_unknown_and_not_forced_into_a_class(reactor):
    result = reactor.diagnose(cstr.simulate(FOULING, 500, 150, seed=55))
    assert result.events["state"].to_list() == ["unknown_fault"]
    assert (result.rows[250:]["state"] == "unknown_fault").mean() > 0.8  # on its way it passes for a CAF step


def test_a_known_fault_that_outgrows_its_example_keeps_its_name():
    history = [cstr.simulate(0, 600, seed=1), *(cstr.simulate(fault, 200, seed=fault) for fault in (2, 4, 5))]
    result = offnormal.fit(history, watch="process").diagnose(cstr.simulate(FOULING, 750, 100, seed=56))
    assert result.events["fault"].to_list() == ["fouling"]
    assert alarmed(result.rows[200:]) == 1


def test_a_known_fault_that_directly_follows_another_gets_its_own_name(labelled):
    result = labelled.diagnose(upset(upset(pump(900, 5), "leak", 200, 500), "bearing", 500))
    assert result.events["fault"].to_list() == ["leak", "bearing"]
    assert set(result.rows[550:]["fault"]) == {"bearing"}


def test_a_healthy_event_that_recurs_in_the_history_raises_no_alarm():
    def backwashed(rows, seed):
        washing = pl.Series(np.arange(rows) % 500 > 485).cast(float)
        return pump(rows, seed).with_columns(pl.col("flow") - 50 * washing, wash=washing)

    model = offnormal.fit(backwashed(3100, 1), watch="process")
    assert not model.summary.distrusted
    assert model.diagnose(backwashed(3100, 2)).events.is_empty()


def test_without_labels_a_fault_is_unknown_and_its_channels_are_the_evidence(unlabelled):
    (event,) = unlabelled.diagnose(upset(pump(400, 3), "leak", 200)).events.to_dicts()
    assert event["state"] == "unknown_fault"
    assert {item.split(":")[0] for item in event["evidence"].split("; ")[:3]} >= {"flow", "pressure"}


@pytest.mark.parametrize("model", ["unlabelled", "labelled"])
def test_a_fault_that_lasts_stays_raised(model, request):
    result = request.getfixturevalue(model).diagnose(upset(pump(10_000, 4), "leak", 200))
    assert result.events["cleared"].to_list() == [None]
    assert alarmed(result.rows[220:]) == 1


@pytest.mark.parametrize("model", ["unlabelled", "labelled"])
def test_each_problem_is_one_event_from_its_onset_to_its_recovery(model, request):
    result = request.getfixturevalue(model).diagnose(upset(upset(pump(1200, 5), "leak", 200, 400), "bearing", 700, 900))
    assert len(result.events) == 2
    for event, (start, stop) in zip(result.events.to_dicts(), [(200, 400), (700, 900)], strict=True):
        assert minute(event["onset"]) == pytest.approx(start, abs=5)
        assert start < minute(event["raised"]) <= start + 15
        assert stop <= minute(event["cleared"]) <= stop + 100
    assert alarmed(result.rows[1000:]) == 0


def test_an_alarm_that_comes_and_goes_is_one_event(unlabelled):
    later = pump(600, 6)
    for start in range(100, 400, 40):
        later = upset(later, "leak", start, start + 15)
    assert len(unlabelled.diagnose(later).events) == 1


def test_a_slow_fault_is_dated_back_towards_its_onset(unlabelled):
    ramp = (pl.int_range(700) - 200).clip(0) / 300
    (event,) = unlabelled.diagnose(pump(700, 7).with_columns(pl.col("current") + ramp / 2)).events.to_dicts()
    onset, raised = minute(event["onset"]), minute(event["raised"])
    assert 180 < onset < raised - 20


def test_one_known_fault_after_another_gets_its_own_name_and_event(labelled):
    result = labelled.diagnose(upset(upset(pump(800, 8), "leak", 200, 500), "bearing", 500))
    assert result.events["fault"].to_list() == ["leak", "bearing"]
    assert named(result.rows[560:], "bearing") > 0.95


def test_an_outage_makes_no_second_copy_of_an_event(labelled):
    later = upset(pump(3400, 9), "leak", 200, 3200)
    (event,) = labelled.diagnose(pl.concat([later[:400], later[3000:]])).events.to_dicts()
    assert 3200 <= minute(event["cleared"]) <= 3260


def test_the_on_delay_can_be_set():
    later = upset(upset(pump(400, 10), "leak", 200), "leak", 200)
    quick, slow = (fit(pump(1000, 0), on_delay=rows).diagnose(later).events["raised"].item() for rows in (1, 21))
    assert minute(slow) - minute(quick) == 20


def test_a_stopped_unit_is_off_and_settles_after_its_start():
    shifts = np.tile(np.repeat([60, 0], [400, 100]), 4)
    model = fit(pump(shifts, 0), run_when="speed > 5", settle=15)
    result = model.diagnose(pump(shifts[:900], 1))
    assert result.events.is_empty()
    assert set(result.rows["state"][400:500]) == {"off"}
    assert set(result.rows["state"][500:515]) == {"warming_up"}
    assert set(result.rows["state"][540:]) == {"normal"}
    assert alarmed(model.diagnose(upset(pump(shifts[:900], 1), "leak", 600)).rows[620:]) == 1


@pytest.mark.parametrize("settings", [{"inputs": "speed"}, {}, {"watch": "both", "epochs": 1}], ids=str)
def test_a_change_between_healthy_modes_raises_no_alarm(settings):
    model = fit(pump(np.tile(np.repeat([40, 80], 300), 5), 0), **settings)
    assert model.summary.modes == 2
    speeds = np.tile(np.repeat([80, 40], 150), 4)
    assert alarmed(model.diagnose(pump(speeds, 1)).rows) == 0
    assert alarmed(model.diagnose(upset(pump(speeds, 1), "leak", 500)).rows[520:]) > 0.95


def test_an_input_is_never_blamed_or_repaired():
    model = fit(pump(2000, 0), inputs="outside", watch="both", epochs=1)
    for reading in (15.0, 0.0, 2.0**31 - 1):
        later = pump(400, 1).with_columns(outside=pl.when(pl.int_range(400) < 200).then("outside").otherwise(reading))
        result = model.diagnose(later)
        assert "outside" not in "".join([*result.rows["sensors"], *result.events["evidence"]])
        assert result.repaired["outside"].equals(later["outside"])


def test_a_bad_stretch_of_the_history_is_listed_and_not_learned():
    model = offnormal.fit(upset(pump(3000, 0), "leak", 1000, 1100).drop("fault"), watch="process")
    (period,) = model.summary.distrusted
    assert (minute(period.start), minute(period.end)) == pytest.approx((1000, 1100), abs=25)
    assert alarmed(model.diagnose(upset(pump(400, 1), "leak", 200)).rows[220:]) == 1


def test_a_clean_history_is_trusted(unlabelled, reactor):
    assert unlabelled.summary.distrusted == reactor.summary.distrusted == ()


def test_a_class_with_one_short_example_is_learned_beside_far_larger_ones():
    leaks = [upset(pump(1500, seed), "leak", 100) for seed in (1, 2)]
    model = fit(pump(20_000, 0), *leaks, upset(pump(130, 3), "bearing", 100))
    for fault in ("leak", "bearing"):
        rows = model.diagnose(upset(pump(500, 4), fault, 200)).rows
        assert alarmed(rows[:200]) == 0
        assert named(rows[220:], fault) > 0.9


def test_a_class_with_one_row_does_not_spoil_the_others():
    model = fit(pump(1500, 0), upset(pump(300, 1), "leak", 100), upset(pump(100, 2), "bearing", 50, 51))
    rows = model.diagnose(upset(pump(500, 4), "leak", 200)).rows
    assert (alarmed(rows[:200]), named(rows[220:], "leak")) == (0, 1)


def test_gaps_do_not_turn_one_occurrence_into_many():
    leak = upset(pump(500, 1), "leak", 100)
    model = fit(pump(2000, 0), leak.filter(pl.int_range(pl.len()) % 50 >= 6))
    assert model.summary.untested == ("leak",)
    assert model.diagnose(upset(pump(300, 2), "leak", 100)).events["confidence"].item() < 5 / 6  # the most for one


def test_fit_says_when_a_fault_has_too_few_rows_to_be_known_again():
    tables = pump(2000, 0), upset(pump(300, 1), "leak", 100), upset(pump(105, 2), "bearing", 100)
    assert [note.split()[2] for note in fit(*tables).summary.notes if "too few rows" in note] == ["'bearing'"]
    assert not [note for note in fit(*tables, watch="sensors").summary.notes if "too few rows" in note]


def test_labels_that_start_before_the_fault_shows_raise_no_false_alarm():
    healthy, *_ = reactor_history()
    late = [cstr.simulate(fault, 450, 200, seed=10 + fault) for fault in (STEP, NOISE)]
    early = [replace(run, labels=np.full(len(run), run.labels[-1], object)) for run in late]
    model = offnormal.fit([healthy, *early], watch="process")
    assert alarmed(model.diagnose(cstr.simulate(0, 2000, seed=98)).rows) == 0
    assert named(model.diagnose(cstr.simulate(STEP, 400, 150, seed=52)).rows[180:], "CAF step") > 0.95


def test_classes_that_look_the_same_are_named_as_such():
    twin = upset(pump(400, 2), "leak", 100).with_columns(pl.col("fault").replace("leak", "seal"))
    model = fit(pump(1500, 0), upset(pump(400, 1), "leak", 100), twin, upset(pump(400, 3), "bearing", 100))
    assert {frozenset(pair) for pair in model.summary.confusable} == {frozenset({"leak", "seal"})}
    ((_, said),) = model.stream(upset(pump(400, 4), "leak", 200), labelled=False)
    event = said.events[0]
    assert {event.fault, event.runner_up} == {"leak", "seal"} and f"may as well be {event.runner_up}" in event.remark
    assert event.confidence < 0.67


def test_only_a_name_has_a_confidence_and_it_grows_with_the_occurrences(labelled, unlabelled):
    later = upset(pump(400, 5), "leak", 200)
    often = fit(pump(2000, 0), *(upset(pump(200, seed), "leak", 100) for seed in range(10, 18)))
    once, practised = (model.diagnose(later) for model in (labelled, often))
    assert 0.7 < once.events["confidence"].item() < 0.84 and practised.events["confidence"].item() > 0.9
    assert once.rows["confidence"].is_null().equals(once.rows["fault"] == "", check_names=False)
    unknown = unlabelled.diagnose(later)
    assert unknown.events["confidence"].to_list() == [None] and "Confidence&nbsp;" not in unknown.html()


@pytest.mark.parametrize("model", ["reactor", "default"])
def test_missing_values_alone_never_raise_a_process_fault(model, request):
    run, rng = cstr.simulate(0, 600, seed=97), np.random.default_rng(0)
    masks = [rng.random(run.values.shape) < share for share in (0.05, 0.4)]
    masks += [(np.arange(600) >= 200)[:, None] & (np.arange(9) == channel) for channel in range(9)]
    runs = [replace(run, name=str(n), values=np.where(mask, np.nan, run.values)) for n, mask in enumerate(masks)]
    rows = request.getfixturevalue(model).diagnose(runs).rows
    assert rows.filter(pl.col("state").is_in(["process_fault", "unknown_fault"]))["run"].unique().to_list() == []


def test_the_false_alarm_rate_is_about_what_it_says_and_trades_quiet_for_sensitivity():
    healthy, faint = pump(20_000, 1), changed(pump(1000, 2), 300, current=pl.col("current") + 0.04)
    found = []
    for rate in (1e-6, 0.02, 0.2):
        model = fit(pump(8000, 0), false_alarm_rate=rate)
        assert rate / 3 - 1e-6 <= alarmed(model.diagnose(healthy).rows) <= 1.5 * rate
        found.append(alarmed(model.diagnose(faint).rows[300:]))
    assert found == sorted(found)
    assert found[0] < found[-1] - 0.3


def test_a_corrected_events_file_teaches_the_model(command, tmp_path):
    healthy, month, log = tmp_path / "healthy.csv", tmp_path / "month.csv", tmp_path / "results/events.csv"
    pump(1500, 0).drop("fault").write_csv(healthy)
    upset(pump(900, 1), "leak", 300, 600).drop("fault").write_csv(month)
    command("fit", healthy, "-o", tmp_path / "first", "--watch", "process")
    command("diagnose", tmp_path / "first", month, "-o", log.parent)
    pl.read_csv(log).with_columns(fault=pl.lit("worn seal")).write_csv(log)
    command("fit", healthy, month, "--events", log, "-o", tmp_path / "second", "--watch", "process")
    events = offnormal.load(tmp_path / "second").diagnose(upset(pump(500, 2), "leak", 200)).events
    assert events.select("state", "fault").rows() == [("process_fault", "worn seal")]


def test_fail_on_fault_gives_a_scheduled_job_its_own_status(command, demo, tmp_path):
    diagnose = ("diagnose", demo / "plant.offnormal", "-o", tmp_path)
    command(*diagnose, demo / "new/all-well.csv", "--fail-on-fault")
    command(*diagnose, demo / "new/known-fault.csv")
    assert "catalyst decay" in command(*diagnose, demo / "new/known-fault.csv", "--fail-on-fault", status=3).stdout


def test_evaluate_takes_labels_as_the_history_had_them_or_from_a_log(command, history, reactor_file, tmp_path):
    (tmp_path / "log.csv").write_text("start,end,cause\n2000-01-01 01:00,2000-01-01 06:00,CAF step\n")
    evaluate = ("evaluate", reactor_file, history / "CAF-step.csv", "--json")
    figures = json.loads(command(*evaluate).stdout)
    assert [(one["label"], one["rows"]) for one in figures["classes"]] == [("normal", 60), ("CAF step", 290)]
    assert json.loads(command(*evaluate, "--events", tmp_path / "log.csv").stdout) == figures
