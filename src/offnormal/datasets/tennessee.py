"""The Tennessee Eastman process: Braatz's recorded runs, and fresh ones from tep-studio."""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.core.run import HEALTHY, Array, Run
from offnormal.datasets.download import cache
from offnormal.datasets.recording import Dataset, regular_run

FAULTS_17 = (1, 2, 4, 5, 6, 7, 8, 10, 11, 12, 13, 14, 16, 17, 18, 19, 20)  # those that the DMCA-BiGRUN paper uses
BRAATZ_ONSET = 160  # the first faulty row of a test run
LEAD_IN = 60  # healthy rows before each simulated fault

_MEASURED = (
    "kscmh", "kg/h", "kg/h", "kscmh", "kscmh", "kscmh", "kPa", "%", "degC", "kscmh", "degC", "%", "kPa", "m3/h", "%",
    "kPa", "m3/h", "degC", "kg/h", "kW", "degC", "degC", *["mol%"] * 19,
)  # fmt: skip
_STEPS_A_ROW = 30  # of the controller, at 30 rows an hour
_STEP = 1 / 900  # hours


def label(fault: int) -> str:
    """The label of a numbered fault; 0 is healthy."""
    return f"fault {fault:02d}" if fault else HEALTHY


def _units(valves: int) -> dict[str, str]:
    measured = {f"XMEAS {number}": unit for number, unit in enumerate(_MEASURED, 1)}
    return measured | {f"XMV {number}": "%" for number in range(1, valves + 1)}


def read_braatz(folder: Path) -> Dataset:
    """`dNN.dat` and `dNN_te.dat`: the healthy plant, then faults 1 to 21."""
    return Dataset(
        tuple(_braatz_run(folder / f"d{fault:02d}.dat", fault, 0) for fault in range(22)),
        tuple(_braatz_run(folder / f"d{fault:02d}_te.dat", fault, BRAATZ_ONSET) for fault in range(22)),
    )


def _braatz_run(path: Path, fault: int, onset: int) -> Run:
    units = _units(11)
    try:
        values = np.loadtxt(path, ndmin=2)
    except ValueError as error:
        raise InputError(f"{path} is not a table of numbers ({error}). Use the files as published.") from error
    if path.name == "d00.dat":  # this one file is published transposed
        values = values.T
    if values.shape[1] != len(units):
        raise InputError(f"{path} has {values.shape[1]} variables, not {len(units)}. Use the files as published.")
    return regular_run(path.stem, units, values, 180.0, label(fault), onset)


def simulated() -> Dataset:
    """The paper's setting: for each class 1,000 training rows and 2,000 test rows, after a healthy lead-in."""
    faults = (0, *FAULTS_17)
    return Dataset(
        tuple(cached_run(f"train{fault:02d}", fault, 1000, fault) for fault in faults),
        tuple(cached_run(f"test{fault:02d}", fault, 2000, 100 + fault) for fault in faults),
    )


def cached_run(name: str, fault: int, rows: int, seed: int) -> Run:
    """`LEAD_IN` healthy rows, then `rows` of `fault`. It is simulated once, and kept in the user's cache."""
    path = cache("te-simulated") / f"fault{fault:02d}-{LEAD_IN}+{rows}rows-seed{seed}.npy"
    if not path.exists():
        print(f"Simulating {name}, to be kept in {path.parent}", file=sys.stderr)
        values = simulate(fault, LEAD_IN + rows, LEAD_IN, seed)
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.save(file, values)
    return regular_run(name, _units(12), np.load(path), 120.0, label(fault), LEAD_IN)


def simulate(fault: int, rows: int, onset: int, seed: int) -> Array:
    """(rows, 53): 41 measurements and 12 valves, in mode 1 under Ricker's control. A trip ends the run early."""
    if find_spec("tep_studio") is None:
        raise InputError("The Tennessee Eastman simulator is not installed. Install offnormal with its te extra.")
    from tep_studio import RickerMultiLoopController, TennesseeEastmanProcess

    plant, controller = TennesseeEastmanProcess(), RickerMultiLoopController()
    # The plant's generator multiplies modulo 2**32, so it needs large, odd and unrelated seeds.
    measured, _ = plant.reset(mode="mode1", seed=float(np.random.default_rng(seed).integers(2**26, 2**28) | 1))
    controller.reset(measured, time=plant.time)
    disturbances = np.zeros(28)
    values: list[Array] = []
    for row in range(rows):
        if fault and row == onset:
            disturbances[fault - 1] = 1
        for _ in range(_STEPS_A_ROW):
            action, _ = controller.compute_action(measured, time=plant.time)
            step = plant.advance(action, control_interval=_STEP, disturbances=disturbances)
            if step.shutdown_status["terminated"]:
                return np.array(values)
            measured = step.measurements
        values.append(np.concatenate([measured, step.implemented_action]))
    return np.array(values)
