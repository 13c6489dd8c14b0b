"""A water-cooled chiller that starts, stops and wears. Its constants are plausible, and belong to no real machine.

It runs on weekdays. Three things drive it: the building's load, the weather, and a setpoint that operators move now
and then. Its temperatures follow those with a lag, so it warms up after each start and cools down after each stop.
"""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from offnormal.core.run import HEALTHY, Array, Run
from offnormal.datasets.recording import Dataset, regular_run

PERIOD = 600.0  # seconds
DAY = 144  # rows
FAULTS = ("hot bearing", "fouling")
DRIVERS = ("Load", "Outdoor", "Setpoint")
CHANNELS = {  # the unit, and the standard deviation of the sensor's noise
    "Outdoor": ("°C", 0.1),
    "Setpoint": ("°C", 0.0),
    "Load": ("kW", 4.0),
    "Flow": ("m3/h", 0.5),
    "Power": ("kW", 0.8),
    "Supply": ("°C", 0.05),
    "Condenser water": ("°C", 0.1),
    "Approach": ("K", 0.05),
    "Condenser pressure": ("kPa", 2.0),
    "Bearing": ("°C", 0.2),
    "Oil": ("°C", 0.2),
}
HEATING, FOULING = 0.5, 0.04  # for each day of the fault: kelvin in the bearing; a share of the clean approach


def simulate(days: int, seed: int = 0, fault: str = HEALTHY, onset: int = 0, holiday: range = range(0)) -> Run:
    """Simulate the chiller, with a row every ten minutes.

    Args:
        days: The length of the run, which begins on a Saturday.
        seed: The same seed gives the same weather, load and noise, with any fault.
        fault: `normal`, `hot bearing` or `fouling`.
        onset: The day from which the fault grows, from 0.
        holiday: The days on which the chiller stands still.

    Returns:
        A labelled `Run`.

    Example:
        >>> from offnormal.datasets import chiller
        >>> chiller.simulate(14, fault="fouling", onset=7).values.shape
        (2016, 11)
    """
    rng, rows = np.random.default_rng(seed), days * DAY
    day, hour = np.arange(rows) // DAY, np.arange(rows) % DAY * 24 / DAY
    start, stop = (rng.normal(usual, 0.3, days)[day] for usual in (6, 20))
    on = (day % 7 >= 2) & (start <= hour) & (hour < stop) & ~np.isin(day, holiday)
    worn = (np.arange(rows) / DAY - onset).clip(0)

    def wander(hours: float) -> Array:
        """Smooth noise with a standard deviation of 1."""
        keep = np.exp(-24 / DAY / hours)
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=rows), zi=[rng.normal()])[0]

    outdoor = 22 + 4 * np.sin((hour - 9) / 12 * np.pi) + 2.5 * wander(48)
    setpoint = rng.choice([6.0, 6.5, 7.0, 7.5], days)[day // 3]
    load = on * (600 + 18 * (outdoor - 24) + 90 * wander(4)).clip(250, 1000)
    water = _lagged(np.where(on, 12 + 0.55 * outdoor + load / 250, outdoor), 20) + 0.1 * wander(12)
    approach = load / 300 * (1 + FOULING * worn * (fault == "fouling")) * (1 + 0.01 * wander(12))
    condensing = water + load / 150 + approach
    power = on * (15 + load * (condensing - setpoint + 3) / 210) * (1 + 0.005 * wander(12))
    room = 18 + 0.2 * outdoor
    friction = on * (HEATING * worn * (fault == "hot bearing") + 0.3 * wander(24))
    bearing = _lagged(room + on * (28 + load / 50) + friction, 30)
    truth = [
        outdoor,
        setpoint,
        load,
        on * (110 + 1.5 * wander(6)),
        power,
        _lagged(np.where(on, setpoint + load / 3000, room - 8), 10),
        water,
        approach,
        293 * np.exp(0.0305 * condensing),
        bearing,
        _lagged(room + 0.7 * (bearing - room), 20),
    ]
    readings = np.column_stack(truth) + rng.normal(0, [noise for _, noise in CHANNELS.values()], (rows, len(truth)))
    units = {name: unit for name, (unit, _) in CHANNELS.items()}
    return regular_run(fault.replace(" ", "-"), units, readings.round(2), PERIOD, fault, onset * DAY)


def dataset(seed: int = 0) -> Dataset:
    """Six healthy weeks to learn from. Then six that hold a fortnight's holiday, and six for each fault."""
    days = 42
    history = replace(simulate(days, 2 * seed), name="history")
    later = [simulate(days, 2 * seed + 1, holiday=range(14, 28))]
    later += [simulate(days, 2 * seed + 1, fault, onset=9) for fault in FAULTS]
    return Dataset((history,), tuple(replace(run, time=run.time + days * DAY * PERIOD) for run in later))


def _lagged(target: Array, minutes: float) -> Array:
    """What follows `target` with this time constant."""
    keep = np.exp(-PERIOD / 60 / minutes)
    return target[0] + lfilter([1 - keep], [1, -keep], target - target[0])
