"""Machines that start, stop and wear: their stops, drivers and signatures, and the settings suggested for them."""

import re
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from spine.plants import alarmed, changed, machine, minute, pump, timed, wander

import offnormal
from offnormal.datasets import chiller
from offnormal.method.settings import FitSettings

FOULING = {"fouling": {"up": ["Approach", "Condenser pressure", "Power"]}, "hot bearing": {"up": ["Bearing", "Oil"]}}


@pytest.fixture(scope="module")
def history():
    return chiller.simulate(28, seed=10)


@pytest.fixture(scope="module")
def model(history):
    return offnormal.fit([history])


@pytest.fixture(scope="module")
def signed(history, tmp_path_factory):
    path = tmp_path_factory.mktemp("signed") / "model"
    offnormal.fit([history], signature=FOULING).save(path)
    return offnormal.load(path)


def table_of(run):
    return pl.DataFrame(run.values, list(run.channels), orient="row").with_columns(
        time=pl.from_epoch(pl.Series(run.time.astype(int)))
    )


def solar(days, seed):
    rng, rows = np.random.default_rng(seed), 144 * days
    sun = 900 * (-np.cos(np.arange(rows) / 144 * 2 * np.pi)).clip(0) * (0.8 + 0.1 * wander(rng, rows, 50))
    strings = {f"string {n}": sun * rng.normal(0.01, 0.0001, rows) for n in range(8)}
    return timed(rows, **strings, sun=sun * rng.normal(1, 0.05, rows), cell=15 + sun / 40 + wander(rng, rows, 100))


def turbine(rows, seed):
    rng = np.random.default_rng(seed)
    wind = np.abs(6 + 3 * wander(rng, rows, 40))
    power = (wind > 3.5) * (wind.clip(0, 12) * 10 + rng.normal(0, 1, rows))
    return timed(rows, wind=wind + rng.normal(0, 0.1, rows), power=power, rotor=(wind > 3.5) * (8 + power / 20))


def test_nights_weekends_and_a_holiday_are_off_and_raise_nothing(model):
    later = chiller.simulate(28, seed=11, holiday=range(7, 21))
    result = model.diagnose([later])
    stands = later.values[:, later.channels.index("Flow")] < 50
    assert result.events.is_empty()
    assert ((result.rows["state"] == "off").to_numpy() == stands).all()
    assert (result.rows["state"].filter(~stands) == "normal").mean() > 0.8


def test_the_condition_that_was_found_can_be_given_back_or_turned_off(model, history):
    found, later = model.diagnoser.condition, [chiller.simulate(14, seed=11, fault="fouling", onset=2)]
    given = offnormal.fit([history], run_when=found.formula.text, settle=found.settle)
    assert given.diagnose(later).rows.equals(model.diagnose(later).rows)
    assert "off" not in offnormal.fit([history[:2000]], run_when="always").diagnose(later).rows["state"]


@pytest.mark.parametrize("sensor", ["Flow", "Power", "Load"])
def test_a_dead_sensor_is_not_a_stop(model, sensor):
    later = table_of(chiller.simulate(7, seed=11))
    healthy, dead = (model.diagnose(table).rows for table in (later, changed(later, 3 * 144 + 72, **{sensor: 0.0})))
    assert (dead["state"] == "off").equals(healthy["state"] == "off")
    assert set(dead[4 * 144 :].filter(healthy["state"][4 * 144 :] == "normal")["sensors"]) == {sensor}


def test_an_inverter_that_stands_in_the_sun_is_a_fault_of_the_process():
    model = offnormal.fit(solar(14, 0))
    result = model.diagnose(changed(solar(4, 1), 144 + 72, **{f"string {n}": 0.0 for n in range(8)}))
    assert set(result.rows["state"][::144]) == {"off"}
    assert result.events.select("state", "cleared").rows() == [("unknown_fault", None)]


def test_a_turbine_that_stands_is_off_in_a_calm_and_a_fault_in_the_wind():
    model, later = offnormal.fit(turbine(4000, 0)), turbine(1500, 1)
    assert model.diagnose(later).events.is_empty()
    rows = model.diagnose(later.with_columns(power=0.0, rotor=0.0)).rows
    assert set(rows.filter(later["wind"] < 3)["state"]) == {"off"}
    assert alarmed(rows.filter(later["wind"] > 8)) > 0.95


def shifts(rows=2000):
    return pl.Series(np.arange(rows) % 400 < 250).cast(float)


NO_STOPS = {
    "one dead sensor": lambda table: table.with_columns(pl.col("flow") * shifts()),
    "one trip": lambda table: changed(table, 500, 900, load=0.0, current=0.0, flow=0.0, bearing=20.0, oil=20.0),
    "one pump of many": lambda table: table.with_columns(dosing=shifts() * 5, dosing_amps=shifts() * 2),
    "duty and standby": lambda table: table.select(
        "time", a=pl.col("flow") * shifts(), a_amps=pl.col("current") * shifts(), b=pl.col("flow") * (1 - shifts())
    ),
}


@pytest.mark.parametrize("make", NO_STOPS.values(), ids=NO_STOPS)
def test_what_is_not_the_whole_machine_at_rest_is_no_stop(make):
    assert offnormal.fit(make(machine(2000, 0))).diagnoser.condition is None


def test_a_stop_is_not_assumed_where_it_would_hide_a_taught_fault():
    trip = pump(np.zeros(200), 1).with_columns(fault=pl.lit("trip"))
    history = pump(shifts().to_numpy() * 60, 0)
    assert offnormal.fit(history, label_column="fault").diagnoser.condition
    assert offnormal.fit([history, trip], label_column="fault").diagnoser.condition is None


def test_a_bearing_and_its_oil_show_their_full_size_and_are_never_repaired(model):
    later = chiller.simulate(21, seed=11, fault="hot bearing", onset=2)
    ((_, said),) = model.stream([later], labelled=False)
    assert "Load" in model.summary.drivers and not said.repairable.any()
    assert (said.events[-1].state, said.events[-1].cleared) == ("unknown_fault", None)
    evidence = {one.channel: one.measured - one.expected for one in said.events[-1].evidence[:2]}
    assert evidence == pytest.approx({"Bearing": 9.4, "Oil": 6.6}, rel=0.2)  # as they stand in their worst rows


def test_fouling_is_found_and_never_repaired(model):
    ((_, said),) = model.stream([chiller.simulate(21, seed=11, fault="fouling", onset=2)], labelled=False)
    assert said.events[-1].cleared is None and said.events[0].evidence[0].channel == "Approach"
    assert not said.repairable.any()


def test_a_channel_is_predicted_from_the_channels_that_are_named_for_it():
    sources = {name: {"predict_from": ["load", "outside"]} for name in ("bearing", "oil")}
    model, later = offnormal.fit(machine(3000, 0), channel=sources), machine(400, 1)
    ((_, said),) = model.stream(changed(later, 200, oil=pl.col("oil") + 1, flow=pl.col("flow") + 2), labelled=False)
    ((_, untouched),) = model.stream(later, labelled=False)
    bearing = model.channels.index("bearing")
    assert np.array_equal(said.expected[:, bearing], untouched.expected[:, bearing])
    assert not {"bearing", "oil"} & set(model.summary.drivers)


def test_an_input_outside_its_history_is_named_in_the_row_and_the_rest_is_still_judged():
    model = offnormal.fit(machine(2000, 0).with_columns(setpoint=7.1), inputs="setpoint")
    later = changed(machine(600, 1).with_columns(setpoint=7.1), 100, setpoint=7.2)
    result = model.diagnose(changed(later, 400, flow=pl.col("flow") + 30))
    assert result.rows["outside"].to_list() == [""] * 100 + ["setpoint"] * 500
    assert any("'setpoint' left the range of its history" in note for note in result.notes)
    (event,) = result.events.to_dicts()
    assert (event["sensors"], event["cleared"]) == ("flow", None) and minute(event["raised"]) < 405
    assert model.monitor().update(later.drop("time").row(200, named=True))["outside"] == "setpoint"
    assert set(model.accept(later).diagnose(later).rows["outside"]) == {""}


@pytest.mark.parametrize("fault", chiller.FAULTS)
def test_a_signature_names_a_fault_that_has_no_example(signed, fault):
    later = [chiller.simulate(21, seed=11, fault=fault, onset=2)]
    result = signed.diagnose(later)
    assert result.events.select("state", "fault", "sensors").row(-1) == ("process_fault", fault, "")
    assert f"{FOULING[fault]['up'][0]} is up, " in result.events["evidence"][-1]
    assert "Named by its signature" in result.html()
    assert (
        set(result.rows["fault"]) - set(FOULING) <= {"", "drift"} and len(set(result.rows["fault"]) & set(FOULING)) == 1
    )
    chunks = signed.diagnose([later[0][start : start + 77] for start in range(0, len(later[0]), 77)])
    assert chunks.rows["fault"].equals(result.rows["fault"])


def test_a_signature_raises_no_alarm_and_lends_its_name_to_no_other_pattern(signed):
    later = table_of(chiller.simulate(7, seed=11))
    assert signed.diagnose(later).events.is_empty()
    for how in ({"Bearing": pl.col("Bearing") + 20}, {"Bearing": pl.col("Bearing") + 20, "Oil": pl.col("Oil") - 15}):
        events = signed.diagnose(changed(later, 3 * 144 + 72, **how)).events
        assert len(events) and "process_fault" not in events["state"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"signature": {"x": {}}}, "up or down"),
        ({"signature": {"x": {"up": ["oli"]}}}, "'oli', which is not a channel"),
        ({"signature": {"x": {"up": ["oil"], "down": ["oil"]}}}, "both up and down"),
        ({"signature": {"x": {"up": ["oil"]}}, "inputs": "oil"}, "an input"),
        ({"signature": {"x": {"up": ["oil"]}}, "watch": "sensors"}, "fault of the process"),
        ({"channel": {"oil": {"predict_from": ["oil"]}}}, "from itself"),
        ({"channel": {"oil": {"predict_from": ["lod"]}}}, "'lod', which is not a channel"),
        ({"omit": [{"start": "Monday", "end": "2024-03-02"}]}, "no stretch"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_cause(settings, words):
    with pytest.raises(offnormal.InputError, match=words):
        offnormal.fit(machine(300, 0), **settings)


def test_the_suggested_settings_have_their_reasons_and_give_a_quiet_model(command, history, tmp_path):
    def exported(run):
        table = table_of(run)
        vane = (200 * wander(np.random.default_rng(0), len(run), 300)) % 360
        return table.with_columns(pl.Series("Wind [°]", vane), Copy="Supply")

    changed(exported(history), 1500, 1900, Oil=pl.col("Oil").get(1500)).write_csv(tmp_path / "history.csv")
    (tmp_path / "given.toml").write_text("[fit]\non_delay = 4\n[fit.channel.Oil]\ndirection = 'up'\n")
    path, given = tmp_path / "chiller.toml", ("--config", tmp_path / "given.toml")
    command("inspect", tmp_path / "history.csv", "--suggest", path, *given)
    text = path.read_text(encoding="utf-8")
    settings = tomllib.loads(text)["fit"]
    assert "'Flow' >" in settings["run_when"] and settings["inputs"] == ["Outdoor", "Setpoint"]
    channels = {"Oil": {"direction": "up"}, "Wind [°]": {"angle": True}, "Copy": {"ignore": True}}
    assert settings["on_delay"] == 4 and settings["channel"] == channels
    assert [one["channels"] for one in settings["omit"]] == [["Oil"]]
    assert all(reason in text for reason in ("a copy of Supply", "was frozen at", "as a setpoint does"))
    model = offnormal.fit(tmp_path / "history.csv", config=path)
    assert not model.summary.omitted and model.diagnose(exported(chiller.simulate(7, seed=11))).events.is_empty()
    assert "exists" in command("inspect", tmp_path / "history.csv", "--suggest", path, status=2).stderr
    assert path.read_text(encoding="utf-8") == text


def test_the_manual_s_settings_for_a_chiller_name_both_of_its_faults(history, tmp_path):
    page = (Path(__file__).parents[2] / "docs/machines.md").read_text(encoding="utf-8")
    files = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert len([FitSettings(**tomllib.loads(text)["fit"]) for text in files]) == 4
    (tmp_path / "chiller.toml").write_text(files[0], encoding="utf-8")
    model = offnormal.fit([history], config=tmp_path / "chiller.toml")
    assert model.diagnose([chiller.simulate(14, seed=11)]).events.is_empty()
    for fault in chiller.FAULTS:
        assert model.diagnose([chiller.simulate(21, 11, fault, onset=2)]).events["fault"][-1] == fault


def test_a_loss_that_began_in_a_stop_is_seen_after_it():
    model, later = offnormal.fit(solar(14, 0), inputs="sun"), solar(6, 1)
    strings = {f"string {n}": pl.col(f"string {n}") * 0.7 for n in range(8)}
    assert model.diagnose(later).events.is_empty()
    assert model.diagnose(changed(later, 3 * 144, **strings)).events["state"].to_list()[:1] == ["unknown_fault"]
