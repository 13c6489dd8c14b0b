"""Simulated plants whose truth is known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

from offnormal.core.verdict import FAULT_STATES
from offnormal.datasets import cstr

STEP, DECAY, FOULING, NOISE = 2, 4, 5, 6  # of the reactor's faults
PUMP_FAULTS = {"leak": {"flow": 6, "pressure": -0.3}, "bearing": {"current": 1.2, "temperature": 3}}
SERVICE = {"bearing": pl.col("bearing") - 12, "flow": pl.col("flow") + 40}  # what one does to the machine
START = datetime(2024, 3, 1)


def timed(rows, step=timedelta(minutes=1), **channels):
    return pl.DataFrame({"time": [START + row * step for row in range(rows)], **channels})


def changed(table, start, stop=10**9, **how):
    """The table with other readings in these rows."""
    during = pl.int_range(pl.len()).is_between(start, stop - 1)
    return table.with_columns(pl.when(during).then(value).otherwise(name).alias(name) for name, value in how.items())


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


def valve_rig(cycles, seed, late=0.0):
    """A rig with a cycle of 40 rows. A valve that opens `late` shows in one row of each."""
    rng, phase = np.random.default_rng(seed), np.arange(40 * cycles) % 40
    opened = np.clip(phase - 9.5 - late * (phase == 10), 0, 1) * (phase < 30)
    noise = rng.normal(0, 0.01, (3, len(phase)))
    return timed(len(phase), inlet=5 - opened + noise[0], outlet=3 * opened + noise[1], load=phase // 10 + noise[2])


def wander(rng, rows, memory):
    """Smooth noise with a standard deviation of about 1."""
    keep = np.exp(-1 / memory)
    rough = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=rows + 500))
    return lfilter([0.2], [1, -0.8], rough)[500:]


def gas_array(rows, seed):
    """Six sensors of two gases, and channels whose healthy signals look like faults."""
    rng, time = np.random.default_rng(seed), np.arange(rows)
    first, second, third = (wander(rng, rows, 60) for _ in range(3))
    gases = {
        f"g{n}": 100 + 10 * (share * first + (1 - share) * second) + rng.normal(0, 0.2, rows)
        for n, share in enumerate((1, 0.9, 0.8, 0.2, 0.1, 0))
    }
    stored, band = 20 + wander(rng, rows, 60), 0.3
    for row in range(1, rows):
        stored[row] = stored[row] if abs(stored[row] - stored[row - 1]) > band else stored[row - 1]
    return pl.DataFrame(
        {
            "time": time,
            **gases,
            "analyser": (50 + 5 * second + rng.normal(0, 0.1, rows))[time // 10 * 10],
            "coarse": np.round(20 + 1.5 * first),
            "on change": stored,
            "valve": np.clip(70 + 35 * third, 0, 100),
            "heater": np.where(time % 20 < 5, 0.9, 0.2) + rng.normal(0, 0.005, rows),
            "lone": 30 + wander(rng, rows, 60) + rng.normal(0, 0.05, rows),
        }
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
