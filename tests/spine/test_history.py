"""What is wrong in a history is found, named and left out, and blinds no channel."""

import polars as pl
import pytest
from spine.plants import alarmed, changed, machine, minute

import offnormal

FLAWS = {  # the rows of the current that are wrong, what they read, and what the fit says of them
    "frozen": (1200, 1500, pl.col("current").get(1200), "was frozen at"),
    "impossible": (1200, 1500, -127.0, "was frozen at -127"),
    "an old unit": (0, 2000, pl.col("current") * 1000, "about 1000 times"),
    "another unit for a while": (1000, 1700, pl.col("current") / 10, "about 0.1 times"),
    "failed at the end": (2600, 3000, pl.col("current") + 9, "log it with the cause 'serviced'"),
    "failed and mended": (1000, 1600, pl.col("current") - 5, "lower than elsewhere"),
}


@pytest.mark.parametrize(("start", "stop", "reading", "words"), FLAWS.values(), ids=FLAWS)
def test_a_wrong_stretch_of_one_channel_is_named_and_blinds_nothing(start, stop, reading, words):
    model = offnormal.fit(changed(machine(3000, 0), start, stop, current=reading))
    (omitted,) = model.summary.omitted
    assert omitted.channel == "current" and words in " ".join(model.summary.notes)
    assert (minute(omitted.period.start), minute(omitted.period.end)) == pytest.approx((start, stop - 1), abs=2)
    later = machine(1000, 1)
    assert model.diagnose(later).events.is_empty()
    for fault in (pl.col("current") + 3, pl.col("current").get(500)):
        assert model.diagnose(changed(later, 500, current=fault)).events["sensors"].to_list() == ["current"]


@pytest.mark.parametrize("seed", range(3))
def test_a_valve_at_its_stop_and_a_setpoint_are_not_frozen(seed):
    row = pl.int_range(pl.len())
    history = machine(3000, seed).with_columns(valve=(pl.col("load") * 1.4).clip(0, 100), setpoint=5 + row // 1100)
    assert not offnormal.fit(history).summary.omitted


def test_a_step_that_channels_share_is_named_and_not_taken_for_a_service():
    step = {"bearing": pl.col("bearing") - 12, "flow": pl.col("flow") + 40}
    model = offnormal.fit(changed(machine(3000, 0), 2000, **step))
    assert "Both levels were learned as healthy" in " ".join(model.summary.notes)
    assert alarmed(model.diagnose(machine(500, 1)).rows) == 0


def test_a_tag_that_was_added_or_renamed_is_named_and_raises_no_alarm():
    def with_tag(rows, seed):
        return machine(rows, seed).with_columns(
            vibration=pl.col("load") / 30 + machine(rows, seed + 9)["flow"].diff() / 99
        )

    model = offnormal.fit(changed(with_tag(3000, 0), 0, 2500, vibration=None))
    assert "'vibration' begins at 2024-03-02T17:40" in " ".join(model.summary.notes)
    assert model.summary.false_alarms == 0 and model.diagnose(with_tag(1000, 1)).events.is_empty()

    history, new = machine(3000, 0), {"flow": "flow_2"}
    model = offnormal.fit([history[:1500], history[1500:].rename(new)])
    assert "'flow' ends" in " ".join(model.summary.notes) and "'flow_2' begins" in " ".join(model.summary.notes)
    later = machine(1000, 1).rename(new).with_columns(flow=pl.lit(None, float))
    assert model.summary.false_alarms == 0 and model.diagnose(later).events.is_empty()
    assert alarmed(model.diagnose(changed(later, 500, flow_2=pl.col("flow_2") + 30)).rows[520:]) == 1


def test_a_stretch_that_the_settings_omit_is_not_learned():
    stretch = {"start": "2024-03-01 10:00", "end": "2024-03-01 10:59"}
    assert offnormal.fit(machine(1000, 0), omit=[stretch]).summary.rows["normal"] == 940
    assert offnormal.fit(machine(1000, 0), omit=[stretch | {"run": "another"}]).summary.rows["normal"] == 1000


@pytest.mark.parametrize("readings", [10, 25, 80])
def test_a_tag_that_was_only_just_added_raises_no_alarm(readings):
    model = offnormal.fit(changed(machine(2000, 0), 0, 2000 - readings, oil=None))
    assert alarmed(model.diagnose(machine(1000, 1)).rows) == 0
    assert any("'oil' is not watched" in note for note in model.summary.notes) == (readings == 10)
