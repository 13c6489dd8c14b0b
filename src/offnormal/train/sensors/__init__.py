"""Healthy rows to a sensor model."""

from offnormal.train.sensors.fit import fit_sensor_model

__all__ = ["fit_sensor_model"]
