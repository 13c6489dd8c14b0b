"""What a user can set for a fit."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from offnormal.core.training import Training
from offnormal.reader.settings import Names


class FitSettings(BaseModel):
    """The `[fit]` table of a settings file. Delays are in rows."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    watch: Literal["both", "process", "sensors"] = "both"
    process_model: str = "default"
    sensor_model: str = "default"
    inputs: Names = ()
    run_when: str | None = None
    settle: int = Field(default=10, ge=0)
    false_alarm_rate: float = Field(default=0.001, ge=1e-9, le=0.2)
    on_delay: int = Field(default=3, ge=1, le=10**6)
    off_delay: int = Field(default=5, ge=1, le=10**6)
    hysteresis: float = Field(default=0.8, gt=0, le=1)
    epochs: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**31)
    device: str = "auto"
    checkpoints: Path | None = None
    progress: bool = False

    @property
    def training(self) -> Training:
        """The part that networks need."""
        return Training(self.epochs, self.seed, self.device, self.checkpoints, self.progress)
