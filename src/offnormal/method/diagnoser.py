"""A fitted model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from offnormal.core.run import Array, Schema
from offnormal.core.summary import Summary
from offnormal.method import parts
from offnormal.method.condition.experience import Experience
from offnormal.method.condition.running import RunCondition
from offnormal.method.detector import Detector
from offnormal.method.name.classifier import Classifier
from offnormal.method.name.failures import Failures
from offnormal.method.name.signatures import Signatures
from offnormal.method.name.waveform import SensorNetwork
from offnormal.method.notices import Notices
from offnormal.method.notices.responses import Responses


@parts.part("model")
@dataclass(frozen=True, kw_only=True)
class Diagnoser:
    """All that a decision needs. It never changes: each asset's state is in its own `Engine`."""

    schema: Schema
    watch: Literal["both", "process", "sensors"]
    condition: RunCondition | None
    quorum: int  # watched channels that a row must have, to be judged
    detector: Detector
    notices: Notices
    failures: Failures
    classifier: Classifier | None  # None without labelled faults
    network: SensorNetwork | None  # None unless one was asked for
    probe: Array  # (rows, channels) made-up readings, on which a loaded model must score as it did when saved
    reading: dict[str, Any]  # the settings with which its data was read
    summary: Summary
    signatures: Signatures | None = None
    experience: Experience | None = None  # None without inputs, and in a model of an earlier format
    fingerprint: str = ""  # an asset's state belongs to one model

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the faults that it knows: those that it was taught, and then those of its signatures."""
        taught = self.classifier.classes if self.classifier else ()
        return tuple(dict.fromkeys((*taught, *(self.signatures.names if self.signatures else ()))))

    @cached_property
    def responses(self) -> Responses | None:
        return Responses.of(self.detector)

    def sealed(self) -> "Diagnoser":
        """With the fingerprint of what it now holds."""
        return replace(self, fingerprint=parts.fingerprint(replace(self, fingerprint="")))
