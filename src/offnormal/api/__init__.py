"""The Python API, which the commands also use."""

from offnormal.api.model import Model, fit, load, read
from offnormal.api.monitor import Monitor
from offnormal.api.results import Diagnosis, Evaluation
from offnormal.reader import NoNewRows

__all__ = ["Diagnosis", "Evaluation", "Model", "Monitor", "NoNewRows", "fit", "load", "read"]
