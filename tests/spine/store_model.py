"""Store a model of the current format in tests/spine/stored, with data and its verdicts: run this file once for each
new format. What a released format stored is never written again, since every later release must open it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import offnormal
from offnormal.datasets import cstr
from offnormal.datasets.catalog import write_run
from offnormal.method.monitor import Monitor
from offnormal.store.model_file import FORMAT

STORED = Path(__file__).parent / "stored" / f"format-{FORMAT}"

if __name__ == "__main__":
    history = [cstr.simulate(0, 1500, seed=1), *(cstr.simulate(fault, 250, 50, seed=fault) for fault in (2, 6))]
    offnormal.fit(history).accept(cstr.simulate(0, 200, seed=3)).save(STORED / "model.offnormal")

    run = cstr.simulate(2, 600, 520, seed=20)
    values, stuck, noisy = run.values.copy(), run.channels.index("TC"), run.channels.index("TF")
    values[40:120, stuck] = values[40, stuck]
    values[200:203] = np.nan
    values[220:400, noisy] += np.random.default_rng(0).normal(0, 3, 180)
    write_run(replace(run, values=values.round(4)), STORED / "data.csv")

    model, stored = offnormal.load(STORED / "model.offnormal"), offnormal.read(STORED / "data.csv")[0]
    monitor = Monitor(model.diagnoser)
    monitor.advance(stored.time[:-40], stored.values[:-40])  # as the service keeps it, in the middle of an event
    (STORED / "monitor.state").write_bytes(monitor.dump())

    result = model.diagnose(STORED / "data.csv")
    result.rows.drop("run", "time").write_csv(STORED / "verdicts.csv")
    result.events.select("onset", "raised", "cleared", "state", "fault", "sensors").write_csv(STORED / "events.csv")
