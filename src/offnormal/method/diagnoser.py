"""A fitted model, and its file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.core.run import Array, Schema
from offnormal.core.summary import Summary
from offnormal.method import archive
from offnormal.method.alarm import AlarmRules
from offnormal.method.baseline import Baseline
from offnormal.method.condition import RunCondition
from offnormal.method.monitor import Monitor
from offnormal.method.process import ProcessModel
from offnormal.method.sensors import SensorModel

FORMAT = 1


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True)
class Diagnoser:
    """All that a decision needs. It never changes: each asset's state is in its own `Monitor`."""

    schema: Schema
    watch: Literal["both", "process", "sensors"]
    baseline: Baseline | None  # None where only the sensors are watched
    process: ProcessModel | None  # None without labelled faults
    sensors: SensorModel | None
    condition: RunCondition | None
    alarm: AlarmRules
    probe: Array  # (rows, channels) made-up readings, on which a loaded model must score as it did when saved
    reading: dict[str, Any]  # the settings with which its data was read
    summary: Summary
    fingerprint: str = ""  # of the fit: an asset's state belongs to one model

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the faults that it knows."""
        return self.process.classes if self.process else ()

    def save(self, path: Path | str) -> None:
        """Write the model file, whole or not at all."""
        packed = archive.pack({"format": FORMAT, "model": asdict(self), "probed": self._probed()})
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(packed)

    @classmethod
    def load(cls, path: Path | str) -> "Diagnoser":
        """Read a model file, and check it against its checksums and its probe."""
        if not Path(path).is_file():
            raise InputError(f"{path} is not a file. Give the model file that `offnormal fit` wrote.")
        try:
            tree = archive.unpack(Path(path).read_bytes())
            if (version := tree["format"]) <= FORMAT:
                model, probed = TypeAdapter(cls).validate_python(tree["model"]), tree["probed"]
        except archive.DAMAGE as error:
            raise InputError(f"{path} is damaged, or is not a model file. Restore it, or fit again.") from error
        if version > FORMAT:
            raise InputError(
                f"{path} is in the newer format {version}; this release reads {FORMAT}. Upgrade offnormal."
            )
        # Another processor rounds differently, which may move a verdict by a row.
        if np.isclose(model._probed(), probed, rtol=0.01, atol=0.01, equal_nan=True).mean() < 0.9:
            raise InputError(f"{path} does not score its own probe as it did when saved. Restore it, or fit again.")
        return model

    def _probed(self) -> Array:
        verdicts = Monitor(self).advance(np.arange(len(self.probe)) * self.schema.period, self.probe)
        return np.stack([verdicts.score, verdicts.confidence])
