"""Calculated channels, and run conditions of several comparisons."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spine.plants import alarmed, machine, minute

import offnormal
from offnormal.core.run import Schema
from offnormal.method.engine import Engine
from offnormal.method.formulas import parse

ROW = pl.int_range(pl.len())
SCHEMA = Schema(
    ("T in [°C]", "T-out (°C)", "R[3]", "Heat and power", "Mode", "7", "max"),
    states={"Mode": ("heat or cool", "not running", "ON")},
)
VALUES = np.array([[10, 16, 4, 9, 0, 1, 2], [np.nan, 16, 0, 9, 2, 1, 2]], float)


@pytest.mark.parametrize(
    ("text", "test", "answer"),
    [
        ("T-out (°C) - T in [°C]", False, [6, np.nan]),
        ("t-out-t_in", False, [6, np.nan]),
        ("-R[3]^2 + sqrt(Heat and power) * 1e1", False, [14, 30]),
        ("'T-out' / R[3]", False, [4, np.nan]),
        ("max(max, '7', R[3]) + 7", False, [11, 9]),
        ("T in > 5 and Mode = heat or cool", True, [1, 0]),
        ("T in > 50 OR Mode == 'on'", True, [0, 1]),
        ("T in > 5 and not (Mode == not running or R[3] < 0)", True, [1, np.nan]),
        ("0 < R[3] <= T-out - 12", True, [1, 0]),
        ("7 > 0.5", True, [1, 1]),
    ],
)
def test_names_may_hold_spaces_brackets_and_signs(text, test, answer):
    assert parse(text, SCHEMA, "It", test).of(VALUES) == pytest.approx(answer, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "test", "said"),
    [
        ("T in - Flow", False, "'Flow', which is not a channel"),
        ("__import__('os').getcwd()", False, "not a channel"),
        ("T in > 3", False, "not arithmetic"),
        ("T in > 3 and R[3]", True, "not a comparison"),
        ("Mode == idle", True, "one of heat or cool, not running, ON"),
        ("1 + 2", False, "names no channel"),
        ("(" * 400 + "R[3]" + ")" * 400, False, "not arithmetic"),
        ("R[3] + " * 200, False, "over 1,000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_formula_is_refused_with_its_cause(text, test, said):
    with pytest.raises(offnormal.InputError, match=said):
        parse(text, SCHEMA, "It", test)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*SCHEMA.channels, *"+-*/^(),<=!'\". 1", "and ", "not ", "abs", "1e999"]), max_size=7))
def test_any_text_is_a_formula_or_is_refused(pieces):
    for test in (False, True):
        try:
            formula = parse("".join(pieces), SCHEMA, "It", test)
        except offnormal.InputError:
            continue
        assert formula.of(VALUES).shape == (2,)


def test_a_unit_runs_while_its_whole_condition_holds(tmp_path):
    def duty(seed):
        turn = ROW // 250 % 4
        table = machine(4000, seed).with_columns(a=(turn == 0) * 1.0, b=(turn >= 2) * 1.0, valve=(turn != 3) * 1.0)
        return table.with_columns(pl.when(turn % 2 == 0).then("flow").otherwise(0.0))

    offnormal.fit(duty(0), run_when="(a > 0 or b > 0) and valve == 1").save(tmp_path / "model")
    gappy = duty(1).with_columns(b=pl.when(ROW % 250 != 100).then("b"))
    states = offnormal.load(tmp_path / "model").diagnose(gappy).rows["state"]
    assert list(states[50:1000:250]) == ["normal", "off", "normal", "off"] and alarmed(states.to_frame()) == 0
    assert list(states[100:1000:250]) == ["normal", "no_data", "no_data", "off"]  # b is missing, and may not matter


@pytest.fixture(scope="module")
def plain():
    return offnormal.fit(machine(8000, 0))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calculated")
    (folder / "unit.toml").write_text('[fit.calculated]\n"rise [K]" = "bearing - oil"\n')
    offnormal.fit(machine(8000, 0), config=folder / "unit.toml").save(folder / "model")
    return offnormal.load(folder / "model")


def test_it_is_judged_for_itself_and_leaves_its_ingredients_as_sharp(model, plain):
    sizes = dict(model.summary.detectable)
    assert sizes.pop("rise [K]") < sizes["bearing"] / 2
    assert sizes == pytest.approx(plain.summary.detectable, rel=0.05) and model.channels == plain.channels
    assert model.diagnose(machine(5000, 1)).events.is_empty()
    rising = machine(4000, 2).with_columns(pl.col("bearing") + ROW / 400)
    own, other = (one.diagnose(rising).events.to_dicts()[0] for one in (model, plain))
    assert minute(str(own["raised"])) < 0.6 * minute(str(other["raised"])) and own["state"] == "unknown_fault"


@pytest.mark.parametrize("reading", [pl.col("oil").get(300), pl.col("oil") + 30, pl.lit(2.0**31 - 1), None], ids=str)
@pytest.mark.parametrize("sensor", ["oil", "flow"])
def test_it_is_not_blamed_for_a_failed_sensor(model, plain, sensor, reading):
    table = machine(900, 3).with_columns(
        pl.when(ROW.is_between(300, 600)).then(reading).otherwise(sensor).alias(sensor)
    )
    own, other = (one.diagnose(table).rows.select("state", "sensors") for one in (model, plain))
    assert own.equals(other)


def test_files_samples_and_a_restarted_monitor_agree(model):
    table = machine(500, 4).with_columns(
        pl.col("bearing") + ROW.clip(0, 150) / 50, oil=pl.when(ROW.is_between(250, 330)).then(90.0).otherwise("oil")
    )
    rows, monitor = model.diagnose(table).rows, model.monitor()
    live = [monitor.update(row[1:], row[0]) for row in table.iter_rows()]
    assert [row["state"] for row in live] == list(rows["state"]) and "unknown_fault" in rows["state"]
    ((_, said),) = model.stream(table, labelled=False)
    assert [event.evidence[0].channel for event in said.events] == ["rise [K]", "oil", "rise [K]"]  # oil recovers
    assert said.failed[255:330, model.channels.index("oil")].all()  # at once, though the bearing was the suspect
    assert not said.failed[:, model.channels.index("outside")].any()
    assert monitor.event.evidence == said.events[-1].evidence and not monitor.dropped
    (run,) = offnormal.read(table)
    whole, first = Engine(model.diagnoser).advance(run.time, run.values), Engine(model.diagnoser)
    first.advance(run.time[:200], run.values[:200])
    later = Engine(model.diagnoser, state=first.dump()).advance(run.time[200:], run.values[200:])
    assert np.array_equal(later.score, whole.score[200:])


@pytest.mark.parametrize("serviced", [False, True])
def test_an_accept_moves_it_too(model, serviced):
    moved = pl.col("bearing") + 3, pl.col("flow") + 60
    new = model.accept(machine(1500, 5).with_columns(moved), serviced)
    assert "rise [K]" in new.summary.accepted[0].channels
    assert new.diagnose(machine(3000, 6).with_columns(moved)).events.is_empty()
    assert alarmed(new.diagnose(machine(500, 6).with_columns(moved).with_columns(moved[0])).rows) > 0.9


def test_it_needs_a_name_of_its_own_and_some_values():
    for calculated, said in (({"Oil": "2 * flow"}, "name of its own"), ({"x": "sqrt(-flow)"}, "only 0 healthy rows")):
        with pytest.raises(offnormal.InputError, match=said):
            offnormal.fit(machine(300, 0), calculated=calculated)
