"""What a user can set for a fit."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from offnormal.core.training import Training
from offnormal.reader.settings import Names

ALWAYS = "always"


class ChannelSettings(BaseModel):
    """A `[fit.channel.NAME]` table. Numbers are in the channel's unit."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    valid: tuple[float, float] = (float("-inf"), float("inf"))
    direction: Literal["both", "up", "down"] = "both"
    warning: float | None = Field(default=None, gt=0)
    urgent: float | None = Field(default=None, gt=0)
    priority: Literal["low", "normal", "high"] = "normal"
    angle: bool | None = None
    ignore: bool = False
    predict_from: Names = ()

    @model_validator(mode="after")
    def _ordered(self) -> "ChannelSettings":
        if not self.valid[0] < self.valid[1]:
            raise ValueError("valid must be [lowest, highest]")
        if self.warning and self.urgent and self.urgent < self.warning:
            raise ValueError("urgent must be no less than warning")
        return self


class SignatureSettings(BaseModel):
    """A `[fit.signature.NAME]` table: the channels that a fault raises, and those that it lowers."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    up: Names = ()
    down: Names = ()

    @model_validator(mode="after")
    def _filled(self) -> "SignatureSettings":
        if not self.up and not self.down:
            raise ValueError("a signature needs a channel under up or down")
        return self


class OmitSettings(BaseModel):
    """A `[[fit.omit]]` table: a stretch of the history that is not learned, with both of its ends."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    start: datetime | float | str
    end: datetime | float | str
    channels: Names = ()  # all, if none is named
    run: str | None = None


class FitSettings(BaseModel):
    """The `[fit]` table of a settings file. Delays are in rows."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    watch: Literal["both", "process", "sensors"] = "both"
    process_model: str = "default"
    sensor_model: str = "default"
    inputs: Names = ()
    channel: dict[str, ChannelSettings] = {}
    calculated: dict[str, str] = {}
    signature: dict[str, SignatureSettings] = {}
    omit: tuple[OmitSettings, ...] = ()
    run_when: str | None = None  # None to look for stops, or ALWAYS
    settle: int | None = Field(default=None, ge=0)
    false_alarm_rate: float | None = Field(default=None, ge=1e-9, le=0.2)
    on_delay: int = Field(default=3, ge=1, le=10**6)
    off_delay: int = Field(default=5, ge=1, le=10**6)
    hysteresis: float | None = Field(default=None, gt=0, le=1)
    epochs: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**31)
    device: str = "auto"
    checkpoints: Path | None = None
    progress: bool = False

    @model_validator(mode="after")
    def _watched(self) -> "FitSettings":
        if self.signature and self.watch == "sensors":
            raise ValueError("a signature names a fault of the process, which watch = 'sensors' leaves out")
        return self

    @property
    def training(self) -> Training:
        """The part that networks need."""
        return Training(self.epochs, self.seed, self.device, self.checkpoints, self.progress)
