import json
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from offnormal.core.errors import InputError
from offnormal.core.run import Clock, Run, spans
from offnormal.core.verdict import Event, State, Verdicts
from offnormal.evaluate import evaluate_rows

LABELS = {".": "normal", " ": "", "a": "a", "b": "b", "n": "new", "m": "newer", "x": "x: dead"}
VERDICTS = {
    ".": (State.NORMAL, ""), "w": (State.WARMING_UP, ""), "o": (State.OFF, ""), "?": (State.UNKNOWN_FAULT, ""),
    "a": (State.PROCESS_FAULT, "a"), "b": (State.PROCESS_FAULT, "b"),
    "x": (State.SENSOR_FAULT, "dead"), "X": (State.SENSOR_FAULT, "drift"), "y": (State.SENSOR_FAULT, "dead"),
}  # fmt: skip


def chunks(truth, said, cuts=(), name="run"):
    """A letter a row, an hour apart. Each unbroken alarm is one event."""
    time, zeros = 3600.0 * np.arange(len(truth)), np.zeros((len(truth), 2))
    labels = np.array([LABELS[letter] for letter in truth], dtype=object)
    run = Run(name, ("x", "y"), time, zeros, Clock("dated"), 3600.0, labels)
    state = np.array([VERDICTS[letter][0] for letter in said])
    fault = np.array([VERDICTS[letter][1] for letter in said], dtype=object)
    failed = np.array([[letter in "xX", letter == "y"] for letter in said])
    alarms = spans(np.array([letter not in ".wo" for letter in said]))
    for start, stop in pairwise(sorted({0, *(cut % len(truth) for cut in cuts), len(truth)})):
        events = tuple(
            Event(name, number, time[first], time[first], None, "unknown_fault", "", (), 1.0, ())
            for number, (first, last) in enumerate(alarms)
            if first < stop and last > start
        )
        columns = (time, state, fault, failed, failed, zeros[:, 0], zeros[:, 0], zeros, zeros, zeros)
        yield run[start:stop], Verdicts(*(column[start:stop] for column in columns), zeros[0], events)


def scores(truth, said, classes=("a", "b")):
    return {score.label: score for score in evaluate_rows(chunks(truth, said), classes).classes}


def rows(labels, verdicts):
    return st.lists(st.tuples(st.sampled_from(labels), st.sampled_from(verdicts)), min_size=1, max_size=40)


@given(rows(".ab", ".ab?wx"))
def test_known_classes_score_as_in_scikit_learn(pairs):
    truth, said = zip(*pairs, strict=True)
    ours, present = scores(truth, said), sorted(set(truth))
    theirs = precision_recall_fscore_support(truth, said, labels=present, zero_division=0)
    for letter, *expected in zip(present, *theirs, strict=True):
        score = ours[LABELS[letter]]
        assert [score.precision or 0, score.recall, score.f1, score.rows] == pytest.approx(expected)


@given(rows(list(LABELS), list(VERDICTS)), st.lists(st.integers(0, 40)), st.sampled_from([(), ("a", "b")]))
def test_any_chunking_gives_the_same_evaluation(pairs, cuts, classes):
    truth, said = zip((".", "."), *pairs, strict=True)
    whole = evaluate_rows(chunks(truth, said), classes)
    assert evaluate_rows(chunks(truth, said, cuts), classes) == whole
    assert json.loads(json.dumps(asdict(whole), allow_nan=False))["rows"] == whole.rows


def test_warming_up_is_a_miss_and_left_out_or_stopped_rows_are_not_scored():
    evaluation = evaluate_rows(chunks("  ..aaaaa", "abw.waaoo"), ("a",))
    assert evaluation.confusion == {"normal": {"normal": 1, "warming_up": 1}, "a": {"a": 2, "warming_up": 1}}
    assert (evaluation.rows, evaluation.unjudged, evaluation.false_alarms) == (5, 2, 0)
    assert evaluation.macro_recall == pytest.approx((1 / 2 + 2 / 3) / 2)


def test_an_alarm_that_outlasts_its_fault_costs_rows_but_is_no_false_event():
    evaluation = evaluate_rows(chunks("......aa......", ".??...aaa....."), ("a",))
    assert (evaluation.false_alarms, evaluation.false_events, evaluation.false_events_a_day) == (3 / 12, 1, 2)


@pytest.mark.parametrize(("truth", "false"), [("  ..aa", 1), ("  aa..", 0), ("     .", 0)])
def test_an_alarm_raised_before_the_scoring_starts_is_judged_by_its_first_scored_row(truth, false):
    assert evaluate_rows(chunks(truth, ".????."), ("a",)).false_events == false


def test_an_event_that_is_dated_back_to_an_earlier_chunk_counts():
    first, (run, verdicts) = chunks("aa...", "aaxxx", cuts=[4])
    rival = replace(verdicts.events[0], number=1, raised=2 * 3600.0)
    assert evaluate_rows([first, (run, replace(verdicts, events=(*verdicts.events, rival)))], ("a",)).false_events == 1


def test_without_dates_there_are_no_events_a_day():
    [(run, verdicts)] = chunks("...", ".?.")
    evaluation = evaluate_rows([(replace(run, clock=Clock(), labels=None), verdicts)], ())
    assert (evaluation.false_events, evaluation.false_events_a_day, evaluation.detection) == (1, None, None)


def test_delays_are_averaged_over_the_stretches_that_were_found():
    score = scores(".aaaa.aaaa.aa", "..?aa....a...")["a"]
    assert (score.onsets, score.missed, score.delay, score.diagnosis_delay) == (3, 1, 2 * 3600, 2.5 * 3600)


@pytest.mark.parametrize("second", ["another", "run"])
def test_a_stretch_ends_with_its_run(second):
    [score] = evaluate_rows([*chunks("aa", "aa"), *chunks("aa", "..", name=second)], ("a",)).classes
    assert (score.onsets, score.missed) == (2, 1)


def test_a_label_that_the_model_never_saw_calls_for_unknown_fault():
    found = scores("nnnnmm.", "??a.???")
    assert (found["new"].recall, found["new"].detected, found["newer"].recall) == (0.5, 0.75, 1)
    assert found["new"].precision == found["newer"].precision == 4 / 5


@pytest.mark.parametrize("classes", [(), ("a",)])
def test_a_fault_that_never_alarmed_has_no_precision(classes):
    found = scores("nnmm", "??..", classes)
    assert (found["new"].precision, found["newer"].precision, found["newer"].f1) == (1, None, 0)


def test_a_model_without_classes_is_right_with_any_alarm():
    score = scores("aaaa..", "?x..?.", classes=())["a"]
    assert (score.answer, score.recall, score.precision) == ("any_fault", 0.5, 2 / 3)


def test_an_injected_fault_needs_its_own_sensor_named():
    score = scores("xxxxx", "xXy?.")["x: dead"]
    assert (score.answer, score.recall, score.detected, score.right_kind) == ("sensor_fault", 0.4, 0.8, 0.5)


@pytest.mark.parametrize("channel", ["X", "x [K]"])
def test_an_injected_faults_channel_is_matched_as_a_column_is(channel):
    [(run, verdicts)] = chunks("xx", "xy")
    [score] = evaluate_rows([(replace(run, channels=(channel, "y")), verdicts)], ()).classes
    assert (score.answer, score.recall) == ("sensor_fault", 0.5)


def test_nothing_to_score_is_explained():
    with pytest.raises(InputError, match="empty label"):
        evaluate_rows(chunks("  .", "..o"), ())
