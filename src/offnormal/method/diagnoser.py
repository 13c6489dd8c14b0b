"""A fitted model."""

from dataclasses import dataclass
from typing import Any, Literal

from offnormal.core.run import Array, Schema
from offnormal.core.summary import Summary
from offnormal.method.classify import Classifier
from offnormal.method.condition import RunCondition
from offnormal.method.detector import Detector
from offnormal.method.waveform import SensorNetwork


@dataclass(frozen=True)
class Diagnoser:
    """All that a decision needs. It never changes: each asset's state is in its own `Monitor`."""

    schema: Schema
    watch: Literal["both", "process", "sensors"]
    detector: Detector
    classifier: Classifier | None  # None without labelled faults
    network: SensorNetwork | None  # None unless one was asked for
    condition: RunCondition | None
    quorum: int  # watched channels that a row must have, to be judged
    probe: Array  # (rows, channels) made-up readings, on which a loaded model must score as it did when saved
    reading: dict[str, Any]  # the settings with which its data was read
    summary: Summary
    fingerprint: str = ""  # an asset's state belongs to one model
    calculated: tuple[Detector, ...] = ()  # one for each calculated channel that is watched

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the faults that it knows."""
        return self.classifier.classes if self.classifier else ()
