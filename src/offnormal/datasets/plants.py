"""Real plants: the SKAB pump loop and an air handling unit."""

from pathlib import Path

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, Clock, Run
from offnormal.datasets.download import listed
from offnormal.datasets.originals import numbers, read_columns, rising, seconds
from offnormal.datasets.recording import Dataset, leave_out

SKAB_TRAINING_ROWS = 400
_SKAB_CHANNELS = (
    "Accelerometer1RMS", "Accelerometer2RMS", "Current", "Pressure", "Temperature", "Thermocouple", "Voltage",
    "Volume Flow RateRMS",
)  # fmt: skip

AIR_TEMPERATURES = tuple(f"AHU: {place} Air Temperature" for place in ("Supply", "Mixed", "Return"))
AIR_INPUTS = (
    "AHU: Supply Air Temperature Heating Set Point",
    "AHU: Supply Air Temperature Cooling Set Point",
    "AHU: Outdoor Air Temperature",
    "Occupancy Mode Indicator",
)  # setpoints, the weather and the run condition
AIR_COMMANDS = (
    "AHU: Supply Air Fan Status",
    "AHU: Supply Air Fan Speed Control Signal",
    "AHU: Outdoor Air Damper Control Signal",
    "AHU: Return Air Damper Control Signal",
    "AHU: Exhaust Air Damper Control Signal",
    "AHU: Cooling Coil Valve Control Signal",
    "AHU: Heating Coil Valve Control Signal",
)  # a fault that the controller makes up for shows only in these
_AIR_DAYS = {
    11: "cooling leak", 12: "heating leak", 14: "heating valve stuck", 15: "heating valve stuck", 18: "damper stuck",
    19: "damper stuck", 20: HEALTHY, 21: HEALTHY, 22: "cooling valve stuck", 23: HEALTHY, 24: HEALTHY,
}  # fmt: skip
_AIR_TRAINING_DAYS = (20, 21)


def read_skab(folder: Path) -> Dataset:
    """Each of 34 experiments has its own model: a training run of its first 400 rows, and a test run of the same name.

    The test run is the whole experiment, with those 400 rows left out of the scoring.
    """
    runs = []
    for name in listed("skab"):
        path = folder / name
        table = read_columns(path, path.read_bytes(), ["datetime", "anomaly", *_SKAB_CHANNELS], ";")
        time, values = seconds(path, table["datetime"], "%Y-%m-%d %H:%M:%S"), numbers(table.drop("datetime"))
        labels = np.where(values[:, 0] == 1, "anomaly", HEALTHY).astype(object)
        run = Run(f"{path.parent.name}-{path.stem}", _SKAB_CHANNELS, time, values[:, 1:], Clock("dated"), 1.0, labels)
        runs.append(run[rising(time)])
    first = slice(SKAB_TRAINING_ROWS)
    return Dataset(tuple(run[first] for run in runs), tuple(leave_out(run, first) for run in runs))


def read_air_handlers(source: Path) -> Dataset:
    """`SZVAV.csv`, a run for each day of September 2017. Its labels cover whole days."""
    path = source / "SZVAV.csv" if source.is_dir() else source
    channels = (*AIR_TEMPERATURES, *AIR_INPUTS[:-1], *AIR_COMMANDS, AIR_INPUTS[-1])
    table = read_columns(path, path.read_bytes(), ["Datetime", *channels])
    time, values = seconds(path, table["Datetime"], "%m/%d/%Y %H:%M"), numbers(table.drop("Datetime"))
    units = {channel: "degF" for channel in channels if "Temperature" in channel}
    runs = {}
    for day, label in _AIR_DAYS.items():
        date = f"2017-09-{day}"
        rows = (time // 86_400 == np.datetime64(date).astype(int)) & rising(time)
        if not rows.any():
            raise InputError(f"{path} has no rows of {date}. Use SZVAV.csv as published.")
        labels = np.full(rows.sum(), label, dtype=object)
        runs[day] = Run(date, channels, time[rows], values[rows], Clock("dated"), 60.0, labels, units)
    train = tuple(runs.pop(day) for day in _AIR_TRAINING_DAYS)
    return Dataset(train, tuple(runs.values()))
