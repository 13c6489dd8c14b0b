"""Which sensor has failed, how, and what it should read."""

from offnormal.method.sensors.model import SensorModel

__all__ = ["SensorModel"]
