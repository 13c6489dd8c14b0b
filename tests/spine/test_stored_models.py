"""A model file opens in every later release, and says what it said. store_model.py made these."""

from pathlib import Path

import polars as pl
import pytest

import offnormal
from offnormal.method.diagnoser import FORMAT
from offnormal.method.monitor import Monitor


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_model_gives_its_stored_verdicts(number):
    folder = Path(__file__).parent / "stored" / f"format-{number}"
    result = offnormal.load(folder / "model.offnormal").diagnose(folder / "data.csv")
    found = result.events.select("state", "fault", "sensors").rows()
    assert found == [
        ("sensor_fault", "stuck", "TC"),
        ("sensor_fault", "noise", "TF"),
        ("process_fault", "CAF step", ""),
    ]

    stored = pl.read_csv(folder / "verdicts.csv")
    for name in ("state", "fault", "sensors"):  # another processor rounds differently, which may move a change by a row
        assert (result.rows[name] != stored[name]).sum() <= 2
    for name in ("confidence", "score"):
        assert ((result.rows[name] - stored[name]).abs() > 0.01).sum() <= 10


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_asset_goes_on_with_its_open_event(number):
    folder = Path(__file__).parent / "stored" / f"format-{number}"
    rest = offnormal.read(folder / "data.csv")[0][-40:]
    model, state = offnormal.load(folder / "model.offnormal").diagnoser, (folder / "monitor.state").read_bytes()
    verdicts = Monitor(model, state=state).advance(rest.time, rest.values)
    assert set(verdicts.fault) == {"CAF step"}
    (event,) = verdicts.events
    assert event.number == 2 and event.raised < rest.time[0]
