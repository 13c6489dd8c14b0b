"""The sensor benchmarks with `--sensor-model mam-net`, on one seed: each fit trains the network."""

from dataclasses import replace

from offnormal.benchmarks import failed_sensor, sensors
from offnormal.benchmarks.cells import Cell, Options

SECONDS = 600  # for a cell


def gas_mixtures(options: Options) -> list[Cell]:
    return _with_network(sensors.gas_mixtures(options))


def life(options: Options) -> list[Cell]:
    return _with_network(sensors.life(options))


def smellnet(options: Options) -> list[Cell]:
    return _with_network(sensors.smellnet(options))


def te_braatz(options: Options) -> list[Cell]:
    return _with_network(failed_sensor.cells(options))


def _with_network(cells: list[Cell]) -> list[Cell]:
    return [
        replace(cell, settings={**cell.settings, "sensor_model": "mam-net"}, seconds=SECONDS)
        for cell in cells
        if cell.settings["seed"] == 0
    ]
