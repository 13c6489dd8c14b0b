"""Store a model of the current format in tests/spine/stored, with data and its verdicts: run this file once for each
new format. What a released format stored is never written again, since every later release must open it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

import offnormal
from offnormal import nets
from offnormal.datasets import cstr
from offnormal.datasets.catalog import write_run
from offnormal.method.monitor import Monitor
from offnormal.store.model_file import FORMAT

STORED = Path(__file__).parent / "stored" / f"format-{FORMAT}"


def linear(channels, length, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * length, classes))


class Heads(nn.Module):
    def __init__(self, channels, length, classes):
        super().__init__()
        self.heads = nn.ModuleList(linear(channels, length, size) for size in (2, classes, channels + 1))

    def forward(self, x):
        return tuple(head(x) for head in self.heads)


def store(folder, model, run):
    folder.mkdir(exist_ok=True)
    model.save(folder / "model.offnormal")
    write_run(run, folder / "data.csv")
    result = offnormal.load(folder / "model.offnormal").diagnose(folder / "data.csv")
    result.events.select("onset", "raised", "cleared", "state", "fault", "sensors").write_csv(folder / "events.csv")
    return result


if __name__ == "__main__":
    history = [cstr.simulate(0, 1500, seed=1), *(cstr.simulate(fault, 250, 50, seed=fault) for fault in (2, 6))]
    run = cstr.simulate(2, 600, 520, seed=20)
    values, stuck, noisy = run.values.copy(), run.channels.index("TC"), run.channels.index("TF")
    values[40:120, stuck] = values[40, stuck]
    values[200:203] = np.nan
    values[220:400, noisy] += np.random.default_rng(0).normal(0, 3, 180)
    run = replace(run, values=values.round(4))

    result = store(STORED, offnormal.fit(history).accept(cstr.simulate(0, 200, seed=3)), run)
    result.rows.drop("run", "time").write_csv(STORED / "verdicts.csv")
    model, stored = offnormal.load(STORED / "model.offnormal"), offnormal.read(STORED / "data.csv")[0]
    monitor = Monitor(model.diagnoser)
    monitor.advance(stored.time[:-40], stored.values[:-40])  # as the service keeps it, in the middle of an event
    (STORED / "monitor.state").write_bytes(monitor.dump())

    nets.register("linear", linear, "process", window=8, recipe=nets.Recipe(epochs=10, learning_rate=0.01))
    nets.register("heads", Heads, "sensor", window=16, recipe=nets.Recipe(epochs=2))
    options = {"run_when": "QF > 50", "calculated": {"rise": "TC - TCF"}}
    model = offnormal.fit(history, process_model="linear", sensor_model="heads", **options)
    store(STORED.with_name(f"{STORED.name}-options"), model, run)
