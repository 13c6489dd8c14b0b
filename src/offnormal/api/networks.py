"""The networks that a fit's settings name, as what the method can call."""

from functools import partial
from typing import Any

import numpy as np

from offnormal.core.run import Array
from offnormal.core.training import Training
from offnormal.method.fit import Networks
from offnormal.method.name.failures import KINDS
from offnormal.method.name.network import NetworkVoter, padded
from offnormal.method.name.waveform import SensorNetwork
from offnormal.method.settings import FitSettings


def networks_of(settings: FitSettings) -> Networks:
    """A misspelt name is refused before the work, not after it."""
    if settings.process_model == settings.sensor_model == "default" and settings.device in ("auto", "cpu"):
        return Networks()
    from offnormal import nets
    from offnormal.nets.loop import choose_device

    choose_device(settings.device)
    process = sensors = None
    if settings.process_model != "default":
        process = partial(_process, nets.entry(settings.process_model, "process").name, settings.training)
    if settings.sensor_model != "default":
        sensors = partial(_sensors, nets.entry(settings.sensor_model, "sensor").name, settings.training)
    return Networks(process, sensors)


def _process(
    name: str, training: Training, signals: Array, fresh: Array, label: Array, learned: Array, held: Array
) -> tuple[NetworkVoter, list[dict[str, float]]]:
    from offnormal import nets
    from offnormal.nets.examples import Examples
    from offnormal.nets.export import export
    from offnormal.nets.loop import train_network

    window = nets.entry(name, "process").window
    stacked, ends = padded(signals, fresh, np.zeros((window - 1, signals.shape[1]), np.float32))
    shown, validation = (Examples(stacked, label[at], ends=ends[at], length=window) for at in (learned, held))
    trained = train_network(name, shown, validation, classes=int(label.max()) + 1, training=training, balanced=True)
    example = stacked[ends[:: 1 + len(ends) // 8, None] + np.arange(1 - window, 1)].transpose(0, 2, 1)
    return NetworkVoter(export(trained.net, example), window, signals.shape[1]), trained.epochs


def _sensors(
    name: str, training: Training, healthy: list[Array], sensors: Array
) -> tuple[SensorNetwork | None, dict[str, Any]]:
    from offnormal.nets.injected import train_sensor_network

    if not sensors.any():
        return None, {"curves": {}}
    mean = np.ma.masked_invalid(np.concatenate(healthy)).mean(axis=0).filled(0.0)
    filled = [np.where(np.isnan(held := _held(rows)), mean, held) for rows in healthy]
    trained = train_sensor_network(name, filled, channels=np.flatnonzero(sensors).tolist(), training=training)
    kinds = (0, *map(KINDS.index, trained.kinds))
    network = SensorNetwork(trained.graph, trained.window, kinds, mean, np.ones(len(mean)), float(trained.limit), 1e15)
    return network, {
        "sensor_validation": {"injected_faults_named": trained.accuracy},
        "curves": {"sensor model": trained.curve},
    }


def _held(rows: Array) -> Array:
    latest = np.maximum.accumulate(np.where(np.isnan(rows), 0, np.arange(len(rows))[:, None]))
    return np.take_along_axis(rows, latest, axis=0)
