"""Which diagnosis heads an event, and what its evidence holds."""

import polars as pl
import pytest
from spine.plants import machine

import offnormal
from offnormal.core.verdict import State
from offnormal.method.engine import Engine
from offnormal.method.track.stretches import Stretch, leading


@pytest.mark.parametrize(("upset", "state"), [(20, State.SENSOR_FAULT), (400, State.UNKNOWN_FAULT)])
def test_a_sensor_in_doubt_gives_way_to_the_process_but_not_to_a_few_rows_of_it(upset, state):
    sensor = Stretch(State.SENSOR_FAULT, "offset", ["T"], 0.0, 0.0, rows=980, unsure=980)
    assert leading([sensor, Stretch(State.UNKNOWN_FAULT, "", [], 0.0, 0.0, rows=upset)]).state == state


def test_the_evidence_holds_a_jolt_that_was_over_before_its_alarm_was_raised():
    model, later = offnormal.fit(machine(3000, 0)), machine(400, 1)
    name = model.channels[-1]
    jolt = 12 * later[name].std()
    jolted = later.with_columns(pl.col(name) + jolt * pl.int_range(400).is_between(200, 201))
    monitor = Engine(model.diagnoser)
    run = offnormal.read(jolted)[0]
    for row in range(205):
        events = monitor.advance(run.time[row : row + 1], run.values[row : row + 1]).events
    (event,) = events
    assert event.raised > run.time[201]
    assert event.evidence[0].measured - event.evidence[0].expected == pytest.approx(jolt, rel=0.2)
