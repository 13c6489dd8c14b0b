"""Store models of the current format in tests/spine/stored, with data and its verdicts: run this file once for each
new format. What a released format stored is never written again, since every later release must open it."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from torch import nn

sys.path.insert(0, str(Path(__file__).parents[1]))

from spine.plants import SERVICE, changed, gas_array, machine, pump, upset, valve_rig

import offnormal
from offnormal import nets
from offnormal.datasets import cstr
from offnormal.datasets.catalog import write_run
from offnormal.method.engine import Engine
from offnormal.store.model_file import FORMAT

STORED = Path(__file__).parent / "stored"


def linear(channels, length, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * length, classes))


class Heads(nn.Module):
    def __init__(self, channels, length, classes):
        super().__init__()
        self.heads = nn.ModuleList(linear(channels, length, size) for size in (2, classes, channels + 1))

    def forward(self, x):
        return tuple(head(x) for head in self.heads)


def store(name, model, data):
    """Write the model, the data and its events, unless they are there. Gives the diagnosis."""
    folder = STORED / f"format-{FORMAT}{name}"
    if folder.exists():
        return None
    folder.mkdir()
    model.save(folder / "model.offnormal")
    if isinstance(data, pl.DataFrame):
        data.write_csv(folder / "data.csv", float_precision=3, datetime_format="%Y-%m-%dT%H:%M:%S")
    else:
        write_run(data, folder / "data.csv")
    result = offnormal.load(folder / "model.offnormal").diagnose(folder / "data.csv")
    result.events.select("onset", "raised", "cleared", "state", "fault", "sensors").write_csv(folder / "events.csv")
    return result


def store_reactor():
    history = [cstr.simulate(0, 1500, seed=1), *(cstr.simulate(fault, 250, 50, seed=fault) for fault in (2, 6))]
    run = cstr.simulate(2, 600, 520, seed=20)
    values, stuck, noisy = run.values.copy(), run.channels.index("TC"), run.channels.index("TF")
    values[40:120, stuck] = values[40, stuck]
    values[200:203] = np.nan
    values[220:400, noisy] += np.random.default_rng(0).normal(0, 3, 180)
    run = replace(run, values=values.round(4))

    if result := store("", offnormal.fit(history).accept(cstr.simulate(0, 200, seed=3)), run):
        folder = STORED / f"format-{FORMAT}"
        result.rows.drop("run", "time").write_csv(folder / "verdicts.csv")
        model, stored = offnormal.load(folder / "model.offnormal"), offnormal.read(folder / "data.csv")[0]
        monitor = Engine(model.diagnoser)
        monitor.advance(stored.time[:-40], stored.values[:-40])  # as the service keeps it, in the middle of an event
        (folder / "monitor.state").write_bytes(monitor.dump())

    nets.register("linear", linear, "process", window=8, recipe=nets.Recipe(epochs=10, learning_rate=0.01))
    nets.register("heads", Heads, "sensor", window=16, recipe=nets.Recipe(epochs=2))
    options = {"run_when": "QF > 50", "calculated": {"rise": "TC - TCF"}}
    store("-options", offnormal.fit(history, process_model="linear", sensor_model="heads", **options), run)
    store("-process-network", offnormal.fit(history[:2], process_model="linear"), cstr.simulate(2, 300, 200, seed=20))


def store_arrays():
    failed = changed(changed(gas_array(1000, 1), 200, 500, g2=0.0), 800, g4=pl.col("g4") + 40)
    store("-sensors", offnormal.fit(gas_array(6000, 0), watch="sensors"), failed)
    store("-sensor-network", offnormal.fit(gas_array(6000, 0), watch="sensors", sensor_model="heads"), failed)


def store_machines():
    hot = {"bearing": pl.col("bearing") + 30, "oil": pl.col("oil") + 25}
    store("-inputs", offnormal.fit(machine(6000, 0), inputs=["load", "outside"]), changed(machine(400, 1), 200, **hot))

    frozen, named = changed(machine(3000, 0), 1000, 1200, flow=120.0), {"hot bearing": {"up": ["bearing", "oil"]}}
    signed = offnormal.fit(frozen, inputs=["load", "outside"], signature=named)
    store("-signature", signed, changed(machine(400, 1), 200, **hot))

    rising = machine(700, 1).with_columns(pl.col("bearing") + pl.int_range(700).clip(0, 400) / 130)
    store("-calculated", offnormal.fit(machine(6000, 0), calculated={"rise": "bearing - oil"}), rising)

    plain, after = offnormal.fit(machine(6000, 0)), machine(1500, 2).with_columns(**SERVICE)
    both_levels = changed(changed(machine(600, 1), 200, **SERVICE), 400, **hot)
    store("-accepted", plain.accept(after), both_levels)
    store("-serviced", plain.accept(after, serviced=True), changed(machine(400, 1), 0, 200, **SERVICE))

    late = pl.concat([valve_rig(20, 1)[:400], valve_rig(20, 1, late=0.3)[400:]])
    store("-cycle", offnormal.fit(valve_rig(100, 0)), late)

    two_speeds = offnormal.fit(pump(np.tile(np.repeat([40, 80], 300), 5), 0).drop("fault"))
    store("-modes", two_speeds, upset(pump(np.repeat([80, 40, 80], 200), 1), "leak", 500).drop("fault"))


if __name__ == "__main__":
    store_reactor()
    store_arrays()
    store_machines()
