"""Registered networks through `fit`, the model file and `diagnose`."""

import re
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from torch import nn

import offnormal as api
from offnormal import nets
from offnormal.method.engine import Engine
from offnormal.nets import injected as network

PROCESS = ["dmca-bigrun", "dmca-bigrun-row", "mrcnn"]  # with attention, with one row, and with neither


def plant(seed, rows=800):
    """Three channels that move together. In the second quarter the first rises, and in the last the second falls."""
    rng = np.random.default_rng(seed)
    fault = np.repeat(["normal", "rise", "normal", "fall"], rows // 4)
    a, b, c = 10 + rng.normal(size=rows) + rng.normal(0, 0.2, (3, rows))
    return pl.DataFrame({"a": a + 8 * (fault == "rise"), "b": b - 8 * (fault == "fall"), "c": c, "fault": fault})


def rows_of_saved(model, table, folder):
    model.save(folder / "model.offnormal")
    rows = api.load(folder / "model.offnormal").diagnose(table).rows
    assert rows.equals(model.diagnose(table).rows)
    return rows


def assert_both_faults_are_named(rows):
    assert (rows["state"][60:200] == "normal").mean() > 0.9
    assert (rows["fault"][250:400] == "rise").sum() > 135
    assert (rows["fault"][650:] == "fall").sum() > 135


@pytest.mark.parametrize("name", PROCESS)
def test_a_process_network_names_faults_from_its_model_file(name, tmp_path):
    # With fewer epochs, the processor's rounding decides whether a half-trained one is kept, which names faults late.
    model = api.fit(plant(0), label_column="fault", watch="process", process_model=name, epochs=12)
    assert model.summary.process_model == name
    assert_both_faults_are_named(rows_of_saved(model, plant(1), tmp_path))
    leading = re.findall(r"<dt>Contributions</dt><dd>(\w+) ", model.diagnose(plant(1)).html())
    assert leading == (["a", "b"] if name == "dmca-bigrun" else [])


@pytest.mark.parametrize("name", ["mam-net", "mlp"])
def test_a_sensor_network_goes_into_the_model_file(name, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "WINDOWS", 128)
    model = api.fit(plant(0, 2400)[:600].drop("fault"), watch="sensors", sensor_model=name, epochs=1)
    assert model.summary.sensor_model == name and len(model.summary.curves["sensor model"]) == 1
    dead = plant(1)[:130].with_columns(pl.col("b") * (pl.int_range(130) < 90))
    assert rows_of_saved(model, dead, tmp_path)["sensors"][-1] == "b"

    eager = replace(model.diagnoser, network=replace(model.diagnoser.network, limit=0.0))  # it accuses in every window
    times, values = np.arange(300.0), plant(0, 2400)[:300].drop("fault").to_numpy()
    whole = Engine(eager).advance(times, values).events[-1]
    monitor = Engine(eager)
    for start in range(0, 300, 20):
        monitor = Engine(eager, state=monitor.dump())
        events = monitor.advance(times[start : start + 20], values[start : start + 20]).events
    assert whole.attention == events[-1].attention
    assert any(whole.attention) == (name == "mam-net")


def test_a_model_of_a_user_s_own_module_diagnoses_without_their_code(offnormal, monkeypatch, tmp_path):
    def linear(channels, length, classes):
        return nn.Sequential(nn.Flatten(), nn.Linear(channels * length, classes))

    monkeypatch.setitem(nets.REGISTRY, "mine", nets.Entry("mine", linear, "process"))  # removed after the test
    nets.register("mine", linear, "process", window=4, recipe=nets.Recipe(epochs=5, learning_rate=0.01))
    api.fit(plant(0), label_column="fault", watch="process", process_model="mine").save(tmp_path / "m.offnormal")
    plant(1).write_csv(tmp_path / "new.csv")
    offnormal("diagnose", "m.offnormal", "new.csv", "-o", "out", cwd=tmp_path)
    assert_both_faults_are_named(pl.read_csv(tmp_path / "out" / "rows.csv"))


def test_a_killed_fit_goes_on_from_its_checkpoint(offnormal, tmp_path):
    plant(0).write_csv(tmp_path / "history.csv")
    command = ["fit", "history.csv", "-o", "m.offnormal", "--label-column", "fault", "--watch", "process"]
    command += ["--process-model", "cnn-gru", "--epochs", "10"]
    with subprocess.Popen([sys.executable, "-m", "offnormal", *command], cwd=tmp_path) as fitting:
        while fitting.poll() is None and not list(tmp_path.glob(".*/[!.]*.pt")):
            time.sleep(0.03)
        fitting.kill()
    assert not (tmp_path / "m.offnormal").exists()
    (checkpoint,) = tmp_path.glob(".*/[!.]*.pt")
    state = torch.load(checkpoint)
    state["epochs"][0]["loss"] = 42.0  # a mark that only a resumed fit can carry
    torch.save(state, checkpoint)
    assert "kept epoch" in offnormal(*command, cwd=tmp_path).stderr
    curve = api.load(tmp_path / "m.offnormal").summary.curves["process model"]
    assert (len(curve), curve[0]["loss"]) == (10, 42.0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["history.csv", "m.offnormal"]
