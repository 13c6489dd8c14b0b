"""A jacketed, level-controlled stirred tank reactor with the six faults of the DMCA-BiGRUN paper.

The paper gives no constants, controllers or noise, so this is a reconstruction. Units: minutes, litres, mol, K, J.
"""

import math
from dataclasses import dataclass

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, Run
from offnormal.datasets.recording import Dataset, regular_run

LABELS = (HEALTHY, "T disturbance", "CAF step", "CAF ramp", "catalyst decay", "fouling", "QC noise")  # by number
UNITS = {
    "T": "K", "TF": "K", "TC": "K", "TCF": "K", "CAF": "mol/L", "CA": "mol/L", "Q": "L/min", "QC": "L/min",
    "QF": "L/min",
}  # fmt: skip
ONSET = 150  # the first faulty row of a test run

_FEEDS = np.array([100.0, 1.0, 320.0, 300.0])  # QF, CAF, TF, TCF
_FEED_SPREAD = np.array([0.5, 0.005, 0.5, 0.3])
_FEED_MEMORY = 0.9  # from one minute to the next
_K0, _ACTIVATION = 7.2e10, 8750.0  # 1/min; E/R in K
_HEAT, _RHO_CP = 5e4, 239.0  # J/mol; J/(L K)
_UAC, _JACKET, _COOLANT_RHO_CP = 5e4, 10.0, 4175.0  # J/(min K); L; J/(L K)
_SETPOINT = 402.35
_ABSOLUTE_NOISE = np.array([0, 0.1, 0.1, 0.1, 0, 0.0005, 0, 0, 0])  # T's own is drawn inside the control loop
_RELATIVE_NOISE = np.array([0, 0, 0, 0, 0.005, 0, 0.005, 0.005, 0.005])
_MOVES, _STEPS = 10, 10  # controller moves a minute; integration steps a move
_SETTLE = 30  # minutes simulated before the first row


@dataclass(frozen=True)
class Sizes:
    """How large each fault is. At the paper's sizes faults 2 to 5 saturate the cooling or run away."""

    reading: tuple[float, float] = (2.0, 4.0)  # 1: K added to the T reading, drawn uniformly each minute
    step: float = 0.1  # 2: mol/L added to CAF
    ramp: float = 6e-4  # 3: mol/L added to CAF each minute
    decay: float = 0.9985  # 4: what k0 is multiplied by each minute
    fouling: float = 50.0  # 5: J/(min K) taken from UAC each minute
    valve_variance: float = 5.0  # 6: of the coolant flow, drawn each minute


# The paper's own, but for its ramp of 0.2, which would take CAF to 71 mol/L: this one ends near the paper's step.
NEAR_PAPER = Sizes(step=1.0, ramp=0.003, decay=0.996, fouling=120.0)


def simulate(
    fault: int = 0,
    rows: int = 500,
    onset: int = 0,
    seed: int = 0,
    *,
    sizes: Sizes = Sizes(),
    noise: float = 1.0,
    name: str | None = None,
) -> Run:
    """Simulate the stirred tank reactor, with a row a minute.

    Args:
        fault: The number of the fault, from 1 to 6, or 0 for none.
        rows: The length of the run.
        onset: The first faulty row, from 0.
        seed: The same seed gives the same run.
        sizes: How large each fault is, as a `cstr.Sizes`.
        noise: A factor on the disturbances and on the sensors' noise.
        name: The name of the run. By default it is that of the fault.

    Returns:
        A labelled `Run`.

    Example:
        >>> from offnormal.datasets import cstr
        >>> cstr.simulate(fault=2, rows=200, onset=100, sizes=cstr.Sizes(step=0.05)).labels[100]
        'CAF step'
    """
    if fault not in range(len(LABELS)) or rows < 1 or onset < 0:
        raise InputError("The reactor needs a fault from 0 to 6, at least one row, and an onset of 0 or later.")
    rng = np.random.default_rng(seed)
    volume, ca, t, tc = 100.0, 0.0372, _SETPOINT, 345.44
    heat_integral = level_integral = 0.0
    drift = noise * _FEED_SPREAD * rng.standard_normal(4)
    dt = 1 / (_MOVES * _STEPS)
    values = np.empty((rows, len(UNITS)))
    for row in range(-_SETTLE, rows):
        drift = _FEED_MEMORY * drift + math.sqrt(1 - _FEED_MEMORY**2) * noise * _FEED_SPREAD * rng.standard_normal(4)
        qf, caf, tf, tcf = (_FEEDS + drift).tolist()
        active, minutes = (fault if row >= onset else 0), row - onset + 1
        misreading = rng.uniform(*sizes.reading) if active == 1 else 0.0
        caf += sizes.step if active == 2 else sizes.ramp * minutes if active == 3 else 0.0
        k0 = _K0 * sizes.decay**minutes if active == 4 else _K0
        uac = max(_UAC - sizes.fouling * minutes, 0.0) if active == 5 else _UAC
        valve = rng.normal(0, math.sqrt(sizes.valve_variance)) if active == 6 else 0.0
        for t_noise in rng.normal(0, 0.1 * noise, _MOVES).tolist():
            reading = t + misreading + t_noise
            demand = 15 + 3 * (reading - _SETPOINT + heat_integral / 4)
            if 0 < demand < 100:  # the integral is frozen at a limit
                heat_integral += (reading - _SETPOINT) / _MOVES
            qc = min(max(demand + valve, 0.0), 100.0)
            q = volume + level_integral / 5  # 100 + e + integral / 5, with e = V - 100
            level_integral += (volume - 100) / _MOVES
            for _ in range(_STEPS):
                k = k0 * math.exp(-_ACTIVATION / t)
                ca = (ca + dt * qf * caf / volume) / (1 + dt * (qf / volume + k))  # implicit: k grows stiff with T
                cooling = uac * (t - tc)
                t += dt * (qf * (tf - t) / volume + (_HEAT * k * ca - cooling / volume) / _RHO_CP)
                tc += dt * (qc * (tcf - tc) + cooling / _COOLANT_RHO_CP) / _JACKET
                volume += dt * (qf - q)
        error = noise * rng.standard_normal(len(UNITS))
        if row >= 0:
            true = np.array([reading, tf, tc, tcf, caf, ca, q, qc, qf])
            values[row] = true + error * (_ABSOLUTE_NOISE + _RELATIVE_NOISE * true)
    return regular_run(name or LABELS[fault].replace(" ", "-"), UNITS, values, 60.0, LABELS[fault], onset)


def dataset(seed: int = 0) -> Dataset:
    """The paper's setting: for each class 250 training rows, and 500 test rows with the fault from the 151st."""
    faults = range(len(LABELS))
    return Dataset(
        tuple(simulate(fault, 250, 0, 100 * seed + fault) for fault in faults),
        tuple(simulate(fault, 500, ONSET, 100 * seed + 50 + fault) for fault in faults),
    )
