"""Which diagnosis heads an event."""

import pytest

from offnormal.core.verdict import State
from offnormal.method.track.stretches import Stretch, leading


@pytest.mark.parametrize(("upset", "state"), [(20, State.SENSOR_FAULT), (400, State.UNKNOWN_FAULT)])
def test_a_sensor_in_doubt_gives_way_to_the_process_but_not_to_a_few_rows_of_it(upset, state):
    sensor = Stretch(State.SENSOR_FAULT, "offset", ["T"], 0.0, 0.0, rows=980, unsure=980)
    assert leading([sensor, Stretch(State.UNKNOWN_FAULT, "", [], 0.0, 0.0, rows=upset)]).state == state
