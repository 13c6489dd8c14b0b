"""Simulated plants whose truth is known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

from offnormal.core.verdict import FAULT_STATES
from offnormal.datasets import cstr

STEP, DECAY, FOULING, NOISE = 2, 4, 5, 6  # of the reactor's faults
PUMP_FAULTS = {"leak": {"flow": 6, "pressure": -0.3}, "bearing": {"current": 1.2, "temperature": 3}}
START = datetime(2024, 3, 1)


def reactor_history():
    faulty = [cstr.simulate(fault, 350, 60, seed=10 + fault) for fault in (STEP, DECAY, NOISE)]
    return [cstr.simulate(0, 1500, seed=1, name="healthy"), *faulty]


def pump(speed, seed):
    """A row a minute of a pump at these speeds, or of so many rows at 60. Its readings follow within minutes."""
    speed = np.full(speed, 60.0) if isinstance(speed, int) else np.asarray(speed, float)
    rng, rows = np.random.default_rng(seed), len(speed)
    turning = speed[0] + lfilter([0.6], [1, -0.4], speed - speed[0])
    demand, weather = (lfilter([0.44], [1, -0.9], rng.normal(size=rows + 100))[100:] for _ in range(2))
    means = {
        "outside": (15 + 2 * weather, 0.05),
        "flow": (turning * (2 + demand / 50), 0.3),
        "pressure": (turning * (0.1 - demand / 1000), 0.02),
        "current": (turning * (0.3 + demand / 300), 0.06),
        "temperature": (15 + 2 * weather + turning * (0.5 + demand / 200), 0.15),
    }
    readings = {name: mean + rng.normal(0, noise, rows) for name, (mean, noise) in means.items()}
    time = [START + timedelta(minutes=row) for row in range(rows)]
    return pl.DataFrame({"time": time, "speed": speed, **readings, "fault": ["normal"] * rows})


def machine(rows, seed):
    """A row a minute of a machine whose load wanders. Its bearing and its oil follow the load and the weather."""
    rng = np.random.default_rng(seed)
    load, weather = (
        lfilter([gain], [1, -keep], rng.normal(size=rows + 300))[300:] for gain, keep in ((0.28, 0.96), (0.2, 0.98))
    )
    means = {
        "load": (60 + 10 * load, 0.3),
        "outside": (15 + 2 * weather, 0.1),
        "current": (20 + 3 * load, 0.1),
        "flow": (120 + 15 * load, 1.0),
        "bearing": (53 + 3 * load + 1.5 * weather, 0.2),
        "oil": (45 + 2 * load + 1.5 * weather, 0.2),
    }
    readings = {name: mean + rng.normal(0, noise, rows) for name, (mean, noise) in means.items()}
    return pl.DataFrame(
        {"time": pl.datetime_range(START, START + timedelta(minutes=rows - 1), "1m", eager=True), **readings}
    )


def upset(table, fault, start, stop=10**9):
    """The pump's table with one of its faults, and its label, in these rows."""
    during = pl.int_range(pl.len()).is_between(start, stop - 1)
    moved = [pl.col(name) + size * during for name, size in PUMP_FAULTS[fault].items()]
    return table.with_columns(*moved, fault=pl.when(during).then(pl.lit(fault)).otherwise("fault"))


def minute(text):
    """The pump's row that a time names."""
    return (datetime.fromisoformat(text) - START) / timedelta(minutes=1)


def alarmed(rows):
    """The share of rows in a fault state."""
    return rows["state"].is_in(FAULT_STATES).mean()
